//! Publishes what is recorded through the macros of the `metrics` crate, as many libraries do.
//!
//! Each version of that crate has a global recorder of its own. Turn on the feature of every version that the program
//! uses: `metrics-0_24`, `metrics-0_25` or both.

mod table;
mod versions;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use self::table::{SeriesBudget, Table};
use self::versions::{INSTALLERS, Indexes};
use super::foreign::ForeignRecords;
use crate::error::Error;
use crate::metric::{DEFAULT_CAP, MutableGaugeDouble, MutableHistogram};
use crate::record::{Described, MetricValue, MetricsCollector, MetricsSource, Options};
use crate::system::MetricsSystem;

const SOURCE: &str = "MetricsFacade";

static RECORD: Described =
    Described::new(SOURCE, "What is recorded through the `metrics` crate", Options::DEFAULT);

/// Prometheus's usual bounds. Users of the facade record times in seconds.
const DEFAULT_BOUNDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// A recorder for the `metrics` crate, and the source that publishes what it has recorded.
///
/// ```
/// let system = metrics2::MetricsSystem::new("Service");
/// metrics2::facade::Recorder::new().with_bounds_for("reply_bytes", [1e3, 1e6]).install(&system)?;
/// # Ok::<(), metrics2::Error>(())
/// ```
///
/// A test can do without the global: [register](MetricsSystem::register) it, and lend it to
/// `metrics::with_local_recorder`.
pub struct Recorder {
    counters: Table<Counter>,
    gauges: Table<Gauge>,
    histograms: Table<Histogram>,
    room: SeriesBudget,
    bounds: Vec<f64>,
    bounds_by_name: HashMap<String, Vec<f64>>,
    indexes: Indexes,
}

/// One atomic and no slots, since `absolute` must see the whole total.
#[derive(Default)]
struct Counter(AtomicU64);

#[derive(Default)]
struct Gauge(MutableGaugeDouble);

struct Histogram(MutableHistogram);

impl Recorder {
    /// A recorder with the default cap and bounds.
    pub fn new() -> Self {
        Self {
            counters: Table::default(),
            gauges: Table::default(),
            histograms: Table::default(),
            room: SeriesBudget::new(DEFAULT_CAP),
            bounds: DEFAULT_BOUNDS.into(),
            bounds_by_name: HashMap::default(),
            indexes: Indexes::default(),
        }
    }

    /// Sets how many sets of labels one name may have: 10,000 by default. All names together may have 50,000, or
    /// `cap` if that is more. Further sets share one series for each name, whose labels are [`OVERFLOW`](crate::OVERFLOW).
    #[must_use]
    pub fn with_cap(self, cap: usize) -> Self {
        Self { room: SeriesBudget::new(cap), ..self }
    }

    /// Sets the upper bounds of histograms. The default ones suit seconds, and run from 0.005 to 10.
    #[must_use]
    pub fn with_bounds(self, bounds: impl IntoIterator<Item = f64>) -> Self {
        Self { bounds: bounds.into_iter().collect(), ..self }
    }

    /// Sets the upper bounds of the histogram that is recorded under `name`.
    #[must_use]
    pub fn with_bounds_for(mut self, name: &str, bounds: impl IntoIterator<Item = f64>) -> Self {
        self.bounds_by_name.insert(name.to_owned(), bounds.into_iter().collect());
        self
    }

    /// Registers this as the source `MetricsFacade`, and makes it the global recorder of each version whose feature is on.
    ///
    /// # Errors
    ///
    /// If the source's name is taken, or a version has a recorder already. Any other version is served all the same.
    pub fn install(self, system: &MetricsSystem) -> Result<(), Error> {
        let recorder = system.register(SOURCE, self)?;
        let outcomes: Vec<_> = INSTALLERS.iter().map(|install| install(Arc::clone(&recorder))).collect();
        if outcomes.iter().all(Result::is_err) {
            system.unregister(SOURCE);
        }
        outcomes.into_iter().collect()
    }

    fn new_histogram(&self, name: &str) -> Histogram {
        Histogram(MutableHistogram::fixed(
            self.bounds_by_name.get(name).unwrap_or(&self.bounds).iter().copied(),
        ))
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::new()
    }
}

impl MetricsSource for Recorder {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        let mut records = ForeignRecords::default();
        self.counters.read(&mut records, |counter| MetricValue::CounterLong(counter.0.load(Relaxed)));
        self.gauges.read(&mut records, |gauge| MetricValue::GaugeDouble(gauge.0.value()));
        self.histograms.read(&mut records, |histogram| MetricValue::Histogram(Arc::new(histogram.0.value())));
        records.finish(&RECORD.info(), collector);
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Recorder").field("bounds", &self.bounds).finish_non_exhaustive()
    }
}
