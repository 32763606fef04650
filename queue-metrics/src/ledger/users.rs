//! The users that are kept apart, up to a cap for the whole tree.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use metrics2::OVERFLOW;

use super::{CellId, QueueId};

pub(super) struct Users {
    cap: usize,
    /// Where each user has cells. The overflow user is among them, and does not count toward the cap.
    cells: HashMap<Arc<str>, Vec<(QueueId, CellId)>>,
    /// Whether the overflow user may hold something. The names counted under it are not stored, so meanwhile no new
    /// name is admitted: it might be one of them, and its release would land in another cell than its allocation.
    overflowing: bool,
    /// Users who have expired meanwhile. They keep their places, or on their return they too would overflow.
    expected_back: HashSet<Arc<str>>,
}

impl Users {
    pub(super) fn new(cap: usize) -> Self {
        Self { cap, cells: HashMap::default(), overflowing: false, expected_back: HashSet::default() }
    }

    /// The name that `user` counts under.
    pub(super) fn admit(&mut self, user: &str) -> Arc<str> {
        if let Some((known, _)) = self.cells.get_key_value(user) {
            return Arc::clone(known);
        }
        if let Some(returned) = self.expected_back.take(user) {
            return returned;
        }
        self.overflowing |= self.cells.len() - usize::from(self.cells.contains_key(OVERFLOW)) >= self.cap;
        match (self.overflowing, self.cells.get_key_value(OVERFLOW)) {
            (true, Some((overflow, _))) => Arc::clone(overflow),
            (true, None) => OVERFLOW.into(),
            (false, _) => user.into(),
        }
    }

    pub(super) fn note_cell(&mut self, user: &Arc<str>, queue: QueueId, cell: CellId) {
        self.cells.entry(Arc::clone(user)).or_default().push((queue, cell));
    }

    pub(super) fn cells(&self, user: &str) -> &[(QueueId, CellId)] {
        self.cells.get(user).map_or(&[], |cells| cells)
    }

    pub(super) fn forget_queue(&mut self, user: &str, queue: QueueId) {
        if let Some(cells) = self.cells.get_mut(user) {
            cells.retain(|&(own, _)| own != queue);
        }
    }

    pub(super) fn forget(&mut self, user: &str) {
        if let Some((name, _)) = self.cells.remove_entry(user)
            && self.overflowing
            && user != OVERFLOW
        {
            self.expected_back.insert(name);
        }
    }

    /// The overflow user holds nothing, so free places can be given out again.
    pub(super) fn end_overflow(&mut self) {
        self.overflowing = false;
        self.expected_back.clear();
    }
}
