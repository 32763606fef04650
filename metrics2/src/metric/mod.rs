//! The metrics that a program updates.

mod bounds;
mod changed;
mod counter;
mod counter_double;
pub(crate) mod derive;
mod family;
mod gauge;
mod histogram;
mod labels;
mod owned_timer;
#[cfg(feature = "process")]
pub(crate) mod process;
mod quantiles;
mod rates;
mod registry;
mod rolling;
mod run_time_names;
mod sample;
mod slots;
mod stat;
mod tag;
mod window;

pub use self::counter::{MutableCounterInt, MutableCounterLong};
pub use self::counter_double::MutableCounterDouble;
pub use self::family::{Family, SeriesLabels};
pub use self::gauge::{MutableGaugeDouble, MutableGaugeFloat, MutableGaugeInt, MutableGaugeLong};
pub use self::histogram::MutableHistogram;
pub use self::labels::{LabelValue, Labels};
pub use self::owned_timer::OwnedTimer;
pub use self::quantiles::MutableQuantiles;
pub(crate) use self::quantiles::PERCENTILES;
pub use self::rates::MutableRates;
pub use self::registry::MetricsRegistry;
pub use self::rolling::MutableRollingAverages;
pub use self::sample::{Sample, Timer};
pub use self::stat::{MutableRate, MutableStat};
pub use self::tag::MutableTag;

/// The label value or name under which everything past a cap is counted.
pub const OVERFLOW: &str = "__overflow__";

/// How many series or names a metric keeps apart, unless it is told otherwise.
pub(crate) const DEFAULT_CAP: usize = 10_000;
