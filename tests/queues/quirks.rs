//! Where Hadoop's queue metrics are wrong, and ours are right.

use std::time::Duration;

use metrics2::testing::{assert_gauge, assert_tag, get_changed_metrics, get_double_counter, get_metrics};
use queue_metrics::{App, ClusterMetricsInfo, Containers, Error, Resource, UserMetricsInfo};

use crate::{MINUTE, Rig, size, small};

#[test]
fn the_start_time_moves_with_the_app() {
    let (rig, app) = (Rig::new(), App::new("app", "alice"));
    let (a, b) = (rig.queue("root.a"), rig.queue("root.b"));
    a.submit_app_attempt(&app);
    a.run_app_attempt(&app);
    rig.clock.advance(60 * MINUTE);
    a.move_app(&app, &b).unwrap();
    let buckets = || ["", ",q1=a", ",q1=b", ",q1=b,user=alice"].map(|keys| rig.gauge(keys, "running_60"));
    assert_eq!(buckets(), [1, 0, 1, 1]);
    b.finish_app_attempt(&app);
    assert_eq!(buckets(), [0; 4]);
}

#[test]
fn products_do_not_wrap_at_32_bits() {
    let queue = Rig::new().queue("root");
    queue.allocate_resources("alice", &Containers::each(50_000, Resource::new(0, 50_000)));
    assert_gauge("AllocatedVCores", 2_500_000_000_i64, get_metrics(&queue));
}

#[test]
fn sums_that_pass_64_bits_come_back() {
    let queue = Rig::new().queue("root.a");
    let huge = Containers::each(u64::MAX / 3, Resource::exact(i64::MAX, i64::MAX).with("gpu", i64::MAX));
    queue.allocate_resources("alice", &small(1));
    (0..5).for_each(|_| queue.incr_pending_resources("alice", &huge));
    queue.preempt_container(&Resource::exact(i64::MAX, 0), Duration::MAX);
    let lost = get_double_counter("AggregateMemoryMBSecondsPreempted", get_metrics(&queue));
    assert_eq!(lost, ((u128::MAX >> 20) / 1000) as f64);
    (0..5).for_each(|_| queue.decr_pending_resources("alice", &huge));
    assert_eq!((queue.pending_resources(), queue.pending_containers()), (Resource::default(), 0));
}

#[test]
fn labels_called_default_or_root_are_partitions_like_any_other() {
    let rig = Rig::new();
    let queue = rig.queue("root.root");
    queue.allocate_resources("alice", &Containers::each(1, Resource::new(1, 0)));
    for label in ["default", "root"] {
        queue.partition(label).allocate_resources("alice", &Containers::each(1, Resource::new(1000, 0)));
        assert_gauge(
            "AllocatedMB",
            1000,
            rig.source(&format!("PartitionQueueMetrics,partition={label},q0=root")),
        );
    }
    assert_gauge("AllocatedMB", 1, rig.source("PartitionQueueMetrics,partition=,q0=root"));
    assert_eq!((rig.gauge("", "AllocatedMB"), rig.gauge(",q1=root", "AllocatedMB")), (1, 1));
}

#[test]
fn ancestors_add_up_whichever_uses_a_partition_first() {
    let rig = Rig::new();
    rig.queue("root.a.b").partition("x").allocate_resources("alice", &small(2));
    rig.queue("root").partition("x").set_available_resources(&size(8));
    assert_gauge("AllocatedMB", 2048, rig.source("PartitionQueueMetrics,partition=x,q0=root"));
    assert_gauge("AvailableMB", 8192, rig.source("PartitionQueueMetrics,partition=x"));
}

#[test]
fn a_resize_stays_in_its_partition_and_is_released_whole() {
    let rig = Rig::new();
    let (queue, grown) = (rig.queue("root.a"), Resource::new(1536, 1));
    for label in ["x", ""] {
        let partition = queue.partition(label);
        partition.allocate_resources("alice", &small(1));
        partition.resize_container("alice", &size(1), &grown);
        assert_eq!(
            (partition.allocated_mb(), queue.allocated_mb()),
            (1536, if label == "x" { 0 } else { 1536 })
        );
        partition.release_resources("alice", &Containers::each(1, grown.clone()));
        assert_gauge(
            "AllocatedMB",
            0,
            rig.source(&format!("PartitionQueueMetrics,partition={label},q0=root,q1=a")),
        );
    }
    assert_eq!(queue.pending_mb(), 0);
}

