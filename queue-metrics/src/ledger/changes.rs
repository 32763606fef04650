//! The changes in a book's cells, and how they pass to the archive.

use std::sync::Arc;

use foldhash::HashMap;

use super::info::{QueueId, QueueInfo};
use crate::figures::{Figures, Starts};
use crate::spare_room::SpareRoom;
use crate::timeline::Moment;

/// The change in each cell. A reader swaps it for an empty one of its own, so neither side allocates again.
#[derive(Default)]
pub(super) struct Changes {
    by_cell: Vec<Change>,
    listed: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Change {
    /// Set when the cell is first touched.
    owner: Option<Owner>,
    is_listed: bool,
    pub(super) figures: Figures,
    /// Running attempts, by their start in milliseconds after the epoch.
    pub(super) starts: Starts<u64>,
    /// Pending containers, by the moment of their request. Only a queue's own cells have them.
    pub(super) waiting: Starts<Moment>,
}

/// Whose figures a cell has. With no user, they are the queue's alone.
pub(super) struct Owner {
    pub(super) partition: Arc<str>,
    pub(super) user: Option<Arc<str>>,
}

impl Changes {
    #[inline]
    pub(super) fn is_begun(&self, cell: u32) -> bool {
        self.by_cell.get(cell as usize).is_some_and(|change| change.owner.is_some())
    }

    /// The change in a cell where one has been begun, for writing.
    #[inline]
    pub(super) fn of(&mut self, cell: u32) -> &mut Change {
        &mut self.by_cell[cell as usize]
    }

    pub(super) fn begin(&mut self, cell: u32, owner: Owner) {
        let (by_cell, index) = (&mut self.by_cell, cell as usize);
        if by_cell.len() <= index {
            if by_cell.capacity() <= index {
                // Cells are most of a user's memory, so they grow by a quarter where a `Vec` would double.
                by_cell.reserve_exact(index + 1 - by_cell.len() + index / 4);
            }
            by_cell.resize_with(index + 1, Change::default);
        }
        by_cell[index].owner = Some(owner);
        if !std::mem::replace(&mut by_cell[index].is_listed, true) {
            self.listed.push(cell);
        }
    }

    /// Empties a cell for another owner, and returns its change if it has one.
    pub(super) fn take(&mut self, cell: u32) -> Option<Change> {
        let change = self.by_cell.get_mut(cell as usize)?;
        let taken = std::mem::replace(change, Change { is_listed: change.is_listed, ..Change::default() });
        taken.owner.is_some().then_some(taken)
    }

    /// Passes each change to `absorb`, and leaves it empty.
    pub(super) fn drain(&mut self, mut absorb: impl FnMut(Owner, &mut Change)) {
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

/// All that has happened since the archive last looked.
pub(super) struct Swap {
    /// Whatever `books` has for one of these users is from after their return.
    pub(super) expired: Vec<Arc<str>>,
    pub(super) books: Vec<SwappedBook>,
}

/// A queue whose changes have been swapped out, as it stood then.
pub(super) struct SwappedBook {
    pub(super) info: Arc<QueueInfo>,
    pub(super) live: bool,
    pub(super) changes: Changes,
}

/// Each queue's emptied changes, for the next swap.
#[derive(Default)]
pub(super) struct Spares(HashMap<QueueId, Changes>);

impl Spares {
    pub(super) fn take(&mut self, queue: QueueId) -> Changes {
        self.0.get_mut(&queue).map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn put(&mut self, queue: QueueId, changes: Changes) {
        self.0.insert(queue, changes);
    }

    pub(super) fn remove(&mut self, queue: QueueId) {
        self.0.remove(&queue);
        self.0.free_spare_room();
    }
}
