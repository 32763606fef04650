//! What a job was at each time, from its records, and the events that say so.
//!
//! A job is one app with one container, and both have its id.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use queue_metrics::Resource;
use queue_metrics::events::{AppStatus, AppUpdate, ContainerStatus, ContainerUpdate, Event, Op};

use super::accounts::Accounts;
use super::record::{Owner, Record, State};
use super::values::Time;

/// Takes each event.
pub(super) type Outlet<'a> = &'a mut dyn FnMut(&Event<'_>) -> Result<()>;

/// A time in which a job was suspended. One that goes on ends at [`Time::LAST`].
pub(super) type Pause = Range<Time>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    pub(super) at: Time,
    pub(super) phase: Phase,
    pub(super) owner: Arc<Owner>,
    name: Option<Arc<str>>,
    /// If it was held before.
    eligible: Option<Time>,
    /// Whether the job's time before it is not known, so that it has no wait.
    is_recovered: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// It may not start yet, and asks for nothing. With how its container has ended, if it had one.
    Held(Option<ContainerStatus>),
    Pending(Arc<Resource>),
    Running(Arc<Resource>),
    /// It keeps all but its CPUs, as in Slurm's own accounts.
    Suspended(Arc<Resource>),
    Ended(State),
    /// Nothing more is known of it.
    Lost,
}

impl Phase {
    pub(super) fn is_final(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Lost)
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self, Self::Running(_) | Self::Suspended(_))
    }
}

/// The steps up to `now` of the `records` of one id, which are in their order. `pauses` are those that were seen.
pub(super) fn steps_of(records: &[Record], pauses: &[Pause], now: Time) -> Vec<Step> {
    let mut steps = Vec::<Step>::with_capacity(4);
    for (position, record) in records.iter().enumerate() {
        let before = records[..position].last().filter(|before| before.goes_on_in(record));
        let is_resized = before.is_some_and(|it| it.state == State::Resizing)
            || record.start.is_some_and(|it| Some(it) < record.submit);
        let mut add = |at: Time, phase: Phase| {
            let at = steps.last().map_or(at, |last| at.max(last.at));
            let mut name =
                record.name.clone().filter(|_| steps.last().is_none_or(|last| last.phase.is_final()));
            // To have waited for no time is no step.
            if let Some(last) = steps.pop_if(|last| {
                last.at == at && !last.phase.is_running() && !last.phase.is_final() && !phase.is_final()
            }) {
                name = last.name;
            }
            let begins_run = phase.is_running() && steps.last().is_none_or(|last| !last.phase.is_running());
            let is_recovered = begins_run && (record.submit.is_none() || (is_resized && steps.is_empty()));
            let eligible = record.eligible.filter(|&it| Some(it) > record.submit && it <= at);
            steps.push(Step { at, phase, owner: Arc::clone(&record.owner), name, eligible, is_recovered });
        };
        let until = record.end.unwrap_or(Time::LAST);
        let waits_from = record.submit.or((record.state == State::Pending).then_some(now));
        if let Some(submit) = waits_from.filter(|_| !is_resized) {
            let eligible = if record.submit.is_some() { record.eligible } else { Some(now) };
            let eligible = eligible.filter(|&it| it <= record.start.or(record.end).unwrap_or(now));
            if before.is_none() && eligible.is_none_or(|it| it > submit) {
                add(submit, Phase::Held(None));
            }
            if let Some(eligible) = eligible.filter(|&it| Some(it) != record.start) {
                add(eligible.max(submit), Phase::Pending(Arc::clone(&record.asked)));
            }
        }
        if let Some(start) = record.start {
            // After a resize, Start is still that of the record before.
            let run =
                start.max(record.submit.max(before.and_then(|it| it.end)).unwrap_or(start)).min(until)..until;
            add(run.start, Phase::Running(Arc::clone(&record.given)));
            for pause in pauses_in(record, start, &run, pauses) {
                add(pause.start, Phase::Suspended(Arc::clone(&record.given)));
                if pause.end < until {
                    add(pause.end, Phase::Running(Arc::clone(&record.given)));
                }
            }
        }
        let goes_on = records.get(position + 1).is_some_and(|next| record.goes_on_in(next));
        match (record.end, record.state) {
            (None, _) | (_, State::Resizing) => {}
            (Some(end), state) if state.outcome().is_some() && !goes_on => add(end, Phase::Ended(state)),
            (Some(end), State::Preempted) => add(end, Phase::Held(Some(ContainerStatus::Preempted))),
            (Some(end), _) => add(end, Phase::Held(Some(ContainerStatus::Finished))),
        }
    }
    steps
}

