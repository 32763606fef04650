//! Sets of labels. Each distinct label is kept once, however many sets have it.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::RandomState;
use hashbrown::HashTable;

/// Sets are numbered in the order in which they were added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LabelSetId(pub(crate) usize);

/// The same for the same name and value.
pub(crate) type LabelId = u32;

#[derive(Debug, Default)]
pub(crate) struct LabelSets {
    /// Every label's name and value, one after another.
    text: String,
    labels: Vec<Label>,
    by_text: HashTable<LabelId>,
    hasher: RandomState,
    /// Every set's labels, one set after another.
    members: Vec<LabelId>,
    set_ends: Vec<usize>,
}

#[derive(Debug)]
struct Label {
    name: Range<usize>,
    value_end: usize,
}

impl Label {
    #[inline]
    fn in_text<'a>(&self, text: &'a str) -> (&'a str, &'a str) {
        (&text[self.name.clone()], &text[self.name.end..self.value_end])
    }
}

impl LabelSets {
    pub(super) fn add(&mut self, labels: &[LabelId]) -> LabelSetId {
        self.members.extend(labels);
        self.set_ends.push(self.members.len());
        LabelSetId(self.set_ends.len() - 1)
    }

    pub(super) fn intern(&mut self, label: (&str, &str)) -> LabelId {
        let Self { text, labels, by_text, hasher, .. } = self;
        let hash = hasher.hash_one(label);
        if let Some(&known) = by_text.find(hash, |&id| labels[id as usize].in_text(text) == label) {
            return known;
        }
        let (id, start) = (labels.len() as LabelId, text.len());
        text.extend([label.0, label.1]);
        labels.push(Label { name: start..start + label.0.len(), value_end: text.len() });
        by_text.insert_unique(hash, id, |&id| hasher.hash_one(labels[id as usize].in_text(text)));
        id
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = LabelSetId> + use<> {
        (0..self.set_ends.len()).map(LabelSetId)
    }

    /// The name and value of each distinct label, in the order of their ids.
    #[cfg(any(feature = "http", feature = "otlp"))]
    pub(crate) fn distinct(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|label| label.in_text(&self.text))
    }

    pub(crate) fn members(&self, set: LabelSetId) -> &[LabelId] {
        &self.members[self.range(set)]
    }

    /// Each name with its value, in the order in which they were given.
    pub(crate) fn get(&self, set: LabelSetId) -> impl Iterator<Item = (&str, &str)> {
        self.members(set).iter().map(|&id| self.label(id))
    }

    /// Whether Prometheus takes two sets for one. Order does not count, and to it an empty label is no label.
    pub(crate) fn are_same(&self, left: LabelSetId, right: LabelSetId) -> bool {
        let is_within =
            |part, whole| self.counted(part).all(|id| self.counted(whole).any(|other| other == id));
        is_within(left, right) && is_within(right, left)
    }

    /// Equal for sets that [are the same](Self::are_same).
    pub(crate) fn fingerprint(&self, set: LabelSetId) -> u64 {
        self.counted(set).map(|id| self.hasher.hash_one(id)).fold(0, u64::wrapping_add)
    }

    fn counted(&self, set: LabelSetId) -> impl Iterator<Item = LabelId> {
        let has_value =
            |&id: &LabelId| self.labels[id as usize].value_end > self.labels[id as usize].name.end;
        self.members(set).iter().copied().filter(has_value)
    }

    #[inline]
    fn label(&self, id: LabelId) -> (&str, &str) {
        self.labels[id as usize].in_text(&self.text)
    }

    fn range(&self, set: LabelSetId) -> Range<usize> {
        set.0.checked_sub(1).map_or(0, |before| self.set_ends[before])..self.set_ends[set.0]
    }
}

/// A tag's name in lower case, with `_` for whatever Prometheus does not allow.
pub(crate) fn label_name(tag: &str) -> String {
    let mut name = verbatim_label_name(tag);
    name.make_ascii_lowercase();
    name
}

/// The same in the tag's own letter case.
pub(crate) fn verbatim_label_name(tag: &str) -> String {
    let spell = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let mut name: String = tag.chars().map(spell).collect();
    // Prometheus reserves names that start with two underscores.
    let underscores = name.len() - name.trim_start_matches('_').len();
    name.drain(..underscores.saturating_sub(1));
    with_legal_start(name)
}

pub(crate) fn with_legal_start(mut name: String) -> String {
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert(0, '_');
    }
    name
}
