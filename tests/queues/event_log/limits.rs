//! Amounts that only some figures may have: no bound, and below zero.

use metrics2::testing::assert_gauge;
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{ClusterMetricsInfo, QueueTree, Resource, Scheduler, YuniKornEncoder};

use super::{allocation, refusal, root_after};
use crate::{Rig, small};

fn set(kind: &str, amount: &str) -> String {
    let resource = format!(r#"{{"memory-mb":{amount},"vcores":{amount},"gpu":{amount}}}"#);
    format!(r#"{{"op":"set_resource","queue":"root","kind":"{kind}","resource":{resource}}}"#)
}

#[test]
fn a_limit_or_share_in_a_log_may_be_unbounded() {
    for (scheduler, kind, metric) in [
        (Scheduler::Fair, "max_share", "MaxShare"),
        (Scheduler::Fair, "min_share", "MinShare"),
        (Scheduler::Fair, "fair_share", "FairShare"),
        (Scheduler::Fair, "steady_fair_share", "SteadyFairShare"),
        (Scheduler::Fair, "max_am_share", "MaxAMShare"),
        (Scheduler::Capacity, "max", "MaxCapacity"),
        (Scheduler::Capacity, "guaranteed", "Guaranteed"),
        (Scheduler::Capacity, "am_limit", "AMResourceLimit"),
    ] {
        // The last three are what a writer gives that holds the number as a double.
        for amount in
            ["9223372036854775807", "9223372036854775808", "9223372036854776000", "9.223372036854776E18"]
        {
            let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
            let tree = QueueTree::builder().scheduler(scheduler).resource_types(["gpu"]);
            let mut replay = Replay::new(tree, &system).unwrap();
            replay.read(set(kind, amount).as_bytes()).next().unwrap().unwrap();
            let snapshot = system.snapshot();
            let root = snapshot.source("QueueMetrics,q0=root").unwrap();
            assert_gauge(&format!("{metric}MB"), i64::MAX, root);
            assert_gauge(&format!("{metric}VCores"), i64::MAX, root);
        }
    }
}

#[test]
fn only_a_limit_or_share_may_be_unbounded_and_only_by_that_number() {
    let holding = allocation(r#"{"memory-mb":9223372036854775807}"#);
    for line in [holding, set("am_used", "9223372036854775807"), set("max", "9223372036854775806")] {
        assert!(refusal(&line).contains("overflows 64 bits"), "{line}");
    }
}

#[test]
fn an_unbounded_limit_from_the_library_reads_back_and_upsets_no_view() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Fair));
    let unbounded = Resource::new(i64::MAX, i64::MAX);
    for path in ["root", "root.a", "root.b", "other"] {
        let queue = rig.queue(path).fair().unwrap();
        queue.set_max_share(&unbounded);
        queue.set_fair_share(&unbounded);
        queue.allocate_resources("alice", &small(1));
        assert_eq!((queue.max_share_mb(), queue.fair_share_vcores()), (i64::MAX, i64::MAX));
    }
    assert_eq!(rig.gauge(",q1=a", "MaxShareMB"), i64::MAX);
    assert_eq!(ClusterMetricsInfo::new(&rig.tree).total_mb, 4096);
    assert!(YuniKornEncoder::new().encode(&rig.tree).contains("state=\"max\"} 9223372036854775807"));
    assert_eq!(rig.tree.queues().count(), 4);
    assert!(rig.findings().is_empty());
}

#[test]
fn available_resources_may_be_below_zero() {
    let root = root_after(
        r#"{"op":"set_available_resources","queue":"root","resource":{"memory-mb":4096}}
        {"op":"set_available_resources","queue":"root","resource":{"memory-mb":-4096,"vcores":-2.0,"gpu":-1}}"#,
    );
    assert_eq!(root.available_resources(), Resource::new(-4096, -2).with("gpu", -1));
    assert!(refusal(&set("max", "-1")).contains("0 or more"));
}

#[test]
fn the_cluster_document_takes_unbounded_amounts_anywhere() {
    let rig = Rig::new();
    let unbounded = Resource::new(i64::MAX, i64::MAX);
    rig.queue("root").set_available_resources(&unbounded);
    rig.queue("root").allocate_resources("alice", &small(1));
    rig.tree.cluster().set_utilized(&unbounded);
    let info = ClusterMetricsInfo::new(&rig.tree);
    assert_eq!(
        (info.total_mb, info.total_virtual_cores, info.utilized_mb_percent),
        (i64::MAX, i64::MAX, 100)
    );
}
