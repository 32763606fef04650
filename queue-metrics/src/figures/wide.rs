//! Resources in 128 bits, which is what bytes times milliseconds need.

use serde::{Deserialize, Serialize};

use super::sum::{Sum, sum_of_fields};
use crate::model::{
    BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, Moment, Resource, Sign,
    TypeName, VCORES, built_in_type_like,
};

/// Resources that only add up, in `1 / SCALE` of their unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sums<const SCALE: u128> {
    bytes: u128,
    millicores: u128,
    custom: ByType<u128>,
}

/// The sum of each change to an amount times the moment of that change.
///
/// The amount's integral over time is the amount times now, less this. So it needs no update while nothing changes,
/// and rolls up like any sum.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TimedChanges {
    bytes: i128,
    millicores: i128,
    custom: ByType<i128>,
}

/// Resources times the seconds for which they were allocated. The whole numbers stop at `u64::MAX`, and
/// [`hours`](Self::hours) goes on.
///
/// ```
/// use std::time::Duration;
/// use metrics2::{ManualClock, MetricsSystem};
/// use queue_metrics::{Containers, QueueTree, Resource};
///
/// let clock = ManualClock::new();
/// let tree = QueueTree::builder().register(&MetricsSystem::with_clock("Test", clock.clone()))?;
/// let queue = tree.queue("root.ml")?;
/// queue.allocate_resources("alice", &Containers::each(2, Resource::new(1024, 1).with("gpu", 4)));
/// clock.advance(Duration::from_secs(1800));
/// let used = queue.resource_seconds();
/// assert_eq!((used.hours("gpu"), used.get("gpu"), used.get("vcores")), (4.0, 14_400, 3600));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ResourceSeconds(pub(crate) Sums<1000>);

/// Sorted by name. Every user's cell has one with a type or two, where a `BTreeMap` would make room for eleven.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ByType<N>(Vec<(TypeName, N)>);

sum_of_fields!(TimedChanges: bytes, millicores, custom);
sum_of_fields!(Sums<1>: bytes, millicores, custom);
sum_of_fields!(Sums<1000>: bytes, millicores, custom);

impl<N: Copy + Default> ByType<N> {
    fn get(&self, name: &str) -> Option<N> {
        self.0.iter().find(|(own, _)| **own == *name).map(|&(_, sum)| sum)
    }

    #[inline(never)]
    fn entry(&mut self, name: &TypeName) -> &mut N {
        let position = self.0.binary_search_by(|(own, _)| own.cmp(name)).unwrap_or_else(|position| {
            self.0.reserve_exact(1);
            self.0.insert(position, (name.clone(), N::default()));
            position
        });
        &mut self.0[position].1
    }
}

impl<N: Sum + Copy + Default> ByType<N> {
    /// Adds what `widen` makes of each custom amount.
    #[inline(never)]
    fn add_each(&mut self, resource: &Resource, widen: impl Fn(i64) -> N) {
        for (position, (name, amount)) in resource.entries().iter().enumerate() {
            // A sum mostly has the very types of what is added to it, and then none needs to be looked for.
            match self.0.get_mut(position) {
                Some((own, sum)) if own == name => sum.add(&widen(*amount)),
                _ => self.entry(name).add(&widen(*amount)),
            }
        }
    }
}

impl<N: Sum + Copy + Default> Sum for ByType<N> {
    fn add(&mut self, change: &Self) {
        for (name, amount) in &change.0 {
            self.entry(name).add(amount);
        }
    }

    fn clear(&mut self) {
        for (_, sum) in &mut self.0 {
            sum.clear();
        }
    }
}

impl<const SCALE: u128> Sums<SCALE> {
    /// A negative amount adds nothing: these are counters.
    pub(super) fn add_resource(&mut self, resource: &Resource, multiplier: u128) {
        let wide = |amount: i64| u128::try_from(amount).unwrap_or(0).saturating_mul(multiplier);
        self.bytes.add(&wide(resource.memory_bytes()));
        self.millicores.add(&wide(resource.millicores()));
        self.custom.add_each(resource, wide);
    }

    pub(crate) fn times(mut self, count: u64) -> Self {
        for sum in [&mut self.bytes, &mut self.millicores]
            .into_iter()
            .chain(self.custom.0.iter_mut().map(|(_, sum)| sum))
        {
            *sum = sum.saturating_mul(count.into());
        }
        self
    }

    pub(crate) fn memory_mb(&self) -> u64 {
        Self::whole(self.bytes / BYTES_PER_MB as u128)
    }

    pub(crate) fn vcores(&self) -> u64 {
        Self::whole(self.millicores / MILLICORES_PER_VCORE as u128)
    }

    /// For a metric, which must go on rising where a `u64` stops.
    pub(crate) fn wide_memory_mb(&self) -> u128 {
        self.bytes / BYTES_PER_MB as u128 / SCALE
    }

