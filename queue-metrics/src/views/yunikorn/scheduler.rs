//! YuniKorn's series about the scheduler as a whole and its nodes.

use std::collections::BTreeMap;

use metrics2::MetricValue;
use metrics2::families::{Families, Kind};

use super::name_prefix;
use super::series::{PODS, amounts};
use crate::figures::WrittenFlags;
use crate::model::{Latency, NodeState};
use crate::report::{NodeInfo, Report};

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

/// The sums over all queues, removed ones too, and all partitions. Counts start at 0 with the first app or
/// container.
pub(super) fn add_counts(report: &Report, families: &mut Families) {
    let mut add = |name: &str, kind, help, label, samples: &[(&str, Option<MetricValue>)]| {
        let Some(family) = families.family(&format!("yunikorn_scheduler_{name}"), kind, help) else { return };
        for (text, value) in samples {
            if let Some(value) = value {
                families.add(family, [(label, *text)], value);
            }
        }
    };
    let figures = report.queues[0].rows.across_partitions();
    let count = |count: u64| figures.has_had_work().then_some(MetricValue::CounterLong(count));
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

const RANGES: [&str; 10] = [
    "[0,10%]",
    "(10%,20%]",
    "(20%,30%]",
    "(30%,40%]",
    "(40%,50%]",
    "(50%,60%]",
    "(60%,70%]",
    "(70%,80%]",
    "(80%,90%]",
    "(90%,100%]",
];

/// Counts the nodes by how full they are, in a family for each resource type that some node offers.
pub(super) fn add_node_usage(
    nodes: &[NodeInfo],
    renames: &BTreeMap<String, String>,
    families: &mut Families,
) {
    let mut counts = BTreeMap::<_, [i64; RANGES.len()]>::new();
    for node in nodes.iter().filter(|node| node.state().offers()) {
        for (prefix, (allocated, capacity)) in loads(node, renames) {
            let tenths = (allocated * 10 + capacity - 1) / capacity;
            counts.entry(prefix).or_default()[tenths.clamp(1, 10) as usize - 1] += 1;
        }
    }
    for (prefix, counts) in counts {
        let name = format!("yunikorn_scheduler_{prefix}node_usage_total");
        if let Some(family) =
            families.family(&name, Kind::Gauge, "Nodes by the part of them that is allocated.")
        {
            for (range, count) in RANGES.into_iter().zip(counts) {
                families.add(family, [("range", range)], &MetricValue::GaugeLong(count));
            }
        }
    }
}

/// What is allocated and what is offered, by the type's part of a family's name. Types that share one add up.
fn loads(node: &NodeInfo, renames: &BTreeMap<String, String>) -> BTreeMap<String, (i128, i128)> {
    let mut loads = BTreeMap::<_, (i128, i128)>::new();
    for (name, capacity) in amounts(node.capability()).filter(|&(_, capacity)| capacity > 0) {
        let shown = renames.get(name).map_or(name, String::as_str);
        let stated = amounts(node.allocated()).find(|&(own, _)| own == name).map_or(0, |(_, amount)| amount);
        // A container is a pod, whether or not it says so.
        let allocated = if shown == PODS && stated == 0 { node.allocated_containers() } else { stated };
        let load = loads.entry(name_prefix(shown)).or_default();
        *load = (load.0 + i128::from(allocated), load.1 + i128::from(capacity));
    }
    loads
}
