//! What a sink is told about a batch before its records.

use std::time::SystemTime;

use crate::record::kind_of;
use crate::snapshot::{CollectionFacts, Snapshot};
use std::sync::Arc;

/// What is known of a batch as a whole. [`MetricsSink::begin`](super::MetricsSink::begin) gets it. A cheap clone.
#[derive(Clone, Debug)]
pub struct BatchInfo {
    prefix: Arc<str>,
    facts: CollectionFacts,
    is_retry: bool,
    is_baseline: bool,
}

impl BatchInfo {
    pub(super) fn new(snapshot: &Snapshot, is_baseline: bool) -> Self {
        Self {
            prefix: snapshot.prefix().into(),
            facts: snapshot.facts().clone(),
            is_retry: false,
            is_baseline,
        }
    }

    pub(super) fn retry(&self) -> Self {
        Self { is_retry: true, ..self.clone() }
    }

    /// The prefix of the system, such as `ResourceManager`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// When the system was made, which is the earliest time at which it can have counted anything.
    pub fn system_start(&self) -> SystemTime {
        self.facts.lifetime.start
    }

    /// When the batch was collected.
    pub fn time(&self) -> SystemTime {
        self.facts.lifetime.end
    }

    /// Whether the last attempt at this batch failed. A sink may then go on where it stopped.
    pub fn is_retry(&self) -> bool {
        self.is_retry
    }

    /// Whether an earlier process has already reported the totals in this batch, so that they are no rises.
    ///
    /// That is so for a sink's first batch if it has the option `first_batch_is_baseline`.
    pub fn is_baseline(&self) -> bool {
        self.is_baseline
    }

    /// Whether a source or group panicked and was left out. A source that the batch lacks may then still exist.
    pub fn has_failed_source(&self) -> bool {
        !self.facts.is_whole
    }

    /// Whether the source `name` belongs to a [`SourceGroup`](crate::SourceGroup), as a queue does.
    pub fn is_in_group(&self, name: &str) -> bool {
        self.facts.group_kinds.iter().any(|kind| **kind == *kind_of(name))
    }

    /// Whether the group of the source `name` has gone, so that a source of this name in a later batch is another.
    pub fn is_leaving(&self, name: &str) -> bool {
        self.facts.leaving_kinds.iter().any(|kind| **kind == *kind_of(name))
    }
}
