//! `set_container`, and the handles that hold the identical containers under one id.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{LiveHandles, Named, Naming};
use crate::api::{Allocation, Batches, Request, Reservation, Resizes, TrackedApp};
use crate::events::clock::EventTime;
use crate::events::error::EventError;
use crate::events::event::{ContainerStatus, ContainerUpdate};
use crate::events::history::{ContainerSpec, Counts, History, Key, Missed};
use crate::events::sums::Part;
use crate::figures::{Counted, Losses, Shift};
use crate::ledger::CellKey;
use crate::model::{Containers, Locality, Moment, Resource, Sign, SpareRoom};
use crate::tables::{NodeRecord, Site};

pub(super) struct LiveContainer {
    pub(super) app: Key,
    shown: Shown,
    handles: Handles,
}

/// What the handles stand for.
struct Shown {
    state: ContainerStatus,
    size: Resource,
    count: u64,
    preempted: u64,
    /// With its record, unless the tree has forgotten it.
    node: Option<(Key, Option<Arc<NodeRecord>>)>,
    partition: Option<Arc<str>>,
    locality: Option<Locality>,
}

enum Handles {
    /// A reserved container is also still pending.
    Waiting { request: Request, reservation: Option<Reservation> },
    /// Oldest first. There are several if the count has grown.
    Running(Runs),
}

type Runs = SmallVec<[Run; 1]>;

struct Run {
    allocation: Allocation,
    since: Moment,
}

impl LiveHandles {
    pub(crate) fn set_container(
        &mut self,
        update: &ContainerUpdate<'_>,
        time: &mut EventTime<'_>,
    ) -> Result<(), EventError> {
        let node = update.node.as_deref().map(|id| self.node_named(id, time));
        let named = node.as_ref().and_then(|node| node.as_ref().ok().copied());
        let mut plan = time.history.plan_container(update, named, time.stamp)?;
        let has_ended = update.state.is_some_and(ContainerStatus::is_end);
        let old = plan.found.filter(|_| !plan.begins_life).and_then(|key| self.containers.get(&key));
        // The end of a container that nobody has heard of is remembered, wherever it is said to have been.
        if old.is_some() || !has_ended {
            node.transpose()?;
        }
        let old = old.map(|live| live.thing.shown.part());
        if let Some(size) = update.resource.as_ref().or(old.map(|(_, size)| size)).filter(|_| !has_ended) {
            let count = update.count.map(u64::cast_signed).or(old.map(|(count, _)| count)).unwrap_or(1);
            self.held.check(old, (count, size))?;
        }
        if time.begin() {
            plan = time.history.plan_container(update, named, time.stamp)?;
        }
        let (app, naming) = (plan.app, self.naming(time));
        let key = time.history.add_container(&update.id, plan);
        self.catch_up(time.history, naming, None);

        let own_app = self.containers.get_mut(&key).map(|live| {
            live.name(naming);
            live.thing.app
        });
        // Even if the event does not name the app, since that would take the container with it.
        if let Some(app) = own_app.or(app).and_then(|app| self.apps.get_mut(&app)) {
            app.name(naming);
        }
        if let Some(node) = named.flatten().and_then(|node| self.nodes.get_mut(&node)) {
            node.name(naming);
        }
        Ok(())
    }

    pub(super) fn catch_up_container(
        &mut self,
        history: &mut History,
        key: Key,
        naming: Naming,
        is_out_of_order: bool,
    ) {
        let now = history.container_now(key);
        let (mut counts, has_ended) = (Counts::default(), now.is_none_or(|(spec, ..)| spec.state.is_end()));
        let goes_on = |live: &LiveContainer| !has_ended && now.is_some_and(|(_, app, _)| app == live.app);
        let old = self.containers.get(&key).map(|live| &live.thing);
        let old_node = old.and_then(|old| old.shown.node.clone());
        if old.is_some_and(|old| !goes_on(old)) {
            counts.preempted = self.end_container(key, now.map(|(spec, ..)| spec));
        }
        if let Some((spec, app_key, since)) = now.filter(|_| !has_ended)
            && let Some(app) = self.apps.get(&app_key).map(|app| &app.thing.handle)
        {
            let node = spec.node.map(|node| {
                old_node
                    .filter(|(own, _)| *own == node)
                    .unwrap_or_else(|| (node, self.node_record(history, node)))
            });
            let shown = Shown::of(spec, node);
            self.held.add(shown.part());
            let reserved_on = shown.reserved_on();
            if let Some(Named { thing: live, .. }) = self.containers.get_mut(&key) {
                let (count, size) = live.shown.part();
                self.held.add((-count, size));
                if let Some(node) = live.shown.reserved_on() {
                    self.reserved.remove(&(node, key));
                }
                counts = live.change(shown, app);
            } else {
                counts.entered = shown.running();
                counts.allocated = if since.is_none() { counts.entered } else { 0 };
                let handles = shown.open(app, since.map(|since| since.time()));
                self.containers.insert(
                    key,
                    Named::new(Box::new(LiveContainer { app: app_key, shown, handles }), naming),
                );
            }
            self.reserved.extend(reserved_on.map(|node| (node, key)));
        }
        if is_out_of_order {
            history.note_late_counts(key, counts);
        }
        if has_ended && let Some(missed) = history.take_missed(key) {
            self.add_missed(&missed);
        }
    }

