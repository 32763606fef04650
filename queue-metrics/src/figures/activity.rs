//! Apps, where containers were placed, and what preemption has taken.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::accounts::Charges;
use super::sum::sum_of_fields;
use super::wide::Sums;
use crate::model::{AppKey, Containers, Resource};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) apps: Apps,
    pub(crate) unmanaged_apps: Apps,
    pub(crate) active_applications: i64,
    pub(crate) aggregate_node_local_containers_allocated: u64,
    pub(crate) aggregate_rack_local_containers_allocated: u64,
    pub(crate) aggregate_off_switch_containers_allocated: u64,
    /// Only YuniKorn shows these.
    pub(crate) accepted: u64,
    pub(crate) rejected: u64,
    /// Live `TrackedApp`s. While one exists its user does not expire and its queue is not removed, so the cells that
    /// it remembers stay its own.
    pub(crate) tracked: i64,
    /// The past of recovered apps, which only the accounts have.
    pub(crate) recovered: Option<Box<Charges>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Apps {
    pub(crate) submitted: u64,
    pub(crate) pending: i64,
    pub(crate) running: i64,
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    pub(crate) killed: u64,
}

sum_of_fields! {
    Activity: apps, unmanaged_apps, active_applications, aggregate_node_local_containers_allocated,
    aggregate_rack_local_containers_allocated, aggregate_off_switch_containers_allocated, accepted, rejected,
    tracked, recovered
}

sum_of_fields!(Apps: submitted, pending, running, completed, failed, killed);

impl Activity {
    /// Applies `change` to the app figures, and again to the unmanaged ones if `app` is unmanaged.
    pub(crate) fn count(&mut self, app: AppKey<'_>, change: impl Fn(&mut Apps)) {
        change(&mut self.apps);
        if app.unmanaged {
            change(&mut self.unmanaged_apps);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preemption {
    /// In any partition, and so kept with the default one.
    pub(crate) anywhere: Losses,
    /// In this partition. Only a tracked allocation knows where it was.
    pub(crate) in_partition: Losses,
    /// Marked for preemption and not yet released. Only YuniKorn shows it.
    pub(crate) preempting: Resource,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Losses {
    pub(crate) containers: u64,
    pub(crate) amounts: Sums<1>,
    /// Amounts times the seconds that they had run.
    pub(crate) work: Sums<1000>,
}

sum_of_fields!(Preemption: anywhere, in_partition, preempting);
sum_of_fields!(Losses: containers, amounts, work);

impl Losses {
    /// For containers that have had their size for as long as they ran.
    pub(crate) fn of(containers: &Containers, ran_for: Duration) -> Self {
        let (mut losses, total) =
            (Self { containers: containers.count, ..Self::default() }, containers.total_resources());
        losses.amounts.add_resource(&total, 1);
        losses.work.add_resource(&total, ran_for.as_millis());
        losses
    }
}
