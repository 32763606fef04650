//! The figures that need a clock. A tree has them only with `timing`.

use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;

use super::sum::{Sum, sum_of_fields};
use super::wide::TimedChanges;
use crate::model::SpareRoom;

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) allocations: TimedChanges,
    /// From submission to the first run. They are kept with the default partition.
    pub(crate) app_waits: Waits,
    /// From a request to each container's allocation, in the request's partition.
    pub(crate) container_waits: Waits,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Waits {
    count: u64,
    millis: u128,
    /// The waits in each bucket; one past the end has none. A user has no buckets, since users are many.
    buckets: Vec<u64>,
}

sum_of_fields!(Timing: allocations, app_waits, container_waits);
sum_of_fields!(Waits: count, millis, buckets);

impl Waits {
    pub(crate) fn add_to_mean(&mut self, wait: Duration, count: u64) {
        self.count.add(&count);
        self.millis.add(&wait.as_millis().saturating_mul(count.into()));
    }

    pub(crate) fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        self.buckets.resize(self.buckets.len().max(bucket + 1), 0);
        self.buckets[bucket].add(&count);
    }

    /// `None` before the first wait.
    pub(crate) fn mean(&self) -> Option<Duration> {
        let millis = self.millis.checked_div(self.count.into())?;
        Some(Duration::from_millis(millis.try_into().unwrap_or(u64::MAX)))
    }

    pub(crate) fn total_seconds(&self) -> f64 {
        self.millis as f64 / 1000.0
    }

    /// The waits in each bucket, and then zeros without end.
    pub(crate) fn buckets(&self) -> impl Iterator<Item = u64> {
        self.buckets.iter().copied().chain(std::iter::repeat(0))
    }
}

impl Sum for Vec<u64> {
    fn add(&mut self, change: &Self) {
        self.resize(self.len().max(change.len()), 0);
        for (sum, count) in self.iter_mut().zip(change) {
            sum.add(count);
        }
    }

    fn clear(&mut self) {
        Vec::clear(self);
    }
}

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
