//! The queues that a log has named. Making a handle and dropping it costs more than the call that it is for.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::api::{QueueMetrics, QueueTree};
use crate::model::{Error, is_same};

#[derive(Debug)]
pub(super) struct Queues {
    tree: QueueTree,
    handles: HashTable<QueueMetrics>,
    hasher: RandomState,
    /// The tree's, when every handle was last known to be that of a live queue.
    removals: u64,
}

impl Queues {
    pub(super) fn new(tree: QueueTree) -> Self {
        Self { tree, handles: HashTable::new(), hasher: RandomState::default(), removals: 0 }
    }

    /// As [`QueueTree::queue`].
    pub(super) fn open(&mut self, path: &str) -> Result<&QueueMetrics, Error> {
        self.forget_removed();
        let hash = self.hasher.hash_one(path);
        let entry = match self.handles.find_entry(hash, |queue| is_same(queue.path(), path)) {
            Ok(known) => known,
            Err(absent) => absent
                .into_table()
                .insert_unique(hash, self.tree.queue(path)?, |queue| self.hasher.hash_one(queue.path())),
        };
        Ok(entry.into_mut())
    }

    /// Whoever has the tree may remove a queue. Its handle would not bring it back, and would keep it from being freed.
    fn forget_removed(&mut self) {
        let removals = self.tree.ledger().removals();
        if removals != std::mem::replace(&mut self.removals, removals) {
            self.handles = HashTable::new();
        }
    }
}
