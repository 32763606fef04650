use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::testing::assert_counter;
use metrics2::{MetricsRegistry, MetricsSystem};
use queue_metrics::{App, QueueTree};
use support::PATIENCE;
use support::sinks::probe;

use crate::{Rig, small};

/// YARN-1705, YARN-4983
#[test]
fn a_tree_is_dropped_and_rebuilt_while_other_sources_and_sinks_go_on() {
    let (system, (sink, batches)) = (MetricsSystem::new("ResourceManager"), probe());
    system.register("Rpc", MetricsRegistry::new("Rpc")).unwrap();
    system.add_sink("names", sink, SinkOptions::new().with_period(PATIENCE)).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    let publish = || {
        system.publish_now();
        assert!(system.flush(PATIENCE));
        batches.try_iter().flatten().map(|record| record.name().to_owned()).collect::<Vec<_>>()
    };
    for _ in 0..2 {
        let tree = QueueTree::builder().register(&system).unwrap();
        tree.queue("root").unwrap().submit_app(&App::new("recovered", "alice"));
        assert_eq!(publish(), ["Rpc", "ClusterMetrics", "QueueMetrics", "MetricsSystem"]);
        assert_counter("AppsSubmitted", 1, system.snapshot());
        drop(tree);
        assert_eq!(publish(), ["Rpc", "ClusterMetrics", "QueueMetrics", "MetricsSystem"]);
        assert_eq!(publish(), ["Rpc", "MetricsSystem"]);
    }
}

#[test]
fn unregistering_makes_room_while_old_handles_live_on() {
    let rig = Rig::new();
    let old = rig.queue("root");
    assert!(QueueTree::builder().register(&rig.system).is_err());
    rig.tree.unregister();
    let new = QueueTree::builder().register(&rig.system).unwrap().queue("root").unwrap();
    old.allocate_resources("alice", &small(1));
    new.allocate_resources("alice", &small(2));
    assert_eq!((old.allocated_containers(), rig.gauge("", "AllocatedContainers")), (1, 2));
}
