//! The handle to a queue, with Hadoop's plain calls and getters.

mod apps;
mod limits;
mod resources;
mod schedulers;
mod user;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use metrics2::{MetricsCollector, MetricsSource};

pub(crate) use self::apps::AppStep;
pub use self::resources::Partition;
pub use self::schedulers::{CSQueueMetrics, FSQueueMetrics};
pub use self::user::{QueueUser, UserPartition};
use super::app::TrackedApp;
use super::tree::QueueTree;
use crate::figures::{Figures, Settings};
use crate::ledger::{CellId, CellKey, QueueChanges, QueueRef};
use crate::model::{App, DEFAULT_PARTITION, Error, Resource, Scheduler};

/// One queue of a [`QueueTree`]. A cheap clone, and a `MetricsSource`.
///
/// [`track`](Self::track) is the safe way to count an app. The other calls are Hadoop's: each applies what it is
/// given, never clamps, and leaves it to the caller to subtract what was added.
///
/// Writes reach the queue's ancestors, and the user's figures in each. A getter sees every
/// write that came before it. Resource calls and getters here are about the default partition; see
/// [`partition`](Self::partition) for a node label.
///
/// ```
/// use queue_metrics::{Containers, GB, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// let leaf = tree.queue("root.leaf")?;
/// leaf.incr_pending_resources("alice", &Containers::each(5, Resource::new(2 * GB, 1)));
/// leaf.allocate_resources("alice", &Containers::each(3, Resource::new(2 * GB, 1)));
///
/// let root = tree.queue("root")?;
/// assert_eq!((root.allocated_mb(), root.pending_containers()), (6 * GB, 2));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone)]
pub struct QueueMetrics {
    pub(crate) queue_ref: QueueRef,
    pub(crate) tree: QueueTree,
}

impl QueueMetrics {
    pub(crate) fn new(tree: QueueTree, queue_ref: QueueRef) -> Self {
        Self { queue_ref, tree }
    }

    /// The queue's dotted path.
    pub fn path(&self) -> &str {
        self.queue_ref.info().path()
    }

    /// The queue above this one. `None` for a top queue, and if that queue has been removed.
    pub fn parent(&self) -> Option<Self> {
        self.tree.get(self.path().rsplit_once('.')?.0)
    }

    /// Counts `app` as submitted here, and returns the handle that keeps its figures from now on.
    pub fn track(&self, app: App) -> TrackedApp {
        TrackedApp::new(self, app, None)
    }

    /// As [`track`](Self::track), for an app that was submitted at `since`, before the scheduler restarted. It does not
    /// count as submitted again.
    ///
    /// State what it had then with [`TrackedApp::recovered`].
    pub fn recover(&self, app: App, since: SystemTime) -> TrackedApp {
        TrackedApp::new(self, app, Some(since))
    }

    /// The resource calls and getters for the nodes with this label. `""` is the default partition.
    ///
    /// A label that has been written to stays as long as its queue, so labels should be few.
    #[inline]
    pub fn partition<'a>(&'a self, label: &'a str) -> Partition<'a> {
        Partition::new(self, label)
    }

    /// The fair scheduler's figures, if the tree was built for it.
    pub fn fair(&self) -> Option<FSQueueMetrics> {
        (self.tree.scheduler() == Scheduler::Fair).then(|| FSQueueMetrics(self.clone()))
    }

    /// The capacity scheduler's figures, if the tree was built for it.
    pub fn capacity(&self) -> Option<CSQueueMetrics> {
        (self.tree.scheduler() == Scheduler::Capacity).then(|| CSQueueMetrics(self.clone()))
    }

    #[inline(always)]
    pub(crate) fn write<const N: usize, R>(
        &self,
        keys: [CellKey<'_>; N],
        write: impl FnOnce(&mut QueueChanges, [CellId; N]) -> R,
    ) -> R {
        self.tree.ledger().write(&self.queue_ref, keys, write)
    }

    #[inline]
    fn total<R: Default>(&self, read: impl FnOnce(&Figures) -> R) -> R {
        self.tree.ledger().total(&self.queue_ref, DEFAULT_PARTITION, read)
    }

    fn settings(&self) -> Arc<Settings> {
        self.tree.reporter().settings(self.queue_ref.info())
    }

    fn change_settings(&self, change: impl FnOnce(&mut Settings)) {
        self.queue_ref.info().change_settings(change);
    }

    /// Sets a figure that is a resource, whose custom types every source shows from now on.
    fn set(&self, resource: &Resource, set: impl FnOnce(&mut Settings, &Resource)) {
        self.tree.ledger().types.declare(resource);
        self.change_settings(|settings| set(settings, resource));
    }

    /// Whether a move to `target` has anything to do.
    pub(crate) fn can_move_to(&self, target: &Self) -> Result<bool, Error> {
        if !Arc::ptr_eq(self.tree.ledger(), target.tree.ledger()) {
            return Err(Error::OtherTree(target.path().to_owned()));
        }
        Ok(self != target)
    }
}

impl Drop for QueueMetrics {
    fn drop(&mut self) {
        self.tree.ledger().release_queue(&self.queue_ref);
    }
}

impl MetricsSource for QueueMetrics {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        self.tree.sources().collect_queue(&self.queue_ref, collector);
    }
}

/// Handles are equal if they are to the same queue of the same tree.
impl PartialEq for QueueMetrics {
    fn eq(&self, other: &Self) -> bool {
        self.queue_ref.is_same_queue(&other.queue_ref)
    }
}

impl Eq for QueueMetrics {}

impl Hash for QueueMetrics {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.path().hash(hasher);
    }
}

impl fmt::Debug for QueueMetrics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("QueueMetrics").field(&self.path()).finish()
    }
}

/// Writes getters that read the queue's rolled-up totals.
macro_rules! total_getters {
    ($($(#[$doc:meta])* $name:ident -> $kind:ty = |$figures:ident| $value:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self) -> $kind {
            self.total(|$figures| $value)
        }
    )*};
}

/// Writes `<name>_mb` and `<name>_vcores`, given the getter of the whole resource.
macro_rules! resource_getters {
    ($name:ident, $whole:ident) => {
        paste::paste! {
            #[doc = "The memory in [`" $whole "`](Self::" $whole "), in MB."]
            #[inline]
            pub fn [<$name _mb>](&self) -> i64 {
                self.$whole().memory_mb()
            }

            #[doc = "The virtual cores in [`" $whole "`](Self::" $whole ")."]
            #[inline]
            pub fn [<$name _vcores>](&self) -> i64 {
                self.$whole().vcores()
            }
        }
    };
}

use {resource_getters, total_getters};
