//! Answers `all = false`. The ledger's figures are plain numbers, so changes are found by comparing whole records.

use foldhash::HashMap;
use metrics2::{Metric, MetricsCollector, MetricsRecord};
use parking_lot::Mutex;

use super::name::Address;
use crate::ledger::Revision;

/// For each source that has had a changed-only read, what the last one saw.
#[derive(Default)]
pub(super) struct LastReads(Mutex<Reads>);

#[derive(Default)]
struct Reads {
    by_source: HashMap<Address, LastRead>,
    /// How many were left when those of vanished sources were last dropped.
    after_sweep: usize,
}

struct LastRead {
    /// Tells the queue from an earlier one at its path.
    opened: Revision,
    metrics: Vec<Metric>,
}

impl LastReads {
    /// Adds `record` with only those metrics that differ from the last read of its source.
    pub(super) fn add_changes(
        &self,
        source: Address,
        opened: Revision,
        record: &MetricsRecord,
        collector: &mut MetricsCollector,
    ) {
        let last =
            self.0.lock().by_source.insert(source, LastRead { opened, metrics: record.metrics().to_vec() });
        let last = last.filter(|last| last.opened == opened).map(|last| last.metrics).unwrap_or_default();
        let mut changes = collector.add_record(record.info());
        for tag in record.tags() {
            changes.tag(tag.info(), tag.value());
        }
        for metric in record.metrics().iter().filter(|metric| !last.contains(metric)) {
            changes.value(metric.info(), metric.value().clone());
        }
    }

    /// Drops the reads of sources that have gone, each time that their number has doubled.
    pub(super) fn sweep(&self, exists: impl Fn(&Address) -> bool) {
        let Reads { by_source, after_sweep } = &mut *self.0.lock();
        if by_source.len() > 2 * *after_sweep {
            by_source.retain(|source, _| exists(source));
            *after_sweep = by_source.len();
        }
    }
}
