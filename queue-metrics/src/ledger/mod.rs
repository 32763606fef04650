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
//! it is done: what it sees is one moment, that of the last book.
//!
//! Locks are taken in the order archive, gate, book, though a book's holder may try the gate without waiting. Only the
//! gate's holder locks more than one book. `tables` has the whole order, with its own locks.

mod cluster;
mod entries;
mod expiry;
#[cfg(all(test, loom))]
mod loom_tests;
mod queue;
mod queue_changes;
mod resource_types;
mod stored;
mod tree;
mod tree_state;
mod users;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use metrics2::{Clock, MutableRate};

pub use self::cluster::ClusterMetrics;
pub(crate) use self::cluster::{ClusterFigures, Sizes};
pub(crate) use self::entries::Attempt;
use self::queue::QueueId;
pub(crate) use self::queue::{CLUSTER, Lease, QueueInfo, QueueNode};
use self::queue_changes::Swap;
pub(crate) use self::queue_changes::{Book, CellId, CellKey, Cut};
use self::resource_types::ResourceTypes;
use self::stored::Archive;
pub(crate) use self::stored::{Branch, Origin, OwnFigures, QueueFile, Revision, Seniority};
use self::tree_state::Gate;
use crate::definitions::QueueDefinitions;
use crate::figures::{Figures, Settings};
use crate::model::{Error, Moment, Mutex, MutexGuard, Scheduler, Timeline, millis_since_epoch};
use crate::report::{Deriver, Divider, Division, QueueReport, Report, RollUp, UserScope};

pub(crate) type Shape = (Revision, usize);

/// What a tree is built with.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) scheduler: Scheduler,
    pub(crate) definitions: Option<QueueDefinitions>,
    pub(crate) user_metrics: bool,
    pub(crate) lean: bool,
    pub(crate) timing: bool,
    pub(crate) max_users: usize,
    pub(crate) user_expiry: Option<Duration>,
    /// Where the running-time buckets after the first begin, in minutes, rising.
    pub(crate) bucket_minutes: Vec<u32>,
    /// Where each bucket of waits but the last ends, rising.
    pub(crate) wait_bounds: Vec<Duration>,
    pub(crate) clock: Arc<dyn Clock>,
}

pub(crate) struct Ledger {
    pub(crate) options: Options,
    pub(crate) cluster: Arc<ClusterMetrics>,
    pub(crate) types: Arc<ResourceTypes>,
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) rates: Rates,
    pub(crate) divider: Option<Divider>,
    archive: Mutex<Archive>,
    gate: Mutex<Gate>,
    removals: AtomicU64,
}

/// The archive with every write so far, locked until a report is begun from it.
pub(crate) struct Reading<'a> {
    ledger: &'a Ledger,
    pub(crate) archive: MutexGuard<'a, Archive>,
    now: Moment,
    cluster: ClusterFigures,
}

impl Ledger {
    pub(crate) fn new(options: Options) -> Arc<Self> {
        Arc::new_cyclic(|ledger: &Weak<Self>| {
            let timeline = Arc::new(Timeline::new(Arc::clone(&options.clock)));
            let (gate, ledger) = (Gate::new(&options, &timeline), ledger.clone());
            let types = Arc::new(ResourceTypes::new(move || {
                if let Some(ledger) = ledger.upgrade() {
                    ledger.read();
                }
            }));
            Self {
                cluster: Arc::new(ClusterMetrics::new(Arc::clone(&options.clock), Arc::clone(&types))),
                archive: Mutex::new(Archive::new(gate.cluster(), options.user_expiry.is_some())),
                gate: Mutex::new(gate),
                removals: AtomicU64::new(0),
                rates: Rates::default(),
                divider: options.definitions.clone().map(Divider::new),
                types,
                timeline,
                options,
            }
        })
    }

    pub(crate) fn open_queue(&self, path: &str) -> Result<Lease, Error> {
        self.gate.lock().open(path)
    }

