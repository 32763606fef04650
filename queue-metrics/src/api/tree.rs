use std::fmt;
use std::sync::Arc;

use metrics2::Registration;
use metrics2::config::ConfigError;
use metrics2::prometheus::Text;
use parking_lot::Mutex;

use super::builder::QueueTreeBuilder;
use super::node::TrackedNode;
use super::queue::QueueMetrics;
use super::sources::Sources;
use crate::definitions::{DefinitionError, QueueDefinitions};
use crate::ledger::{CLUSTER, ClusterMetrics, Ledger, QueueRef};
use crate::model::{Error, Node, Scheduler};
use crate::report::{Query, Report, Reporter};
use crate::tables::{AppInfo, NodeInfo, Tables};
use crate::views::{
    ClusterMetricsInfo, Finding, QueueOverview, QueueUsage, UserMetricsInfo, YuniKornEncoder,
};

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
pub struct QueueTree(pub(super) Arc<Registered>);

/// The system holds the sources but not this, so there is no cycle.
pub(super) struct Registered {
    pub(super) ledger: Arc<Ledger>,
    pub(super) sources: Arc<Sources>,
    pub(super) registration: Mutex<Option<Registration>>,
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

#[cfg(feature = "http")]
impl QueueTree {
    /// Begins to keep what only the status page asks for. A thread takes the samples for as long as the tree lives.
    pub(crate) fn keep_past(&self) {
        const PAUSE: std::time::Duration = std::time::Duration::from_secs(5);
        if !self.reporter().keep_past() {
            return;
        }
        let sources = Arc::downgrade(&self.0.sources);
        let sample = move || {
            while sources.upgrade().map(|sources| sources.reporter.sample_by_clock()).is_some() {
                std::thread::sleep(PAUSE);
            }
        };
        if let Err(error) = std::thread::Builder::new().name("queue-history".to_owned()).spawn(sample) {
            log::warn!("the status page's history will have gaps, because its thread cannot start: {error}");
        }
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
        self.ledger().open_queue(path).map(|queue_ref| self.handle(queue_ref))
    }

    /// The queue at `path`, if it exists.
    pub fn get(&self, path: &str) -> Option<QueueMetrics> {
        self.ledger().find_queue(path).map(|queue_ref| self.handle(queue_ref))
    }

    pub(crate) fn get_even_if_removed(&self, path: &str) -> Option<QueueMetrics> {
        self.ledger().find_even_if_removed(path).map(|queue_ref| self.handle(queue_ref))
    }

    /// Every queue, parents before their children.
    pub fn queues(&self) -> impl Iterator<Item = QueueMetrics> {
        let mut queues: Vec<_> =
            self.ledger().queues().into_iter().map(|queue_ref| self.handle(queue_ref)).collect();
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

    /// Replaces the tree's [definitions](QueueTreeBuilder::definitions), or gives it its first. Their new queues are
    /// made, and the cluster is divided again.
    ///
    /// Apps, counters and whatever the scheduler has set stay. So does a queue that the file no longer lists: from now
    /// on it is like any other that the file lacks.
    ///
    /// # Errors
    ///
    /// If they are for another scheduler, or if the tree has no room for their queues. The old ones then stay.
    pub fn set_definitions(&self, definitions: QueueDefinitions) -> Result<(), DefinitionError> {
        let (own, other) = (self.scheduler().name(), definitions.scheduler().name());
        if own != other {
            let cause = format!(
                "the queues are for the {other}Scheduler, and a running tree keeps its {own}Scheduler"
            );
            return Err(ConfigError::new(cause).into());
        }
        Ok(self.ledger().define(definitions).map_err(|error| ConfigError::new(error.to_string()))?)
    }

    /// The definitions that it was last given.
    pub fn definitions(&self) -> Option<QueueDefinitions> {
        self.ledger().definitions()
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
        let mut reading = self.ledger().read();
        let skips_queues = !reading.may_have_row_below_zero();
        self.reporter()
            .roll_up(reading, CLUSTER, &Query { skips_queues, ..Query::new().with_users() })
            .findings()
    }

    /// The tree as it stands now, with what `query` asks for. Writers go on meanwhile.
    pub fn report(&self, query: Query<'_>) -> Report {
        self.reporter().report(query)
    }

    /// The accounts: what each queue, and each user in it, has used so far over all partitions. Parents come before
    /// their children, and a queue before its users. A removed queue keeps its rows.
    ///
    /// The accounts of a [`Replay`](crate::events::Replay) are those of its events, in the order of their times, and
    /// can be [asked for other rows](crate::events::Replay::with_usage).
    pub fn usage(&self) -> Vec<QueueUsage> {
        self.report(Query::new().with_usage()).usage()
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
        &self.reporter().tables
    }

    pub(crate) fn reporter(&self) -> &Reporter {
        &self.0.sources.reporter
    }

    pub(super) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    fn handle(&self, queue_ref: QueueRef) -> QueueMetrics {
        QueueMetrics::new(self.clone(), queue_ref)
    }
}

impl fmt::Debug for QueueTree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("QueueTree").field(&self.ledger().options).finish()
    }
}

