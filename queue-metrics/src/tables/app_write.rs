//! One write for an app: each change goes to its own holdings, its queue's changes and its node alike.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::app_record::{AppEnd, AppHoldings, DEFAULT, FirstContainer, HeldAt, PartitionHoldings, Placement};
use super::{Hold, NodeRecord, Resident, Serial};
use crate::figures::{Charges, Counted, Holding, Losses, Shift, Sum, Timing, Waits};
use crate::ledger::{Attempt, CellId, Ledger, QueueChanges, QueueNode};
use crate::model::{Containers, Locality, Moment, Sign};

pub(crate) struct AppWrite<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) queue: &'a QueueNode,
    pub(crate) held: &'a mut AppHoldings,
    pub(crate) changes: &'a mut QueueChanges,
    /// `None` without timing.
    pub(crate) now: Option<Moment>,
}

/// Containers.
impl AppWrite<'_> {
    /// Pending containers count in the partition of `place`, and on no node.
    #[inline(always)]
    pub(crate) fn shift(&mut self, place: HeldAt, containers: &Containers, shift: Shift) {
        let partition = self.held.partition_of(place);
        let PartitionHoldings { cell, usage, .. } = &mut self.held.partitions[partition];
        usage.shift(containers, shift);
        let is_pending = usage.pending.containers != 0;
        self.changes.shift(*cell, containers, shift, self.now);
        if shift.pending.is_some() && is_pending != self.held.asking {
            self.update_asking();
        }
        if let Some((now, sign)) = self.now.zip(shift.allocated) {
            self.note_time(containers, sign, now);
        }
        if let (HeldAt::Node(placement), Some(sign)) = (place, shift.allocated.or(shift.reserved)) {
            self.shift_on_node(placement, containers, sign);
        }
    }

    #[inline(never)]
    fn update_asking(&mut self) {
        let asking = self.held.partitions.iter().any(|holdings| holdings.usage.pending.containers != 0);
        if asking != std::mem::replace(&mut self.held.asking, asking) {
            let sign = if asking { Sign::Plus } else { Sign::Minus };
            self.changes.shift_asking(self.held.plain_cell(), &self.held.details.app.user, sign);
            self.update_own_wait();
        }
    }

    /// Counts pending containers as asked for at `since`, or no longer.
    #[inline]
    pub(crate) fn shift_waiting(&mut self, place: HeldAt, since: Moment, count: u64, sign: Sign) {
        self.shift_waits(self.held.partition_of(place), since, count.cast_signed().wrapping_mul(sign.step()));
        if let Some(first) = &mut self.held.first_container {
            first.requested.get_or_insert(since);
        }
    }

    #[inline]
    fn shift_waits(&mut self, partition: usize, since: Moment, step: i64) {
        let PartitionHoldings { cell, waiting, .. } = &mut self.held.partitions[partition];
        waiting.shift(since, step);
        self.changes.shift_waiting(*cell, since.max(self.held.eligible), step);
    }

    /// Allocates at `place` containers that were pending in `asked_in`, if anywhere.
    #[inline(always)]
    pub(crate) fn allocate(
        &mut self,
        asked_in: Option<HeldAt>,
        place: HeldAt,
        containers: &Containers,
        locality: Option<Locality>,
    ) {
        match asked_in {
            Some(asked_in) if self.held.partition_of(asked_in) == self.held.partition_of(place) => {
                self.shift(place, containers, Shift::GRANT);
            }
            Some(asked_in) => self.allocate_apart(asked_in, place, containers),
            None => self.shift(place, containers, Shift::ALLOCATE),
        }
        self.held.details.containers.add(&containers.count);
        if let Some(locality) = locality {
            self.changes.count_locality(self.held.plain_cell(), locality, containers.count);
        }
        if let Some(now) = self.now {
            self.changes.count_assigned(containers.count, now);
            if let Some(first) = self.held.first_container {
                self.count_first_container(first, now);
            }
        }
        if self.held.follows_containers {
            self.run_attempt(None);
        }
    }

    fn allocate_apart(&mut self, asked_in: HeldAt, place: HeldAt, containers: &Containers) {
        self.shift(asked_in, containers, Shift::pending(Sign::Minus));
        self.shift(place, containers, Shift::ALLOCATE);
    }

    /// Takes in containers that have run for `age`. The accounts and the app's own resource-seconds include that time.
    pub(crate) fn recover(&mut self, place: HeldAt, containers: &Containers, age: Duration) {
        self.shift(place, containers, Shift::allocated(Sign::Plus, Counted::No));
        self.held.details.containers.add(&containers.count);
        if self.held.follows_containers {
            let date = self.ledger.clock.date();
            self.run_attempt(Some(date.checked_sub(age).unwrap_or(date)));
        }
        (self.held.first_container, self.held.pending_since) = (None, None);
        self.update_own_wait();
        if let Some(now) = self.now {
            self.note_time(containers, Sign::Minus, now);
            self.note_time(containers, Sign::Plus, now.minus(age));
            let mut past = Charges::default();
            past.timed.note(
                &containers.size,
                containers.times(Sign::Plus),
                now.minus(age).max(self.held.charged_to),
            );
            past.timed.note(&containers.size, containers.times(Sign::Minus), now);
            self.changes.charge_recovered(self.held.plain_cell(), &past);
        }
    }

    pub(crate) fn count_preempted(&mut self, place: HeldAt, losses: &Losses) {
        let cell = self.held.partitions[self.held.partition_of(place)].cell;
        self.changes.count_preempted(self.held.plain_cell(), Some(cell), losses);
        self.held.details.preempted.get_or_insert_default().add(losses);
    }

    /// For containers that were asked for at `since`, and are allocated `now`.
    #[inline]
    pub(crate) fn count_container_waits(&mut self, place: HeldAt, since: Moment, now: Moment, count: u64) {
        let cell = self.held.partitions[self.held.partition_of(place)].cell;
        self.count_waits(cell, |timing| &mut timing.container_waits, since, now, count);
    }

    /// Puts containers on a node, and returns the positions of their placement and their partition. `None`, with nothing
    /// done, if the app has never had anything in the node's partition.
    #[inline(always)]
    pub(super) fn place_on(
        &mut self,
        node: &Arc<NodeRecord>,
        app: Serial,
        containers: &Containers,
        hold: Hold,
    ) -> Option<(usize, usize)> {
        let (resident, partition) = node.admit(
            self.changes.listings().nodes,
            Resident { app, placement: self.held.placements.vacant_key() },
            |label| self.held.find_partition(label),
            |load| load.of(hold).shift(containers, Sign::Plus),
        )?;
        let placement =
            Placement { node: Arc::clone(node), resident, partition, hold, held: Holding::default() };
        let position = self.held.placements.insert(placement);
        self.held.placements[position].held.shift(containers, Sign::Plus);
        Some((position, partition))
    }

    /// Moves a placement's containers to the partition that its node has joined.
    pub(super) fn move_placement(&mut self, placement: usize, to: usize) {
        let placement = &mut self.held.placements[placement];
        let (from, hold) = (std::mem::replace(&mut placement.partition, to), placement.hold);
        let Some(containers) = containers_in(&placement.held) else { return };
        for (partition, sign) in [(from, Sign::Minus), (to, Sign::Plus)] {
            let shift = match hold {
                Hold::Allocated => Shift::allocated(sign, Counted::No),
                Hold::Reserved => Shift::reserved(sign),
            };
            self.shift(HeldAt::Partition(partition), &containers, shift);
        }
    }

    /// A placement ends with its last container.
    #[inline(always)]
    fn shift_on_node(&mut self, position: usize, containers: &Containers, sign: Sign) {
        let Placement { node, resident, hold, held, .. } = &mut self.held.placements[position];
        held.shift(containers, sign);
        // The count wraps, so it can also come to 0 by rising.
        let is_over = sign == Sign::Minus && held.containers == 0;
        node.write(self.changes.listings().nodes, is_over.then_some(*resident), |load| {
            load.of(*hold).shift(containers, sign)
        });
        if is_over {
            self.held.placements.remove(position);
        }
    }

    #[inline]
    fn note_time(&mut self, containers: &Containers, sign: Sign, at: Moment) {
        self.held.details.allocations.get_or_insert_default().note(
            &containers.size,
            containers.times(sign),
            at,
        );
    }

    #[cold]
    fn count_first_container(
        &mut self,
        FirstContainer { attempted, requested }: FirstContainer,
        now: Moment,
    ) {
        (self.held.first_container, self.held.pending_since) = (None, None);
        self.update_own_wait();
        let [attempted, requested] =
            [attempted, requested.unwrap_or(attempted)].map(|it| it.max(self.held.eligible));
        self.ledger.add_measured_first_allocation_delay(self.queue, now.since(requested));
        // An attempt's first container is its master's, unless that runs outside the cluster.
        if !self.held.details.app.is_unmanaged() {
            self.ledger.cluster.add_measured_allocation_delay(now.since(attempted));
        }
    }

    #[inline]
    fn count_waits(
        &mut self,
        cell: CellId,
        of: impl Fn(&mut Timing) -> &mut Waits,
        since: Moment,
        now: Moment,
        count: u64,
    ) {
        let wait = now.millis_since(since.max(self.held.eligible));
        let bucket = self.ledger.options.wait_millis.iter().take_while(|&&bound| bound < wait).count();
        self.changes.count_waits(cell, of, wait, bucket, count);
    }
}

