//! Works out since when each total has been counting, and how far it has risen since its last point.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::Temporality;
use crate::encode::families::{Families, Kind, LabelSetId, Value};
use crate::record::Histogram;
use crate::sink::BatchInfo;

/// Nanoseconds since the epoch.
pub(super) type UnixNanos = u64;

/// Prometheus keeps times in milliseconds, and a new start must come after the last point of the old series.
const ONE_MILLISECOND: UnixNanos = 1_000_000;

/// Records do not say when a total began, so this compares each batch with the one before.
pub(super) struct Totals {
    pub(super) temporality: Temporality,
    /// For deltas, by family and key: the last point that the receiver took, if the series has not begun anew since.
    taken: HashMap<String, HashMap<u64, (UnixNanos, Total)>>,
    /// The series of the last batch, each family's in the order of their keys.
    by_family: HashMap<String, Box<[SeriesStart]>>,
    /// A hash of each set of labels of the last batch, which is the same from batch to batch.
    keys: Vec<u64>,
    hasher: RandomState,
    last_time: Option<UnixNanos>,
}

struct SeriesStart {
    key: u64,
    start: UnixNanos,
    total: f64,
}

/// The value of a counter or histogram, to keep.
pub(super) enum Total {
    Whole(u64),
    Fraction(f64),
    Samples(Box<Histogram>),
}

impl Totals {
    pub(super) fn new(temporality: Temporality) -> Self {
        let (taken, by_family, keys, hasher) = Default::default();
        Self { temporality, taken, by_family, keys, hasher, last_time: None }
    }

    /// Notes a batch, and returns its time. A series that is new, has been away or has fallen starts after the last one.
    pub(super) fn observe(
        &mut self,
        families: &Families,
        lifetime: Range<SystemTime>,
        batch: Option<&BatchInfo>,
    ) -> UnixNanos {
        let (labels, now) = (families.labels(), unix_nanos(lifetime.end));
        let key_of =
            |set| labels.get(set).map(|label| self.hasher.hash_one(label)).fold(0, u64::wrapping_add);
        self.keys = labels.ids().map(key_of).collect();
        let after_last = self.last_time.replace(now).map(|last| last.saturating_add(ONE_MILLISECOND));
        let new_start = after_last.unwrap_or(unix_nanos(lifetime.start)).min(now);

        let mut former = std::mem::take(&mut self.by_family);
        for family in families.filled().filter(|family| !matches!(family.kind, Kind::Gauge | Kind::Untyped)) {
            let before = former.remove(&family.name).unwrap_or_default();
            let mut taken = self.taken.get_mut(&family.name);
            let follow = |(set, value): (LabelSetId, Value<'_>)| {
                let (key, total) = (self.keys[set.0], total_of(value));
                // If the clock has stepped back past a start, that would now lie in the future.
                let old = find(&before, key);
                let going_on = old.filter(|old| old.total <= total && old.start <= now);
                if let Some(taken) = taken.as_mut().filter(|_| old.is_some_and(|old| total < old.total)) {
                    taken.remove(&key);
                }
                SeriesStart { key, start: going_on.map_or(new_start, |old| old.start), total }
            };
            let mut series: Box<[SeriesStart]> = family.column.series().map(follow).collect();
            series.sort_unstable_by_key(|series| series.key);
            self.by_family.insert(family.name.clone(), series);
            if batch.is_some_and(BatchInfo::is_baseline) {
                self.note_taken(&family.name, family.column.series());
            }
        }
        // The series of a source that has failed will be back, and must not then count from 0.
        if !batch.is_some_and(BatchInfo::has_failed_source) {
            self.taken.retain(|family, taken| {
                taken.retain(|&key, _| {
                    self.by_family.get(family).is_some_and(|series| find(series, key).is_some())
                });
                !taken.is_empty()
            });
        }
        now
    }

    /// For each series of a family of the last batch: the start of its point, and the rise if that stands for its value.
    /// A gauge has no start, which is written as 0.
    pub(super) fn of(&self, family: &str) -> impl Fn(LabelSetId, &Value<'_>) -> (UnixNanos, Option<Total>) {
        let (series, taken) =
            (self.by_family.get(family).map_or(&[][..], |series| series), self.taken.get(family));
        move |set, value| {
            let (key, now) = (self.keys[set.0], self.last_time.unwrap_or(0));
            let rise = |(time, before): &(UnixNanos, Total)| {
                Some((now.min(*time), Some(Total::of(value)?.less(before)?)))
            };
            taken
                .and_then(|taken| rise(taken.get(&key)?))
                .unwrap_or_else(|| (find(series, key).map_or(0, |series| series.start), None))
        }
    }

    /// Notes that the receiver has these series of the last batch. Until then their rises are sent again.
    pub(super) fn note_taken<'a>(
        &mut self,
        family: &str,
        series: impl Iterator<Item = (LabelSetId, Value<'a>)>,
    ) {
        if self.temporality == Temporality::Delta && self.by_family.contains_key(family) {
            let time = self.last_time.unwrap_or(0);
            let points =
                series.filter_map(|(set, value)| Some((self.keys[set.0], (time, Total::of(&value)?))));
            self.taken.entry(family.to_owned()).or_default().extend(points);
        }
    }
}

impl Total {
    fn of(value: &Value<'_>) -> Option<Self> {
        match *value {
            Value::Zero => Some(Self::Whole(0)),
            Value::Positive(total) => Some(Self::Whole(total)),
            Value::Double(total) => Some(Self::Fraction(total)),
            Value::Histogram(histogram) => Some(Self::Samples(Box::new(histogram.clone()))),
            Value::Negative(_) | Value::Float(_) => None,
        }
    }

    pub(super) fn as_value(&self) -> Value<'_> {
        match self {
            Self::Whole(total) => Value::Positive(*total),
            Self::Fraction(total) => Value::Double(*total),
            Self::Samples(histogram) => Value::Histogram(histogram),
        }
    }

    /// `None` if this cannot have risen from `before`, and so has begun anew.
    fn less(self, before: &Self) -> Option<Self> {
        match (self, before) {
            (Self::Whole(now), Self::Whole(before)) => now.checked_sub(*before).map(Self::Whole),
            (Self::Fraction(now), Self::Fraction(before)) => {
                (now >= *before).then_some(Self::Fraction(now - before))
            }
            (Self::Samples(now), Self::Samples(before)) if now.bounds == before.bounds => {
                let buckets = now.separate_buckets().zip(before.separate_buckets());
                let counts: Option<Vec<u64>> =
                    buckets.map(|((_, now), (_, before))| now.checked_sub(before)).collect();
                let rise = Histogram::from_bucket_counts(now.bounds.clone(), counts?, now.sum - before.sum)?;
                Some(Self::Samples(Box::new(rise)))
            }
            _ => None,
        }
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
