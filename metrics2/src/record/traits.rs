//! What a collector calls: sources and metrics.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};

use super::{MetricsCollector, MetricsInfo, RecordBuilder};

/// Something that yields records. `#[derive(Metrics)]` writes this impl; by hand it looks like this:
///
/// ```
/// use metrics2::{MetricsCollector, MetricsSource};
///
/// struct Backlog(Vec<String>);
///
/// impl MetricsSource for Backlog {
///     fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
///         collector.add_record("Backlog").context("jobs").gauge(("Length", "Jobs waiting"), self.0.len());
///     }
/// }
///
/// let metrics = metrics2::testing::get_metrics(&Backlog(vec!["sort".into()]));
/// metrics2::testing::assert_gauge("Length", 1, &metrics);
/// ```
pub trait MetricsSource: Send + Sync {
    /// Adds this source's records to `collector`.
    ///
    /// With `all` false, a metric may be left out if it has not changed since the last call with `all` false.
    /// A system always passes true.
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool);
}

macro_rules! source_behind_pointer {
    ($($pointer:ty),*) => {$(
        impl<S: MetricsSource + ?Sized> MetricsSource for $pointer {
            fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
                (**self).get_metrics(collector, all);
            }
        }
    )*};
}

source_behind_pointer!(&S, Box<S>, Arc<S>);

impl<S: MetricsSource, F: FnOnce() -> S + Send> MetricsSource for LazyLock<S, F> {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        (**self).get_metrics(collector, all);
    }
}

impl<S: MetricsSource> MetricsSource for Mutex<S> {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.lock().unwrap_or_else(PoisonError::into_inner).get_metrics(collector, all);
    }
}

impl<S: MetricsSource> MetricsSource for RwLock<S> {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.read().unwrap_or_else(PoisonError::into_inner).get_metrics(collector, all);
    }
}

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
