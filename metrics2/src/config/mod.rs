//! Hadoop's configuration files: [`MetricsConfig`] for `hadoop-metrics2.properties`, and [`Configuration`] for XML.

mod error;
mod properties;
mod system_properties;
mod text;
mod uri;
mod xml;

pub use error::ConfigError;
pub(crate) use properties::{DEFAULT_PERIOD, SourceFilters};
pub use properties::{MetricsConfig, SinkConfig};
#[cfg(feature = "jmx-exporter")]
pub(crate) use text::read_bytes;
pub(crate) use uri::local_path;
pub use xml::Configuration;

fn parse_bool(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
