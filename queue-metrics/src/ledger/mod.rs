//! Where every write goes, and where the figures are kept.
//!
//! A write does not walk the tree. It goes into its own queue's [`QueueChanges`], which hold only what has changed since
//! the queue was last read, twice over: as totals, and in a cell for each user and partition.
//!
//! - A getter folds the totals of the changed queues into the [`TreeState`]'s totals for each queue.
//! - A collection swaps out the cells of the changed queues, and adds them to the [`StoredFigures`], from which a report
//!   is rolled up. It locks the tree's state only for the swap, so it stalls neither writers nor getters.
//!
//! The tree's state lists the changed queues. A writer locks it only to list its queue, to make a cell or to write two
//! queues. A reader holds it while it empties every listed queue, so each queue that it has passed is closed to writers
//! until it is done: what it sees is one moment, that of the last queue.
//!
//! Locks are taken in this order: the definitions, the stored figures, the tree's state, one queue's changes. A queue's holder may also
//! try the tree's state without waiting, and only the holder of that locks more than one queue. `tables` has the whole
//! order, with its own locks.

mod cluster;
mod defined;
mod entries;
mod expiry;
#[cfg(all(test, loom))]
mod loom_tests;
mod queue;
mod queue_changes;
mod resource_types;
mod saved;
mod stored;
mod tree;
mod tree_state;
mod users;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use metrics2::{Clock, MutableRate};
use smallvec::SmallVec;

pub use self::cluster::ClusterMetrics;
pub(crate) use self::cluster::{ClusterFigures, RoomCorrection, RoomCorrections};
pub(crate) use self::entries::Attempt;
pub(crate) use self::queue::{CLUSTER, QueueId, QueueInfo, QueueNode, QueueRef};
use self::queue_changes::Swap;
pub(crate) use self::queue_changes::{CellId, CellKey, ListingId, Listings, QueueChanges};
use self::resource_types::ResourceTypes;
pub(crate) use self::saved::SavedLedger;
use self::stored::StoredFigures;
pub(crate) use self::stored::{Branch, CreationOrder, Origin, OwnFigures, Revision, StoredQueue};
use self::tree_state::TreeState;
use crate::definitions::{QueueDefinitions, Sizes, TreeDefinitions};
use crate::figures::Figures;
use crate::model::{Error, Moment, Mutex, MutexGuard, Scheduler, TreeClock};

pub(crate) type Shape = (Revision, usize, u64);

/// What a tree is built with.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) scheduler: Scheduler,
    /// False if nothing has said which scheduler it is, so that `scheduler` is only the default.
    #[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the page asks"))]
    pub(crate) knows_scheduler: bool,
    /// Those that it began with. The ledger has the present ones.
    pub(crate) definitions: Option<QueueDefinitions>,
    pub(crate) user_metrics: bool,
    pub(crate) lean: bool,
    pub(crate) timing: bool,
    /// Whether `yarn.resource-types` lists all the types that a log may use.
    pub(crate) has_listed_types: bool,
    pub(crate) max_users: usize,
    pub(crate) user_expiry: Option<Duration>,
    /// Where the running-time buckets after the first begin, in minutes, rising.
    pub(crate) bucket_minutes: Vec<u32>,
    /// Where each bucket of waits but the last ends, in milliseconds, rising.
    pub(crate) wait_millis: Vec<u64>,
}

pub(crate) struct Ledger {
    pub(crate) options: Arc<Options>,
    pub(crate) cluster: Arc<ClusterMetrics>,
    pub(crate) types: Arc<ResourceTypes>,
    pub(crate) clock: Arc<TreeClock>,
    pub(crate) rates: Rates,
    /// Held while a queue is made or removed, so that they have the very queues of the tree.
    definitions: Mutex<Option<TreeDefinitions>>,
    /// How often it has been given definitions.
    definitions_given: AtomicU64,
    stored: Mutex<StoredFigures>,
    tree_state: Mutex<TreeState>,
    /// The live ones, by path. Only the holder of the tree's state locks it.
    top_queues: parking_lot::Mutex<HashMap<Arc<str>, QueueId>>,
    removals: AtomicU64,
    /// Once the scheduler reports this delay for any queue, the handles leave it alone in all.
    reports_first_allocation_delay: AtomicBool,
}

/// The stored figures with every write so far, locked until a report is begun from them.
pub(crate) struct Reading<'a> {
    stored: MutexGuard<'a, StoredFigures>,
    /// The moment that it is of, with timing.
    pub(crate) now: Moment,
    pub(crate) cluster: ClusterFigures,
    definitions_given: u64,
}

