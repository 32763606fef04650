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
        self.0.iter().flat_map(|counts| counts.iter().map(|(&since, &count)| (since, count)))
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
