use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::Id;
use crate::model::SpareRoom;
use crate::tables::REMEMBERED_APPS;

const MAX_ORPHANS: usize = 100_000;

/// The containers that the remembered apps still had when they ended.
///
/// A later line about one need not name its app. Without this it would pass for a first line, and be refused.
#[derive(Default)]
pub(super) struct EndedContainers {
    /// Each with the number of apps that had ended before its own.
    by_age: VecDeque<(usize, Id)>,
    newest: HashMap<Id, usize>,
    ends: usize,
}

impl EndedContainers {
    /// For each app that ends, also one without containers.
    pub(super) fn add(&mut self, containers: impl IntoIterator<Item = Id>) {
        for id in containers {
            self.newest.insert(Arc::clone(&id), self.ends);
            self.by_age.push_back((self.ends, id));
        }
        self.ends += 1;
        while let Some((end, id)) = self.by_age.front()
            && (self.ends - end > REMEMBERED_APPS || self.by_age.len() > MAX_ORPHANS)
        {
            if self.newest.get(id) == Some(end) {
                self.newest.remove(id);
            }
            self.by_age.pop_front();
        }
        self.newest.free_spare_room();
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.newest.contains_key(id)
    }
}
