//! Hadoop's configuration files: [`MetricsConfig`] for `hadoop-metrics2.properties`, and [`Configuration`] for XML.

mod error;
mod files;
mod filter;
pub(crate) mod glob;
mod properties;
mod system_properties;
mod xml;

pub use self::error::ConfigError;
pub(crate) use self::files::local_path;
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::files::read_bytes;
pub use self::filter::Filter;
pub(crate) use self::filter::RecordFilters;
pub(crate) use self::properties::{DEFAULT_PERIOD, SourceFilters};
pub use self::properties::{MetricsConfig, SinkConfig};
pub use self::xml::Configuration;

fn parse_bool(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
