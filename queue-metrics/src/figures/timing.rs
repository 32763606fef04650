//! The figures that need a clock. A tree has them only with `timing`.

use std::time::Duration;

use super::sum::{Sum, sum_of_fields};
use super::wide::TimedChanges;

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
