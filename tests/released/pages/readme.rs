mod example_1 {
    use metrics2::testing::assert_gauge;
    use metrics2::{
        Metrics, MetricsCollector, MetricsSource, MetricsSystem, MutableCounterLong, MutableGaugeInt,
    };

    #[derive(Default, Metrics)]
    #[metrics(context = "dfs")]
    struct DataNode {
        /// Files that are open now.
        #[metric]
        open_files: MutableGaugeInt,
        /// Bytes written to disk.
        #[metric]
        bytes_written: MutableCounterLong,
    }

    fn main() -> Result<(), metrics2::Error> {
        let system = MetricsSystem::new("DataNode");
        let node = system.register("Activity", DataNode::default())?;
        node.open_files.incr();
        node.bytes_written.incr_by(4096);

        // A test pulls the struct's records, and asserts on them.
        let mut collector = MetricsCollector::new();
        node.get_metrics(&mut collector, true);
        assert_gauge("OpenFiles", 1, &collector);

        // An operator reads everything that is registered, here as Prometheus text.
        print!("{}", metrics2::prometheus::encode(system.snapshot()));
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod example_2 {
    use metrics2::MetricsSystem;
    use queue_metrics::{App, FinalState, GB, QueueTree, Resource};

    fn main() -> Result<(), queue_metrics::Error> {
        let system = MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().user_metrics(true).register(&system)?;
        let root = tree.queue("root")?;

        let mut app = tree.queue("root.batch")?.track(App::new("app_1", "alice"));
        app.run_attempt();
        let mut request = app.request(5, &Resource::new(2 * GB, 1)); // MB and virtual cores
        let containers = request.allocate(3).expect("five are pending");
        assert_eq!((root.allocated_mb(), root.pending_mb()), (6 * GB, 4 * GB));

        app.move_to(&tree.queue("root.urgent")?)?; // all that it holds moves, in one step
        drop(containers); // releases them
        app.finish(FinalState::Completed); // returns the rest
        assert_eq!((root.allocated_mb(), root.pending_mb()), (0, 0));
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
