//! What a queue is, apart from its figures.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::figures::Settings;

/// A queue's place in the gate's and the archive's tables. It is reused once a removed queue is forgotten.
pub(crate) type QueueId = usize;

/// Stands above the top queues. What rolls up to it is a partition's own source.
pub(crate) const CLUSTER: QueueId = 0;

/// The part of a queue that handles, the archive and reports all hold.
pub(crate) struct QueueInfo {
    id: QueueId,
    /// `None` for the cluster.
    parent: Option<Arc<QueueInfo>>,
    path: Arc<str>,
    /// Copied at a write, so that a report can keep them as they were.
    settings: Mutex<Arc<Settings>>,
}

impl QueueInfo {
    pub(super) fn new(
        id: QueueId,
        parent: Option<Arc<QueueInfo>>,
        path: &str,
        settings: Arc<Settings>,
    ) -> Self {
        Self { id, parent, path: path.into(), settings: Mutex::new(settings) }
    }

    #[inline]
    pub(super) fn id(&self) -> QueueId {
        self.id
    }

    pub(super) fn parent(&self) -> QueueId {
        self.parent.as_ref().map_or(CLUSTER, |parent| parent.id)
    }

    /// `None` for a top queue.
    pub(super) fn parent_queue(&self) -> Option<&Self> {
        self.parent.as_deref().filter(|parent| !parent.is_cluster())
    }

    pub(crate) fn is_cluster(&self) -> bool {
        self.id == CLUSTER
    }

    pub(crate) fn path(&self) -> &Arc<str> {
        &self.path
    }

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
