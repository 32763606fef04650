//! The label text of each record, escaped once for all its series.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::names::label_name;
use super::{Collision, push_label_value};
use crate::{MetricsRecord, MetricsTag};

/// Hadoop leaves this tag out: its value is a JSON map that changes all the time.
const IGNORED_TAG: &str = "NumOpenConnectionsPerUser";

/// For each tag of a record, its label's name, or `None` if it is left out.
pub(super) type Spellings = Vec<Option<String>>;

#[derive(Default)]
pub(super) struct LabelSets {
    /// Every record's `{name="value",..} `, one after another.
    text: String,
    /// For each sum of the hashes of a set's labels, the first record that had it.
    first_with: HashMap<u64, usize>,
}

/// One record's labels.
#[derive(Clone, Copy)]
pub(super) struct LabelSet {
    start: usize,
    end: usize,
    /// An earlier record that may have the same labels, in any order.
    pub(super) twin: Option<usize>,
}

impl LabelSets {
    /// Only records of one `kin` can be twins.
    pub(super) fn add(
        &mut self,
        index: usize,
        record: &MetricsRecord,
        spellings: &Spellings,
        kin: &str,
    ) -> LabelSet {
        let start = self.text.len();
        let mut fingerprint = self.first_with.hasher().hash_one(kin);
        for (tag, name) in record.tags.iter().zip(spellings) {
            if let (Some(name), Some(value)) = (name, tag.value()) {
                self.text.push(if self.text.len() == start { '{' } else { ',' });
                let label_start = self.text.len();
                self.text.push_str(name);
                self.text.push_str("=\"");
                push_label_value(&mut self.text, value);
                self.text.push('"');
                // To Prometheus an empty label is no label.
                if !value.is_empty() {
                    let hash = self.first_with.hasher().hash_one(&self.text[label_start..]);
                    fingerprint = fingerprint.wrapping_add(hash);
                }
            }
        }
        self.text.push_str(if self.text.len() == start { " " } else { "} " });
        let first = *self.first_with.entry(fingerprint).or_insert(index);
        LabelSet { start, end: self.text.len(), twin: (first != index).then_some(first) }
    }

    /// The labels in braces, if there are any, and a space.
    #[inline]
    pub(super) fn text(&self, set: LabelSet) -> &str {
        &self.text[set.start..set.end]
    }
}

/// A record's labels as Prometheus compares them.
pub(super) fn identity<'a>(record: &'a MetricsRecord, spellings: &'a Spellings) -> Vec<(&'a str, &'a str)> {
    let names = spellings.iter().map(Option::as_deref);
    let labels = names
        .zip(&record.tags)
        .filter_map(|(name, tag)| Some((name?, tag.value().filter(|it| !it.is_empty())?)));
    let mut labels: Vec<(&str, &str)> = labels.collect();
    labels.sort_unstable();
    labels
}

pub(super) fn spell(record: &MetricsRecord, collisions: &mut Vec<Collision>) -> Spellings {
    let mut spellings: Spellings = Vec::with_capacity(record.tags.len());
    for tag in record.tags.iter().map(MetricsTag::name) {
        let name: String = label_name(tag);
        let taken: bool = spellings.iter().any(|earlier| earlier.as_ref() == Some(&name));
        if taken {
            collisions.push(Collision {
                record: record.name().to_owned(),
                name: tag.to_owned(),
                taken: name.clone(),
            });
        }
        spellings.push((!taken && tag != IGNORED_TAG).then_some(name));
    }
    spellings
}
