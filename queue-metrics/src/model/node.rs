use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::resource::Resource;

/// A machine that runs containers, as it is given to [`QueueTree::track_node`](crate::QueueTree::track_node).
///
/// ```
/// use queue_metrics::{GB, Node, Resource};
///
/// let node = Node::new("n1:8041", Resource::new(512 * GB, 64)).with_partition("highmem").with_rack("/r7");
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub(crate) id: Arc<str>,
    pub(crate) capability: Resource,
    pub(crate) partition: Arc<str>,
    pub(crate) rack: Option<Arc<str>>,
    pub(crate) state: NodeState,
    /// What a log last gave, while the node counts as shut down only because a restatement left it out.
    pub(crate) stated_state: Option<NodeState>,
    pub(crate) report: Option<Arc<str>>,
    pub(crate) utilized: Option<Resource>,
}

impl Node {
    /// An active node in the default partition, which offers `capability`. YARN's ids are `host:port`.
    pub fn new(id: impl Into<Arc<str>>, capability: Resource) -> Self {
        Self {
            id: id.into(),
            capability,
            partition: Arc::default(),
            rack: None,
            state: NodeState::Active,
            stated_state: None,
            report: None,
            utilized: None,
        }
    }

    /// Puts it in the partition with this label.
    #[must_use]
    pub fn with_partition(self, label: impl Into<Arc<str>>) -> Self {
        Self { partition: label.into(), ..self }
    }

    /// Names its rack.
    #[must_use]
    pub fn with_rack(self, rack: impl Into<Arc<str>>) -> Self {
        Self { rack: Some(rack.into()), ..self }
    }

    /// Gives it another state to begin in, such as for a node that was lost before a failover.
    #[must_use]
    pub fn with_state(self, state: NodeState) -> Self {
        Self { state, ..self }
    }

    /// The node's id.
    pub fn id(&self) -> &str {
        &self.id
    }
}

/// The state of a node manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NodeState {
    /// It takes containers.
    Active,
    /// It finishes its containers and takes no more.
    Decommissioning,
    /// It has been taken out of service.
    Decommissioned,
    /// It has stopped reporting.
    Lost,
    /// It reports that it is unwell.
    Unhealthy,
    /// It has restarted and is out of step.
    Rebooted,
    /// It has shut down in good order.
    Shutdown,
}

impl NodeState {
    pub(crate) const ALL: [Self; 7] = [
        Self::Active,
        Self::Decommissioning,
        Self::Decommissioned,
        Self::Lost,
        Self::Unhealthy,
        Self::Rebooted,
        Self::Shutdown,
    ];

    /// Whether a node in this state adds its capability to the cluster.
    pub(crate) fn offers(self) -> bool {
        matches!(self, Self::Active | Self::Decommissioning)
    }

    pub(crate) fn has_left(self) -> bool {
        !self.offers() && self != Self::Unhealthy
    }

    /// The gauge of `ClusterMetrics` that counts the nodes in this state.
    pub(crate) fn metric_name(self) -> &'static str {
        match self {
            Self::Active => "NumActiveNMs",
            Self::Decommissioning => "NumDecommissioningNMs",
            Self::Decommissioned => "NumDecommissionedNMs",
            Self::Lost => "NumLostNMs",
            Self::Unhealthy => "NumUnhealthyNMs",
            Self::Rebooted => "NumRebootedNMs",
            Self::Shutdown => "NumShutdownNMs",
        }
    }
}
