//! Sorts the metrics of records into families, and finds the collisions.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::Collision;
use super::labels::{LabelSet, LabelSets, Spellings, identity, spell};
use super::names::{family_name, label_name};
use crate::{Metric, MetricValue, MetricsRecord};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

pub(super) struct Family<'a> {
    pub(super) name: String,
    /// The name of the first record that fed it.
    record: &'a str,
    pub(super) help: &'a str,
    pub(super) kind: Kind,
    pub(super) series: Vec<Series<'a>>,
}

/// A value with the index of its record, in 16 bytes. Whole numbers are copied, so that writing reads memory in order.
#[derive(Clone, Copy)]
pub(super) enum Series<'a> {
    Count(u32, u64),
    Level(u32, i64),
    Other(u32, &'a MetricValue),
}

impl<'a> Series<'a> {
    #[inline]
    fn new(record: usize, value: &'a MetricValue) -> Self {
        match *value {
            MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => {
                Self::Count(record as u32, count)
            }
            MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => Self::Level(record as u32, level),
            _ => Self::Other(record as u32, value),
        }
    }

    #[inline]
    pub(super) fn record(self) -> usize {
        let (Self::Count(record, _) | Self::Level(record, _) | Self::Other(record, _)) = self;
        record as usize
    }
}

#[derive(Default)]
pub(super) struct Families<'a> {
    pub(super) families: Vec<Family<'a>>,
    pub(super) collisions: Vec<Collision>,
    labels: LabelSets,
    label_sets: Vec<LabelSet>,
    total_suffix: bool,
    /// Whether records of different names feed one family, as `Foo` with `BarX` and `FooBar` with `X` do.
    has_shared_family: bool,
    /// The family for a record's and a metric's name; `None` if its name is taken.
    by_origin: HashMap<(&'a str, &'a str, Kind), Option<usize>>,
    /// The family that writes samples of this name.
    by_sample_name: HashMap<String, usize>,
}

/// What records with the same names of tags and metrics have in common, worked out once.
struct Shape<'a> {
    example: &'a MetricsRecord,
    spellings: Spellings,
    /// Each metric's family, unless its name is taken.
    targets: Vec<Option<usize>>,
}

/// A few shapes may take turns, as those of a queue, its partitions and its users do.
const RECENT_SHAPES: usize = 8;

impl Kind {
    #[inline]
    fn of(value: &MetricValue) -> Self {
        match value {
            MetricValue::CounterInt(_) | MetricValue::CounterLong(_) => Self::Counter,
            MetricValue::Histogram(_) => Self::Histogram,
            _ => Self::Gauge,
        }
    }
}

impl<'a> Families<'a> {
    pub(super) fn of(records: &'a [MetricsRecord], total_suffix: bool) -> Self {
        let mut this = Self { total_suffix, ..Self::default() };
        let mut shapes = Vec::new();
        let mut shape_numbers = Vec::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            shape_numbers.push(this.shape_of(record, &mut shapes));
            for (metric, target) in record.metrics.iter().zip(&shapes[shape_numbers[index]].targets) {
                if let Some(family) = *target {
                    this.families[family].series.push(Series::new(index, &metric.value));
                }
            }
        }

