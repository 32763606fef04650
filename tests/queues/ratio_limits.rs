//! A maximum that is set as a ratio.

use queue_metrics::{GB, Node, Resource, Scheduler};

use crate::{Rig, size};

#[test]
fn a_ratio_limits_the_overview_unless_an_amount_is_set() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    rig.tree.cluster().set_capability(&size(100));
    rig.queue("root.a").capacity().unwrap().set_max_absolute_capacity(0.25);
    let limit = || ["memory-mb", "vcores"].map(|name| rig.limits()[1].get(name).unwrap());
    assert_eq!(limit(), [25 * GB, 25]);
    rig.queue("root.a").set_max_resources(&size(40));
    assert_eq!(limit(), [40 * GB, 40]);
}

#[test]
fn a_derived_ratio_limits_nothing() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let _node = rig.tree.track_node(Node::new("n1", size(100))).unwrap();
    rig.queue("root.a").set_max_resources(&Resource::new(size(10).memory_mb(), 0));
    assert_eq!(rig.limits()[1].get("vcores"), Some(100));
}
