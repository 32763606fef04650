//! Stats and rates: samples reduced to their count, mean, spread and range.

mod sample_stat;
mod slot;

use std::fmt;
use std::mem::take;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::{Mutex, MutexGuard};

pub use self::sample_stat::SampleStat;
use self::slot::Slot;
use super::sample::{TimeUnit, timed};
use super::slots::{Slots, ThreadIndex};
use super::window::{DEFAULT_WINDOW, Windows};
use super::{Sample, should_emit};
use crate::clock::{Clock, SystemClock};
use crate::record::{
    GaugeValue, Histogram, Metric, MetricValue, MetricsInfo, MutableMetric, Options, Publish, Readings,
    RecordBuilder,
};

/// A [`MutableStat`] of times, under Hadoop's name for one: it emits `<Name>NumOps` and `<Name>AvgTime`.
pub type MutableRate = MutableStat;

/// The number of samples so far, and their recent mean.
///
/// It emits the counter `<Name>NumOps` and the gauge `<Name>AvgTime`; the options `sample_name` and `value_name`
/// replace `Ops` and `Time`. With `extended` it adds `StdevTime`, `IMinTime`, `IMaxTime` and `INumOps` for the
/// interval, and `MinTime` and `MaxTime` for its life. A figure with no samples behind it is 0.
///
/// | reader | its interval |
/// |---|---|
/// | a sink | the time since its own last batch |
/// | Prometheus | the open window and the one before. A window lasts 60 seconds, or the option `interval` |
/// | any other | the time since the last publish or, if that has no samples, the interval that the publish ended. With no publish in those two windows, the windows |
///
/// `/metrics` also has the totals `<name>_sum` and `<name>_count`, and leaves out a figure with no samples behind it.
///
/// ```
/// use std::time::Duration;
///
/// let sync = metrics2::MutableStat::new();
/// sync.add(3);
/// sync.add(Duration::from_micros(1500));
/// assert_eq!((sync.count(), sync.mean()), (2, 2.25));
/// ```
pub struct MutableStat {
    slots: Slots<Slot>,
    /// The slots take samples until this time, in milliseconds since the epoch.
    window_end: AtomicU64,
    /// Both are set by a collection.
    clock: OnceLock<Arc<dyn Clock>>,
    unit: OnceLock<TimeUnit>,
    state: Mutex<StatState>,
}

struct StatState {
    life: SampleStat,
    /// Durations that were added before the unit was known.
    early_millis: SampleStat,
    windows: Windows,
    open_window: SampleStat,
    last_window: SampleStat,
    /// Made by the first publish.
    intervals: Option<Box<Intervals>>,
    /// `life` at the last changed-only read, with the count of its interval.
    last_read: Option<(SampleStat, u64)>,
}

/// The samples between publishes.
struct Intervals {
    open: SampleStat,
    ended: SampleStat,
    /// The publish that ended `ended`. A stat that is in two sources is met twice by it.
    ended_by: Arc<Publish>,
    windows_since: u64,
    /// By sink, what has ended since its last batch. For a sink that `ended_by` went to, its whole interval.
    missed: Vec<(Arc<str>, SampleStat)>,
}

/// What each reader of one collection sees.
struct StatFigures {
    life: SampleStat,
    interval: SampleStat,
    scraped: SampleStat,
    by_sink: Vec<(Arc<str>, SampleStat)>,
}

impl MutableStat {
    /// A stat with no samples.
    pub const fn new() -> Self {
        Self {
            slots: Slots::new(Slot::new()),
            window_end: AtomicU64::new(0),
            clock: OnceLock::new(),
            unit: OnceLock::new(),
            state: Mutex::new(StatState {
                life: SampleStat::new(),
                early_millis: SampleStat::new(),
                windows: Windows::new(DEFAULT_WINDOW),
                open_window: SampleStat::new(),
                last_window: SampleStat::new(),
                intervals: None,
                last_read: None,
            }),
        }
    }

    /// Adds a sample.
    #[inline]
    pub fn add(&self, sample: impl Sample) {
        let Some(number) = self.measure(sample) else {
            return self.add_slowly(sample, |stat, number| stat.add(number));
        };
        let try_add = |slot: &Slot| self.is_window_open() && slot.try_add(number);
        if number.is_finite() && !self.slots.existing(ThreadIndex::cached()).is_some_and(try_add) {
            self.add_under_lock(number);
        }
    }

    /// `None` for a duration while the unit is not known.
    #[inline]
    fn measure(&self, sample: impl Sample) -> Option<f64> {
        match sample.as_duration() {
            Some(duration) => self.unit.get().map(|unit| unit.measure(duration)),
            None => Some(sample.to_f64()),
        }
    }

