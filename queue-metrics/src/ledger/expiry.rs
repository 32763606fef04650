//! Finds the users who have held nothing for a while, at a cost that follows the writes.
//!
//! Each user waits in one of two ways. One who held nothing at the last look waits for the earliest time at which
//! they could expire. One who held something has that cell watched, and waits for it to empty, and from then on for
//! that time too. So however often a user writes, their cells are gone through at most once in each period of expiry.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use metrics2::OVERFLOW;
use parking_lot::Mutex;

use super::queue::QueueId;
use super::queue_changes::{CellId, QueueChanges};
use super::tree::Tree;
use crate::figures::{Figures, Shift};
use crate::model::{Containers, Moment, MutexGuard, Sign, SpareRoom, TreeClock};

pub(super) struct Expiry {
    rules: Arc<ExpiryRules>,
    users: HashMap<Arc<str>, UserCells>,
    due: BinaryHeap<Reverse<(Moment, Arc<str>)>>,
}

struct UserCells {
    cells: BTreeSet<(QueueId, CellId)>,
    /// Their last write to a queue that has been removed since.
    written_elsewhere: Moment,
}

/// What a look at a user found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UserStatus {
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
        let user_cells = self.users.entry(Arc::clone(user)).or_insert_with(|| {
            self.due.push(Reverse((Moment::EARLIEST, Arc::clone(user))));
            UserCells { cells: BTreeSet::new(), written_elsewhere: Moment::EARLIEST }
        });
        user_cells.cells.insert((queue, cell));
    }

    /// Forgets the cells of changes that have been replaced.
    pub(super) fn forget_changes(&mut self, queue: QueueId, changes: &QueueChanges) {
        for (user, cell) in changes.user_cells() {
            if let Some(user_cells) = self.users.get_mut(user)
                && let Some((written, is_watched)) = changes.last_state(cell)
            {
                user_cells.cells.remove(&(queue, cell));
                user_cells.written_elsewhere = user_cells.written_elsewhere.max(written);
                if is_watched {
                    self.rules.woken.lock().push((Arc::clone(user), written));
                }
            }
        }
    }

    /// Looks at one user who is due by `now`.
    pub(super) fn look_at_next(&mut self, now: Moment, tree: &Tree) -> Option<(Arc<str>, UserStatus)> {
        for (user, written) in self.rules.woken.lock().drain(..) {
            // Names leave the overflow as soon as that holds nothing, so its look cannot wait.
            let due = if *user == *OVERFLOW { Moment::EARLIEST } else { written.plus(self.rules.idle) };
            self.due.push(Reverse((due, user)));
        }
        if self.due.peek()?.0.0 > now {
            return None;
        }
        let Reverse((_, user)) = self.due.pop()?;
        let status = self.look_at(&user, now, tree);
        Some((user, status))
    }

    fn look_at(&mut self, user: &Arc<str>, now: Moment, tree: &Tree) -> UserStatus {
        let UserCells { cells, written_elsewhere } = &self.users[user];
        let mut idle_since = *written_elsewhere;
        // Every queue stays locked, so that no write comes between the look and the removal.
        let mut queues: Vec<(QueueId, MutexGuard<'_, QueueChanges>)> = Vec::new();
        for &(queue, cell) in cells {
            if queues.last().is_none_or(|(last, _)| *last != queue) {
                queues.push((queue, tree.node(queue).changes()));
            }
            match queues.last_mut().and_then(|(_, changes)| changes.idle_since_or_watch(cell)) {
                Some(written) => idle_since = idle_since.max(written),
                None => return UserStatus::Holding,
            }
        }
        let due = idle_since.plus(self.rules.idle);
        if due > now {
            self.due.push(Reverse((due, Arc::clone(user))));
            return UserStatus::Idle;
        }
        for (queue, mut changes) in queues {
            for &(_, cell) in cells.range((queue, CellId::QUEUE)..(queue + 1, CellId::QUEUE)) {
                changes.remove_cell(cell);
            }
        }
        self.users.remove(user);
        self.users.free_spare_room();
        UserStatus::Expired
    }
}

