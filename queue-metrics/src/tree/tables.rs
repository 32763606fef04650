//! Looking up and listing a tree's apps and nodes.

use crate::ledger::UserScope;
use crate::{AppInfo, Error, Node, NodeInfo, QueueOverview, QueueTree, TrackedNode, views};

/// The queues, apps and nodes of a tree at one moment, from [`QueueTree::snapshot`].
///
/// Where all resources are counted through handles, each queue's figures are the sums of the apps in and below it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TreeSnapshot {
    /// As [`QueueTree::overview`] gives them.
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
        self.tables().list(|_| ()).apps.into_iter()
    }

    /// The node with this id, if it is live or remembered.
    pub fn node(&self, id: &str) -> Option<NodeInfo> {
        self.tables().node(id).map(|record| record.info())
    }

    /// Every live node and the last 10,000 that left, by id.
    pub fn nodes(&self) -> impl Iterator<Item = NodeInfo> + use<> {
        self.tables().nodes().into_iter()
    }

    /// The queues, apps and nodes as of one moment. Writers go on meanwhile.
    pub fn snapshot(&self) -> TreeSnapshot {
        let listed = self.tables().list(|reading| reading.whole(UserScope::All, |_| {}));
        TreeSnapshot {
            queues: views::overview(self.ledger(), &listed.read),
            apps: listed.apps,
            nodes: listed.nodes,
        }
    }
}
