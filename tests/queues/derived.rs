//! What a tree works out from its nodes.

use metrics2::testing::{assert_gauge, get_float_gauge, get_gauge};
use queue_metrics::{App, ClusterMetricsInfo, GB, Node, NodeState, Resource, Scheduler};

use crate::{Rig, size, small};

const RATIOS: [&str; 6] = [
    "UsedCapacity",
    "AbsoluteUsedCapacity",
    "GuaranteedCapacity",
    "GuaranteedAbsoluteCapacity",
    "MaxCapacity",
    "MaxAbsoluteCapacity",
];

fn capacity() -> Rig {
    Rig::with(|tree| tree.scheduler(Scheduler::Capacity))
}

/// From the queue's source, once its getters have been found to agree.
fn ratios(rig: &Rig, path: &str) -> [f32; 6] {
    let queue = rig.queue(path).capacity().unwrap();
    let shown = RATIOS.map(|name| get_float_gauge(name, metrics2::testing::get_metrics(&queue)));
    let read = [
        queue.used_capacity(),
        queue.absolute_used_capacity(),
        queue.guaranteed_capacity(),
        queue.guaranteed_absolute_capacity(),
        queue.max_capacity(),
        queue.max_absolute_capacity(),
    ];
    assert_eq!(shown, read);
    shown
}

#[test]
fn root_has_what_the_nodes_have_left_and_only_a_capacity_queue_what_is_left_of_its_guarantee() {
    for (scheduler, of_root, of_leaf) in [(Scheduler::Capacity, 6, [1, 0]), (Scheduler::Fair, 7, [7, 16])] {
        let rig = Rig::with(|tree| tree.scheduler(scheduler));
        let (_nodes, leaf) = ([rig.node("a", "", 10), rig.node("b", "x", 20)], rig.queue("root.a"));
        leaf.set_guaranteed_resources(&size(5));
        leaf.partition("x").set_guaranteed_resources(&size(2));
        leaf.allocate_resources("ann", &small(3));
        leaf.reserve_resource("ann", &size(1));
        leaf.partition("x").allocate_resources("ann", &small(4));

        for (path, label, keys, available) in [
            ("root", "", "QueueMetrics,q0=root", of_root),
            ("root", "x", "PartitionQueueMetrics,partition=x,q0=root", 16),
            ("root", "x", "PartitionQueueMetrics,partition=x", 16),
            ("root.a", "", "QueueMetrics,q0=root,q1=a", of_leaf[0]),
            ("root.a", "x", "PartitionQueueMetrics,partition=x,q0=root,q1=a", of_leaf[1]),
        ] {
            assert_eq!(rig.queue(path).partition(label).available_vcores(), available, "{keys}");
            assert_gauge("AvailableMB", available * GB, rig.source(keys));
        }
        assert_eq!(ClusterMetricsInfo::new(&rig.tree).total_mb, 10 * GB);
    }
}

#[test]
fn an_idle_partition_of_nodes_has_its_sources() {
    let rig = Rig::new();
    rig.queue("root");
    let count = || {
        let snapshot = rig.system.publish_now();
        let counted = get_gauge("NumAllSources", snapshot.source("MetricsSystem,sub=Stats").unwrap());
        assert_eq!(counted, snapshot.sources().count() as i64 - 1);
        counted
    };
    assert!(rig.system.start(&Default::default()).unwrap().is_empty());
    let before = count();
    let _node = rig.node("n", "x", 3);
    assert_eq!(count(), before + 2);
    assert_gauge("AvailableVCores", 3, rig.source("PartitionQueueMetrics,partition=x"));
}

