//! The tree's shape, the lists of changed books, and each queue's rolled-up totals.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use slab::Slab;

use super::book::Changes;
use super::sync::{Mutex, MutexGuard};
use super::users::Users;
use super::{Book, CLUSTER, CellId, CellKey, Options, QueueId, QueueInfo, QueueNode};
use crate::figures::Figures;
use crate::{Error, path};

/// The most queues in a tree, with the removed ones that are remembered.
const MAX_QUEUES: usize = 100_000;

pub(super) struct Gate {
    pub(super) queues: Slab<Queue>,
    /// Beside `queues`, so that a fold can read a book while it changes totals.
    pub(super) totals: Vec<Totals>,
    pub(super) by_path: HashMap<Arc<str>, QueueId>,
    listed_for_totals: Vec<QueueId>,
    listed_for_cells: Vec<QueueId>,
    pub(super) users: Users,
    /// Removed queues that are still remembered, oldest first.
    pub(super) removed: VecDeque<QueueId>,
    pub(super) tracks_users: bool,
}

pub(super) struct Queue {
    pub(super) node: Arc<QueueNode>,
    pub(super) live: bool,
    /// Removed ones too.
    pub(super) children: HashSet<QueueId>,
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) parent: QueueId,
    pub(super) default: Figures,
    pub(super) labelled: Vec<(Arc<str>, Figures)>,
}

/// A queue whose changes have been swapped out, as it stood then.
pub(super) struct SwappedBook {
    pub(super) info: Arc<QueueInfo>,
    pub(super) live: bool,
    pub(super) changes: Changes,
}

impl Gate {
    pub(super) fn new(options: &Options) -> Self {
        let mut gate = Self {
            queues: Slab::new(),
            totals: Vec::new(),
            by_path: HashMap::default(),
            listed_for_totals: Vec::new(),
            listed_for_cells: Vec::new(),
            users: Users::new(options.max_users),
            removed: VecDeque::new(),
            tracks_users: options.user_metrics,
        };
        gate.add_queue("", CLUSTER);
        gate
    }

    pub(super) fn node(&self, queue: QueueId) -> &Arc<QueueNode> {
        &self.queues[queue].node
    }

    pub(super) fn find(&self, path: &str) -> Option<QueueId> {
        self.by_path.get(path).copied().filter(|&queue| self.queues[queue].live)
    }

    pub(super) fn live_nodes(&self) -> Vec<Arc<QueueNode>> {
        let live = self.queues.iter().filter(|&(id, queue)| id != CLUSTER && queue.live);
        live.map(|(_, queue)| Arc::clone(&queue.node)).collect()
    }

    /// The queue at `path`, made or revived with its ancestors if need be.
    pub(super) fn open(&mut self, path: &str) -> Result<Arc<QueueNode>, Error> {
        if let Some(queue) = self.find(path) {
            return Ok(Arc::clone(self.node(queue)));
        }
        path::check(path)?;
        if self.by_path.len() + path::lineage(path).filter(|path| !self.by_path.contains_key(*path)).count()
            > MAX_QUEUES
        {
            return Err(Error::TooManyQueues(MAX_QUEUES));
        }
        let queue = path::lineage(path).fold(CLUSTER, |parent, path| self.open_child(parent, path));
        Ok(Arc::clone(self.node(queue)))
    }

    fn open_child(&mut self, parent: QueueId, path: &str) -> QueueId {
        let queue = match self.by_path.get(path).copied() {
            Some(queue) if self.queues[queue].live => return queue,
            Some(queue) => {
                self.queues[queue].live = true;
                self.removed.retain(|&removed| removed != queue);
                queue
            }
            None => {
                let queue = self.add_queue(path, parent);
                self.by_path.insert(Arc::clone(&self.node(queue).info.path), queue);
                self.queues[parent].children.insert(queue);
                queue
            }
        };
        // Listing it is how the archive learns of it.
        let node = Arc::clone(self.node(queue));
        drop(self.enter(&node));
        queue
    }

