//! The lives of containers.

mod charges;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lives::{Ending, Key, Life, Line};
use super::{Date, History, Origin, Restatement, Stamp, needed, unknown};
use crate::events::error::{EventError, excerpt};
use crate::events::event::{ContainerStatus, ContainerUpdate};
use crate::figures::{Account, TimedChanges};
use crate::model::{Locality, Resource, Sign};

/// Past this many changes, the older half is charged and can no longer be corrected.
const MAX_CHANGES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ContainerLine {
    stamp: Stamp,
    state: Option<ContainerStatus>,
    locality: Option<Locality>,
    /// `Some(None)` takes it off its node.
    node: Option<Option<Key>>,
    /// Shared with an earlier line that says the same, as each restatement does.
    details: Option<Arc<Details>>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Details {
    app: Option<Arc<str>>,
    size: Option<Resource>,
    partition: Option<Arc<str>>,
    count: Option<u64>,
    preempted: Option<u64>,
    since: Option<Date>,
    #[serde(default)]
    billed_partition: Option<Arc<str>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ContainerFacts {
    /// Its app's life, and its position among that life's containers.
    app: Option<(Key, u32)>,
    /// When the life before it ended, once that is forgotten.
    forgotten_end: Date,
    /// What the live counters have of it, less what its lines come to. Only a late line makes them differ.
    lead: Option<Box<Tally>>,
}

pub(super) type ContainerLife = Life<ContainerLine, ContainerFacts>;

/// All that the lines up to some time have said.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ContainerSpec<'a> {
    pub(crate) state: ContainerStatus,
    pub(crate) size: &'a Resource,
    pub(crate) count: u64,
    pub(crate) preempted: u64,
    pub(crate) node: Option<Key>,
    pub(crate) partition: Option<&'a Arc<str>>,
    pub(crate) locality: Option<Locality>,
    pub(crate) billed_partition: Option<&'a Arc<str>>,
}

/// What a life adds to the live counters.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    /// Amounts times milliseconds.
    work: TimedChanges,
    /// In the order of [`Counts`].
    counts: [i128; 3],
}

/// Numbers of containers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) allocated: u64,
    /// Those and the recovered ones. Each is released in the end.
    pub(crate) entered: u64,
    pub(crate) preempted: u64,
}

/// What the live counters lack of a container that has ended.
pub(crate) struct Missed<'a> {
    pub(crate) account: Account<&'a str>,
    /// Whether the tree's table finds its app by that id.
    pub(crate) is_app_newest: bool,
    pub(crate) work: TimedChanges,
    pub(crate) counts: Counts,
    /// The size of those that were preempted, and how long they had run.
    pub(crate) last: (&'a Resource, Duration),
}

/// A line that has been checked, and where it goes.
pub(crate) struct ContainerPlan {
    line: ContainerLine,
    /// The life that it is dated in.
    pub(crate) found: Option<Key>,
    /// The life of the app that it names.
    pub(crate) app: Option<Key>,
    pub(crate) begins_life: bool,
}

impl Line for ContainerLine {
    type State = ContainerStatus;

    fn state(&self) -> Option<ContainerStatus> {
        self.state
    }

    fn waits(&self) -> bool {
        matches!(self.state, Some(ContainerStatus::Pending | ContainerStatus::Reserved))
    }

    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn stamp_mut(&mut self) -> &mut Stamp {
        &mut self.stamp
    }

    fn introduces(&self) -> Option<&str> {
        let details = self.details.as_deref().filter(|details| details.size.is_some())?;
        details.app.as_deref().filter(|_| self.state.is_some() && self.ends().is_none())
    }

    fn ends(&self) -> Option<Ending> {
        let ending = if self.stamp.origin == Origin::Sweep { Ending::Open } else { Ending::Final };
        self.state.is_some_and(ContainerStatus::is_end).then_some(ending)
    }

    fn since(&self) -> Option<Date> {
        self.details.as_ref()?.since
    }
}

impl ContainerStatus {
    pub(crate) fn is_end(self) -> bool {
        matches!(self, Self::Finished | Self::Preempted)
    }
}

impl<'a> ContainerSpec<'a> {
    fn first(line: &'a ContainerLine) -> Option<Self> {
        let (state, size) = (line.state?, line.details.as_ref()?.size.as_ref()?);
        Some(
            Self {
                state,
                size,
                count: 1,
                preempted: 0,
                node: None,
                partition: None,
                locality: None,
                billed_partition: None,
            }
            .after(line),
        )
    }

