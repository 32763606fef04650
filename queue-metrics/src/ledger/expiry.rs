//! Finds the users who have held nothing for a while, at a cost that follows the writes.
//!
//! Each user waits in one of two ways. One who held nothing at the last look waits for the earliest time at which
//! they could expire. One who held something has that cell watched, and waits for it to empty, and from then on for
//! that time too. So however often a user writes, their cells are gone through at most once in each period of expiry.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;
use metrics2::OVERFLOW;

use super::book::{Book, CellId};
use super::info::QueueId;
use super::presence::ExpiryRules;
use super::tree::Tree;
use crate::spare_room::SpareRoom;
use crate::sync::MutexGuard;

pub(super) struct Expiry {
    rules: Arc<ExpiryRules>,
    users: HashMap<Arc<str>, Whereabouts>,
    due: BinaryHeap<Reverse<(SystemTime, Arc<str>)>>,
}

struct Whereabouts {
    cells: BTreeSet<(QueueId, CellId)>,
    /// Their last write to a queue that has been removed since.
    written_elsewhere: SystemTime,
}

/// What a look at a user found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Holding,
    Idle,
    /// Their cells have been removed.
    Expired,
}

impl Expiry {
    pub(super) fn new(rules: ExpiryRules) -> Self {
        Self { rules: Arc::new(rules), users: HashMap::default(), due: BinaryHeap::new() }
    }

    pub(super) fn rules(&self) -> &Arc<ExpiryRules> {
        &self.rules
    }

    pub(super) fn note_cell(&mut self, user: &Arc<str>, queue: QueueId, cell: CellId) {
        let whereabouts = self.users.entry(Arc::clone(user)).or_insert_with(|| {
            self.due.push(Reverse((SystemTime::UNIX_EPOCH, Arc::clone(user))));
            Whereabouts { cells: BTreeSet::new(), written_elsewhere: SystemTime::UNIX_EPOCH }
        });
        whereabouts.cells.insert((queue, cell));
    }

    /// Forgets the cells of a book that has been replaced.
    pub(super) fn forget_book(&mut self, queue: QueueId, book: &Book) {
        for (user, cell) in book.user_cells() {
            if let Some(whereabouts) = self.users.get_mut(user)
                && let Some((written, is_watched)) = book.last_state(cell)
            {
                whereabouts.cells.remove(&(queue, cell));
                whereabouts.written_elsewhere = whereabouts.written_elsewhere.max(written);
                if is_watched {
                    self.rules.woken.lock().push((Arc::clone(user), written));
                }
            }
        }
    }

    /// Looks at one user who is due by `now`.
    pub(super) fn look_at_next(&mut self, now: SystemTime, tree: &Tree) -> Option<(Arc<str>, Verdict)> {
        for (user, written) in self.rules.woken.lock().drain(..) {
            // Names leave the overflow as soon as that holds nothing, so its look cannot wait.
            let due = if *user == *OVERFLOW {
                Some(SystemTime::UNIX_EPOCH)
            } else {
                written.checked_add(self.rules.idle)
            };
            self.due.extend(due.map(|due| Reverse((due, user))));
        }
        if self.due.peek()?.0.0 > now {
            return None;
        }
        let Reverse((_, user)) = self.due.pop()?;
        let verdict = self.look_at(&user, now, tree);
        Some((user, verdict))
    }

    fn look_at(&mut self, user: &Arc<str>, now: SystemTime, tree: &Tree) -> Verdict {
        let Whereabouts { cells, written_elsewhere } = &self.users[user];
        let mut idle_since = *written_elsewhere;
        // Every book stays locked, so that no write comes between the look and the removal.
        let mut books: Vec<(QueueId, MutexGuard<'_, Book>)> = Vec::new();
        for &(queue, cell) in cells {
            if books.last().is_none_or(|(last, _)| *last != queue) {
                books.push((queue, tree.node(queue).book()));
            }
            match books.last_mut().and_then(|(_, book)| book.idle_since_or_watch(cell)) {
                Some(written) => idle_since = idle_since.max(written),
                None => return Verdict::Holding,
            }
        }
        match idle_since.checked_add(self.rules.idle) {
            Some(due) if due <= now => {}
            Some(due) => {
                self.due.push(Reverse((due, Arc::clone(user))));
                return Verdict::Idle;
            }
            // No clock reaches that time.
            None => return Verdict::Idle,
        }
        for (queue, mut book) in books {
            for &(_, cell) in cells.range((queue, CellId::QUEUE)..(queue + 1, CellId::QUEUE)) {
                book.remove_cell(cell);
            }
        }
        self.users.remove(user);
        self.users.free_spare_room();
        Verdict::Expired
    }
}
