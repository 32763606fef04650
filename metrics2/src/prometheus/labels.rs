//! The label text of each record, escaped once for all its series.

use foldhash::HashMap;

use super::names::label_name;
use super::{Collision, push_label_value};
use crate::{MetricsRecord, MetricsTag};

/// Hadoop leaves this tag out: its value is a JSON map that changes all the time.
const IGNORED_TAG: &str = "NumOpenConnectionsPerUser";

#[derive(Default)]
pub(super) struct LabelSets<'a> {
    /// Every record's `{name="value",..} `, one after another.
    text: String,
    /// How the tags of the last record are spelled. The next record mostly has the same ones.
    spellings: Vec<(&'a str, Option<String>)>,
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

impl<'a> LabelSets<'a> {
    pub(super) fn add(
        &mut self,
        index: usize,
        record: &'a MetricsRecord,
        collisions: &mut Vec<Collision>,
    ) -> LabelSet {
        if !self.spellings.iter().map(|(tag, _)| *tag).eq(record.tags.iter().map(MetricsTag::name)) {
            self.spellings = spell(record, collisions);
        }
        let start: usize = self.text.len();
        let mut fingerprint: u64 = 0;
        for (tag, (_, name)) in record.tags.iter().zip(&self.spellings) {
            if let (Some(name), Some(value)) = (name, tag.value()) {
                self.text.push(if self.text.len() == start { '{' } else { ',' });
                let label_start: usize = self.text.len();
                self.text.push_str(name);
                self.text.push_str("=\"");
                push_label_value(&mut self.text, value);
                self.text.push('"');
                // To Prometheus an empty label is no label.
                if !value.is_empty() {
                    let hash: u64 =
                        std::hash::BuildHasher::hash_one(self.first_with.hasher(), &self.text[label_start..]);
                    fingerprint = fingerprint.wrapping_add(hash);
                }
            }
        }
        self.text.push_str(if self.text.len() == start { " " } else { "} " });
        let first: usize = *self.first_with.entry(fingerprint).or_insert(index);
        LabelSet { start, end: self.text.len(), twin: (first != index).then_some(first) }
    }

    /// The labels in braces, if there are any, and a space.
    #[inline]
    pub(super) fn text(&self, set: LabelSet) -> &str {
        &self.text[set.start..set.end]
    }
}

/// A record's labels as Prometheus compares them.
pub(super) fn identity(record: &MetricsRecord) -> Vec<(String, &str)> {
    let names = spell(record, &mut Vec::new()).into_iter().map(|(_, name)| name);
    let labels = names
        .zip(&record.tags)
        .filter_map(|(name, tag)| Some((name?, tag.value().filter(|it| !it.is_empty())?)));
    let mut labels: Vec<(String, &str)> = labels.collect();
    labels.sort_unstable();
    labels
}

/// Each tag with its label's name, or `None` if it is left out.
fn spell<'a>(record: &'a MetricsRecord, collisions: &mut Vec<Collision>) -> Vec<(&'a str, Option<String>)> {
    let mut spellings: Vec<(&str, Option<String>)> = Vec::with_capacity(record.tags.len());
    for tag in record.tags.iter().map(MetricsTag::name) {
        let name: String = label_name(tag);
        let taken: bool = spellings.iter().any(|(_, earlier)| earlier.as_ref() == Some(&name));
        if taken {
            collisions.push(Collision {
                record: record.name().to_owned(),
                name: tag.to_owned(),
                taken: name.clone(),
            });
        }
        spellings.push((tag, (!taken && tag != IGNORED_TAG).then_some(name)));
    }
    spellings
}
