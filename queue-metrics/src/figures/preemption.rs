//! What preemption has taken, and is about to take.

use std::time::Duration;

use super::sum::{Sum, sum_of_fields};
use super::wide::Sums;
use crate::Resource;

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

sum_of_fields!(Preemption: anywhere, in_partition, preempting);
sum_of_fields!(Losses: containers, amounts, work);

impl Losses {
    /// Counts containers that come to `total`, and had run for `ran_for`.
    pub(crate) fn count(&mut self, containers: u64, total: &Resource, ran_for: Duration) {
        self.containers.add(&containers);
        self.amounts.add_resource(total, 1);
        self.work.add_resource(total, ran_for.as_millis());
    }
}
