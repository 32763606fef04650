//! Hadoop's metrics2 framework for Rust.
//!
//! Annotate a struct, register it with a [`MetricsSystem`], and update it from any thread:
//!
//! ```
//! use metrics2::{Metrics, MetricsSystem, MutableCounterLong};
//!
//! #[derive(Default, Metrics)]
//! #[metrics(context = "dfs")]
//! struct DataNode {
//!     /// Bytes written to disk.
//!     #[metric]
//!     bytes_written: MutableCounterLong,
//! }
//!
//! let system = MetricsSystem::new("DataNode");
//! let node = system.register("Activity", DataNode::default())?;
//! node.bytes_written.incr_by(4096);
//!
//! let text = metrics2::prometheus::encode(&system.snapshot());
//! assert!(text.contains("data_node_bytes_written{"));
//! # Ok::<(), metrics2::Error>(())
//! ```
//!
//! Data flows one way: [mutable metrics](MutableMetric) belong to a [source](MetricsSource), which fills a
//! [collector](MetricsCollector); the result is an immutable [`Snapshot`] for sinks and encoders.
//!
//! Updates take `&self`, never panic, do no I/O and, in the steady state, do not allocate.

// Lets the derive name this crate from inside it.
extern crate self as metrics2;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
#[cfg(feature = "prometheus-client-0_26")]
mod client_registry;
mod clock;
mod collector;
pub mod config;
mod deadline;
mod derived;
mod document;
mod error;
#[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25"))]
pub mod facade;
pub mod families;
mod filter;
#[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25", feature = "prometheus-client-0_26"))]
mod foreign;
mod glob;
mod group;
#[cfg(feature = "http")]
pub mod http;
mod info;
mod interest;
pub mod jmx;
#[cfg(feature = "jmx-exporter")]
mod jmx_exporter;
mod metric;
#[cfg(feature = "process")]
mod process;
pub mod prometheus;
pub mod sink;
mod snapshot;
mod source;
mod source_name;
mod system;
pub mod testing;
mod unit;

pub use clock::{Clock, ManualClock, SystemClock};
pub use collector::{MetricsCollector, RecordBuilder};
pub use error::Error;
pub use filter::Filter;
pub use group::{GroupCollector, SourceGroup};
pub use info::MetricsInfo;
pub use metric::{
    CounterValue, Family, GaugeValue, LabelValue, Labels, MetricsRegistry, MutableCounterDouble,
    MutableCounterInt, MutableCounterLong, MutableGaugeDouble, MutableGaugeFloat, MutableGaugeInt,
    MutableGaugeLong, MutableHistogram, MutableMetric, MutableQuantiles, MutableRate, MutableRates,
    MutableRollingAverages, MutableStat, MutableTag, OVERFLOW, OwnedTimer, Sample, SeriesLabels, TagValue,
    Timer,
};
#[cfg(feature = "process")]
pub use process::ProcessMetrics;
pub use sink::MetricsSink;
pub use snapshot::{DeferredSources, Histogram, Metric, MetricValue, MetricsRecord, MetricsTag, Snapshot};
pub use source::MetricsSource;
pub use source_name::SourceName;
pub use system::{MetricsSystem, Registration};
pub use unit::Unit;

/// Makes an enum without fields a [label's value](trait@LabelValue) and a [tag's](TagValue). The text is the variant's
/// name as it is written, unless `#[label(name = "..")]` gives another.
///
/// ```
/// use metrics2::{LabelValue, Labels};
///
/// #[derive(LabelValue)]
/// enum Outcome {
///     Served,
///     #[label(name = "timed-out")]
///     TimedOut,
/// }
///
/// #[derive(Labels)]
/// struct Call {
///     outcome: Outcome,
/// }
///
/// Outcome::TimedOut.with_text(|text| assert_eq!(text, "timed-out"));
/// ```
pub use metrics2_derive::LabelValue;
/// See [`Family`] for an example.
pub use metrics2_derive::Labels;
#[doc = include_str!("derive.md")]
pub use metrics2_derive::Metrics;
