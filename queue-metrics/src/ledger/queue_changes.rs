//! One queue's changes since it was last read.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::cluster::PerSecond;
use super::entries::OpenApps;
use super::expiry::{ExpiryRules, Handovers, IdleTracker, Share};
use super::queue::{QueueId, QueueInfo};
use super::stored::{Origin, OwnFigures, OwnList};
use crate::figures::{Figures, Shift, Starts, Timing, Waits, WrittenFlags};
use crate::model::{Containers, DEFAULT_PARTITION, Moment, Resource, Sign, SpareRoom, TreeClock};

/// Whose figures a write is about. With no user, they are the queue's alone.
#[derive(Clone, Copy)]
pub(crate) struct CellKey<'a> {
    pub(crate) partition: &'a str,
    pub(crate) user: Option<&'a str>,
}

impl<'a> CellKey<'a> {
    /// For what is not about a partition.
    #[inline]
    pub(crate) fn user(user: &'a str) -> Self {
        Self { partition: DEFAULT_PARTITION, user: Some(user) }
    }
}

/// A cell of one queue. It lasts until its user's share of the queue expires, or its queue is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CellId {
    index: u32,
    partition: u32,
}

impl CellId {
    /// The queue's own cell in the default partition, which every queue has.
    pub(crate) const QUEUE: Self = Self { index: 0, partition: 0 };
}

/// Counts the readings that also list one of a tree's tables. A write is before such a reading if its id is lower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListingId(u64);

/// The last listing of each table. Apps are many, so a listing of nodes can leave them out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Listings {
    pub(crate) apps: ListingId,
    pub(crate) nodes: ListingId,
}

impl Listings {
    pub(super) fn begin(&mut self, with_apps: bool) -> Self {
        self.apps.0 += u64::from(with_apps);
        self.nodes.0 += 1;
        *self
    }
}

/// What every queue of a tree is made with.
pub(super) struct WriteRules {
    pub(super) expiry: Option<Arc<ExpiryRules>>,
    /// `None` without timing.
    pub(super) clock: Option<Arc<TreeClock>>,
}

/// Which of the dirty lists a queue is on. A writer may go ahead without locking the tree's state only if it is on both.
#[derive(Clone, Copy, Default)]
pub(super) struct Listed {
    pub(super) totals: bool,
    pub(super) cells: bool,
}

pub(crate) struct QueueChanges {
    listed: Listed,
    listings: Listings,
    /// The default partition is first.
    partitions: Vec<PartitionChanges>,
    /// Of the other partitions.
    positions: HashMap<Arc<str>, usize>,
    hasher: RandomState,
    user_cells: HashTable<(Arc<str>, CellId)>,
    /// Each cell's user.
    users: Slab<Option<Arc<str>>>,
    cell_changes: CellChanges,
    idle_tracker: Option<Box<IdleTracker>>,
    clock: Option<Arc<TreeClock>>,
    open_apps: OpenApps<CellId>,
    assignments: PerSecond,
}

#[repr(align(64))]
struct PartitionChanges {
    /// The change to the queue's totals.
    totals: Figures,
    label: Arc<str>,
    queue_cell: CellId,
}

/// Finding and making cells.
impl QueueChanges {
    pub(super) fn new(rules: &WriteRules) -> Self {
        let mut changes = Self {
            listed: Listed::default(),
            listings: Listings::default(),
            partitions: Vec::with_capacity(1),
            positions: HashMap::default(),
            hasher: RandomState::default(),
            user_cells: HashTable::new(),
            users: Slab::new(),
            cell_changes: CellChanges::default(),
            idle_tracker: rules.expiry.as_ref().map(|rules| Box::new(IdleTracker::new(rules))),
            clock: rules.clock.clone(),
            open_apps: OpenApps::new(),
            assignments: PerSecond::default(),
        };
        changes.open_partition(DEFAULT_PARTITION);
        changes
    }

