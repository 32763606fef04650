//! One queue's changes since it was last read.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::entries::OpenApps;
use super::own::Starts;
use super::{DEFAULT_PARTITION, QueueId};
use crate::figures::Figures;

/// Whose figures a write is about. With no user, or with user metrics off, they are the queue's alone.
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

/// A cell of one book. It lasts until its user expires or its queue is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CellId {
    index: u32,
    partition: u32,
}

impl CellId {
    /// The queue's own cell in the default partition, which every book has.
    pub(crate) const QUEUE: Self = Self { index: 0, partition: 0 };
}

pub(crate) struct Book {
    pub(super) queue: QueueId,
    /// Whether the gate lists this book for the next fold of totals, and for the next swap of cells.
    pub(super) listed_for_totals: bool,
    pub(super) listed_for_cells: bool,
    tracks_users: bool,
    /// The default partition is first. There are few, so they are searched in order.
    pub(super) partitions: Vec<PartitionBook>,
    hasher: RandomState,
    user_cells: HashTable<(Arc<str>, CellId)>,
    /// Each cell's user.
    users: Slab<Option<Arc<str>>>,
    pub(super) changes: Changes,
    pub(super) open_apps: OpenApps,
}

#[repr(align(64))]
pub(super) struct PartitionBook {
    /// The change to the queue's totals.
    pub(super) totals: Figures,
    pub(super) label: Arc<str>,
    queue_cell: CellId,
}

/// The change in each cell. A reader swaps it for an empty one of its own, so neither side allocates again.
#[derive(Default)]
pub(super) struct Changes {
    by_cell: Vec<Change>,
    touched: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Change {
    /// The partition and user, set when the cell is first touched.
    owner: Option<(Arc<str>, Option<Arc<str>>)>,
    pub(super) figures: Figures,
    pub(super) starts: Starts,
}

impl Book {
    pub(super) fn new(queue: QueueId, tracks_users: bool) -> Self {
        let mut book = Self {
            queue,
            listed_for_totals: false,
            listed_for_cells: false,
            tracks_users,
            partitions: Vec::with_capacity(1),
            hasher: RandomState::default(),
            user_cells: HashTable::new(),
            users: Slab::new(),
            changes: Changes::default(),
            open_apps: OpenApps::default(),
        };
        book.open_partition(DEFAULT_PARTITION);
        book
    }

    /// The cells for `keys`, if a write can go ahead without the gate.
    #[inline(always)]
    pub(super) fn find_if_listed<const N: usize>(&self, keys: [CellKey<'_>; N]) -> Option<[CellId; N]> {
        if !(self.listed_for_totals && self.listed_for_cells) {
            return None;
        }
        let mut cells = [CellId::QUEUE; N];
        for (cell, key) in cells.iter_mut().zip(keys) {
            *cell = self.find(key)?;
        }
        Some(cells)
    }

    #[inline(always)]
    pub(super) fn find(&self, key: CellKey<'_>) -> Option<CellId> {
        let partition = self.position(key.partition)?;
        match key.user.filter(|_| self.tracks_users) {
            None => Some(self.partitions[partition].queue_cell),
            Some(user) => {
                let matches = |(name, cell): &(Arc<str>, CellId)| {
                    cell.partition as usize == partition && **name == *user
                };
                self.user_cells
                    .find(hash(&self.hasher, user, partition as u32), matches)
                    .map(|&(_, cell)| cell)
            }
        }
    }

    #[inline]
    fn position(&self, partition: &str) -> Option<usize> {
        if partition.is_empty() {
            Some(0)
        } else {
            self.partitions.iter().position(|book| *book.label == *partition)
        }
    }

    /// The queue's own cell in a partition, made if need be.
    pub(super) fn open_partition(&mut self, label: &str) -> CellId {
        if let Some(existing) = self.position(label).and_then(|position| self.partitions.get(position)) {
            return existing.queue_cell;
        }
        let queue_cell =
            CellId { index: self.users.insert(None) as u32, partition: self.partitions.len() as u32 };
        self.partitions.push(PartitionBook { totals: Figures::default(), label: label.into(), queue_cell });
        queue_cell
    }

    /// A new cell for `user`, in the partition of `queue_cell`.
    pub(super) fn add_cell(&mut self, queue_cell: CellId, user: Arc<str>) -> CellId {
        let cell = CellId { index: self.users.insert(Some(Arc::clone(&user))) as u32, ..queue_cell };
        let rehash = |(user, cell): &(Arc<str>, CellId)| hash(&self.hasher, user, cell.partition);
        self.user_cells.insert_unique(hash(&self.hasher, &user, cell.partition), (user, cell), rehash);
        cell
    }

    pub(super) fn remove_cell(&mut self, cell: CellId) {
        if let Some(user) = self.users.try_remove(cell.index as usize).flatten()
            && let Ok(entry) =
                self.user_cells.find_entry(hash(&self.hasher, &user, cell.partition), |own| own.1 == cell)
        {
            entry.remove();
        }
    }

    pub(super) fn user_names(&self) -> impl Iterator<Item = &str> {
        self.user_cells.iter().map(|(user, _)| &**user)
    }

    pub(super) fn is_touched(&self, cell: CellId) -> bool {
        self.changes.by_cell.get(cell.index as usize).is_some_and(|change| change.owner.is_some())
    }

    /// Applies a change that rolls up: to the cell, and to the queue's totals.
    #[inline(always)]
    pub(crate) fn apply(&mut self, cell: CellId, change: impl Fn(&mut Figures)) {
        change(&mut self.partitions[cell.partition as usize].totals);
        change(&mut self.change(cell).figures);
    }

    /// Applies a change that does not roll up, to a user's cell alone. It does nothing with user metrics off.
    pub(crate) fn apply_to_user(&mut self, cell: CellId, change: impl FnOnce(&mut Figures)) {
        if self.tracks_users {
            change(&mut self.change(cell).figures);
        }
    }

    #[inline]
    pub(super) fn change(&mut self, cell: CellId) -> &mut Change {
        if !self.is_touched(cell) {
            self.touch(cell);
        }
        &mut self.changes.by_cell[cell.index as usize]
    }

    #[cold]
    fn touch(&mut self, cell: CellId) {
        let (by_cell, index) = (&mut self.changes.by_cell, cell.index as usize);
        if by_cell.len() <= index {
            if by_cell.capacity() <= index {
                // Cells are most of a user's memory, so they grow by a quarter where a `Vec` would double.
                by_cell.reserve_exact(index + 1 - by_cell.len() + index / 4);
            }
            by_cell.resize_with(index + 1, Change::default);
        }
        by_cell[index].owner =
            Some((Arc::clone(&self.partitions[cell.partition as usize].label), self.users[index].clone()));
        self.changes.touched.push(cell.index);
    }
}

impl Changes {
    /// Passes each change to `absorb` with its partition and user, and leaves it empty.
    pub(super) fn drain(&mut self, mut absorb: impl FnMut(&Arc<str>, Option<Arc<str>>, &Change)) {
        for index in self.touched.drain(..) {
            let change = &mut self.by_cell[index as usize];
            if let Some((partition, user)) = change.owner.take() {
                absorb(&partition, user, change);
            }
            change.figures.clear();
            change.starts.clear();
        }
    }
}

#[inline]
fn hash(hasher: &RandomState, user: &str, partition: u32) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(user.as_bytes());
    // An odd multiplier spreads one user's partitions over the table.
    hasher.finish().wrapping_add(u64::from(partition).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
