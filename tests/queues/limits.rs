use metrics2::testing::{assert_gauge, get_gauge};
use queue_metrics::{Containers, GB, Resource, Scheduler, YuniKornEncoder};

use crate::{Rig, size, small};

const IN_X: &str = "PartitionQueueMetrics,partition=x,q0=root,q1=a";

fn starved(rig: &Rig, source: &str) -> Option<i64> {
    let records = rig.source(source);
    records[0].metric("Starved").is_some().then(|| get_gauge("Starved", &records))
}

#[test]
fn each_partition_has_a_guarantee_and_a_maximum_of_its_own() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let queue = rig.queue("root.a");
    queue.set_guaranteed_resources(&size(1));
    queue.partition("x").set_guaranteed_resources(&size(2));
    queue.partition("x").set_max_resources(&size(3));

    assert_eq!(["", "x", "y"].map(|label| queue.partition(label).guaranteed_vcores()), [1, 2, 0]);
    assert_eq!((queue.max_mb(), rig.gauge(",q1=a", "GuaranteedMB")), (0, GB));
    assert_gauge("GuaranteedMB", 2 * GB, rig.source(IN_X));
    assert_gauge("MaxCapacityVCores", 3, rig.source(IN_X));
    let text = YuniKornEncoder::new().encode(&rig.tree);
    assert!(text.contains(r#"{queue="root.a",resource="vcore",state="guaranteed"} 3000"#), "{text}");
}

#[test]
fn a_maximum_of_zero_is_no_limit_unless_it_is_set_as_a_limit() {
    let rig = Rig::new();
    let (queue, types) = (rig.queue("root.a"), ["memory-mb", "vcores", "gpu", "fpga"]);
    queue.set_max_resources(&Resource::new(GB, 0).with("gpu", 0));
    assert_eq!(types.map(|name| queue.limit_of(name)), [Some(GB), None, None, None]);

    queue.set_limit(&Resource::new(i64::MAX, 0).with("gpu", 0));
    assert_eq!(types.map(|name| queue.limit_of(name)), [None, Some(0), Some(0), None]);
    let text = YuniKornEncoder::new().encode(&rig.tree);
    assert!(text.contains(r#"{queue="root.a",resource="gpu",state="max"} 0"#), "{text}");
}

#[test]
fn a_queue_is_starved_while_it_waits_for_a_type_that_it_has_less_of_than_its_guarantee() {
    let rig = Rig::new();
    let (queue, source) = (rig.queue("root.a"), "QueueMetrics,q0=root,q1=a");
    let gpu = Containers::each(1, Resource::default().with("gpu", 1));
    queue.incr_pending_resources("ann", &gpu);
    assert_eq!(starved(&rig, source), None);

    queue.set_guaranteed_resources(&size(2));
    assert_eq!(starved(&rig, source), Some(0), "it waits only for a type that it is not guaranteed");
    queue.incr_pending_resources("ann", &small(1));
    queue.allocate_resources("ann", &small(1));
    assert_eq!(starved(&rig, source), Some(1));
    queue.allocate_resources("ann", &small(1));
    assert_eq!(starved(&rig, source), Some(0));

    queue.partition("x").set_guaranteed_resources(&Resource::default().with("gpu", 1));
    assert_eq!(starved(&rig, IN_X), Some(0));
    queue.partition("x").incr_pending_resources("ann", &gpu);
    assert_eq!([source, IN_X].map(|source| starved(&rig, source)), [Some(1); 2]);
    assert_eq!(starved(&rig, "QueueMetrics,q0=root,q1=a,user=ann"), None);
}

#[test]
fn a_fair_share_starves_a_queue_as_a_guarantee_does() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Fair));
    rig.queue("root.a.b").incr_pending_resources("ann", &small(1));
    rig.queue("root.a").fair().unwrap().set_fair_share(&size(1));
    assert_eq!(starved(&rig, "QueueMetrics,q0=root,q1=a"), Some(1));
}
