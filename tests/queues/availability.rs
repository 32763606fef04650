//! What is available to the cluster, a queue and a user.

use metrics2::testing::get_gauge;
use queue_metrics::{App, ClusterMetricsInfo, Containers, GB, Node, NodeState, Resource, Scheduler};

use crate::definitions::{capacity_file, fair_file};
use crate::queue_file_rules::{DOMINANT, HALVES, cluster, in_document};
use crate::{Rig, size, small};

/// In GB and cores, once the getter, the queue's own source and a whole collection are found to agree.
#[track_caller]
fn available(rig: &Rig, path: &str) -> (i64, i64) {
    let read = rig.queue(path).available_resources();
    let keys: String = path.split('.').enumerate().map(|(level, name)| format!(",q{level}={name}")).collect();
    let (name, snapshot) = (format!("QueueMetrics{keys}"), rig.system.snapshot());
    for (gauge, amount) in [("AvailableMB", read.memory_mb()), ("AvailableVCores", read.vcores())] {
        let shown = [get_gauge(gauge, rig.source(&name)), get_gauge(gauge, snapshot.source(&name).unwrap())];
        assert_eq!(shown, [amount; 2], "{gauge}");
    }
    (read.memory_mb() / GB, read.vcores())
}

/// Available and total, in GB.
fn of_cluster(rig: &Rig) -> (i64, i64) {
    let info = ClusterMetricsInfo::new(&rig.tree);
    (info.available_mb / GB, info.total_mb / GB)
}

#[test]
fn only_an_active_node_has_room() {
    let rig = Rig::new();
    let (nodes, app) =
        ([rig.node("n1", "", 8), rig.node("n2", "", 8)], rig.queue("root.a").track(App::new("a", "ann")));
    let (_first, second) = (app.on(&nodes[0]).allocate(&small(1)), app.on(&nodes[1]).allocate(&small(2)));
    for state in [NodeState::Decommissioning, NodeState::Unhealthy, NodeState::Lost] {
        nodes[1].set_state(state);
        assert_eq!((available(&rig, "root"), of_cluster(&rig)), ((7, 7), (7, 10)), "{state:?}");
    }
    drop(second);
    assert_eq!((available(&rig, "root"), of_cluster(&rig)), ((7, 7), (7, 8)));
    nodes[1].set_state(NodeState::Active);
    let _on_no_node = app.allocate(&small(3));
    assert_eq!((available(&rig, "root"), of_cluster(&rig)), ((12, 12), (12, 16)));
}

#[test]
fn an_overfull_node_takes_no_room_from_another() {
    let rig = Rig::new();
    let (nodes, app) =
        ([rig.node("n1", "", 8), rig.node("n2", "", 8)], rig.queue("root.a").track(App::new("a", "ann")));
    let held = app.on(&nodes[0]).allocate(&Containers::each(1, Resource::new(2 * GB, 20)));
    assert_eq!(available(&rig, "root"), (14, 8));
    nodes[0].set_partition("x");
    assert_eq!(available(&rig, "root"), (8, 8));
    assert_eq!(rig.queue("root").partition("x").available_resources(), Resource::new(6 * GB, 0));
    drop(held);
    assert_eq!(rig.queue("root").partition("x").available_resources(), size(8));
}

#[test]
fn a_reservation_takes_only_its_nodes_room_and_leaves_the_total_alone() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let (nodes, app) =
        ([rig.node("n1", "", 8), rig.node("n2", "", 8)], rig.queue("root.a").track(App::new("a", "ann")));
    let _held = (app.on(&nodes[0]).allocate(&small(6)), app.on(&nodes[0]).reserve(&size(4)));
    assert_eq!((available(&rig, "root"), of_cluster(&rig)), ((8, 8), (8, 16)));
}