    fn after(mut self, line: &'a ContainerLine) -> Self {
        self.state = line.state.unwrap_or(self.state);
        (self.node, self.locality) = (line.node.unwrap_or(self.node), line.locality.or(self.locality));
        if let Some(details) = &line.details {
            self.size = details.size.as_ref().unwrap_or(self.size);
            self.partition = details.partition.as_ref().or(self.partition);
            self.billed_partition = details.billed_partition.as_ref().or(self.billed_partition);
            self.count = details.count.unwrap_or(self.count);
            self.preempted = self.preempted.max(details.preempted.unwrap_or(0));
        }
        self
    }

    fn running(self) -> u64 {
        if self.state == ContainerStatus::Running { self.count } else { 0 }
    }
}

impl ContainerLife {
    pub(super) fn nodes(&self) -> impl Iterator<Item = Key> {
        self.lines.iter().filter_map(|line| line.node?)
    }

    fn app(&self) -> Option<Key> {
        self.own.app.map(|(app, _)| app)
    }

    fn spec(&self) -> Option<ContainerSpec<'_>> {
        spec_of(self.story())
    }
}

fn spec_of(lines: &[ContainerLine]) -> Option<ContainerSpec<'_>> {
    let (first, rest) = lines.split_first()?;
    Some(rest.iter().fold(ContainerSpec::first(first)?, ContainerSpec::after))
}

/// Taking lines.
impl History {
    /// `node` is the one that the update names.
    pub(crate) fn plan_container(
        &self,
        update: &ContainerUpdate<'_>,
        node: Option<Option<Key>>,
        stamp: Stamp,
    ) -> Result<ContainerPlan, EventError> {
        let found = self.containers.find(&update.id, stamp.at);
        let app = update.app.as_deref().and_then(|id| self.apps.find(id, stamp.at));
        let app = app.filter(|&app| self.apps[app].user().is_some() || self.app_end(app) <= Some(stamp.at));
        let line = self.container_line(update, app, node, found.map(|key| &self.containers[key]), stamp);
        let found = found.map(|key| self.containers.subject_of(&line, key));
        let life = found.map(|key| &self.containers[key]);
        let is_end = line.ends().is_some();
        if life.is_none() && !is_end {
            needed(update.app.as_ref(), "app", "container", &update.id)?;
            needed(update.resource.as_ref(), "resource", "container", &update.id)?;
            needed(update.state, "state", "container", &update.id)?;
        }
        let has_ended = |end: Option<Date>| end.is_some_and(|end| end <= stamp.at);
        if let (Some(life), Some(key), Some(named)) = (life, found, update.app.as_deref())
            && let Some(own) = life.owner().filter(|&own| own != named)
            && !has_ended(self.container_end(key))
            && !life.may_yield_to(&line)
        {
            let (container, app) = (excerpt(&update.id), excerpt(own));
            return Err(EventError::refused(format!(
                "the container `{container}` is of the app `{app}`, and a container's app never changes"
            )));
        }
        let is_let_go = |app: Key| {
            let life = &self.apps[app];
            life.end().is_some_and(|(end, it)| it == Ending::Open && end <= stamp.at)
                && !life.may_unsweep(stamp)
        };
        if let Some(id) = update.app.as_deref().filter(|_| !is_end && app.is_none_or(is_let_go)) {
            return Err(unknown("app", id));
        }
        let begins_life = found.is_none_or(|key| {
            let life = &self.containers[key];
            // The line of its app's next life may be still to come.
            let is_of_other_life =
                life.app().and_then(|own| Some((own, self.app_end(own)?))).is_some_and(|(own, end)| {
                    if Some(own) == app { end.max(life.begins_at()) < stamp.at } else { end <= stamp.at }
                });
            let follows = is_of_other_life && line.introduces().is_some() && life.begins_at() <= stamp.at;
            follows || (self.containers.is_succeeded_by(&line, key) && !life.may_unsweep(stamp))
        });
        Ok(ContainerPlan { line, found, app, begins_life })
    }