    #[inline]
    fn is_window_open(&self) -> bool {
        let now = self.clock.get().map_or_else(|| SystemClock.now_millis(), |clock| clock.now_millis());
        now < self.window_end.load(Relaxed)
    }

    #[cold]
    fn add_under_lock(&self, sample: f64) {
        let slot = self.slots.claim(ThreadIndex::assign(), Slot::new);
        let mut state = self.rolled();
        match slot {
            Some(slot) => {
                state.add(&slot.take());
                slot.reopen(sample);
            }
            None => state.add(SampleStat::new().add(sample)),
        }
    }

    /// Adds `count` samples that come to `sum`. They count at their mean, and leave the minimum and maximum alone.
    pub fn add_many(&self, count: u64, sum: impl Sample) {
        self.add_slowly(sum, |stat, sum| stat.add_many(count, sum));
    }

    fn add_slowly(&self, sample: impl Sample, add: impl FnOnce(&mut SampleStat, f64) -> &mut SampleStat) {
        let mut state = self.rolled();
        match self.measure(sample) {
            Some(number) => state.add(add(&mut SampleStat::new(), number)),
            None => _ = add(&mut state.early_millis, sample.to_f64()),
        }
    }

    /// The number of samples so far.
    pub fn count(&self) -> u64 {
        let state = self.gathered();
        state.life.count().saturating_add(state.early_millis.count())
    }

    /// Every sample so far.
    pub fn all_samples(&self) -> SampleStat {
        let state = self.gathered();
        state.life.with(&state.early_millis)
    }

    /// The mean of [`last_stat`](Self::last_stat).
    pub fn mean(&self) -> f64 {
        self.last_stat().mean()
    }

    /// The samples of the interval that a [snapshot](crate::MetricsSystem::snapshot) would show.
    pub fn last_stat(&self) -> SampleStat {
        let state = self.gathered();
        state.shown().with(&state.early_millis)
    }

    /// Forgets the minimum and maximum of the stat's life.
    pub fn reset_min_max(&self) {
        let mut state = self.gathered();
        (state.life.range, state.early_millis.range) = (None, None);
    }

    /// The state, with the window that the clock is in.
    fn rolled(&self) -> MutexGuard<'_, StatState> {
        let mut state = self.state.lock();
        if !self.is_window_open() {
            self.gather(&mut state);
        }
        state
    }

    /// The same, with every sample of the slots.
    fn gathered(&self) -> MutexGuard<'_, StatState> {
        let mut state = self.state.lock();
        self.gather(&mut state);
        state
    }

    fn gather(&self, state: &mut StatState) {
        for slot in self.slots.iter() {
            state.add(&slot.take());
        }
        state.roll();
        self.window_end.store(state.windows.end_millis(), Relaxed);
    }

    /// `None` if only changes are asked for and there is none.
    fn figures(&self, info: &MetricsInfo, record: &RecordBuilder<'_>, all: bool) -> Option<StatFigures> {
        let (mut state, collection) = (self.state.lock(), record.collection());
        state.windows.adopt(info, collection);
        if let Some(clock) = &collection.clock {
            self.clock.get_or_init(|| Arc::clone(clock));
        }
        self.gather(&mut state);
        let unit = *self.unit.get_or_init(|| TimeUnit::of(info.unit()));
        let early = take(&mut state.early_millis).converted_to(unit);
        state.add(&early);

        let life = state.life;
        let figures = match &collection.publish {
            Some(publish) => {
                let Intervals { ended, missed, .. } = state.end_interval(publish);
                let by_sink = missed.iter().filter(|(sink, _)| publish.due.contains(sink)).cloned().collect();
                StatFigures { life, interval: *ended, scraped: *ended, by_sink }
            }
            None => {
                StatFigures { life, interval: state.shown(), scraped: state.recent(), by_sink: Vec::new() }
            }
        };
        should_emit(&mut state.last_read, &(life, figures.interval.count()), all).then_some(figures)
    }
}

timed!(MutableStat);

impl StatState {
    fn add(&mut self, samples: &SampleStat) {
        self.life.merge(samples);
        self.open_window.merge(samples);
        if let Some(intervals) = &mut self.intervals {
            intervals.open.merge(samples);
        }
    }

    fn roll(&mut self) {
        let ended = self.windows.advance();
        if ended > 0 {
            let samples = take(&mut self.open_window);
            self.last_window = if ended == 1 { samples } else { SampleStat::new() };
            if let Some(intervals) = &mut self.intervals {
                intervals.windows_since = intervals.windows_since.saturating_add(ended);
            }
        }
    }

