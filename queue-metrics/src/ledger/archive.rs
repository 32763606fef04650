//! Every queue's and every user's own shares, as of the last collection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use super::book::{Change, Changes};
use super::gate::SwappedBook;
use super::own::{OwnList, Place};
use super::{CLUSTER, QueueId, QueueInfo};
use crate::figures::{Activity, Figures};
use crate::resource_types::ResourceTypes;

pub(super) struct Archive {
    pub(super) queues: HashMap<QueueId, QueueFile>,
    pub(super) users: BTreeMap<Arc<str>, UserFile>,
    /// Each queue's emptied changes, for the next swap.
    pub(super) spares: HashMap<QueueId, Changes>,
    /// Whether a share has been below zero since that was last ruled out.
    suspect: bool,
}

pub(super) struct QueueFile {
    pub(super) info: Arc<QueueInfo>,
    pub(super) live: bool,
    /// By path. Removed ones too.
    pub(super) children: BTreeMap<Arc<str>, QueueId>,
    /// Summed over users, so that nothing is lost when a user expires.
    pub(super) shares: OwnList,
    /// The apps that ended here before the queue was last removed.
    pub(super) ended_before: EndedApps,
}

#[derive(Default)]
pub(super) struct UserFile {
    pub(super) shares: OwnList,
    /// When a collection first found the user holding nothing.
    pub(super) idle_since: Option<SystemTime>,
}

/// Ended apps as YuniKorn counts them: a killed app has failed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EndedApps {
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    pub(crate) rejected: u64,
}

impl EndedApps {
    pub(crate) fn plus(self, figures: &Figures) -> Self {
        let Activity { apps, rejected, .. } = figures.activity();
        Self {
            completed: self.completed + apps.completed,
            failed: self.failed + apps.failed + apps.killed,
            rejected: self.rejected + rejected,
        }
    }
}

impl QueueFile {
    fn new(info: Arc<QueueInfo>) -> Self {
        Self {
            info,
            live: true,
            children: BTreeMap::new(),
            shares: OwnList::default(),
            ended_before: EndedApps::default(),
        }
    }
}

impl Archive {
    pub(super) fn new(cluster: Arc<QueueInfo>) -> Self {
        let queues: HashMap<QueueId, QueueFile> = [(CLUSTER, QueueFile::new(cluster))].into_iter().collect();
        Self { queues, users: BTreeMap::new(), spares: HashMap::default(), suspect: false }
    }

    pub(super) fn absorb(&mut self, changed: Vec<SwappedBook>, types: &ResourceTypes) {
        for SwappedBook { info, live, mut changes } in changed {
            let queue = info.id;
            // A parent is listed before its first child, so it has a file by now.
            if !self.queues.contains_key(&queue)
                && let Some(parent) = self.queues.get_mut(&info.parent)
            {
                parent.children.insert(Arc::clone(&info.path), queue);
            }
            let file = self.queues.entry(queue).or_insert_with(|| QueueFile::new(info));
            file.live = live;

            changes.drain(|partition, user, Change { figures, starts, .. }| {
                for resource in figures.resources() {
                    types.declare(resource);
                }
                let place = Place { queue, partition: Arc::clone(partition), inherited: false };
                let mut share = file.shares.add(&place, figures, starts);
                if let Some(user) = user {
                    self.suspect |= share.figures.is_below_zero();
                    let user = self.users.entry(user).or_default();
                    user.idle_since = None;
                    share = user.shares.add(&place, figures, starts);
                }
                share.figures.add_local(figures);
                self.suspect |= share.figures.is_below_zero();
            });
            self.spares.insert(queue, changes);
        }
    }

    pub(super) fn has_figure_below_zero(&mut self) -> bool {
        if self.suspect {
            let all = self
                .queues
                .values()
                .map(|file| &file.shares)
                .chain(self.users.values().map(|file| &file.shares));
            self.suspect = all.flat_map(OwnList::iter).any(|share| share.figures.is_below_zero());
        }
        self.suspect
    }

    /// Empties a removed queue. What it has counted goes to `heir`, so that no ancestor's counter falls.
    pub(super) fn retire(&mut self, queue: QueueId, heir: QueueId) {
        self.spares.remove(&queue);
        let Some(file) = self.queues.get_mut(&queue) else { return };
        file.live = false;
        let shares = file.shares.take(queue);
        if shares.is_empty() {
            return;
        }
        let own = shares.iter().filter(|share| !share.place.inherited);
        file.ended_before = own.fold(file.ended_before, |ended, share| ended.plus(&share.figures));
        if let Some(file) = self.queues.get_mut(&heir) {
            file.shares.inherit(heir, shares);
        }
        for user in self.users.values_mut() {
            let shares = user.shares.take(queue);
            user.shares.inherit(heir, shares);
        }
    }

    /// Drops a retired queue.
    pub(super) fn forget(&mut self, queue: QueueId) {
        if let Some(file) = self.queues.remove(&queue)
            && let Some(parent) = self.queues.get_mut(&file.info.parent)
        {
            parent.children.remove(&file.info.path);
        }
    }
}
