//! Since when each total has been counting. Records do not say, so this compares each batch with the one before.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::encode::families::{Families, Kind, LabelSetId, Value};

/// Nanoseconds since the epoch.
pub(super) type UnixNanos = u64;

/// Prometheus keeps times in milliseconds, and a new start must come after the last point of the old series.
const ONE_MILLISECOND: UnixNanos = 1_000_000;

#[derive(Default)]
pub(super) struct StartTimes {
    /// The series of the last batch, each family's in the order of their keys.
    by_family: HashMap<String, Box<[SeriesStart]>>,
    /// A hash of each set of labels of the last batch, which is the same from batch to batch.
    keys: Vec<u64>,
    hasher: RandomState,
    last_time: Option<UnixNanos>,
    /// The first batch's totals were counted by an earlier process. A start at a point's own time says so.
    pub(super) first_batch_is_baseline: bool,
}

struct SeriesStart {
    key: u64,
    start: UnixNanos,
    total: f64,
}

impl StartTimes {
    /// Notes a batch, and returns its time. A series that is new, has been away or has fallen starts after the last one.
    pub(super) fn observe(&mut self, families: &Families, lifetime: Range<SystemTime>) -> UnixNanos {
        let (labels, now) = (families.labels(), unix_nanos(lifetime.end));
        let key_of =
            |set| labels.get(set).map(|label| self.hasher.hash_one(label)).fold(0, u64::wrapping_add);
        self.keys = labels.ids().map(key_of).collect();
        let after_last = self.last_time.replace(now).map(|last| last.saturating_add(ONE_MILLISECOND));
        let first_start = if self.first_batch_is_baseline { now } else { unix_nanos(lifetime.start) };
        let new_start = after_last.unwrap_or(first_start).min(now);

        let mut former = std::mem::take(&mut self.by_family);
        for family in
            families.filled().filter(|family| matches!(family.kind, Kind::Counter | Kind::Histogram))
        {
            let before = former.remove(&family.name).unwrap_or_default();
            let follow = |(set, value): (LabelSetId, Value<'_>)| {
                let (key, total) = (self.keys[set.0], total_of(value));
                // If the clock has stepped back past a start, that would now lie in the future.
                let going_on = find(&before, key).filter(|old| old.total <= total && old.start <= now);
                SeriesStart { key, start: going_on.map_or(new_start, |old| old.start), total }
            };
            let mut series: Box<[SeriesStart]> = family.column.series().map(follow).collect();
            series.sort_unstable_by_key(|series| series.key);
            self.by_family.insert(family.name.clone(), series);
        }
        now
    }

    /// The start of each series of a family of the last batch. A gauge has none, which is written as 0.
    pub(super) fn of(&self, family: &str) -> impl Fn(LabelSetId) -> UnixNanos {
        let series = self.by_family.get(family).map_or(&[][..], |series| series);
        move |set| find(series, self.keys[set.0]).map_or(0, |series| series.start)
    }
}

fn find(series: &[SeriesStart], key: u64) -> Option<&SeriesStart> {
    series.binary_search_by_key(&key, |series| series.key).ok().map(|position| &series[position])
}

fn total_of(value: Value<'_>) -> f64 {
    match value {
        Value::Zero => 0.0,
        Value::Positive(total) => total as f64,
        Value::Negative(total) => total as f64,
        Value::Float(total) => total.into(),
        Value::Double(total) => total,
        Value::Histogram(histogram) => histogram.count() as f64,
    }
}

fn unix_nanos(time: SystemTime) -> UnixNanos {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(UnixNanos::MAX)
}