#[test]
fn the_ratios_follow_from_nodes_limits_and_use() {
    let rig = capacity();
    let _node = rig.node("n", "", 16);
    rig.queue("root.a").set_guaranteed_resources(&size(8));
    rig.queue("root.a").set_max_resources(&size(12));
    rig.queue("root.a.b").set_guaranteed_resources(&size(2));
    rig.queue("root.a.b").allocate_resources("ann", &small(4));
    rig.queue("root.a.c").set_limit(&size(0));

    assert_eq!(ratios(&rig, "root"), [0.25, 0.25, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(ratios(&rig, "root.a"), [0.5, 0.25, 0.5, 0.5, 0.75, 0.75]);
    assert_eq!(ratios(&rig, "root.a.b"), [2.0, 0.25, 0.25, 0.125, 1.0, 0.75]);
    assert_eq!(ratios(&rig, "root.a.c"), [0.0; 6]);
}

#[test]
fn a_figure_that_was_set_wins_and_counted_nodes_derive_nothing() {
    let rig = capacity();
    let root = rig.queue("root").capacity().unwrap();
    root.allocate_resources("ann", &small(1));
    rig.tree.cluster().add_node(NodeState::Active);
    assert_eq!((root.available_vcores(), ratios(&rig, "root")), (0, [0.0; 6]));

    let _node = rig.node("n", "", 4);
    root.set_available_resources(&size(0));
    root.set_used_capacity(0.0);
    rig.tree.cluster().set_capability(&size(9));
    assert_eq!((root.available_vcores(), rig.gauge("", "AvailableVCores")), (0, 0));
    assert_eq!(
        (&ratios(&rig, "root")[..2], rig.cluster_gauge("CapabilityVirtualCores")),
        (&[0.0, 0.25][..], 9)
    );
}

#[test]
fn a_node_that_shrinks_below_its_use_keeps_its_containers_and_is_no_finding() {
    let rig = Rig::new();
    let (node, app) = (rig.node("n", "", 8), rig.queue("root.a").track(App::new("app", "ann")));
    let _held = app.on(&node).allocate(&small(6));
    node.set_capability(&size(4));
    assert_eq!((node.info().available(), rig.gauge("", "AvailableVCores")), (size(-2), 0));
    assert_eq!(rig.findings(), [""; 0]);
}

#[test]
fn when_the_last_node_leaves_its_types_are_zero_and_the_ratios_finite() {
    let rig = capacity();
    let node = rig.tree.track_node(Node::new("n", size(8).with("gpu", 4))).unwrap();
    rig.queue("root.a").set_guaranteed_resources(&size(2));
    rig.queue("root.a").allocate_resources("ann", &small(1));
    assert_eq!(rig.cluster_gauge("Capability.gpu"), 4);
    drop(node);
    assert_eq!(rig.cluster_gauge("Capability.gpu"), 0);
    assert_eq!(ratios(&rig, "root"), [0.0, 0.0, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(ratios(&rig, "root.a"), [0.5, 0.0, 0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn the_cluster_document_has_the_nodes_before_there_is_a_root() {
    let rig = capacity();
    let _nodes = [rig.node("a", "", 4), rig.node("b", "x", 2)];
    let info = ClusterMetricsInfo::new(&rig.tree);
    assert_eq!((info.total_mb, info.available_mb, info.active_nodes), (4 * GB, 4 * GB, 2));
    assert!(info.to_json().contains(r#""totalClusterResourcesAcrossPartition":{"memory":6144,"#));
}

#[test]
fn the_overview_holds_each_partition_against_its_own_limit() {
    let rig = Rig::new();
    let _nodes = [rig.node("a", "", 10), rig.node("b", "x", 100)];
    rig.queue("root.a").set_max_resources(&size(4));
    rig.queue("root.a").partition("x").set_max_resources(&size(50));
    rig.queue("root.b").set_limit(&Resource::new(i64::MAX, 0));
    let limits: Vec<_> =
        rig.limits().iter().map(|it| (it.get("memory-mb").unwrap() / GB, it.get("vcores"))).collect();
    assert_eq!(limits, [(110, Some(110)), (54, Some(54)), (10, Some(0))]);
}