    /// Begins a write with the tree's state locked. Returns the lists that the queue was on already.
    #[inline]
    pub(super) fn open_for_writing(&mut self, listings: Listings) -> Listed {
        self.listings = listings;
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.begin_write();
        }
        std::mem::replace(&mut self.listed, Listed { totals: true, cells: true })
    }

    /// Begins a write without locking the tree's state, if it can do without, and returns the cells for `keys`.
    #[inline(always)]
    pub(super) fn try_writing<const N: usize>(&mut self, keys: [CellKey<'_>; N]) -> Option<[CellId; N]> {
        if !(self.listed.totals & self.listed.cells) {
            return None;
        }
        let mut cells = [CellId::QUEUE; N];
        for (cell, key) in cells.iter_mut().zip(&keys) {
            *cell = self.find(*key)?;
        }
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.begin_write();
            if cells.iter().any(|cell| idle_tracker.is_stale(cell.index)) {
                return None;
            }
        }
        Some(cells)
    }

    #[inline(always)]
    pub(super) fn find(&self, key: CellKey<'_>) -> Option<CellId> {
        let partition = self.position(key.partition)?;
        match key.user {
            None => Some(self.partitions[partition].queue_cell),
            Some(user) => {
                let partition = partition as u32;
                self.find_user(user, partition).map(|index| CellId { index, partition })
            }
        }
    }

    /// Out of line, so that the table's search has one caller and is inlined here.
    #[inline(never)]
    fn find_user(&self, user: &str, partition: u32) -> Option<u32> {
        let matches = |(name, cell): &(Arc<str>, CellId)| cell.partition == partition && **name == *user;
        self.user_cells.find(hash(&self.hasher, user, partition), matches).map(|(_, cell)| cell.index)
    }

    #[inline]
    fn position(&self, partition: &str) -> Option<usize> {
        if partition.is_empty() { Some(0) } else { self.positions.get(partition).copied() }
    }

    /// The queue's own cell in a partition, made if need be.
    pub(super) fn open_partition(&mut self, label: &str) -> CellId {
        if let Some(existing) = self.position(label).and_then(|position| self.partitions.get(position)) {
            return existing.queue_cell;
        }
        let queue_cell =
            CellId { index: self.users.insert(None) as u32, partition: self.partitions.len() as u32 };
        let label = Arc::<str>::from(label);
        if !label.is_empty() {
            self.positions.insert(Arc::clone(&label), self.partitions.len());
        }
        self.partitions.push(PartitionChanges { totals: Figures::default(), label, queue_cell });
        queue_cell
    }

    /// A new cell in a share of this queue, in the partition of `queue_cell`.
    pub(super) fn add_cell(&mut self, queue_cell: CellId, share: Share) -> CellId {
        let user = Arc::clone(&share.user);
        let cell = CellId { index: self.users.insert(Some(Arc::clone(&user))) as u32, ..queue_cell };
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.add(cell.index, share);
        }
        let rehash = |(user, cell): &(Arc<str>, CellId)| hash(&self.hasher, user, cell.partition);
        self.user_cells.insert_unique(hash(&self.hasher, &user, cell.partition), (user, cell), rehash);
        cell
    }

    /// Keeps a share of this queue as if it had been written at `written`. Returns its cell if that had to be made.
    pub(super) fn keep_share(&mut self, share: Share, written: Moment) -> Option<CellId> {
        let known = self.find(CellKey::user(&share.user));
        let last = known.and_then(|cell| self.last_write(cell)).map_or(written, |own| own.max(written));
        let cell = known.unwrap_or_else(|| self.add_cell(CellId::QUEUE, share));
        self.idle_tracker.as_mut()?.set_last_write(cell.index, last);
        known.is_none().then_some(cell)
    }

    /// What the cell has counted since the last swap stays with the queue, and is also added to `unstored`.
    pub(super) fn remove_cell(&mut self, cell: CellId, unstored: &mut OwnList) {
        if let Some(left) = self.cell_changes.take(cell.index) {
            let label = &self.partitions[cell.partition as usize].label;
            unstored.open(label, Origin::Inherited).figures.add_rolling(&left.figures);
            let heir = self.change(self.queue_cell(cell));
            heir.figures.add_rolling(&left.figures);
            heir.starts.add(&left.starts);
        }
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.remove(cell.index);
        }
        if let Some(user) = self.users.try_remove(cell.index as usize).flatten()
            && let Ok(entry) =
                self.user_cells.find_entry(hash(&self.hasher, &user, cell.partition), |own| own.1 == cell)
        {
            entry.remove();
        }
    }

    pub(super) fn user_of(&self, cell: CellId) -> Option<&Arc<str>> {
        self.users[cell.index as usize].as_ref()
    }

    pub(super) fn idle_tracker(&mut self) -> Option<&mut IdleTracker> {
        self.idle_tracker.as_deref_mut()
    }

    /// Tells expiry what a user's cell holds, where that has not come from writes.
    pub(super) fn note_held(&mut self, cell: CellId, own: &OwnFigures) {
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.add_held(cell.index, &own.figures, own.starts.iter().map(|(_, count)| count).sum());
        }
    }

    pub(super) fn user_cells(&self) -> impl Iterator<Item = (&Arc<str>, CellId)> {
        self.user_cells.iter().map(|(user, cell)| (user, *cell))
    }

    /// See [`IdleTracker::idle_since_or_watch`].
    pub(super) fn idle_since_or_watch(&mut self, cell: CellId) -> Option<Moment> {
        self.idle_tracker.as_mut()?.idle_since_or_watch(cell.index)
    }

    /// Whether a user's cell holds nothing. It needs expiry, as does [`last_write`](Self::last_write).
    pub(super) fn is_idle(&self, cell: CellId) -> bool {
        self.idle_tracker.as_ref().is_some_and(|idle_tracker| idle_tracker.is_idle(cell.index))
    }

    pub(super) fn last_write(&self, cell: CellId) -> Option<Moment> {
        self.idle_tracker.as_ref()?.last_write(cell.index)
    }
}

