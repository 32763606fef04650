//! Figures grouped as Prometheus groups them: a family for each name, and in it a series for each set of labels.
//!
//! A *naming* fills [`Families`], and a *writer* such as [`prometheus::Text`](crate::prometheus::Text) reads them.
//! They keep numbers and not text, in a few bytes a series.
//!
//! ```
//! use metrics2::MetricValue;
//! use metrics2::families::{Families, Kind};
//!
//! let mut families = Families::new();
//! if let Some(jobs) = families.family("jobs_waiting", Kind::Gauge, "Jobs that wait.") {
//!     families.add(jobs, [("queue", "batch")], &MetricValue::GaugeLong(3));
//! }
//! let text = metrics2::prometheus::Text::new(families).to_string();
//! assert!(text.ends_with("jobs_waiting{queue=\"batch\"} 3\n"));
//! ```

mod column;
mod labels;

use foldhash::{HashMap, HashSet};

use self::column::Column;
pub(crate) use self::column::{ColumnCursor, Value};
pub(crate) use self::labels::{
    LabelId, LabelSetId, LabelSets, label_name, verbatim_label_name, with_legal_start,
};
use crate::record::{MetricValue, Unit};

/// What the series of a family are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Totals that only rise.
    Counter,
    /// Figures that rise and fall.
    Gauge,
    /// Samples counted in buckets.
    Histogram,
    /// Numbers of which nothing more is said.
    Untyped,
    /// The count and sum of samples. Each series is a histogram, whose buckets are not written.
    Summary,
}

impl Kind {
    #[inline]
    pub(crate) fn of(value: &MetricValue) -> Self {
        match value {
            MetricValue::CounterInt(_) | MetricValue::CounterLong(_) | MetricValue::CounterDouble(_) => {
                Self::Counter
            }
            MetricValue::Histogram(_) => Self::Histogram,
            _ => Self::Gauge,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
            Self::Untyped => "untyped",
            Self::Summary => "summary",
        }
    }

    fn has_samples(self) -> bool {
        matches!(self, Self::Histogram | Self::Summary)
    }

    /// The endings of the names that a family of this kind takes.
    fn endings(self) -> &'static [&'static str] {
        match self {
            Self::Histogram => &["", "_bucket", "_sum", "_count"],
            Self::Summary => &["", "_sum", "_count"],
            _ => &[""],
        }
    }
}

/// One family of a [`Families`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FamilyId(usize);

impl FamilyId {
    pub(crate) fn number(self) -> usize {
        self.0
    }
}

/// Families in the order in which they were made.
#[derive(Debug, Default)]
pub struct Families {
    families: Vec<PackedFamily>,
    /// The family that writes samples of this name.
    by_sample_name: HashMap<String, FamilyId>,
    labels: LabelSets,
    /// Each with the number of families before it.
    comments: Vec<(usize, String)>,
    /// `None` for all.
    wanted: Option<HashSet<String>>,
}

#[derive(Debug)]
pub(crate) struct PackedFamily {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) help: String,
    pub(crate) unit: Option<Unit>,
    is_wanted: bool,
    pub(crate) column: Column,
}

impl Families {
    /// No families yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only the series of the families that have one of these names, or a sample of that name.
    #[cfg(feature = "http")]
    pub(crate) fn only(names: impl IntoIterator<Item = String>) -> Self {
        Self { wanted: Some(names.into_iter().collect()), ..Self::default() }
    }

    /// The family of this name and kind, made if it is new. One that gets no series is not written.
    ///
    /// `None` if Prometheus does not allow the name, or if another family has it or one that a histogram needs.
    pub fn family(&mut self, name: &str, kind: Kind, help: &str) -> Option<FamilyId> {
        if let Some(&id) = self.by_sample_name.get(name) {
            return (self.families[id.0].kind == kind && self.families[id.0].name == name).then_some(id);
        }
        let sample_names: Vec<String> = kind.endings().iter().map(|ending| [name, ending].concat()).collect();
        if !is_legal_name(name) || sample_names.iter().any(|name| self.by_sample_name.contains_key(name)) {
            return None;
        }
        let id = FamilyId(self.families.len());
        // OpenMetrics calls a family of counters by this name.
        let short_name = name.strip_suffix("_total").filter(|_| kind == Kind::Counter);
        let mut names = sample_names.iter().map(String::as_str).chain(short_name);
        let is_wanted = self.wanted.as_ref().is_none_or(|wanted| names.any(|name| wanted.contains(name)));
        self.by_sample_name.extend(sample_names.into_iter().map(|name| (name, id)));
        self.families.push(PackedFamily {
            name: name.to_owned(),
            kind,
            help: help.to_owned(),
            unit: None,
            is_wanted,
            column: Column::default(),
        });
        Some(id)
    }

