//! Finds the shares that have held nothing for a while, at a cost that follows the writes.
//!
//! A share is one user's cells in one queue, and a user expires with their last one. Each share waits in one of two
//! ways. One that held nothing at the last look waits for the earliest time at which it could expire. One that held
//! something has that cell watched, and waits for it to empty, and from then on for that time too. So however often a
//! user writes, a share is looked at no more than once in each period of expiry.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use metrics2::OVERFLOW;
use parking_lot::Mutex;

use super::queue::{QueueId, QueueInfo, QueueNode};
use super::queue_changes::{CellId, QueueChanges};
use super::stored::OwnList;
use super::tree::Tree;
use crate::figures::{Figures, Shift};
use crate::model::{Containers, Moment, Sign, SpareRoom, TreeClock};

pub(super) struct Expiry {
    rules: Arc<ExpiryRules>,
    /// Each queue in or below which a user has a share.
    users: HashMap<Arc<str>, HashMap<QueueId, UserInQueue>>,
    due: BTreeSet<(Moment, Share)>,
    handovers: Handovers,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Share {
    pub(super) user: Arc<str>,
    pub(super) queue: QueueId,
}

#[derive(Default)]
struct UserInQueue {
    /// Those of their share in this very queue, if they have one.
    cells: Vec<CellId>,
    /// When that share is looked at next. `None` while it is watched.
    due: Option<Moment>,
    /// In this queue and below it.
    shares: usize,
}

/// What a look at a share found out about its user.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UserStatus {
    Stays,
    /// It is the overflow user, who stays and holds nothing in any queue.
    EmptyOverflow,
    /// Their last share has been removed.
    Expired,
}

impl Expiry {
    pub(super) fn new(rules: ExpiryRules) -> Self {
        Self {
            rules: Arc::new(rules),
            users: HashMap::default(),
            due: BTreeSet::new(),
            handovers: Handovers::default(),
        }
    }

    pub(super) fn rules(&self) -> &Arc<ExpiryRules> {
        &self.rules
    }

    pub(super) fn note_cell(&mut self, user: &Arc<str>, queue: &QueueInfo, cell: CellId) {
        let queues = self.users.entry(Arc::clone(user)).or_default();
        let cells = &mut queues.entry(queue.id()).or_default().cells;
        cells.push(cell);
        if cells.len() == 1 {
            for queue in lineage(queue) {
                queues.entry(queue).or_default().shares += 1;
            }
            self.schedule(Share { user: Arc::clone(user), queue: queue.id() }, Some(Moment::EARLIEST));
        }
    }

    /// Gives the shares in the old `changes` of a removed queue to its heir, where their figures go too.
    pub(super) fn follow_removal(&mut self, queue: &QueueInfo, changes: &QueueChanges, heir: &QueueNode) {
        let mut heirs_changes = heir.changes();
        for (user, cell) in changes.user_cells() {
            let share = Share { user: Arc::clone(user), queue: heir.info().id() };
            if let Some(new) = changes.last_write(cell).and_then(|at| heirs_changes.keep_share(share, at)) {
                self.note_cell(user, heir.info(), new);
            }
            self.close(&Share { user: Arc::clone(user), queue: queue.id() }, queue);
        }
    }

    /// Called at each swap.
    pub(super) fn take_handovers(&mut self) -> Handovers {
        std::mem::take(&mut self.handovers)
    }

    /// Looks at one share that is due by `now`.
    pub(super) fn look_at_next(&mut self, now: Moment, tree: &Tree) -> Option<(Arc<str>, UserStatus)> {
        let woken = std::mem::take(&mut *self.rules.woken.lock());
        for (share, written) in woken {
            // Names leave the overflow as soon as that holds nothing, so its look cannot wait.
            let due = if *share.user == *OVERFLOW { Moment::EARLIEST } else { written.plus(self.rules.idle) };
            self.schedule(share, Some(due));
        }
        let (_, share) = self.due.first().filter(|(due, _)| *due <= now)?.clone();
        self.look_at(&share, now, tree.node(share.queue));
        let status = match self.users.get(&share.user) {
            None => UserStatus::Expired,
            Some(queues) if *share.user == *OVERFLOW && holds_nothing(queues, tree) => {
                UserStatus::EmptyOverflow
            }
            Some(_) => UserStatus::Stays,
        };
        Some((share.user, status))
    }

    fn look_at(&mut self, share: &Share, now: Moment, queue: &QueueNode) {
        // The queue stays locked, so that no write comes between the look and the removal.
        let mut changes = queue.changes();
        let cells = &self.users[&share.user][&share.queue].cells;
        let idle_since = cells
            .iter()
            .try_fold(Moment::EARLIEST, |last, &cell| Some(last.max(changes.idle_since_or_watch(cell)?)));
        let due = idle_since.map(|since| since.plus(self.rules.idle));
        if due.is_none_or(|due| due > now) {
            return self.schedule(share.clone(), due);
        }
        let mut unstored = OwnList::default();
        for &cell in cells {
            changes.remove_cell(cell, &mut unstored);
        }
        drop(changes);

        self.close(share, queue.info());
        let heir = self
            .users
            .get(&share.user)
            .and_then(|queues| lineage(queue.info()).find(|it| queues.contains_key(it)));
        match heir {
            Some(heir) => {
                self.handovers.entry(Arc::clone(&share.user)).or_default().add(queue.info(), heir, unstored)
            }
            None => _ = self.handovers.remove(&share.user),
        }
    }

