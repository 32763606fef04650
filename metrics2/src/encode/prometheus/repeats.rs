//! Finds the records that would give a family the same labels twice, which Prometheus refuses.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::encode::families::{FamilyId, LabelSetId, LabelSets};

/// Where the metrics of a record go.
pub(super) struct Targets {
    /// Each metric's family, unless its name is taken.
    pub(super) families: Vec<Option<FamilyId>>,
    /// Covers their numbers. Families are numbered as they are met, so two kinds of record seldom overlap.
    span: Range<usize>,
}

impl Targets {
    pub(super) fn new(families: Vec<Option<FamilyId>>) -> Self {
        let numbers = || families.iter().flatten().map(|family| family.number());
        let span = numbers().min().unwrap_or(0)..numbers().max().map_or(0, |last| last + 1);
        Self { families, span }
    }
}

/// For each set of labels as Prometheus compares them, the families that have a series with it.
#[derive(Default)]
pub(super) struct TakenLabels(HashTable<Taken>);

/// The records that have one set of labels.
struct Taken {
    fingerprint: u64,
    labels: LabelSetId,
    first: Arc<Targets>,
    /// A queue's plain record and that of its default partition are such a pair, so it allocates nothing.
    second: Option<Arc<Targets>>,
    later: Option<Box<Later>>,
}

/// Made when a record has the labels and does not fit in as the second.
struct Later {
    /// Covers every family that the records feed.
    span: Range<usize>,
    /// Those families, listed only once two records' spans overlap, which is rare.
    fed: HashSet<FamilyId>,
    unlisted: Vec<Arc<Targets>>,
}

impl TakenLabels {
    /// Notes a record. `None` if it surely repeats no series; else the families that have its labels already, to
    /// which the caller adds the record's own.
    pub(super) fn claim(
        &mut self,
        labels: LabelSetId,
        targets: &Arc<Targets>,
        sets: &LabelSets,
    ) -> Option<&mut HashSet<FamilyId>> {
        let fingerprint = sets.fingerprint(labels);
        let is_same = |taken: &Taken| taken.fingerprint == fingerprint && sets.are_same(taken.labels, labels);
        let taken = match self.0.entry(fingerprint, is_same, |taken| taken.fingerprint) {
            Entry::Occupied(taken) => taken.into_mut(),
            Entry::Vacant(place) => {
                place.insert(Taken {
                    fingerprint,
                    labels,
                    first: Arc::clone(targets),
                    second: None,
                    later: None,
                });
                return None;
            }
        };
        if taken.second.is_none() && taken.later.is_none() && !overlap(&taken.first.span, &targets.span) {
            taken.second = Some(Arc::clone(targets));
            return None;
        }
        let later = taken.later.get_or_insert_with(|| {
            let unlisted: Vec<_> = std::iter::once(&taken.first).chain(&taken.second).cloned().collect();
            let span = unlisted.iter().fold(taken.first.span.clone(), |span, own| covering(&span, &own.span));
            Box::new(Later { span, unlisted, fed: HashSet::default() })
        });
        let overlaps = overlap(&later.span, &targets.span);
        later.span = covering(&later.span, &targets.span);
        if !overlaps {
            later.unlisted.push(Arc::clone(targets));
            return None;
        }
        for earlier in later.unlisted.drain(..) {
            later.fed.extend(earlier.families.iter().flatten());
        }
        Some(&mut later.fed)
    }
}

fn overlap(left: &Range<usize>, right: &Range<usize>) -> bool {
    left.start < right.end && right.start < left.end
}

fn covering(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.min(right.start)..left.end.max(right.end)
}
