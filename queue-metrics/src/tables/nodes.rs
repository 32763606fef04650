//! Every node that has a handle, and the last ones that left. A node's lock is taken after a queue's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::SystemTime;

use slab::Slab;

use super::node_info::{NodeInfo, NodeLoad};
use super::{CopyForListing, Serial};
use crate::ledger::{Ledger, ListingId, RoomCorrection, RoomCorrections};
use crate::model::{Error, Mutex, Node, NodeState, Sign};

/// How many nodes are remembered after they have left and their handles are gone.
const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub(crate) struct NodeTable {
    by_id: BTreeMap<Arc<str>, KnownNode>,
    /// The ids of those without a handle, by when they lost it.
    departed: BTreeMap<Serial, Arc<str>>,
    serial: Serial,
    listing_id: ListingId,
    room: Room,
}

/// Keeps the sum of the nodes' corrections to their partitions' free room.
///
/// A container only sends its node here, and only if it is the first to come or go there since the last reader. So it
/// takes no lock that nodes share, and a reader looks at no node that is as it was.
struct Room {
    corrections: RoomCorrections,
    stale: Receiver<Arc<NodeRecord>>,
    sender: Sender<Arc<NodeRecord>>,
}

impl Default for Room {
    fn default() -> Self {
        let (sender, stale) = channel();
        Self { corrections: RoomCorrections::default(), stale, sender }
    }
}

impl Room {
    /// Counts anew each stale node, and one that has just `changed`.
    fn catch_up(&mut self, changed: Option<&Arc<NodeRecord>>, ledger: &Ledger) {
        // Collected first, since busy nodes could keep coming back.
        let stale: Vec<_> = self.stale.try_iter().collect();
        for (record, was_sent) in
            stale.iter().map(|record| (record, true)).chain(changed.map(|record| (record, false)))
        {
            let GuardedNode { info, counted, is_stale, .. } = &mut *record.guarded.lock();
            *is_stale &= !was_sent;
            let correction = info.room_correction(ledger.options.scheduler);
            let before = std::mem::replace(
                counted,
                correction.map(|it| Box::new((Arc::clone(&info.node.partition), it))),
            );
            for (entry, sign) in [(before.as_deref(), Sign::Minus), (counted.as_deref(), Sign::Plus)] {
                if let Some((partition, own)) = entry {
                    let sum = Arc::make_mut(&mut self.corrections).entry(Arc::clone(partition)).or_default();
                    sum.room.add_times(&own.room, sign.step());
                    sum.over_reserved.add_times(&own.over_reserved, sign.step());
                    if *sum == RoomCorrection::default() {
                        Arc::make_mut(&mut self.corrections).remove(partition);
                    }
                }
            }
        }
    }
}

struct KnownNode {
    record: Arc<NodeRecord>,
    /// The serial of the one handle that may change it, or its key in `departed`.
    holder: Serial,
}

/// A handle's right to change a node. It lapses when the node has left and is tracked anew.
pub(crate) struct NodeOwner {
    pub(crate) record: Arc<NodeRecord>,
    holder: Serial,
}

impl NodeTable {
    /// The partition of each node that has not left.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = Arc<str>> {
        let nodes = self.by_id.values().map(|known| known.record.node());
        nodes.filter(|node| !node.state.has_left()).map(|node| node.partition)
    }

    /// Also returns the containers that must follow a node that returns in another partition.
    pub(crate) fn track(&mut self, node: Node, ledger: &Ledger) -> Result<(NodeOwner, Vec<Resident>), Error> {
        let holder = self.serial.advance();
        let Some(listed) = self.by_id.get_mut(&node.id) else {
            ledger.cluster.replace_node(None, Some(&node));
            let record = Arc::new(NodeRecord::new(
                node,
                ledger.clock.date(),
                self.listing_id,
                self.room.sender.clone(),
            ));
            self.room.catch_up(Some(&record), ledger);
            self.by_id.insert(Arc::clone(&record.id), KnownNode { record: Arc::clone(&record), holder });
            return Ok((NodeOwner { record, holder }, Vec::new()));
        };
        if !listed.record.node().state.has_left() {
            return Err(Error::NodeIsLive(node.id.to_string()));
        }
        self.departed.remove(&std::mem::replace(&mut listed.holder, holder));
        let owner = NodeOwner { record: Arc::clone(&listed.record), holder };
        let movers = self.change(&owner, ledger, |old| *old = node);
        Ok((owner, movers))
    }

    /// Returns the containers that must follow the node into another partition.
    pub(crate) fn change(
        &mut self,
        owner: &NodeOwner,
        ledger: &Ledger,
        change: impl FnOnce(&mut Node),
    ) -> Vec<Resident> {
        if self.held(owner).is_none() {
            return Vec::new();
        }
        let before = owner.record.node();
        let mut after = before.clone();
        change(&mut after);
        ledger.cluster.replace_node(Some(&before), Some(&after));
        let movers = owner.record.replace(after, ledger.clock.date());
        self.room.catch_up(Some(&owner.record), ledger);
        movers
    }

    /// With every container so far.
    pub(crate) fn room_corrections(&mut self, ledger: &Ledger) -> RoomCorrections {
        self.room.catch_up(None, ledger);
        Arc::clone(&self.room.corrections)
    }

    /// Shuts the node down, unless it has left already.
    pub(crate) fn release(&mut self, owner: &NodeOwner, ledger: &Ledger) {
        if !owner.record.node().state.has_left() {
            self.change(owner, ledger, |node| node.state = NodeState::Shutdown);
        }
        let departure = self.serial.advance();
        let Some(listed) = self.held(owner) else { return };
        listed.holder = departure;
        self.departed.insert(departure, Arc::clone(&owner.record.id));
        // A node that is forgotten stops counting, or it would count twice if it returned.
        if self.departed.len() > REMEMBERED
            && let Some(oldest) = self.departed.pop_first().and_then(|(_, id)| self.by_id.remove(&id))
        {
            ledger.cluster.replace_node(Some(&oldest.record.node()), None);
        }
    }

    /// Leaves the node as it is for good.
    pub(crate) fn abandon(&mut self, owner: &NodeOwner) {
        let nobody = self.serial.advance();
        if let Some(listed) = self.held(owner) {
            listed.holder = nobody;
        }
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<NodeRecord>> {
        self.by_id.get(id).map(|listed| Arc::clone(&listed.record))
    }

    /// Those with a handle, and then the others in the order in which they lost it.
    pub(super) fn by_departure(&self) -> impl Iterator<Item = NodeInfo> {
        let held = self.by_id.values().filter(|known| !self.departed.contains_key(&known.holder));
        held.chain(self.departed.values().map(|id| &self.by_id[id])).map(|known| known.record.info())
    }

    pub(super) fn list_at(&mut self, listing_id: ListingId) -> impl Iterator<Item = NodeInfo> {
        self.listing_id = listing_id;
        self.by_id.values().map(move |listed| listed.record.info_at(listing_id))
    }

    fn held(&mut self, owner: &NodeOwner) -> Option<&mut KnownNode> {
        self.by_id.get_mut(&owner.record.id).filter(|listed| listed.holder == owner.holder)
    }
}