/// The queues, apps and nodes of a tree at one moment, from [`QueueTree::snapshot`].
///
/// Where all resources are counted through handles, each queue's figures are the sums of the apps in and below it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TreeSnapshot {
    /// As [`Report::queues`] gives them.
    pub queues: Vec<QueueOverview>,
    /// As [`QueueTree::apps`] gives them.
    pub apps: Vec<AppInfo>,
    /// As [`QueueTree::nodes`] gives them.
    pub nodes: Vec<NodeInfo>,
}

/// Apps and nodes. The tree knows those that have handles, and not those of the plain calls.
impl QueueTree {
    /// Counts `node` in the cluster, and returns the handle that keeps it there.
    ///
    /// From then on the tree works out what the scheduler has never set: the cluster's capability, each queue's
    /// available resources and the capacity scheduler's ratios. A node that had left counts once, in its new state.
    ///
    /// # Errors
    ///
    /// If a node with this id has not left.
    pub fn track_node(&self, node: Node) -> Result<TrackedNode, Error> {
        TrackedNode::new(self.tables(), node)
    }

    /// The newest live app with this id, or else the last that ended, if it is remembered.
    pub fn app(&self, id: &str) -> Option<AppInfo> {
        self.tables().app(id)
    }

    /// Every live app and the last 1,000 that ended, as of one moment, newest first.
    ///
    /// ```
    /// use queue_metrics::{App, AppState, QueueTree};
    ///
    /// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
    /// let mut app = tree.queue("root.ml.train")?.track(App::new("app_1", "alice"));
    /// app.submit_attempt();
    ///
    /// let waiting = tree.apps().filter(|app| app.is_in("root.ml") && app.state() == AppState::Pending);
    /// assert_eq!(waiting.filter(|app| app.user() == "alice").count(), 1);
    /// # Ok::<(), queue_metrics::Error>(())
    /// ```
    pub fn apps(&self) -> impl Iterator<Item = AppInfo> + use<> {
        self.report(Query::new().without_queues().with_apps()).apps.rows.into_iter()
    }

    /// The node with this id, if it is live or remembered.
    pub fn node(&self, id: &str) -> Option<NodeInfo> {
        self.tables().node(id).map(|record| record.info())
    }

    /// Every live node and the last 10,000 that left, by id.
    pub fn nodes(&self) -> impl Iterator<Item = NodeInfo> + use<> {
        self.report(Query::new().without_queues().with_nodes()).nodes.rows.into_iter()
    }

    /// The queues, apps and nodes as of one moment. Writers go on meanwhile.
    pub fn snapshot(&self) -> TreeSnapshot {
        let report = self.report(Query::new().with_users().with_apps().with_nodes());
        TreeSnapshot { queues: report.queues(), apps: report.apps.rows, nodes: report.nodes.rows }
    }
}

impl ClusterMetricsInfo {
    /// The tree's figures as of now.
    pub fn new(tree: &QueueTree) -> Self {
        Self::of(&tree.report(Query::new()))
    }
}

impl UserMetricsInfo {
    /// The user's figures as of now. Asking does not create the user.
    pub fn new(tree: &QueueTree, user: &str) -> Self {
        Self::of(&tree.report(Query::new().with_user(user)), user)
    }
}

impl YuniKornEncoder {
    /// The tree's series as of now, as Prometheus text 0.0.4.
    pub fn encode(&self, tree: &QueueTree) -> String {
        self.text(tree).to_string()
    }

    /// The same, to be written a piece at a time.
    pub fn text(&self, tree: &QueueTree) -> Text {
        self.text_of(&tree.report(Query::new().with_nodes()))
    }
}
