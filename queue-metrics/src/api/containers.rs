//! The owned values for what an app waits for and has been given.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::node::TrackedNode;
use crate::figures::{Counted, Shift};
use crate::model::{Containers, Locality, Moment, Resource, Sign};
use crate::tables::{Account, DEFAULT, Entry, Place, Site};

/// Containers that an app is waiting for. Those still pending when it is dropped are given up.
#[must_use = "the request is given up when this is dropped"]
#[derive(Debug)]
pub struct Request {
    claim: Claim,
    batches: Batches,
}

/// With timing, how many of the pending containers were asked for at each moment, oldest first.
#[derive(Debug, Default)]
struct Batches(VecDeque<(Moment, u64)>);

impl Request {
    /// The containers have been waited for since `age` ago.
    pub(super) fn open(
        account: &Arc<Account>,
        site: Site<'_>,
        count: u64,
        size: &Resource,
        age: Duration,
    ) -> Self {
        let containers = Containers::each(0, size.clone());
        let claim = Claim { account: Arc::clone(account), place: account.partition(site), containers };
        let mut request = Self { claim, batches: Batches::default() };
        request.add(count, age);
        request
    }

    /// How many containers have been neither allocated nor cancelled.
    pub fn remaining(&self) -> u64 {
        self.claim.containers.count
    }

    /// The size of each container.
    pub fn size(&self) -> &Resource {
        &self.claim.containers.size
    }

    /// Asks for `count` more containers. They wait from now, and the older ones are allocated first.
    pub fn grow(&mut self, count: u64) {
        self.add(count, Duration::ZERO);
    }

    /// Turns `count` of the pending containers into allocated ones, in one step.
    ///
    /// `None`, with nothing changed, if `count` is 0 or more than remain, or if the app has ended.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate(&mut self, count: u64) -> Option<Allocation> {
        self.grant(count, None, None)
    }

    /// As [`allocate`](Self::allocate), and counts the containers as placed this near their data.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate_with_locality(&mut self, count: u64, locality: Locality) -> Option<Allocation> {
        self.grant(count, None, Some(locality))
    }

    /// As [`allocate`](Self::allocate), on `node`. The containers count in the node's partition, and no longer as
    /// pending in the request's. Whether they fit is for the scheduler to say.
    ///
    /// Also `None` if the node belongs to another tree.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate_on(&mut self, node: &TrackedNode, count: u64) -> Option<Allocation> {
        self.grant(count, Some(self.site_of(node)?), None)
    }

    /// As [`allocate_on`](Self::allocate_on), and counts the containers as placed this near their data.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate_on_with_locality(
        &mut self,
        node: &TrackedNode,
        count: u64,
        locality: Locality,
    ) -> Option<Allocation> {
        self.grant(count, Some(self.site_of(node)?), Some(locality))
    }

    /// Gives up `count` of the pending containers, newest first, or all of them if fewer remain.
    pub fn cancel(&mut self, count: u64) {
        let cancelled = Containers::each(count.min(self.remaining()), self.size().clone());
        self.claim.enter(|entry, place, _| {
            entry.shift(place, &cancelled, Shift::pending(Sign::Minus));
            self.batches.take(cancelled.count, Age::Newest, |since, count| {
                entry.shift_waiting(place, since, count, Sign::Minus)
            });
        });
        self.claim.set_count(self.remaining() - cancelled.count);
    }

    /// Allocates at `site`, or else in the request's own partition.
    #[inline(always)]
    pub(crate) fn grant(
        &mut self,
        count: u64,
        site: Option<Site<'_>>,
        locality: Option<Locality>,
    ) -> Option<Allocation> {
        if !(1..=self.remaining()).contains(&count) {
            return None;
        }
        let containers = Containers::each(count, self.size().clone());
        let Claim { account, place: asked_in, .. } = &self.claim;
        let grant = Grant { asked_in: *asked_in, containers: &containers, locality };
        let place = match site {
            Some(site) => account.enter_at(
                site,
                #[inline(always)]
                |entry, place| grant.enter(entry, place, &mut self.batches),
            )?,
            None => account
                .enter(
                    #[inline(always)]
                    |entry| grant.enter(entry, *asked_in, &mut self.batches),
                )
                .then_some(*asked_in)?,
        };
        let allocation = Allocation::of(Claim { account: Arc::clone(account), place, containers });
        self.claim.set_count(self.remaining() - count);
        Some(allocation)
    }

    /// Gives the containers another size and partition. They go on waiting from when they were asked for.
    pub(crate) fn change(&mut self, size: &Resource, site: Site<'_>) {
        let (changed, place) =
            (Containers::each(self.remaining(), size.clone()), self.claim.account.partition(site));
        self.claim.enter(|entry, old_place, old| {
            for (place, containers, sign) in [(place, &changed, Sign::Plus), (old_place, old, Sign::Minus)] {
                entry.shift(place, containers, Shift::pending(sign));
                for &(since, count) in &self.batches.0 {
                    entry.shift_waiting(place, since, count, sign);
                }
            }
        });
        (self.claim.containers, self.claim.place) = (changed, place);
    }

    fn add(&mut self, count: u64, age: Duration) {
        let added = Containers::each(count.min(u64::MAX - self.remaining()), self.size().clone());
        if added.count == 0 {
            return;
        }
        self.claim.set_count(self.remaining() + added.count);
        self.claim.enter(|entry, place, _| {
            entry.shift(place, &added, Shift::pending(Sign::Plus));
            if let Some(since) = entry.now.map(|now| now.minus(age)) {
                entry.shift_waiting(place, since, added.count, Sign::Plus);
                self.batches.add(since, added.count);
            }
        });
    }

    fn site_of<'n>(&self, node: &'n TrackedNode) -> Option<Site<'n>> {
        Arc::ptr_eq(&node.tables.ledger, &self.claim.account.ledger).then(|| Site::Node(node.record()))
    }
}