/// Writing cells, and reading what was written.
impl QueueChanges {
    /// The time of a write, with timing. It is read under the queue's lock, and a reader's once that has closed every
    /// queue, so no reader finds a write from its future or misses one from its past.
    #[inline(always)]
    pub(crate) fn now(&self) -> Option<Moment> {
        self.clock.as_deref().map(TreeClock::now)
    }

    /// Those before the write in hand. A reading closes every queue, and each gets the new ids when it is listed again.
    #[inline]
    pub(crate) fn listings(&self) -> Listings {
        self.listings
    }

    /// The queue's own cell in the partition of `cell`.
    #[inline]
    pub(super) fn queue_cell(&self, cell: CellId) -> CellId {
        self.partitions[cell.partition as usize].queue_cell
    }

    /// Counts `step` more containers as pending since a moment, in the partition of `cell`.
    #[inline]
    pub(crate) fn shift_waiting(&mut self, cell: CellId, since: Moment, step: i64) {
        let change = self.change(self.queue_cell(cell));
        change.figures.mark(WrittenFlags::WAITING);
        change.waiting.shift(since, step);
    }

    /// Counts containers as assigned at the time of this write.
    #[inline]
    pub(crate) fn count_assigned(&mut self, containers: u64, now: Moment) {
        if let Some(clock) = &self.clock {
            self.assignments.add(clock.second_of(now), containers);
        }
    }

