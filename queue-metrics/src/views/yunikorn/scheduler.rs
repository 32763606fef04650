//! YuniKorn's series about the scheduler as a whole.

use metrics2::MetricValue;
use metrics2::families::{Families, Kind};

use crate::figures::WrittenFlags;
use crate::model::{Latency, NodeState};
use crate::report::Report;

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

/// The sums over all queues, removed ones too, and all partitions. As in YuniKorn, each shows from its first write.
pub(super) fn add_counts(report: &Report, families: &mut Families) {
    let mut add = |name: &str, kind, help, label, samples: &[(&str, Option<MetricValue>)]| {
        let Some(family) = families.family(&format!("yunikorn_scheduler_{name}"), kind, help) else { return };
        for (text, value) in samples {
            if let Some(value) = value {
                families.add(family, [(label, *text)], value);
            }
        }
    };
    let count = |count: u64| (count > 0).then_some(MetricValue::CounterLong(count));
    let figures = report.queues[0].rows.across_partitions();
    let (activity, apps, usage) = (figures.activity(), &figures.activity().apps, &figures.usage);

    let results = [
        ("new", count(apps.submitted)),
        ("accepted", count(activity.accepted)),
        ("rejected", count(activity.rejected)),
    ];
    add(
        "application_submission_total",
        Kind::Counter,
        "Apps submitted, by what became of that.",
        "result",
        &results,
    );
    let states = [
        ("running", figures.has(WrittenFlags::APPS_RUNNING).then_some(MetricValue::GaugeLong(apps.running))),
        ("completed", count(apps.completed)),
        ("failed", count(apps.failed + apps.killed)),
    ];
    add("application_total", Kind::Gauge, "Apps in each state.", "state", &states);
    let states = [
        ("allocated", count(usage.aggregate_containers_allocated)),
        ("released", count(usage.aggregate_containers_released)),
    ];
    add(
        "container_allocation_attempt_total",
        Kind::Counter,
        "Containers allocated and released.",
        "state",
        &states,
    );

    let cluster = &report.cluster;
    if let Some(decommissions) = cluster.decommissions {
        let draining = cluster.nodes(NodeState::Decommissioning);
        let active = cluster.nodes(NodeState::Active) + draining;
        let states = [("active", active), ("draining", draining), ("decommissioned", decommissions)]
            .map(|(state, nodes)| (state, Some(MetricValue::GaugeLong(nodes))));
        add(
            "node",
            Kind::Gauge,
            "Nodes in each state. Those that are draining are also active.",
            "state",
            &states,
        );
    }
}

pub(super) fn add_latencies(report: &Report, families: &mut Families) {
    for (latency, name, level, help) in LATENCIES {
        if let Some(histogram) = report.latencies[latency as usize].clone()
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
