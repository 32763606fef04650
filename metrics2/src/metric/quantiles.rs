//! Percentiles of recent samples.

use std::borrow::Cow;

use parking_lot::Mutex;

use super::estimator::{QuantileEstimator, Ranked};
use super::sample::{TimeUnit, timed};
use super::window::{DEFAULT_WINDOW, Windows};
use super::{PERCENTILES, Sample, should_emit};
use crate::record::{GaugeValue, MetricValue, MetricsInfo, MutableMetric, Options, Readings, RecordBuilder};

/// The 50th, 75th, 90th, 95th and 99th percentile of recent samples, or [others](Self::of).
///
/// It emits the gauges `<Name>NumOps` and `<Name>50thPercentileTime` and so on. A window lasts 60 seconds, or the
/// option `interval`. With the option `inverse`, `<Name>90thInversePercentileTime` is the value that 90% of samples reach.
///
/// A record describes the last finished window, as in Hadoop, and has 0 if that has no samples. For Prometheus and
/// OTLP, and in a system's last batch, a percentile covers the open window too. `/metrics` leaves out one with no samples.
///
/// Each window is a [`QuantileEstimator`], which says how exact it is. The percentiles are integers if all of the
/// samples are whole numbers, and otherwise fractions.
///
/// ```
/// use std::time::Duration;
/// use metrics2::{ManualClock, Metrics, MetricsSystem, MutableQuantiles};
///
/// #[derive(Default, Metrics)]
/// struct Disk {
///     #[metric(value_name = "Latency", interval = 60)]
///     sync: MutableQuantiles,
/// }
///
/// let clock = ManualClock::new();
/// let system = MetricsSystem::with_clock("DataNode", clock.clone());
/// let disk = system.register("Disk", Disk::default())?;
/// for millis in 1..=100 {
///     disk.sync.add(millis);
/// }
/// clock.advance(Duration::from_secs(60));
/// metrics2::testing::assert_gauge("Sync99thPercentileLatency", 99, system.snapshot());
/// # Ok::<(), metrics2::Error>(())
/// ```
#[derive(Debug)]
pub struct MutableQuantiles {
    quantiles: Cow<'static, [(f64, &'static str)]>,
    state: Mutex<QuantilesState>,
}

#[derive(Debug)]
struct QuantilesState {
    windows: Windows,
    open: QuantileEstimator,
    finished: QuantileEstimator,
    /// Set by the first collection.
    unit: Option<TimeUnit>,
    /// Durations that were added before that.
    early_millis: Option<Box<QuantileEstimator>>,
    last_read: Option<(u64, Option<Vec<MetricValue>>)>,
}

impl MutableQuantiles {
    /// Quantiles with no samples.
    pub const fn new() -> Self {
        Self::emitting(Cow::Borrowed(&PERCENTILES))
    }

    /// Other quantiles than the usual five. Each is a fraction from 0 to 1, with the word that stands for it in a name.
    ///
    /// ```
    /// let registry = metrics2::MetricsRegistry::new("Disk");
    /// registry.insert("Sync", metrics2::MutableQuantiles::of([(0.5, "50th"), (0.999, "999th")]))?;
    /// metrics2::testing::assert_gauge("Sync999thPercentileTime", 0, metrics2::testing::get_metrics(&registry));
    /// # Ok::<(), metrics2::Error>(())
    /// ```
    pub fn of(quantiles: impl IntoIterator<Item = (f64, &'static str)>) -> Self {
        Self::emitting(quantiles.into_iter().collect())
    }

    const fn emitting(quantiles: Cow<'static, [(f64, &'static str)]>) -> Self {
        let state = QuantilesState {
            windows: Windows::new(DEFAULT_WINDOW),
            open: QuantileEstimator::new(),
            finished: QuantileEstimator::new(),
            unit: None,
            early_millis: None,
            last_read: None,
        };
        Self { quantiles, state: Mutex::new(state) }
    }

    /// Adds a sample to the open window.
    pub fn add(&self, sample: impl Sample) {
        let mut state = self.state.lock();
        state.roll();
        match state.unit {
            Some(unit) => state.open.add(unit.measure(sample)),
            None if sample.as_duration().is_some() => state.early_millis.get_or_insert_default().add(sample),
            None => state.open.add(sample),
        }
    }

    /// Each quantile of `samples`, if there are any.
    fn values(&self, samples: &Ranked, inverse: bool) -> Option<Vec<MetricValue>> {
        let value = |&(quantile, _): &(f64, &str)| {
            let value = samples.quantile(if inverse { 1.0 - quantile } else { quantile })?;
            Some(if samples.has_fractions {
                MetricValue::GaugeDouble(value)
            } else {
                MetricValue::GaugeLong(value as i64)
            })
        };
        self.quantiles.iter().map(value).collect()
    }
}

timed!(MutableQuantiles);

impl QuantilesState {
    fn roll(&mut self) {
        let ended = self.windows.advance();
        if ended > 0 {
            std::mem::swap(&mut self.open, &mut self.finished);
            self.open.clear();
        }
        if ended > 1 {
            self.finished.clear();
        }
    }
}

impl MutableMetric for MutableQuantiles {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        if !record.wants_samples() {
            return;
        }
        let mut state = self.state.lock();
        state.windows.adopt(info, record.collection());
        state.roll();
        let unit = *state.unit.get_or_insert(TimeUnit::of(info.unit()));
        if let Some(early) = state.early_millis.take() {
            state.open.add_all(&early, |millis| unit.convert_millis(millis));
        }

        let Options { sample_name, value_name, inverse, .. } = *info.options();
        let is_last = record.collection().publish.as_ref().is_some_and(|publish| publish.is_last);
        let (recent, finished) =
            (Ranked::of(&[&state.finished, &state.open]), Ranked::of(&[&state.finished]));
        let shown = if is_last { &recent } else { &finished };
        let figures = (shown.count(), self.values(shown, inverse));
        if !should_emit(&mut state.last_read, &figures, all) {
            return;
        }
        drop(state);

        let ((count, values), scraped) = (figures, self.values(&recent, inverse));
        let name = info.part(&["Num", sample_name], "samples in the last window");
        record.gauge(
            name.with_readings(Readings { scraped: Some(count.gauge_value()), ..Readings::default() }),
            count,
        );
        let kind = if inverse { "InversePercentile" } else { "Percentile" };
        for (position, &(_, word)) in self.quantiles.iter().enumerate() {
            let pick = |values: &Option<Vec<MetricValue>>| Some(values.as_ref()?[position].clone());
            let name = info.measured_part(&[word, kind, value_name], "percentile of recent samples");
            record.value(
                name.with_readings(Readings { scraped: pick(&scraped), ..Readings::default() }),
                pick(&values).unwrap_or(MetricValue::GaugeLong(0)),
            );
        }
    }
}

impl Default for MutableQuantiles {
    fn default() -> Self {
        Self::new()
    }
}
