//! What a writer needs beyond its own queue, under one lock: the tree, the dirty lists, the totals and the users.

use std::sync::Arc;

use foldhash::HashMap;

use super::Options;
use super::expiry::{IdleTracker, Share};
use super::queue::{CLUSTER, QueueId, QueueInfo, QueueNode, QueueRef};
use super::queue_changes::{
    CellId, CellKey, Listings, QueueChanges, SpareCells, Swap, SwappedQueue, WriteRules,
};
use super::stored::OwnFigures;
use super::tree::Tree;
use super::users::Users;
use crate::figures::Figures;
use crate::model::{DEFAULT_PARTITION, Error, InUse, Moment, MutexGuard, TreeClock};

pub(super) struct TreeState {
    tree: Tree,
    dirty: DirtyLists,
    totals: Totals,
    pub(super) users: Users,
}

/// What the stored figures must do to follow a removal, in this order.
pub(super) struct Removal {
    pub(super) swap: Swap,
    pub(super) retired: Vec<Retired>,
    pub(super) forgotten: Vec<QueueId>,
}

/// A queue that has been emptied, and the one that takes what it had counted.
pub(super) struct Retired {
    pub(super) queue: QueueId,
    pub(super) heir: QueueId,
}

/// Writing and reading.
impl TreeState {
    pub(super) fn new(options: &Options, clock: &Arc<TreeClock>) -> Self {
        let users = Users::new(options, clock);
        let rules =
            WriteRules { expiry: users.expiry_rules(), clock: options.timing.then(|| Arc::clone(clock)) };
        Self { tree: Tree::new(rules), dirty: DirtyLists::default(), totals: Totals::default(), users }
    }

    pub(super) fn cluster(&self) -> &Arc<QueueInfo> {
        self.tree.node(CLUSTER).info()
    }

    pub(super) fn find(&self, path: &str) -> Option<QueueRef> {
        self.tree.find(path).map(|queue| QueueRef::new(self.tree.node(queue)))
    }

    pub(super) fn find_even_if_removed(&self, path: &str) -> Option<QueueRef> {
        self.tree.find_even_if_removed(path).map(|queue| QueueRef::new(self.tree.node(queue)))
    }

    pub(super) fn check_room_for(&self, path: &str) -> Result<(), Error> {
        self.tree.check_room_for(path)
    }

    pub(super) fn live_queues(&self) -> Vec<QueueRef> {
        self.tree.live_nodes().map(QueueRef::new).collect()
    }

    /// The queue at `path`, made or revived with its ancestors if need be.
    pub(super) fn open(&mut self, path: &str) -> Result<QueueRef, Error> {
        let queue = self.tree.open(path, |node| {
            self.totals.open(node.info().id(), node.info().parent());
            // Listing it is how the stored figures learn of it.
            drop(self.dirty.enter(node));
        })?;
        Ok(QueueRef::new(self.tree.node(queue)))
    }

