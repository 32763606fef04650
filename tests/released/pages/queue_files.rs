mod example_1 {
    use metrics2::MetricsSystem;
    use metrics2::config::Configuration;
    use queue_metrics::{GB, Node, QueueDefinitions, QueueTree, Resource};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let mut configuration = Configuration::new();
        configuration.add_file("conf/capacity-scheduler.xml")?;
        let definitions = QueueDefinitions::from_capacity_configuration(&configuration)?;
        // Or: QueueDefinitions::from_fair_file("conf/fair-scheduler.xml", &configuration)?

        let system = MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().definitions(definitions).register(&system)?;
        let _node = tree.track_node(Node::new("n1:8041", Resource::new(64 * GB, 16)))?;
        println!("{} MB are guaranteed", tree.queue("root.etl")?.guaranteed_mb());
        Ok(())
    }

    // Compiled, and not run.
}
