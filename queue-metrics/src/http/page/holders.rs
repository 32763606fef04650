//! Chooses the few users whose figures a page has to roll up.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::address::{Address, Section};
use super::window::Window;
use crate::ledger::Reading;

/// Past this number of users below zero, the notices name only queues.
const MAX_SUSPECTS: usize = 100;

/// What users are ranked by, in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    bytes: i64,
    millicores: i64,
    pending_bytes: i64,
}

/// The page's users, those who hold most first.
pub(super) fn ranked(reading: &Reading<'_>, address: &Address) -> Window<Arc<str>> {
    let mut weights: HashMap<Arc<str>, Weight> = HashMap::default();
    if address.shows(Section::Users) {
        reading.visit_users(address.queue.as_deref(), |user, figures| {
            if address.covers_user(user) && address.finds([&**user]) {
                let (held, pending) = (&figures.usage.allocated.resource, &figures.usage.pending.resource);
                let weight = weights.entry(Arc::clone(user)).or_default();
                weight.bytes = weight.bytes.wrapping_add(held.memory_bytes());
                weight.millicores = weight.millicores.wrapping_add(held.millicores());
                weight.pending_bytes = weight.pending_bytes.wrapping_add(pending.memory_bytes());
            }
        });
    }
    let mut ranks: Vec<_> = weights.into_iter().map(|(user, weight)| (Reverse(weight), user)).collect();
    ranks.sort_unstable();
    address.window(Section::Users).filled(ranks.into_iter().map(|(_, user)| user))
}

/// The first users by name, anywhere in the tree, who may have a figure below zero.
pub(super) fn below_zero(reading: &mut Reading<'_>) -> BTreeSet<Arc<str>> {
    let mut suspects = BTreeSet::new();
    if reading.may_have_row_below_zero() {
        reading.visit_users(None, |user, figures| {
            if figures.is_below_zero() && suspects.insert(Arc::clone(user)) && suspects.len() > MAX_SUSPECTS {
                suspects.pop_last();
            }
        });
    }
    suspects
}
