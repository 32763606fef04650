//! Every live app, and the last ones that ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::app_record::{AppEnd, AppRecord};
use super::{AppInfo, EndedApp, Serial};
use crate::model::{AppState, Moment};

/// How many apps are remembered after they have ended, as in Hadoop.
pub(crate) const REMEMBERED_APPS: usize = 1000;

const REMEMBERED_DETACHMENTS: usize = 100_000;

#[derive(Default)]
pub(crate) struct AppTable {
    records: BTreeMap<Serial, Arc<AppRecord>>,
    live: Ids,
    ended: Ids,
    /// Oldest end first.
    ends: VecDeque<Serial>,
    /// Those that have dropped out since they were last taken, oldest first. `None` if nobody takes them.
    pub(crate) forgotten: Option<Vec<EndedApp>>,
    serial: Serial,
    /// When each of the last apps was let go of, so that the time before is not charged again when it is recovered.
    detached: BTreeMap<Arc<str>, Moment>,
    /// Oldest first. One may have been recovered since.
    detachments: VecDeque<(Arc<str>, Moment)>,
}

/// By the hash of each id, which compares faster than the id. A sorted set never pauses to grow, and holds an id that
/// is used twice.
#[derive(Default)]
struct Ids {
    hasher: RandomState,
    serials: BTreeSet<(u64, Serial)>,
}

impl AppTable {
    pub(crate) fn add(&mut self, make: impl FnOnce(Serial) -> AppRecord) -> Arc<AppRecord> {
        let record = Arc::new(make(self.serial.advance()));
        self.live.add(&record);
        self.records.insert(record.serial, Arc::clone(&record));
        record
    }

    pub(crate) fn end(&mut self, record: &AppRecord, end: AppEnd) {
        if end != AppEnd::Detached {
            return self.keep_as_ended(record);
        }
        self.live.remove(record);
        self.records.remove(&record.serial);
        self.note_detached(&record.id, record.ledger.clock.now());
    }

    pub(super) fn ends(&self) -> impl Iterator<Item = Serial> {
        self.ends.iter().copied()
    }

    pub(crate) fn keep_as_ended(&mut self, record: &AppRecord) {
        self.live.remove(record);
        self.ended.add(record);
        self.ends.push_back(record.serial);
        if self.ends.len() > REMEMBERED_APPS
            && let Some(oldest) = self.ends.pop_front().and_then(|serial| self.records.remove(&serial))
        {
            self.ended.remove(&oldest);
            if let Some(forgotten) = &mut self.forgotten
                && let Some(AppInfo { details, state: AppState::Ended(outcome), .. }) = oldest.info()
            {
                forgotten.push(EndedApp { details, outcome });
            }
        }
    }

    fn note_detached(&mut self, id: &Arc<str>, now: Moment) {
        self.detached.insert(Arc::clone(id), now);
        self.detachments.push_back((Arc::clone(id), now));
        if self.detachments.len() > REMEMBERED_DETACHMENTS
            && let Some((oldest, then)) = self.detachments.pop_front()
            && self.detached.get(&oldest) == Some(&then)
        {
            self.detached.remove(&oldest);
        }
    }

    /// When an app with this id was let go of.
    pub(super) fn take_detached(&mut self, id: &str) -> Option<Moment> {
        let then = self.detached.remove(id)?;
        if self.detached.is_empty() {
            (self.detached, self.detachments) = Default::default();
        }
        Some(then)
    }

    pub(crate) fn get(&self, serial: Serial) -> Option<Arc<AppRecord>> {
        self.records.get(&serial).cloned()
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<AppRecord>> {
        self.newest(&self.live, id).or_else(|| self.newest(&self.ended, id)).cloned()
    }

    fn newest(&self, ids: &Ids, id: &str) -> Option<&Arc<AppRecord>> {
        ids.newest_first(id).filter_map(|serial| self.records.get(&serial)).find(|record| *record.id == *id)
    }

    pub(super) fn newest_first(&self) -> Vec<Arc<AppRecord>> {
        self.records.values().rev().cloned().collect()
    }
}

impl Ids {
    fn add(&mut self, record: &AppRecord) {
        self.serials.insert((self.hasher.hash_one(&*record.id), record.serial));
    }

    fn remove(&mut self, record: &AppRecord) {
        self.serials.remove(&(self.hasher.hash_one(&*record.id), record.serial));
    }

    /// The apps whose id may be `id`.
    fn newest_first(&self, id: &str) -> impl Iterator<Item = Serial> {
        let hash = self.hasher.hash_one(id);
        self.serials.range((hash, Serial::default())..=(hash, Serial::LAST)).rev().map(|&(_, serial)| serial)
    }
}
