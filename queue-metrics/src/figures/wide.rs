//! Resources in 128 bits, which is what bytes times milliseconds need.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::sum::{Sum, sum_of_fields};
use crate::Resource;
use crate::resource::{BYTES_PER_MB, MILLICORES_PER_VCORE};

/// Resources that only add up, in `1 / SCALE` of their unit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sums<const SCALE: u128> {
    bytes: u128,
    millicores: u128,
    custom: ByType<u128>,
}

type ByType<N> = BTreeMap<Arc<str>, N>;

sum_of_fields!(Sums<1>: bytes, millicores, custom);
sum_of_fields!(Sums<1000>: bytes, millicores, custom);

impl<N: Sum + Default> Sum for ByType<N> {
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
    pub(super) fn add_resource(&mut self, resource: &Resource, multiplier: u128) {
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
