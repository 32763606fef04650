use std::fmt;
use std::sync::Arc;

use crate::model::{Error, Node, NodeState, Resource};
use crate::tables::{NodeInfo, NodeOwner, NodeRecord, Resident, Tables};

/// A node for as long as it is in the cluster, from [`QueueTree::track_node`](crate::QueueTree::track_node).
///
/// An active or decommissioning node adds its capability to its partition, but only an active one has room. One that is decommissioned, lost, rebooted
/// or shut down has left, and its containers stay until they end. Dropping the handle shuts down a node that has not
/// left. If one that has left is tracked anew, its old handle changes nothing more.
///
/// ```
/// use queue_metrics::{App, GB, Node, NodeState, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// let (root, node) = (tree.queue("root")?, tree.track_node(Node::new("n1:8041", Resource::new(8 * GB, 4)))?);
/// let app = root.track(App::new("app_1", "alice"));
/// let _container = app.request(1, &Resource::new(2 * GB, 1)).allocate_on(&node, 1);
/// assert_eq!((node.info().available().memory_mb(), root.available_mb()), (6 * GB, 6 * GB));
///
/// node.set_state(NodeState::Lost);
/// assert_eq!((root.available_mb(), root.allocated_mb()), (0, 2 * GB));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[must_use = "the node counts as shut down when this is dropped"]
pub struct TrackedNode {
    pub(super) tables: Arc<Tables>,
    owner: NodeOwner,
}

impl TrackedNode {
    pub(crate) fn new(tables: &Arc<Tables>, node: Node) -> Result<Self, Error> {
        let (owner, movers) = tables.lock_nodes().track(node, &tables.ledger)?;
        let tracked = Self { tables: Arc::clone(tables), owner };
        tracked.bring_along(movers);
        Ok(tracked)
    }

    /// The node's id.
    pub fn id(&self) -> &str {
        &self.record().id
    }

    /// The node as it stands now, with what is allocated on it.
    pub fn info(&self) -> NodeInfo {
        self.record().info()
    }

    /// Moves it to another state. Like each of these calls, this also notes that it was heard from now.
    pub fn set_state(&self, state: NodeState) {
        self.change(|node| node.state = state);
    }

    /// Replaces what it offers. Its containers stay, even if they no longer fit.
    pub fn set_capability(&self, capability: &Resource) {
        self.change(|node| node.capability = capability.clone());
    }

    /// Moves it to the partition with this label, and its containers with it. They follow one by one, so a reader on
    /// another thread may find some of them still in the old partition.
    pub fn set_partition(&self, label: &str) {
        self.change(|node| node.partition = label.into());
    }

    /// Replaces the rack that it stands in.
    pub fn set_rack(&self, rack: &str) {
        self.change(|node| node.rack = (!rack.is_empty()).then(|| rack.into()));
    }

    /// Replaces what it measures as in use.
    pub fn set_utilized(&self, utilized: &Resource) {
        self.change(|node| node.utilized = Some(utilized.clone()));
    }

    /// Replaces what it says about its health. Call it at each heartbeat, with `""` if all is well.
    pub fn set_health_report(&self, report: &str) {
        self.change(|node| node.report = (!report.is_empty()).then(|| report.into()));
    }

    pub(crate) fn change(&self, change: impl FnOnce(&mut Node)) {
        let movers = self.tables.lock_nodes().change(&self.owner, &self.tables.ledger, change);
        self.bring_along(movers);
    }

    /// Leaves the node as it is when the handle is dropped.
    pub(crate) fn abandon(&self) {
        self.tables.lock_nodes().abandon(&self.owner);
    }

    pub(crate) fn record(&self) -> &Arc<NodeRecord> {
        &self.owner.record
    }

    fn bring_along(&self, movers: Vec<Resident>) {
        for Resident { app, placement } in movers {
            let record = self.tables.lock_apps().get(app);
            if let Some(record) = record {
                record.follow_node(placement);
            }
        }
    }
}

impl Drop for TrackedNode {
    fn drop(&mut self) {
        self.tables.lock_nodes().release(&self.owner, &self.tables.ledger);
    }
}

impl fmt::Debug for TrackedNode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("TrackedNode").field(&self.id()).finish()
    }
}
