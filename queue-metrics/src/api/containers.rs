//! The owned values for what an app waits for and has been given.

use std::collections::VecDeque;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::node::TrackedNode;
use crate::figures::{Counted, Losses, ResourceSeconds, Shift, TimedChanges};
use crate::model::{Containers, Locality, Moment, Resource, Sign};
use crate::tables::{AppRecord, AppWrite, DEFAULT, HeldAt, Hold, Site};

/// Containers that an app is waiting for. Those still pending when it is dropped are given up.
#[must_use = "the request is given up when this is dropped"]
#[derive(Debug)]
pub struct Request {
    held: HeldContainers,
    pub(crate) batches: Batches,
}

/// With timing, how many of the pending containers were asked for at each moment, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Batches(VecDeque<(Moment, u64)>);

impl Request {
    /// The containers have been waited for since `age` ago.
    pub(super) fn open(
        record: &Arc<AppRecord>,
        site: Site<'_>,
        count: u64,
        size: &Resource,
        age: Duration,
    ) -> Self {
        let containers = Containers::each(0, size.clone());
        let held = HeldContainers { record: Arc::clone(record), place: record.partition(site), containers };
        let mut request = Self { held, batches: Batches::default() };
        request.add(count, age);
        request
    }

    /// How many containers have been neither allocated nor cancelled.
    pub fn remaining(&self) -> u64 {
        self.held.containers.count
    }

    /// The size of each container.
    pub fn size(&self) -> &Resource {
        &self.held.containers.size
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
        self.grant(count, Some(self.held.site_of(node)?), None)
    }

    /// As [`allocate_on`](Self::allocate_on), and counts the containers as placed this near their data.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn allocate_on_with_locality(
        &mut self,
        node: &TrackedNode,
        count: u64,
        locality: Locality,
    ) -> Option<Allocation> {
        self.grant(count, Some(self.held.site_of(node)?), Some(locality))
    }

    /// Gives up `count` of the pending containers, newest first, or all of them if fewer remain.
    pub fn cancel(&mut self, count: u64) {
        let cancelled = Containers::each(count.min(self.remaining()), self.size().clone());
        self.held.enter(|write, place, _| {
            write.shift(place, &cancelled, Shift::pending(Sign::Minus));
            self.batches.take(cancelled.count, Age::Newest, |since, count| {
                write.shift_waiting(place, since, count, Sign::Minus)
            });
        });
        self.held.set_count(self.remaining() - cancelled.count);
    }

    /// Changes each pending container to `size`. They go on waiting from when they were asked for.
    pub fn resize(&mut self, size: &Resource) {
        self.replace(size, self.held.place);
    }

    /// Moves the pending containers to the partition with this label, where they go on waiting.
    pub fn set_partition(&mut self, label: &str) {
        self.change(&self.size().clone(), Site::Partition(label));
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
        let HeldContainers { record, place: asked_in, .. } = &self.held;
        let grant = Grant { asked_in: *asked_in, containers: &containers, locality };
        let place = match site {
            Some(site) => record.enter_at(
                site,
                &containers,
                Hold::Allocated,
                #[inline(always)]
                |write, place| grant.enter(write, place, &mut self.batches),
            )?,
            None => record
                .enter(
                    #[inline(always)]
                    |write| grant.enter(write, *asked_in, &mut self.batches),
                )
                .then_some(*asked_in)?,
        };
        let allocation = Allocation::of(HeldContainers { record: Arc::clone(record), place, containers });
        self.held.set_count(self.remaining() - count);
        Some(allocation)
    }

    /// Gives the containers another size and partition. They go on waiting from when they were asked for.
    pub(crate) fn change(&mut self, size: &Resource, site: Site<'_>) {
        self.replace(size, self.held.record.partition(site));
    }

    fn replace(&mut self, size: &Resource, place: HeldAt) {
        let changed = Containers::each(self.remaining(), size.clone());
        self.held.enter(|write, old_place, old| {
            for (place, containers, sign) in [(place, &changed, Sign::Plus), (old_place, old, Sign::Minus)] {
                write.shift(place, containers, Shift::pending(sign));
                for &(since, count) in &self.batches.0 {
                    write.shift_waiting(place, since, count, sign);
                }
            }
        });
        (self.held.containers, self.held.place) = (changed, place);
    }

    fn add(&mut self, count: u64, age: Duration) {
        let added = Containers::each(count.min(u64::MAX - self.remaining()), self.size().clone());
        if added.count == 0 {
            return;
        }
        self.held.set_count(self.remaining() + added.count);
        self.held.enter(|write, place, _| {
            write.shift(place, &added, Shift::pending(Sign::Plus));
            if let Some(since) = write.now.map(|now| now.minus(age)) {
                write.shift_waiting(place, since, added.count, Sign::Plus);
                self.batches.add(since, added.count);
            }
            write.follow_request();
        });
    }
}

