use std::fmt;
use std::sync::Arc;

use super::account::{Account, Site};
use super::app_record::{DEFAULT, Place};
use super::entry::Entry;
use crate::Containers;

/// Containers in one place of one app: what a request, a reservation and an allocation have in common.
pub(super) struct Claim {
    pub(super) account: Arc<Account>,
    pub(super) place: Place,
    pub(super) containers: Containers,
}

impl Claim {
    /// Brings containers to `site` with `enter`, unless there are none or the app has ended.
    #[inline(always)]
    pub(super) fn open(
        account: &Arc<Account>,
        site: Site<'_>,
        containers: Containers,
        enter: impl FnOnce(&mut Entry<'_>, Place, &Containers),
    ) -> Self {
        let place = match containers.count {
            0 => None,
            _ => account.enter_at(site, |entry, place| enter(entry, place, &containers)),
        };
        Self { account: Arc::clone(account), place: place.unwrap_or(Place::Partition(DEFAULT)), containers }
    }

    /// For containers of one size.
    #[inline]
    pub(super) fn set_count(&mut self, count: u64) {
        (self.containers.count, self.containers.multiplier) = (count, count.cast_signed());
    }

    /// Does nothing for no containers, or if the app has ended.
    #[inline(always)]
    pub(super) fn enter(&self, change: impl FnOnce(&mut Entry<'_>, Place, &Containers)) -> bool {
        self.containers.count > 0
            && self.account.enter(
                #[inline(always)]
                |entry| change(entry, self.place, &self.containers),
            )
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, total) = (self.containers.count, self.containers.total_resources());
        write!(formatter, "{count} containers of {}, {total:?} in all", self.account.id)
    }
}