    /// Adds a series. The caller must not give one family the same labels twice.
    ///
    /// A label's name is spelled as Prometheus needs it, and its value may be any text. A histogram in a family of
    /// numbers, or a number in a family of histograms, is left out.
    pub fn add<'a>(
        &mut self,
        family: FamilyId,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        value: &MetricValue,
    ) {
        let fits = |family: &PackedFamily| family.kind.has_samples() == Kind::of(value).has_samples();
        if self.families.get(family.0).is_some_and(|family| family.is_wanted && fits(family)) {
            let labels: Vec<_> =
                labels.into_iter().map(|(name, value)| self.label(&label_name(name), value)).collect();
            let labels = self.add_labels(&labels);
            self.push(family, labels, value);
        }
    }

    /// Adds a line for people, which stands before the next family that is made.
    pub fn add_comment(&mut self, text: impl Into<String>) {
        self.comments.push((self.families.len(), text.into()));
    }

    /// A family keeps the first unit that it is given.
    pub(crate) fn set_unit(&mut self, family: FamilyId, unit: Option<Unit>) {
        let own = &mut self.families[family.0].unit;
        *own = own.or(unit);
    }

    /// Puts comments before all else.
    pub(crate) fn comment_at_top(&mut self, texts: impl Iterator<Item = String>) {
        self.comments.splice(..0, texts.map(|text| (0, text)));
    }

    /// `name` must come from [`label_name`].
    pub(crate) fn label(&mut self, name: &str, value: &str) -> LabelId {
        self.labels.intern((name, value))
    }

    /// For a naming that gives many series one set of labels.
    pub(crate) fn add_labels(&mut self, labels: &[LabelId]) -> LabelSetId {
        self.labels.add(labels)
    }

    /// `labels` must be the latest set.
    #[inline]
    pub(crate) fn push(&mut self, family: FamilyId, labels: LabelSetId, value: &MetricValue) {
        let family = &mut self.families[family.0];
        if family.is_wanted {
            family.column.push(labels, value);
        }
    }

    pub(crate) fn get(&self, position: usize) -> Option<&PackedFamily> {
        self.families.get(position)
    }

    /// Those that have a series.
    #[cfg(any(feature = "http", feature = "otlp", feature = "prometheus-client-0_26"))]
    pub(crate) fn filled(&self) -> impl Iterator<Item = &PackedFamily> {
        self.families.iter().filter(|family| !family.column.is_empty())
    }

    /// A counter's name without `_total`, unless another family has that name.
    #[cfg(any(feature = "otlp", feature = "prometheus-client-0_26"))]
    pub(crate) fn short_name<'a>(&self, family: &'a PackedFamily) -> &'a str {
        let is_free = |name: &&str| family.kind == Kind::Counter && !self.by_sample_name.contains_key(*name);
        family.name.strip_suffix("_total").filter(is_free).unwrap_or(&family.name)
    }

    #[cfg(feature = "http")]
    pub(crate) fn has_comments(&self) -> bool {
        !self.comments.is_empty()
    }

    pub(crate) fn labels(&self) -> &LabelSets {
        &self.labels
    }

    /// The comments before the family at `position`, which may be one past the last.
    pub(crate) fn comments_before(&self, position: usize) -> impl Iterator<Item = &str> {
        let first = self.comments.partition_point(|&(own, _)| own < position);
        self.comments[first..]
            .iter()
            .take_while(move |&&(own, _)| own == position)
            .map(|(_, text)| text.as_str())
    }
}

/// The number that the text shows: 0.1, where a cast would give 0.10000000149.
#[cfg(any(feature = "otlp", feature = "prometheus-client-0_26"))]
pub(crate) fn widened(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(number.into())
}

fn is_legal_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':'))
}
