//! The one set of books behind every view.
//!
//! A write does not walk the tree. It changes its own queue's [`Book`], which holds only what has changed since the
//! book was last read, twice over: as totals, and in a cell for each user and partition.
//!
//! - A getter folds the totals of the changed books into the [`Gate`]'s totals for each queue.
//! - A collection swaps out the cells of the changed books, and adds them to the [`Archive`], from which it rolls up a
//!   [`Report`]. It holds the gate only for the swap, so it stalls neither writers nor getters.
//!
//! The gate lists the changed books. A writer needs it only to list its book, to make a cell or to write two books.
//! A reader holds it while it empties every listed book, so each book that it has passed is closed to writers until
//! it is done: what it sees is one moment.
//!
//! Locks are taken in the order archive, gate, book. Only the gate's holder locks more than one book.

mod archive;
mod book;
mod entries;
mod expiry;
mod gate;
#[cfg(all(test, loom))]
mod loom_tests;
mod own;
mod removal;
mod report;
mod sync;
mod users;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use metrics2::{Clock, Metric};

use self::archive::Archive;
pub(crate) use self::archive::EndedApps;
pub(crate) use self::book::{Book, CellId, CellKey};
pub(crate) use self::entries::Attempt;
use self::gate::Gate;
pub(crate) use self::report::{QueueReport, Report, Row, Rows, UserScope};
use self::sync::{Mutex, MutexGuard};
use crate::cluster::ClusterMetrics;
use crate::figures::{Figures, Settings};
use crate::resource_types::ResourceTypes;
use crate::{Error, Scheduler};

/// The label of the default partition.
pub(crate) const DEFAULT_PARTITION: &str = "";

/// A queue's place in the gate's and the archive's tables. It is reused once a removed queue is forgotten.
pub(crate) type QueueId = usize;

/// Stands above the top queues. What rolls up to it is a partition's own source.
pub(crate) const CLUSTER: QueueId = 0;

/// What a tree is built with.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) scheduler: Scheduler,
    pub(crate) user_metrics: bool,
    pub(crate) max_users: usize,
    pub(crate) user_expiry: Option<Duration>,
    /// Where the running-time buckets after the first begin, in minutes, rising.
    pub(crate) bucket_minutes: Vec<u32>,
    pub(crate) clock: Arc<dyn Clock>,
}

pub(crate) struct Ledger {
    pub(crate) options: Options,
    pub(crate) cluster: Arc<ClusterMetrics>,
    pub(crate) types: Arc<ResourceTypes>,
    archive: Mutex<Archive>,
    gate: Mutex<Gate>,
}

/// What a handle holds of its queue. Aligned, so that two queues' locks never share a cache line.
#[repr(align(128))]
pub(crate) struct QueueNode {
    book: Mutex<Book>,
    pub(crate) info: Arc<QueueInfo>,
}

/// The part of a queue that views keep too.
pub(crate) struct QueueInfo {
    pub(crate) id: QueueId,
    parent: QueueId,
    pub(crate) path: Arc<str>,
    pub(crate) settings: parking_lot::Mutex<Settings>,
    /// For each of the queue's sources, what its last changed-only read saw.
    pub(crate) last_reads: parking_lot::Mutex<HashMap<UserAndPartition, Vec<Metric>>>,
}

type UserAndPartition = [Option<Arc<str>>; 2];

impl Ledger {
    pub(crate) fn new(options: Options) -> Self {
        let gate = Gate::new(&options);
        let types: Arc<ResourceTypes> = Arc::default();
        Self {
            cluster: Arc::new(ClusterMetrics::new(Arc::clone(&options.clock), Arc::clone(&types))),
            archive: Mutex::new(Archive::new(Arc::clone(&gate.node(CLUSTER).info))),
            gate: Mutex::new(gate),
            types,
            options,
        }
    }

    /// Milliseconds since the epoch.
    pub(crate) fn now_millis(&self) -> u64 {
        let since_epoch = self.options.clock.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        u64::try_from(since_epoch.as_millis()).unwrap_or(u64::MAX)
    }

