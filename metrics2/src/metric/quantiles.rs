//! Percentiles of the last finished window.

use std::time::Duration;

use hdrhistogram::Histogram as Sketch;
use parking_lot::Mutex;

use super::PERCENTILES;
use super::sample::timed;
use super::window::Windows;
use super::{Sample, should_emit};
use crate::record::{MetricValue, MetricsInfo, MutableMetric, Options, RecordBuilder};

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

/// A window keeps this many samples as they are, before it moves them into sketches.
const EXACT_SAMPLES: usize = 1024;
const SKETCH_DIGITS: u8 = 2;

/// A sketch holds whole numbers. From here up, rounding a sample changes it by less than 0.2%.
const FINE_LIMIT: u64 = 256;
/// Below that, a fraction is counted in this many steps to 1.
const FINE_STEPS: u64 = 1 << 24;

/// The samples of one window, in bounded memory.
#[derive(Debug)]
struct Samples {
    exact: Vec<f64>,
    coarse: Option<Sketch<u64>>,
    /// Fractions below `FINE_LIMIT`.
    fine: Option<Sketch<u64>>,
    /// Whether the sketches have been given any fraction.
    has_fractions: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct WindowFigures {
    count: u64,
    rising: [f64; PERCENTILES.len()],
    inverse: [f64; PERCENTILES.len()],
    has_fractions: bool,
}

impl WindowFigures {
    const EMPTY: Self = Self {
        count: 0,
        rising: [0.0; PERCENTILES.len()],
        inverse: [0.0; PERCENTILES.len()],
        has_fractions: false,
    };

    fn of(count: u64, has_fractions: bool, percentile: impl Fn(u64) -> f64) -> Self {
        let rising = PERCENTILES.map(|(percent, _)| percentile(percent));
        let inverse = PERCENTILES.map(|(percent, _)| percentile(100 - percent));
        Self { count, rising, inverse, has_fractions }
    }
}

impl Samples {
    const fn new() -> Self {
        Self { exact: Vec::new(), coarse: None, fine: None, has_fractions: false }
    }

    #[inline]
    fn add(&mut self, sample: f64) {
        if self.exact.len() == EXACT_SAMPLES {
            self.move_to_sketches();
        }
        self.exact.push(if sample > 0.0 { sample.min(i64::MAX as f64) } else { 0.0 });
    }

    /// The figures of these samples, which are then forgotten.
    fn take_figures(&mut self) -> WindowFigures {
        let is_sketched = [&self.coarse, &self.fine].into_iter().flatten().any(|sketch| !sketch.is_empty());
        let figures = if is_sketched { self.sketched_figures() } else { self.exact_figures() };
        self.exact.clear();
        for sketch in [&mut self.coarse, &mut self.fine].into_iter().flatten() {
            sketch.reset();
        }
        self.has_fractions = false;
        figures
    }

    fn move_to_sketches(&mut self) {
        let Some(coarse) = made(&mut self.coarse, || Sketch::new(SKETCH_DIGITS).ok()) else { return };
        // The coarse sketch grows to fit any `i64`, and the fine one fits from the start, so recording cannot fail.
        for sample in self.exact.drain(..) {
            if is_whole(sample) {
                _ = coarse.record((sample as i64).cast_unsigned());
                continue;
            }
            self.has_fractions = true;
            if sample >= FINE_LIMIT as f64 {
                _ = coarse.record(nearest(sample));
            } else if let Some(fine) =
                made(&mut self.fine, || Sketch::new_with_max(FINE_LIMIT * FINE_STEPS, SKETCH_DIGITS).ok())
            {
                _ = fine.record(nearest(sample * FINE_STEPS as f64));
            }
        }
    }

    fn exact_figures(&mut self) -> WindowFigures {
        if self.exact.is_empty() {
            return WindowFigures::EMPTY;
        }
        self.exact.sort_unstable_by(f64::total_cmp);
        let (count, has_fractions) = (self.exact.len() as u64, !self.exact.iter().copied().all(is_whole));
        WindowFigures::of(count, has_fractions, |percent| self.exact[rank(percent, count) as usize - 1])
    }

    fn sketched_figures(&mut self) -> WindowFigures {
        self.move_to_sketches();
        let Some(coarse) = &self.coarse else { return WindowFigures::EMPTY };
        let Some(fine) = self.fine.as_mut().filter(|fine| !fine.is_empty()) else {
            let middle =
                |percent| coarse.median_equivalent(coarse.value_at_percentile(percent as f64)) as f64;
            return WindowFigures::of(coarse.len(), self.has_fractions, middle);
        };
        // With the small whole numbers too, the fine sketch has all of the lowest ranks.
        let fractions = fine.len();
        for whole in 0..FINE_LIMIT {
            _ = fine.record_n(whole * FINE_STEPS, coarse.count_at(whole));
        }
        let count = coarse.len() + fractions;
        WindowFigures::of(count, true, |percent| match rank(percent, count) {
            rank if rank <= fine.len() => value_at_rank(fine, rank) / FINE_STEPS as f64,
            rank => value_at_rank(coarse, rank - fractions),
        })
    }
}

fn made<T>(place: &mut Option<T>, make: impl FnOnce() -> Option<T>) -> Option<&mut T> {
    if place.is_none() {
        *place = make();
    }
    place.as_mut()
}

/// By a cast, since `fract` and `round` are library calls on most processors.
fn is_whole(sample: f64) -> bool {
    sample as i64 as f64 == sample
}

fn nearest(sample: f64) -> u64 {
    ((sample + 0.5) as i64).cast_unsigned()
}

/// Counted from 1.
fn rank(percent: u64, count: u64) -> u64 {
    (percent * count).div_ceil(100)
}

fn value_at_rank(sketch: &Sketch<u64>, rank: u64) -> f64 {
    // Half a rank lower, so that no rounding can reach the next one.
    let quantile = (rank as f64 - 0.5) / sketch.len() as f64;
    sketch.median_equivalent(sketch.value_at_quantile(quantile)) as f64
}
