use std::hash::Hash;

use foldhash::HashMap;

use crate::spare_room::SpareRoom;

/// Things that are under way, counted by the time `T` at which they began. In a change, a count may be negative.
#[derive(Clone, Default)]
pub(crate) struct Starts<T>(Option<Box<Counts<T>>>);

/// No time is in both parts.
#[derive(Clone, Default)]
struct Counts<T> {
    /// Most users and apps have one time at most, which needs no table. The place is free while its count is 0.
    first: (T, i64),
    others: HashMap<T, i64>,
}

impl<T: Copy + Default + Ord + Hash> Starts<T> {
    pub(crate) fn shift(&mut self, since: T, step: i64) {
        let Counts { first, others } = &mut **self.0.get_or_insert_default();
        let is_first = if first.1 == 0 { !others.contains_key(&since) } else { first.0 == since };
        if is_first {
            *first = (since, first.1.wrapping_add(step));
            return;
        }
        let count = others.entry(since).or_default();
        *count = count.wrapping_add(step);
        if *count == 0 {
            others.remove(&since);
            others.free_spare_room();
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, i64)> {
        self.0.iter().flat_map(|counts| {
            let first = Some(counts.first).filter(|&(_, count)| count != 0);
            first.into_iter().chain(counts.others.iter().map(|(&since, &count)| (since, count)))
        })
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
            counts.first.1 = 0;
            counts.others.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Starts;

    #[test]
    fn a_time_ends_where_it_began_though_the_first_place_has_come_free() {
        let mut starts = Starts::default();
        for (since, step) in [(1, 1), (2, 1), (1, -1), (2, -1), (3, 2), (0, 1), (3, -1)] {
            starts.shift(since, step);
        }
        let mut left: Vec<_> = starts.iter().collect();
        left.sort_unstable();
        assert_eq!(left, [(0, 1), (3, 1)]);
    }
}
