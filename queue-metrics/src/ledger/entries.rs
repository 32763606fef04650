//! What each call enters in a queue's changes. The plain calls and the tracking handles both end here.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::queue_changes::{CellId, QueueChanges};
use crate::figures::{Charges, Losses, Shift, Sum, TimedChanges, WrittenFlags};
use crate::model::{AppKey, Containers, FinalState, Locality, Moment, Resource, Sign, SpareRoom};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Attempt {
    Pending,
    /// Since this [running time](crate::model::TreeClock::running_time).
    Running(Moment),
}

/// Apps.
impl QueueChanges {
    pub(crate) fn submit_app(&mut self, cell: CellId, app: AppKey<'_>) {
        self.apply(cell, |figures| figures.activity_mut().count(app, |apps| apps.submitted += 1));
        self.shift_new_apps(Sign::Plus);
    }

    /// For an app that was counted as submitted before it was known to be unmanaged.
    pub(crate) fn count_unmanaged(&mut self, cell: CellId) {
        self.apply(cell, |figures| figures.activity_mut().unmanaged_apps.submitted += 1);
    }

    /// Counts an app as having a handle here, or no longer.
    pub(crate) fn shift_tracked(&mut self, cell: CellId, sign: Sign) {
        self.apply(cell, |figures| figures.mark(WrittenFlags::TRACKED).activity_mut().tracked += sign.step());
    }

    /// Counts a new attempt, which to YuniKorn is an app that is accepted.
    pub(crate) fn count_accepted(&mut self, cell: CellId) {
        self.apply(cell, |figures| figures.activity_mut().accepted += 1);
    }

    pub(crate) fn finish_app(&mut self, cell: CellId, app: AppKey<'_>, state: FinalState) {
        self.apply(cell, |figures| {
            figures.activity_mut().count(app, |apps| match state {
                FinalState::Completed => apps.completed += 1,
                FinalState::Failed => apps.failed += 1,
                FinalState::Killed => apps.killed += 1,
            });
        });
        self.shift_new_apps(Sign::Minus);
    }

    /// Counts an app as between attempts, or no longer.
    pub(crate) fn shift_new_apps(&mut self, sign: Sign) {
        let step = self.open_apps_mut().shift_new_apps(sign);
        self.apply(CellId::QUEUE, |figures| {
            figures.mark(WrittenFlags::APPS_NEW).local_mut().new_apps += step
        });
    }

    /// Ends an attempt of the plain calls. Its app is new again, unless that has ended first.
    pub(crate) fn finish_attempt(&mut self, cell: CellId, app: AppKey<'_>) {
        self.take_attempt(cell, app);
        if !self.open_apps_mut().take_outlived() {
            self.shift_new_apps(Sign::Plus);
        }
    }

    /// Counts an attempt, or no longer.
    pub(crate) fn shift_attempt(&mut self, cell: CellId, app: AppKey<'_>, attempt: Attempt, sign: Sign) {
        self.shift_app_gauge(cell, app, attempt, sign);
        if let Attempt::Running(since) = attempt {
            self.shift_starts(cell, since, sign);
        }
    }

    fn shift_app_gauge(&mut self, cell: CellId, app: AppKey<'_>, attempt: Attempt, sign: Sign) {
        self.open_apps_mut().shift_attempts(sign);
        if app.unmanaged {
            self.apply(cell, |figures| _ = figures.mark(WrittenFlags::UNMANAGED_ATTEMPTS));
        }
        self.apply(cell, |figures| match attempt {
            Attempt::Pending => figures
                .mark(WrittenFlags::APPS_PENDING)
                .activity_mut()
                .count(app, |apps| apps.pending += sign.step()),
            Attempt::Running(_) => figures
                .mark(WrittenFlags::APPS_RUNNING)
                .activity_mut()
                .count(app, |apps| apps.running += sign.step()),
        });
    }

    /// Counts an attempt of the plain calls, and remembers a running one under its app's id.
    pub(crate) fn add_attempt(&mut self, cell: CellId, app: AppKey<'_>, attempt: Attempt) {
        self.shift_attempt(cell, app, attempt, Sign::Plus);
        if let Attempt::Running(since) = attempt {
            let id = app.shared_id.map_or_else(|| app.id.into(), Arc::clone);
            self.open_apps_mut().start(id, Run { since, cell });
        }
    }

    /// Undoes [`add_attempt`](Self::add_attempt). An attempt that is not known to be running is pending.
    pub(crate) fn take_attempt(&mut self, cell: CellId, app: AppKey<'_>) -> Attempt {
        let attempt = match self.open_apps_mut().stop(app.id) {
            Some(run) => {
                self.shift_starts(run.cell, run.since, Sign::Minus);
                Attempt::Running(run.since)
            }
            None => Attempt::Pending,
        };
        self.shift_app_gauge(cell, app, attempt, Sign::Minus);
        attempt
    }

