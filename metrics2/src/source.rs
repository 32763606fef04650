use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};

use crate::MetricsCollector;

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