impl Ledger {
    pub(crate) fn new(options: Options, system_clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new_cyclic(|ledger: &Weak<Self>| {
            let clock = Arc::new(TreeClock::new(system_clock));
            let (tree_state, ledger) = (TreeState::new(&options, &clock), ledger.clone());
            let types = Arc::new(ResourceTypes::new(move || {
                if let Some(ledger) = ledger.upgrade() {
                    ledger.read();
                }
            }));
            Self {
                cluster: Arc::new(ClusterMetrics::new(Arc::clone(&clock), Arc::clone(&types))),
                stored: Mutex::new(StoredFigures::new(tree_state.cluster(), options.user_expiry.is_some())),
                tree_state: Mutex::new(tree_state),
                definitions: Mutex::new(None),
                definitions_given: AtomicU64::new(0),
                top_queues: parking_lot::Mutex::default(),
                removals: AtomicU64::new(0),
                reports_first_allocation_delay: AtomicBool::new(false),
                rates: Rates::default(),
                types,
                clock,
                options: Arc::new(options),
            }
        })
    }

    pub(crate) fn open_queue(&self, path: &str) -> Result<QueueRef, Error> {
        if let Some(queue) = self.find_queue(path) {
            return Ok(queue);
        }
        let mut definitions = self.definitions.lock();
        let mut tree_state = self.tree_state.lock();
        let queue = tree_state.open(path)?;
        let top =
            queue.info().ancestors().take_while(|above| !above.is_cluster()).last().unwrap_or(queue.info());
        self.top_queues.lock().insert(Arc::clone(top.path()), top.id());
        drop(tree_state);
        definitions.iter_mut().for_each(|definitions| definitions.open(path));
        Ok(queue)
    }

    /// Whether [`open_queue`](Self::open_queue) would succeed.
    pub(crate) fn check_room_for(&self, path: &str) -> Result<(), Error> {
        self.tree_state.lock().check_room_for(path)
    }

    pub(crate) fn find_even_if_removed(&self, path: &str) -> Option<QueueRef> {
        self.tree_state.lock().find_even_if_removed(path)
    }

    pub(crate) fn find_queue(&self, path: &str) -> Option<QueueRef> {
        self.tree_state.lock().find(path)
    }

    pub(crate) fn queues(&self) -> Vec<QueueRef> {
        self.tree_state.lock().live_queues()
    }

    pub(crate) fn remove_queue(&self, path: &str) -> Result<(), Error> {
        let (mut definitions, mut stored) = (self.definitions.lock(), self.stored.lock());
        let mut tree_state = self.tree_state.lock();
        let removal = tree_state.remove(path, stored.spares())?;
        self.top_queues.lock().remove(path);
        drop(tree_state);
        definitions.iter_mut().for_each(|definitions| definitions.remove(path));
        self.removals.fetch_add(1, Relaxed);
        self.cluster.add_measured_assignments(removal.swap.assignments());
        stored.follow(removal, &self.types);
        Ok(())
    }

    /// How many queues have been removed.
    pub(crate) fn removals(&self) -> u64 {
        self.removals.load(Relaxed)
    }

    /// Must be called once for each reference. The last one of a queue that was removed long ago frees that queue.
    #[inline]
    pub(crate) fn release_queue(&self, queue_ref: &QueueRef) {
        if queue_ref.end() {
            self.forget_queue(queue_ref);
        }
    }

    #[cold]
    fn forget_queue(&self, node: &QueueNode) {
        let mut stored = self.stored.lock();
        let removal = self.tree_state.lock().forget(node, stored.spares());
        self.cluster.add_measured_assignments(removal.swap.assignments());
        stored.follow(removal, &self.types);
    }

