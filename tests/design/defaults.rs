use std::time::Duration;

use metrics2::testing::{assert_counter, assert_gauge, get_metrics};
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::{App, GB, Node, QueueTree, Resource};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
    let tree = QueueTree::builder().register(&system)?;
    let (root, etl) = (tree.queue("root")?, tree.queue("root.etl")?);
    let node = tree.track_node(Node::new("n1:8041", Resource::new(64 * GB, 16)))?;

    let app = etl.track(App::new("app_1", "alice"));
    let mut request = app.request(3, &Resource::new(2 * GB, 1));
    assert_eq!((root.apps_pending(), root.apps_running()), (1, 0));
    clock.advance(Duration::from_secs(30));
    let _containers = request.allocate_on(&node, 2).ok_or("three are pending")?;
    clock.advance(Duration::from_secs(60));

    assert_eq!((root.apps_pending(), root.apps_running()), (0, 1));
    assert_eq!(etl.available_mb(), 60 * GB);
    assert_eq!(root.user("alice").allocated_mb(), 4 * GB);
    assert_counter("AggregateMemoryMBSeconds", 4 * GB * 60, get_metrics(&root));
    assert_gauge("OldestPendingSeconds", 90, get_metrics(&root));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
