//! Every live app, and the last ones that ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::Serial;
use super::app_record::{Account, End};

/// How many apps are remembered after they have ended, as in Hadoop.
pub(crate) const REMEMBERED_APPS: usize = 1000;

#[derive(Default)]
pub(crate) struct AppTable {
    accounts: BTreeMap<Serial, Arc<Account>>,
    live: Ids,
    ended: Ids,
    /// Oldest end first.
    ends: VecDeque<Serial>,
    serial: Serial,
}

/// By the hash of each id, which compares faster than the id. A sorted set never pauses to grow, and holds an id that
/// is used twice.
#[derive(Default)]
struct Ids {
    hasher: RandomState,
    serials: BTreeSet<(u64, Serial)>,
}

impl AppTable {
    pub(crate) fn add(&mut self, make: impl FnOnce(Serial) -> Account) -> Arc<Account> {
        let account = Arc::new(make(self.serial.advance()));
        self.live.add(&account);
        self.accounts.insert(account.serial, Arc::clone(&account));
        account
    }

    pub(crate) fn end(&mut self, account: &Account, end: End) {
        self.live.remove(account);
        if end == End::Detached {
            self.accounts.remove(&account.serial);
            return;
        }
        self.ended.add(account);
        self.ends.push_back(account.serial);
        if self.ends.len() > REMEMBERED_APPS
            && let Some(oldest) = self.ends.pop_front().and_then(|serial| self.accounts.remove(&serial))
        {
            self.ended.remove(&oldest);
        }
    }

    pub(crate) fn get(&self, serial: Serial) -> Option<Arc<Account>> {
        self.accounts.get(&serial).cloned()
    }

    pub(crate) fn find(&self, id: &str) -> Option<Arc<Account>> {
        self.newest(&self.live, id).or_else(|| self.newest(&self.ended, id)).cloned()
    }

    pub(crate) fn has_ended(&self, id: &str) -> bool {
        self.newest(&self.ended, id).is_some()
    }

    fn newest(&self, ids: &Ids, id: &str) -> Option<&Arc<Account>> {
        ids.newest_first(id)
            .filter_map(|serial| self.accounts.get(&serial))
            .find(|account| *account.id == *id)
    }

    pub(super) fn newest_first(&self) -> Vec<Arc<Account>> {
        self.accounts.values().rev().cloned().collect()
    }
}

impl Ids {
    fn add(&mut self, account: &Account) {
        self.serials.insert((self.hasher.hash_one(&*account.id), account.serial));
    }

    fn remove(&mut self, account: &Account) {
        self.serials.remove(&(self.hasher.hash_one(&*account.id), account.serial));
    }

    /// The apps whose id may be `id`.
    fn newest_first(&self, id: &str) -> impl Iterator<Item = Serial> {
        let hash = self.hasher.hash_one(id);
        self.serials.range((hash, Serial::default())..=(hash, Serial::LAST)).rev().map(|&(_, serial)| serial)
    }
}
