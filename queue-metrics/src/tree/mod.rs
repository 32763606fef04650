mod builder;
mod tables;
mod yarn_site;

use std::fmt;
use std::sync::Arc;

use metrics2::Registration;
use parking_lot::Mutex;

pub use self::builder::{QueueTreeBuilder, Scheduler};
pub use self::tables::TreeSnapshot;
use crate::ledger::{Lease, Ledger, UserScope};
use crate::tracking::Tables;
use crate::views::Sources;
use crate::{ClusterMetrics, Error, Finding, QueueMetrics, QueueOverview, QueueUsage, views};

/// A scheduler's queues, registered with a `MetricsSystem`. A cheap clone.
///
/// Its sources leave the system when the last clone, [`QueueMetrics`] and live [`TrackedApp`](crate::TrackedApp) of
/// it are gone, or at [`unregister`](Self::unregister).
///
/// ```
/// use metrics2::MetricsSystem;
/// use queue_metrics::{QueueTree, Scheduler};
///
/// let system = MetricsSystem::new("ResourceManager");
/// let tree = QueueTree::builder().scheduler(Scheduler::Capacity).register(&system)?;
/// tree.queue("root.batch")?;
/// assert!(system.source("QueueMetrics,q0=root,q1=batch").is_some());
///
/// drop(tree);
/// assert!(system.source("QueueMetrics,q0=root,q1=batch").is_none());
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone)]
pub struct QueueTree(Arc<Registered>);

/// The system holds the ledger but not this, so there is no cycle.
struct Registered {
    ledger: Arc<Ledger>,
    tables: Arc<Tables>,
    sources: Arc<Sources>,
    registration: Mutex<Option<Registration>>,
    #[cfg(feature = "http")]
    started_at: std::time::SystemTime,
}

/// A tree that this does not keep registered.
#[cfg(feature = "http")]
#[derive(Clone, Debug)]
pub(crate) struct WeakTree(std::sync::Weak<Registered>);

#[cfg(feature = "http")]
impl WeakTree {
    pub(crate) fn new(tree: &QueueTree) -> Self {
        Self(Arc::downgrade(&tree.0))
    }

    pub(crate) fn upgrade(&self) -> Option<QueueTree> {
        self.0.upgrade().map(QueueTree)
    }
}

impl QueueTree {
    /// Starts on a tree's settings.
    pub fn builder() -> QueueTreeBuilder {
        QueueTreeBuilder::default()
    }

    /// The queue at a dotted path such as `root.batch`, made with its ancestors if it is new.
    ///
    /// # Errors
    ///
    /// If a name in the path is empty or has spaces around it, or past a limit: 64 levels, 4,096 bytes a path,
    /// 100,000 queues.
    pub fn queue(&self, path: &str) -> Result<QueueMetrics, Error> {
        self.ledger().open_queue(path).map(|lease| self.handle(lease))
    }

    /// The queue at `path`, if it exists.
    pub fn get(&self, path: &str) -> Option<QueueMetrics> {
        self.ledger().find_queue(path).map(|lease| self.handle(lease))
    }

    /// Every queue, parents before their children.
    pub fn queues(&self) -> impl Iterator<Item = QueueMetrics> {
        let mut queues: Vec<_> = self.ledger().queues().into_iter().map(|lease| self.handle(lease)).collect();
        queues.sort_by(|left, right| left.path().split('.').cmp(right.path().split('.')));
        queues.into_iter()
    }

    /// Removes a queue with its sources and gauges. Its ancestors' counters keep what it has counted.
    ///
    /// Handles to it still work: what they write counts in its parent, and in the queue itself if it is made again.
    ///
    /// # Errors
    ///
    /// If there is no such queue, or while it has children, apps, active users or resources.
    pub fn remove_queue(&self, path: &str) -> Result<(), Error> {
        self.ledger().remove_queue(path)
    }

    /// The figures of the cluster as a whole.
    pub fn cluster(&self) -> &ClusterMetrics {
        &self.ledger().cluster
    }

    /// The scheduler whose figures the queues publish.
    pub fn scheduler(&self) -> Scheduler {
        self.ledger().options.scheduler
    }

    /// Every figure that is below zero, which means that something was subtracted that had not been added.
    ///
    /// Writes pay nothing for this, and while all is well it costs only as much as has changed since the last look.
    ///
    /// ```
    /// # use queue_metrics::{Containers, QueueTree, Resource};
    /// # let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test"))?;
    /// let container = Containers::each(1, Resource::new(1024, 0));
    /// tree.queue("root.a")?.incr_pending_resources("alice", &container);
    /// tree.queue("root.b")?.decr_pending_resources("alice", &container);
    ///
    /// let findings: Vec<String> = tree.audit().iter().map(ToString::to_string).collect();
    /// assert_eq!(findings, ["queue root.b: PendingContainers is -1", "queue root.b: PendingMB is -1024"]);
    /// # Ok::<(), queue_metrics::Error>(())
    /// ```
    pub fn audit(&self) -> Vec<Finding> {
        views::audit(self.ledger())
    }

    /// The main figures of every queue as of one moment, parents before their children, for a status display.
    pub fn overview(&self) -> Vec<QueueOverview> {
        views::overview(self.ledger(), &self.ledger().report(UserScope::All))
    }

    /// What each queue, and each user in it, has used so far over all partitions. Parents come before their
    /// children, and a queue before its users.
    pub fn usage(&self) -> Vec<QueueUsage> {
        views::usage(&self.ledger().report(UserScope::All))
    }

    /// Takes the tree's sources out of the system now, so that another tree can be registered while handles to this
    /// one remain. They go on working, unseen.
    pub fn unregister(&self) {
        // Bound to a name, so that it is dropped after the lock is released.
        let _registration = self.0.registration.lock().take();
    }

    #[inline]
    pub(crate) fn ledger(&self) -> &Arc<Ledger> {
        &self.0.ledger
    }

    pub(crate) fn tables(&self) -> &Arc<Tables> {
        &self.0.tables
    }

    /// When it was registered.
    #[cfg(feature = "http")]
    pub(crate) fn started_at(&self) -> std::time::SystemTime {
        self.0.started_at
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    fn handle(&self, lease: Lease) -> QueueMetrics {
        QueueMetrics::new(self.clone(), lease)
    }
}

impl fmt::Debug for QueueTree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("QueueTree").field(&self.ledger().options).finish()
    }
}
