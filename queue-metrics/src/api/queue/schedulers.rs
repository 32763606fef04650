//! The figures that only the capacity scheduler's or the fair scheduler's queues have.

use std::ops::Deref;
use std::sync::Arc;

use metrics2::{MetricsCollector, MetricsSource};

use super::{QueueMetrics, resource_getters, total_getters};
use crate::figures::Ratio;
use crate::ledger::{CellId, CellKey};
use crate::model::{Resource, Sign};

/// A queue of the capacity scheduler, from [`QueueMetrics::capacity`]. It has every call of the queue too, among
/// them those for its guaranteed and maximum resources.
///
/// Each figure belongs to this queue alone, and to the default partition.
///
/// ```
/// use queue_metrics::{QueueTree, Resource, Scheduler};
///
/// let system = metrics2::MetricsSystem::new("ResourceManager");
/// let tree = QueueTree::builder().scheduler(Scheduler::Capacity).register(&system)?;
/// let queue = tree.queue("root.a")?.capacity().unwrap();
/// queue.set_guaranteed_capacity(0.25);
/// queue.incr_am_used("alice", &Resource::new(1024, 1));
/// assert_eq!(queue.used_am_resource_mb(), 1024);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CSQueueMetrics(pub(super) QueueMetrics);

macro_rules! ratios {
    ($($name:ident, $ratio:ident, $what:literal;)*) => {paste::paste! {$(
        #[doc = "Replaces " $what "."]
        pub fn [<set_ $name>](&self, ratio: f32) {
            self.change_settings(|settings| settings.ratios.set(Ratio::$ratio, ratio));
        }

        #[doc = "Returns " $what ", as last set, or else as worked out from the tree's nodes and definitions."]
        pub fn $name(&self) -> f32 {
            self.ratio(Ratio::$ratio)
        }
    )*}};
}

impl CSQueueMetrics {
    /// Replaces the most that the queue's application masters may hold.
    pub fn set_am_resource_limit(&self, limit: &Resource) {
        self.write([], |changes, []| changes.apply(CellId::QUEUE, |figures| figures.set_am_limit(limit)));
    }

    /// Replaces the most that the user's application masters may hold in this queue.
    pub fn set_am_resource_limit_for_user(&self, user: &str, limit: &Resource) {
        self.write([CellKey::user(user)], |changes, [cell]| {
            changes.apply_to_cell(cell, |figures| figures.set_am_limit(limit))
        });
    }

    /// Adds to what application masters hold, for the queue and for the user.
    pub fn incr_am_used(&self, user: &str, amount: &Resource) {
        self.write([CellKey::user(user)], |changes, [cell]| changes.shift_am_used(cell, amount, Sign::Plus));
    }

    /// Undoes [`incr_am_used`](Self::incr_am_used).
    pub fn decr_am_used(&self, user: &str, amount: &Resource) {
        self.write([CellKey::user(user)], |changes, [cell]| changes.shift_am_used(cell, amount, Sign::Minus));
    }

    /// Replaces what the queue's application masters hold, and leaves the users' figures alone.
    pub fn set_used_am_resource(&self, amount: &Resource) {
        self.write([], |changes, []| changes.set_am_used(amount));
    }

    total_getters! {
        /// The most that the queue's application masters may hold.
        am_resource_limit -> Resource = |figures| figures.local().am_limit.get().clone();
        /// What the queue's application masters hold.
        used_am_resource -> Resource = |figures| figures.local().am_used.clone();
    }

    resource_getters!(am_resource_limit, am_resource_limit);
    resource_getters!(used_am_resource, used_am_resource);

    fn ratio(&self, ratio: Ratio) -> f32 {
        let queue = self.queue_ref.info();
        let derived =
            || self.tree.reporter().ratios(queue, self.total(|figures| figures.usage.clone())).get(ratio);
        queue.settings().ratios.get(ratio).or_else(derived).unwrap_or(0.0)
    }

    ratios! {
        used_capacity, Used, "the resources in use, as a fraction of those guaranteed";
        absolute_used_capacity, AbsoluteUsed, "the resources in use, as a fraction of the cluster";
        guaranteed_capacity, Guaranteed, "the guaranteed resources, as a fraction of the parent's";
        guaranteed_absolute_capacity, AbsoluteGuaranteed, "the guaranteed resources, as a fraction of the cluster";
        max_capacity, Max, "the limit, as a fraction of the parent's";
        max_absolute_capacity, AbsoluteMax, "the limit, as a fraction of the cluster";
    }
}

impl Deref for CSQueueMetrics {
    type Target = QueueMetrics;

    fn deref(&self) -> &QueueMetrics {
        &self.0
    }
}

impl MetricsSource for CSQueueMetrics {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.0.get_metrics(collector, all);
    }
}

/// A queue of the fair scheduler, from [`QueueMetrics::fair`]. It has every call of the queue too.
///
/// Each figure belongs to this queue alone, and a setter replaces the whole resource.
///
/// ```
/// use queue_metrics::{QueueTree, Resource, Scheduler};
///
/// let system = metrics2::MetricsSystem::new("ResourceManager");
/// let tree = QueueTree::builder().scheduler(Scheduler::Fair).register(&system)?;
/// let queue = tree.queue("root.a")?.fair().unwrap();
/// queue.set_fair_share(&Resource::new(2048, 4));
/// assert_eq!(queue.fair_share_mb(), 2048);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FSQueueMetrics(pub(super) QueueMetrics);

macro_rules! shares {
    ($($name:ident, $what:literal, $set:expr, $get:expr;)*) => {paste::paste! {$(
        #[doc = "Replaces " $what "."]
        pub fn [<set_ $name>](&self, resource: &Resource) {
            let set: fn(&QueueMetrics, &Resource) = $set;
            set(self, resource);
        }

        #[doc = "Returns " $what "."]
        pub fn $name(&self) -> Resource {
            let get: fn(&QueueMetrics) -> Resource = $get;
            get(self)
        }

        resource_getters!($name, $name);
    )*}};
    ($($name:ident, $what:literal;)*) => {
        shares! {$(
            $name, $what,
            |queue, resource| queue.set(resource, |settings, resource| settings.fair.$name = Some(resource.clone())),
            |queue| queue.settings().fair.$name.clone().unwrap_or_default();
        )*}
    };
}

impl FSQueueMetrics {
    shares! {
        fair_share, "the queue's share among the active queues";
        steady_fair_share, "the queue's share among all queues";
        max_am_share, "the most that application masters may hold";
        am_resource_usage, "what application masters hold";
    }

    shares! {
        min_share, "the minimum share, which is the queue's guaranteed resources",
            QueueMetrics::set_guaranteed_resources, QueueMetrics::guaranteed_resources;
        max_share, "the maximum share, which is the queue's limit",
            QueueMetrics::set_max_resources, QueueMetrics::max_resources;
    }

    /// Replaces the `SchedulingPolicy` tag, such as `fair` or `drf`.
    pub fn set_scheduling_policy(&self, policy: &str) {
        self.change_settings(|settings| settings.scheduling_policy = Some(policy.into()));
    }

    /// The `SchedulingPolicy` tag, if it has been set.
    pub fn scheduling_policy(&self) -> Option<Arc<str>> {
        self.settings().scheduling_policy.clone()
    }
}

impl Deref for FSQueueMetrics {
    type Target = QueueMetrics;

    fn deref(&self) -> &QueueMetrics {
        &self.0
    }
}

impl MetricsSource for FSQueueMetrics {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.0.get_metrics(collector, all);
    }
}