        let shape = |index: usize| &shapes[shape_numbers[index]];
        for (index, record) in records.iter().enumerate() {
            let kin = if this.has_shared_family { "" } else { record.name() };
            this.label_sets.push(this.labels.add(index, record, &shape(index).spellings, kin));
        }
        this.drop_repeated_series(records, shape);
        this.collisions.sort_unstable();
        this.collisions.dedup();
        this
    }

    /// Only records that may have the same labels as another need this costly check.
    fn drop_repeated_series<'s>(
        &mut self,
        records: &'s [MetricsRecord],
        shape: impl Fn(usize) -> &'s Shape<'s>,
    ) {
        let twins = self.label_sets.iter().enumerate().filter_map(|(index, set)| Some([set.twin?, index]));
        let mut families_with = HashMap::default();
        let mut repeated = HashSet::default();
        for index in twins.flatten().collect::<BTreeSet<usize>>() {
            let (record, Shape { spellings, targets, .. }) = (&records[index], shape(index));
            let seen: &mut HashSet<usize> = families_with.entry(identity(record, spellings)).or_default();
            for (metric, target) in record.metrics.iter().zip(targets) {
                if let Some(family) = target.filter(|&family| !seen.insert(family)) {
                    repeated.insert((family, index));
                    self.report(record, metric);
                }
            }
        }
        if !repeated.is_empty() {
            for (number, family) in self.families.iter_mut().enumerate() {
                family.series.retain(|series| !repeated.contains(&(number, series.record())));
            }
        }
    }

    /// Each record's labels in braces, if it has any, and a space.
    pub(super) fn labels(&self) -> Vec<&str> {
        self.label_sets.iter().map(|&set| self.labels.text(set)).collect()
    }

    /// The position of the record's shape in `shapes`, to which it is added unless it is a recent one.
    fn shape_of(&mut self, record: &'a MetricsRecord, shapes: &mut Vec<Shape<'a>>) -> usize {
        let mut recent = (0..shapes.len()).rev().take(RECENT_SHAPES);
        recent.find(|&number| same_shape(shapes[number].example, record)).unwrap_or_else(|| {
            let mut fed = HashSet::default();
            let mut targets = Vec::with_capacity(record.metrics.len());
            for metric in &record.metrics {
                let family = self
                    .family_of(record, metric)
                    .filter(|&family| !has_le_twice(record, metric) && fed.insert(family));
                if family.is_none() {
                    self.report(record, metric);
                }
                targets.push(family);
            }
            shapes.push(Shape { example: record, spellings: spell(record, &mut self.collisions), targets });
            shapes.len() - 1
        })
    }

    fn family_of(&mut self, record: &'a MetricsRecord, metric: &'a Metric) -> Option<usize> {
        let origin = (record.name(), metric.name(), Kind::of(&metric.value));
        if let Some(&known) = self.by_origin.get(&origin) {
            return known;
        }
        let family =
            self.open(self.name_of(record, metric), record.name(), metric.info.description(), origin.2);
        self.has_shared_family |= family.is_some_and(|family| self.families[family].record != record.name());
        self.by_origin.insert(origin, family);
        family
    }

    /// The family of this name and kind, made if none of its sample names is another family's.
    fn open(&mut self, name: String, record: &'a str, help: &'a str, kind: Kind) -> Option<usize> {
        if let Some(&index) = self.by_sample_name.get(&name) {
            return (self.families[index].kind == kind && self.families[index].name == name).then_some(index);
        }
        let suffixes: &[&str] =
            if kind == Kind::Histogram { &["", "_bucket", "_sum", "_count"] } else { &[""] };
        let sample_names: Vec<String> = suffixes.iter().map(|suffix| format!("{name}{suffix}")).collect();
        if sample_names.iter().any(|sample_name| self.by_sample_name.contains_key(sample_name)) {
            return None;
        }
        let index = self.families.len();
        self.by_sample_name.extend(sample_names.into_iter().map(|sample_name| (sample_name, index)));
        self.families.push(Family { name, record, help, kind, series: Vec::new() });
        Some(index)
    }

    fn name_of(&self, record: &MetricsRecord, metric: &Metric) -> String {
        let mut name = family_name(record.name(), metric.name());
        if self.total_suffix && metric.value.is_counter() && !name.ends_with("_total") {
            name.push_str("_total");
        }
        name
    }

    #[cold]
    fn report(&mut self, record: &MetricsRecord, metric: &Metric) {
        let taken = if has_le_twice(record, metric) { "le".to_owned() } else { self.name_of(record, metric) };
        self.collisions.push(Collision {
            record: record.name().to_owned(),
            name: metric.name().to_owned(),
            taken,
        });
    }
}

/// Whether two records have the same tags, and feed the same families in the same order.
fn same_shape(left: &MetricsRecord, right: &MetricsRecord) -> bool {
    let alike = |(left, right): (&Metric, &Metric)| {
        left.info.same_name(&right.info) && Kind::of(&left.value) == Kind::of(&right.value)
    };
    left.info.same_name(&right.info)
        && left.metrics.len() == right.metrics.len()
        && left.tags.len() == right.tags.len()
        && left.tags.iter().zip(&right.tags).all(|(left, right)| left.info.same_name(&right.info))
        && left.metrics.iter().zip(&right.metrics).all(alike)
}

/// A histogram's buckets need the label `le` for themselves.
#[inline]
fn has_le_twice(record: &MetricsRecord, metric: &Metric) -> bool {
    Kind::of(&metric.value) == Kind::Histogram
        && record.tags.iter().any(|tag| tag.name().len() == 2 && label_name(tag.name()) == "le")
}
