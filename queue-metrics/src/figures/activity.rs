//! Apps, and where containers were placed. Hadoop counts these whatever the partition.

use super::sum::sum_of_fields;
use crate::app::AppKey;

#[derive(Clone, Debug, Default)]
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
}

#[derive(Clone, Debug, Default)]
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
    tracked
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