    fn container_line(
        &self,
        update: &ContainerUpdate<'_>,
        app: Option<Key>,
        node: Option<Option<Key>>,
        life: Option<&ContainerLife>,
        stamp: Stamp,
    ) -> ContainerLine {
        let details = Details {
            app: app
                .map(|app| Arc::clone(&self.apps[app].id))
                .or_else(|| update.app.as_deref().map(Arc::from)),
            size: update.resource.clone(),
            partition: update.partition.as_deref().map(Arc::from),
            count: update.count,
            preempted: update.preempted,
            since: update.since.map(|since| stamp.believe(since)),
            billed_partition: update.billed_partition.as_deref().map(Arc::from),
        };
        let last = life.and_then(|life| life.lines.iter().rev().find_map(|line| line.details.as_ref()));
        let details = (details != Details::default())
            .then(|| last.filter(|last| ***last == details).cloned().unwrap_or_else(|| details.into()));
        ContainerLine { stamp, state: update.state, locality: update.locality, node, details }
    }

    /// Returns the life that the line has joined.
    pub(crate) fn add_container(&mut self, id: &str, plan: ContainerPlan) -> Key {
        let ContainerPlan { line, found, app, begins_life } = plan;
        let (stamp, introduces, is_end) = (line.stamp, line.introduces().is_some(), line.ends().is_some());
        let app = app.filter(|_| introduces);
        if let Some(app) = app.or_else(|| self.containers[found?].app().filter(|_| !is_end)) {
            self.name_app(app, stamp);
        }
        let key = match found {
            Some(key) if !begins_life => {
                let life = &self.containers[key];
                let is_charged = life.lines[0].stamp.origin == Origin::Summary && stamp.at < life.begins_at();
                if stamp.at >= self.now && !life.may_unsweep(stamp) && (life.app().is_some() || !introduces) {
                    self.containers[key].insert(line);
                    self.touch_container(key);
                } else if !is_charged {
                    self.rework_container(key, self.outer_end(key), |history| {
                        history.containers[key].unsweep(stamp);
                        history.containers[key].insert(line);
                    });
                }
                key
            }
            _ => self.begin_container(id, found, line, app),
        };
        // A late line may have been parted from the life that it joined.
        let key = if stamp.at < self.now { self.containers.find(id, stamp.at).unwrap_or(key) } else { key };
        if !is_end {
            self.containers[key].name(stamp);
        }
        if stamp.at < self.now
            && let Some(round) = self.missed_sweep(&self.containers[key], stamp.at, self.container_end(key))
        {
            self.sweep_container(key, round);
        }
        if let Some((at, round)) =
            self.containers[key].app().and_then(|app| self.bridged_before_line(app, stamp))
        {
            self.bridge_container(key, at, round);
        }
        self.containers[key].thin(repeats);
        self.shorten(key);
        key
    }

    fn begin_container(
        &mut self,
        id: &str,
        previous: Option<Key>,
        line: ContainerLine,
        app: Option<Key>,
    ) -> Key {
        let at = line.stamp.at;
        let next = previous.and_then(|previous| self.containers[previous].next);
        let next = next.filter(|&next| self.containers[next].app().is_none_or(|own| Some(own) == app));
        let before = next.map(|next| self.tally(next, self.outer_end(next))).unwrap_or_default();
        let key = match previous {
            None => self.containers.begin(id, line),
            Some(previous) => {
                let key = self.containers.succeed(previous, line, |_| next.is_some());
                self.touch_container(previous);
                key
            }
        };
        self.set_app_of(key, app);
        if at < self.now || next.is_some() {
            self.note_rework(key, before);
        } else {
            self.touch_container(key);
        }
        key
    }

    pub(crate) fn sweep_container(&mut self, key: Key, round: Restatement) {
        let life = &self.containers[key];
        let failover = life.app().and_then(|app| self.bridged_before(app, round));
        let lost_at = failover.filter(|&at| life.begins_at() < at);
        self.rework_container(key, self.outer_end(key), |history| {
            let life = &mut history.containers[key];
            life.sweep(swept(round), round.from);
            if let Some(at) = lost_at {
                life.insert(swept(Restatement { from: at, to: at }));
            }
        });
    }

    /// From `at` on it is what the restatement after a failover has found: gone, or as it is stated there.
    pub(super) fn bridge_container(&mut self, key: Key, at: Date, round: Restatement) {
        let life = &self.containers[key];
        let is_found = |line: &&ContainerLine| (round.from..=round.to).contains(&line.stamp.at);
        let Some(line) = life.story().iter().find(is_found).filter(|_| life.begins_at() < at) else { return };
        if line.stamp.origin == Origin::Sweep || line.since().is_some_and(|since| since <= at) {
            let line = ContainerLine { stamp: Stamp { at, ..line.stamp }, ..line.clone() };
            self.rework_container(key, self.outer_end(key), |history| {
                _ = history.containers[key].insert(line)
            });
        }
    }