    /// Gives a container back. Returns how many that has preempted.
    fn end_container(&mut self, key: Key, last: Option<ContainerSpec<'_>>) -> u64 {
        let Some(Named { thing: mut live, .. }) = self.containers.remove(&key) else { return 0 };
        self.containers.free_spare_room();
        let (count, size) = live.shown.part();
        self.held.add((-count, size));
        if let Some(node) = live.shown.reserved_on() {
            self.reserved.remove(&(node, key));
        }
        let preempted = match last {
            Some(spec) if spec.state == ContainerStatus::Preempted => u64::MAX,
            Some(spec) => spec.preempted.saturating_sub(live.shown.preempted),
            None => 0,
        };
        live.preempt(preempted, || self.tree.ledger().clock.now())
    }

    fn add_missed(
        &self,
        Missed { account, is_app_newest, work, counts, last: (size, ran_for) }: &Missed<'_>,
    ) {
        let Some(queue) = self.queue_of_the_past(account.queue) else { return };
        let (allocated, released) = (Containers::each(counts.allocated, Resource::default()), counts.entered);
        let keys =
            [CellKey { partition: account.partition, user: Some(account.user) }, CellKey::user(account.user)];
        queue.tree.ledger().types.declare(size);
        queue.write(keys, |changes, [cell, plain_cell]| {
            changes.add_work(cell, work);
            // Each pair of entries leaves the gauge as it is.
            let released = Containers::each(released, Resource::default());
            for (containers, sign, undo) in
                [(&allocated, Sign::Plus, Sign::Minus), (&released, Sign::Minus, Sign::Plus)]
            {
                changes.shift(cell, containers, Shift::allocated(sign, Counted::Yes), None);
                changes.shift(cell, containers, Shift::allocated(undo, Counted::No), None);
            }
            if counts.preempted > 0 {
                let losses = Losses::of(&Containers::each(counts.preempted, (*size).clone()), *ran_for);
                changes.count_preempted(plain_cell, Some(cell), &losses);
            }
        });
        if *is_app_newest {
            self.tree.tables().add_work(account.app, work, counts.entered);
        }
    }
}

/// What a container's history does not say of its handles.
#[derive(Serialize, Deserialize)]
pub(super) enum SavedContainer {
    Waiting(Batches),
    /// The count, start and sizes of each run.
    Running(Vec<(u64, Moment, Option<Box<Resizes>>)>),
}

impl LiveHandles {
    /// Makes its handles again. `None` if the history does not have it.
    pub(super) fn restore_container(
        &mut self,
        history: &History,
        key: Key,
        saved: &Named<SavedContainer>,
    ) -> Option<()> {
        let (spec, app_key, _) = history.container_now(key)?;
        let shown = Shown::of(spec, spec.node.map(|node| (node, self.node_record(history, node))));
        let (app, since) = (&self.apps.get(&app_key)?.thing.handle, Some(SystemTime::UNIX_EPOCH));
        let handles = match &saved.thing {
            SavedContainer::Waiting(batches) => {
                let mut request = app.at(shown.site(), None).request(shown.count, &shown.size);
                request.batches = batches.clone();
                shown.waiting(request, app)
            }
            SavedContainer::Running(runs) => {
                let run = |(count, start, resizes): &(u64, Moment, Option<Box<Resizes>>)| {
                    let mut allocation = shown.start(*count, app, since)?.allocation;
                    allocation.resizes.clone_from(resizes);
                    Some(Run { allocation, since: *start })
                };
                Handles::Running(runs.iter().filter_map(run).collect())
            }
        };
        self.reserved.extend(shown.reserved_on().map(|node| (node, key)));
        self.containers.insert(key, saved.with(Box::new(LiveContainer { app: app_key, shown, handles })));
        Some(())
    }
}

impl Shown {
    fn of(spec: ContainerSpec<'_>, node: Option<(Key, Option<Arc<NodeRecord>>)>) -> Self {
        let ContainerSpec { state, size, count, preempted, partition, locality, .. } = spec;
        Self { state, size: size.clone(), count, preempted, node, partition: partition.cloned(), locality }
    }