    /// Locks a queue for writing, and lists it.
    #[inline]
    pub(super) fn enter<'a>(&mut self, node: &'a QueueNode) -> MutexGuard<'a, QueueChanges> {
        self.dirty.enter(node)
    }

    /// Lists a queue that is locked already.
    #[inline]
    pub(super) fn list(&mut self, node: &QueueNode, changes: &mut QueueChanges) {
        self.dirty.list(node, changes);
    }

    /// The cell for `key` in the changes of `queue`, made if need be. Past the cap on users, that is the overflow user's.
    #[inline(always)]
    pub(super) fn cell(&mut self, queue: QueueId, changes: &mut QueueChanges, key: CellKey<'_>) -> CellId {
        changes.find(key).unwrap_or_else(|| self.open_cell(queue, changes, key))
    }

    #[cold]
    fn open_cell(&mut self, queue: QueueId, changes: &mut QueueChanges, key: CellKey<'_>) -> CellId {
        let queue_cell = changes.open_partition(key.partition);
        let Some(user) = key.user else {
            return queue_cell;
        };
        let user = self.users.admit(user);
        changes.find(CellKey { user: Some(&user), ..key }).unwrap_or_else(|| {
            let cell = changes.add_cell(queue_cell, Share { user: Arc::clone(&user), queue });
            self.users.note_cell(&user, self.tree.node(queue).info(), cell);
            cell
        })
    }

    /// Looks at one user's share of a queue that may have expired by `now`. False if there is none. No queue may be locked.
    pub(super) fn expire_next_user(&mut self, now: Moment) -> bool {
        self.users.expire_next(now, &self.tree)
    }

    /// A queue's totals in one partition, with every write so far.
    #[inline]
    pub(super) fn total(&mut self, queue: QueueId, partition: &str) -> Option<&Figures> {
        while let Some(changed) = self.dirty.pop_totals() {
            let mut changes = self.tree.node(changed).changes();
            let was_written = changes.drain_totals(|label, change| self.totals.add(changed, label, change));
            if was_written && self.dirty.keep_if_busy(changed, &mut changes) {
                break;
            }
        }
        self.totals.get(queue, partition)
    }

    /// The partitions, other than the default one, in which anything is held or asked for in or below `queue`.
    pub(super) fn holding_partitions(&mut self, queue: QueueId) -> Vec<Arc<str>> {
        self.fold_totals();
        let labelled = self.totals.0[queue].iter().flat_map(|totals| &totals.labelled);
        labelled.filter(|(_, it)| !it.usage.holds_nothing()).map(|(label, _)| Arc::clone(label)).collect()
    }

    /// Afterwards no queue is listed for totals, so nobody can write until this state is unlocked.
    fn fold_totals(&mut self) {
        while let Some(queue) = self.dirty.pop_totals() {
            self.tree
                .node(queue)
                .changes()
                .drain_totals(|label, change| self.totals.add(queue, label, change));
        }
    }

    /// Takes the changes out of each listed queue, and leaves it its spare cells.
    pub(super) fn swap_changes(&mut self, spares: &mut SpareCells) -> Swap {
        let swap = |queue: QueueId| {
            let (node, spare) = (self.tree.node(queue), spares.take(queue));
            let (cells, assignments) = node.changes().swap_changes(spare);
            SwappedQueue { info: Arc::clone(node.info()), live: self.tree.is_live(queue), cells, assignments }
        };
        let (expired, handovers) = self.users.take_expired();
        Swap { queues: self.dirty.drain_cells().map(swap).collect(), expired, handovers }
    }

    /// For straight after a swap.
    pub(super) fn begin_listing(&mut self, with_apps: bool) -> Listings {
        self.dirty.begin_listing(with_apps)
    }
}

/// Restoring.
impl TreeState {
    /// Takes a queue's figures out of its totals and its users' shares. It must be done to every queue.
    pub(super) fn forget_figures(&mut self, queue: QueueId) {
        self.fold_totals();
        self.totals.reset(queue);
        self.tree.node(queue).changes().idle_tracker().into_iter().for_each(IdleTracker::forget_held);
    }

    pub(super) fn add_to_totals(&mut self, queue: QueueId, own: &OwnFigures) {
        self.totals.add(queue, &own.partition, &own.figures);
    }
}

/// Removing queues.
impl TreeState {
    pub(super) fn remove(&mut self, path: &str, spares: &mut SpareCells) -> Result<Removal, Error> {
        let queue = self.tree.find(path).ok_or_else(|| Error::NoSuchQueue(path.to_owned()))?;
        self.fold_totals();
        if let Some(reason) = self.in_use(queue) {
            return Err(Error::QueueInUse { path: path.to_owned(), reason });
        }
        let overdue = self.tree.remove(queue);
        // Its removed children may have been written to since, and that must not show if it is made again.
        let (heir, unsettled) = (self.tree.parent(queue), self.tree.unsettled_from(queue));
        for &queue in unsettled.iter().rev() {
            self.tree.settle(queue);
        }
        let retired = unsettled.into_iter().map(|queue| Retired { queue, heir }).collect();
        Ok(self.retire(retired, overdue, spares))
    }

