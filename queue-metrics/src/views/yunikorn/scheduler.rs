//! YuniKorn's series about the scheduler as a whole.

use metrics2::MetricValue;
use metrics2::families::{Families, Kind};

use crate::{ClusterMetrics, Latency};

/// Each with the end of its name, its `level` and its help text. They hold seconds, whatever YuniKorn calls them.
const LATENCIES: [(Latency, &str, Option<&str>, &str); 7] = [
    (Latency::Scheduling, "scheduling_latency", None, "One pass over a partition, in seconds."),
    (Latency::SchedulingCycle, "scheduling_cycle", None, "One pass over all partitions, in seconds."),
    (Latency::TryNode, "trynode_latency", None, "The check of the node that took a container, in seconds."),
    (
        Latency::TryNodeEvaluation,
        "trynode_evaluation",
        None,
        "The search for one request's node, in seconds.",
    ),
    (Latency::TryPreemption, "trypreemption_latency", None, "One attempt to preempt, in seconds."),
    (Latency::SortApps, "node_sorting_latency", Some("app"), SORTING),
    (Latency::SortQueues, "node_sorting_latency", Some("queue"), SORTING),
];

const SORTING: &str = "One sorting of apps or of queues, in seconds.";

pub(super) fn add_latencies(cluster: &ClusterMetrics, families: &mut Families) {
    for (latency, name, level, help) in LATENCIES {
        if let Some(histogram) = cluster.latencies.get(latency)
            && let Some(family) =
                families.family(&format!("yunikorn_scheduler_{name}_milliseconds"), Kind::Histogram, help)
        {
            families.add(
                family,
                level.map(|level| ("level", level)),
                &MetricValue::Histogram(histogram.into()),
            );
        }
    }
}
