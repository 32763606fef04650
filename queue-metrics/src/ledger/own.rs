//! What has been entered at one queue, before any roll-up.

use std::sync::Arc;

use crate::figures::{Figures, Starts};
use crate::timeline::Moment;

/// A queue's or a user's figures in one partition.
#[derive(Clone)]
pub(super) struct OwnFigures {
    pub(super) partition: Arc<str>,
    pub(super) origin: Origin,
    pub(super) figures: Figures,
    pub(super) starts: Starts<u64>,
    pub(super) waiting: Starts<Moment>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    WrittenHere,
    /// Left by a removed child.
    Inherited,
}

/// By partition, then origin.
#[derive(Clone, Default)]
pub(super) struct OwnList(Vec<OwnFigures>);

impl OwnList {
    /// The figures of a partition and origin, made if need be.
    pub(super) fn open(&mut self, partition: &Arc<str>, origin: Origin) -> &mut OwnFigures {
        let found = self.0.binary_search_by(|own| (&own.partition, own.origin).cmp(&(partition, origin)));
        let position = found.unwrap_or_else(|position| {
            // Most have one or two, where a `Vec` would make room for four.
            self.0.reserve_exact(1);
            let (partition, figures) = (Arc::clone(partition), Figures::default());
            let (starts, waiting) = Default::default();
            self.0.insert(position, OwnFigures { partition, origin, figures, starts, waiting });
            position
        });
        &mut self.0[position]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &OwnFigures> {
        self.0.iter()
    }

    /// Adds what a removed child has counted.
    pub(super) fn inherit(&mut self, child: &Self) {
        for own in child.iter() {
            self.open(&own.partition, Origin::Inherited).figures.add_rolling(&own.figures);
        }
    }
}
