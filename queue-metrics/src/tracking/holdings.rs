//! The owned values that a tracked app hands out.

use std::fmt;
use std::time::Duration;

use super::account::{Entry, Scope};
use crate::figures::Sign;
use crate::{Containers, Locality, Resource};

/// Containers in one partition of one app.
struct Claim {
    scope: Scope,
    containers: Containers,
}

impl Claim {
    #[inline]
    fn new(scope: Scope, containers: Containers) -> Self {
        Self { scope, containers }
    }

    /// For containers of one size.
    #[inline]
    fn deduct(&mut self, count: u64) {
        self.containers.count -= count;
        self.containers.multiplier = self.containers.count.cast_signed();
    }

    /// Does nothing for no containers, or if the app has ended.
    #[inline]
    fn enter(&self, change: impl FnOnce(&mut Entry<'_>, &Containers)) -> bool {
        self.containers.count > 0
            && self.scope.account.enter(self.scope.partition, |entry| change(entry, &self.containers))
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, total) = (self.containers.count, self.containers.total_resources());
        write!(formatter, "{count} containers of {}, {total:?} in all", self.scope.account.app.id())
    }
}

/// Containers that an app is waiting for. Those still pending when it is dropped are given up.
#[must_use = "the request is given up when this is dropped"]
#[derive(Debug)]
pub struct Request(Claim);

impl Request {
    pub(super) fn open(scope: Scope, count: u64, size: &Resource) -> Self {
        let claim = Claim::new(scope, Containers::each(count, size.clone()));
        claim.enter(|entry, containers| entry.shift_pending(containers, Sign::Plus));
        Self(claim)
    }

    /// How many containers have been neither allocated nor cancelled.
    pub fn remaining(&self) -> u64 {
        self.0.containers.count
    }

    /// The size of each container.
    pub fn size(&self) -> &Resource {
        &self.0.containers.size
    }

    /// Turns `count` of the pending containers into allocated ones, in one step.
    ///
    /// `None`, with nothing changed, if `count` is 0 or more than remain, or if the app has ended.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate(&mut self, count: u64) -> Option<Allocation> {
        self.grant(count, None)
    }

    /// As [`allocate`](Self::allocate), and counts the containers as placed this near their data.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate_with_locality(&mut self, count: u64, locality: Locality) -> Option<Allocation> {
        self.grant(count, Some(locality))
    }

    /// Gives up `count` of the pending containers, or all of them if fewer remain.
    pub fn cancel(&mut self, count: u64) {
        let cancelled = Containers::each(count.min(self.remaining()), self.size().clone());
        self.0.enter(|entry, _| entry.shift_pending(&cancelled, Sign::Minus));
        self.0.deduct(cancelled.count);
    }

    #[inline]
    fn grant(&mut self, count: u64, locality: Option<Locality>) -> Option<Allocation> {
        let granted = Containers::each(count, self.size().clone());
        let entered = (1..=self.remaining()).contains(&count)
            && self.0.enter(|entry, _| {
                entry.shift_pending(&granted, Sign::Minus);
                entry.shift_allocated(&granted, Sign::Plus);
                entry.count_locality(locality, count);
            });
        entered.then(|| {
            self.0.deduct(count);
            Allocation(Claim::new(self.0.scope.clone(), granted))
        })
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.0.enter(|entry, containers| entry.shift_pending(containers, Sign::Minus));
    }
}

/// A container that is set aside for an app, until this is dropped.
#[must_use = "the reservation ends when this is dropped"]
#[derive(Debug)]
pub struct Reservation(Claim);

impl Reservation {
    pub(super) fn open(scope: Scope, size: &Resource) -> Self {
        let claim = Claim::new(scope, Containers::each(1, size.clone()));
        claim.enter(|entry, containers| entry.shift_reserved(containers, Sign::Plus));
        Self(claim)
    }

    /// The size of the container.
    pub fn size(&self) -> &Resource {
        &self.0.containers.size
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.enter(|entry, containers| entry.shift_reserved(containers, Sign::Minus));
    }
}

/// Containers that an app holds, until this is dropped.
#[must_use = "the containers are released when this is dropped"]
#[derive(Debug)]
pub struct Allocation(Claim);

impl Allocation {
    #[inline]
    pub(super) fn open(scope: Scope, containers: &Containers) -> Self {
        let claim = Claim::new(scope, containers.clone());
        claim.enter(|entry, containers| {
            entry.shift_allocated(containers, Sign::Plus);
            entry.count_locality(containers.locality, containers.count);
        });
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
        let Claim { scope, containers } = &self.0;
        let is_each = containers.multiplier == containers.count.cast_signed();
        let part = (is_each && count <= containers.count)
            .then(|| Claim::new(scope.clone(), Containers::each(count, containers.size.clone())))?;
        self.0.deduct(count);
        Some(Self(part))
    }

    /// Changes each container to `size`.
    pub fn resize(&mut self, size: &Resource) {
        let resized = Containers::each(self.count(), size.clone());
        self.0.enter(|entry, old| entry.resize(&old.total_resources(), &resized.total_resources()));
        self.0.containers = resized;
    }

    /// Releases the containers and counts them as preempted, after they `ran_for` so long, in one step.
    pub fn preempt(mut self, ran_for: Duration) {
        self.0.enter(|entry, containers| {
            entry.count_preempted(containers, ran_for);
            entry.shift_allocated(containers, Sign::Minus);
        });
        self.0.containers.count = 0;
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.0.enter(|entry, containers| entry.shift_allocated(containers, Sign::Minus));
    }
}
