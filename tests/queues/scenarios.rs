//! The scenarios of Hadoop's TestQueueMetrics, TestFSQueueMetrics, TestClusterMetrics and TestRMRestart, with their numbers.

use std::time::Duration;

use metrics2::MetricsRecord;
use metrics2::testing::{assert_counter, assert_gauge, assert_metric, assert_tag, get_metrics};
use queue_metrics::{
    App, ClusterMetricsInfo, Containers, FSQueueMetrics, FinalState, GB, Locality, NodeState, Resource,
    Scheduler, UserMetricsInfo,
};

use crate::{Rig, size};

#[track_caller]
fn assert_apps(records: &[MetricsRecord], counts: [i64; 6]) {
    for (state, count) in
        ["Submitted", "Pending", "Running", "Completed", "Failed", "Killed"].into_iter().zip(counts)
    {
        assert_metric(&format!("Apps{state}"), count, records);
    }
}

/// `amount` is in GB and in virtual cores.
#[track_caller]
fn assert_holds(records: &[MetricsRecord], name: &str, amount: i64, containers: impl Into<Option<i64>>) {
    assert_gauge(&format!("{name}MB"), amount * GB, records);
    assert_gauge(&format!("{name}VCores"), amount, records);
    containers.into().inspect(|&count| assert_gauge(&format!("{name}Containers"), count, records));
}

/// One app's life in the last of `paths`, checked at each of `sources`: a name, and the GB available there.
fn app_lives_and_ends(rig: &Rig, paths: &[&str], user: &str, sources: &[(&str, i64)]) {
    let (leaf, app) = (rig.queue(paths[paths.len() - 1]), App::new("app_1", user));
    let check =
        |check: &dyn Fn(&[MetricsRecord])| sources.iter().for_each(|(name, _)| check(&rig.source(name)));

    leaf.submit_app(&app);
    leaf.submit_app_attempt(&app);
    check(&|records| assert_apps(records, [1, 1, 0, 0, 0, 0]));

    for path in paths {
        rig.queue(path).set_available_resources(&size(100));
        rig.queue(path).set_available_resources_to_user(user, &size(10));
    }
    leaf.incr_pending_resources(user, &Containers::total(5, size(15)));
    check(&|records| assert_holds(records, "Pending", 15, 5));
    check(&|records| assert_holds(records, "Allocated", 0, 0));

    leaf.run_app_attempt(&app);
    leaf.allocate_resources(user, &Containers::each(3, size(2)));
    leaf.reserve_resource(user, &size(3));
    check(&|records| {
        assert_apps(records, [1, 0, 1, 0, 0, 0]);
        assert_holds(records, "Allocated", 6, 3);
        assert_holds(records, "Pending", 9, 2);
        assert_holds(records, "Reserved", 3, 1);
    });

    leaf.release_resources(user, &Containers::each(1, size(2)));
    leaf.unreserve_resource(user, &size(3));
    leaf.finish_app_attempt(&app);
    leaf.finish_app(&app, FinalState::Completed);
    check(&|records| {
        assert_apps(records, [1, 0, 0, 1, 0, 0]);
        assert_holds(records, "Allocated", 4, 2);
        assert_holds(records, "Pending", 9, 2);
        assert_holds(records, "Reserved", 0, 0);
        assert_counter("AggregateContainersAllocated", 3, records);
        assert_counter("AggregateContainersReleased", 1, records);
    });
    sources
        .iter()
        .for_each(|&(name, available)| assert_holds(&rig.source(name), "Available", available, None));
}

#[test]
fn one_queue() {
    let rig = Rig::with(|tree| tree.user_metrics(false));
    app_lives_and_ends(&rig, &["single"], "alice", &[("QueueMetrics,q0=single", 100)]);
    assert!(rig.system.source("QueueMetrics,q0=single,user=alice").is_none());
}

#[test]
fn one_queue_with_user_metrics() {
    let sources = [("QueueMetrics,q0=single2", 100), ("QueueMetrics,q0=single2,user=dodo", 10)];
    app_lives_and_ends(&Rig::new(), &["single2"], "dodo", &sources);
}

#[test]
fn two_levels_with_user_metrics() {
    let sources = [
        ("QueueMetrics,q0=root", 100),
        ("QueueMetrics,q0=root,q1=leaf", 100),
        ("QueueMetrics,q0=root,user=alice", 10),
        ("QueueMetrics,q0=root,q1=leaf,user=alice", 10),
    ];
    app_lives_and_ends(&Rig::new(), &["root", "root.leaf"], "alice", &sources);
}