    /// Makes a change that is not simply the next step, and so takes the live counters out of step. Its app used to
    /// end at `outer_end`.
    pub(super) fn rework_container(
        &mut self,
        key: Key,
        outer_end: Option<Date>,
        change: impl FnOnce(&mut Self),
    ) {
        let before = self.tally(key, outer_end);
        change(self);
        self.note_rework(key, before);
    }

    fn note_rework(&mut self, key: Key, mut lead: Tally) {
        self.find_app_of(key);
        while let Some(first) = self.containers.split(key, self.outer_end(key)) {
            self.containers[first].own.forgotten_end = self.containers[key].own.forgotten_end;
            let app = self.containers[key].app();
            self.set_app_of(first, app.filter(|_| self.containers[first].owner().is_some()));
            self.set_app_of(key, None);
            self.find_app_of(key);
            lead.shift(&self.tally(first, self.outer_end(first)), Sign::Minus);
            self.touch_container(first);
        }
        lead.shift(&self.tally(key, self.outer_end(key)), Sign::Minus);
        self.containers[key].own.lead.get_or_insert_default().shift(&lead, Sign::Plus);
        self.touched.containers.push((key, true));
        self.note_if_ended(key);
    }

    /// For a life whose first line may have changed.
    fn find_app_of(&mut self, key: Key) {
        let life = &self.containers[key];
        let Some((id, first)) = life.owner().zip(life.story().first()) else {
            return self.set_app_of(key, None);
        };
        let own = life.app().map(|app| &self.apps[app]);
        if own.is_none_or(|app| *app.id != *id || first.stamp.at < app.begins_at())
            && let Some(app) = self.apps.find(id, first.stamp.at)
        {
            self.set_app_of(key, Some(app));
        }
    }

    pub(super) fn set_app_of(&mut self, key: Key, app: Option<Key>) {
        if self.containers[key].app() == app {
            return;
        }
        if let Some((old, position)) = self.containers[key].own.app.take() {
            let list = &mut self.apps[old].own.containers;
            list.swap_remove(position as usize);
            if let Some(&moved) = list.get(position as usize) {
                self.containers[moved].own.app = Some((old, position));
            }
            self.drop_app_if_unused(old);
        }
        if let Some(app) = app {
            let list = &mut self.apps[app].own.containers;
            self.containers[key].own.app = Some((app, list.len() as u32));
            list.push(key);
        }
    }

    pub(super) fn touch_container(&mut self, key: Key) {
        self.touched.containers.push((key, false));
        self.note_if_ended(key);
    }

    fn note_if_ended(&mut self, key: Key) {
        if self.container_end(key).is_some() {
            self.containers.note_ended(key, self.now);
        }
    }

    /// Keeps a container that changes without end from taking memory without end.
    fn shorten(&mut self, key: Key) {
        let (life, half) = (&self.containers[key], MAX_CHANGES / 2);
        if life.lines.len() <= MAX_CHANGES || life.story().len() < life.lines.len() {
            return;
        }
        let (Some(spec), Some(app)) = (spec_of(&life.lines[..half]), life.app()) else { return };
        let at = life.lines[half - 1].stamp.at;
        let waits_from =
            life.lines[..half].iter().rev().find(|line| line.state.is_some_and(|it| it != spec.state));
        let details = Details {
            app: Some(Arc::clone(&self.apps[app].id)),
            size: Some(spec.size.clone()),
            partition: spec.partition.cloned(),
            count: Some(spec.count),
            preempted: Some(spec.preempted),
            since: Some(waits_from.unwrap_or(&life.lines[0]).stamp.at).filter(|_| spec.running() == 0),
            billed_partition: spec.billed_partition.cloned(),
        };
        let summary = ContainerLine {
            stamp: Stamp { at, origin: Origin::Summary, is_restated: false },
            state: Some(spec.state),
            locality: spec.locality,
            node: Some(spec.node),
            details: Some(details.into()),
        };
        self.settle(|history, accounts| {
            history.charge_lines(key, &history.containers[key].lines[..half], at, accounts)
        });
        self.containers[key].replace_before(half, summary);
    }
}

/// Reading and forgetting.
impl History {
    /// What it now is, with its app's life, and since when if its first line says. One that has ended with its app or
    /// its id is finished. `None` if no line has introduced it.
    pub(crate) fn container_now(&self, key: Key) -> Option<(ContainerSpec<'_>, Key, Option<Date>)> {
        let life = &self.containers[key];
        let (mut spec, app) = (life.spec()?, life.app()?);
        if !spec.state.is_end() && self.container_end(key).is_some() {
            spec.state = ContainerStatus::Finished;
        }
        Some((spec, app, life.story()[0].since()))
    }