    /// Enters containers that come or go. `now` is the queue's.
    ///
    /// A scheduler calls this at every step. What most writes have comes first and makes no call, so that it stays in
    /// registers.
    #[inline(always)]
    pub(crate) fn shift(&mut self, cell: CellId, containers: &Containers, shift: Shift, now: Option<Moment>) {
        let figures = &mut self.change(cell).figures;
        figures.shift_built_in(containers, shift);
        if let Some((now, sign)) = now.zip(shift.allocated) {
            figures.timing_mut().allocations.note(&containers.size, containers.times(sign), now);
        }
        self.partitions[cell.partition as usize].totals.shift_built_in(containers, shift);
        if containers.size.has_custom() {
            self.change(cell).figures.usage.shift_custom(containers, shift);
            self.partitions[cell.partition as usize].totals.usage.shift_custom(containers, shift);
        }
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.shift(cell.index, containers, shift);
        }
    }

    /// Notes that what is allocated has changed by `size` times `multiplier`.
    pub(super) fn note_time(&mut self, cell: CellId, size: &Resource, multiplier: i64, now: Moment) {
        self.change(cell).figures.timing_mut().allocations.note(size, multiplier, now);
    }

    /// Applies a change that rolls up: to the cell, and to the queue's totals.
    #[inline(always)]
    pub(crate) fn apply(&mut self, cell: CellId, change: impl Fn(&mut Figures)) {
        change(&mut self.partitions[cell.partition as usize].totals);
        self.apply_to_cell(cell, change);
    }

    /// Applies a change that the queue's totals have no use for.
    #[inline(always)]
    pub(crate) fn apply_to_cell(&mut self, cell: CellId, change: impl Fn(&mut Figures)) {
        change(&mut self.change(cell).figures);
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.apply(cell.index, change);
        }
    }

    /// Counts `count` waits of one length, which falls in `bucket`.
    #[inline]
    pub(crate) fn count_waits(
        &mut self,
        cell: CellId,
        of: impl Fn(&mut Timing) -> &mut Waits,
        millis: u64,
        bucket: usize,
        count: u64,
    ) {
        of(self.change(cell).figures.timing_mut()).add_millis_to_mean(millis, count);
        of(self.change(self.queue_cell(cell)).figures.timing_mut()).add_to_bucket(bucket, count);
    }

    /// Counts an attempt as running since a time, or no longer.
    pub(super) fn shift_starts(&mut self, cell: CellId, since: Moment, sign: Sign) {
        self.change(cell).starts.shift(since, sign.step());
        if let Some(idle_tracker) = &mut self.idle_tracker {
            idle_tracker.shift_starts(cell.index, sign);
        }
    }

    #[inline(always)]
    fn change(&mut self, cell: CellId) -> &mut CellChange {
        if !self.cell_changes.is_begun(cell.index) {
            self.begin_change(cell);
        }
        self.cell_changes.of(cell.index)
    }

    #[cold]
    fn begin_change(&mut self, cell: CellId) {
        let partition = Arc::clone(&self.partitions[cell.partition as usize].label);
        self.cell_changes
            .begin(cell.index, CellOwner { partition, user: self.users[cell.index as usize].clone() });
    }

    pub(super) fn open_apps(&self) -> &OpenApps<CellId> {
        &self.open_apps
    }

    pub(super) fn open_apps_mut(&mut self) -> &mut OpenApps<CellId> {
        &mut self.open_apps
    }

    /// Passes on the change to each partition's totals, and closes the queue to writers until it is listed again. False
    /// if there was none.
    #[inline(always)]
    pub(super) fn drain_totals(&mut self, mut fold: impl FnMut(&Arc<str>, &Figures)) -> bool {
        self.listed.totals = false;
        let mut was_written = false;
        for partition in self.partitions.iter_mut().filter(|partition| partition.totals.is_written()) {
            fold(&partition.label, &partition.totals);
            partition.totals.clear();
            was_written = true;
        }
        was_written
    }

    #[inline]
    pub(super) fn stay_listed_for_totals(&mut self) {
        self.listed.totals = true;
    }

    /// Gives up the cells' changes for empty ones, and closes the queue to writers until it is listed again.
    pub(super) fn swap_changes(&mut self, spare: CellChanges) -> (CellChanges, PerSecond) {
        self.listed.cells = false;
        (std::mem::replace(&mut self.cell_changes, spare), std::mem::take(&mut self.assignments))
    }
}

