//! The metrics that a program updates.

mod counter;
pub(crate) mod derive;
#[cfg(feature = "quantiles")]
mod estimator;
mod family;
mod gauge;
mod histogram;
#[cfg(feature = "process")]
pub(crate) mod process;
#[cfg(feature = "quantiles")]
mod quantiles;
mod rates;
mod registry;
mod rolling;
mod sample;
mod slots;
mod stat;
mod tag;
mod top;
mod window;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use self::counter::{MutableCounterDouble, MutableCounterInt, MutableCounterLong};
#[cfg(feature = "quantiles")]
pub use self::estimator::QuantileEstimator;
pub use self::family::{Family, LabelValue, Labels, SeriesLabels};
pub use self::gauge::{
    Gauge, GaugeGuard, MutableGaugeDouble, MutableGaugeFloat, MutableGaugeInt, MutableGaugeLong,
    OwnedGaugeGuard,
};
pub use self::histogram::MutableHistogram;
#[cfg(feature = "quantiles")]
pub use self::quantiles::MutableQuantiles;
pub use self::rates::MutableRates;
pub use self::registry::MetricsRegistry;
pub use self::rolling::MutableRollingAverages;
pub use self::sample::{OwnedTimer, Sample, Timer};
pub use self::stat::{MutableRate, MutableStat, SampleStat};
pub use self::tag::MutableTag;
pub use self::top::TopN;

/// The label value or name under which everything past a cap is counted.
pub const OVERFLOW: &str = "__overflow__";

/// What quantiles emit by default, and so what the assertions on them look for.
pub(crate) const PERCENTILES: [(f64, &str); 5] =
    [(0.5, "50th"), (0.75, "75th"), (0.9, "90th"), (0.95, "95th"), (0.99, "99th")];

/// How many series or names a metric keeps apart, unless it is told otherwise.
pub(crate) const DEFAULT_CAP: usize = 10_000;

/// Answers `all = false` by comparing values at the read, so that a write has no flag to set.
///
/// The bits of the value at the last changed-only read.
#[derive(Debug)]
struct LastRead(AtomicU64);

/// Stands for "never read". A metric that holds this very value is merely reported every time.
const NEVER: u64 = 0x8000_0000_0000_0001;

impl LastRead {
    const fn new() -> Self {
        Self(AtomicU64::new(NEVER))
    }

    #[inline]
    fn should_emit(&self, bits: u64, all: bool) -> bool {
        all || self.0.swap(bits, Relaxed) != bits || bits == NEVER
    }
}

impl Default for LastRead {
    fn default() -> Self {
        Self::new()
    }
}

/// The same for figures that are already under a lock.
fn should_emit<T: PartialEq + Clone>(last_read: &mut Option<T>, figures: &T, all: bool) -> bool {
    all || last_read.replace(figures.clone()).as_ref() != Some(figures)
}
