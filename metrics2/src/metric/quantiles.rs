use std::time::Duration;

use hdrhistogram::Histogram as Sketch;
use parking_lot::Mutex;

use super::changed::should_emit;
use super::sample::timed;
use super::window::Windows;
use crate::info::Options;
use crate::{MetricsInfo, MutableMetric, RecordBuilder, Sample};

pub(crate) const PERCENTILES: [(u64, &str); 5] =
    [(50, "50th"), (75, "75th"), (90, "90th"), (95, "95th"), (99, "99th")];

/// A window keeps this many samples as they are, before it moves them into the sketch.
const EXACT_SAMPLES: usize = 1024;
const SKETCH_DIGITS: u8 = 2;

/// The 50th, 75th, 90th, 95th and 99th percentile of the last finished window.
///
/// It emits the gauges `<Name>NumOps` and `<Name>50thPercentileTime` and so on, all 0 before the first window ends
/// and after an empty one. A window lasts 10 seconds, or the option `interval`. With the option `inverse`,
/// `<Name>90thInversePercentileTime` is the value that 90% of samples reach.
///
/// Samples are rounded to whole numbers, and negative ones count as 0. Up to 1,024 samples a window, the result is
/// exact (by nearest rank). Beyond that it is within 1% of the exact value, in at most 128 KB.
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
pub struct MutableQuantiles(Mutex<State>);

#[derive(Debug)]
struct State {
    windows: Windows,
    exact: Vec<u64>,
    sketch: Option<Sketch<u64>>,
    finished: Figures,
    last_read: Option<Figures>,
}

#[derive(Clone, Debug, PartialEq)]
struct Figures {
    count: u64,
    rising: [u64; PERCENTILES.len()],
    inverse: [u64; PERCENTILES.len()],
}

impl Figures {
    const EMPTY: Self = Self { count: 0, rising: [0; PERCENTILES.len()], inverse: [0; PERCENTILES.len()] };

    fn of(count: u64, percentile: impl Fn(u64) -> u64) -> Self {
        let rising = PERCENTILES.map(|(percent, _)| percentile(percent));
        Self { count, rising, inverse: PERCENTILES.map(|(percent, _)| percentile(100 - percent)) }
    }
}

impl MutableQuantiles {
    /// Quantiles with no samples.
    pub const fn new() -> Self {
        let windows = Windows::new(Duration::from_secs(10));
        Self(Mutex::new(State {
            windows,
            exact: Vec::new(),
            sketch: None,
            finished: Figures::EMPTY,
            last_read: None,
        }))
    }

    /// Adds a sample to the open window.
    pub fn add(&self, sample: impl Sample) {
        let sample = sample.to_f64();
        if sample.is_finite() {
            let mut state = self.0.lock();
            state.roll();
            if state.exact.len() == EXACT_SAMPLES {
                state.move_to_sketch();
            }
            state.exact.push((sample.round() as i64).max(0).cast_unsigned());
        }
    }
}

timed!(MutableQuantiles);

impl State {
    fn roll(&mut self) {
        let ended = self.windows.advance();
        if ended > 0 {
            let figures = self.take_figures();
            self.finished = if ended == 1 { figures } else { Figures::EMPTY };
        }
    }

    fn move_to_sketch(&mut self) {
        if self.sketch.is_none() {
            self.sketch = Sketch::new(SKETCH_DIGITS).ok();
        }
        if let Some(sketch) = &mut self.sketch {
            // The sketch grows to fit any `i64`, so recording cannot fail.
            for sample in self.exact.drain(..) {
                _ = sketch.record(sample);
            }
        }
    }

    /// The figures of the open window, which is left empty.
    fn take_figures(&mut self) -> Figures {
        if self.sketch.as_ref().is_some_and(|sketch| !sketch.is_empty()) {
            self.move_to_sketch();
        }
        let figures = match &mut self.sketch {
            Some(sketch) if !sketch.is_empty() => {
                let middle =
                    |percent: u64| sketch.median_equivalent(sketch.value_at_percentile(percent as f64));
                let figures = Figures::of(sketch.len(), middle);
                sketch.reset();
                figures
            }
            _ if self.exact.is_empty() => Figures::EMPTY,
            _ => {
                self.exact.sort_unstable();
                let count = self.exact.len() as u64;
                Figures::of(count, |percent| self.exact[(percent * count).div_ceil(100) as usize - 1])
            }
        };
        self.exact.clear();
        figures
    }
}

impl MutableMetric for MutableQuantiles {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let mut state = self.0.lock();
        state.windows.adopt(info, record.collection());
        state.roll();
        let State { finished, last_read, .. } = &mut *state;
        if !should_emit(last_read, finished, all) {
            return;
        }
        let Options { sample_name, value_name, inverse, .. } = *info.options();
        record.gauge(info.part(&["Num", sample_name], "samples in the last window"), finished.count);
        let (kind, values) =
            if inverse { ("InversePercentile", finished.inverse) } else { ("Percentile", finished.rising) };
        for ((_, ordinal), value) in PERCENTILES.into_iter().zip(values) {
            record.gauge(info.part(&[ordinal, kind, value_name], "percentile of the last window"), value);
        }
    }
}

impl Default for MutableQuantiles {
    fn default() -> Self {
        Self::new()
    }
}
