//! The tree's shape: which queues there are, and which have been removed.
//!
//! A removed queue keeps its node, out of sight. What a handle still writes there rolls up to the parent, and making
//! the path again brings the same node back. Past the last thousand it is overdue, and waits to be forgotten.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::queue::{CLUSTER, QueueId, QueueInfo, QueueNode};
use super::queue_changes::{QueueChanges, WriteRules};
use crate::figures::Settings;
use crate::model::{Error, MAX_DEPTH, SpareRoom, path};

const MAX_LIVE_QUEUES: usize = 100_000;
const REMEMBERED_QUEUES: usize = 1000;

pub(super) struct Tree {
    /// Boxed, so that a vacant place costs little.
    queues: Slab<Box<Queue>>,
    by_path: HashMap<Arc<str>, QueueId>,
    live_count: usize,
    /// The removed queues that are not overdue, by the number of their removal.
    remembered: BTreeMap<u64, QueueId>,
    removals: u64,
    rules: WriteRules,
    /// Shared by every queue that has set nothing.
    unset: Arc<Settings>,
}

struct Queue {
    node: Arc<QueueNode>,
    /// The number of its removal; `None` while it is live.
    removal: Option<u64>,
    live_children: usize,
    /// Removed ones too.
    children: usize,
    /// The removed children at or below which a handle may have written since this queue was last removed.
    unsettled: HashSet<QueueId>,
}

impl Tree {
    pub(super) fn new(rules: WriteRules) -> Self {
        let mut tree = Self {
            queues: Slab::new(),
            by_path: HashMap::default(),
            live_count: 0,
            remembered: BTreeMap::new(),
            removals: 0,
            rules,
            unset: Arc::default(),
        };
        tree.add("", CLUSTER);
        tree
    }

    #[inline]
    pub(super) fn node(&self, queue: QueueId) -> &Arc<QueueNode> {
        &self.queues[queue].node
    }

    pub(super) fn parent(&self, queue: QueueId) -> QueueId {
        self.node(queue).info().parent()
    }

    pub(super) fn is_live(&self, queue: QueueId) -> bool {
        self.queues[queue].removal.is_none()
    }

    pub(super) fn has_live_children(&self, queue: QueueId) -> bool {
        self.queues[queue].live_children > 0
    }

    /// Removed ones too.
    pub(super) fn child_count(&self, queue: QueueId) -> usize {
        self.queues[queue].children
    }

    pub(super) fn find(&self, path: &str) -> Option<QueueId> {
        self.find_even_if_removed(path).filter(|&queue| self.is_live(queue))
    }

    pub(super) fn find_even_if_removed(&self, path: &str) -> Option<QueueId> {
        self.by_path.get(path).copied()
    }

    pub(super) fn check_room_for(&self, path: &str) -> Result<(), Error> {
        let new = || path::lineage(path).filter(|path| self.find(path).is_none()).count();
        let has_room =
            self.live_count + MAX_DEPTH <= MAX_LIVE_QUEUES || self.live_count + new() <= MAX_LIVE_QUEUES;
        if has_room { Ok(()) } else { Err(Error::TooManyQueues(MAX_LIVE_QUEUES)) }
    }

    /// Whether `node` is still in the tree, live or removed.
    pub(super) fn has(&self, node: &QueueNode) -> bool {
        self.queues.get(node.info().id()).is_some_and(|queue| std::ptr::eq(&*queue.node, node))
    }

    pub(super) fn live_nodes(&self) -> impl Iterator<Item = &Arc<QueueNode>> {
        let live = self.queues.iter().filter(|&(id, queue)| id != CLUSTER && queue.removal.is_none());
        live.map(|(_, queue)| &queue.node)
    }

    /// A queue with no live children, and all below it that may have been written to. Parents come first.
    pub(super) fn unsettled_from(&self, top: QueueId) -> Vec<QueueId> {
        let mut queues = vec![top];
        let mut next = 0;
        while let Some(&queue) = queues.get(next) {
            queues.extend(&self.queues[queue].unsettled);
            next += 1;
        }
        queues
    }

    /// The queue at `path`, made or revived with its ancestors if need be. `opened` hears of each, parents first.
    pub(super) fn open(&mut self, path: &str, mut opened: impl FnMut(&QueueNode)) -> Result<QueueId, Error> {
        if let Some(queue) = self.find(path) {
            return Ok(queue);
        }
        path::check(path)?;
        self.check_room_for(path)?;
        let mut queue = CLUSTER;
        for path in path::lineage(path) {
            queue = self.find(path).unwrap_or_else(|| {
                let child = self.open_child(queue, path);
                opened(self.node(child));
                child
            });
        }
        Ok(queue)
    }

    fn open_child(&mut self, parent: QueueId, path: &str) -> QueueId {
        self.live_count += 1;
        self.queues[parent].live_children += 1;
        if let Some(&queue) = self.by_path.get(path) {
            if let Some(removal) = self.queues[queue].removal.take() {
                self.remembered.remove(&removal);
            }
            self.node(queue).set_overdue(false);
            return queue;
        }
        let queue = self.add(path, parent);
        self.by_path.insert(Arc::clone(self.node(queue).info().path()), queue);
        self.queues[parent].children += 1;
        queue
    }

    fn add(&mut self, path: &str, parent: QueueId) -> QueueId {
        let parent = self.queues.get(parent).map(|parent| Arc::clone(parent.node.info()));
        let info = QueueInfo::new(self.queues.vacant_key(), parent, path, Arc::clone(&self.unset));
        let node = Arc::new(QueueNode::new(info, QueueChanges::new(&self.rules)));
        self.queues.insert(Box::new(Queue {
            node,
            removal: None,
            live_children: 0,
            children: 0,
            unsettled: HashSet::default(),
        }))
    }

    /// Takes a live queue out of sight. Returns the queue that this makes overdue.
    pub(super) fn remove(&mut self, queue: QueueId) -> Option<QueueId> {
        let parent = self.parent(queue);
        self.live_count -= 1;
        self.queues[parent].live_children -= 1;
        self.queues[parent].unsettled.insert(queue);
        self.removals += 1;
        self.queues[queue].removal = Some(self.removals);
        self.remembered.insert(self.removals, queue);
        if self.remembered.len() <= REMEMBERED_QUEUES {
            return None;
        }
        let (_, oldest) = self.remembered.pop_first()?;
        self.node(oldest).set_overdue(true);
        Some(oldest)
    }

    /// For a removed queue that is about to be reset. If no handle reaches it or below, nothing can write there again.
    pub(super) fn settle(&mut self, queue: QueueId) {
        if self.queues[queue].unsettled.is_empty() && !self.node(queue).is_referenced() {
            self.drop_unsettled(self.parent(queue), queue);
        }
    }

    fn drop_unsettled(&mut self, parent: QueueId, child: QueueId) {
        let unsettled = &mut self.queues[parent].unsettled;
        unsettled.remove(&child);
        unsettled.free_spare_room();
    }

    /// Gives a queue empty changes and no settings, and returns its old changes.
    pub(super) fn reset(&self, queue: QueueId) -> QueueChanges {
        let node = self.node(queue);
        node.info().replace_settings(Arc::clone(&self.unset));
        std::mem::replace(&mut *node.changes(), QueueChanges::new(&self.rules))
    }

    /// Drops an overdue queue that has no children.
    pub(super) fn forget(&mut self, queue: QueueId) {
        let node = self.queues.remove(queue).node;
        self.by_path.remove(node.info().path());
        self.by_path.free_spare_room();
        self.queues[node.info().parent()].children -= 1;
        self.drop_unsettled(node.info().parent(), queue);
    }
}
