mod example_1 {
    use metrics2::sink::{SinkOptions, StatsDSink};
    use metrics2::{Filter, MetricsSystem};
    use std::time::Duration;

    fn main() -> Result<(), metrics2::Error> {
        let system = MetricsSystem::new("ResourceManager");
        let options = SinkOptions::new()
            .with_period(Duration::from_secs(30))
            .with_metric_filter(Filter::glob().include("{Allocated,Pending}*")?);
        system.add_sink("statsd", StatsDSink::new("127.0.0.1", 8125).with_service_name("RM"), options)?;
        Ok(())
    }

    // Compiled, and not run: dropping the system sends to the server that it names.
}