    pub(crate) fn wide_vcores(&self) -> u128 {
        self.millicores / MILLICORES_PER_VCORE as u128 / SCALE
    }

    /// `None` for a type that was never counted.
    pub(crate) fn wide_custom(&self, name: &str) -> Option<u128> {
        self.custom.get(name).map(|sum| sum / SCALE)
    }

    fn whole(sum: u128) -> u64 {
        u64::try_from(sum / SCALE).unwrap_or(u64::MAX)
    }
}

impl TimedChanges {
    /// Notes that the amount changed by `size` times `multiplier`.
    #[inline(always)]
    pub(crate) fn note(&mut self, size: &Resource, multiplier: i64, at: Moment) {
        // The first product wraps in 64 bits, as the amount does.
        let timed = move |amount: i64| i128::from(amount.wrapping_mul(multiplier)) * i128::from(at.millis());
        self.bytes.add(&timed(size.memory_bytes()));
        self.millicores.add(&timed(size.millicores()));
        if size.has_custom() {
            self.custom.add_each(size, timed);
        }
    }

    pub(crate) fn shift(&mut self, other: &Self, sign: Sign) {
        let signed = |sum: i128| sum.wrapping_mul(sign.step().into());
        self.bytes.add(&signed(other.bytes));
        self.millicores.add(&signed(other.millicores));
        for (name, sum) in &other.custom.0 {
            self.custom.entry(name).add(&signed(*sum));
        }
    }

    /// Takes out the types that are below zero.
    pub(crate) fn take_deficit(&mut self) -> Self {
        let take = |sum: &mut i128| std::mem::replace(sum, (*sum).max(0)).min(0);
        let custom = self.custom.0.iter_mut().map(|(name, sum)| (name.clone(), take(sum))).collect();
        Self { bytes: take(&mut self.bytes), millicores: take(&mut self.millicores), custom: ByType(custom) }
    }

    pub(crate) fn is_zero(&self) -> bool {
        (self.bytes, self.millicores) == (0, 0) && self.custom.0.iter().all(|&(_, sum)| sum == 0)
    }

    /// The integral up to `now` of an amount that has come to `held`. It is 0 where releases have outrun allocations.
    pub(crate) fn integral(&self, held: &Resource, now: Moment) -> ResourceSeconds {
        let integral = |amount: i64, changes: i128| {
            u128::try_from((i128::from(amount) * i128::from(now.millis())).wrapping_sub(changes)).unwrap_or(0)
        };
        let of_type = |(name, changes): &(TypeName, i128)| {
            (name.clone(), integral(held.get_exact_name(name), *changes))
        };
        ResourceSeconds(Sums {
            bytes: integral(held.memory_bytes(), self.bytes),
            millicores: integral(held.millicores(), self.millicores),
            custom: ByType(self.custom.0.iter().map(of_type).collect()),
        })
    }
}

impl ResourceSeconds {
    /// Whole MB-seconds.
    pub fn memory_mb(&self) -> u64 {
        self.0.memory_mb()
    }

    /// Whole vcore-seconds.
    pub fn vcores(&self) -> u64 {
        self.0.vcores()
    }

    /// The whole unit-seconds of a type, by the name that [`Resource::get`] knows it by.
    pub fn get(&self, name: &str) -> u64 {
        let (sum, unit) = self.in_finest_unit(name);
        Sums::<1000>::whole(sum / unit as u128)
    }

    /// Each custom type that was ever allocated, by name, with its whole unit-seconds.
    pub fn custom(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.custom.0.iter().map(|(name, sum)| (&**name, Sums::<1000>::whole(*sum)))
    }

    /// The unit-hours of a type, by the name that [`Resource::get`] knows it by.
    pub fn hours(&self, name: &str) -> f64 {
        let (sum, unit) = self.in_finest_unit(name);
        sum as f64 / unit as f64 / 3_600_000.0
    }

    pub(crate) fn is_zero(&self) -> bool {
        (self.0.bytes, self.0.millicores) == (0, 0) && self.0.custom.0.iter().all(|&(_, sum)| sum == 0)
    }

    /// Also how many of that unit make the named one.
    fn in_finest_unit(&self, name: &str) -> (u128, i64) {
        let Sums { bytes, millicores, custom } = &self.0;
        match built_in_type_like(name).filter(|_| custom.get(name).is_none()).unwrap_or(name) {
            MEMORY_MB => (*bytes, BYTES_PER_MB),
            VCORES => (*millicores, MILLICORES_PER_VCORE),
            MEMORY_BYTES => (*bytes, 1),
            MILLICORES => (*millicores, 1),
            _ => (custom.get(name).unwrap_or(0), 1),
        }
    }
}
