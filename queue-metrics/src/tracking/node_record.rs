//! One node, as the table, its handle and the containers on it all share it. Its lock is taken after a book's.

use std::sync::Arc;
use std::time::SystemTime;

use slab::Slab;

use super::frozen::Frozen;
use super::node_info::{NodeInfo, NodeLoad};
use super::serial::Serial;
use crate::Node;
use crate::ledger::Cut;
use crate::sync::Mutex;

pub(crate) struct NodeRecord {
    pub(super) id: Arc<str>,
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
pub(super) struct Resident {
    pub(super) app: Serial,
    pub(super) placement: usize,
}

impl NodeRecord {
    pub(super) fn new(node: Node, now: SystemTime, cut: Cut) -> Self {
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
    pub(super) fn replace(&self, node: Node, now: SystemTime) -> Vec<Resident> {
        let Standing { info, residents, .. } = &mut *self.standing.lock();
        let has_moved = node.partition != info.node.partition;
        (info.node, info.heard_at) = (node, now);
        if has_moved { residents.iter().map(|(_, resident)| *resident).collect() } else { Vec::new() }
    }

    /// Returns the resident's place in the list, and what `read` makes of the label of the partition that it is in
    /// until it is told otherwise.
    #[inline]
    pub(super) fn admit<T>(&self, resident: Resident, read: impl FnOnce(&Arc<str>) -> T) -> (usize, T) {
        let mut standing = self.standing.lock();
        (standing.residents.insert(resident), read(&standing.info.node.partition))
    }

    /// Changes its load as part of a write to a book, and drops a resident who `leaves` with that.
    #[inline(always)]
    pub(super) fn write(&self, cut: Cut, leaves: Option<usize>, change: impl FnOnce(&mut NodeLoad)) {
        let Standing { info, frozen, residents } = &mut *self.standing.lock();
        frozen.keep(cut, || info.load.clone());
        change(&mut info.load);
        if let Some(resident) = leaves {
            residents.remove(resident);
        }
    }
}
