//! The users that are kept apart, up to a cap for the whole tree.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use metrics2::OVERFLOW;
use serde::{Deserialize, Serialize};

use super::Options;
use super::expiry::{Expiry, ExpiryRules, Handovers, UserStatus};
use super::queue::{QueueInfo, QueueNode};
use super::queue_changes::{CellId, QueueChanges};
use super::tree::Tree;
use crate::model::{Moment, SpareRoom, TreeClock};

pub(super) struct Users {
    cap: usize,
    /// Each name with the number of swaps before it came. The overflow user does not count toward the cap.
    names: HashMap<Arc<str>, u64>,
    swaps: u64,
    expiry: Option<Expiry>,
    /// A release must land where its allocation did, so these stay under the overflow user until that holds nothing.
    overflowed: NameFilter,
    /// Those that the stored figures have yet to drop.
    expired: Vec<Arc<str>>,
}

impl Users {
    pub(super) fn new(options: &Options, clock: &Arc<TreeClock>) -> Self {
        let rules = |idle| ExpiryRules { clock: Arc::clone(clock), idle, woken: Default::default() };
        Self {
            cap: options.max_users,
            names: HashMap::default(),
            swaps: 0,
            expiry: options.user_expiry.map(rules).map(Expiry::new),
            overflowed: NameFilter::default(),
            expired: Vec::new(),
        }
    }

    pub(super) fn expiry_rules(&self) -> Option<Arc<ExpiryRules>> {
        self.expiry.as_ref().map(|expiry| Arc::clone(expiry.rules()))
    }

    /// The name that `user` counts under.
    pub(super) fn admit(&mut self, user: &str) -> Arc<str> {
        if let Some((known, _)) = self.names.get_key_value(user) {
            return Arc::clone(known);
        }
        let is_full = self.names.len() - usize::from(self.names.contains_key(OVERFLOW)) >= self.cap;
        if user != OVERFLOW && (is_full || self.overflowed.may_have(user)) {
            // Without expiry no place is ever freed, so there is nothing to remember.
            if self.expiry.is_some() {
                self.overflowed.insert(user);
            }
            return self.admit(OVERFLOW);
        }
        let name: Arc<str> = user.into();
        self.names.insert(Arc::clone(&name), self.swaps);
        name
    }

    pub(super) fn note_cell(&mut self, user: &Arc<str>, queue: &QueueInfo, cell: CellId) {
        if let Some(expiry) = &mut self.expiry {
            expiry.note_cell(user, queue, cell);
        }
    }

    pub(super) fn follow_removal(&mut self, queue: &QueueInfo, changes: &QueueChanges, heir: &QueueNode) {
        if let Some(expiry) = &mut self.expiry {
            expiry.follow_removal(queue, changes, heir);
        }
    }

    /// Looks at one share that may have expired by `now`. False if there is none.
    pub(super) fn expire_next(&mut self, now: Moment, tree: &Tree) -> bool {
        let Some((user, status)) = self.expiry.as_mut().and_then(|expiry| expiry.look_at_next(now, tree))
        else {
            return false;
        };
        if status != UserStatus::Stays && *user == *OVERFLOW {
            self.overflowed = NameFilter::default();
        }
        // The stored figures cannot know a user who came after the last swap.
        if status == UserStatus::Expired && self.names.remove(&user).is_some_and(|swaps| swaps < self.swaps) {
            self.expired.push(user);
        }
        self.names.free_spare_room();
        true
    }

    /// Called at each swap.
    pub(super) fn take_expired(&mut self) -> (Vec<Arc<str>>, Handovers) {
        self.swaps += 1;
        (
            std::mem::take(&mut self.expired),
            self.expiry.as_mut().map(Expiry::take_handovers).unwrap_or_default(),
        )
    }
}

/// Who is kept apart, and who is not.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedUsers(Vec<Arc<str>>, NameFilter);

impl Users {
    pub(super) fn save(&self) -> SavedUsers {
        let mut names = Vec::from_iter(self.names.keys().cloned());
        names.sort_unstable();
        SavedUsers(names, self.overflowed.clone())
    }

    pub(super) fn restore(&mut self, SavedUsers(names, overflowed): &SavedUsers) {
        names.iter().for_each(|name| drop(self.admit(name)));
        if self.overflowed.0.is_empty() {
            self.overflowed = overflowed.clone();
        }
    }
}

/// A set of names in 128 KB, however many they are. It may take a stranger for a member, but never the reverse.
#[derive(Clone, Default, Serialize, Deserialize)]
struct NameFilter(Vec<u64>);

impl NameFilter {
    const BITS: u32 = 20;

    fn insert(&mut self, name: &str) {
        self.0.resize((1 << Self::BITS) / 64, 0);
        for bit in Self::bits_of(name) {
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn may_have(&self, name: &str) -> bool {
        !self.0.is_empty() && Self::bits_of(name).iter().all(|bit| self.0[bit / 64] & (1 << (bit % 64)) != 0)
    }

    /// The hash is fixed, so that a replay gives the same figures each time.
    fn bits_of(name: &str) -> [usize; 3] {
        let hash = FixedState::default().hash_one(name);
        [0, 1, 2].map(|part| (hash >> (part * Self::BITS)) as usize % (1 << Self::BITS))
    }
}
