//! Removes queues.
//!
//! A removed queue keeps its node, out of sight. What a handle still writes there rolls up to the parent, and making
//! the path again brings the same node back. The oldest removed queues are forgotten, once no handle can reach them.

use std::sync::Arc;

use super::gate::{Gate, Queue, Totals};
use super::{Book, Ledger, QueueId};
use crate::figures::Figures;
use crate::{Error, InUse};

/// How many removed queues are remembered, apart from those that are still in use.
const REMEMBERED_QUEUES: usize = 1000;

impl Ledger {
    pub(crate) fn remove_queue(&self, path: &str) -> Result<(), Error> {
        let mut archive = self.current_archive();
        let mut gate = self.gate.lock();
        let queue = gate.find(path).ok_or_else(|| Error::NoSuchQueue(path.to_owned()))?;
        // After a fold no book is listed for totals, so nobody can write until the gate is released.
        gate.fold_totals();
        if let Some(reason) = gate.in_use(queue) {
            return Err(Error::QueueInUse { path: path.to_owned(), reason });
        }
        gate.queues[queue].live = false;
        gate.removed.push_back(queue);

        // Its removed children may have been written to since, and that must not show if it is made again.
        let heir = gate.totals[queue].parent;
        let mut retired: Vec<(QueueId, QueueId)> =
            gate.subtree(queue).into_iter().map(|queue| (queue, heir)).collect();
        let forgotten = gate.oldest_to_forget(queue);
        if let Some(oldest) = forgotten.filter(|oldest| retired.iter().all(|(queue, _)| queue != oldest)) {
            retired.push((oldest, gate.totals[oldest].parent));
        }

        for &(queue, _) in &retired {
            let node = Arc::clone(gate.node(queue));
            // It stays on the list for the fold below, but must look unlisted to writers meanwhile.
            let mut book = gate.enter(&node);
            book.withdraw_preempting();
            book.listed_for_totals = false;
        }
        gate.fold_totals();
        let changed = gate.swap_changes(&mut archive.spares);
        for &(queue, _) in &retired {
            gate.reset(queue);
        }
        if let Some(oldest) = forgotten {
            gate.forget(oldest);
        }
        drop(gate);

        archive.absorb(changed, &self.types);
        for (queue, heir) in retired {
            archive.retire(queue, heir);
        }
        if let Some(oldest) = forgotten {
            archive.forget(oldest);
        }
        Ok(())
    }
}

impl Gate {
    /// The totals must be folded.
    fn in_use(&self, queue: QueueId) -> Option<InUse> {
        let totals = &self.totals[queue];
        // These do not roll up, and a removed child may have been written to since.
        let subtree = self.subtree(queue);
        let local = || subtree.iter().map(|&queue| self.totals[queue].default.local());
        if self.queues[queue].children.iter().any(|&child| self.queues[child].live) {
            Some(InUse::Children)
        } else if has_apps(&totals.default) || local().any(|it| it.new_apps != 0 || it.active_users != 0) {
            Some(InUse::Apps)
        } else if totals.partitions().any(|figures| !figures.usage.holds_nothing())
            || local().any(|it| !it.am_used.is_zero())
        {
            Some(InUse::Resources)
        } else {
            None
        }
    }

    fn subtree(&self, top: QueueId) -> Vec<QueueId> {
        let mut queues = vec![top];
        let mut next = 0;
        while let Some(&queue) = queues.get(next) {
            queues.extend(&self.queues[queue].children);
            next += 1;
        }
        queues
    }

    /// Past the limit, the oldest removed queue that has no children, no handle and no holdings.
    fn oldest_to_forget(&self, just_removed: QueueId) -> Option<QueueId> {
        let is_unused = |&id: &QueueId| {
            let Queue { node, children, .. } = &self.queues[id];
            id != just_removed
                && children.is_empty()
                && Arc::strong_count(node) == 1
                && self.in_use(id).is_none()
        };
        (self.removed.len() > REMEMBERED_QUEUES).then(|| self.removed.iter().copied().find(is_unused))?
    }

    /// Makes a queue start from nothing. Its book must have been read.
    fn reset(&mut self, queue: QueueId) {
        let node = &self.queues[queue].node;
        let old: Book = std::mem::replace(&mut node.book.lock(), Book::new(queue, self.tracks_users));
        for user in old.user_names() {
            self.users.forget_queue(user, queue);
        }
        *node.info.settings.lock() = Default::default();
        node.info.last_reads.lock().clear();
        self.totals[queue] = Totals { parent: node.info.parent, ..Totals::default() };
    }

    fn forget(&mut self, queue: QueueId) {
        let Queue { node, .. } = self.queues.remove(queue);
        self.by_path.remove(&node.info.path);
        self.queues[node.info.parent].children.remove(&queue);
        self.removed.retain(|&removed| removed != queue);
    }
}

fn has_apps(figures: &Figures) -> bool {
    let activity = figures.activity();
    [activity.apps.pending, activity.apps.running, activity.active_applications, activity.tracked] != [0; 4]
}
