//! Each queue's rolled-up totals, which the getters read.

use std::sync::Arc;

use super::info::QueueId;
use crate::figures::Figures;

/// By queue.
#[derive(Default)]
pub(super) struct Totals(Vec<Place>);

#[derive(Default)]
struct Place {
    /// Outside the box, so that a walk up the tree need not wait for each level's figures.
    parent: QueueId,
    /// Boxed, so that a vacant place costs little.
    totals: Option<Box<QueueTotals>>,
}

#[derive(Default)]
#[repr(align(64))]
struct QueueTotals {
    default: Figures,
    labelled: Vec<(Arc<str>, Figures)>,
}

impl Totals {
    /// Makes room for a queue, unless it has totals already.
    pub(super) fn open(&mut self, queue: QueueId, parent: QueueId) {
        if self.0.len() <= queue {
            self.0.resize_with(queue + 1, Place::default);
        }
        self.0[queue].parent = parent;
        self.0[queue].totals.get_or_insert_default();
    }

    /// Back to nothing. Its ancestors keep what it has counted.
    pub(super) fn reset(&mut self, queue: QueueId) {
        if let Some(totals) = &mut self.0[queue].totals {
            **totals = QueueTotals::default();
        }
    }

    pub(super) fn forget(&mut self, queue: QueueId) {
        self.0[queue] = Place::default();
    }

    /// Adds a change to its queue and, as far as it rolls up, to that queue's ancestors. The cluster has no totals.
    #[inline]
    pub(super) fn add(&mut self, queue: QueueId, partition: &Arc<str>, change: &Figures) {
        if let Some(totals) = &mut self.0[queue].totals {
            totals.open(partition).add_local(change);
        }
        let mut next = queue;
        while let Place { parent, totals: Some(totals) } = &mut self.0[next] {
            totals.open(partition).add_rolling(change);
            next = *parent;
        }
    }

    #[inline]
    pub(super) fn get(&self, queue: QueueId, partition: &str) -> Option<&Figures> {
        let totals = self.0[queue].totals.as_ref()?;
        if partition.is_empty() {
            return Some(&totals.default);
        }
        totals.labelled.iter().find(|(label, _)| **label == *partition).map(|(_, figures)| figures)
    }

    /// A queue's totals in each partition.
    pub(super) fn partitions(&self, queue: QueueId) -> impl Iterator<Item = &Figures> {
        self.0[queue].totals.iter().flat_map(|totals| {
            std::iter::once(&totals.default).chain(totals.labelled.iter().map(|(_, figures)| figures))
        })
    }
}

impl QueueTotals {
    #[inline]
    fn open(&mut self, partition: &Arc<str>) -> &mut Figures {
        if partition.is_empty() { &mut self.default } else { self.open_labelled(partition) }
    }

    fn open_labelled(&mut self, partition: &Arc<str>) -> &mut Figures {
        let position = self.labelled.iter().position(|(label, _)| label == partition).unwrap_or_else(|| {
            self.labelled.push((Arc::clone(partition), Figures::default()));
            self.labelled.len() - 1
        });
        &mut self.labelled[position].1
    }
}