/// Pending containers that are to be allocated.
struct Grant<'a> {
    asked_in: Place,
    containers: &'a Containers,
    locality: Option<Locality>,
}

impl Grant<'_> {
    #[inline(always)]
    fn enter(&self, entry: &mut Entry<'_>, place: Place, batches: &mut Batches) {
        if let Some(now) = entry.now {
            batches.end_waits(entry, self.asked_in, self.containers.count, now);
        }
        entry.allocate(Some(self.asked_in), place, self.containers, self.locality);
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.cancel(self.remaining());
    }
}

#[derive(Clone, Copy)]
enum Age {
    Oldest,
    Newest,
}

impl Batches {
    fn add(&mut self, since: Moment, count: u64) {
        match self.0.back_mut() {
            Some((last, sum)) if *last == since => *sum += count,
            _ => self.0.push_back((since, count)),
        }
    }

    #[inline(never)]
    fn end_waits(&mut self, entry: &mut Entry<'_>, place: Place, count: u64, now: Moment) {
        self.take(count, Age::Oldest, |since, count| {
            entry.shift_waiting(place, since, count, Sign::Minus);
            entry.count_container_waits(place, now.since(since), count);
        });
    }

    /// Takes `count` containers, and passes those of each moment to `each`.
    fn take(&mut self, mut count: u64, first: Age, mut each: impl FnMut(Moment, u64)) {
        while count > 0 && !self.0.is_empty() {
            let position = match first {
                Age::Oldest => 0,
                Age::Newest => self.0.len() - 1,
            };
            let (since, left) = &mut self.0[position];
            let taken = count.min(*left);
            each(*since, taken);
            (count, *left) = (count - taken, *left - taken);
            if *left == 0 {
                self.0.remove(position);
            }
        }
    }
}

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

/// Containers in one place of one app: what a request, a reservation and an allocation have in common.
pub(crate) struct Claim {
    pub(crate) account: Arc<Account>,
    pub(crate) place: Place,
    pub(crate) containers: Containers,
}

impl Claim {
    /// Brings containers to `site` with `enter`, unless there are none or the app has ended.
    #[inline(always)]
    pub(crate) fn open(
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
    pub(crate) fn set_count(&mut self, count: u64) {
        (self.containers.count, self.containers.multiplier) = (count, count.cast_signed());
    }

    /// Does nothing for no containers, or if the app has ended.
    #[inline(always)]
    pub(crate) fn enter(&self, change: impl FnOnce(&mut Entry<'_>, Place, &Containers)) -> bool {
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
