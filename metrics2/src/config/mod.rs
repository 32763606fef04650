//! Hadoop's configuration files: [`MetricsConfig`] for `hadoop-metrics2.properties`, and [`Configuration`] for XML.

mod error;
mod filter;
pub(crate) mod glob;
mod properties;
mod system_properties;
mod text;
mod uri;
mod xml;

pub use self::error::ConfigError;
pub use self::filter::Filter;
pub(crate) use self::filter::RecordFilters;
pub(crate) use self::properties::{DEFAULT_PERIOD, SourceFilters};
pub use self::properties::{MetricsConfig, SinkConfig};
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::text::read_bytes;
pub(crate) use self::uri::local_path;
pub use self::xml::Configuration;

fn parse_bool(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
