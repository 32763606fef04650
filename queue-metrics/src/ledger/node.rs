//! What a handle holds of its queue.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;

use super::book::Book;
use super::info::QueueInfo;
use crate::sync::{Mutex, MutexGuard};

const ONE_LEASE: usize = 2;
const OVERDUE: usize = 1;

/// Aligned, so that two queues' locks never share a cache line.
#[repr(align(128))]
pub(crate) struct QueueNode {
    book: Mutex<Book>,
    info: Arc<QueueInfo>,
    /// The number of leases, and whether the queue is overdue. They share a word, so that of the last lease's end
    /// and the queue's becoming overdue, whichever comes second sees the other.
    state: AtomicUsize,
}

impl QueueNode {
    pub(super) fn new(info: QueueInfo, book: Book) -> Self {
        Self { book: Mutex::new(book), info: Arc::new(info), state: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn info(&self) -> &Arc<QueueInfo> {
        &self.info
    }

    #[inline]
    pub(super) fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock()
    }

    /// An overdue queue was removed so long ago that it is to be forgotten as soon as nothing can reach it.
    pub(super) fn set_overdue(&self, is_overdue: bool) {
        if is_overdue {
            self.state.fetch_or(OVERDUE, AcqRel);
        } else {
            self.state.fetch_and(!OVERDUE, AcqRel);
        }
    }

    pub(super) fn is_leased(&self) -> bool {
        self.state.fetch_add(0, AcqRel) >= ONE_LEASE
    }

    pub(super) fn is_overdue_and_unleased(&self) -> bool {
        self.state.fetch_add(0, AcqRel) == OVERDUE
    }
}

/// A handle's claim on a queue, which keeps it from being forgotten. It ends at
/// [`Ledger::end_lease`](super::Ledger::end_lease).
pub(crate) struct Lease(Arc<QueueNode>);

impl Lease {
    /// A queue's first lease must be taken under the gate, where nobody can be forgetting it.
    pub(super) fn new(node: &Arc<QueueNode>) -> Self {
        node.state.fetch_add(ONE_LEASE, AcqRel);
        Self(Arc::clone(node))
    }

    /// Whether it was the last lease of an overdue queue.
    pub(super) fn end(&self) -> bool {
        self.0.state.fetch_sub(ONE_LEASE, AcqRel) == ONE_LEASE | OVERDUE
    }

    /// For a holder who keeps the queue in use by other means.
    pub(crate) fn node(&self) -> Arc<QueueNode> {
        Arc::clone(&self.0)
    }

    pub(crate) fn is_same_queue(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Deref for Lease {
    type Target = QueueNode;

    #[inline]
    fn deref(&self) -> &QueueNode {
        &self.0
    }
}
