//! Hadoop's configuration files: [`MetricsConfig`] for `hadoop-metrics2.properties`, and [`Configuration`] for XML.

mod error;
#[cfg(feature = "config-files")]
mod files;
mod filter;
pub(crate) mod glob;
mod properties;
#[cfg(feature = "config-files")]
mod system_properties;
#[cfg(any(feature = "config-files", feature = "sinks", feature = "otlp-tls"))]
mod uri;
#[cfg(feature = "config-files")]
mod xml;

pub use self::error::{ConfigError, Problems};
#[cfg(feature = "jmx-exporter")]
pub(crate) use self::files::read_bytes;
pub use self::filter::Filter;
pub(crate) use self::filter::RecordFilters;
pub(crate) use self::properties::{DEFAULT_PERIOD, SourceFilters};
pub use self::properties::{MetricsConfig, SinkConfig};
#[cfg(any(feature = "sinks", feature = "otlp-tls"))]
pub(crate) use self::uri::local_path;
#[cfg(feature = "config-files")]
pub use self::xml::{Configuration, XmlFile};

fn parse_bool(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
