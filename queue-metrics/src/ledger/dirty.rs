//! The lists of books that have changed, so that a read costs as much as was written.

use super::book::{Book, Cut};
use super::info::QueueId;
use super::node::QueueNode;
use crate::sync::MutexGuard;

#[derive(Default)]
pub(super) struct DirtyLists {
    /// Emptied by a getter, but for a busy book.
    totals: Vec<QueueId>,
    /// Emptied by a collection.
    cells: Vec<QueueId>,
    cut: Cut,
    /// The last book in which a getter ended with a change.
    last_drained: QueueId,
}

impl DirtyLists {
    /// Locks a book for writing, and lists it.
    #[inline(always)]
    pub(super) fn enter<'a>(&mut self, node: &'a QueueNode) -> MutexGuard<'a, Book> {
        let mut book = node.book();
        self.list(node, &mut book);
        book
    }

    #[inline(always)]
    pub(super) fn list(&mut self, node: &QueueNode, book: &mut Book) {
        let before = book.open_for_writing(self.cut);
        if !before.totals {
            self.totals.push(node.info().id());
        }
        if !before.cells {
            self.cells.push(node.info().id());
        }
    }

    /// No book may be listed for cells, so that each must come here before its next write.
    pub(super) fn advance_cut(&mut self) -> Cut {
        self.cut = self.cut.next();
        self.cut
    }

    #[inline]
    pub(super) fn pop_totals(&mut self) -> Option<QueueId> {
        self.totals.pop()
    }

    /// Lists a book again that a getter has just emptied, if it is this getter's last and was also the last before.
    ///
    /// The getter's moment is that of its last book, which therefore need not stay closed. A scheduler that reads after
    /// each write to one queue then needs no gate to write.
    #[inline]
    pub(super) fn keep_if_busy(&mut self, queue: QueueId, book: &mut Book) -> bool {
        let is_busy = self.totals.is_empty() && std::mem::replace(&mut self.last_drained, queue) == queue;
        if is_busy {
            book.stay_listed_for_totals();
            self.totals.push(queue);
        }
        is_busy
    }

    /// In the order of their listing, so a new queue comes after its parent.
    pub(super) fn drain_cells(&mut self) -> impl Iterator<Item = QueueId> {
        self.cells.drain(..)
    }
}
