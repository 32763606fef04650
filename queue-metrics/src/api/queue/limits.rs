use super::resources::Partition;
use super::{QueueMetrics, resource_getters};
use crate::figures::{Limits, MaxApps, Maximum, Settings, WrittenFlags};
use crate::ledger::CellKey;
use crate::model::{DEFAULT_PARTITION, Resource};

/// The calls that a queue and a partition both have. `$scope` yields the queue and the label.
macro_rules! limit_calls {
    (|$this:ident| $scope:expr) => {
        fn queue_and_label(&self) -> (&QueueMetrics, &str) {
            let $this = self;
            $scope
        }

        fn set_here(&self, amount: &Resource, set: fn(&mut Settings, &str, &Resource)) {
            let (queue, partition) = self.queue_and_label();
            queue.set(amount, |settings, amount| set(settings, partition, amount));
            if partition != DEFAULT_PARTITION {
                queue.write([CellKey { partition, user: None }], |changes, [cell]| {
                    changes.apply(cell, |figures| _ = figures.mark(WrittenFlags::SET_BELOW))
                });
            }
        }

        /// Replaces the guaranteed resources: the fair scheduler's `MinShare`, the capacity scheduler's `Guaranteed`.
        pub fn set_guaranteed_resources(&self, guaranteed: &Resource) {
            self.set_here(guaranteed, Settings::set_guaranteed);
        }

        /// Replaces the limit: the fair scheduler's `MaxShare`, the capacity scheduler's `MaxCapacity`. As in Hadoop,
        /// 0 of a type means that it has no limit.
        pub fn set_max_resources(&self, max: &Resource) {
            self.set_here(max, |settings, label, max| {
                settings.set_max(label, Maximum::ZeroLifts(max.clone()))
            });
        }

        /// As [`set_max_resources`](Self::set_max_resources), but 0 of a type means that the queue may have none.
        ///
        /// A type has no limit if its amount is `i64::MAX`, or if it is a custom type that `max` does not name.
        pub fn set_limit(&self, max: &Resource) {
            self.set_here(max, |settings, label, max| {
                settings.set_max(label, Maximum::ZeroBans(max.clone()))
            });
        }

        /// The guaranteed resources.
        pub fn guaranteed_resources(&self) -> Resource {
            let (queue, partition) = self.queue_and_label();
            queue.settings().guaranteed_in(partition).cloned().unwrap_or_default()
        }

        /// The limit on resources, as it was set or as a queue file gives it.
        pub fn max_resources(&self) -> Resource {
            let (queue, partition) = self.queue_and_label();
            queue.settings().limits_in(partition).and_then(Limits::shown_max).cloned().unwrap_or_default()
        }

        /// This queue's own limit on a type, such as `vcores`, if it has one.
        pub fn limit_of(&self, resource_type: &str) -> Option<i64> {
            let (queue, partition) = self.queue_and_label();
            queue.settings().limits_in(partition)?.limit().get(resource_type)
        }

        resource_getters!(guaranteed, guaranteed_resources);
        resource_getters!(max, max_resources);
    };
}

/// Limits, under any scheduler. They belong to this queue alone, and those on resources to the default partition.
///
/// YuniKorn's series and the status page always show them. Hadoop's sources show those that the scheduler has there.
impl QueueMetrics {
    limit_calls!(|queue| (queue, DEFAULT_PARTITION));

    /// Replaces the limit on running apps. 0 means that there is no limit.
    pub fn set_max_apps(&self, max_apps: i64) {
        let max_apps = if max_apps > 0 { MaxApps::AtMost(max_apps) } else { MaxApps::Unlimited };
        self.change_settings(|settings| settings.max_apps = Some(max_apps));
    }

    /// The limit on running apps, if there is one. Only a queue file can make it 0.
    pub fn max_apps(&self) -> Option<i64> {
        self.settings().app_limit()
    }
}

/// The queue's limits on the nodes with this label.
impl Partition<'_> {
    limit_calls!(|partition| (partition.queue, partition.label));
}
