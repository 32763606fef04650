//! The owned values for what an app has been given.

use std::sync::Arc;
use std::time::Duration;

use super::account::{Account, Site};
use super::app_record::Place;
use super::claim::Claim;
use super::entry::Entry;
use crate::figures::{Counted, Shift, Sign};
use crate::{Containers, Resource};

/// A container that is set aside for an app, until this is dropped.
#[must_use = "the reservation ends when this is dropped"]
#[derive(Debug)]
pub struct Reservation(Claim);

impl Reservation {
    pub(super) fn open(account: &Arc<Account>, site: Site<'_>, containers: Containers) -> Self {
        Self(Claim::open(account, site, containers, |entry, place, containers| {
            entry.shift(place, containers, Shift::reserved(Sign::Plus))
        }))
    }

    /// The size of the container.
    pub fn size(&self) -> &Resource {
        &self.0.containers.size
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.enter(|entry, place, containers| entry.shift(place, containers, Shift::reserved(Sign::Minus)));
    }
}

/// Containers that an app holds, until this is dropped.
#[must_use = "the containers are released when this is dropped"]
#[derive(Debug)]
pub struct Allocation(Claim);

impl Allocation {
    /// Containers with an `age` are recovered, and have run for so long.
    #[inline]
    pub(super) fn open(
        account: &Arc<Account>,
        site: Site<'_>,
        containers: &Containers,
        age: Option<Duration>,
    ) -> Self {
        Self(Claim::open(account, site, containers.clone(), |entry, place, containers| match age {
            Some(age) => entry.recover(place, containers, age),
            None => {
                entry.allocate(None, place, containers, containers.locality);
                // Work that is admitted at once has waited 0. Left out, it would make every percentile too high.
                if entry.now.is_some() {
                    entry.count_container_waits(place, Duration::ZERO, containers.count);
                }
            }
        }))
    }

    /// For containers that have been entered already.
    #[inline]
    pub(super) fn of(claim: Claim) -> Self {
        Self(claim)
    }

    /// The number of containers.
    pub fn count(&self) -> u64 {
        self.0.containers.count
    }

    /// What the containers come to.
    pub fn total_resources(&self) -> Resource {
        self.0.containers.total_resources()
    }

    /// Takes `count` of the containers into an allocation of their own, to be released, resized or preempted apart.
    ///
    /// `None` if there are fewer, or if only their [total](Containers::total) size is known.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn split_off(&mut self, count: u64) -> Option<Allocation> {
        let Claim { account, place, containers } = &self.0;
        let is_each = containers.multiplier == containers.count.cast_signed();
        let part = (is_each && count <= containers.count).then(|| Claim {
            account: Arc::clone(account),
            place: *place,
            containers: Containers::each(count, containers.size.clone()),
        })?;
        self.0.set_count(self.count() - count);
        Some(Self(part))
    }

    /// Changes each container to `size`.
    pub fn resize(&mut self, size: &Resource) {
        self.change(size, None);
    }

    /// Releases the containers and counts them as preempted, after they `ran_for` so long, in one step.
    pub fn preempt(mut self, ran_for: Duration) {
        self.0.enter(|entry, place, containers| {
            entry.count_preempted(place, containers, ran_for);
            entry.shift(place, containers, Shift::RELEASE);
        });
        self.0.containers.count = 0;
    }

    /// Gives the containers another size, and perhaps another site. They count as neither released nor allocated.
    pub(crate) fn change(&mut self, size: &Resource, site: Option<Site<'_>>) {
        let changed = Containers::each(self.count(), size.clone());
        let Claim { account, place: old_place, containers: old } = &self.0;
        // In this order, because a place on a node ends with its last container.
        let replace = |entry: &mut Entry<'_>, place: Place| {
            entry.shift(place, &changed, Shift::allocated(Sign::Plus, Counted::No));
            entry.shift(*old_place, old, Shift::allocated(Sign::Minus, Counted::No));
        };
        match site.filter(|_| changed.count > 0) {
            Some(site) => self.0.place = account.enter_at(site, replace).unwrap_or(*old_place),
            None => _ = self.0.enter(|entry, place, _| replace(entry, place)),
        }
        self.0.containers = changed;
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.0.enter(|entry, place, containers| entry.shift(place, containers, Shift::RELEASE));
    }
}
