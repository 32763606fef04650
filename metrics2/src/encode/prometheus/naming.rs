//! Hadoop's naming: sorts the metrics of records into families, one record at a time, and finds the collisions.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Collision;
use super::repeats::{TakenLabels, Targets};
use crate::encode::families::{Families, Kind, LabelId, label_name, verbatim_label_name, with_legal_start};
use crate::record::{Metric, MetricValue, MetricsInfo, MetricsRecord, MetricsTag, capitalized};

/// Hadoop leaves this tag out: its value is a JSON map that changes all the time.
const IGNORED_TAG: &str = "NumOpenConnectionsPerUser";

/// A few shapes may take turns, as those of a queue, its partitions and its users do.
const RECENT_SHAPES: usize = 16;

/// For each family's name, the metric that gave it that name.
pub(super) type NameOwners = HashMap<String, String>;

/// The families of one collection, while its records are being added.
pub(crate) struct HadoopNaming {
    families: Families,
    is_conventional: bool,
    former_owners: Arc<NameOwners>,
    owners: NameOwners,
    collisions: BTreeSet<Collision>,
    shapes: VecDeque<RecordShape>,
    /// Those of the record in hand.
    label_ids: Vec<LabelId>,
    taken: TakenLabels,
}

/// What records with the same names of tags and metrics have in common, worked out once.
struct RecordShape {
    example: MetricsRecord,
    /// Each tag as a label, or `None` if it is left out.
    labels: Vec<Option<TagLabel>>,
    /// A family for each metric, and then one for each of `special`.
    targets: Arc<Targets>,
    special: Vec<SpecialSeries>,
}

/// A series whose value is among the readings of the metric at this position.
#[derive(Clone, Copy)]
enum SpecialSeries {
    Scraped(usize),
    Conventional(usize),
}

impl SpecialSeries {
    fn all_of(record: &MetricsRecord, is_conventional: bool) -> Vec<Self> {
        let readings =
            || record.metrics.iter().enumerate().filter_map(|(at, it)| Some((at, it.info.readings()?)));
        let further = readings().filter(|(_, readings)| is_conventional && readings.conventional.is_some());
        readings()
            .map(|(at, _)| Self::Scraped(at))
            .chain(further.map(|(at, _)| Self::Conventional(at)))
            .collect()
    }

    /// The metric that names it, and its value unless it is left out.
    fn read(self, record: &MetricsRecord, is_conventional: bool) -> (&Metric, Option<&MetricValue>) {
        let (Self::Scraped(position) | Self::Conventional(position)) = self;
        let metric = &record.metrics[position];
        match (self, metric.info.readings()) {
            (Self::Scraped(_), None) => (metric, Some(&metric.value)),
            (Self::Scraped(_), Some(readings)) => {
                (metric, readings.scraped.as_ref().or((!is_conventional).then_some(&metric.value)))
            }
            (Self::Conventional(_), readings) => readings
                .and_then(|readings| readings.conventional.as_ref())
                .map_or((metric, None), |further| (further, Some(&further.value))),
        }
    }
}

struct TagLabel {
    name: String,
    /// Its value in the last record, which neighbours mostly share.
    last: Option<(Arc<str>, LabelId)>,
}

impl TagLabel {
    fn id_of(&mut self, value: &Arc<str>, families: &mut Families) -> LabelId {
        match &self.last {
            Some((last, id)) if Arc::ptr_eq(last, value) => *id,
            _ => self.last.insert((Arc::clone(value), families.label(&self.name, value))).1,
        }
    }
}

impl HadoopNaming {
    pub(super) fn new(families: Families, is_conventional: bool, former_owners: Arc<NameOwners>) -> Self {
        Self {
            families,
            is_conventional,
            former_owners,
            owners: NameOwners::default(),
            collisions: BTreeSet::new(),
            shapes: VecDeque::new(),
            label_ids: Vec::new(),
            taken: TakenLabels::default(),
        }
    }

