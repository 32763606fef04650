//! Works out since when each total has been counting, and how far it has risen since its last point.

use std::fmt::Write;
use std::hash::Hasher;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::{HashMap, HashSet};

use super::Temporality;
use crate::encode::families::{Families, Kind, LabelSetId, Value};
use crate::record::Histogram;
use crate::sink::{BatchInfo, SinkMemory};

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
    last_time: Option<UnixNanos>,
    memory: Option<Box<dyn SinkMemory>>,
    /// The keys of the last batch whose totals outlast the process.
    lasting: HashSet<u64>,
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
        let (taken, by_family, keys, lasting) = Default::default();
        Self { temporality, taken, by_family, keys, last_time: None, memory: None, lasting }
    }

    /// Notes a batch, and returns its time. A series that is new, has been away or has fallen starts after the last one.
    pub(super) fn observe(
        &mut self,
        families: &Families,
        lifetime: Range<SystemTime>,
        batch: Option<&BatchInfo>,
    ) -> UnixNanos {
        let (labels, now) = (families.labels(), unix_nanos(lifetime.end));
        let key_of = |set| labels.get(set).map(|(name, value)| hash(name, value)).fold(0, u64::wrapping_add);
        self.keys = labels.ids().map(key_of).collect();
        if let Some(memory) = &self.memory {
            let lasts =
                |&set: &LabelSetId| labels.get(set).any(|(name, it)| name == "context" && memory.keeps(it));
            self.lasting = labels.ids().filter(lasts).map(|set| self.keys[set.0]).collect();
        }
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

/// The text in a memory has the time of the last batch, and then for each family a line with its name and one for each
/// series: its key, start and total, and for deltas the time and value of the last point that was taken.
impl Totals {
    pub(super) fn resume(&mut self, mut memory: Box<dyn SinkMemory>) -> bool {
        let resumed = memory.load().and_then(|text| Self::from_text(self.temporality, &text));
        let has_resumed = resumed.map(|resumed| *self = resumed).is_some();
        self.memory = Some(memory);
        has_resumed
    }

    pub(super) fn remember(&mut self) {
        let Some(mut memory) = self.memory.take() else { return };
        if let Err(error) = memory.store(&self.to_text()) {
            log::warn!("what OTLP has been sent cannot be stored, so a restart now would repeat it: {error}");
        }
        self.memory = Some(memory);
    }

    fn to_text(&self) -> String {
        let mut text = format!("{:?} {}", self.temporality, self.last_time.unwrap_or(0));
        for (family, series) in &self.by_family {
            _ = write!(text, "\n#{family}");
            let taken = self.taken.get(family);
            for SeriesStart { key, start, total } in series.iter().filter(|it| self.lasting.contains(&it.key))
            {
                _ = write!(text, "\n{key} {start} {total}");
                if let Some((time, total)) = taken.and_then(|taken| taken.get(key)) {
                    _ = write!(text, " {time} {}", total.to_text());
                }
            }
        }
        text
    }

    /// `None` also if it is of the other temporality.
    fn from_text(temporality: Temporality, text: &str) -> Option<Self> {
        let mut parts = text.split("\n#");
        let last_time = parts.next()?.strip_prefix(&format!("{temporality:?} "))?.parse().ok()?;
        let mut totals = Self { last_time: Some(last_time), ..Self::new(temporality) };
        for mut lines in parts.map(str::lines) {
            let (family, mut series, mut taken) = (lines.next()?, Vec::new(), HashMap::default());
            for mut words in lines.map(|line| line.split(' ')) {
                let (key, start) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
                series.push(SeriesStart { key, start, total: words.next()?.parse().ok()? });
                if let Some(time) = words.next() {
                    taken.insert(key, (time.parse().ok()?, Total::from_words(words)?));
                }
            }
            totals.by_family.insert(family.to_owned(), series.into());
            totals.taken.insert(family.to_owned(), taken);
        }
        Some(totals)
    }
}

/// It is the same in every process and every release, since keys are stored.
fn hash(label: &str, value: &str) -> u64 {
    #[expect(deprecated, reason = "its successor may change its algorithm")]
    let mut hasher = std::hash::SipHasher::new();
    [label.as_bytes(), &[0xff], value.as_bytes()].into_iter().for_each(|bytes| hasher.write(bytes));
    hasher.finish()
}

impl Total {
    fn to_text(&self) -> String {
        match self {
            Self::Whole(total) => format!("whole {total}"),
            Self::Fraction(total) => format!("fraction {total}"),
            Self::Samples(samples) => {
                let mut text = format!("samples {}", samples.sum);
                samples.separate_buckets().for_each(|(bound, count)| _ = write!(text, " {bound}:{count}"));
                text
            }
        }
    }

    fn from_words<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        match (words.next()?, words.next()?) {
            ("whole", total) => total.parse().ok().map(Self::Whole),
            ("fraction", total) => total.parse().ok().map(Self::Fraction),
            ("samples", sum) => {
                let bucket = |word: &str| {
                    let (bound, count) = word.split_once(':')?;
                    Some((bound.parse::<f64>().ok()?, count.parse::<u64>().ok()?))
                };
                let (mut bounds, counts): (Vec<_>, Vec<_>) = words.map(bucket).collect::<Option<_>>()?;
                // The last bucket has no bound.
                bounds.pop();
                let samples = Histogram::from_bucket_counts(bounds, counts, sum.parse().ok()?)?;
                Some(Self::Samples(Box::new(samples)))
            }
            _ => None,
        }
    }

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