/// Slurm keeps only the sum of a job's pauses. What the `seen` ones lack of it is put at the end of the run, or at its
/// start while the job is running.
fn pauses_in(record: &Record, start: Time, run: &Range<Time>, seen: &[Pause]) -> Vec<Pause> {
    let clipped = seen
        .iter()
        .filter(|pause| run.contains(&pause.start))
        .map(|pause| pause.start..pause.end.min(run.end));
    let mut pauses: Vec<_> = clipped.filter(|pause| !pause.is_empty()).collect();
    let busy_until = record.elapsed.map(|elapsed| start.plus(elapsed));
    let Some(end) = record.end else {
        if pauses.is_empty() {
            pauses.push(match record.state {
                State::Suspended => busy_until.map_or(Time::LAST, |it| it.max(run.start))..Time::LAST,
                _ => run.start..run.start.plus(record.suspended),
            });
        }
        pauses.retain(|pause| !pause.is_empty());
        return pauses;
    };
    let mut left = busy_until.map_or(record.suspended, |it| end.since(it));
    for pause in &mut pauses {
        pause.end = pause.end.min(pause.start.plus(left));
        left -= pause.end.since(pause.start);
    }
    let mut cursor = end;
    while left > Duration::ZERO && cursor > run.start {
        let floor = pauses.last().map_or(run.start, |last| last.end);
        let taken = left.min(cursor.since(floor));
        (cursor, left) = (cursor.minus(taken), left - taken);
        if cursor == floor
            && let Some(last) = pauses.pop()
        {
            cursor = last.start;
        }
    }
    pauses.push(cursor..end);
    pauses.retain(|pause| !pause.is_empty());
    pauses
}

impl Step {
    /// The same job in another phase.
    pub(super) fn then(&self, at: Time, phase: Phase) -> Self {
        Self { at, phase, is_recovered: false, ..self.clone() }
    }

    /// Each event has every field that a first one needs, so it does not matter which steps were told before.
    pub(super) fn tell(&self, id: &str, accounts: &mut Accounts, outlet: Outlet<'_>) -> Result<()> {
        let mut tell = |op: Op<'_>| outlet(&Event::new(op).at(self.at.date()));
        let Owner { account, user, partition, .. } = &*self.owner;
        let billed = (!partition.is_empty()).then(|| partition.as_str().into());
        let since = self.is_recovered.then(|| self.at.date());
        let (status, container) = match &self.phase {
            Phase::Held(end) => (AppStatus::New, end.map(|end| (end, None))),
            Phase::Pending(size) => {
                (AppStatus::Pending, Some((ContainerStatus::Pending, Some(Resource::clone(size)))))
            }
            Phase::Running(size) => {
                (AppStatus::Running, Some((ContainerStatus::Running, Some(Resource::clone(size)))))
            }
            Phase::Suspended(size) => (
                AppStatus::Running,
                Some((ContainerStatus::Running, Some(Resource::clone(size).with("vcores", 0)))),
            ),
            Phase::Ended(state) => (
                state.outcome().map_or(AppStatus::Detached, AppStatus::Ended),
                (*state == State::Preempted).then_some((ContainerStatus::Preempted, None)),
            ),
            Phase::Lost => (AppStatus::Detached, None),
        };
        if let Some((end, None)) = container {
            tell(ContainerUpdate::new(id).state(end).into())?;
        }
        let mut app = AppUpdate::new(id).state(status).queue(accounts.path(account)).user(&**user);
        (app.name, app.since) = (self.name.as_deref().map(Into::into), since);
        (app.eligible, app.billed_partition) = (self.eligible.map(Time::date), billed.clone());
        if let Phase::Ended(state) = self.phase
            && state != State::Completed
        {
            app.diagnostics = Some(state.word().into());
        }
        tell(app.into())?;
        let Some((status, Some(size))) = container else { return Ok(()) };
        let mut container = ContainerUpdate::new(id).app(id).state(status).resource(size);
        (container.since, container.billed_partition) = (since, billed);
        tell(container.into())
    }
}
