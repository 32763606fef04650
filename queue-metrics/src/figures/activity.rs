//! Apps, and where containers were placed. Hadoop counts these whatever the partition.

use metrics2::Metrics;

use super::sum::sum_of_fields;
use crate::App;

#[derive(Clone, Debug, Default, Metrics)]
pub(crate) struct Activity {
    /// Apps
    #[metric]
    pub(crate) apps: Apps,
    /// Unmanaged apps
    #[metric]
    pub(crate) unmanaged_apps: Apps,
    /// Apps that are asking for resources.
    #[metric(gauge, int)]
    pub(crate) active_applications: i64,
    /// Containers placed on a node that holds their data, so far.
    #[metric(counter)]
    pub(crate) aggregate_node_local_containers_allocated: u64,
    /// Containers placed in a rack that holds their data, so far.
    #[metric(counter)]
    pub(crate) aggregate_rack_local_containers_allocated: u64,
    /// Containers placed away from their data, so far.
    #[metric(counter)]
    pub(crate) aggregate_off_switch_containers_allocated: u64,
    /// Only YuniKorn shows these.
    pub(crate) rejected: u64,
    /// Live `TrackedApp`s. While one exists its user does not expire and its queue is not removed, so the cells that
    /// it remembers stay its own.
    pub(crate) tracked: i64,
}

#[derive(Clone, Debug, Default, Metrics)]
pub(crate) struct Apps {
    /// submitted so far
    #[metric(counter, int)]
    pub(crate) submitted: u64,
    /// waiting to start
    #[metric(gauge, int)]
    pub(crate) pending: i64,
    /// running now
    #[metric(gauge, int)]
    pub(crate) running: i64,
    /// completed so far
    #[metric(counter, int)]
    pub(crate) completed: u64,
    /// failed so far
    #[metric(counter, int)]
    pub(crate) failed: u64,
    /// killed so far
    #[metric(counter, int)]
    pub(crate) killed: u64,
}

sum_of_fields! {
    Activity: apps, unmanaged_apps, active_applications, aggregate_node_local_containers_allocated,
    aggregate_rack_local_containers_allocated, aggregate_off_switch_containers_allocated, rejected, tracked
}

sum_of_fields!(Apps: submitted, pending, running, completed, failed, killed);

impl Activity {
    /// Applies `change` to the app figures, and again to the unmanaged ones if `app` is unmanaged.
    pub(crate) fn count(&mut self, app: &App, change: impl Fn(&mut Apps)) {
        change(&mut self.apps);
        if app.is_unmanaged() {
            change(&mut self.unmanaged_apps);
        }
    }
}
