mod samples;

use std::time::Duration;

use parking_lot::Mutex;

use self::samples::{Samples, WindowFigures};
use super::Sample;
use super::changed::should_emit;
use super::sample::timed;
use super::window::Windows;
use crate::record::{MetricValue, MetricsInfo, MutableMetric, Options, RecordBuilder};

pub(crate) const PERCENTILES: [(u64, &str); 5] =
    [(50, "50th"), (75, "75th"), (90, "90th"), (95, "95th"), (99, "99th")];

/// The 50th, 75th, 90th, 95th and 99th percentile of the last finished window.
///
/// It emits the gauges `<Name>NumOps` and `<Name>50thPercentileTime` and so on, all 0 before the first window ends
/// and after an empty one. A window lasts 10 seconds, or the option `interval`. With the option `inverse`,
/// `<Name>90thInversePercentileTime` is the value that 90% of samples reach.
///
/// Up to 1,024 samples a window, the result is exact (by nearest rank). Beyond that it is within 1% of the exact value
/// or within 0.000001, in at most 160 KB. Negative samples count as 0. The percentiles are integers if all of the
/// window's samples are whole numbers, and otherwise fractions.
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
pub struct MutableQuantiles(Mutex<QuantilesState>);

#[derive(Debug)]
struct QuantilesState {
    windows: Windows,
    open: Samples,
    finished: WindowFigures,
    last_read: Option<WindowFigures>,
}

impl MutableQuantiles {
    /// Quantiles with no samples.
    pub const fn new() -> Self {
        let windows = Windows::new(Duration::from_secs(10));
        Self(Mutex::new(QuantilesState {
            windows,
            open: Samples::new(),
            finished: WindowFigures::EMPTY,
            last_read: None,
        }))
    }

    /// Adds a sample to the open window.
    pub fn add(&self, sample: impl Sample) {
        let sample = sample.to_f64();
        if sample.is_finite() {
            let mut state = self.0.lock();
            state.roll();
            state.open.add(sample);
        }
    }
}

timed!(MutableQuantiles);

impl QuantilesState {
    fn roll(&mut self) {
        let ended = self.windows.advance();
        if ended > 0 {
            let figures = self.open.take_figures();
            self.finished = if ended == 1 { figures } else { WindowFigures::EMPTY };
        }
    }
}

impl MutableMetric for MutableQuantiles {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let mut state = self.0.lock();
        state.windows.adopt(info, record.collection());
        state.roll();
        let QuantilesState { finished, last_read, .. } = &mut *state;
        if !should_emit(last_read, finished, all) {
            return;
        }
        let Options { sample_name, value_name, inverse, .. } = *info.options();
        record.gauge(info.part(&["Num", sample_name], "samples in the last window"), finished.count);
        let (kind, values) =
            if inverse { ("InversePercentile", finished.inverse) } else { ("Percentile", finished.rising) };
        for ((_, ordinal), value) in PERCENTILES.into_iter().zip(values) {
            let value = if finished.has_fractions {
                MetricValue::GaugeDouble(value)
            } else {
                MetricValue::GaugeLong(value as i64)
            };
            record.value(
                info.measured_part(&[ordinal, kind, value_name], "percentile of the last window"),
                value,
            );
        }
    }
}

impl Default for MutableQuantiles {
    fn default() -> Self {
        Self::new()
    }
}