    /// Replaces the time of the next look at a share, if that still exists.
    fn schedule(&mut self, share: Share, due: Option<Moment>) {
        let found = self.users.get_mut(&share.user).and_then(|queues| queues.get_mut(&share.queue));
        let Some(in_queue) = found.filter(|in_queue| !in_queue.cells.is_empty()) else { return };
        if let Some(before) = std::mem::replace(&mut in_queue.due, due) {
            self.due.remove(&(before, share.clone()));
        }
        self.due.extend(due.map(|due| (due, share)));
    }

    /// Forgets a share, if it still exists, and its user with their last one.
    fn close(&mut self, share: &Share, queue: &QueueInfo) {
        self.schedule(share.clone(), None);
        let Some(queues) = self.users.get_mut(&share.user) else { return };
        if queues.get_mut(&share.queue).is_none_or(|in_queue| std::mem::take(&mut in_queue.cells).is_empty())
        {
            return;
        }
        for queue in lineage(queue) {
            let shares = &mut queues.entry(queue).or_default().shares;
            *shares -= 1;
            if *shares == 0 {
                queues.remove(&queue);
            }
        }
        queues.free_spare_room();
        if queues.is_empty() {
            self.users.remove(&share.user);
            self.users.free_spare_room();
        }
    }
}

/// A queue, and then each above it up to the cluster.
fn lineage(queue: &QueueInfo) -> impl Iterator<Item = QueueId> {
    std::iter::once(queue).chain(queue.ancestors()).map(QueueInfo::id)
}

fn holds_nothing(queues: &HashMap<QueueId, UserInQueue>, tree: &Tree) -> bool {
    queues
        .iter()
        .all(|(&queue, in_queue)| in_queue.cells.iter().all(|&cell| tree.node(queue).changes().is_idle(cell)))
}

/// By user.
pub(super) type Handovers = HashMap<Arc<str>, Handover>;

/// Where the figures of a user's expired shares are to go at the next swap: each to the nearest queue in or below which
/// the user still has a share, so that no counter falls in a source that stays.
///
/// Expiries are merged as they come. So this does not grow while nobody reads, and the result is the same if they do.
#[derive(Default)]
pub(super) struct Handover {
    pub(super) by_heir: HashMap<QueueId, Inheritance>,
    /// The queues whose stored figures have an heir.
    vacated: HashSet<QueueId>,
}

#[derive(Default)]
pub(super) struct Inheritance {
    /// The queues whose stored figures it is to take.
    pub(super) stored_at: Vec<QueueId>,
    /// What the shares had counted since the last swap.
    pub(super) unstored: OwnList,
}

impl Handover {
    /// The share in `queue` has expired. `heir` is that queue or one above it.
    fn add(&mut self, queue: &QueueInfo, heir: QueueId, unstored: OwnList) {
        let mut inheritance = self.by_heir.remove(&heir).unwrap_or_default();
        inheritance.unstored.inherit(&unstored);
        for left in lineage(queue).take_while(|&left| left != heir).chain([queue.id()]) {
            if self.vacated.insert(left) {
                inheritance.stored_at.push(left);
            }
            if let Some(earlier) = self.by_heir.remove(&left) {
                inheritance.stored_at.extend(earlier.stored_at);
                inheritance.unstored.inherit(&earlier.unstored);
            }
        }
        self.by_heir.insert(heir, inheritance);
    }
}

/// What all queues and the list of users share.
pub(super) struct ExpiryRules {
    pub(super) clock: Arc<TreeClock>,
    pub(super) idle: Duration,
    /// The shares whose watched cell has come to hold nothing, with when. No other lock is taken under this one.
    pub(super) woken: Mutex<Vec<(Share, Moment)>>,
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
    share: Share,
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

    /// Whether the cell has been left for so long that its share may have expired.
    pub(super) fn is_stale(&self, cell: u32) -> bool {
        self.activity(cell).is_some_and(|activity| self.now.since(activity.written) >= self.rules.idle)
    }

    pub(super) fn add(&mut self, cell: u32, share: Share) {
        if self.by_cell.len() <= cell as usize {
            self.by_cell.resize_with(cell as usize + 1, || None);
        }
        self.by_cell[cell as usize] = Some(CellActivity {
            share,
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

    pub(super) fn forget_held(&mut self) {
        for activity in self.by_cell.iter_mut().flatten() {
            (activity.held, activity.starts) = (Figures::default(), 0);
        }
    }

    pub(super) fn add_held(&mut self, cell: u32, figures: &Figures, starts: i64) {
        self.write(cell, |activity| {
            activity.held.add_rolling(figures);
            activity.held.add_local(figures);
            activity.starts += starts;
        });
    }

    fn write(&mut self, cell: u32, change: impl FnOnce(&mut CellActivity)) {
        let Some(Some(activity)) = self.by_cell.get_mut(cell as usize) else { return };
        change(activity);
        activity.written = self.now;
        if activity.is_watched && activity.holds_nothing() {
            activity.is_watched = false;
            self.rules.woken.lock().push((activity.share.clone(), self.now));
        }
    }

    /// When the cell was last written. `None` if it holds something, and then it wakes its share when that ends.
    pub(super) fn idle_since_or_watch(&mut self, cell: u32) -> Option<Moment> {
        let activity = self.by_cell[cell as usize].as_mut()?;
        activity.is_watched = !activity.holds_nothing();
        (!activity.is_watched).then_some(activity.written)
    }

    pub(super) fn is_idle(&self, cell: u32) -> bool {
        self.activity(cell).is_none_or(CellActivity::holds_nothing)
    }

    pub(super) fn last_write(&self, cell: u32) -> Option<Moment> {
        self.activity(cell).map(|activity| activity.written)
    }

    pub(super) fn set_last_write(&mut self, cell: u32, written: Moment) {
        if let Some(activity) = &mut self.by_cell[cell as usize] {
            activity.written = written;
        }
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
