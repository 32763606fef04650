//! What `serve` keeps over a restart, in one SQLite database.
//!
//! Each batch of lines goes into a journal before it is applied. Now and then a checkpoint of the replay takes the
//! journal's place, and the accounts that have settled are added to those of their quarter of an hour.
//!
//! Every type that is stored is part of a format in which fields are known by their order. A new field goes last, with
//! `#[serde(default)]`, and any other change needs a migration.

mod archive;
mod clock;
mod folder;
mod sealed;
mod store;

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use metrics2::MetricsSystem;
use queue_metrics::events::{LogError, Replay, Step};
use queue_metrics::{UsageKey, UsageQuery};

pub(crate) use self::archive::StateArchive;
pub(crate) use self::clock::BatchClock;
pub(crate) use self::folder::{default_folder, folder_of_cluster, is_damage, refusal};
pub(crate) use self::store::{Batch, Checkpoint, Store};
use crate::feed::{Listener, Place, Reader};
use crate::settings::{QUARTER, Rules, SERVICE};

/// The rows in which the accounts are stored.
pub(crate) fn stored_usage() -> UsageQuery {
    UsageQuery::default().by([UsageKey::Queue, UsageKey::User, UsageKey::Partition]).in_periods(|time| {
        let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds - seconds % QUARTER.as_secs());
        start..start + QUARTER
    })
}

pub(crate) fn save(replay: &Replay) -> Result<Vec<u8>> {
    let mut saved = Vec::new();
    replay.save(&mut rmp_serde::Serializer::new(&mut saved))?;
    Ok(saved)
}

fn restore(replay: &mut Replay, saved: &[u8]) -> Result<()> {
    let outcome = replay.restore(&mut rmp_serde::Deserializer::from_read_ref(saved));
    outcome.context("its checkpoint cannot be restored, and is left as it is")
}

/// Brings a new reader, which has these `rules` and this `clock`, to where the last process was. Returns the journal's
/// [weight](Batch::weight), and the size of the checkpoint.
pub(crate) fn recover(
    store: &Store,
    checkpoint: Checkpoint,
    (reader, rules, clock): (&mut Reader, &Rules, &BatchClock),
) -> Result<Sizes> {
    clock.pin_at(checkpoint.time);
    (reader.files, reader.tally) = (checkpoint.files, checkpoint.tally);
    let mut journal = store.journal()?.peekable();
    // Other rules might refuse a line that has been counted, or take one that was refused.
    let own = if checkpoint.rules != *rules && journal.peek().is_some() {
        let system = MetricsSystem::with_clock(SERVICE, clock.clone());
        let former = checkpoint.rules.register(checkpoint.rules.tree()?, &system)?.with_usage(stored_usage());
        Some(std::mem::replace(&mut reader.replay, former))
    } else {
        None
    };
    let saved = store.saved_replay()?;
    restore(&mut reader.replay, &saved)?;
    let mut sizes = Sizes { checkpoint: saved.len(), journal: 0 };
    drop(saved);

    for batch in journal {
        let batch = batch?;
        clock.pin_at(batch.time);
        batch.entries.iter().try_for_each(|entry| reader.apply(entry, &mut AlreadyReported))?;
        sizes.journal += batch.weight();
    }
    if let Some(own) = own {
        let saved = save(&std::mem::replace(&mut reader.replay, own))?;
        restore(&mut reader.replay, &saved)?;
    }
    clock.release();
    Ok(sizes)
}

/// In bytes, unpacked.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sizes {
    pub(crate) checkpoint: usize,
    pub(crate) journal: usize,
}

impl Batch {
    /// The bytes of a log that take as long to apply as this takes to fetch and apply.
    pub(crate) fn weight(&self) -> usize {
        256 + self.entries.iter().map(crate::feed::Entry::bytes).sum::<usize>()
    }
}

struct AlreadyReported;

impl Listener for AlreadyReported {
    fn line(&mut self, _: Place<'_>, _: Result<Step, LogError>) -> Result<()> {
        Ok(())
    }
}
