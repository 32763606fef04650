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

#[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25", feature = "prometheus-client-0_26"))]
mod bridge;
mod clock;
pub mod config;
mod encode;
mod error;
#[cfg(feature = "http")]
pub mod http;
mod metric;
mod record;
pub mod sink;
mod snapshot;
mod system;
pub mod testing;

#[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25"))]
pub use bridge::facade;
pub use clock::{Clock, ManualClock, SystemClock};
pub use config::Filter;
pub use encode::{families, jmx, prometheus};
pub use error::Error;
#[cfg(feature = "process")]
pub use metric::process::ProcessMetrics;
pub use metric::{
    Family, Gauge, GaugeGuard, LabelValue, Labels, MetricsRegistry, MutableCounterDouble, MutableCounterInt,
    MutableCounterLong, MutableGaugeDouble, MutableGaugeFloat, MutableGaugeInt, MutableGaugeLong,
    MutableHistogram, MutableRate, MutableRates, MutableRollingAverages, MutableStat, MutableTag, OVERFLOW,
    OwnedGaugeGuard, OwnedTimer, Sample, SampleStat, SeriesLabels, Timer, TopN,
};
#[cfg(feature = "quantiles")]
pub use metric::{MutableQuantiles, QuantileEstimator};
pub use record::{
    CounterValue, GaugeValue, Histogram, Metric, MetricValue, MetricsCollector, MetricsInfo, MetricsRecord,
    MetricsSource, MetricsTag, MutableMetric, RecordBuilder, SourceName, TagValue, Unit,
};
pub use sink::MetricsSink;
pub use snapshot::{DeferredSources, GroupCollector, Snapshot, SourceGroup};
pub use system::{MetricsSystem, Registration};

/// Makes an enum without fields a [label's value](trait@LabelValue) and a [tag's](TagValue). The text is the variant's
/// name as it is written, unless `#[label(name = "..")]` gives another.
///
/// If you have renamed the dependency on this crate, put `#[label(crate = path)]` on the enum.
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
/// Makes a struct's fields the labels of a [`Family`], which has an example.
///
/// If you have renamed the dependency on this crate, put `#[labels(crate = path)]` on the struct.
pub use metrics2_derive::Labels;
#[doc = include_str!("metric/derive.md")]
pub use metrics2_derive::Metrics;

/// Offers a `static` source, from any crate of the program, to
/// [`MetricsSystem::register_offered`](crate::MetricsSystem::register_offered).
///
/// A crate that the program never mentions is not linked and offers nothing; `use the_crate as _;` mends that.
///
/// ```
/// use metrics2::{Metrics, MetricsSystem, MutableCounterLong};
///
/// #[derive(Metrics)]
/// struct Pool {
///     #[metric]
///     connections: MutableCounterLong,
/// }
///
/// static POOL: Pool = Pool { connections: MutableCounterLong::new() };
/// metrics2::offer_source!("Pool", POOL);
///
/// fn main() -> Result<(), metrics2::Error> {
///     let system = MetricsSystem::new("Service");
///     system.register_offered()?;
///     assert!(system.source("Pool").is_some());
///     Ok(())
/// }
/// ```
#[macro_export]
macro_rules! offer_source {
    ($name:expr, $source:path) => {
        $crate::__private::inventory::submit! {
            $crate::__private::OfferedSource { name: $name, source: || &$source }
        }
    };
}

/// Lets a properties file select a sink by a class name, from any crate of the program.
///
/// The second argument is a function from a [`SinkConfig`](crate::config::SinkConfig) to the sink or a
/// [`ConfigError`](crate::config::ConfigError). A crate that the program never mentions is not linked and offers
/// nothing; `use the_crate as _;` mends that.
///
/// ```
/// use metrics2::config::{ConfigError, MetricsConfig, SinkConfig};
///
/// struct Console(String);
///
/// impl metrics2::MetricsSink for Console {
///     fn put_metrics(&mut self, record: &metrics2::MetricsRecord) -> std::io::Result<()> {
///         println!("{} {}", self.0, record.name());
///         Ok(())
///     }
/// }
///
/// fn console(config: &SinkConfig) -> Result<Console, ConfigError> {
///     Ok(Console(config.require("label", "a label")?))
/// }
///
/// metrics2::offer_sink!("com.example.ConsoleSink", console);
///
/// fn main() {
///     let mut config = MetricsConfig::new();
///     config.set("service.sink.console.class", ["com.example.ConsoleSink"]);
///     config.set("service.sink.console.label", ["metrics:"]);
///     assert!(metrics2::MetricsSystem::new("Service").start(&config).unwrap().is_empty());
/// }
/// ```
#[macro_export]
macro_rules! offer_sink {
    ($class:expr, $build:path) => {
        $crate::__private::inventory::submit! {
            $crate::__private::SinkClass { name: $class, build: |config| $crate::__private::boxed($build(config)) }
        }
    };
}

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use inventory;

    pub use crate::metric::derive::{
        CounterField, DisplayedTag, Flatten, GaugeField, Interval, Nesting, checked_name,
    };
    pub use crate::record::info::{Described, Options};
    pub use crate::sink::classes::{SinkClass, boxed};
    pub use crate::system::collect::OfferedSource;
}