const LEAF_AND_ABOVE: [&str; 4] = [
    "QueueMetrics,q0=root",
    "QueueMetrics,q0=root,q1=leaf",
    "QueueMetrics,q0=root,user=alice",
    "QueueMetrics,q0=root,q1=leaf,user=alice",
];

#[test]
fn an_amount_is_allocated_without_a_container() {
    let rig = Rig::new();
    let leaf = rig.queue("root.leaf");
    leaf.incr_pending_resources("alice", &Containers::total(5, size(15)));
    leaf.allocate_resources("alice", &Containers::each(3, size(2)));
    leaf.allocate_amount("alice", &size(4));
    leaf.partition("x").allocate_amount("alice", &size(1));
    rig.pass(10);
    for records in LEAF_AND_ABOVE.map(|name| rig.source(name)) {
        assert_holds(&records, "Allocated", 10, 3);
        assert_holds(&records, "Pending", 5, 2);
        assert_counter("AggregateContainersAllocated", 3, &records);
        assert_counter("AggregateVcoreSeconds", 100, &records);
    }
    assert_holds(&rig.source("PartitionQueueMetrics,partition=x,q0=root"), "Allocated", 1, 0);
}

#[test]
fn node_type_metrics() {
    let rig = Rig::new();
    let leaf = rig.queue("root.leaf");
    for (locality, counts) in [
        (Locality::Node, [1, 0, 0]),
        (Locality::Rack, [1, 1, 0]),
        (Locality::OffSwitch, [1, 1, 1]),
        (Locality::OffSwitch, [1, 1, 2]),
    ] {
        leaf.incr_node_type_aggregations("alice", locality);
        for records in LEAF_AND_ABOVE.map(|name| rig.source(name)) {
            for (kind, count) in ["NodeLocal", "RackLocal", "OffSwitch"].into_iter().zip(counts) {
                assert_counter(&format!("Aggregate{kind}ContainersAllocated"), count, &records);
            }
            assert_counter("AggregateContainersAllocated", 0, &records);
            assert_holds(&records, "Allocated", 0, 0);
        }
    }
}

#[test]
fn a_queue_knows_its_parent() {
    let rig = Rig::new();
    let lineage = std::iter::successors(Some(rig.queue("root.a.b")), |queue| queue.parent());
    assert_eq!(lineage.collect::<Vec<_>>(), ["root.a.b", "root.a", "root"].map(|path| rig.queue(path)));
}

#[test]
fn the_clusters_load_can_be_read_back() {
    let rig = Rig::new();
    let cluster = rig.tree.cluster();
    let app = rig.queue("root").track(App::new("app", "alice"));
    rig.pass(2);
    let _held = app.allocate(&Containers::each(3, size(1)));
    assert_eq!(cluster.container_assigned_per_second(), 0);
    rig.pass(1);
    assert_eq!(cluster.container_assigned_per_second(), 3);
    (0..2).for_each(|_| cluster.incr_num_container_assigned());
    rig.pass(1);
    assert_eq!(cluster.container_assigned_per_second(), 2);

    cluster.set_rm_event_queue_size(5);
    cluster.set_scheduler_event_queue_size(7);
    assert_eq!((cluster.rm_event_queue_size(), cluster.scheduler_event_queue_size()), (5, 7));

    assert!(!cluster.is_rm_event_proc_monitored());
    let [average, max] = [1500, 9000].map(Duration::from_micros);
    cluster.set_rm_event_proc_cpu(average, max);
    assert_eq!((cluster.rm_event_proc_cpu_avg(), cluster.rm_event_proc_cpu_max()), (average, max));
    assert!(cluster.is_rm_event_proc_monitored());

    cluster.add_am_container_allocation_delay(Duration::from_secs(1));
    let delay = cluster.am_container_allocation_delay();
    assert_eq!((delay.count(), delay.mean()), (2, 1500.0));
}

fn fair_queue() -> FSQueueMetrics {
    Rig::with(|tree| tree.scheduler(Scheduler::Fair).resource_types(["test1"]))
        .queue("single")
        .fair()
        .unwrap()
}

