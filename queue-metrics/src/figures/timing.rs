//! The figures that need a clock. A tree without `timing` has none.

use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sum::{Sum, sum_of_fields};
use super::wide::TimedChanges;
use crate::model::{Moment, SpareRoom};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub(crate) allocations: TimedChanges,
    /// From submission to the first run. They are kept with the default partition.
    pub(crate) app_waits: Waits,
    /// From a request to each container's allocation, in the request's partition.
    pub(crate) container_waits: Waits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
        self.add_millis_to_mean(wait.as_millis().try_into().unwrap_or(u64::MAX), count);
    }

    #[inline]
    pub(crate) fn add_millis_to_mean(&mut self, millis: u64, count: u64) {
        self.count.add(&count);
        self.millis.add(&(u128::from(millis) * u128::from(count)));
    }

    #[inline]
    pub(crate) fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if self.buckets.len() <= bucket {
            self.buckets.resize(bucket + 1, 0);
        }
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

#[derive(Clone, Default)]
struct Counts<T> {
    /// One time that is not among the `others`, or a free place if its count is 0. A request is mostly served in many
    /// steps, and those then need no hashing.
    first: (T, i64),
    others: HashMap<T, i64>,
}

impl<T: Copy + Ord + Hash> Counts<T> {
    #[inline(never)]
    fn shift_other(&mut self, since: T, step: i64) {
        if self.first.1 == 0 {
            self.first = (since, step.wrapping_add(self.others.remove(&since).unwrap_or(0)));
        } else {
            let count = self.others.entry(since).or_default();
            *count = count.wrapping_add(step);
            if *count == 0 {
                self.others.remove(&since);
            }
        }
        self.others.free_spare_room();
    }
}

impl<T: Copy + Default + Ord + Hash> Starts<T> {
    #[inline]
    pub(crate) fn shift(&mut self, since: T, step: i64) {
        match &mut **self.0.get_or_insert_default() {
            Counts { first: (time, count), .. } if *time == since => count.add(&step),
            counts => counts.shift_other(since, step),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, i64)> {
        self.0.iter().flat_map(|counts| {
            let others = counts.others.iter().map(|(&since, &count)| (since, count));
            others.chain([counts.first]).filter(|&(_, count)| count != 0)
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

impl Serialize for Starts<Moment> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Vec::from_iter(self.iter()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Starts<Moment> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut starts = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|(since, count)| starts.shift(since, count));
        Ok(starts)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::Starts;

    /// Every sequence of six steps up or down at three times.
    #[test]
    fn starts_agree_with_a_map() {
        for sequence in 0..6_u32.pow(6) {
            let (mut starts, mut expected) = (Starts::default(), BTreeMap::new());
            for choice in (0..6).map(|place| sequence / 6_u32.pow(place) % 6) {
                let (since, step) = (choice / 2, if choice % 2 == 0 { 1 } else { -1 });
                starts.shift(since, step);
                *expected.entry(since).or_default() += step;
            }
            let mut found: Vec<_> = starts.iter().collect();
            found.sort_unstable();
            assert!(
                found.into_iter().eq(expected.into_iter().filter(|&(_, count)| count != 0)),
                "{sequence}"
            );
        }
    }
}
