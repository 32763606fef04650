use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;

use super::registry::RunTimeNames;
use super::sample::{TimeUnit, nanos};
use super::window::Windows;
use super::{DEFAULT_CAP, OVERFLOW, Sample, should_emit};
use crate::record::{MetricsInfo, MutableMetric, RecordBuilder, capitalized};

/// How many finished windows an average covers.
const KEPT_WINDOWS: u64 = 36;

/// A mean for each key, such as a peer's address, over the last 36 finished windows.
///
/// It emits the gauge `[<Key>]RollingAvgTime` for each key with samples in those windows, whatever its own name.
/// A window lasts 5 minutes, or the option `interval`. Keys past 10,000 count under [`OVERFLOW`].
#[derive(Debug)]
pub struct MutableRollingAverages {
    state: Mutex<RollingState>,
    run_time_names: RunTimeNames,
}

#[derive(Debug)]
struct RollingState {
    windows: Windows,
    unit: TimeUnit,
    /// The number of the open window.
    current: u64,
    keys: BTreeMap<String, VecDeque<Window>>,
    last_read: Option<BTreeMap<String, (u64, f64)>>,
}

#[derive(Debug)]
struct Window {
    number: u64,
    count: u64,
    sum: f64,
    /// The sum of the samples that were durations.
    nanos: f64,
}

impl MutableRollingAverages {
    /// Averages with no keys.
    pub const fn new() -> Self {
        let windows = Windows::new(Duration::from_secs(300));
        let state = RollingState {
            windows,
            unit: TimeUnit::MILLIS,
            current: 0,
            keys: BTreeMap::new(),
            last_read: None,
        };
        Self { state: Mutex::new(state), run_time_names: RunTimeNames::new() }
    }

    /// Adds a sample for `key` to the open window.
    pub fn add(&self, key: &str, sample: impl Sample) {
        let (sum, nanos) = sample.as_duration().map_or((sample.to_f64(), 0.0), |time| (0.0, nanos(time)));
        if !sum.is_finite() {
            return;
        }
        let mut state = self.state.lock();
        state.roll();
        let key = if state.keys.len() < DEFAULT_CAP || state.keys.contains_key(key) { key } else { OVERFLOW };
        let first = Window { number: state.current, count: 1, sum, nanos };
        match state.keys.get_mut(key) {
            None => _ = state.keys.insert(key.to_owned(), [first].into()),
            Some(windows) => match windows.back_mut() {
                Some(open) if open.number == first.number => {
                    (open.count, open.sum, open.nanos) = (open.count + 1, open.sum + sum, open.nanos + nanos)
                }
                _ => windows.push_back(first),
            },
        }
    }

    /// The mean of each key that has more than `min_samples` samples in the finished windows.
    pub fn averages(&self, min_samples: u64) -> BTreeMap<String, f64> {
        let totals = self.state.lock().totals(str::to_owned);
        let enough = totals.into_iter().filter(|(_, (count, _))| *count > min_samples);
        enough.map(|(key, (count, sum))| (key, sum / count as f64)).collect()
    }
}

impl RollingState {
    fn roll(&mut self) {
        let ended = self.windows.advance();
        if ended > 0 {
            self.current += ended.min(KEPT_WINDOWS + 1);
            self.keys.retain(|_, windows| {
                windows.retain(|window| window.number + KEPT_WINDOWS >= self.current);
                !windows.is_empty()
            });
        }
    }

    /// The count and sum of the finished windows, for each key as `spell` writes it.
    fn totals(&mut self, spell: fn(&str) -> String) -> BTreeMap<String, (u64, f64)> {
        self.roll();
        let mut totals = BTreeMap::new();
        for (key, windows) in &self.keys {
            for window in windows.iter().filter(|window| window.number < self.current) {
                let (count, sum) = totals.entry(spell(key)).or_default();
                *count += window.count;
                *sum += window.sum + self.unit.convert_nanos(window.nanos);
            }
        }
        totals
    }
}

impl MutableMetric for MutableRollingAverages {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        if !record.wants_samples() {
            return;
        }
        self.run_time_names.guard(record);
        let mut state = self.state.lock();
        state.windows.adopt(info, record.collection());
        state.unit = TimeUnit::of(info.unit());
        let totals = state.totals(capitalized);
        if should_emit(&mut state.last_read, &totals, all) {
            let value_name = capitalized(info.options().value_name);
            for (key, (count, sum)) in totals {
                record.gauge(
                    info.renamed(format!("[{key}]RollingAvg{value_name}"), info.description().to_owned()),
                    sum / count as f64,
                );
            }
        }
    }
}

impl Default for MutableRollingAverages {
    fn default() -> Self {
        Self::new()
    }
}
