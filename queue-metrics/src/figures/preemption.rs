//! What preemption has taken, and is about to take.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::sum::{Sum, sum_of_fields};
use crate::Resource;
use crate::resource::{BYTES_PER_MB, MILLICORES_PER_VCORE};

#[derive(Clone, Debug, Default)]
pub(crate) struct Preemption {
    /// In any partition, and so kept with the default one.
    pub(crate) anywhere: Losses,
    /// In this partition. Only a tracked allocation knows where it was.
    pub(crate) in_partition: Losses,
    /// Marked for preemption and not yet released. Only YuniKorn shows it.
    pub(crate) preempting: Resource,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Losses {
    pub(crate) containers: u64,
    pub(crate) amounts: Sums<1>,
    /// Amounts times the seconds that they had run.
    pub(crate) work: Sums<1000>,
}

/// Resources that only add up, in `1 / SCALE` of their unit. Bytes times milliseconds need 128 bits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sums<const SCALE: u128> {
    bytes: u128,
    millicores: u128,
    custom: ByType,
}

type ByType = BTreeMap<Arc<str>, u128>;

sum_of_fields!(Preemption: anywhere, in_partition, preempting);
sum_of_fields!(Losses: containers, amounts, work);
sum_of_fields!(Sums<1>: bytes, millicores, custom);
sum_of_fields!(Sums<1000>: bytes, millicores, custom);

impl Losses {
    /// Counts containers that come to `total`, and had run for `ran_for`.
    pub(crate) fn count(&mut self, containers: u64, total: &Resource, ran_for: Duration) {
        self.containers.add(&containers);
        self.amounts.add_resource(total, 1);
        self.work.add_resource(total, ran_for.as_millis());
    }
}

impl Sum for ByType {
    fn add(&mut self, change: &Self) {
        for (name, amount) in change {
            self.entry(Arc::clone(name)).or_default().add(amount);
        }
    }

    fn clear(&mut self) {
        for sum in self.values_mut() {
            sum.clear();
        }
    }
}

impl<const SCALE: u128> Sums<SCALE> {
    /// A negative amount adds nothing: these are counters.
    fn add_resource(&mut self, resource: &Resource, multiplier: u128) {
        let wide = |amount: i64| u128::try_from(amount).unwrap_or(0).saturating_mul(multiplier);
        self.bytes.add(&wide(resource.memory_bytes()));
        self.millicores.add(&wide(resource.millicores()));
        for (name, amount) in resource.entries() {
            self.custom.entry(Arc::clone(name)).or_default().add(&wide(*amount));
        }
    }

    pub(crate) fn memory_mb(&self) -> u64 {
        Self::whole(self.bytes / BYTES_PER_MB as u128)
    }

    pub(crate) fn vcores(&self) -> u64 {
        Self::whole(self.millicores / MILLICORES_PER_VCORE as u128)
    }

    /// `None` for a type that was never counted.
    pub(crate) fn custom(&self, name: &str) -> Option<u64> {
        self.custom.get(name).copied().map(Self::whole)
    }

    fn whole(sum: u128) -> u64 {
        u64::try_from(sum / SCALE).unwrap_or(u64::MAX)
    }
}