    pub(crate) fn add(&mut self, record: &MetricsRecord) {
        match top_users_with_labels(record) {
            Some(records) => {
                for record in records {
                    self.add_series(&record);
                }
            }
            None => self.add_series(record),
        }
    }

    pub(super) fn finish(mut self) -> (Families, Vec<Collision>, NameOwners) {
        self.families.comment_at_top(self.collisions.iter().map(Collision::to_string));
        (self.families, self.collisions.into_iter().collect(), self.owners)
    }

    fn add_series(&mut self, record: &MetricsRecord) {
        let position = self.shape_of(record);
        let shape = &mut self.shapes[position];
        self.label_ids.clear();
        for (label, tag) in shape.labels.iter_mut().zip(&record.tags) {
            if let (Some(label), Some(value)) = (label, &tag.value) {
                self.label_ids.push(label.id_of(value, &mut self.families));
            }
        }
        let labels = self.families.add_labels(&self.label_ids);
        let (plain, special) = shape.targets.families.split_at(record.metrics.len());
        let plain = record
            .metrics
            .iter()
            .zip(plain)
            .filter_map(|(metric, family)| Some((metric, &metric.value, (*family)?)));
        let special = shape.special.iter().zip(special).filter_map(|(series, family)| {
            let (metric, value) = series.read(record, self.is_conventional);
            Some((metric, value?, (*family)?))
        });
        let Some(fed) = self.taken.claim(labels, &shape.targets, self.families.labels()) else {
            return plain
                .chain(special)
                .for_each(|(_, value, family)| self.families.push(family, labels, value));
        };
        for (metric, value, family) in plain.chain(special) {
            if fed.insert(family) {
                self.families.push(family, labels, value);
            } else {
                let name = name_of(record, metric, self.is_conventional);
                self.collisions.insert(Collision::new(record.name(), metric.name(), name));
            }
        }
    }

    /// The position of the record's shape, which is added unless it is a recent one.
    fn shape_of(&mut self, record: &MetricsRecord) -> usize {
        self.shapes.iter().position(|shape| same_shape(&shape.example, record)).unwrap_or_else(|| {
            let special = SpecialSeries::all_of(record, self.is_conventional);
            let shape = RecordShape {
                example: record.clone(),
                labels: self.labels_of(record),
                targets: self.targets_of(record, &special),
                special,
            };
            self.shapes.truncate(RECENT_SHAPES - 1);
            self.shapes.push_front(shape);
            0
        })
    }

    fn labels_of(&mut self, record: &MetricsRecord) -> Vec<Option<TagLabel>> {
        let mut labels: Vec<Option<TagLabel>> = Vec::with_capacity(record.tags.len());
        for tag in &record.tags {
            let name = label_of(tag);
            let is_taken = labels.iter().flatten().any(|earlier| earlier.name == name);
            if is_taken {
                self.collisions.insert(Collision::new(record.name(), tag.name(), name.clone()));
            }
            labels.push((!is_taken && tag.name() != IGNORED_TAG).then_some(TagLabel { name, last: None }));
        }
        labels
    }

    fn targets_of(&mut self, record: &MetricsRecord, special: &[SpecialSeries]) -> Arc<Targets> {
        let has_le = record.tags.iter().any(|tag| label_of(tag) == "le");
        let mut fed = HashSet::default();
        let is_conventional = self.is_conventional;
        let mut target_of = |metric: &Metric, kind: Kind| {
            let name = name_of(record, metric, is_conventional);
            let family = if self.is_held_by_another(&name, record, metric) {
                None
            } else {
                self.families.family(&name, kind, metric.info.description())
            };
            // A histogram's buckets need the label `le` for themselves.
            let lacks_le = has_le && kind == Kind::Histogram;
            let family = family.filter(|&family| !lacks_le && fed.insert(family));
            if let Some(family) = family {
                self.families.set_unit(family, metric.info.unit());
                self.owners.entry(name).or_insert_with(|| metric.name().to_owned());
            } else {
                let taken = if lacks_le { "le".to_owned() } else { name };
                self.collisions.insert(Collision::new(record.name(), metric.name(), taken));
            }
            family
        };
        let mut families: Vec<_> =
            record.metrics.iter().map(|it| target_of(it, Kind::of(&it.value))).collect();
        for &series in special {
            let family = match (series, series.read(record, is_conventional).0) {
                (SpecialSeries::Scraped(position), _) => families[position].take(),
                (_, metric) if Kind::of(&metric.value) == Kind::Histogram => target_of(metric, Kind::Summary),
                (_, metric) => target_of(metric, Kind::of(&metric.value)),
            };
            families.push(family);
        }
        Arc::new(Targets::new(families))
    }