    pub(crate) fn is_running(&self, app: &str) -> bool {
        self.open_apps().is_running(app)
    }

    pub(crate) fn shift_active_apps(&mut self, cell: CellId, sign: Sign) {
        self.apply(cell, |figures| {
            figures.mark(WrittenFlags::APPS_ACTIVE).activity_mut().active_applications += sign.step()
        });
    }

    pub(crate) fn shift_active_users(&mut self, sign: Sign) {
        self.apply(CellId::QUEUE, |figures| figures.local_mut().active_users += sign.step());
    }

    /// Counts a tracked app as asking for resources, or no longer. Its user is active while they have such an app.
    pub(crate) fn shift_asking(&mut self, cell: CellId, user: &Arc<str>, sign: Sign) {
        self.shift_active_apps(cell, sign);
        if self.open_apps_mut().shift_asking(user, sign) {
            self.shift_active_users(sign);
        }
    }
}

/// Resources.
impl QueueChanges {
    /// Allocates containers of the plain calls.
    #[inline(always)]
    pub(crate) fn allocate(&mut self, cell: CellId, containers: &Containers) {
        let now = self.now();
        if containers.lowers_pending {
            self.shift(cell, containers, Shift::GRANT, now);
        } else {
            self.shift(cell, containers, Shift::ALLOCATE, now);
        }
    }

    #[inline(always)]
    pub(crate) fn release(&mut self, cell: CellId, containers: &Containers) {
        let now = self.now();
        self.shift(cell, containers, Shift::RELEASE, now);
    }

    pub(crate) fn charge_recovered(&mut self, cell: CellId, past: &Charges) {
        self.apply_to_cell(cell, |figures| {
            figures.activity_mut().recovered.get_or_insert_default().add(past)
        });
    }

    /// Counts resources times time that were not counted while they passed.
    pub(crate) fn add_work(&mut self, cell: CellId, work: &TimedChanges) {
        if self.now().is_some() {
            self.apply_to_cell(cell, |figures| figures.timing_mut().allocations.add(work));
        }
    }

    pub(crate) fn resize(&mut self, cell: CellId, from: &Resource, to: &Resource) {
        if let Some(now) = self.now() {
            self.note_time(cell, from, -1, now);
            self.note_time(cell, to, 1, now);
        }
        self.apply(cell, |figures| {
            let allocated = &mut figures.mark(WrittenFlags::ALLOCATED).usage.allocated.resource;
            *allocated -= from;
            *allocated += to;
        });
    }

    /// `cell` is in the default partition, wherever the containers are.
    pub(crate) fn count_locality(&mut self, cell: CellId, locality: Locality, containers: u64) {
        self.apply(cell, |figures| {
            let activity = figures.activity_mut();
            let counter = match locality {
                Locality::Node => &mut activity.aggregate_node_local_containers_allocated,
                Locality::Rack => &mut activity.aggregate_rack_local_containers_allocated,
                Locality::OffSwitch => &mut activity.aggregate_off_switch_containers_allocated,
            };
            counter.add(&containers);
        });
    }

    /// `plain_cell` is in the default partition, and `cell` in that of the containers, if it is known.
    pub(crate) fn count_preempted(&mut self, plain_cell: CellId, cell: Option<CellId>, losses: &Losses) {
        self.apply(plain_cell, |figures| figures.preemption_mut().anywhere.add(losses));
        if let Some(cell) = cell {
            self.apply(cell, |figures| figures.preemption_mut().in_partition.add(losses));
        }
    }

    pub(crate) fn set_preempting(&mut self, preempting: &Resource) {
        let before = std::mem::replace(&mut self.open_apps_mut().preempting, preempting.clone());
        self.apply(CellId::QUEUE, |figures| {
            let sum = &mut figures.mark(WrittenFlags::PREEMPTING).preemption_mut().preempting;
            *sum -= &before;
            *sum += preempting;
        });
    }

    /// Takes back what this queue has passed up as preempting.
    pub(super) fn withdraw_preempting(&mut self) {
        if !self.open_apps().preempting.is_zero() {
            self.set_preempting(&Resource::default());
        }
    }

    pub(crate) fn shift_am_used(&mut self, cell: CellId, amount: &Resource, sign: Sign) {
        self.apply_to_cell(cell, |figures| {
            figures.mark(WrittenFlags::AM_USED).local_mut().am_used.add_times(amount, sign.step())
        });
        self.shift_queue_am_used(amount, sign);
    }

    pub(crate) fn set_am_used(&mut self, amount: &Resource) {
        self.shift_queue_am_used(&self.open_apps().am_used.clone(), Sign::Minus);
        self.shift_queue_am_used(amount, Sign::Plus);
    }