    /// Forgets an overdue queue whose last reference has ended, unless something else has happened to it since.
    pub(super) fn forget(&mut self, node: &QueueNode, spares: &mut SpareCells) -> Removal {
        self.fold_totals();
        self.retire(Vec::new(), self.tree.has(node).then(|| node.info().id()), spares)
    }

    /// Empties `retired`, and forgets what it can from `overdue` upward. The totals must be folded.
    fn retire(
        &mut self,
        mut retired: Vec<Retired>,
        overdue: Option<QueueId>,
        spares: &mut SpareCells,
    ) -> Removal {
        let forgotten = overdue.map(|queue| self.forgettable_from(queue)).unwrap_or_default();
        retired.extend(forgotten.iter().map(|&queue| Retired { queue, heir: self.tree.parent(queue) }));
        for &Retired { queue, .. } in &retired {
            let mut changes = self.dirty.enter(self.tree.node(queue));
            changes.withdraw_preempting();
            // Before the queue is unlocked, so that it stays closed to writers.
            changes.drain_totals(|label, change| self.totals.add(queue, label, change));
        }
        self.fold_totals();
        let swap = self.swap_changes(spares);
        for &Retired { queue, heir } in &retired {
            let changes = self.tree.reset(queue);
            self.users.follow_removal(self.tree.node(queue).info(), &changes, self.tree.node(heir));
            self.totals.reset(queue);
        }
        for &queue in &forgotten {
            self.tree.forget(queue);
            self.totals.forget(queue);
        }
        Removal { swap, retired, forgotten }
    }

    /// `queue` if nothing can reach it, and then each ancestor that only it was keeping.
    fn forgettable_from(&self, mut queue: QueueId) -> Vec<QueueId> {
        let mut line = Vec::new();
        while self.tree.node(queue).is_overdue_and_unreferenced()
            && self.tree.child_count(queue) == usize::from(!line.is_empty())
            && self.in_use(queue).is_none()
        {
            line.push(queue);
            queue = self.tree.parent(queue);
        }
        line
    }

    /// The totals must be folded.
    fn in_use(&self, queue: QueueId) -> Option<InUse> {
        if self.tree.has_live_children(queue) {
            return Some(InUse::Children);
        }
        // These do not roll up, and a removed child may have been written to since.
        let subtree = self.tree.unsettled_from(queue);
        let local =
            || subtree.iter().filter_map(|&queue| Some(self.totals.get(queue, DEFAULT_PARTITION)?.local()));
        if self.totals.partitions(queue).any(has_apps)
            || local().any(|it| it.new_apps != 0 || it.active_users != 0)
        {
            Some(InUse::Apps)
        } else if self.totals.partitions(queue).any(|figures| !figures.usage.holds_nothing())
            || local().any(|it| !it.am_used.is_zero())
        {
            Some(InUse::Resources)
        } else {
            None
        }
    }
}

fn has_apps(figures: &Figures) -> bool {
    let activity = figures.activity();
    [activity.apps.pending, activity.apps.running, activity.active_applications, activity.tracked] != [0; 4]
}

#[derive(Default)]
struct DirtyLists {
    /// Emptied by a getter, but for a busy queue.
    totals: Vec<QueueId>,
    /// Emptied by a collection.
    cells: Vec<QueueId>,
    listings: Listings,
    /// The last queue in which a getter ended with a change.
    last_drained: QueueId,
}

