use std::ops::Deref;
use std::sync::Arc;

use metrics2::{MetricsCollector, MetricsSource};

use super::resource_getters;
use crate::{QueueMetrics, Resource};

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
