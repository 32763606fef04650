//! Decides when the journal is folded into a checkpoint, and which failures of the store are worth another try.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use metrics2::Clock;
use parking_lot::Mutex;

use crate::feed::{Bookmark, Reader};
use crate::messages::report;
use crate::settings::Rules;
use crate::state::{self, Batch, BatchClock, Checkpoint, Sizes, StateArchive, Store};

/// A shorter journal takes no time to apply.
const MIN_JOURNAL_BYTES: usize = 64 << 10;

/// A journal of this much of the checkpoint's size adds about a sixth to the time of a start.
const JOURNAL_PERCENT: usize = 10;

/// After a checkpoint, lines get so many times as long as that took. So a burst makes the journal longer, and not the
/// reading slower.
const PAUSE_FACTOR: u32 = 6;

/// A start that catches up within this is ready before it makes a checkpoint.
const SHORT_CATCHING_UP: Duration = Duration::from_secs(10);

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub(super) struct Journal {
    /// Sinks write to it too.
    store: Arc<Mutex<Store>>,
    archive: StateArchive,
    rules: Rules,
    sizes: Sizes,
    /// Whether the stored checkpoint has these rules. Until it does, no batch may follow it.
    is_open: bool,
    recovered_at: Instant,
    /// The earliest time for the next checkpoint.
    paused_until: Instant,
}

impl Journal {
    pub(super) fn open(folder: &Path, rules: &Rules, keeps_apps_for: Duration) -> Result<Self> {
        let store = Store::open_to_write(folder).map_err(|error| state::refusal(folder, &error))?;
        let (store, now) = (Arc::new(Mutex::new(store)), Instant::now());
        Ok(Self {
            store,
            archive: StateArchive { folder: folder.to_owned(), keeps_apps_for, turn: Arc::default() },
            rules: rules.clone(),
            sizes: Sizes::default(),
            is_open: false,
            recovered_at: now,
            paused_until: now,
        })
    }

    pub(super) fn store(&self) -> Arc<Mutex<Store>> {
        Arc::clone(&self.store)
    }

    pub(super) fn archive(&self) -> StateArchive {
        self.archive.clone()
    }

    pub(super) fn bookmark(&self) -> Option<Bookmark> {
        self.store.lock().bookmark()
    }

    pub(super) fn recover(&mut self, reader: &mut Reader, clock: &BatchClock) -> Result<()> {
        let mut store = self.store.lock();
        let outcome = store.checkpoint().and_then(|checkpoint| {
            if let Some(checkpoint) = checkpoint {
                self.is_open = checkpoint.rules == self.rules;
                self.sizes = state::recover(&store, checkpoint, (reader, &self.rules, clock))?;
            }
            store.prepare_to_write()
        });
        self.recovered_at = Instant::now();
        outcome.map_err(|error| state::refusal(&store.folder, &error))
    }

    /// `reader` has had all earlier batches. Returns why it has failed, if that may pass.
    pub(super) fn append(
        &mut self,
        batch: &Batch,
        bookmark: Option<&Bookmark>,
        reader: &mut Reader,
    ) -> Result<Option<String>> {
        let opened = if self.is_open { Ok(()) } else { self.write_checkpoint(reader, batch.time) };
        let outcome = opened.and_then(|()| self.store.lock().append(batch, bookmark));
        if outcome.is_ok() {
            self.sizes.journal += batch.weight();
        }
        self.passing_failure(outcome)
    }

    pub(super) fn is_due(&self, has_caught_up: bool) -> bool {
        self.sizes.journal >= MIN_JOURNAL_BYTES.max(self.sizes.checkpoint / 100 * JOURNAL_PERCENT)
            && Instant::now() >= self.paused_until
            && (has_caught_up || self.recovered_at.elapsed() >= SHORT_CATCHING_UP)
            // The checkpoint, and so the feed, would have to wait for a page that is reading the archive.
            && !self.archive.turn.is_locked()
    }

    /// If there is no room for a checkpoint, the journal stays, and nothing is lost.
    pub(super) fn fold(&mut self, reader: &mut Reader, clock: &BatchClock) -> Result<()> {
        let started = Instant::now();
        let outcome = self.write_checkpoint(reader, clock.now());
        let failure = self.passing_failure(outcome)?;
        let pause = if failure.is_some() { PAUSE_AFTER_FAILURE } else { started.elapsed() * PAUSE_FACTOR };
        self.paused_until = Instant::now() + pause;
        if let Some(failure) = failure {
            report(format_args!("warning: {failure}; the checkpoint is put off, and nothing is lost"));
        }
        Ok(())
    }

    pub(super) fn close(&mut self, reader: &mut Reader, clock: &BatchClock) -> Result<()> {
        self.fold(reader, clock)?;
        // What it leaves in the write-ahead log is as safe there.
        _ = self.store.lock().tidy();
        Ok(())
    }

    fn write_checkpoint(&mut self, reader: &mut Reader, time: SystemTime) -> Result<()> {
        let checkpoint = Checkpoint {
            time,
            rules: self.rules.clone(),
            files: reader.files.clone(),
            tally: reader.tally.clone(),
        };
        let _turn = self.archive.turn.write();
        let (ended, now) = (reader.replay.take_forgotten_apps(), reader.replay.time().unwrap_or(time));
        let kept_from = now.checked_sub(self.archive.keeps_apps_for).unwrap_or(SystemTime::UNIX_EPOCH);
        let mut settled = reader.replay.take_settled();
        settled.sort_unstable_by_key(|entry| entry.period);
        let written = state::save(&reader.replay).and_then(|saved| {
            self.store.lock().fold(&checkpoint, &saved, &settled, (&ended, kept_from)).map(|()| saved.len())
        });
        let size = written.inspect_err(|_| {
            settled.iter().for_each(|entry| reader.replay.add_settled(entry));
            reader.replay.add_forgotten_apps(ended);
        })?;
        (self.sizes, self.is_open) = (Sizes { checkpoint: size, journal: 0 }, true);
        Ok(())
    }

    fn passing_failure(&self, outcome: Result<()>) -> Result<Option<String>> {
        let Err(error) = outcome else { return Ok(None) };
        let folder = &self.store.lock().folder;
        if state::is_damage(&error) {
            return Err(state::refusal(folder, &error));
        }
        Ok(Some(format!("the state in {} cannot be written: {error}", folder.display())))
    }
}