    /// Whether another metric of the record had this name last time. It keeps it, wherever it stands in the record.
    fn is_held_by_another(&self, name: &str, record: &MetricsRecord, metric: &Metric) -> bool {
        let Some(owner) = self.former_owners.get(name).filter(|&owner| owner != metric.name()) else {
            return false;
        };
        record
            .metrics
            .iter()
            .any(|other| other.name() == owner && name_of(record, other, self.is_conventional) == name)
    }
}

fn name_of(record: &MetricsRecord, metric: &Metric, is_conventional: bool) -> String {
    let mut name = if metric.info.options().verbatim {
        verbatim_name(metric.name())
    } else {
        family_name(record.name(), metric.name())
    };
    if is_conventional && metric.value.is_counter() && !name.ends_with("_total") {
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

/// Splits before a capital that follows no capital, or that precedes a small letter; joins the words with `_`.
pub(super) fn family_name(record: &str, metric: &str) -> String {
    let letters: Vec<char> = capitalized(record).chars().chain(capitalized(metric).chars()).collect();
    let mut name = String::with_capacity(letters.len() + 8);
    for (index, letter) in letters.iter().enumerate() {
        let starts_word = index > 0
            && letter.is_ascii_uppercase()
            && (!letters[index - 1].is_ascii_uppercase()
                || letters.get(index + 1).is_some_and(char::is_ascii_lowercase));
        if (starts_word || !letter.is_ascii_alphanumeric()) && !name.ends_with('_') {
            name.push('_');
        }
        if letter.is_ascii_alphanumeric() {
            name.push(letter.to_ascii_lowercase());
        }
    }
    with_legal_start(name)
}

/// A name from another library changes only where Prometheus does not allow it.
fn verbatim_name(metric: &str) -> String {
    with_legal_start(metric.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != ':', "_"))
}

fn label_of(tag: &MetricsTag) -> String {
    if tag.info.options().verbatim { verbatim_label_name(tag.name()) } else { label_name(tag.name()) }
}

const RECORD_PREFIX: &str = "NNTopUserOpCounts";

/// The NameNode's top-user record names its metrics `op=list.user=alice.count`. Hadoop makes labels of those keys.
///
/// A record for each metric, if this is the top-user record.
fn top_users_with_labels(record: &MetricsRecord) -> Option<impl Iterator<Item = MetricsRecord>> {
    record
        .name()
        .starts_with(RECORD_PREFIX)
        .then(|| record.metrics.iter().map(|metric| labelled(record, metric)))
}

fn labelled(record: &MetricsRecord, metric: &Metric) -> MetricsRecord {
    let (mut tags, mut metric) = (record.tags.clone(), metric.clone());
    if let Some((keys, figure)) = metric.name().strip_prefix("op=").and_then(|rest| rest.rsplit_once('.')) {
        let (op, user) = keys.split_once(".user=").map_or((keys, None), |(op, user)| (op, Some(user)));
        tags.push(MetricsTag { info: "op".into(), value: Some(op.into()) });
        tags.push(MetricsTag { info: "user".into(), value: user.map(Into::into) });
        metric.info = MetricsInfo::new(figure, metric.info.description());
    }
    MetricsRecord { info: record.info.clone(), timestamp: record.timestamp, tags, metrics: vec![metric] }
}
