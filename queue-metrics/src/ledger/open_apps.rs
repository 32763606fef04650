//! What a book must remember across reads, to turn a call into a change.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Resource;
use crate::figures::Sign;
use crate::spare_room::SpareRoom;

/// `C` is the book's name for a cell.
pub(super) struct OpenApps<C> {
    /// The attempts that the plain calls have started, by app id.
    running: HashMap<Arc<str>, Runs<C>>,
    new_apps: i64,
    attempts: i64,
    /// How many of `attempts` may belong to apps that have already ended, and so will not be new again.
    outlived: i64,
    /// How many tracked apps of each user are asking for resources.
    asking: HashMap<Arc<str>, i64>,
    pub(super) am_used: Resource,
    pub(super) preempting: Resource,
}

#[derive(Clone, Copy)]
pub(super) struct Run<C> {
    /// In milliseconds after the epoch.
    pub(super) since: u64,
    pub(super) cell: C,
}

/// An id mostly runs once, but nothing stops a caller from running it again.
struct Runs<C> {
    first: Run<C>,
    later: std::collections::VecDeque<Run<C>>,
}

impl<C: Copy> OpenApps<C> {
    pub(super) fn new() -> Self {
        Self {
            running: HashMap::default(),
            new_apps: 0,
            attempts: 0,
            outlived: 0,
            asking: HashMap::default(),
            am_used: Resource::default(),
            preempting: Resource::default(),
        }
    }

    pub(super) fn is_running(&self, app: &str) -> bool {
        self.running.contains_key(app)
    }

    pub(super) fn start(&mut self, app: Arc<str>, run: Run<C>) {
        match self.running.entry(app) {
            Entry::Occupied(mut runs) => runs.get_mut().later.push_back(run),
            Entry::Vacant(place) => _ = place.insert(Runs { first: run, later: Default::default() }),
        }
    }

    /// Ends the app's oldest run.
    pub(super) fn stop(&mut self, app: &str) -> Option<Run<C>> {
        let runs = self.running.get_mut(app)?;
        let oldest = runs.first;
        match runs.later.pop_front() {
            Some(next) => runs.first = next,
            None => _ = self.running.remove(app),
        }
        self.running.free_spare_room();
        Some(oldest)
    }

    pub(super) fn shift_attempts(&mut self, sign: Sign) {
        self.attempts += sign.step();
    }

    /// Returns the change to the apps that are between attempts. A caller may skip a step, so they stop at 0.
    pub(super) fn shift_new_apps(&mut self, sign: Sign) -> i64 {
        if sign == Sign::Minus && self.new_apps == 0 {
            self.outlived = (self.outlived + 1).min(self.attempts).max(0);
            return 0;
        }
        self.new_apps += sign.step();
        sign.step()
    }

    /// For an attempt that has just ended: whether its app is taken to have ended first.
    pub(super) fn take_outlived(&mut self) -> bool {
        let has_outlived = self.outlived > 0;
        self.outlived -= i64::from(has_outlived);
        has_outlived
    }

    /// Returns whether the user has begun or ceased to have an app that is asking.
    pub(super) fn shift_asking(&mut self, user: &Arc<str>, sign: Sign) -> bool {
        let asking = self.asking.entry(Arc::clone(user)).or_default();
        let (before, after) = (*asking, *asking + sign.step());
        *asking = after;
        if after == 0 {
            self.asking.remove(user);
        }
        before == 0 || after == 0
    }
}
