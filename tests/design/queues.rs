use metrics2::testing::{assert_counter, assert_gauge, get_metrics};
use metrics2::MetricsSystem;
use queue_metrics::{App, Containers, FinalState, QueueTree, Resource, GB};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let system = MetricsSystem::new("ResourceManager");
    let tree = QueueTree::builder().user_metrics(true).register(&system)?;
    let leaf = tree.queue("root.leaf")?; // a QueueMetrics: a cheap clone, and a MetricsSource

    let app = App::new("app_1", "alice");
    leaf.submit_app(&app);
    leaf.submit_app_attempt(&app);
    leaf.set_available_resources(&Resource::new(100 * GB, 100));
    leaf.incr_pending_resources("alice", &Containers::total(5, Resource::new(15 * GB, 15)));
    leaf.run_app_attempt(&app);
    leaf.allocate_resources("alice", &Containers::each(3, Resource::new(2 * GB, 2)));
    leaf.release_resources("alice", &Containers::each(1, Resource::new(2 * GB, 2)));
    leaf.reserve_resource("alice", &Resource::new(3 * GB, 3).with("yarn.io/gpu", 1));

    assert_eq!(tree.queue("root")?.allocated_mb(), 4 * GB);
    assert_gauge("AvailableVCores", 100, &get_metrics(&leaf));
    let alice = get_metrics(&system.source("QueueMetrics,q0=root,user=alice").ok_or("no such source")?);
    assert_gauge("PendingMB", 9 * GB, &alice);
    assert_gauge("ReservedResource.yarn.io/gpu", 1, &alice);
    assert_counter("AggregateContainersReleased", 1, &alice);

    leaf.finish_app_attempt(&app);
    leaf.finish_app(&app, FinalState::Completed);
    assert_eq!(leaf.apps_completed(), 1);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
