//! What preemption has taken, and is about to take.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use metrics2::{Metrics, MetricsInfo, MutableMetric, RecordBuilder};

use super::sum::{Sum, sum_of_fields};
use crate::Resource;
use crate::resource::{BYTES_PER_MB, MILLICORES_PER_VCORE};

#[derive(Clone, Debug, Default, Metrics)]
#[metric("Memory preempted so far, in MB.", counter, method = aggregate_memory_mb_preempted)]
#[metric("Virtual cores preempted so far.", counter, method = vcores, name = "AggregateVcoresPreempted")]
#[metric("Work lost to preemption, in MB-seconds.", counter, method = aggregate_memory_mb_seconds_preempted)]
#[metric("Work lost to preemption, in vcore-seconds.", counter, method = aggregate_vcore_seconds_preempted)]
pub(crate) struct Preemption {
    /// Containers preempted so far.
    #[metric(counter)]
    pub(crate) aggregate_containers_preempted: u64,
    /// Preempted so far.
    #[metric(name = "AggregatePreemptedResource")]
    amounts: Sums<1>,
    /// Work lost to preemption, in units times seconds.
    #[metric(name = "AggregatePreemptedSeconds")]
    amount_millis: Sums<1000>,
    /// Marked for preemption and not yet released. Only YuniKorn shows it.
    pub(crate) preempting: Resource,
}

/// Resources that only add up, in `1 / SCALE` of their unit. Bytes times milliseconds need 128 bits.
/// As a metric, it emits the counter `<Name>.<type>` for each custom type.
#[derive(Clone, Debug, Default)]
struct Sums<const SCALE: u128> {
    bytes: u128,
    millicores: u128,
    custom: ByType,
}

type ByType = BTreeMap<Arc<str>, u128>;

sum_of_fields!(Preemption: aggregate_containers_preempted, amounts, amount_millis, preempting);
sum_of_fields!(Sums<1>: bytes, millicores, custom);
sum_of_fields!(Sums<1000>: bytes, millicores, custom);

impl Preemption {
    /// Counts containers that come to `total`, and had run for `ran_for`.
    pub(crate) fn count(&mut self, containers: u64, total: &Resource, ran_for: Duration) {
        self.aggregate_containers_preempted.add(&containers);
        self.amounts.add_resource(total, 1);
        self.amount_millis.add_resource(total, ran_for.as_millis());
    }

    /// A copy that shows every one of `types`.
    pub(crate) fn with_types(&self, types: &Resource) -> Self {
        let mut copy = self.clone();
        copy.count(0, &types.times(0), Duration::ZERO);
        copy
    }

    pub(crate) fn aggregate_memory_mb_preempted(&self) -> u64 {
        self.amounts.memory_mb()
    }

    pub(crate) fn vcores(&self) -> u64 {
        self.amounts.vcores()
    }

    pub(crate) fn aggregate_memory_mb_seconds_preempted(&self) -> u64 {
        self.amount_millis.memory_mb()
    }

    pub(crate) fn aggregate_vcore_seconds_preempted(&self) -> u64 {
        self.amount_millis.vcores()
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

    fn memory_mb(&self) -> u64 {
        Self::whole(self.bytes / BYTES_PER_MB as u128)
    }

    fn vcores(&self) -> u64 {
        Self::whole(self.millicores / MILLICORES_PER_VCORE as u128)
    }

    fn whole(sum: u128) -> u64 {
        u64::try_from(sum / SCALE).unwrap_or(u64::MAX)
    }
}

impl<const SCALE: u128> MutableMetric for Sums<SCALE> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        for (name, &sum) in &self.custom {
            record.counter(super::gauge::custom_info(info, "", name), Self::whole(sum));
        }
    }
}
