//! What each user holds in one book, and when they last wrote there. A book has this only if users expire.
//!
//! It stands beside the book's changes, which a collection takes away, so that when a user expires depends on the
//! writes and the clock alone.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use metrics2::Clock;
use parking_lot::Mutex;

use crate::Containers;
use crate::figures::{Figures, Shift, Sign};

/// What all books and the list of users share.
pub(super) struct ExpiryRules {
    pub(super) clock: Arc<dyn Clock>,
    pub(super) idle: Duration,
    /// The users whose watched cell has come to hold nothing, with when. No other lock is taken under this one.
    pub(super) woken: Mutex<Vec<(Arc<str>, SystemTime)>>,
}

pub(super) struct Presence {
    rules: Arc<ExpiryRules>,
    /// The time of the write in hand.
    now: SystemTime,
    /// `None` for a queue's own cell.
    by_cell: Vec<Option<Stay>>,
}

/// One user in one cell.
struct Stay {
    user: Arc<str>,
    held: Figures,
    /// Running attempts that began here. The book comes back to this cell when they end, whoever ends them.
    starts: i64,
    written: SystemTime,
    is_watched: bool,
}

impl Presence {
    pub(super) fn new(rules: &Arc<ExpiryRules>) -> Self {
        Self { rules: Arc::clone(rules), now: SystemTime::UNIX_EPOCH, by_cell: Vec::new() }
    }

    pub(super) fn begin_write(&mut self) {
        self.now = self.rules.clock.now();
    }

    /// Whether the cell has been left for so long that its user may have expired.
    pub(super) fn is_stale(&self, cell: u32) -> bool {
        self.stay(cell).is_some_and(|stay| {
            self.now.duration_since(stay.written).is_ok_and(|idle| idle >= self.rules.idle)
        })
    }

    pub(super) fn add(&mut self, cell: u32, user: Arc<str>) {
        if self.by_cell.len() <= cell as usize {
            self.by_cell.resize_with(cell as usize + 1, || None);
        }
        self.by_cell[cell as usize] =
            Some(Stay { user, held: Figures::default(), starts: 0, written: self.now, is_watched: false });
    }

    pub(super) fn remove(&mut self, cell: u32) {
        self.by_cell[cell as usize] = None;
    }

    #[inline(never)]
    pub(super) fn apply(&mut self, cell: u32, change: impl FnOnce(&mut Figures)) {
        self.write(cell, |stay| change(&mut stay.held));
    }

    #[inline(never)]
    pub(super) fn shift(&mut self, cell: u32, containers: &Containers, shift: Shift) {
        self.write(cell, |stay| stay.held.usage.shift(containers, shift));
    }

    pub(super) fn shift_starts(&mut self, cell: u32, sign: Sign) {
        self.write(cell, |stay| stay.starts += sign.step());
    }

    fn write(&mut self, cell: u32, change: impl FnOnce(&mut Stay)) {
        let Some(Some(stay)) = self.by_cell.get_mut(cell as usize) else { return };
        change(stay);
        stay.written = self.now;
        if stay.is_watched && stay.holds_nothing() {
            stay.is_watched = false;
            self.rules.woken.lock().push((Arc::clone(&stay.user), self.now));
        }
    }

    /// When the cell was last written. `None` if it holds something, and then it wakes its user when that ends.
    pub(super) fn idle_since_or_watch(&mut self, cell: u32) -> Option<SystemTime> {
        let stay = self.by_cell[cell as usize].as_mut()?;
        stay.is_watched = !stay.holds_nothing();
        (!stay.is_watched).then_some(stay.written)
    }

    /// When the cell was last written, and whether it is watched.
    pub(super) fn last_state(&self, cell: u32) -> Option<(SystemTime, bool)> {
        self.stay(cell).map(|stay| (stay.written, stay.is_watched))
    }

    fn stay(&self, cell: u32) -> Option<&Stay> {
        self.by_cell.get(cell as usize)?.as_ref()
    }
}

impl Stay {
    fn holds_nothing(&self) -> bool {
        self.starts == 0 && self.held.holds_nothing()
    }
}