/// What all queues and the list of users share.
pub(super) struct ExpiryRules {
    pub(super) clock: Arc<TreeClock>,
    pub(super) idle: Duration,
    /// The users whose watched cell has come to hold nothing, with when. No other lock is taken under this one.
    pub(super) woken: Mutex<Vec<(Arc<str>, Moment)>>,
}

pub(super) struct IdleTracker {
    rules: Arc<ExpiryRules>,
    /// The time of the write in hand.
    now: Moment,
    /// `None` for a queue's own cell.
    by_cell: Vec<Option<CellActivity>>,
}

/// One user in one cell.
struct CellActivity {
    user: Arc<str>,
    held: Figures,
    /// Running attempts that began here. The queue comes back to this cell when they end, whoever ends them.
    starts: i64,
    written: Moment,
    is_watched: bool,
}

impl IdleTracker {
    pub(super) fn new(rules: &Arc<ExpiryRules>) -> Self {
        Self { rules: Arc::clone(rules), now: Moment::EARLIEST, by_cell: Vec::new() }
    }

    pub(super) fn begin_write(&mut self) {
        self.now = self.rules.clock.now();
    }

    /// Whether the cell has been left for so long that its user may have expired.
    pub(super) fn is_stale(&self, cell: u32) -> bool {
        self.activity(cell).is_some_and(|activity| self.now.since(activity.written) >= self.rules.idle)
    }

    pub(super) fn add(&mut self, cell: u32, user: Arc<str>) {
        if self.by_cell.len() <= cell as usize {
            self.by_cell.resize_with(cell as usize + 1, || None);
        }
        self.by_cell[cell as usize] = Some(CellActivity {
            user,
            held: Figures::default(),
            starts: 0,
            written: self.now,
            is_watched: false,
        });
    }

    pub(super) fn remove(&mut self, cell: u32) {
        self.by_cell[cell as usize] = None;
    }

    #[inline(never)]
    pub(super) fn apply(&mut self, cell: u32, change: impl FnOnce(&mut Figures)) {
        self.write(cell, |activity| change(&mut activity.held));
    }

    #[inline(never)]
    pub(super) fn shift(&mut self, cell: u32, containers: &Containers, shift: Shift) {
        self.write(cell, |activity| activity.held.usage.shift(containers, shift));
    }

    pub(super) fn shift_starts(&mut self, cell: u32, sign: Sign) {
        self.write(cell, |activity| activity.starts += sign.step());
    }

    fn write(&mut self, cell: u32, change: impl FnOnce(&mut CellActivity)) {
        let Some(Some(activity)) = self.by_cell.get_mut(cell as usize) else { return };
        change(activity);
        activity.written = self.now;
        if activity.is_watched && activity.holds_nothing() {
            activity.is_watched = false;
            self.rules.woken.lock().push((Arc::clone(&activity.user), self.now));
        }
    }

    /// When the cell was last written. `None` if it holds something, and then it wakes its user when that ends.
    pub(super) fn idle_since_or_watch(&mut self, cell: u32) -> Option<Moment> {
        let activity = self.by_cell[cell as usize].as_mut()?;
        activity.is_watched = !activity.holds_nothing();
        (!activity.is_watched).then_some(activity.written)
    }

    /// When the cell was last written, and whether it is watched.
    pub(super) fn last_state(&self, cell: u32) -> Option<(Moment, bool)> {
        self.activity(cell).map(|activity| (activity.written, activity.is_watched))
    }

    fn activity(&self, cell: u32) -> Option<&CellActivity> {
        self.by_cell.get(cell as usize)?.as_ref()
    }
}

impl CellActivity {
    fn holds_nothing(&self) -> bool {
        self.starts == 0 && self.held.holds_nothing()
    }
}
