//! Every node that has a handle, and the last ones that left. A node's lock is taken after a queue's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use slab::Slab;

use super::node_info::{NodeInfo, NodeLoad};
use super::{Frozen, Serial};
use crate::ledger::{Cut, Ledger};
use crate::model::{Error, Mutex, Node, NodeState};

/// How many nodes are remembered after they have left and their handles are gone.
const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(crate) struct NodeTable {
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
pub(crate) struct Tenure {
    pub(crate) record: Arc<NodeRecord>,
    holder: Serial,
}

impl NodeTable {
    /// Also returns the containers that must follow a node that returns in another partition.
    pub(crate) fn track(&mut self, node: Node, ledger: &Ledger) -> Result<(Tenure, Vec<Resident>), Error> {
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
    pub(crate) fn change(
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
    pub(crate) fn release(&mut self, tenure: &Tenure, ledger: &Ledger) {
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
    pub(crate) fn abandon(&mut self, tenure: &Tenure) {
        let nobody = self.serial.advance();
        if let Some(listed) = self.held(tenure) {
            listed.holder = nobody;
        }
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<NodeRecord>> {
        self.by_id.get(id).map(|listed| Arc::clone(&listed.record))
    }

    pub(crate) fn list(&self) -> Vec<NodeInfo> {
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

pub(crate) struct NodeRecord {
    pub(crate) id: Arc<str>,
    standing: Mutex<Standing>,
}

/// What every container needs comes first, so that it shares a cache line with the lock.
#[repr(C)]
struct Standing {
    frozen: Frozen<NodeLoad>,
    residents: Slab<Resident>,
    info: NodeInfo,
}

/// Where an app keeps containers that are on the node, so that they can follow it into another partition.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    pub(crate) app: Serial,
    pub(crate) placement: usize,
}

impl NodeRecord {
    pub(crate) fn new(node: Node, now: SystemTime, cut: Cut) -> Self {
        let info = NodeInfo { node, heard_at: now, load: NodeLoad::default() };
        let id = Arc::clone(&info.node.id);
        Self { id, standing: Mutex::new(Standing { info, frozen: Frozen::new(cut), residents: Slab::new() }) }
    }

    pub(crate) fn id(&self) -> &Arc<str> {
        &self.id
    }

    pub(crate) fn info(&self) -> NodeInfo {
        self.standing.lock().info.clone()
    }

    pub(super) fn info_at(&self, cut: Cut) -> NodeInfo {
        let Standing { info, frozen, .. } = &mut *self.standing.lock();
        NodeInfo { load: frozen.take(cut, || info.load.clone()), ..info.clone() }
    }

    pub(crate) fn node(&self) -> Node {
        self.standing.lock().info.node.clone()
    }

    pub(crate) fn partition(&self) -> Arc<str> {
        Arc::clone(&self.standing.lock().info.node.partition)
    }

    /// Returns the residents if they must follow it into another partition.
    pub(crate) fn replace(&self, node: Node, now: SystemTime) -> Vec<Resident> {
        let Standing { info, residents, .. } = &mut *self.standing.lock();
        let has_moved = node.partition != info.node.partition;
        (info.node, info.heard_at) = (node, now);
        if has_moved { residents.iter().map(|(_, resident)| *resident).collect() } else { Vec::new() }
    }

    /// Returns the resident's place in the list, and what `read` makes of the label of the partition that it is in
    /// until it is told otherwise.
    #[inline]
    pub(crate) fn admit<T>(&self, resident: Resident, read: impl FnOnce(&Arc<str>) -> T) -> (usize, T) {
        let mut standing = self.standing.lock();
        (standing.residents.insert(resident), read(&standing.info.node.partition))
    }

    /// Changes its load as part of a write to a book, and drops a resident who `leaves` with that.
    #[inline(always)]
    pub(crate) fn write(&self, cut: Cut, leaves: Option<usize>, change: impl FnOnce(&mut NodeLoad)) {
        let Standing { info, frozen, residents } = &mut *self.standing.lock();
        frozen.keep(cut, || info.load.clone());
        change(&mut info.load);
        if let Some(resident) = leaves {
            residents.remove(resident);
        }
    }
}