#[test]
fn the_cluster_publishes_its_custom_resources_and_its_utilized_memory() {
    let rig = Rig::new();
    rig.tree.cluster().set_capability(&size(1).with("test1", 20));
    rig.tree.cluster().set_utilized(&Resource::new(500, 0));
    rig.queue("root").set_available_resources(&Resource::new(1000, 0));
    assert_gauge("Capability.test1", 20, rig.source("ClusterMetrics"));
    let info = ClusterMetricsInfo::new(&rig.tree);
    assert_eq!((info.utilized_mb, info.utilized_mb_percent), (500, 50));
}

#[test]
fn containers_assigned_are_those_of_the_last_whole_second() {
    let rig = Rig::new();
    (0..3).for_each(|_| rig.tree.cluster().incr_num_container_assigned());
    let seen = [0, 1, 1].map(|seconds| {
        rig.clock.advance(Duration::from_secs(seconds));
        ClusterMetricsInfo::new(&rig.tree).container_assigned_per_second
    });
    assert_eq!(seen, [0, 3, 0]);
}

#[test]
fn preempted_custom_resources_are_counters() {
    let rig = Rig::new();
    rig.queue("root.a").preempt_container(&size(1).with("test1", 20), Duration::from_secs(3));
    assert_eq!(rig.counter("", "AggregatePreemptedSeconds.test1"), 60);
    assert_eq!(rig.counter("", "AggregatePreemptedResource.test1"), 20);
    assert_eq!(rig.counter("", "AggregateMemoryMBSecondsPreempted"), 3072);
}

#[test]
fn a_resource_is_declared_at_its_first_use() {
    let rig = Rig::new();
    rig.queue("root.b");
    rig.queue("root.a").reserve_resource("alice", &size(1).with("fpga", 2));
    assert_eq!(["", ",q1=b"].map(|keys| rig.gauge(keys, "ReservedResource.fpga")), [2, 0]);
}

#[test]
fn a_user_cannot_pass_for_another_queues() {
    let rig = Rig::new();
    rig.queue("root").allocate_resources("x,q1=a", &small(1));
    rig.queue("root.a").allocate_resources("x", &small(2));
    assert_tag("User", "x,q1=a", rig.source(r#"QueueMetrics,q0=root,user="x,q1=a""#));
    assert_eq!(
        [r#",user="x,q1=a""#, ",q1=a,user=x"].map(|keys| rig.gauge(keys, "AllocatedContainers")),
        [1, 2]
    );
    assert!(rig.system.source("QueueMetrics,q0=root,user=x,q1=a").is_none());
}

#[test]
fn paths_that_would_meet_or_pass_a_limit_are_refused() {
    let rig = Rig::new();
    for path in ["root. a", "root..a", "", "root.", &["q"; 65].join("."), &"q".repeat(4097)] {
        assert!(matches!(rig.tree.queue(path), Err(Error::InvalidPath { .. })), "{path}");
    }
    assert_eq!(rig.tree.queues().count(), 0);
}

#[test]
fn reading_creates_nothing() {
    let rig = Rig::new();
    let root = rig.queue("root");
    assert!(!UserMetricsInfo::new(&rig.tree, "nobody").user_metrics_available);
    assert!(rig.tree.get("root.none").is_none() && !rig.has(",user=nobody"));
    assert_eq!(root.partition("none").allocated_mb(), 0);
    assert_eq!(
        rig.system.snapshot().sources().map(|(name, _)| name).collect::<Vec<_>>(),
        ["ClusterMetrics", "QueueMetrics,q0=root"]
    );
}

#[test]
fn buckets_are_sorted() {
    let rig = Rig::with(|tree| tree.running_buckets([300 * MINUTE, Duration::ZERO, 60 * MINUTE]));
    let mut app = rig.queue("root").track(App::new("app", "alice"));
    app.run_attempt();
    rig.clock.advance(400 * MINUTE);
    assert_eq!(["running_0", "running_60", "running_300"].map(|name| rig.gauge("", name)), [0, 0, 1]);
}

#[test]
fn readers_do_not_take_each_others_samples() {
    let rig = Rig::new();
    for millis in [100, 300] {
        rig.queue("root").add_app_attempt_first_container_allocation_delay(Duration::from_millis(millis));
    }
    for snapshot in [rig.system.snapshot(), rig.system.snapshot(), rig.system.publish_now()] {
        assert_gauge("AppAttemptFirstContainerAllocationDelayAvgTime", 200.0, snapshot);
    }
}

#[test]
fn a_changed_only_read_of_a_queue_gives_everything() {
    let queue = Rig::new().queue("root");
    let counts = [(); 2].map(|()| get_changed_metrics(&queue)[0].metrics().len());
    assert_eq!(counts, [get_metrics(&queue)[0].metrics().len(); 2]);
}
