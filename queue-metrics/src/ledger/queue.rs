//! One queue, as handles, stored figures and reports share it.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;

use super::queue_changes::QueueChanges;
use crate::figures::Settings;
use crate::model::{Mutex, MutexGuard};

const ONE_REF: usize = 2;
const OVERDUE: usize = 1;

/// Aligned, so that two queues' locks never share a cache line.
#[repr(align(128))]
pub(crate) struct QueueNode {
    changes: Mutex<QueueChanges>,
    info: Arc<QueueInfo>,
    /// The number of references, and whether the queue is overdue. They share a word, so that of the last reference's end
    /// and the queue's becoming overdue, whichever comes second sees the other.
    state: AtomicUsize,
}

impl QueueNode {
    pub(super) fn new(info: QueueInfo, changes: QueueChanges) -> Self {
        Self { changes: Mutex::new(changes), info: Arc::new(info), state: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn info(&self) -> &Arc<QueueInfo> {
        &self.info
    }

    #[inline]
    pub(super) fn changes(&self) -> MutexGuard<'_, QueueChanges> {
        self.changes.lock()
    }

    /// An overdue queue was removed so long ago that it is to be forgotten as soon as nothing can reach it.
    pub(super) fn set_overdue(&self, is_overdue: bool) {
        if is_overdue {
            self.state.fetch_or(OVERDUE, AcqRel);
        } else {
            self.state.fetch_and(!OVERDUE, AcqRel);
        }
    }

    pub(super) fn is_referenced(&self) -> bool {
        self.state.fetch_add(0, AcqRel) >= ONE_REF
    }

    pub(super) fn is_overdue_and_unreferenced(&self) -> bool {
        self.state.fetch_add(0, AcqRel) == OVERDUE
    }
}

/// A handle's reference to a queue, which keeps it from being forgotten. It ends at
/// [`Ledger::release_queue`](super::Ledger::release_queue).
pub(crate) struct QueueRef(Arc<QueueNode>);

impl QueueRef {
    /// A queue's first reference must be taken with the tree's state locked, where nobody can be forgetting it.
    pub(super) fn new(node: &Arc<QueueNode>) -> Self {
        node.state.fetch_add(ONE_REF, AcqRel);
        Self(Arc::clone(node))
    }

    /// Whether it was the last reference of an overdue queue.
    pub(super) fn end(&self) -> bool {
        self.0.state.fetch_sub(ONE_REF, AcqRel) == ONE_REF | OVERDUE
    }

    /// For a holder who keeps the queue in use by other means.
    pub(crate) fn node(&self) -> Arc<QueueNode> {
        Arc::clone(&self.0)
    }

    pub(crate) fn is_same_queue(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Clone for QueueRef {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Deref for QueueRef {
    type Target = QueueNode;

    #[inline]
    fn deref(&self) -> &QueueNode {
        &self.0
    }
}

/// A queue's place in the tree and in the stored figures. It is reused once a removed queue is forgotten.
pub(crate) type QueueId = usize;

/// Stands above the top queues. What rolls up to it is a partition's own source.
pub(crate) const CLUSTER: QueueId = 0;

/// The part of a queue that handles, the stored figures and reports all hold.
pub(crate) struct QueueInfo {
    id: QueueId,
    /// `None` for the cluster.
    parent: Option<Arc<QueueInfo>>,
    path: Arc<str>,
    /// Copied at a write, so that a report can keep them as they were.
    settings: parking_lot::Mutex<Arc<Settings>>,
}

impl QueueInfo {
    pub(super) fn new(
        id: QueueId,
        parent: Option<Arc<QueueInfo>>,
        path: &str,
        settings: Arc<Settings>,
    ) -> Self {
        Self { id, parent, path: path.into(), settings: parking_lot::Mutex::new(settings) }
    }

    #[inline]
    pub(crate) fn id(&self) -> QueueId {
        self.id
    }

    pub(super) fn parent(&self) -> QueueId {
        self.parent.as_ref().map_or(CLUSTER, |parent| parent.id)
    }

    /// The queues above it, from its parent to the cluster.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.parent.as_deref(), |queue| queue.parent.as_deref())
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.id == CLUSTER
    }

    pub(crate) fn path(&self) -> &Arc<str> {
        &self.path
    }

    /// Exactly what the scheduler has set.
    pub(crate) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.lock())
    }

    pub(crate) fn change_settings<R>(&self, change: impl FnOnce(&mut Settings) -> R) -> R {
        change(Arc::make_mut(&mut self.settings.lock()))
    }

    pub(super) fn replace_settings(&self, settings: Arc<Settings>) {
        *self.settings.lock() = settings;
    }
}