    pub(crate) fn open_queue(&self, path: &str) -> Result<Arc<QueueNode>, Error> {
        self.gate.lock().open(path)
    }

    pub(crate) fn find_queue(&self, path: &str) -> Option<Arc<QueueNode>> {
        let gate = self.gate.lock();
        gate.find(path).map(|queue| Arc::clone(gate.node(queue)))
    }

    pub(crate) fn queues(&self) -> Vec<Arc<QueueNode>> {
        self.gate.lock().live_nodes()
    }

    /// Runs `entry` on the book of `node` and its cells for `keys`, as one step for every reader.
    #[inline]
    pub(crate) fn write<const N: usize, R>(
        &self,
        node: &QueueNode,
        keys: [CellKey<'_>; N],
        entry: impl FnOnce(&mut Book, [CellId; N]) -> R,
    ) -> R {
        let mut book = node.book.lock();
        let cells = match book.find_if_listed(keys) {
            Some(cells) => cells,
            None => {
                drop(book);
                let cells: [CellId; N];
                (book, cells) = self.enter_by_gate(node, keys);
                cells
            }
        };
        entry(&mut book, cells)
    }

    #[inline(never)]
    fn enter_by_gate<'a, const N: usize>(
        &self,
        node: &'a QueueNode,
        keys: [CellKey<'_>; N],
    ) -> (MutexGuard<'a, Book>, [CellId; N]) {
        let mut gate = self.gate.lock();
        let mut book = gate.enter(node);
        let cells = keys.map(|key| gate.cell(&mut book, key));
        (book, cells)
    }

    /// Runs `entry` on two different queues' books, as one step for every reader. Its last argument finds a cell.
    pub(crate) fn write_both(
        &self,
        from: &QueueNode,
        to: &QueueNode,
        entry: impl FnOnce(&mut Book, &mut Book, &mut dyn FnMut(&mut Book, CellKey<'_>) -> CellId),
    ) {
        let mut gate = self.gate.lock();
        let (mut from, mut to) = (gate.enter(from), gate.enter(to));
        entry(&mut from, &mut to, &mut |book, key| gate.cell(book, key));
    }

    /// Reads a book without writing it.
    pub(crate) fn peek<R>(&self, node: &QueueNode, read: impl FnOnce(&Book) -> R) -> R {
        read(&node.book.lock())
    }

    /// Reads the rolled-up totals of a queue in one partition.
    #[inline]
    pub(crate) fn total<R: Default>(
        &self,
        node: &QueueNode,
        partition: &str,
        read: impl FnOnce(&Figures) -> R,
    ) -> R {
        let mut gate = self.gate.lock();
        gate.fold_totals();
        gate.totals(node.info.id, partition).map(read).unwrap_or_default()
    }

    /// The whole tree, as of one moment.
    pub(crate) fn report(&self, users: UserScope<'_>) -> Report {
        self.report_from(&self.current_archive(), CLUSTER, users)
    }

    /// A queue and all below it, as of one moment.
    pub(crate) fn report_on(&self, node: &QueueNode, users: UserScope<'_>) -> Report {
        self.report_from(&self.current_archive(), node.info.id, users)
    }

    /// The whole tree, unless no queue's and no user's own share is below zero. Then no sum of them is either.
    pub(crate) fn report_if_below_zero(&self) -> Option<Report> {
        let mut archive = self.current_archive();
        archive.has_figure_below_zero().then(|| self.report_from(&archive, CLUSTER, UserScope::All))
    }

    fn report_from(&self, archive: &Archive, top: QueueId, users: UserScope<'_>) -> Report {
        Report::new(archive, top, users, self.types.get(), &self.options.bucket_minutes, self.now_millis())
    }

    fn current_archive(&self) -> MutexGuard<'_, Archive> {
        let mut archive = self.archive.lock();
        let changed = self.gate.lock().swap_changes(&mut archive.spares);
        archive.absorb(changed, &self.types);
        if let Some(expiry) = self.options.user_expiry {
            self.expire_users(&mut archive, expiry);
        }
        archive
    }
}