    /// Runs `entry` on a queue's changes and its cells for `keys`, as one step for every reader.
    #[inline(always)]
    pub(crate) fn write<const N: usize, R>(
        &self,
        queue: &QueueNode,
        keys: [CellKey<'_>; N],
        entry: impl FnOnce(&mut QueueChanges, [CellId; N]) -> R,
    ) -> R {
        let mut changes = queue.changes();
        let cells = match changes.try_writing(keys) {
            Some(cells) => cells,
            None => {
                let cells;
                // A copy made here lets the keys of the quick way stay in registers.
                let keys = keys.map(|CellKey { partition, user }| CellKey { partition, user });
                (changes, cells) = self.enter_slowly(queue, changes, keys);
                cells
            }
        };
        entry(&mut changes, cells)
    }

    #[inline(never)]
    fn enter_slowly<'a, const N: usize>(
        &self,
        node: &'a QueueNode,
        mut changes: MutexGuard<'a, QueueChanges>,
        keys: [CellKey<'_>; N],
    ) -> (MutexGuard<'a, QueueChanges>, [CellId; N]) {
        // If the tree's state is free it may be locked out of order, since nobody waits. Users expire only with no
        // queue locked.
        let free = if self.options.user_expiry.is_none() { self.tree_state.try_lock() } else { None };
        let mut tree_state = match free {
            Some(tree_state) => tree_state,
            None => {
                drop(changes);
                let tree_state = self.tree_state_for_writing();
                changes = node.changes();
                tree_state
            }
        };
        tree_state.list(node, &mut changes);
        let mut cells = [CellId::QUEUE; N];
        for (cell, key) in cells.iter_mut().zip(keys) {
            *cell = tree_state.cell(node.info().id(), &mut changes, key);
        }
        (changes, cells)
    }

    /// Runs `entry` on two different queues' changes, as one step for every reader.
    pub(crate) fn write_both(&self, from: &QueueNode, to: &QueueNode, entry: impl FnOnce(&mut Move<'_>)) {
        let mut tree_state = self.tree_state_for_writing();
        let ids = [from, to].map(|queue| queue.info().id());
        let (mut from, mut to) = (tree_state.enter(from), tree_state.enter(to));
        entry(&mut Move { from: &mut from, to: &mut to, tree_state: &mut tree_state, ids });
    }

    /// Users who are due expire first, so that a write finds the same whether or not anybody has read since.
    #[inline]
    fn tree_state_for_writing(&self) -> MutexGuard<'_, TreeState> {
        let mut tree_state = self.tree_state.lock();
        if self.options.user_expiry.is_some() {
            let now = self.clock.now();
            while tree_state.expire_next_user(now) {}
        }
        tree_state
    }

    pub(crate) fn report_first_allocation_delay(&self, queue: &QueueNode, delay: Duration) {
        self.reports_first_allocation_delay.store(true, Relaxed);
        self.add_first_allocation_delay(queue, delay);
    }

    pub(crate) fn add_measured_first_allocation_delay(&self, queue: &QueueNode, delay: Duration) {
        if !self.reports_first_allocation_delay.load(Relaxed) {
            self.add_first_allocation_delay(queue, delay);
        }
    }

    fn add_first_allocation_delay(&self, queue: &QueueNode, delay: Duration) {
        queue.info().change_settings(|settings| {
            settings.first_allocation_delay.get_or_insert_with(|| self.rates.add()).add(delay);
        });
    }

    /// The size of each partition. Empty for a tree that does not know how large its cluster is.
    pub(crate) fn sizes(&self) -> Sizes {
        self.cluster.sizes(self.has_definitions())
    }

    pub(crate) fn cluster_figures(&self) -> ClusterFigures {
        let mut figures = self.cluster.figures();
        if self.has_definitions() {
            figures.sizes = figures.sizes_to_divide();
        }
        figures
    }

    /// Reads a queue's changes without writing them.
    pub(crate) fn peek<R>(&self, queue: &QueueRef, read: impl FnOnce(&QueueChanges) -> R) -> R {
        read(&queue.changes())
    }

    /// Reads the rolled-up totals of a queue in one partition.
    #[inline]
    pub(crate) fn total<R: Default>(
        &self,
        queue: &QueueRef,
        partition: &str,
        read: impl FnOnce(&Figures) -> R,
    ) -> R {
        self.tree_state.lock().total(queue.info().id(), partition).map(read).unwrap_or_default()
    }

    /// The partitions, other than the default one, in which some top queue holds or asks for anything.
    pub(crate) fn holding_partitions(&self) -> Vec<Arc<str>> {
        let (mut tree_state, top_queues) = (self.tree_state.lock(), self.top_queues.lock());
        top_queues.values().flat_map(|&top| tree_state.holding_partitions(top)).collect()
    }

    /// Shows the totals in `partitions` of each queue above `queue`, with its level, and at level 0 those of every other
    /// top queue.
    pub(crate) fn visit_outer_totals(
        &self,
        queue: &QueueInfo,
        partitions: &[Arc<str>],
        mut visit: impl FnMut(usize, &Arc<str>, &Figures),
    ) {
        let mut lineage: SmallVec<[_; 8]> =
            [queue].into_iter().chain(queue.ancestors()).map(QueueInfo::id).collect();
        lineage.reverse();
        let (mut tree_state, top_queues) = (self.tree_state.lock(), self.top_queues.lock());
        let others = top_queues.values().filter(|top| !lineage.contains(top)).map(|top| (0, top));
        for (level, &id) in others.chain(lineage.iter().enumerate().take(lineage.len() - 1).skip(1)) {
            for partition in partitions {
                tree_state.total(id, partition).inspect(|figures| visit(level, partition, figures));
            }
        }
    }

    pub(crate) fn read(&self) -> Reading<'_> {
        let mut stored = self.lock_stored();
        let (swap, now, ()) = self.swap(&mut stored, |_| ());
        let cluster = self.cluster_figures();
        stored.absorb(swap, &self.types);
        Reading { stored, now, cluster, definitions_given: self.definitions_given.load(Relaxed) }
    }