    pub(crate) fn find_queue(&self, path: &str) -> Option<Lease> {
        self.gate.lock().find(path)
    }

    pub(crate) fn queues(&self) -> Vec<Lease> {
        self.gate.lock().live_queues()
    }

    pub(crate) fn remove_queue(&self, path: &str) -> Result<(), Error> {
        let mut archive = self.archive.lock();
        let removal = self.gate.lock().remove(path, archive.spares())?;
        self.removals.fetch_add(1, Relaxed);
        archive.follow(removal, &self.types);
        Ok(())
    }

    /// How many queues have been removed.
    pub(crate) fn removals(&self) -> u64 {
        self.removals.load(Relaxed)
    }

    /// Must be called once for each lease. The last one of a queue that was removed long ago frees that queue.
    #[inline]
    pub(crate) fn end_lease(&self, lease: &Lease) {
        if lease.end() {
            self.forget_queue(lease);
        }
    }

    #[cold]
    fn forget_queue(&self, node: &QueueNode) {
        let mut archive = self.archive.lock();
        let removal = self.gate.lock().forget(node, archive.spares());
        archive.follow(removal, &self.types);
    }

    /// Runs `entry` on a queue's book and its cells for `keys`, as one step for every reader.
    #[inline(always)]
    pub(crate) fn write<const N: usize, R>(
        &self,
        queue: &QueueNode,
        keys: [CellKey<'_>; N],
        entry: impl FnOnce(&mut Book, [CellId; N]) -> R,
    ) -> R {
        let mut book = queue.book();
        let cells = match book.try_writing(keys) {
            Some(cells) => cells,
            None => {
                let cells;
                // A copy made here lets the keys of the quick way stay in registers.
                let keys = keys.map(|CellKey { partition, user }| CellKey { partition, user });
                (book, cells) = self.enter_by_gate(queue, book, keys);
                cells
            }
        };
        entry(&mut book, cells)
    }

    #[inline(never)]
    fn enter_by_gate<'a, const N: usize>(
        &self,
        node: &'a QueueNode,
        mut book: MutexGuard<'a, Book>,
        keys: [CellKey<'_>; N],
    ) -> (MutexGuard<'a, Book>, [CellId; N]) {
        // A gate that is free may be taken out of order, since nobody waits. Users expire only with no book locked.
        let free = if self.options.user_expiry.is_none() { self.gate.try_lock() } else { None };
        let mut gate = match free {
            Some(gate) => gate,
            None => {
                drop(book);
                let gate = self.gate_for_writing();
                book = node.book();
                gate
            }
        };
        gate.list(node, &mut book);
        let mut cells = [CellId::QUEUE; N];
        for (cell, key) in cells.iter_mut().zip(keys) {
            *cell = gate.cell(node.info().id(), &mut book, key);
        }
        (book, cells)
    }

    /// Runs `entry` on two different queues' books, as one step for every reader.
    pub(crate) fn write_both(&self, from: &QueueNode, to: &QueueNode, entry: impl FnOnce(&mut Move<'_>)) {
        let mut gate = self.gate_for_writing();
        let ids = [from, to].map(|queue| queue.info().id());
        let (mut from, mut to) = (gate.enter(from), gate.enter(to));
        entry(&mut Move { from: &mut from, to: &mut to, gate: &mut gate, ids });
    }

    /// Users who are due expire first, so that a write finds the same whether or not anybody has read since.
    #[inline]
    fn gate_for_writing(&self) -> MutexGuard<'_, Gate> {
        let mut gate = self.gate.lock();
        if self.options.user_expiry.is_some() {
            let now = self.options.clock.now();
            while gate.expire_next_user(now) {}
        }
        gate
    }

    pub(crate) fn add_first_allocation_delay(&self, queue: &QueueNode, delay: Duration) {
        queue.info().change_settings(|settings| {
            settings.first_allocation_delay.get_or_insert_with(|| self.rates.add()).add(delay);
        });
    }

    /// `None` for a tree that derives nothing.
    pub(crate) fn deriver(&self) -> Option<Deriver> {
        let sizes =
            if self.divider.is_some() { self.cluster.sizes_to_divide() } else { self.cluster.sizes() };
        let division = self.division(&sizes);
        Some(Deriver::new(sizes, self.options.scheduler)?.with_division(division))
    }

    /// `None` for a tree without definitions.
    pub(crate) fn division(&self, sizes: &Sizes) -> Option<Arc<Division>> {
        Some(self.divider.as_ref()?.division(sizes))
    }

    /// Gives a report's queues their parts of a cluster of another size.
    #[cfg(feature = "http")]
    pub(crate) fn divide(&self, report: &mut Report, sizes: &Sizes) -> Option<Arc<Division>> {
        let division = self.division(sizes)?;
        for queue in report.queues.iter_mut().filter(|queue| queue.live) {
            queue.settings = division.settings(queue.info.path(), queue.info.settings());
        }
        Some(division)
    }

    /// What the scheduler has set for a queue, and whatever else its definition gives.
    pub(crate) fn settings(&self, queue: &QueueInfo) -> Arc<Settings> {
        let Some(divider) = &self.divider else { return queue.settings() };
        divider.division(&self.cluster.sizes_to_divide()).settings(queue.path(), queue.settings())
    }

    fn cluster_figures(&self) -> ClusterFigures {
        let mut figures = self.cluster.figures();
        if self.divider.is_some() {
            figures.sizes = figures.sizes_to_divide();
        }
        figures
    }

    /// Reads a book without writing it.
    pub(crate) fn peek<R>(&self, queue: &Lease, read: impl FnOnce(&Book) -> R) -> R {
        read(&queue.book())
    }

    /// Reads the rolled-up totals of a queue in one partition.
    #[inline]
    pub(crate) fn total<R: Default>(
        &self,
        queue: &Lease,
        partition: &str,
        read: impl FnOnce(&Figures) -> R,
    ) -> R {
        self.gate.lock().total(queue.info().id(), partition).map(read).unwrap_or_default()
    }

    /// The whole tree, as of one moment.
    pub(crate) fn report(&self, users: UserScope<'_>) -> Report {
        self.read().whole(users, |_| {})
    }

    pub(crate) fn read(&self) -> Reading<'_> {
        let mut archive = self.caught_up_archive();
        let (swap, now, ()) = self.swap(&mut archive, |_| ());
        let cluster = self.cluster_figures();
        archive.absorb(swap, &self.types);
        Reading { ledger: self, archive, now, cluster }
    }