macro_rules! share_tests {
    ($($get:ident, $mb:ident, $vcores:ident, $set:ident, $metric:literal;)*) => {$(
        #[test]
        fn $set() {
            let queue = fair_queue();
            for (resource, custom) in [(Resource::new(2048, 4).with("test1", 20), 20), (Resource::new(2049, 5), 0)] {
                queue.$set(&resource);
                assert_eq!((queue.$mb(), queue.$vcores()), (resource.memory_mb(), resource.vcores()));
                assert_eq!((queue.$get().get("test1"), queue.$get()), (custom, resource.clone()));
                assert_gauge(concat!($metric, "MB"), resource.memory_mb(), get_metrics(&queue));
                assert_gauge(concat!($metric, "Resource.test1"), custom, get_metrics(&queue));
            }
        }
    )*};
}

share_tests! {
    fair_share, fair_share_mb, fair_share_vcores, set_fair_share, "FairShare";
    steady_fair_share, steady_fair_share_mb, steady_fair_share_vcores, set_steady_fair_share, "SteadyFairShare";
    min_share, min_share_mb, min_share_vcores, set_min_share, "MinShare";
    max_share, max_share_mb, max_share_vcores, set_max_share, "MaxShare";
    max_am_share, max_am_share_mb, max_am_share_vcores, set_max_am_share, "MaxAMShare";
    am_resource_usage, am_resource_usage_mb, am_resource_usage_vcores, set_am_resource_usage, "AmResourceUsage";
}

#[test]
fn scheduling_policy_and_max_apps() {
    let queue = fair_queue();
    for policy in ["drf", "fair"] {
        queue.set_scheduling_policy(policy);
        assert_tag("SchedulingPolicy", policy, get_metrics(&queue));
    }
    queue.set_max_apps(25);
    assert_eq!(queue.max_apps(), Some(25));
    assert!(queue.capacity().is_none());
}

#[test]
fn cluster_figures_agree_between_getters_and_documents() {
    let rig = Rig::new();
    let (root, app) = (rig.queue("root"), App::new("app_1", "alice"));
    rig.tree.cluster().add_node(NodeState::Active);
    rig.tree.cluster().add_node(NodeState::Lost);
    root.set_available_resources(&Resource::new(2048, 8));
    let leaf = rig.queue("root.default");
    leaf.submit_app(&app);
    leaf.submit_app_attempt(&app);
    leaf.activate_app("alice");
    leaf.incr_pending_resources("alice", &Containers::each(2, size(1)));
    leaf.allocate_resources("alice", &Containers::each(1, size(1)));

    let figures =
        (root.apps_submitted(), root.apps_pending(), root.pending_containers(), root.available_mb());
    assert_eq!(
        (figures, root.active_apps(), rig.tree.cluster().num_nodes(NodeState::Active)),
        ((1, 1, 1, 2048), 1, 1)
    );
    let info = ClusterMetricsInfo::new(&rig.tree);
    assert_eq!((info.apps_submitted, info.apps_pending, info.containers_pending, info.available_mb), figures);
    assert_eq!(
        (info.total_mb, info.total_virtual_cores, info.active_nodes, info.total_nodes),
        (3072, 9, 1, 2)
    );

    let alice = UserMetricsInfo::new(&rig.tree, "alice");
    assert!(alice.user_metrics_available);
    assert_eq!((alice.apps_pending, alice.running_containers, alice.pending_mb), (1, 1, 1024));

    let without = Rig::with(|tree| tree.user_metrics(false));
    without.queue("root").submit_app(&app);
    assert_eq!(UserMetricsInfo::new(&without.tree, "alice").apps_submitted, 1);
    assert_eq!(UserMetricsInfo::new(&without.tree, "bob"), UserMetricsInfo::default());
}

#[test]
fn the_cluster_has_a_resource_type_from_its_first_use() {
    let rig = Rig::new();
    let allocate = |name| {
        rig.queue("root")
            .allocate_resources("alice", &queue_metrics::Containers::each(1, crate::size(1).with(name, 1)))
    };
    allocate("gpu");
    metrics2::testing::assert_gauge(
        "Capability.gpu",
        0,
        rig.system.snapshot().source("ClusterMetrics").unwrap(),
    );
    allocate("fpga");
    metrics2::testing::assert_gauge("Capability.fpga", 0, metrics2::testing::get_metrics(rig.tree.cluster()));
}
