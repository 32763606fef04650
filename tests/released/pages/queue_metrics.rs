mod example_1 {
    use queue_metrics::{QueueTree, Scheduler};
    use std::time::Duration;

    fn main() -> Result<(), queue_metrics::Error> {
        let system = metrics2::MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder()
            .scheduler(Scheduler::Capacity)
            .user_metrics(true)
            .user_expiry(Duration::from_secs(3600))
            .resource_types(["yarn.io/gpu"])
            .register(&system)?;
        tree.queue("root.batch")?.capacity().expect("the capacity scheduler").set_guaranteed_capacity(0.25);
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}

mod example_2 {
    use queue_metrics::{Containers, QueueTree, Resource};

    fn main() -> Result<(), queue_metrics::Error> {
        let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
        let gpus = Containers::each(2, Resource::new(0, 0).with("yarn.io/gpu", 1));
        tree.queue("root.ml")?.partition("gpu").release_resources("alice", &gpus);
        assert_eq!(tree.audit()[0].to_string(), "queue root.ml, partition gpu: AllocatedContainers is -2");
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
