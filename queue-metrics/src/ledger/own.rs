//! What has been entered at one queue, before any roll-up.

use std::sync::Arc;

use foldhash::HashMap;

use super::QueueId;
use crate::figures::Figures;

/// Running attempts, counted by their start in milliseconds. In a change, a count may be negative.
#[derive(Default)]
pub(super) struct Starts(Option<Box<HashMap<u64, i64>>>);

impl Starts {
    pub(super) fn shift(&mut self, since: u64, step: i64) {
        let counts = self.0.get_or_insert_default();
        let count = counts.entry(since).or_default();
        *count += step;
        if *count == 0 {
            counts.remove(&since);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, i64)> {
        self.0.iter().flat_map(|counts| counts.iter()).map(|(&since, &count)| (since, count))
    }

    pub(super) fn clear(&mut self) {
        if let Some(counts) = &mut self.0 {
            counts.clear();
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) queue: QueueId,
    pub(super) partition: Arc<str>,
    /// Left by a removed child, and so not part of what YuniKorn counts for this queue alone.
    pub(super) inherited: bool,
}

pub(super) struct OwnFigures {
    pub(super) place: Place,
    pub(super) figures: Figures,
    pub(super) starts: Starts,
}

/// A queue's or a user's shares, in the order of their places.
#[derive(Default)]
pub(super) struct OwnList(Vec<OwnFigures>);

impl OwnList {
    /// Adds the figures that roll up, and returns the share.
    pub(super) fn add(&mut self, place: &Place, figures: &Figures, starts: &Starts) -> &mut OwnFigures {
        let position = self.0.binary_search_by(|share| share.place.cmp(place)).unwrap_or_else(|position| {
            // Most users have one share, where a `Vec` would make room for four.
            self.0.reserve_exact(usize::from(self.0.is_empty()));
            self.0.insert(
                position,
                OwnFigures { place: place.clone(), figures: Figures::default(), starts: Starts::default() },
            );
            position
        });
        let share = &mut self.0[position];
        share.figures.add_rolling(figures);
        for (since, count) in starts.iter() {
            share.starts.shift(since, count);
        }
        share
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &OwnFigures> {
        self.0.iter()
    }

    /// Removes and returns the shares at `queue`.
    pub(super) fn take(&mut self, queue: QueueId) -> Vec<OwnFigures> {
        let start = self.0.partition_point(|share| share.place.queue < queue);
        let end = self.0.partition_point(|share| share.place.queue <= queue);
        self.0.drain(start..end).collect()
    }

    /// Adds a removed queue's shares to those that `heir` has inherited.
    pub(super) fn inherit(&mut self, heir: QueueId, shares: Vec<OwnFigures>) {
        for OwnFigures { place, figures, .. } in shares {
            self.add(&Place { queue: heir, inherited: true, ..place }, &figures, &Starts::default());
        }
    }

    pub(super) fn hold_nothing(&self) -> bool {
        self.iter().all(|share| share.figures.holds_nothing() && share.starts.iter().next().is_none())
    }
}
