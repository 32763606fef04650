//! Every node that has a handle, and the last ones that left.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::node_info::NodeInfo;
use super::node_record::{NodeRecord, Resident};
use super::serial::Serial;
use crate::ledger::{Cut, Ledger};
use crate::{Error, Node, NodeState};

/// How many nodes are remembered after they have left and their handles are gone.
const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(super) struct NodeTable {
    by_id: BTreeMap<Arc<str>, Listed>,
    /// The ids of those without a handle, by when they lost it.
    departed: BTreeMap<Serial, Arc<str>>,
    serial: Serial,
    cut: Cut,
}

struct Listed {
    record: Arc<NodeRecord>,
    /// The serial of the one handle that may change it, or its key in `departed`.
    holder: Serial,
}

/// A handle's claim on a node. It lapses when the node has left and is tracked anew.
pub(super) struct Tenure {
    pub(super) record: Arc<NodeRecord>,
    holder: Serial,
}

impl NodeTable {
    /// Also returns the containers that must follow a node that returns in another partition.
    pub(super) fn track(&mut self, node: Node, ledger: &Ledger) -> Result<(Tenure, Vec<Resident>), Error> {
        let holder = self.serial.advance();
        let Some(listed) = self.by_id.get_mut(&node.id) else {
            ledger.cluster.replace_node(None, Some(&node));
            let record = Arc::new(NodeRecord::new(node, ledger.options.clock.now(), self.cut));
            self.by_id.insert(Arc::clone(&record.id), Listed { record: Arc::clone(&record), holder });
            return Ok((Tenure { record, holder }, Vec::new()));
        };
        if !listed.record.node().state.has_left() {
            return Err(Error::NodeIsLive(node.id.to_string()));
        }
        self.departed.remove(&std::mem::replace(&mut listed.holder, holder));
        let tenure = Tenure { record: Arc::clone(&listed.record), holder };
        let movers = self.change(&tenure, ledger, |old| *old = node);
        Ok((tenure, movers))
    }

    /// Returns the containers that must follow the node into another partition.
    pub(super) fn change(
        &mut self,
        tenure: &Tenure,
        ledger: &Ledger,
        change: impl FnOnce(&mut Node),
    ) -> Vec<Resident> {
        if self.held(tenure).is_none() {
            return Vec::new();
        }
        let before = tenure.record.node();
        let mut after = before.clone();
        change(&mut after);
        ledger.cluster.replace_node(Some(&before), Some(&after));
        tenure.record.replace(after, ledger.options.clock.now())
    }

    /// Shuts the node down, unless it has left already.
    pub(super) fn release(&mut self, tenure: &Tenure, ledger: &Ledger) {
        if !tenure.record.node().state.has_left() {
            self.change(tenure, ledger, |node| node.state = NodeState::Shutdown);
        }
        let departure = self.serial.advance();
        let Some(listed) = self.held(tenure) else { return };
        listed.holder = departure;
        self.departed.insert(departure, Arc::clone(&tenure.record.id));
        // A node that is forgotten stops counting, or it would count twice if it returned.
        if self.departed.len() > REMEMBERED
            && let Some(oldest) = self.departed.pop_first().and_then(|(_, id)| self.by_id.remove(&id))
        {
            ledger.cluster.replace_node(Some(&oldest.record.node()), None);
        }
    }

    /// Leaves the node as it is for good.
    pub(super) fn abandon(&mut self, tenure: &Tenure) {
        let nobody = self.serial.advance();
        if let Some(listed) = self.held(tenure) {
            listed.holder = nobody;
        }
    }

    pub(super) fn find(&self, id: &str) -> Option<Arc<NodeRecord>> {
        self.by_id.get(id).map(|listed| Arc::clone(&listed.record))
    }

    pub(super) fn list(&self) -> Vec<NodeInfo> {
        self.by_id.values().map(|listed| listed.record.info()).collect()
    }

    pub(super) fn list_at(&mut self, cut: Cut) -> impl Iterator<Item = NodeInfo> {
        self.cut = cut;
        self.by_id.values().map(move |listed| listed.record.info_at(cut))
    }

    fn held(&mut self, tenure: &Tenure) -> Option<&mut Listed> {
        self.by_id.get_mut(&tenure.record.id).filter(|listed| listed.holder == tenure.holder)
    }
}