/// Pending containers that are to be allocated.
struct Grant<'a> {
    asked_in: HeldAt,
    containers: &'a Containers,
    locality: Option<Locality>,
}

impl Grant<'_> {
    #[inline(always)]
    fn enter(&self, write: &mut AppWrite<'_>, place: HeldAt, batches: &mut Batches) {
        if let Some(now) = write.now {
            batches.end_waits(write, self.asked_in, self.containers.count, now);
        }
        write.allocate(Some(self.asked_in), place, self.containers, self.locality);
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
    fn end_waits(&mut self, write: &mut AppWrite<'_>, place: HeldAt, count: u64, now: Moment) {
        self.take(count, Age::Oldest, |since, count| {
            write.shift_waiting(place, since, count, Sign::Minus);
            write.count_container_waits(place, since, now, count);
        });
    }

    /// Takes `count` containers, and passes those of each moment to `each`.
    fn take(&mut self, mut count: u64, first: Age, mut each: impl FnMut(Moment, u64)) {
        while count > 0 {
            let batch = match first {
                Age::Oldest => self.0.front_mut(),
                Age::Newest => self.0.back_mut(),
            };
            let Some((since, left)) = batch else { return };
            let taken = count.min(*left);
            each(*since, taken);
            (count, *left) = (count - taken, *left - taken);
            if *left == 0 {
                match first {
                    Age::Oldest => self.0.pop_front(),
                    Age::Newest => self.0.pop_back(),
                };
            }
        }
    }
}

/// A container that is set aside for an app, until this is dropped.
#[must_use = "the reservation ends when this is dropped"]
#[derive(Debug)]
pub struct Reservation(HeldContainers);

impl Reservation {
    pub(super) fn open(record: &Arc<AppRecord>, site: Site<'_>, containers: Containers) -> Self {
        Self(HeldContainers::open(record, site, containers, Hold::Reserved, |write, place, containers| {
            write.shift(place, containers, Shift::reserved(Sign::Plus))
        }))
    }

    /// The size of the container.
    pub fn size(&self) -> &Resource {
        &self.0.containers.size
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.enter(|write, place, containers| write.shift(place, containers, Shift::reserved(Sign::Minus)));
    }
}

/// Containers that an app holds, until this is dropped.
#[must_use = "the containers are released when this is dropped"]
#[derive(Debug)]
pub struct Allocation {
    held: HeldContainers,
    pub(crate) resizes: Option<Box<Resizes>>,
}

/// The sizes that each container of an allocation has had, with timing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Resizes {
    first_size: Resource,
    times: RangeInclusive<Moment>,
    changes: TimedChanges,
}

impl Allocation {
    /// Containers with an `age` are recovered, and have run for so long.
    #[inline]
    pub(super) fn open(
        record: &Arc<AppRecord>,
        site: Site<'_>,
        containers: &Containers,
        age: Option<Duration>,
    ) -> Self {
        Self::of(HeldContainers::open(
            record,
            site,
            containers.clone(),
            Hold::Allocated,
            |write, place, containers| match age {
                Some(age) => write.recover(place, containers, age),
                None => {
                    write.allocate(None, place, containers, containers.locality);
                    // Work that is admitted at once has waited 0. Left out, it would make every percentile too high.
                    if let Some(now) = write.now {
                        write.count_container_waits(place, now, now, containers.count);
                    }
                }
            },
        ))
    }

    /// For containers that have been entered already.
    #[inline]
    fn of(held: HeldContainers) -> Self {
        Self { held, resizes: None }
    }

    /// The number of containers.
    pub fn count(&self) -> u64 {
        self.held.containers.count
    }

    /// What the containers come to.
    pub fn total_resources(&self) -> Resource {
        self.held.containers.total_resources()
    }

    /// Takes `count` of the containers into an allocation of their own, to be released, resized or preempted apart.
    ///
    /// `None` if there are fewer, or if only their [total](Containers::total) size is known.
    #[must_use = "the containers are released when the allocation is dropped"]
    pub fn split_off(&mut self, count: u64) -> Option<Allocation> {
        let HeldContainers { record, place, containers } = &self.held;
        let is_each = containers.multiplier == containers.count.cast_signed();
        let part = (is_each && count <= containers.count).then(|| HeldContainers {
            record: Arc::clone(record),
            place: *place,
            containers: Containers::each(count, containers.size.clone()),
        })?;
        self.held.set_count(self.count() - count);
        Some(Self { held: part, resizes: self.resizes.clone() })
    }

    /// Changes each container to `size`.
    pub fn resize(&mut self, size: &Resource) {
        self.change(size, None);
    }

    /// Moves the containers to `node`, and so to its partition. A node of another tree is ignored.
    pub fn move_to(&mut self, node: &TrackedNode) {
        self.replace(self.held.containers.clone(), self.held.site_of(node));
    }