#[inline]
fn hash(hasher: &RandomState, user: &str, partition: u32) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(user.as_bytes());
    // An odd multiplier spreads one user's partitions over the table.
    hasher.finish().wrapping_add(u64::from(partition).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The change in each cell. A reader swaps it for an empty one of its own, so neither side allocates again.
#[derive(Default)]
pub(super) struct CellChanges {
    by_cell: Vec<CellChange>,
    listed: Vec<u32>,
}

#[derive(Default)]
pub(super) struct CellChange {
    /// Set when the cell is first touched.
    owner: Option<CellOwner>,
    is_listed: bool,
    pub(super) figures: Figures,
    /// Running attempts, by their start.
    pub(super) starts: Starts<Moment>,
    /// Pending containers, by the moment of their request. Only a queue's own cells have them.
    pub(super) waiting: Starts<Moment>,
}

/// Whose figures a cell has. With no user, they are the queue's alone.
pub(super) struct CellOwner {
    pub(super) partition: Arc<str>,
    pub(super) user: Option<Arc<str>>,
}

impl CellChanges {
    #[inline]
    fn is_begun(&self, cell: u32) -> bool {
        self.by_cell.get(cell as usize).is_some_and(|change| change.owner.is_some())
    }

    /// The change in a cell where one has been begun, for writing.
    #[inline]
    pub(super) fn of(&mut self, cell: u32) -> &mut CellChange {
        &mut self.by_cell[cell as usize]
    }

    pub(super) fn begin(&mut self, cell: u32, owner: CellOwner) {
        let (by_cell, index) = (&mut self.by_cell, cell as usize);
        if by_cell.len() <= index {
            if by_cell.capacity() <= index {
                // Cells are most of a user's memory, so they grow by a quarter where a `Vec` would double.
                by_cell.reserve_exact(index + 1 - by_cell.len() + index / 4);
            }
            by_cell.resize_with(index + 1, CellChange::default);
        }
        by_cell[index].owner = Some(owner);
        if !std::mem::replace(&mut by_cell[index].is_listed, true) {
            self.listed.push(cell);
        }
    }

    /// Empties a cell for another owner, and returns its change if it has one.
    pub(super) fn take(&mut self, cell: u32) -> Option<CellChange> {
        let change = self.by_cell.get_mut(cell as usize)?;
        let taken =
            std::mem::replace(change, CellChange { is_listed: change.is_listed, ..CellChange::default() });
        taken.owner.is_some().then_some(taken)
    }

    /// Passes each change to `absorb`, and leaves it empty.
    pub(super) fn drain(&mut self, mut absorb: impl FnMut(CellOwner, &mut CellChange)) {
        for cell in self.listed.drain(..) {
            let change = &mut self.by_cell[cell as usize];
            if let Some(owner) = change.owner.take() {
                absorb(owner, change);
            }
            change.is_listed = false;
            change.figures.clear();
            change.starts.clear();
            change.waiting.clear();
        }
    }
}

/// All that has happened since the last collection.
pub(super) struct Swap {
    /// Whatever the other two have for one of these users is from after their return.
    pub(super) expired: Vec<Arc<str>>,
    /// Whatever `queues` has for one of these shares is from after it expired.
    pub(super) handovers: Handovers,
    pub(super) queues: Vec<SwappedQueue>,
}

impl Swap {
    pub(super) fn assignments(&self) -> impl Iterator<Item = PerSecond> {
        self.queues.iter().map(|queue| queue.assignments)
    }
}

/// A queue whose changes have been swapped out, as it stood then.
pub(super) struct SwappedQueue {
    pub(super) info: Arc<QueueInfo>,
    pub(super) live: bool,
    pub(super) cells: CellChanges,
    pub(super) assignments: PerSecond,
}

/// Each queue's emptied changes, for the next swap.
#[derive(Default)]
pub(super) struct SpareCells(HashMap<QueueId, CellChanges>);

impl SpareCells {
    pub(super) fn take(&mut self, queue: QueueId) -> CellChanges {
        self.0.get_mut(&queue).map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn put(&mut self, queue: QueueId, cells: CellChanges) {
        self.0.insert(queue, cells);
    }

    pub(super) fn remove(&mut self, queue: QueueId) {
        self.0.remove(&queue);
        self.0.free_spare_room();
    }
}