    fn shift_queue_am_used(&mut self, amount: &Resource, sign: Sign) {
        self.open_apps_mut().am_used.add_times(amount, sign.step());
        self.apply(CellId::QUEUE, |figures| figures.local_mut().am_used.add_times(amount, sign.step()));
    }
}

/// What a queue remembers of the plain calls.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedCalls {
    /// Each running attempt's app, user and start.
    pub(super) running: Vec<(Arc<str>, Option<Arc<str>>, Moment)>,
    counts: [i64; 3],
    am_used: Resource,
    preempting: Resource,
}

impl QueueChanges {
    pub(super) fn save_calls(&self) -> SavedCalls {
        let OpenApps { running, new_apps, attempts, outlived, asking: _, am_used, preempting } =
            self.open_apps();
        let running = running.iter().flat_map(|(app, runs)| {
            let runs = std::iter::once(&runs.first).chain(&runs.later);
            runs.map(|run| (Arc::clone(app), self.user_of(run.cell).cloned(), run.since))
        });
        SavedCalls {
            running: running.collect(),
            counts: [*new_apps, *attempts, *outlived],
            am_used: am_used.clone(),
            preempting: preempting.clone(),
        }
    }

    /// All but the running attempts.
    pub(super) fn restore_calls(&mut self, saved: SavedCalls) {
        let apps = self.open_apps_mut();
        [apps.new_apps, apps.attempts, apps.outlived] = saved.counts;
        (apps.am_used, apps.preempting) = (saved.am_used, saved.preempting);
    }
}

/// `C` is the queue's name for a cell.
pub(super) struct OpenApps<C> {
    /// The attempts that the plain calls have started, by app id.
    running: HashMap<Arc<str>, RunsOfId<C>>,
    new_apps: i64,
    attempts: i64,
    /// How many of `attempts` may belong to apps that have already ended, and so will not be new again.
    outlived: i64,
    /// How many tracked apps of each user are asking for resources.
    asking: HashMap<Arc<str>, i64>,
    pub(super) am_used: Resource,
    pub(super) preempting: Resource,
}

#[derive(Clone, Copy)]
pub(super) struct Run<C> {
    pub(super) since: Moment,
    pub(super) cell: C,
}

/// An id mostly runs once, but nothing stops a caller from running it again.
struct RunsOfId<C> {
    first: Run<C>,
    later: std::collections::VecDeque<Run<C>>,
}

impl<C: Copy> OpenApps<C> {
    pub(super) fn new() -> Self {
        Self {
            running: HashMap::default(),
            new_apps: 0,
            attempts: 0,
            outlived: 0,
            asking: HashMap::default(),
            am_used: Resource::default(),
            preempting: Resource::default(),
        }
    }

    pub(super) fn is_running(&self, app: &str) -> bool {
        self.running.contains_key(app)
    }

    pub(super) fn start(&mut self, app: Arc<str>, run: Run<C>) {
        match self.running.entry(app) {
            Entry::Occupied(mut runs) => runs.get_mut().later.push_back(run),
            Entry::Vacant(place) => _ = place.insert(RunsOfId { first: run, later: Default::default() }),
        }
    }

    /// Ends the app's oldest run.
    pub(super) fn stop(&mut self, app: &str) -> Option<Run<C>> {
        let runs = self.running.get_mut(app)?;
        let oldest = runs.first;
        match runs.later.pop_front() {
            Some(next) => runs.first = next,
            None => _ = self.running.remove(app),
        }
        self.running.free_spare_room();
        Some(oldest)
    }

    fn shift_attempts(&mut self, sign: Sign) {
        self.attempts += sign.step();
    }

    /// Returns the change to the apps that are between attempts. A caller may skip a step, so they stop at 0.
    pub(super) fn shift_new_apps(&mut self, sign: Sign) -> i64 {
        if sign == Sign::Minus && self.new_apps == 0 {
            self.outlived = (self.outlived + 1).min(self.attempts).max(0);
            return 0;
        }
        self.new_apps += sign.step();
        sign.step()
    }

    /// For an attempt that has just ended: whether its app is taken to have ended first.
    fn take_outlived(&mut self) -> bool {
        let has_outlived = self.outlived > 0;
        self.outlived -= i64::from(has_outlived);
        has_outlived
    }

    /// Returns whether the user has begun or ceased to have an app that is asking.
    pub(super) fn shift_asking(&mut self, user: &Arc<str>, sign: Sign) -> bool {
        let asking = self.asking.entry(Arc::clone(user)).or_default();
        let (before, after) = (*asking, *asking + sign.step());
        *asking = after;
        if after == 0 {
            self.asking.remove(user);
        }
        before == 0 || after == 0
    }
}
