//! Which scheduler a tree stands for, and the parts of its work that can be timed.

use std::time::Duration;

use metrics2::Histogram;
use parking_lot::Mutex;

/// Which of YARN's schedulers a tree stands for. That decides the metrics that its queues add to the common ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheduler {
    /// Plain `QueueMetrics`.
    #[default]
    Fifo,
    /// Adds the figures of [`FSQueueMetrics`](crate::FSQueueMetrics).
    Fair,
    /// Adds the figures of [`CSQueueMetrics`](crate::CSQueueMetrics).
    Capacity,
}

impl Scheduler {
    /// As Hadoop's class name has it, before `Scheduler`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fifo => "Fifo",
            Self::Fair => "Fair",
            Self::Capacity => "Capacity",
        }
    }
}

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

/// For each [`Latency`], the samples in each bucket and their sum.
pub(crate) type LatencyCounts = [([u64; BOUNDS.len() + 1], f64); 7];

#[derive(Debug, Default)]
pub(crate) struct Latencies(pub(crate) Mutex<LatencyCounts>);

impl Latencies {
    pub(crate) fn add(&self, of: Latency, time: Duration) {
        let ((counts, sum), seconds) = (&mut self.0.lock()[of as usize], time.as_secs_f64());
        counts[BOUNDS.partition_point(|&bound| bound < seconds)] += 1;
        *sum += seconds;
    }

    /// In the order of [`Latency`]. One without a sample is `None`.
    pub(crate) fn values(&self) -> [Option<Histogram>; 7] {
        self.0.lock().map(|(counts, sum)| {
            Histogram::from_bucket_counts(BOUNDS, counts, sum).filter(|it| it.count() > 0)
        })
    }
}
