//! Stats and rates: samples reduced to their count, mean, spread and range.

mod slot;

use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use self::slot::Slot;
use super::sample::timed;
use super::slots::{Slots, ThreadIndex};
use super::{Sample, should_emit};
use crate::record::{MetricsInfo, MutableMetric, Options, RecordBuilder};

/// A [`MutableStat`] of times, under Hadoop's name for one: it emits `<Name>NumOps` and `<Name>AvgTime`.
pub type MutableRate = MutableStat;

/// The number of samples so far, and their mean over the current interval.
///
/// It emits the counter `<Name>NumOps` and the gauge `<Name>AvgTime`; the options `sample_name` and `value_name`
/// replace `Ops` and `Time`. With `extended` it adds `StdevTime`, `IMinTime`, `IMaxTime` and `INumOps` for the
/// interval, and `MinTime` and `MaxTime` for its life. A figure with no samples behind it is 0.
///
/// Only a system's publish ends the interval. Any other read shows the open interval if that has samples, and else
/// the last one that ended.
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
    state: Mutex<StatState>,
}

struct StatState {
    count: u64,
    range: MinMax,
    open: Summary,
    ended: Summary,
    /// The publish that ended `ended`. A stat that is in two sources is met twice by it.
    ended_by: Option<Arc<()>>,
    last_read: Option<StatFigures>,
}

#[derive(Clone, PartialEq)]
struct StatFigures {
    count: u64,
    range: MinMax,
    interval: Summary,
}

impl MutableStat {
    /// A stat with no samples.
    pub const fn new() -> Self {
        let (open, ended) = (Summary::EMPTY, Summary::EMPTY);
        let state = StatState { count: 0, range: MinMax(None), open, ended, ended_by: None, last_read: None };
        Self { slots: Slots::new(Slot::new()), state: Mutex::new(state) }
    }

    /// Adds a sample.
    #[inline]
    pub fn add(&self, sample: impl Sample) {
        let sample = sample.to_f64();
        if sample.is_finite()
            && !self.slots.existing(ThreadIndex::cached()).is_some_and(|slot| slot.try_add(sample))
        {
            self.add_under_lock(sample);
        }
    }

    #[cold]
    fn add_under_lock(&self, sample: f64) {
        let slot = self.slots.claim(ThreadIndex::assign(), Slot::new);
        let mut state = self.state.lock();
        match slot {
            Some(slot) => {
                state.add(&slot.take());
                slot.reopen(sample);
            }
            None => state.add(&Summary::of(sample)),
        }
    }

    /// Adds `count` samples that come to `sum`. They count at their mean, and leave the minimum and maximum alone.
    pub fn add_many(&self, count: u64, sum: impl Sample) {
        let mean = sum.to_f64() / count as f64;
        if mean.is_finite() {
            self.state.lock().add(&Summary { count, mean, ..Summary::EMPTY });
        }
    }

    /// The number of samples so far.
    pub fn count(&self) -> u64 {
        self.gathered().count
    }

    /// The mean of the open interval if that has samples, else of the last one that ended.
    pub fn mean(&self) -> f64 {
        self.gathered().shown().mean
    }

    /// Forgets the minimum and maximum of the stat's life.
    pub fn reset_min_max(&self) {
        self.gathered().range = MinMax(None);
    }

    fn gathered(&self) -> MutexGuard<'_, StatState> {
        let mut state = self.state.lock();
        for slot in self.slots.iter() {
            state.add(&slot.take());
        }
        state
    }

    /// `None` if only changes are asked for and there is none.
    fn figures(&self, publish: Option<&Arc<()>>, all: bool) -> Option<StatFigures> {
        let mut state = self.gathered();
        let interval = match publish {
            Some(publish) => state.end_interval(publish),
            None => state.shown(),
        };
        let figures = StatFigures { count: state.count, range: state.range, interval };
        should_emit(&mut state.last_read, &figures, all).then_some(figures)
    }
}

timed!(MutableStat);

impl StatState {
    fn add(&mut self, samples: &Summary) {
        self.count = self.count.saturating_add(samples.count);
        self.range.merge(samples.range);
        self.open.merge(samples);
    }

    fn shown(&self) -> Summary {
        if self.open.count > 0 { self.open } else { self.ended }
    }

    fn end_interval(&mut self, publish: &Arc<()>) -> Summary {
        if !self.ended_by.as_ref().is_some_and(|last| Arc::ptr_eq(last, publish)) {
            self.ended = std::mem::replace(&mut self.open, Summary::EMPTY);
            self.ended_by = Some(Arc::clone(publish));
        }
        self.ended
    }
}

impl MutableMetric for MutableStat {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let Some(StatFigures { count, range, interval }) =
            self.figures(record.collection().publish.as_ref(), all)
        else {
            return;
        };
        let Options { sample_name, value_name, extended, .. } = *info.options();
        record.counter(info.part(&["Num", sample_name], "samples so far"), count);
        record.gauge(info.measured_part(&["Avg", value_name], "mean of the interval"), interval.mean);
        if extended {
            let ((least, greatest), (min, max)) = (interval.range.or_zero(), range.or_zero());
            record
                .gauge(
                    info.measured_part(&["Stdev", value_name], "standard deviation of the interval"),
                    interval.deviation(),
                )
                .gauge(info.measured_part(&["IMin", value_name], "least of the interval"), least)
                .gauge(info.measured_part(&["IMax", value_name], "greatest of the interval"), greatest)
                .gauge(info.measured_part(&["Min", value_name], "least so far"), min)
                .gauge(info.measured_part(&["Max", value_name], "greatest so far"), max)
                .gauge(info.part(&["INum", sample_name], "samples in the interval"), interval.count);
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

#[derive(Clone, Copy, Debug, PartialEq)]
struct Summary {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
    range: MinMax,
}

/// The least and greatest sample; `None` before the first.
#[derive(Clone, Copy, Debug, PartialEq)]
struct MinMax(Option<(f64, f64)>);

impl Summary {
    const EMPTY: Self = Self { count: 0, mean: 0.0, spread: 0.0, range: MinMax(None) };

    fn of(sample: f64) -> Self {
        Self { count: 1, mean: sample, spread: 0.0, range: MinMax(Some((sample, sample))) }
    }

    /// Chan's formula for the union of two sets of samples.
    fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let share = other.count as f64 / (self.count as f64 + other.count as f64);
            let gap = other.mean - self.mean;
            self.spread += other.spread + gap * gap * self.count as f64 * share;
            self.mean += gap * share;
            self.count = self.count.saturating_add(other.count);
            self.range.merge(other.range);
        }
    }

    fn deviation(&self) -> f64 {
        if self.count < 2 { 0.0 } else { (self.spread / (self.count - 1) as f64).sqrt() }
    }
}

impl MinMax {
    fn merge(&mut self, other: Self) {
        self.0 = match (self.0, other.0) {
            (Some(own), Some(other)) => Some((own.0.min(other.0), own.1.max(other.1))),
            (own, other) => own.or(other),
        };
    }

    fn or_zero(self) -> (f64, f64) {
        self.0.unwrap_or((0.0, 0.0))
    }
}