    fn add_queue(&mut self, path: &str, parent: QueueId) -> QueueId {
        let id = self.queues.vacant_key();
        let info = QueueInfo {
            id,
            parent,
            path: path.into(),
            settings: Default::default(),
            last_reads: Default::default(),
        };
        let node = QueueNode { book: Mutex::new(Book::new(id, self.tracks_users)), info: Arc::new(info) };
        self.totals.resize_with(self.totals.len().max(id + 1), Totals::default);
        self.totals[id] = Totals { parent, ..Totals::default() };
        self.queues.insert(Queue { node: Arc::new(node), live: true, children: HashSet::default() })
    }

    /// Locks a book for writing, and lists it.
    #[inline]
    pub(super) fn enter<'a>(&mut self, node: &'a QueueNode) -> MutexGuard<'a, Book> {
        let mut book = node.book.lock();
        if !std::mem::replace(&mut book.listed_for_totals, true) {
            self.listed_for_totals.push(book.queue);
        }
        if !std::mem::replace(&mut book.listed_for_cells, true) {
            self.listed_for_cells.push(book.queue);
        }
        book
    }

    /// The cell for `key`, made if need be. Past the cap on users, that is the overflow user's.
    #[inline]
    pub(super) fn cell(&mut self, book: &mut Book, key: CellKey<'_>) -> CellId {
        book.find(key).unwrap_or_else(|| self.open_cell(book, key))
    }

    fn open_cell(&mut self, book: &mut Book, key: CellKey<'_>) -> CellId {
        let queue_cell = book.open_partition(key.partition);
        let Some(user) = key.user.filter(|_| self.tracks_users) else {
            return queue_cell;
        };
        let user = self.users.admit(user);
        book.find(CellKey { user: Some(&user), ..key }).unwrap_or_else(|| {
            let cell = book.add_cell(queue_cell, Arc::clone(&user));
            self.users.note_cell(&user, book.queue, cell);
            cell
        })
    }

    /// Adds each listed book's totals to its queue and that queue's ancestors.
    #[inline]
    pub(super) fn fold_totals(&mut self) {
        while let Some(queue) = self.listed_for_totals.pop() {
            let mut book = self.queues[queue].node.book.lock();
            book.listed_for_totals = false;
            for partition in book.partitions.iter_mut().filter(|partition| partition.totals.is_written()) {
                self.totals[queue].open(&partition.label).add_local(&partition.totals);
                let mut next = queue;
                while next != CLUSTER {
                    let totals = &mut self.totals[next];
                    totals.open(&partition.label).add_rolling(&partition.totals);
                    next = totals.parent;
                }
                partition.totals.clear();
            }
        }
    }

    #[inline]
    pub(super) fn totals(&self, queue: QueueId, partition: &str) -> Option<&Figures> {
        let totals = &self.totals[queue];
        if partition.is_empty() {
            return Some(&totals.default);
        }
        totals.labelled.iter().find(|(label, _)| **label == *partition).map(|(_, figures)| figures)
    }

    /// Takes the changes out of each listed book, and leaves the book its spare from `spares`.
    pub(super) fn swap_changes(&mut self, spares: &mut HashMap<QueueId, Changes>) -> Vec<SwappedBook> {
        let swap = |id: QueueId| {
            let Queue { node, live, .. } = &self.queues[id];
            let spare = spares.get_mut(&id).map(std::mem::take).unwrap_or_default();
            let mut book = node.book.lock();
            book.listed_for_cells = false;
            SwappedBook {
                info: Arc::clone(&node.info),
                live: *live,
                changes: std::mem::replace(&mut book.changes, spare),
            }
        };
        self.listed_for_cells.drain(..).map(swap).collect()
    }
}

impl Totals {
    #[inline]
    fn open(&mut self, partition: &Arc<str>) -> &mut Figures {
        if partition.is_empty() { &mut self.default } else { self.open_labelled(partition) }
    }

    fn open_labelled(&mut self, partition: &Arc<str>) -> &mut Figures {
        let position = self.labelled.iter().position(|(label, _)| label == partition).unwrap_or_else(|| {
            self.labelled.push((Arc::clone(partition), Figures::default()));
            self.labelled.len() - 1
        });
        &mut self.labelled[position].1
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = &Figures> {
        std::iter::once(&self.default).chain(self.labelled.iter().map(|(_, figures)| figures))
    }
}
