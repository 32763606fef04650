mod example_1 {
    use metrics2::MetricsSystem;
    use metrics2::sink::{OtlpSink, SinkOptions};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let system = MetricsSystem::new("Scheduler");
        let sink = OtlpSink::builder()
            .endpoint("http://collector.example.com:4318")
            .header("X-Tenant", "etl")
            .build()?;
        system.add_sink("otlp", sink, SinkOptions::new())?;
        // It sends once the system has been started.
        Ok(())
    }

    // Compiled, and not run: dropping the system sends to the server that it names.
}