impl DirtyLists {
    /// Locks a queue for writing, and lists it.
    #[inline(always)]
    fn enter<'a>(&mut self, node: &'a QueueNode) -> MutexGuard<'a, QueueChanges> {
        let mut changes = node.changes();
        self.list(node, &mut changes);
        changes
    }

    #[inline(always)]
    fn list(&mut self, node: &QueueNode, changes: &mut QueueChanges) {
        let before = changes.open_for_writing(self.listings);
        if !before.totals {
            self.totals.push(node.info().id());
        }
        if !before.cells {
            self.cells.push(node.info().id());
        }
    }

    /// No queue may be listed for cells, so that each must come here before its next write.
    fn begin_listing(&mut self, with_apps: bool) -> Listings {
        self.listings.begin(with_apps)
    }

    #[inline]
    fn pop_totals(&mut self) -> Option<QueueId> {
        self.totals.pop()
    }

    /// Lists a queue again that a getter has just emptied, if it is this getter's last and was also the last before.
    ///
    /// The getter's moment is that of its last queue, which therefore need not stay closed. A scheduler that reads after
    /// each write to one queue then need not lock the tree's state to write.
    #[inline]
    fn keep_if_busy(&mut self, queue: QueueId, changes: &mut QueueChanges) -> bool {
        let is_busy = self.totals.is_empty() && std::mem::replace(&mut self.last_drained, queue) == queue;
        if is_busy {
            changes.stay_listed_for_totals();
            self.totals.push(queue);
        }
        is_busy
    }

    /// In the order of their listing, so a new queue comes after its parent.
    fn drain_cells(&mut self) -> impl Iterator<Item = QueueId> {
        self.cells.drain(..)
    }
}

/// By queue. Boxed, so that a vacant place costs little.
#[derive(Default)]
struct Totals(Vec<Option<Box<QueueTotals>>>);

#[derive(Default)]
struct QueueTotals {
    parent: QueueId,
    default: Figures,
    labelled: HashMap<Arc<str>, Figures>,
}

impl Totals {
    /// Makes room for a queue, unless it has totals already.
    fn open(&mut self, queue: QueueId, parent: QueueId) {
        if self.0.len() <= queue {
            self.0.resize_with(queue + 1, || None);
        }
        self.0[queue].get_or_insert_with(|| Box::new(QueueTotals { parent, ..QueueTotals::default() }));
    }

    /// Back to nothing. Its ancestors keep what it has counted.
    fn reset(&mut self, queue: QueueId) {
        if let Some(totals) = &mut self.0[queue] {
            **totals = QueueTotals { parent: totals.parent, ..QueueTotals::default() };
        }
    }

    fn forget(&mut self, queue: QueueId) {
        self.0[queue] = None;
    }

    /// Adds a change to its queue and, as far as it rolls up, to that queue's ancestors.
    #[inline]
    fn add(&mut self, queue: QueueId, partition: &Arc<str>, change: &Figures) {
        if partition.is_empty() && change.is_built_in_usage() {
            self.walk_up(queue, |totals| totals.default.add_built_in_usage(change));
        } else {
            self.add_any(queue, partition, change);
        }
    }

    /// Out of line, so that the loop for the common change makes no call.
    #[inline(never)]
    fn add_any(&mut self, queue: QueueId, partition: &Arc<str>, change: &Figures) {
        self.walk_up(queue, |totals| totals.open(partition).add_rolling(change));
        if let Some(totals) = self.0[queue].as_mut().filter(|_| queue != CLUSTER) {
            totals.open(partition).add_local(change);
        }
    }

    #[inline(always)]
    fn walk_up(&mut self, mut queue: QueueId, visit: impl Fn(&mut QueueTotals)) {
        while queue != CLUSTER
            && let Some(totals) = &mut self.0[queue]
        {
            queue = totals.parent;
            visit(totals);
        }
    }

    #[inline]
    fn get(&self, queue: QueueId, partition: &str) -> Option<&Figures> {
        let totals = self.0[queue].as_ref()?;
        if partition.is_empty() {
            return Some(&totals.default);
        }
        totals.labelled.get(partition)
    }

    /// A queue's totals in each partition.
    fn partitions(&self, queue: QueueId) -> impl Iterator<Item = &Figures> {
        self.0[queue]
            .iter()
            .flat_map(|totals| std::iter::once(&totals.default).chain(totals.labelled.values()))
    }
}

impl QueueTotals {
    #[inline]
    fn open(&mut self, partition: &Arc<str>) -> &mut Figures {
        if partition.is_empty() { &mut self.default } else { self.open_labelled(partition) }
    }

    fn open_labelled(&mut self, partition: &Arc<str>) -> &mut Figures {
        self.labelled.entry(Arc::clone(partition)).or_default()
    }
}