    /// A reading for a new listing. What `lock` returns is held from before that moment until `copy` has used it.
    pub(crate) fn read_for_listing<L, T>(
        &self,
        with_apps: bool,
        lock: impl FnOnce() -> L,
        copy: impl FnOnce(L, Listings) -> T,
    ) -> (Reading<'_>, T) {
        let mut stored = self.lock_stored();
        let locked = lock();
        let (swap, now, listings) = self.swap(&mut stored, |tree_state| tree_state.begin_listing(with_apps));
        let cluster = self.cluster_figures();
        let copied = copy(locked, listings);
        stored.absorb(swap, &self.types);
        (Reading { stored, now, cluster, definitions_given: self.definitions_given.load(Relaxed) }, copied)
    }

    /// Locks the stored figures, and expires the users who are due.
    fn lock_stored(&self) -> MutexGuard<'_, StoredFigures> {
        let stored = self.stored.lock();
        if self.options.user_expiry.is_some() {
            let now = self.clock.now();
            // The tree's state is locked for one user at a time, so that writers wait only briefly.
            while self.tree_state.lock().expire_next_user(now) {}
        }
        stored
    }

    /// Takes every queue's changes. The time is read, and `then` is run, before any queue can be written again.
    fn swap<T>(
        &self,
        stored: &mut StoredFigures,
        then: impl FnOnce(&mut TreeState) -> T,
    ) -> (Swap, Moment, T) {
        let mut tree_state = self.tree_state.lock();
        let swap = tree_state.swap_changes(stored.spares());
        let now = if self.options.timing { self.clock.now() } else { Moment::default() };
        let result = then(&mut tree_state);
        drop(tree_state);
        self.cluster.add_measured_assignments(swap.assignments());
        (swap, now, result)
    }
}

/// The two queues of a move.
pub(crate) struct Move<'a> {
    pub(crate) from: &'a mut QueueChanges,
    pub(crate) to: &'a mut QueueChanges,
    tree_state: &'a mut TreeState,
    ids: [QueueId; 2],
}

impl Move<'_> {
    pub(crate) fn old_cell(&mut self, key: CellKey<'_>) -> CellId {
        self.tree_state.cell(self.ids[0], self.from, key)
    }

    pub(crate) fn new_cell(&mut self, key: CellKey<'_>) -> CellId {
        self.tree_state.cell(self.ids[1], self.to, key)
    }
}

impl Reading<'_> {
    /// The live queue at `path`.
    pub(crate) fn find(&self, path: &str) -> Option<QueueId> {
        self.stored.find(path)
    }

    /// A queue and all below it. They can be rolled up once the reading has ended.
    pub(crate) fn branch(&self, top: QueueId) -> Branch {
        self.stored.branch(top)
    }

    /// The figures of one queue and partition, of one user or of all, and the moment that they are of.
    pub(crate) fn sum(self, queue: &QueueRef, key: CellKey<'_>) -> (Figures, Moment) {
        (self.stored.sum(queue.info().id(), key), self.now)
    }

    /// False if no row of a report would be below zero.
    pub(crate) fn may_have_row_below_zero(&mut self) -> bool {
        self.stored.may_have_row_below_zero()
    }

    /// The same for as long as the same queues, users, figures, partitions of nodes and definitions exist.
    pub(crate) fn shape(&self) -> Shape {
        (self.stored.revision(), self.cluster.sizes.len(), self.definitions_given)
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
