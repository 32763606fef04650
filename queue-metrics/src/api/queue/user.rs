use super::apps::app_getters;
use super::resources::{held_getters, locality_getters, preemption_getters, usage_getters};
use super::{QueueMetrics, resource_getters, total_getters};
use crate::figures::{Figures, ResourceSeconds};
use crate::ledger::CellKey;
use crate::model::{DEFAULT_PARTITION, Resource};

/// One user's figures in a queue and all below it, from [`QueueMetrics::user`]. It has the getters that a queue has.
///
/// Each getter sees every write that came before it, and takes time for each queue below this one. A user who is
/// unknown, has expired or came past the cap has no figures of their own.
///
/// ```
/// # use queue_metrics::{Containers, QueueTree, Resource};
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test"))?;
/// tree.queue("root.ml")?.partition("gpu").allocate_resources("alice", &Containers::each(2, Resource::new(1024, 1)));
///
/// let root = tree.queue("root")?;
/// assert_eq!(root.user("alice").partition("gpu").allocated_mb(), 2048);
/// assert_eq!((root.user("alice").allocated_mb(), root.user("bob").allocated_mb()), (0, 0));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct QueueUser<'a>(UserPartition<'a>);

/// One user's resources on the nodes with one label, from [`QueueUser::partition`].
#[derive(Clone, Copy, Debug)]
pub struct UserPartition<'a> {
    queue: &'a QueueMetrics,
    user: &'a str,
    label: &'a str,
}

impl QueueMetrics {
    /// The getters for one user. Asking does not create the user.
    pub fn user<'a>(&'a self, user: &'a str) -> QueueUser<'a> {
        QueueUser(UserPartition { queue: self, user, label: DEFAULT_PARTITION })
    }
}

/// The getters that a user has in any partition. `$scope` yields the [`UserPartition`].
macro_rules! user_getters {
    (|$this:ident| $scope:expr) => {
        fn cell(&self) -> (&QueueMetrics, CellKey<'_>) {
            let $this = self;
            let UserPartition { queue, user, label } = $scope;
            (queue, CellKey { partition: label, user: Some(user) })
        }

        fn total<R>(&self, read: impl FnOnce(&Figures) -> R) -> R {
            let (queue, key) = self.cell();
            read(&queue.tree.ledger().read().sum(&queue.queue_ref, key).0)
        }

        usage_getters!();

        /// Resources available to the user in this very queue, as last set. Otherwise a tree that knows its
        /// [nodes](crate::QueueTree::track_node) gives any user what is available to the queue.
        pub fn available_resources(&self) -> Resource {
            let (queue, key) = self.cell();
            let set = self.total(|figures| figures.available().cloned());
            let knows_size = || !queue.tree.ledger().sizes().is_empty();
            set.or_else(|| knows_size().then(|| queue.available_in(key.partition))).unwrap_or_default()
        }

        resource_getters!(available, available_resources);
    };
}

impl<'a> QueueUser<'a> {
    /// The user's resources on the nodes with this label. `""` is the default partition.
    pub fn partition(self, label: &'a str) -> UserPartition<'a> {
        UserPartition { label, ..self.0 }
    }

    user_getters!(|user| user.0);
    app_getters!();
    locality_getters!();
    preemption_getters!();
}

impl UserPartition<'_> {
    user_getters!(|partition| *partition);
}