    /// Releases the containers and counts them as preempted, in one step. The work that is lost is what they have used
    /// in the time that they `ran_for`, at each size that they have had.
    pub fn preempt(mut self, ran_for: Duration) {
        self.held.enter(|write, place, containers| {
            let mut losses = Losses::of(containers, ran_for);
            if let Some((resizes, now)) = self.resizes.take().zip(write.now)
                && let Some(work) = resizes.work_since(now.minus(ran_for), &containers.size, now)
            {
                losses.work = work.0.times(containers.count);
            }
            write.count_preempted(place, &losses);
            write.shift(place, containers, Shift::RELEASE);
        });
        self.held.containers.count = 0;
    }

    /// Gives the containers another size, and perhaps another site. They count as neither released nor allocated.
    pub(crate) fn change(&mut self, size: &Resource, site: Option<Site<'_>>) {
        self.replace(Containers::each(self.count(), size.clone()), site);
    }

    fn replace(&mut self, changed: Containers, site: Option<Site<'_>>) {
        let (old_size, resizes) = (self.held.size_of_each(), &mut self.resizes);
        let HeldContainers { record, place: old_place, containers: old } = &self.held;
        // In this order, because a place on a node ends with its last container.
        let mut replace = |write: &mut AppWrite<'_>, place: HeldAt| {
            if let Some(now) = write.now.filter(|_| changed.total_resources() != old.total_resources()) {
                resizes
                    .get_or_insert_with(|| Resizes::new(&old_size, now).into())
                    .note(&(&changed.size - &old_size), now);
            }
            write.shift(place, &changed, Shift::allocated(Sign::Plus, Counted::No));
            write.shift(*old_place, old, Shift::allocated(Sign::Minus, Counted::No));
        };
        match site.filter(|_| changed.count > 0) {
            Some(site) => {
                self.held.place =
                    record.enter_at(site, &changed, Hold::Allocated, replace).unwrap_or(*old_place)
            }
            None => _ = self.held.enter(|write, place, _| replace(write, place)),
        }
        self.held.containers = changed;
    }
}

impl Resizes {
    fn new(first_size: &Resource, now: Moment) -> Self {
        Self { first_size: first_size.clone(), times: now..=now, changes: TimedChanges::default() }
    }

    fn note(&mut self, change: &Resource, now: Moment) {
        self.changes.note(change, 1, now);
        self.times = *self.times.start()..=now;
    }

    /// What one container has used. `None` if it has had its present `size` since `start`.
    fn work_since(mut self, start: Moment, size: &Resource, now: Moment) -> Option<ResourceSeconds> {
        self.changes.note(&self.first_size, 1, start.min(*self.times.start()));
        (start < *self.times.end()).then(|| self.changes.integral(size, now))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.held.enter(|write, place, containers| write.shift(place, containers, Shift::RELEASE));
    }
}

/// Containers in one place of one app: what a request, a reservation and an allocation have in common.
struct HeldContainers {
    record: Arc<AppRecord>,
    place: HeldAt,
    containers: Containers,
}

impl HeldContainers {
    /// Brings containers to `site` with `enter`, unless there are none or the app has ended.
    #[inline(always)]
    fn open(
        record: &Arc<AppRecord>,
        site: Site<'_>,
        containers: Containers,
        hold: Hold,
        enter: impl Fn(&mut AppWrite<'_>, HeldAt, &Containers),
    ) -> Self {
        let place = match containers.count {
            0 => None,
            _ => record.enter_at(site, &containers, hold, |write, place| enter(write, place, &containers)),
        };
        Self { record: Arc::clone(record), place: place.unwrap_or(HeldAt::Partition(DEFAULT)), containers }
    }

    fn site_of<'n>(&self, node: &'n TrackedNode) -> Option<Site<'n>> {
        Arc::ptr_eq(&node.tables.ledger, &self.record.ledger).then(|| Site::Node(node.record()))
    }

    /// The mean, if only their total is known.
    fn size_of_each(&self) -> Resource {
        let Containers { count, size, multiplier, .. } = &self.containers;
        match count.cast_signed() {
            count if count == *multiplier => size.clone(),
            count => size.by_type().fold(Resource::default(), |each, (name, all)| {
                each.with_exact_name(name, all / count.max(1))
            }),
        }
    }

    /// For containers of one size.
    #[inline]
    fn set_count(&mut self, count: u64) {
        (self.containers.count, self.containers.multiplier) = (count, count.cast_signed());
    }

    /// Does nothing for no containers, or if the app has ended.
    #[inline(always)]
    fn enter(&self, change: impl FnOnce(&mut AppWrite<'_>, HeldAt, &Containers)) -> bool {
        self.containers.count > 0
            && self.record.enter(
                #[inline(always)]
                |write| change(write, self.place, &self.containers),
            )
    }
}

impl fmt::Debug for HeldContainers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, total) = (self.containers.count, self.containers.total_resources());
        write!(formatter, "{count} containers of {}, {total:?} in all", self.record.id)
    }
}
