use std::hash::Hash;

use foldhash::HashMap;

use crate::spare_room::SpareRoom;

/// Things that are under way, counted by the time `T` at which they began. In a change, a count may be negative.
#[derive(Clone, Default)]
pub(crate) struct Starts<T>(Option<Box<HashMap<T, i64>>>);

impl<T: Copy + Ord + Hash> Starts<T> {
    pub(crate) fn shift(&mut self, since: T, step: i64) {
        let counts = self.0.get_or_insert_default();
        let count = counts.entry(since).or_default();
        *count = count.wrapping_add(step);
        if *count == 0 {
            counts.remove(&since);
            counts.free_spare_room();
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, i64)> {
        self.0.iter().flat_map(|counts| counts.iter()).map(|(&since, &count)| (since, count))
    }

    pub(crate) fn earliest(&self) -> Option<T> {
        self.iter().map(|(since, _)| since).min()
    }

    pub(crate) fn add(&mut self, change: &Self) {
        for (since, count) in change.iter() {
            self.shift(since, count);
        }
    }

    pub(crate) fn clear(&mut self) {
        if let Some(counts) = &mut self.0 {
            counts.clear();
        }
    }
}
