//! Sorts the metrics of records into families, and finds the collisions.

use foldhash::{HashMap, HashSet};

use super::Collision;
use super::labels::{LabelSet, LabelSets, identity};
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
    pub(super) help: &'a str,
    pub(super) kind: Kind,
    /// Each with the index of its record. Values are copied here so that writing reads memory in order.
    pub(super) series: Vec<(usize, MetricValue)>,
}

#[derive(Default)]
pub(super) struct Families<'a> {
    pub(super) families: Vec<Family<'a>>,
    pub(super) collisions: Vec<Collision>,
    labels: LabelSets<'a>,
    label_sets: Vec<LabelSet>,
    total_suffix: bool,
    /// The family for a record's and a metric's name; `None` if its name is taken.
    by_origin: HashMap<(&'a str, &'a str, Kind), Option<usize>>,
    /// The family that writes samples of this name.
    by_sample_name: HashMap<String, usize>,
}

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
        this.label_sets = records
            .iter()
            .enumerate()
            .map(|(index, record)| this.labels.add(index, record, &mut this.collisions))
            .collect();

        // Only records that may have the same labels as another need the costly check for a repeated series.
        let mut suspects: Vec<bool> = vec![false; records.len()];
        for (index, set) in this.label_sets.iter().enumerate() {
            if let Some(twin) = set.twin {
                (suspects[twin], suspects[index]) = (true, true);
            }
        }
        let mut families_with: HashMap<Vec<(String, &str)>, HashSet<usize>> = HashMap::default();

        let mut targets: Vec<Option<usize>> = Vec::new();
        for (index, record) in records.iter().enumerate() {
            if !index.checked_sub(1).is_some_and(|last| same_shape(&records[last], record)) {
                targets.clear();
                targets.extend(record.metrics.iter().map(|metric| this.family_of(record, metric)));
            }
            let mut seen: Option<&mut HashSet<usize>> =
                suspects[index].then(|| families_with.entry(identity(record)).or_default());
            for (metric, &target) in record.metrics.iter().zip(&targets) {
                let is_new = |&family: &usize| match &mut seen {
                    Some(seen) => seen.insert(family),
                    None => this.families[family].series.last().is_none_or(|&(last, _)| last != index),
                };
                match target.filter(is_new).filter(|_| !has_le_twice(record, metric)) {
                    Some(family) => this.families[family].series.push((index, metric.value.clone())),
                    None => this.report(record, metric),
                }
            }
        }
        this.collisions.sort_unstable();
        this.collisions.dedup();
        this
    }

    #[inline]
    pub(super) fn labels(&self, record: usize) -> &str {
        self.labels.text(self.label_sets[record])
    }

    fn family_of(&mut self, record: &'a MetricsRecord, metric: &'a Metric) -> Option<usize> {
        let origin: (&str, &str, Kind) = (record.name(), metric.name(), Kind::of(&metric.value));
        if let Some(&known) = self.by_origin.get(&origin) {
            return known;
        }
        let family: Option<usize> =
            self.open(self.name_of(record, metric), metric.info.description(), origin.2);
        self.by_origin.insert(origin, family);
        family
    }

    /// The family of this name and kind, made if none of its sample names is another family's.
    fn open(&mut self, name: String, help: &'a str, kind: Kind) -> Option<usize> {
        if let Some(&index) = self.by_sample_name.get(&name) {
            return (self.families[index].kind == kind && self.families[index].name == name).then_some(index);
        }
        let suffixes: &[&str] =
            if kind == Kind::Histogram { &["", "_bucket", "_sum", "_count"] } else { &[""] };
        let sample_names: Vec<String> = suffixes.iter().map(|suffix| format!("{name}{suffix}")).collect();
        if sample_names.iter().any(|sample_name| self.by_sample_name.contains_key(sample_name)) {
            return None;
        }
        let index: usize = self.families.len();
        self.by_sample_name.extend(sample_names.into_iter().map(|sample_name| (sample_name, index)));
        self.families.push(Family { name, help, kind, series: Vec::new() });
        Some(index)
    }

    fn name_of(&self, record: &MetricsRecord, metric: &Metric) -> String {
        let mut name: String = family_name(record.name(), metric.name());
        if self.total_suffix && metric.value.is_counter() && !name.ends_with("_total") {
            name.push_str("_total");
        }
        name
    }

    #[cold]
    fn report(&mut self, record: &MetricsRecord, metric: &Metric) {
        let taken: String =
            if has_le_twice(record, metric) { "le".to_owned() } else { self.name_of(record, metric) };
        self.collisions.push(Collision {
            record: record.name().to_owned(),
            name: metric.name().to_owned(),
            taken,
        });
    }
}

/// Whether two records feed the same families in the same order.
fn same_shape(left: &MetricsRecord, right: &MetricsRecord) -> bool {
    let alike = |(left, right): (&Metric, &Metric)| {
        left.info.same_name(&right.info) && Kind::of(&left.value) == Kind::of(&right.value)
    };
    left.info.same_name(&right.info)
        && left.metrics.len() == right.metrics.len()
        && left.metrics.iter().zip(&right.metrics).all(alike)
}

/// A histogram's buckets need the label `le` for themselves.
#[inline]
fn has_le_twice(record: &MetricsRecord, metric: &Metric) -> bool {
    Kind::of(&metric.value) == Kind::Histogram
        && record.tags.iter().any(|tag| tag.name().len() == 2 && label_name(tag.name()) == "le")
}
