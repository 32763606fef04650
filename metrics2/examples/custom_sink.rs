//! A sink outside metrics2 that a properties file selects by its class name: `cargo run --example custom_sink`.

use std::io::{self, Write};
use std::time::Duration;

use metrics2::config::{ConfigError, MetricsConfig, SinkConfig};
use metrics2::{Metrics, MetricsRecord, MetricsSink, MetricsSystem, MutableGaugeLong};

/// Prints each record as a line of JSON.
struct JsonSink {
    is_pretty: bool,
}

impl JsonSink {
    fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        Ok(Self { is_pretty: config.get_bool("pretty")?.unwrap_or(false) })
    }
}

impl MetricsSink for JsonSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let json = if self.is_pretty {
            serde_json::to_string_pretty(record)
        } else {
            serde_json::to_string(record)
        }?;
        writeln!(io::stdout(), "{json}")
    }
}

// This line may stand in any crate of the program.
metrics2::offer_sink!("com.example.JsonSink", JsonSink::from_config);

#[derive(Default, Metrics)]
#[metrics(context = "storage")]
struct Disk {
    /// Space that is free.
    #[metric]
    free_mb: MutableGaugeLong,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config =
        MetricsConfig::from_file(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom_sink.properties"))?;
    let system = MetricsSystem::new("Service");
    system.register("Disk", Disk::default())?.free_mb.set(512);
    for problem in system.start(&config)? {
        eprintln!("{problem}");
    }
    if !system.shutdown(Duration::from_secs(5)) {
        return Err("the metrics were not delivered".into());
    }
    Ok(())
}