    /// Since when it has been running, or else waiting.
    pub(crate) fn container_since(&self, key: Key) -> Option<Date> {
        let story = self.containers[key].story();
        let is_running = spec_of(story)?.state == ContainerStatus::Running;
        let differs = |line: &ContainerLine| {
            line.state.is_some_and(|it| (it == ContainerStatus::Running) != is_running)
        };
        let after = story.iter().rposition(differs).map_or(0, |position| position + 1);
        let first = story[after..].iter().find(|line| line.state.is_some())?;
        Some(first.since().filter(|_| after == 0).map_or(first.stamp.at, |since| since.min(first.stamp.at)))
    }

    pub(crate) fn container_id(&self, key: Key) -> &str {
        &self.containers[key].id
    }

    /// Notes what the live counters have counted of a line that came late.
    pub(crate) fn note_late_counts(&mut self, key: Key, counts: Counts) {
        if let Some(lead) = &mut self.containers[key].own.lead {
            lead.count(counts);
        }
    }

    /// For a container that has ended. What they have counted too much stays as their lead.
    pub(crate) fn take_missed(&mut self, key: Key) -> Option<Missed<'_>> {
        let lead = self.containers[key].own.lead.as_mut()?;
        let take = |count: &mut i128| u64::try_from(-std::mem::replace(count, (*count).max(0))).unwrap_or(0);
        let (work, [allocated, entered, preempted]) =
            (lead.work.take_deficit(), lead.counts.each_mut().map(take));
        self.containers[key].own.lead.take_if(|lead| lead.work.is_zero() && lead.counts == [0; 3]);
        let life = &self.containers[key];
        let (spec, app, end) = (life.spec()?, &self.apps[life.app()?], self.container_end(key)?);
        let run = life.story().iter().find(|line| line.state == Some(ContainerStatus::Running));
        let ran_for = run.map_or(Duration::ZERO, |run| end.moment().since(run.stamp.at.moment()));
        (!work.is_zero() || [allocated, entered, preempted] != [0; 3]).then_some(Missed {
            account: self.account_at(key, ContainerSpec { billed_partition: None, ..spec }, end)?.0,
            is_app_newest: app.is_newest(),
            work,
            counts: Counts { allocated, entered, preempted },
            last: (spec.size, ran_for),
        })
    }

    fn outer_end(&self, key: Key) -> Option<Date> {
        self.app_end(self.containers[key].app()?)
    }

    pub(super) fn container_end(&self, key: Key) -> Option<Date> {
        self.containers[key].end().map(|(date, _)| date).into_iter().chain(self.outer_end(key)).min()
    }

    pub(super) fn forget_container(&mut self, key: Key) {
        let Some(end) = self.container_end(key) else { return };
        self.settle(|history, accounts| history.charge_container(key, history.now, accounts));
        if let Some(next) = self.containers[key].next {
            self.containers[next].own.forgotten_end = end;
        }
        self.set_app_of(key, None);
        self.containers.unlink(key);
        self.containers.remove(key);
    }
}

impl Tally {
    fn count(&mut self, Counts { allocated, entered, preempted }: Counts) {
        for (sum, count) in self.counts.iter_mut().zip([allocated, entered, preempted]) {
            *sum += i128::from(count);
        }
    }

    fn shift(&mut self, other: &Self, sign: Sign) {
        self.work.shift(&other.work, sign);
        for (sum, count) in self.counts.iter_mut().zip(other.counts) {
            *sum += count * i128::from(sign.step());
        }
    }
}

fn swept(round: Restatement) -> ContainerLine {
    let state = Some(ContainerStatus::Finished);
    ContainerLine { stamp: round.stamp(), state, locality: None, node: None, details: None }
}

/// The lines that leave the containers as they were, and those after their end.
fn repeats(lines: &[ContainerLine]) -> Vec<bool> {
    let (mut spec, mut has_ended) = (None::<ContainerSpec<'_>>, false);
    let is_repeat = |line| {
        let before = spec;
        spec = spec.map(|it| it.after(line)).or_else(|| line.introduces().and(ContainerSpec::first(line)));
        let is_first_end = line.ends().is_some() && !std::mem::replace(&mut has_ended, true);
        !is_first_end && (has_ended || spec == before)
    };
    lines.iter().map(is_repeat).collect()
}
