use std::sync::OnceLock;
use std::time::Duration;

use metrics2::{Histogram, MutableHistogram};

/// A part of a scheduler's work that YuniKorn times, for
/// [`ClusterMetrics::add_latency`](crate::ClusterMetrics::add_latency).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Latency {
    /// One pass over a partition, whether or not it allocated anything.
    Scheduling,
    /// One pass over all partitions.
    SchedulingCycle,
    /// The check of the node that took a container.
    TryNode,
    /// The whole search through the nodes for one request.
    TryNodeEvaluation,
    /// One attempt to preempt.
    TryPreemption,
    /// One sorting of a queue's apps.
    SortApps,
    /// One sorting of a queue's children.
    SortQueues,
}

/// YuniKorn's bounds, in seconds.
const BOUNDS: [f64; 8] = [0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0];

/// A histogram for each [`Latency`], made at its first sample.
#[derive(Debug, Default)]
pub(crate) struct Latencies([OnceLock<Box<MutableHistogram>>; 7]);

impl Latencies {
    pub(crate) fn add(&self, of: Latency, time: Duration) {
        self.0[of as usize].get_or_init(|| MutableHistogram::new(BOUNDS).into()).add(time.as_secs_f64());
    }

    pub(crate) fn get(&self, of: Latency) -> Option<Histogram> {
        self.0[of as usize].get().map(|histogram| histogram.value())
    }
}