    /// A reading at a new cut. What `lock` returns is held from before that moment until `copy` has used it.
    pub(crate) fn read_at_cut<L, T>(
        &self,
        lock: impl FnOnce() -> L,
        copy: impl FnOnce(L, Cut) -> T,
    ) -> (Reading<'_>, T) {
        let mut archive = self.caught_up_archive();
        let locked = lock();
        let (swap, now, cut) = self.swap(&mut archive, Gate::advance_cut);
        let cluster = self.cluster_figures();
        let copied = copy(locked, cut);
        archive.absorb(swap, &self.types);
        (Reading { ledger: self, archive, now, cluster }, copied)
    }

    /// Locks the archive, and expires the users who are due.
    fn caught_up_archive(&self) -> MutexGuard<'_, Archive> {
        let archive = self.archive.lock();
        if self.options.user_expiry.is_some() {
            let now = self.options.clock.now();
            // The gate is taken for one user at a time, so that writers wait only briefly.
            while self.gate.lock().expire_next_user(now) {}
        }
        archive
    }

    /// Takes every book's changes. The time is read, and `then` is run, before any book can be written again.
    fn swap<T>(&self, archive: &mut Archive, then: impl FnOnce(&mut Gate) -> T) -> (Swap, Moment, T) {
        let mut gate = self.gate.lock();
        let swap = gate.swap_changes(archive.spares());
        let now = if self.options.timing { self.timeline.now() } else { Moment::default() };
        (swap, now, then(&mut gate))
    }
}