pub(crate) struct NodeRecord {
    pub(crate) id: Arc<str>,
    guarded: Mutex<GuardedNode>,
    to_room: Sender<Arc<NodeRecord>>,
}

/// What every container needs comes first, so that it shares a cache line with the lock.
#[repr(C)]
struct GuardedNode {
    for_listing: CopyForListing<NodeLoad>,
    /// Whether it has been sent to the room, and not yet been counted there.
    is_stale: bool,
    residents: Slab<Resident>,
    info: NodeInfo,
    /// What the room has of it, and in which partition.
    counted: Option<Box<(Arc<str>, RoomCorrection)>>,
}

/// Where an app keeps containers that are on the node, so that they can follow it into another partition.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    pub(crate) app: Serial,
    pub(crate) placement: usize,
}

impl NodeRecord {
    fn new(node: Node, now: SystemTime, listing_id: ListingId, to_room: Sender<Arc<Self>>) -> Self {
        let info = NodeInfo { node, heard_at: now, load: NodeLoad::default() };
        let id = Arc::clone(&info.node.id);
        Self {
            id,
            guarded: Mutex::new(GuardedNode {
                info,
                for_listing: CopyForListing::new(listing_id),
                is_stale: false,
                residents: Slab::new(),
                counted: None,
            }),
            to_room,
        }
    }

    pub(crate) fn id(&self) -> &Arc<str> {
        &self.id
    }

    pub(crate) fn info(&self) -> NodeInfo {
        self.guarded.lock().info.clone()
    }

    pub(super) fn info_at(&self, listing_id: ListingId) -> NodeInfo {
        let GuardedNode { info, for_listing, .. } = &mut *self.guarded.lock();
        NodeInfo { load: for_listing.take(listing_id, || info.load.clone()), ..info.clone() }
    }

    pub(crate) fn node(&self) -> Node {
        self.guarded.lock().info.node.clone()
    }

    pub(crate) fn partition(&self) -> Arc<str> {
        Arc::clone(&self.guarded.lock().info.node.partition)
    }

    /// Returns the residents if they must follow it into another partition.
    pub(crate) fn replace(&self, node: Node, now: SystemTime) -> Vec<Resident> {
        let GuardedNode { info, residents, .. } = &mut *self.guarded.lock();
        let has_moved = node.partition != info.node.partition;
        (info.node, info.heard_at) = (node, now);
        if has_moved { residents.iter().map(|(_, resident)| *resident).collect() } else { Vec::new() }
    }

    /// Takes in a resident as part of a write to a queue, if `find` knows the label of the partition that the node is in.
    /// Returns the resident's place in the list, and what was found.
    #[inline(always)]
    pub(super) fn admit<T>(
        self: &Arc<Self>,
        listing_id: ListingId,
        resident: Resident,
        find: impl FnOnce(&str) -> Option<T>,
        change: impl FnOnce(&mut NodeLoad),
    ) -> Option<(usize, T)> {
        let guarded = &mut *self.guarded.lock();
        let found = find(&guarded.info.node.partition)?;
        change(self.load_for_writing(guarded, listing_id));
        Some((guarded.residents.insert(resident), found))
    }

    /// Changes its load as part of a write to a queue, and drops a resident who `leaves` with that.
    #[inline(always)]
    pub(super) fn write(
        self: &Arc<Self>,
        listing_id: ListingId,
        leaves: Option<usize>,
        change: impl FnOnce(&mut NodeLoad),
    ) {
        let guarded = &mut *self.guarded.lock();
        change(self.load_for_writing(guarded, listing_id));
        if let Some(resident) = leaves {
            guarded.residents.remove(resident);
        }
    }

    #[inline(always)]
    fn load_for_writing<'g>(
        self: &Arc<Self>,
        guarded: &'g mut GuardedNode,
        id: ListingId,
    ) -> &'g mut NodeLoad {
        let GuardedNode { info, for_listing, is_stale, .. } = guarded;
        for_listing.keep(id, || info.load.clone());
        if !*is_stale {
            self.become_stale(is_stale);
        }
        &mut info.load
    }

    #[cold]
    fn become_stale(self: &Arc<Self>, is_stale: &mut bool) {
        *is_stale = true;
        // It fails once the tree is gone, and then nobody can read.
        _ = self.to_room.send(Arc::clone(self));
    }
}
