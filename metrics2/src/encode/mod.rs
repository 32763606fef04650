//! Turns snapshots into documents: Prometheus text, Hadoop's JSON, and jmx_exporter's series.

pub(crate) mod document;
pub mod families;
pub mod jmx;
#[cfg(feature = "jmx-exporter")]
pub(crate) mod jmx_exporter;
pub mod prometheus;
