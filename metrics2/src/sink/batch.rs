use std::{fmt, io};

use super::Worker;
use crate::record::MetricsRecord;
use crate::snapshot::Snapshot;

/// What one publish has for one sink. See [`MetricsSink::put_batch`](super::MetricsSink::put_batch).
pub struct Batch<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) worker: &'a Worker,
    pub(super) is_retry: bool,
}

impl Batch<'_> {
    /// Whether this is the batch of the last call, which failed. A sink may then go on where it stopped.
    pub fn is_retry(&self) -> bool {
        self.is_retry
    }

    /// Passes each record that the sink's filters accept to `visit`. A large group's records are made one at a time.
    ///
    /// # Errors
    ///
    /// The first error of `visit`, which ends the walk.
    pub fn try_for_each(&self, mut visit: impl FnMut(&MetricsRecord) -> io::Result<()>) -> io::Result<()> {
        self.worker.each_record(self.snapshot, |record, _| visit(record))
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Batch").field("is_retry", &self.is_retry).finish_non_exhaustive()
    }
}
