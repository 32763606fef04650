//! Forgets users who have held nothing for a while.

use std::sync::Arc;
use std::time::Duration;

use metrics2::OVERFLOW;

use super::archive::Archive;
use super::gate::Gate;
use super::sync::MutexGuard;
use super::{Book, CellId, Ledger, QueueId};

/// A locked book with one user's cells in it.
type Cells<'a> = (MutexGuard<'a, Book>, Vec<CellId>);

impl Ledger {
    /// `archive` must be current. The gate is taken for one user at a time, so that writers wait only briefly.
    pub(super) fn expire_users(&self, archive: &mut Archive, expiry: Duration) {
        let now = self.options.clock.now();
        let mut due = Vec::new();
        for (user, file) in &mut archive.users {
            match file.idle_since {
                Some(since) if now.duration_since(since).is_ok_and(|idle| idle >= expiry) => {
                    due.push(Arc::clone(user))
                }
                None if file.shares.hold_nothing() => file.idle_since = Some(now),
                _ => {}
            }
        }
        if archive.users.get(OVERFLOW).is_some_and(|overflow| overflow.idle_since.is_some()) {
            let mut gate = self.gate.lock();
            if lock_if_untouched(&gate, OVERFLOW).is_some() {
                gate.users.end_overflow();
            }
        }
        if due.is_empty() {
            return;
        }
        for user in due.iter().filter(|user| remove_if_untouched(&mut self.gate.lock(), user)) {
            archive.users.remove(user);
        }
        for file in archive.queues.values() {
            file.info
                .last_reads
                .lock()
                .retain(|[user, _], _| user.as_ref().is_none_or(|it| archive.users.contains_key(it)));
        }
    }
}

fn remove_if_untouched(gate: &mut Gate, user: &str) -> bool {
    let Some(books) = lock_if_untouched(gate, user) else {
        return false;
    };
    for (mut book, cells) in books {
        for cell in cells {
            book.remove_cell(cell);
        }
    }
    gate.users.forget(user);
    true
}

/// All the books of `user`, unless one has a change of theirs that the archive has not seen.
fn lock_if_untouched<'a>(gate: &'a Gate, user: &str) -> Option<Vec<Cells<'a>>> {
    let mut places = gate.users.cells(user).to_vec();
    places.sort_unstable_by_key(|&(queue, _)| queue);
    let lock = |in_queue: &[(QueueId, CellId)]| {
        let book = gate.node(in_queue[0].0).book.lock();
        let cells: Vec<CellId> = in_queue.iter().map(|&(_, cell)| cell).collect();
        (!cells.iter().any(|&cell| book.is_touched(cell))).then_some((book, cells))
    };
    places.chunk_by(|left, right| left.0 == right.0).map(lock).collect()
}
