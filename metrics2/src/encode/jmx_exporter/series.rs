//! Adds series to families, and refuses the repeats that would make Prometheus drop a scrape.

use std::ops::Range;

use hashbrown::HashTable;

use super::spelling::safe_label_name;
use crate::encode::families::{Families, FamilyId, LabelSetId};
use crate::record::MetricValue;

/// Names and values as a bean or a rule gives them, in one buffer that is used again.
#[derive(Default, PartialEq)]
pub(super) struct RawLabels {
    text: String,
    /// Where each label's name ends, and where its value does.
    ends: Vec<(usize, usize)>,
}

impl RawLabels {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    pub(super) fn push(&mut self, name: impl FnOnce(&mut String), value: impl FnOnce(&mut String)) {
        name(&mut self.text);
        let name_end = self.text.len();
        value(&mut self.text);
        self.ends.push((name_end, self.text.len()));
    }

    /// Takes back the last label if its name or its value is empty.
    pub(super) fn drop_last_if_empty(&mut self) {
        let start = self.ends.iter().nth_back(1).map_or(0, |&(_, end)| end);
        if self.ends.pop_if(|&mut (name_end, end)| name_end == start || end == name_end).is_some() {
            self.text.truncate(start);
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ends.iter().scan(0, |start, &(name_end, end)| {
            Some((&self.text[std::mem::replace(start, end)..name_end], &self.text[name_end..end]))
        })
    }
}

pub(super) struct SeriesAdder<'a> {
    pub(super) families: &'a mut Families,
    lowercase_label_names: bool,
    /// The labels of the last series, which the next one mostly shares.
    last_labels: RawLabels,
    /// Their set, and its position in `taken`.
    last: Option<(LabelSetId, usize)>,
    /// One for each set of labels, as Prometheus compares them.
    taken: Vec<TakenSeries>,
    by_fingerprint: HashTable<usize>,
}

struct TakenSeries {
    fingerprint: u64,
    labels: LabelSetId,
    /// The numbers of the families that have a series with these labels, sorted. Families are numbered as they
    /// are met, so those of one bean make few ranges.
    families: Vec<Range<usize>>,
}

impl<'a> SeriesAdder<'a> {
    pub(super) fn new(families: &'a mut Families, lowercase_label_names: bool) -> Self {
        let (last_labels, taken, by_fingerprint) = Default::default();
        Self { families, lowercase_label_names, last_labels, last: None, taken, by_fingerprint }
    }

    /// False, with nothing added, if the family has a series with these labels.
    pub(super) fn add(&mut self, family: FamilyId, labels: &RawLabels, value: &MetricValue) -> bool {
        let (set, position) = match self.last {
            Some(last) if self.last_labels == *labels => last,
            _ => self.begin_set(labels),
        };
        let is_new = self.taken[position].claim(family.number());
        if is_new {
            self.families.push(family, set, value);
        }
        is_new
    }

    fn begin_set(&mut self, labels: &RawLabels) -> (LabelSetId, usize) {
        let (mut names, mut ids) = (Vec::new(), Vec::new());
        for (name, value) in labels.iter() {
            let name = safe_label_name(name, self.lowercase_label_names);
            if !names.contains(&name) {
                ids.push(self.families.label(&name, value));
                names.push(name);
            }
        }
        let set = self.families.add_labels(&ids);
        let (sets, taken) = (self.families.labels(), &mut self.taken);
        let fingerprint = sets.fingerprint(set);
        let is_same =
            |&own: &usize| taken[own].fingerprint == fingerprint && sets.are_same(taken[own].labels, set);
        let entry = self.by_fingerprint.entry(fingerprint, is_same, |&own| taken[own].fingerprint);
        let position = *entry.or_insert(taken.len()).get();
        if position == taken.len() {
            taken.push(TakenSeries { fingerprint, labels: set, families: Vec::with_capacity(1) });
        }
        self.last_labels.text.clone_from(&labels.text);
        self.last_labels.ends.clone_from(&labels.ends);
        *self.last.insert((set, position))
    }
}

impl TakenSeries {
    fn claim(&mut self, family: usize) -> bool {
        let after = self.families.partition_point(|range| range.start <= family);
        match after.checked_sub(1).map(|position| &mut self.families[position]) {
            Some(range) if range.contains(&family) => return false,
            Some(range) if range.end == family => range.end += 1,
            _ => self.families.insert(after, family..family + 1),
        }
        true
    }
}