#[test]
fn a_queue_has_what_its_parent_has_within_its_own_limit_and_a_user_the_same() {
    let rig = Rig::new();
    let _node = rig.node("n1", "", 64);
    rig.queue("root.a").set_guaranteed_resources(&size(32));
    assert_eq!(available(&rig, "root.a.x"), (64, 64));
    rig.queue("root.a").set_max_resources(&Resource::new(16 * GB, 0));
    rig.queue("root.a.y").allocate_resources("ann", &small(4));
    assert_eq!(
        (available(&rig, "root.a.x"), rig.gauge(",q1=a,q2=y,user=ann", "AvailableMB")),
        ((12, 60), 12 * GB)
    );
    assert_eq!(rig.queue("root.a.y").user("ann").available_mb(), 12 * GB);
    rig.queue("root.b").allocate_resources("bob", &small(60));
    assert_eq!(available(&rig, "root.a.x"), (0, 0));

    rig.queue("root.a").set_available_resources(&size(5));
    rig.queue("root.a.y").set_available_resources_to_user("ann", &size(1));
    assert_eq!((available(&rig, "root.a.x"), rig.gauge(",q1=a,q2=y,user=ann", "AvailableMB")), ((5, 5), GB));
    assert_eq!(rig.queue("root.a.y").user("ann").available_mb(), GB);
}

#[test]
fn a_fair_limit_counts_what_is_held_in_every_partition() {
    let (rig, _node) =
        cluster(fair_file("<queue name='a'><maxResources>8192 mb, 8 vcores</maxResources></queue>"));
    let _gpus = rig.node("g1", "gpu", 8);
    rig.queue("root.a").partition("gpu").allocate_resources("ann", &small(3));
    assert_eq!(available(&rig, "root.a"), (5, 5));
}

#[test]
fn a_capacity_queue_has_nothing_once_it_is_at_its_guarantee_by_the_calculator() {
    for (more, held, left) in [
        ("root.a.state=RUNNING", (60, 10), (0, 0)),
        ("root.a.state=RUNNING", (10, 60), (40, 0)),
        (DOMINANT, (10, 60), (0, 0)),
        (DOMINANT, (10, 40), (40, 10)),
    ] {
        let (rig, _node) = cluster(capacity_file(&format!("{HALVES}; {more}")));
        let held = Containers::each(1, Resource::new(held.0 * GB, held.1)).leave_pending();
        rig.queue("root.a").allocate_resources("ann", &held);
        assert_eq!(available(&rig, "root.a"), left, "{more}");
    }
}

#[test]
fn the_clusters_figures_cover_every_top_queue() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let _node = rig.node("n1", "", 8);
    rig.queue("root.a").allocate_resources("ann", &small(1));
    rig.queue("etl").allocate_resources("ann", &small(2));
    assert_eq!((ClusterMetricsInfo::new(&rig.tree).allocated_mb, of_cluster(&rig)), (3 * GB, (5, 8)));
    assert_eq!(["root", "root.a", "etl"].map(|path| available(&rig, path)), [(5, 5); 3]);
    let used = ["root", "root.a", "etl"].map(|path| in_document(&rig, path)["capacities"].clone());
    assert_eq!(
        used.map(|it| it["queueCapacitiesByPartition"][0]["absoluteUsedCapacity"].clone()),
        [37.5, 12.5, 25.0]
    );
}

#[test]
fn ratios_measure_other_types_where_memory_says_nothing() {
    let slots = |count| Resource::default().with("slots", count);
    for offered in [slots(10), slots(10) + size(8)] {
        let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
        let _node = rig.tree.track_node(Node::new("n1", offered)).unwrap();
        let queue = rig.queue("root.a").capacity().unwrap();
        queue.set_guaranteed_resources(&slots(4));
        queue.allocate_resources("ann", &Containers::each(2, slots(1)).leave_pending());
        let ratios = [queue.used_capacity(), queue.absolute_used_capacity(), queue.guaranteed_capacity()];
        assert_eq!((ratios, queue.available_resources()), ([0.5, 0.2, 0.4], slots(2)));
    }
}