/// The app as a whole.
impl AppWrite<'_> {
    /// For after a request: an app that follows its containers is pending from its first.
    pub(crate) fn follow_request(&mut self) {
        if self.held.follows_containers && self.held.attempt.is_none() {
            self.replace_attempt(Some(Attempt::Pending));
            if self.held.is_counted {
                self.changes.count_accepted(self.held.plain_cell());
            }
        }
    }

    pub(crate) fn submit_attempt(&mut self) {
        // An attempt that a request has begun is this very one.
        if !(std::mem::take(&mut self.held.follows_containers) && self.held.attempt.is_some()) {
            self.replace_attempt(Some(Attempt::Pending));
            self.changes.count_accepted(self.held.plain_cell());
            self.await_first_container();
        }
    }

    /// An attempt that has run `since` a date is recovered.
    #[cold]
    pub(crate) fn run_attempt(&mut self, since: Option<SystemTime>) {
        let (start, _) = self.ledger.clock.past(since);
        self.held.follows_containers = false;
        if self.held.attempt.is_none() && since.is_none() {
            self.changes.count_accepted(self.held.plain_cell());
        }
        if !matches!(self.held.attempt, Some(Attempt::Running(_))) {
            self.replace_attempt(Some(Attempt::Running(self.ledger.clock.running_time(start))));
        }
        self.held.details.started_at.get_or_insert(start);
        match since {
            None => self.count_app_wait(),
            Some(_) => (self.held.waits_since, self.held.first_container) = (None, None),
        }
    }

    pub(crate) fn finish_attempt(&mut self) {
        self.held.follows_containers = false;
        if self.held.attempt.is_some() {
            self.replace_attempt(None);
            self.await_first_container();
        }
        self.held.pending_since = None;
    }

    /// Ends the attempt that is under way, if any, and begins `next`.
    fn replace_attempt(&mut self, next: Option<Attempt>) {
        self.shift_attempt(Sign::Minus);
        // The first attempt of a recovered app has been pending since the app was submitted.
        let recovered = self.held.pending_since.filter(|_| self.held.attempt.is_none());
        self.held.pending_since = recovered.or(self.now).filter(|_| next == Some(Attempt::Pending));
        self.held.attempt = next;
        self.shift_attempt(Sign::Plus);
        self.update_own_wait();
    }

    /// A pending app with no request and no container waits itself.
    fn update_own_wait(&mut self) {
        let AppHoldings { pending_since, attempt, asking, own_wait, .. } = &mut *self.held;
        let since = pending_since.filter(|_| *attempt == Some(Attempt::Pending) && !*asking);
        let before = std::mem::replace(own_wait, since);
        for (since, step) in [(before, -1), (since, 1)].into_iter().filter(|_| before != since) {
            if let Some(since) = since {
                self.shift_waits(DEFAULT, since, step);
            }
        }
    }

    pub(crate) fn set_eligible(&mut self, date: SystemTime, eligible: Moment) {
        self.held.details.eligible_at = Some(date);
        let before = std::mem::replace(&mut self.held.eligible, eligible);
        for PartitionHoldings { cell, waiting, .. } in &self.held.partitions {
            for (since, count) in waiting.iter() {
                self.changes.shift_waiting(*cell, since.max(before), count.wrapping_neg());
                self.changes.shift_waiting(*cell, since.max(eligible), count);
            }
        }
    }

    /// Starts the wait for an attempt's first container.
    fn await_first_container(&mut self) {
        let asking = self.held.asking;
        self.held.first_container =
            self.now.map(|now| FirstContainer { attempted: now, requested: asking.then_some(now) });
    }

    /// Does nothing after the first run.
    fn count_app_wait(&mut self) {
        if let Some((now, since)) = self.now.zip(self.held.waits_since.take()) {
            self.count_waits(self.held.plain_cell(), |timing| &mut timing.app_waits, since, now, 1);
        }
    }

    pub(crate) fn shift_attempt(&mut self, sign: Sign) {
        match self.held.attempt {
            Some(attempt) => {
                self.changes.shift_attempt(self.held.plain_cell(), self.held.details.app.key(), attempt, sign)
            }
            None => self.changes.shift_new_apps(sign),
        }
    }

    /// Enters the app with all that it holds in this queue, or takes it out. Its own holdings stay as they are.
    pub(super) fn shift_all(&mut self, sign: Sign, counted: Counted) {
        self.shift_attempt(sign);
        let Self { held, changes, now, .. } = self;
        changes.shift_tracked(held.plain_cell(), sign);
        if held.asking {
            changes.shift_asking(held.plain_cell(), &held.details.app.user, sign);
        }
        // Only what is held is written, so that a move makes no source for a partition that the app has left.
        for PartitionHoldings { cell, usage, waiting, .. } in &held.partitions {
            if let Some(pending) = containers_in(&usage.pending) {
                changes.shift(*cell, &pending, Shift::pending(sign), *now);
            }
            if let Some(reserved) = containers_in(&usage.reserved) {
                changes.shift(*cell, &reserved, Shift::reserved(sign), *now);
            }
            if let Some(allocated) = containers_in(&usage.allocated) {
                changes.shift(*cell, &allocated, Shift::allocated(sign, counted), *now);
            }
            for (since, count) in waiting.iter() {
                changes.shift_waiting(*cell, since.max(held.eligible), count.wrapping_mul(sign.step()));
            }
        }
    }

    /// Gives back all that the app holds.
    pub(crate) fn close(&mut self, end: AppEnd) {
        match end {
            AppEnd::Detached | AppEnd::Reported(_) => self.shift_all(Sign::Minus, Counted::No),
            AppEnd::Finished(state) => {
                self.shift_all(Sign::Minus, Counted::Yes);
                // An app ends from between attempts.
                self.changes.shift_new_apps(Sign::Plus);
                self.changes.finish_app(self.held.plain_cell(), self.held.details.app.key(), state);
            }
        }
        for (_, placement) in std::mem::take(&mut self.held.placements) {
            placement.node.write(self.changes.listings().nodes, Some(placement.resident), |load| {
                load.of(placement.hold).shift_by(&placement.held, Sign::Minus)
            });
        }
        for holdings in std::mem::take(&mut self.held.partitions) {
            if let Some((now, allocated)) = self.now.zip(containers_in(&holdings.usage.allocated)) {
                self.note_time(&allocated, Sign::Minus, now);
            }
        }
        self.held.end = Some(end);
    }
}

fn containers_in(holding: &Holding) -> Option<Containers> {
    (!holding.is_zero()).then(|| holding.to_containers())
}
