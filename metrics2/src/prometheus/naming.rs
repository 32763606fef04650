//! Hadoop's naming: sorts the metrics of records into families, one record at a time, and finds the collisions.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;

use super::collision::Collision;
use super::names::family_name;
use super::top_users;
use crate::families::{Families, FamilyId, Kind, LabelSetId, label_name};
use crate::{Metric, MetricsRecord};

/// Hadoop leaves this tag out: its value is a JSON map that changes all the time.
const IGNORED_TAG: &str = "NumOpenConnectionsPerUser";

/// A few shapes may take turns, as those of a queue, its partitions and its users do.
const RECENT_SHAPES: usize = 16;

/// For each family's name, the metric that gave it that name.
pub(super) type Holders = HashMap<String, String>;

/// Each metric's family, unless its name is taken.
type Targets = Rc<[Option<FamilyId>]>;

pub(super) struct Naming<'a> {
    families: &'a mut Families,
    total_suffix: bool,
    former_holders: &'a Holders,
    holders: Holders,
    collisions: BTreeSet<Collision>,
    shapes: VecDeque<Rc<Shape>>,
    /// For each set of labels as Prometheus compares them, the families that have a series with it.
    taken: HashTable<Taken>,
}

/// What records with the same names of tags and metrics have in common, worked out once.
struct Shape {
    example: MetricsRecord,
    /// Each tag's name as a label, or `None` if it is left out.
    labels: Vec<Option<String>>,
    targets: Targets,
}

struct Taken {
    labels: LabelSetId,
    by_first_record: Targets,
    /// Made only if a second record has these labels, which is rare.
    by_all_records: Option<Box<HashSet<FamilyId>>>,
}

impl<'a> Naming<'a> {
    pub(super) fn new(families: &'a mut Families, total_suffix: bool, former_holders: &'a Holders) -> Self {
        Self {
            families,
            total_suffix,
            former_holders,
            holders: Holders::default(),
            collisions: BTreeSet::new(),
            shapes: VecDeque::new(),
            taken: HashTable::new(),
        }
    }

    pub(super) fn add(&mut self, record: &MetricsRecord) {
        match top_users::with_labels(record) {
            Some(records) => {
                for record in records {
                    self.add_series(&record);
                }
            }
            None => self.add_series(record),
        }
    }

    pub(super) fn finish(self) -> (Vec<Collision>, Holders) {
        self.families.comment_at_top(self.collisions.iter().map(Collision::to_string));
        (self.collisions.into_iter().collect(), self.holders)
    }

    fn add_series(&mut self, record: &MetricsRecord) {
        let shape = self.shape_of(record);
        let set_tags = shape
            .labels
            .iter()
            .zip(&record.tags)
            .filter_map(|(name, tag)| Some((name.as_deref()?, tag.value()?)));
        let labels = self.families.add_labels(set_tags);
        let targets = record
            .metrics
            .iter()
            .zip(&*shape.targets)
            .filter_map(|(metric, target)| Some((metric, (*target)?)));

        let sets = self.families.labels();
        let fingerprint = sets.fingerprint(labels);
        let Some(taken) = self.taken.find_mut(fingerprint, |taken| sets.are_same(taken.labels, labels))
        else {
            let taken = Taken { labels, by_first_record: Rc::clone(&shape.targets), by_all_records: None };
            self.taken.insert_unique(fingerprint, taken, |taken| sets.fingerprint(taken.labels));
            for (metric, family) in targets {
                self.families.push(family, labels, &metric.value);
            }
            return;
        };
        let fed = taken
            .by_all_records
            .get_or_insert_with(|| Box::new(taken.by_first_record.iter().flatten().copied().collect()));
        for (metric, family) in targets {
            if fed.insert(family) {
                self.families.push(family, labels, &metric.value);
            } else {
                let name = name_of(record, metric, self.total_suffix);
                self.collisions.insert(Collision::new(record.name(), metric.name(), name));
            }
        }
    }

    fn shape_of(&mut self, record: &MetricsRecord) -> Rc<Shape> {
        if let Some(recent) = self.shapes.iter().find(|shape| same_shape(&shape.example, record)) {
            return Rc::clone(recent);
        }
        let shape = Rc::new(Shape {
            example: record.clone(),
            labels: self.labels_of(record),
            targets: self.targets_of(record),
        });
        self.shapes.truncate(RECENT_SHAPES - 1);
        self.shapes.push_front(Rc::clone(&shape));
        shape
    }

    fn labels_of(&mut self, record: &MetricsRecord) -> Vec<Option<String>> {
        let mut labels = Vec::with_capacity(record.tags.len());
        for tag in &record.tags {
            let name = Some(label_name(tag.name()));
            let is_taken = labels.contains(&name);
            if is_taken {
                self.collisions.insert(Collision::new(record.name(), tag.name(), label_name(tag.name())));
            }
            labels.push(name.filter(|_| !is_taken && tag.name() != IGNORED_TAG));
        }
        labels
    }

    fn targets_of(&mut self, record: &MetricsRecord) -> Targets {
        let has_le = record.tags.iter().any(|tag| label_name(tag.name()) == "le");
        let mut fed = HashSet::default();
        let target_of = |metric: &Metric| {
            let (name, kind) = (name_of(record, metric, self.total_suffix), Kind::of(&metric.value));
            let family = if self.is_held_by_another(&name, record, metric) {
                None
            } else {
                self.families.family(&name, kind, metric.info.description())
            };
            // A histogram's buckets need the label `le` for themselves.
            let lacks_le = has_le && kind == Kind::Histogram;
            let family = family.filter(|&family| !lacks_le && fed.insert(family));
            if family.is_some() {
                self.holders.entry(name).or_insert_with(|| metric.name().to_owned());
            } else {
                let taken = if lacks_le { "le".to_owned() } else { name };
                self.collisions.insert(Collision::new(record.name(), metric.name(), taken));
            }
            family
        };
        record.metrics.iter().map(target_of).collect()
    }

    /// Whether another metric of the record had this name last time. It keeps it, wherever it stands in the record.
    fn is_held_by_another(&self, name: &str, record: &MetricsRecord, metric: &Metric) -> bool {
        let Some(holder) = self.former_holders.get(name).filter(|&holder| holder != metric.name()) else {
            return false;
        };
        record
            .metrics
            .iter()
            .any(|other| other.name() == holder && name_of(record, other, self.total_suffix) == name)
    }
}

fn name_of(record: &MetricsRecord, metric: &Metric, total_suffix: bool) -> String {
    let mut name = family_name(record.name(), metric.name());
    if total_suffix && metric.value.is_counter() && !name.ends_with("_total") {
        name.push_str("_total");
    }
    name
}

/// Whether two records have the same tags, and feed the same families in the same order.
fn same_shape(left: &MetricsRecord, right: &MetricsRecord) -> bool {
    let alike = |(left, right): (&Metric, &Metric)| {
        left.info.same_name(&right.info) && Kind::of(&left.value) == Kind::of(&right.value)
    };
    left.metrics.len() == right.metrics.len()
        && left.tags.len() == right.tags.len()
        && left.info.same_name(&right.info)
        && left.tags.iter().zip(&right.tags).all(|(left, right)| left.info.same_name(&right.info))
        && left.metrics.iter().zip(&right.metrics).all(alike)
}
