//! Each queue's rolled-up totals, which the getters read.

use std::sync::Arc;

use super::info::{CLUSTER, QueueId};
use crate::figures::Figures;

/// By queue. Boxed, so that a vacant place costs little.
#[derive(Default)]
pub(super) struct Totals(Vec<Option<Box<QueueTotals>>>);

#[derive(Default)]
struct QueueTotals {
    parent: QueueId,
    default: Figures,
    labelled: Vec<(Arc<str>, Figures)>,
}

impl Totals {
    /// Makes room for a queue, unless it has totals already.
    pub(super) fn open(&mut self, queue: QueueId, parent: QueueId) {
        if self.0.len() <= queue {
            self.0.resize_with(queue + 1, || None);
        }
        self.0[queue].get_or_insert_with(|| Box::new(QueueTotals { parent, ..QueueTotals::default() }));
    }

    /// Back to nothing. Its ancestors keep what it has counted.
    pub(super) fn reset(&mut self, queue: QueueId) {
        if let Some(totals) = &mut self.0[queue] {
            **totals = QueueTotals { parent: totals.parent, ..QueueTotals::default() };
        }
    }

    pub(super) fn forget(&mut self, queue: QueueId) {
        self.0[queue] = None;
    }

    /// Adds a change to its queue and, as far as it rolls up, to that queue's ancestors.
    #[inline]
    pub(super) fn add(&mut self, queue: QueueId, partition: &Arc<str>, change: &Figures) {
        if partition.is_empty() && change.is_built_in_usage() {
            self.walk_up(queue, |totals| totals.default.add_built_in_usage(change));
        } else {
            self.add_any(queue, partition, change);
        }
    }

    /// Out of line, so that the loop for the common change makes no call.
    #[inline(never)]
    fn add_any(&mut self, queue: QueueId, partition: &Arc<str>, change: &Figures) {
        self.walk_up(queue, |totals| totals.open(partition).add_rolling(change));
        if let Some(totals) = self.0[queue].as_mut().filter(|_| queue != CLUSTER) {
            totals.open(partition).add_local(change);
        }
    }

    #[inline(always)]
    fn walk_up(&mut self, mut queue: QueueId, visit: impl Fn(&mut QueueTotals)) {
        while queue != CLUSTER
            && let Some(totals) = &mut self.0[queue]
        {
            queue = totals.parent;
            visit(totals);
        }
    }

    #[inline]
    pub(super) fn get(&self, queue: QueueId, partition: &str) -> Option<&Figures> {
        let totals = self.0[queue].as_ref()?;
        if partition.is_empty() {
            return Some(&totals.default);
        }
        totals.labelled.iter().find(|(label, _)| **label == *partition).map(|(_, figures)| figures)
    }

    /// A queue's totals in each partition.
    pub(super) fn partitions(&self, queue: QueueId) -> impl Iterator<Item = &Figures> {
        self.0[queue].iter().flat_map(|totals| {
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
