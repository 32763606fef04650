//! Every live app, and the last ones that ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::app_record::{AppRecord, End};
use super::serial::Serial;

/// How many apps are remembered after they have ended, as in Hadoop.
pub(crate) const REMEMBERED_APPS: usize = 1000;

#[derive(Default)]
pub(super) struct AppTable {
    records: BTreeMap<Serial, Arc<AppRecord>>,
    live: Ids,
    ended: Ids,
    /// Oldest end first.
    ends: VecDeque<Serial>,
    serial: Serial,
}

/// Nothing stops a caller from using an id twice.
#[derive(Default)]
struct Ids(BTreeSet<(Arc<str>, Serial)>);

impl AppTable {
    pub(super) fn add(&mut self, make: impl FnOnce(Serial) -> AppRecord) -> Arc<AppRecord> {
        let record = Arc::new(make(self.serial.advance()));
        self.live.add(&record);
        self.records.insert(record.serial, Arc::clone(&record));
        record
    }

    pub(super) fn end(&mut self, record: &AppRecord, end: End) {
        self.live.remove(record);
        if end == End::Detached {
            self.records.remove(&record.serial);
            return;
        }
        self.ended.add(record);
        self.ends.push_back(record.serial);
        if self.ends.len() > REMEMBERED_APPS
            && let Some(oldest) = self.ends.pop_front().and_then(|serial| self.records.remove(&serial))
        {
            self.ended.remove(&oldest);
        }
    }

    pub(super) fn get(&self, serial: Serial) -> Option<Arc<AppRecord>> {
        self.records.get(&serial).cloned()
    }

    pub(super) fn find(&self, id: &str) -> Option<Arc<AppRecord>> {
        self.get(self.live.newest(id).or_else(|| self.ended.newest(id))?)
    }

    pub(super) fn has_ended(&self, id: &str) -> bool {
        self.ended.newest(id).is_some()
    }

    pub(super) fn newest_first(&self) -> Vec<Arc<AppRecord>> {
        self.records.values().rev().cloned().collect()
    }
}

impl Ids {
    fn add(&mut self, record: &AppRecord) {
        self.0.insert((Arc::clone(&record.id), record.serial));
    }

    fn remove(&mut self, record: &AppRecord) {
        self.0.remove(&(Arc::clone(&record.id), record.serial));
    }

    fn newest(&self, id: &str) -> Option<Serial> {
        let (found, serial) = self.0.range(..=(id.into(), Serial::LAST)).next_back()?;
        (**found == *id).then_some(*serial)
    }
}
