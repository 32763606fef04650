mod example_1 {
    use metrics2::{ManualClock, MetricsSystem};
    use queue_metrics::{App, GB, Node, QueueTree, Resource};
    use std::time::Duration;

    fn main() -> Result<(), queue_metrics::Error> {
        let clock = ManualClock::new();
        let system = MetricsSystem::with_clock("ResourceManager", clock.clone());
        let tree = QueueTree::builder().user_metrics(true).timing(true).register(&system)?;
        let (root, ml) = (tree.queue("root")?, tree.queue("root.ml")?);
        let node = tree.track_node(Node::new("n1:8041", Resource::new(64 * GB, 16).with("gpu", 2)))?;
        ml.set_guaranteed_resources(&Resource::default().with("gpu", 4));

        let app = ml.track(App::new("app_1", "alice").with_name("nightly"));
        let mut request = app.request(3, &Resource::new(2 * GB, 1).with("gpu", 1));
        let _containers = request.allocate_on(&node, 2).expect("three are pending");
        clock.advance(Duration::from_secs(3600));

        assert_eq!(root.available_mb(), 60 * GB);
        assert_eq!(root.user("alice").resource_seconds().hours("gpu"), 2.0);
        assert_eq!(tree.app("app_1").expect("it is live").allocated().get("gpu"), 2);
        let now = tree.snapshot();
        assert!(now.queues[1].is_starved && now.queues[1].oldest_pending == Some(Duration::from_secs(3600)));
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod example_2 {
    use queue_metrics::{App, Containers, QueueTree, Resource};
    use std::time::{Duration, SystemTime};

    fn main() -> Result<(), queue_metrics::Error> {
        let tree =
            QueueTree::builder().timing(true).register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let (queue, since) = (tree.queue("root.etl")?, SystemTime::now() - Duration::from_secs(7200));

        let mut app = queue.recover(App::new("app_1", "alice"), since);
        app.recover_attempt(since);
        let _containers = app.recovered(since).allocate(&Containers::each(4, Resource::new(1024, 1)));
        assert_eq!((queue.apps_running(), queue.allocated_containers()), (1, 4));

        app.detach();
        assert_eq!(
            (queue.apps_submitted(), queue.aggregate_containers_released(), queue.allocated_mb()),
            (0, 0, 0)
        );
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