    fn part(&self) -> Part<'_> {
        (self.count.cast_signed(), &self.size)
    }

    fn running(&self) -> u64 {
        if self.state == ContainerStatus::Running { self.count } else { 0 }
    }

    fn reserved_on(&self) -> Option<Key> {
        self.node.as_ref().filter(|_| self.state == ContainerStatus::Reserved).map(|(node, _)| *node)
    }

    /// A pending container is on no node, though it remembers the one that it was last given.
    fn site(&self) -> Site<'_> {
        match &self.node {
            Some((_, Some(node))) if self.state != ContainerStatus::Pending => Site::Node(node),
            _ => Site::Partition(self.partition.as_deref().unwrap_or_default()),
        }
    }

    fn open(&self, app: &TrackedApp, since: Option<SystemTime>) -> Handles {
        match self.state {
            ContainerStatus::Running => {
                Handles::Running(self.start(self.count, app, since).into_iter().collect())
            }
            _ => self.waiting(app.at(self.site(), since).request(self.count, &self.size), app),
        }
    }

    fn waiting(&self, request: Request, app: &TrackedApp) -> Handles {
        let reserve = || app.at(self.site(), None).reserve_many(self.count, &self.size);
        Handles::Waiting { request, reservation: (self.state == ContainerStatus::Reserved).then(reserve) }
    }

    /// Allocates containers that were never pending. Those that have run `since` are recovered.
    fn start(&self, count: u64, app: &TrackedApp, since: Option<SystemTime>) -> Option<Run> {
        if count == 0 {
            return None;
        }
        let clock = &app.queue().tree.ledger().clock;
        let containers = Containers { locality: self.locality, ..Containers::each(count, self.size.clone()) };
        let age = since.map(|since| clock.past(Some(since)).1).unwrap_or_default();
        Some(Run {
            allocation: app.at(self.site(), since).allocate(&containers),
            since: clock.now().minus(age),
        })
    }
}

impl LiveContainer {
    pub(super) fn save(&self) -> SavedContainer {
        match &self.handles {
            Handles::Waiting { request, .. } => SavedContainer::Waiting(request.batches.clone()),
            Handles::Running(runs) => SavedContainer::Running(
                runs.iter()
                    .map(|run| (run.allocation.count(), run.since, run.allocation.resizes.clone()))
                    .collect(),
            ),
        }
    }

    /// Returns what the counters have counted of it.
    fn change(&mut self, new: Shown, app: &TrackedApp) -> Counts {
        let preempted = new.preempted.saturating_sub(self.shown.preempted);
        let preempted = self.preempt(preempted, || app.queue().tree.ledger().clock.now());
        let old = std::mem::replace(&mut self.shown, new);
        let (new, kept) = (&self.shown, old.count - preempted);
        let allocated = new.running().saturating_sub(old.running() - preempted);
        let counts = Counts { allocated, entered: allocated, preempted };
        let is_alike = new.size == old.size && new.site() == old.site();
        if is_alike && (new.state, new.count) == (old.state, kept) {
            return counts;
        }
        self.handles = match (std::mem::replace(&mut self.handles, Handles::Running(Runs::new())), new.state)
        {
            (Handles::Running(mut runs), ContainerStatus::Running) => {
                take_newest(&mut runs, kept.saturating_sub(new.count), drop);
                if !is_alike {
                    for run in &mut runs {
                        run.allocation.change(&new.size, Some(new.site()));
                    }
                }
                runs.extend(new.start(allocated, app, None));
                Handles::Running(runs)
            }
            (Handles::Running(runs), _) => {
                drop(runs);
                new.open(app, None)
            }
            (Handles::Waiting { mut request, reservation }, state) => {
                drop(reservation);
                request.cancel(old.count.saturating_sub(new.count));
                if state == ContainerStatus::Running {
                    Handles::Running(grant(request, &old, new, app))
                } else {
                    if !is_alike {
                        request.change(&new.size, new.site());
                    }
                    request.grow(new.count.saturating_sub(old.count));
                    new.waiting(request, app)
                }
            }
        };
        counts
    }

    /// For a reserved container whose node has joined another partition.
    pub(super) fn follow_node(&mut self) {
        if let Handles::Waiting { request, .. } = &mut self.handles {
            request.change(&self.shown.size, self.shown.site());
        }
    }

    /// Preempts up to `count` of those that run, and returns how many that is.
    fn preempt(&mut self, count: u64, now: impl Fn() -> Moment) -> u64 {
        let count = count.min(self.shown.running());
        if let Handles::Running(runs) = &mut self.handles {
            take_newest(runs, count, |Run { allocation, since }| allocation.preempt(now().since(since)));
        }
        count
    }
}

/// Allocates all that `request` has left, and as many more as the new count needs.
fn grant(mut request: Request, old: &Shown, new: &Shown, app: &TrackedApp) -> Runs {
    if new.size != old.size {
        request.change(&new.size, old.site());
    }
    let (waited, since) = (request.remaining(), app.queue().tree.ledger().clock.now());
    let mut runs = Runs::new();
    if let Some(allocation) = request.grant(waited, Some(new.site()), new.locality) {
        runs.push(Run { allocation, since });
    }
    if let Some(run) = new.start(new.count - waited, app, None) {
        runs.push(run);
    }
    runs
}

/// Takes `count` containers out of `runs`, and passes them to `end`.
fn take_newest(runs: &mut Runs, mut count: u64, mut end: impl FnMut(Run)) {
    while count > 0
        && let Some(Run { allocation, since }) = runs.last_mut()
    {
        let taken = count.min(allocation.count());
        if let Some(allocation) = allocation.split_off(taken) {
            end(Run { allocation, since: *since });
        }
        count -= taken;
        if allocation.count() == 0 {
            runs.pop();
        }
    }
}
