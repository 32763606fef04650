//! The metrics that a program updates.

mod bounds;
mod changed;
mod counter;
mod counter_double;
mod family;
mod gauge;
mod histogram;
mod labels;
mod number;
mod owned_timer;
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

use std::sync::{Arc, Mutex, PoisonError, RwLock};

pub use self::counter::{MutableCounterInt, MutableCounterLong};
pub use self::counter_double::MutableCounterDouble;
pub use self::family::{Family, SeriesLabels};
pub use self::gauge::{MutableGaugeDouble, MutableGaugeFloat, MutableGaugeInt, MutableGaugeLong};
pub use self::histogram::MutableHistogram;
pub use self::labels::{LabelValue, Labels};
pub use self::number::{CounterValue, GaugeValue};
pub use self::owned_timer::OwnedTimer;
pub use self::quantiles::MutableQuantiles;
pub(crate) use self::quantiles::PERCENTILES;
pub use self::rates::MutableRates;
pub use self::registry::MetricsRegistry;
pub use self::rolling::MutableRollingAverages;
pub(crate) use self::run_time_names::Repeats;
pub use self::sample::{Sample, Timer};
pub use self::stat::{MutableRate, MutableStat};
pub use self::tag::{MutableTag, TagValue};
use crate::{MetricsInfo, RecordBuilder};

/// The label value or name under which everything past a cap is counted.
pub const OVERFLOW: &str = "__overflow__";

/// How many series or names a metric keeps apart, unless it is told otherwise.
pub(crate) const DEFAULT_CAP: usize = 10_000;

/// Anything that can be a `#[metric]` field. Implement it for metric types of your own:
///
/// ```
/// use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
/// use metrics2::{Metrics, MetricsInfo, MutableMetric, RecordBuilder};
///
/// #[derive(Default)]
/// struct Peak(AtomicI64);
///
/// impl MutableMetric for Peak {
///     fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
///         record.gauge(info.part(&["Peak"], "highest so far"), self.0.load(Relaxed));
///     }
/// }
///
/// #[derive(Default, Metrics)]
/// struct Pool {
///     #[metric]
///     connections: Peak,
/// }
///
/// let pool = Pool::default();
/// pool.connections.0.fetch_max(9, Relaxed);
/// metrics2::testing::assert_gauge("ConnectionsPeak", 9, metrics2::testing::get_metrics(&pool));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a metric",
    label = "does not implement `MutableMetric`",
    note = "for a plain number write `#[metric(gauge)]` or `#[metric(counter)]`, and for text `#[metric(tag)]`"
)]
pub trait MutableMetric {
    /// Adds the current figures to `record`, under `info` or [parts](MetricsInfo::part) of it.
    ///
    /// This must consume nothing unless [`RecordBuilder::ends_interval`]. With `all` false it may leave out what
    /// has not changed since the last call with `all` false.
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool);
}

macro_rules! metric_inside {
    ($($(#[$doc:meta])* $outer:ty, |$this:ident| $inner:expr;)*) => {$(
        $(#[$doc])*
        #[diagnostic::do_not_recommend]
        impl<M: MutableMetric + ?Sized> MutableMetric for $outer {
            fn snapshot(&$this, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
                M::snapshot(&$inner, info, record, all);
            }
        }
    )*};
}

metric_inside! {
    &M, |self| self;
    Box<M>, |self| self;
    Arc<M>, |self| self;
    Mutex<M>, |self| self.lock().unwrap_or_else(PoisonError::into_inner);
    RwLock<M>, |self| self.read().unwrap_or_else(PoisonError::into_inner);
}

/// `None` emits nothing.
#[diagnostic::do_not_recommend]
impl<M: MutableMetric> MutableMetric for Option<M> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        if let Some(metric) = self {
            metric.snapshot(info, record, all);
        }
    }
}