/// The two books of a move.
pub(crate) struct Move<'a> {
    pub(crate) from: &'a mut Book,
    pub(crate) to: &'a mut Book,
    gate: &'a mut Gate,
    ids: [QueueId; 2],
}

impl Move<'_> {
    pub(crate) fn old_cell(&mut self, key: CellKey<'_>) -> CellId {
        self.gate.cell(self.ids[0], self.from, key)
    }

    pub(crate) fn new_cell(&mut self, key: CellKey<'_>) -> CellId {
        self.gate.cell(self.ids[1], self.to, key)
    }
}

impl Reading<'_> {
    /// The whole tree. `finish` gets each queue when it is complete, and may drop users from it to save memory.
    pub(crate) fn whole(self, users: UserScope<'_>, finish: impl FnMut(&mut QueueReport)) -> Report {
        self.report(CLUSTER, users, finish)
    }

    /// A queue and all below it.
    pub(crate) fn below(self, queue: &Lease, users: UserScope<'_>) -> Report {
        self.report(queue.info().id(), users, |_| {})
    }

    /// The live queue at `path`, and all below it.
    pub(crate) fn below_path(self, path: &str, users: UserScope<'_>) -> Option<Report> {
        let top = self.archive.find(path)?;
        Some(self.report(top, users, |_| {}))
    }

    /// The moment that it is of, with timing.
    pub(crate) fn now(&self) -> Moment {
        self.now
    }

    /// The figures of one queue and partition, of one user or of all, and the moment that they are of.
    pub(crate) fn sum(self, queue: &Lease, key: CellKey<'_>) -> (Figures, Moment) {
        (self.archive.sum(queue.info().id(), key), self.now)
    }

    /// False if no row of a report would be below zero.
    pub(crate) fn may_have_row_below_zero(&mut self) -> bool {
        self.archive.may_have_row_below_zero()
    }

    /// The same for as long as the same queues, users, figures and partitions of nodes exist.
    pub(crate) fn shape(&self) -> Shape {
        (self.archive.revision(), self.cluster.sizes.len())
    }

    fn report(self, top: QueueId, users: UserScope<'_>, finish: impl FnMut(&mut QueueReport)) -> Report {
        let Self { ledger, archive, now, cluster } = self;
        let (branch, types, now_millis) =
            (archive.branch(top), ledger.types.get(), millis_since_epoch(ledger.options.clock.now()));
        drop(archive);
        let roll_up = RollUp { users, bucket_minutes: &ledger.options.bucket_minutes, now_millis };
        let mut queues = roll_up.queues(branch, finish);
        let division = ledger.division(&cluster.sizes);
        let deriver = Deriver::new(Arc::clone(&cluster.sizes), ledger.options.scheduler)
            .map(|deriver| deriver.with_division(division.clone()));
        for queue in queues.iter_mut().filter(|queue| queue.live) {
            if let Some(division) = &division {
                division.complete(queue);
            }
            if let Some(deriver) = &deriver {
                deriver.complete(queue);
            }
        }
        Report { queues, types, now, cluster }
    }
}

/// The queues' stats, so that a publish can end their intervals without a look at the queues.
#[derive(Default)]
pub(crate) struct Rates(parking_lot::Mutex<Vec<Weak<MutableRate>>>);

impl Rates {
    pub(super) fn add(&self) -> Arc<MutableRate> {
        let (rate, mut rates) = (Arc::default(), self.0.lock());
        if rates.len() == rates.capacity() {
            rates.retain(|rate| rate.strong_count() > 0);
            let live = rates.len();
            rates.reserve(live);
        }
        rates.push(Arc::downgrade(&rate));
        rate
    }

    pub(crate) fn live(&self) -> Vec<Arc<MutableRate>> {
        let mut rates = self.0.lock();
        rates.retain(|rate| rate.strong_count() > 0);
        rates.iter().filter_map(Weak::upgrade).collect()
    }
}