    fn recent(&self) -> SampleStat {
        self.last_window.with(&self.open_window)
    }

    fn shown(&self) -> SampleStat {
        match self.intervals.as_deref().filter(|intervals| intervals.windows_since < 2) {
            Some(Intervals { open, .. }) if open.count() > 0 => *open,
            Some(Intervals { ended, .. }) => *ended,
            None => self.recent(),
        }
    }

    fn end_interval(&mut self, publish: &Arc<Publish>) -> &Intervals {
        let intervals = match self.intervals.take() {
            Some(last) if Arc::ptr_eq(&last.ended_by, publish) => last,
            Some(mut last) => {
                last.missed.retain(|(sink, _)| last.ended_by.waiting.contains(sink));
                Intervals::new(last.open, last.missed, publish)
            }
            None => Intervals::new(self.life, Vec::new(), publish),
        };
        self.intervals.insert(intervals)
    }
}

impl Intervals {
    fn new(ended: SampleStat, mut missed: Vec<(Arc<str>, SampleStat)>, publish: &Arc<Publish>) -> Box<Self> {
        for sink in &publish.waiting {
            if ended.count() > 0 && missed.iter().all(|(own, _)| own != sink) {
                missed.push((Arc::clone(sink), SampleStat::new()));
            }
        }
        for (_, samples) in &mut missed {
            samples.merge(&ended);
        }
        Box::new(Self {
            open: SampleStat::new(),
            ended,
            ended_by: Arc::clone(publish),
            windows_since: 0,
            missed,
        })
    }
}

impl StatFigures {
    /// One figure of the interval, for each reader. `figure` gives `None` if it has no samples behind it.
    fn readings(&self, figure: impl Fn(&SampleStat) -> Option<MetricValue>) -> Readings {
        let by_sink =
            self.by_sink.iter().filter_map(|(sink, samples)| Some((Arc::clone(sink), figure(samples)?)));
        Readings { by_sink: by_sink.collect(), scraped: figure(&self.scraped), conventional: None }
    }

    fn summary(&self) -> MetricValue {
        // A large tree has very many stats without a sample.
        static EMPTY: LazyLock<Arc<Histogram>> =
            LazyLock::new(|| Arc::new(Histogram { bounds: Arc::default(), counts: vec![0], sum: 0.0 }));
        MetricValue::Histogram(match self.life.count() {
            0 => Arc::clone(&EMPTY),
            count => {
                Arc::new(Histogram { bounds: Arc::default(), counts: vec![count], sum: self.life.total() })
            }
        })
    }
}

impl MutableMetric for MutableStat {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        if !record.wants_samples() {
            return;
        }
        let Some(figures) = self.figures(info, record, all) else { return };
        let StatFigures { life, interval, .. } = &figures;
        let Options { sample_name, value_name, extended, .. } = *info.options();
        let readings = |figure: fn(&SampleStat) -> f64| {
            figures
                .readings(|samples| (samples.count() > 0).then(|| MetricValue::GaugeDouble(figure(samples))))
        };
        let part =
            |word, detail, readings| info.measured_part(&[word, value_name], detail).with_readings(readings);

        let conventional = Some(Metric { info: info.clone(), value: figures.summary() });
        let mean = Readings { conventional, ..readings(SampleStat::mean) };
        record.counter(info.part(&["Num", sample_name], "samples so far"), life.count());
        record.gauge(part("Avg", "mean of the interval", mean), interval.mean());
        if extended {
            let ever = |figure| Readings {
                scraped: life.range.and(Some(MetricValue::GaugeDouble(figure))),
                ..Readings::default()
            };
            let count = figures.readings(|samples| Some(samples.count().gauge_value()));
            record
                .gauge(
                    part("Stdev", "standard deviation of the interval", readings(SampleStat::stddev)),
                    interval.stddev(),
                )
                .gauge(part("IMin", "least of the interval", readings(SampleStat::min)), interval.min())
                .gauge(part("IMax", "greatest of the interval", readings(SampleStat::max)), interval.max())
                .gauge(part("Min", "least so far", ever(life.min())), life.min())
                .gauge(part("Max", "greatest so far", ever(life.max())), life.max())
                .gauge(
                    info.part(&["INum", sample_name], "samples in the interval").with_readings(count),
                    interval.count(),
                );
        }
    }
}

impl Default for MutableStat {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MutableStat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("MutableStat")
            .field("count", &self.count())
            .field("mean", &self.mean())
            .finish()
    }
}
