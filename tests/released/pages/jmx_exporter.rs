mod example_1 {
    use metrics2::MetricsSystem;
    use metrics2::http::{Handler, JmxExporter, Request};
    use queue_metrics::QueueTree;

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let system = MetricsSystem::new("ResourceManager");
        let tree = QueueTree::builder().register(&system)?;
        tree.queue("root.etl")?;

        let exporter = JmxExporter::from_yaml(
            r"
rules:
  - pattern: 'name=QueueMetrics, q0=root, q1=(\w+)><>(\w+)'
    name: yarn_queue_$2
    attrNameSnakeCase: true
    labels: {queue: $1}
",
        )?;
        let handler = Handler::new(&system).with_jmx_exporter(exporter);
        let text = String::from_utf8(handler.handle(&Request::get("/jmx/metrics").body(())?).into_body())?;
        assert!(text.contains(r#"yarn_queue_allocated_mb{queue="etl"} 0"#));
        Ok(())
    }

    #[test]
    fn runs() {
        main().unwrap();
    }
}
