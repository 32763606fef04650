//! What `replay` and `serve` both make from their options.

pub(crate) mod conf;
pub(crate) mod demo;
mod queue_files;

use metrics2::MetricsSystem;
use queue_metrics::events::{Replay, TimeUnit};
use queue_metrics::{Error, QueueTreeBuilder};

/// The service in `/jmx`, and the prefix in `hadoop-metrics2.properties`.
pub(crate) const SERVICE: &str = "ResourceManager";

#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) tree: QueueTreeBuilder,
    pub(crate) time_unit: TimeUnit,
    pub(crate) ignore_unknown_fields: bool,
}

impl Settings {
    pub(crate) fn register(self, system: &MetricsSystem) -> Result<Replay, Error> {
        let replay = Replay::new(self.tree.timing(true), system)?.with_time_unit(self.time_unit);
        Ok(if self.ignore_unknown_fields { replay.ignoring_unknown_fields() } else { replay })
    }
}
