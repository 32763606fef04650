//! The lives of apps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lives::{Ending, Key, Life, Line};
use super::{Date, History, Restatement, Stamp, needed};
use crate::events::error::{EventError, excerpt};
use crate::events::event::{AppStatus, AppUpdate};
use crate::figures::{Account, Accounts};

/// What a line says that decides an app's state or its charges. Its name and the like are only in the tree's table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AppLine {
    stamp: Stamp,
    state: Option<AppStatus>,
    is_unmanaged: bool,
    queue: Option<Arc<str>>,
    user: Option<Arc<str>>,
    times: Option<Box<Times>>,
    #[serde(default)]
    billed_partition: Option<Arc<str>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Times {
    since: Option<Date>,
    started: Option<Date>,
    eligible: Option<Date>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct AppFacts {
    /// Its remembered containers. Each knows its position here.
    pub(super) containers: Vec<Key>,
    /// The life before it, once that is forgotten.
    forgotten: Option<Box<Earlier>>,
    /// It is forgotten too, and stays only for its containers.
    pub(super) is_unlinked: bool,
    has_eligible: bool,
    is_unmanaged: bool,
    /// What the live counters have of it.
    has_counted_submission: bool,
    has_counted_end: bool,
    /// The times of the failovers that were [bridged](History::bridge_failover), in order.
    #[serde(default)]
    bridged: Box<[Date]>,
}

/// What a life needs to know of the one before it.
#[derive(Clone, Serialize, Deserialize)]
struct Earlier {
    user: Arc<str>,
    submitted: Date,
    end: (Date, Ending),
    has_run: bool,
}

pub(super) type AppLife = Life<AppLine, AppFacts>;

/// What an app now is, and what the live counters still lack of it.
pub(crate) struct AppNow<'a> {
    pub(crate) id: &'a Arc<str>,
    pub(crate) user: &'a Arc<str>,
    pub(crate) queue: &'a str,
    pub(crate) state: AppStatus,
    pub(crate) is_unmanaged: bool,
    pub(crate) eligible: Option<Date>,
    pub(crate) lacks_submission: bool,
    pub(crate) lacks_end: bool,
    /// False if it was first stated as ended, with `since`: whoever saw it end has counted that.
    pub(crate) counts_outcome: bool,
    pub(crate) submitted: Date,
    /// When it first ran.
    pub(crate) started: Option<Date>,
    pub(crate) ended: Option<Date>,
    /// Whether it ran before its first line.
    pub(crate) was_running: bool,
}

/// A line that has been checked, and where it goes.
pub(crate) struct AppPlan {
    line: AppLine,
    found: Option<Key>,
    begins_life: bool,
    /// Whether the app will be in the line's queue.
    pub(crate) is_current: bool,
}

impl Line for AppLine {
    type State = AppStatus;

    fn state(&self) -> Option<AppStatus> {
        self.state
    }

    fn waits(&self) -> bool {
        matches!(self.state, Some(AppStatus::New | AppStatus::Pending))
    }

    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn stamp_mut(&mut self) -> &mut Stamp {
        &mut self.stamp
    }

    fn introduces(&self) -> Option<&str> {
        self.user
            .as_deref()
            .filter(|_| self.queue.is_some() && self.state.is_some_and(|it| it != AppStatus::Detached))
    }

    fn ends(&self) -> Option<Ending> {
        match self.state? {
            AppStatus::Ended(_) => Some(Ending::Final),
            AppStatus::Detached => Some(Ending::Open),
            _ => None,
        }
    }

    fn since(&self) -> Option<Date> {
        self.times().since
    }
}

impl AppLine {
    fn times(&self) -> Times {
        self.times.as_deref().copied().unwrap_or_default()
    }

    fn says_nothing(&self) -> bool {
        self.state.is_none()
            && self.queue.is_none()
            && self.times.is_none()
            && !self.is_unmanaged
            && self.billed_partition.is_none()
    }
}

impl AppLife {
    pub(super) fn user(&self) -> Option<&Arc<str>> {
        self.story().first()?.user.as_ref()
    }

    /// Its queue at `date`, and when that may next change. Before its first line it was where that line says.
    pub(super) fn queue_at(&self, date: Date) -> (&str, Option<Date>) {
        let story = self.story();
        let (before, after) =
            story.split_at(story.partition_point(|line| line.stamp.at <= date).max(1).min(story.len()));
        let queue = before.iter().rev().find_map(|line| line.queue.as_deref());
        (queue.unwrap_or_default(), after.iter().find(|line| line.queue.is_some()).map(|line| line.stamp.at))
    }

    /// The time before which it does not wait, as the lines up to `date` give it.
    pub(super) fn eligible_at(&self, date: Date) -> Option<Date> {
        let story = if self.own.has_eligible { self.story() } else { &[] };
        story.iter().rev().filter(|line| line.stamp.at <= date).find_map(|line| line.times().eligible)
    }

    /// The last that it was given, since where an app runs may not be known while it waits.
    fn billed_partition(&self) -> Option<&str> {
        self.story().iter().rev().find_map(|line| line.billed_partition.as_deref())
    }

    fn submitted(&self) -> Option<Date> {
        let first = self.story().first()?;
        Some(first.times().since.map_or(first.stamp.at, |since| since.min(first.stamp.at)))
    }

    /// The line of its first run, and when that began.
    fn first_run(&self) -> Option<(&AppLine, Date)> {
        let (position, line) =
            self.story().iter().enumerate().find(|(_, it)| it.state == Some(AppStatus::Running))?;
        let Times { since, started, .. } = line.times();
        let earliest =
            position.checked_sub(1).map_or(Date::default(), |before| self.story()[before].stamp.at);
        Some((
            line,
            started
                .or(since.filter(|_| position == 0))
                .unwrap_or(line.stamp.at)
                .clamp(earliest, line.stamp.at),
        ))
    }

    fn summary(&self) -> Option<Earlier> {
        let (user, has_run) = (Arc::clone(self.user()?), self.first_run().is_some());
        Some(Earlier { user, submitted: self.submitted()?, end: self.end()?, has_run })
    }
}

/// Taking lines.
impl History {
    pub(crate) fn plan_app(&self, update: &AppUpdate<'_>, stamp: Stamp) -> Result<AppPlan, EventError> {
        let found = self.apps.find(&update.id, stamp.at);
        let first = found.and_then(|key| self.apps[key].story().first());
        let shared = |name: &str, known: Option<&Arc<str>>| {
            known.filter(|known| ***known == *name).map_or_else(|| name.into(), Arc::clone)
        };
        let [since, started, eligible] =
            [update.since, update.started, update.eligible].map(|it| Some(stamp.believe(it?)));
        let times = Times { since, started, eligible };
        let line = AppLine {
            stamp,
            state: update.state,
            is_unmanaged: update.unmanaged == Some(true),
            queue: update.queue.as_deref().map(|queue| shared(queue, first.and_then(|it| it.queue.as_ref()))),
            user: update.user.as_deref().map(|user| shared(user, first.and_then(|it| it.user.as_ref()))),
            times: (times != Times::default()).then(|| times.into()),
            billed_partition: update
                .billed_partition
                .as_deref()
                .map(|label| shared(label, first.and_then(|it| it.billed_partition.as_ref()))),
        };
        let found = found.map(|key| self.apps.subject_of(&line, key));
        let life = found.map(|key| &self.apps[key]);
        let end = life.and_then(Life::end).filter(|&(end, _)| end <= stamp.at);
        let is_known =
            life.is_some_and(|life| end.is_none_or(|(_, it)| it == Ending::Final) || life.may_unsweep(stamp));
        if !is_known && line.ends().is_none() {
            needed(line.queue.as_ref(), "queue", "app", &update.id)?;
            needed(line.user.as_ref(), "user", "app", &update.id)?;
            needed(line.state, "state", "app", &update.id)?;
        }
        let begins_life = found
            .is_none_or(|key| self.apps.is_succeeded_by(&line, key) && !self.apps[key].may_unsweep(stamp));
        if let (Some(life), Some(user), None) = (life, life.and_then(Life::owner), end)
            && line.user.as_deref().is_some_and(|other| other != user)
            && !life.may_yield_to(&line)
        {
            let (app, user) = (excerpt(&update.id), excerpt(user));
            return Err(EventError::refused(format!(
                "the app `{app}` is `{user}`'s, and an app's user never changes"
            )));
        }
        let is_last = life.is_none_or(|life| life.is_newest() && life.last_at() <= stamp.at);
        let is_current = is_last
            && stamp.at >= self.now
            && if begins_life { line.introduces().is_some() } else { end.is_none() };
        Ok(AppPlan { line, found, begins_life, is_current })
    }

    /// Returns the life that the line has joined.
    pub(crate) fn add_app(&mut self, id: &str, AppPlan { line, found, begins_life, .. }: AppPlan) -> Key {
        if let Some(key) = found.filter(|_| line.state == Some(AppStatus::Detached))
            && self.bridge_failover(key, line.stamp.at)
        {
            return key;
        }
        let (stamp, has_eligible, is_unmanaged) =
            (line.stamp, line.times().eligible.is_some(), line.is_unmanaged);
        let is_end = line.ends().is_some();
        let (key, old_end, is_in_order) = match found {
            None => (self.apps.begin(id, line), None, true),
            Some(previous) if begins_life => {
                let (old_end, user) = (self.app_end(previous), line.user.clone());
                let key = self
                    .apps
                    .succeed(previous, line, |next| next.user().is_none_or(|it| Some(it) == user.as_ref()));
                let is_later =
                    |begin: Date| stamp.at <= begin && old_end.unwrap_or(stamp.at).min(stamp.at) < begin;
                self.hand_over(previous, key, old_end, is_later);
                self.touch_app(previous, old_end);
                (key, self.app_end(key), stamp.at >= self.now)
            }
            Some(key) => {
                let (old_end, life) = (self.app_end(key), &mut self.apps[key]);
                let is_revived = life.unsweep(stamp);
                (key, old_end, (line.says_nothing() || life.insert(line)) && !is_revived)
            }
        };
        let facts = &mut self.apps[key].own;
        (facts.has_eligible, facts.is_unmanaged) =
            (facts.has_eligible | has_eligible, facts.is_unmanaged | is_unmanaged);
        if !is_in_order {
            self.split_app(key, old_end);
        }
        self.touch_app(key, old_end);
        // A late line may have been parted from the life that it joined.
        let key = if is_in_order { key } else { self.apps.find(id, stamp.at).unwrap_or(key) };
        if !is_end {
            self.apps[key].name(stamp);
        }
        if stamp.at < self.now
            && let Some(round) = self.missed_sweep(&self.apps[key], stamp.at, self.app_end(key))
        {
            self.sweep_app(key, round);
        }
        if let Some((at, round)) = self.bridged_before_line(key, stamp) {
            self.bridge_move(key, at, round);
        }
        self.apps[key].thin(repeats);
        key
    }

    /// For a late word that an app was let go of `at` a time, if the next restatement has recovered it. Its life stays
    /// whole, because that restatement's lines may have been dropped as repeats. The gap is charged as they say.
    fn bridge_failover(&mut self, key: Key, at: Date) -> bool {
        let life = &self.apps[key];
        let next = self.restatements.get(self.restatements.partition_point(|round| round.from < at));
        let Some(&round) = next.filter(|round| life.begins_at() < at && round.from <= life.last_seen())
        else {
            return false;
        };
        let stated = life.story().iter().find(|line| line.stamp.at >= at && line.introduces().is_some());
        if stated.is_some_and(|line| line.times().since.is_none_or(|since| at < since)) {
            return false;
        }
        self.bridge_move(key, at, round);
        let bridged = &mut self.apps[key].own.bridged;
        if let Err(position) = bridged.binary_search(&at) {
            *bridged = [&bridged[..position], &[at], &bridged[position..]].concat().into();
        }
        for container in self.apps[key].own.containers.clone() {
            self.bridge_container(container, at, round);
        }
        true
    }

    /// From `at` on it is in the queue in which the restatement after a failover has found it.
    fn bridge_move(&mut self, key: Key, at: Date, round: Restatement) {
        let life = &self.apps[key];
        let stated = life.story().iter().find(|line| line.stamp.at >= at && line.introduces().is_some());
        let has_moved = |line: &&AppLine| line.queue.as_deref() != Some(life.queue_at(at).0);
        if let Some(line) = stated.filter(|line| line.stamp.at <= round.to).filter(has_moved) {
            let moved = AppLine { stamp: Stamp { at, ..line.stamp }, state: None, ..line.clone() };
            self.apps[key].insert(moved);
        }
    }

    /// When the app was let go of, if that was bridged and `round` has turned out to be the next restatement.
    pub(super) fn bridged_before(&self, key: Key, round: Restatement) -> Option<Date> {
        let before = self.restatements.partition_point(|other| other.from < round.from).checked_sub(1);
        let after = before.map_or(Date::default(), |position| self.restatements[position].from);
        self.apps[key].own.bridged.iter().copied().find(|&at| after < at && at <= round.from)
    }

    /// The same for the restatement that a late line is part of, which is not noted until its end.
    pub(super) fn bridged_before_line(&self, key: Key, stamp: Stamp) -> Option<(Date, Restatement)> {
        let round = (stamp.is_restated && stamp.at < self.now)
            .then_some(Restatement { from: stamp.at, to: stamp.at })?;
        Some((self.bridged_before(key, round)?, round))
    }

    pub(crate) fn sweep_app(&mut self, key: Key, round: Restatement) {
        let old_end = self.app_end(key);
        self.apps[key].sweep(swept(round), round.from);
        self.split_app(key, old_end);
        self.touch_app(key, old_end);
    }

    /// A container's line names its app too, also as a late part of a restatement.
    pub(super) fn name_app(&mut self, key: Key, stamp: Stamp) {
        self.apps[key].name(stamp);
        let old_end = self.app_end(key);
        if self.apps[key].unsweep(stamp) {
            self.touch_app(key, old_end);
        }
    }

    pub(super) fn app_end(&self, key: Key) -> Option<Date> {
        self.apps[key].end().map(|(date, _)| date)
    }

    fn split_app(&mut self, key: Key, old_end: Option<Date>) {
        while let Some(first) = self.apps.split(key, None) {
            for key in [first, key] {
                let life = &mut self.apps[key];
                life.own.is_unmanaged = life.lines.iter().any(|line| line.is_unmanaged);
                life.own.has_eligible = life.lines.iter().any(|line| line.times().eligible.is_some());
            }
            self.apps[first].own.bridged = self.apps[key].own.bridged.clone();
            let later = &mut self.apps[key].own;
            let taken = (std::mem::take(&mut later.has_counted_submission), later.forgotten.take());
            let earlier = &mut self.apps[first].own;
            (earlier.has_counted_submission, earlier.forgotten) = taken;
            let second_begin = self.apps[key].begins_at();
            self.hand_over(key, first, old_end, |begin| begin < second_begin);
            self.touch_app(first, self.app_end(first));
        }
    }

    /// Gives `to` those containers of `from` whose beginning `moves` them. Their app used to end at `old_end`.
    fn hand_over(&mut self, from: Key, to: Key, old_end: Option<Date>, moves: impl Fn(Date) -> bool) {
        let containers = self.apps[from].own.containers.iter().copied();
        for key in containers.filter(|&key| moves(self.containers[key].begins_at())).collect::<Vec<_>>() {
            self.rework_container(key, old_end, |history| history.set_app_of(key, Some(to)));
        }
    }

    /// Notes that it may have changed, and its containers too if its end has moved.
    fn touch_app(&mut self, key: Key, old_end: Option<Date>) {
        self.touched.apps.push(key);
        let end = self.app_end(key);
        if end.is_some() {
            self.apps.note_ended(key, self.now);
        }
        if end != old_end {
            let is_on_time = old_end.is_none() && end >= Some(self.now);
            // From the back, since a container that is cut in two may leave the list or add to it.
            for position in (0..self.apps[key].own.containers.len()).rev() {
                let container = self.apps[key].own.containers[position];
                if is_on_time {
                    self.touch_container(container);
                } else {
                    self.rework_container(container, old_end, |_| {});
                }
            }
        }
    }
}

/// Reading and forgetting.
impl History {
    /// `None` if no line has introduced it.
    pub(crate) fn app_now(&self, key: Key) -> Option<AppNow<'_>> {
        let life = &self.apps[key];
        let (story, earlier) = (life.story(), self.continued_by(key));
        let (first, last) = (story.first()?, story.last()?);
        let stated = story.iter().rev().find_map(|line| line.state)?;
        let state = if life.end().is_some() && last.ends().is_none() { AppStatus::Detached } else { stated };
        let is_recovered = first.times().since.is_some();
        let run = life.first_run();
        Some(AppNow {
            id: &life.id,
            user: first.user.as_ref()?,
            queue: story.iter().rev().find_map(|line| line.queue.as_deref())?,
            state,
            is_unmanaged: life.own.is_unmanaged,
            eligible: life.eligible_at(last.stamp.at),
            lacks_submission: !is_recovered && earlier.is_none() && !life.own.has_counted_submission,
            lacks_end: matches!(state, AppStatus::Ended(_)) && !life.own.has_counted_end,
            counts_outcome: !(is_recovered && first.ends().is_some() && earlier.is_none()),
            submitted: earlier.as_ref().map_or(life.submitted()?, |earlier| earlier.submitted),
            started: run.map(|(_, date)| date),
            ended: life.end().map(|(date, _)| date),
            was_running: first.state == Some(AppStatus::Running)
                && (is_recovered || earlier.is_some_and(|it| it.has_run)),
        })
    }

    pub(crate) fn billed_partition_of_app(&self, key: Key) -> Option<&str> {
        self.apps[key].billed_partition()
    }

    /// Notes that the live counters have caught up with it.
    pub(crate) fn note_counted(&mut self, key: Key, submission: bool, end: bool) {
        let facts = &mut self.apps[key].own;
        facts.has_counted_submission |= submission;
        facts.has_counted_end |= end;
    }

    /// The earlier life that it goes on with: the same app, stated again.
    fn continued_by(&self, key: Key) -> Option<Earlier> {
        let life = &self.apps[key];
        let remembered = life.previous.and_then(|previous| self.apps[previous].summary());
        let earlier =
            remembered.into_iter().chain(life.own.forgotten.as_deref().cloned()).max_by_key(|it| it.end.0)?;
        let first = life.story().first()?;
        let is_same = first
            .times()
            .since
            .map_or(earlier.end.1 == Ending::Open && first.stamp.is_restated, |since| since <= earlier.end.0);
        (is_same && Some(&earlier.user) == first.user.as_ref()).then_some(earlier)
    }

    /// Enters its submission and its wait.
    pub(super) fn charge_app(&self, key: Key, accounts: &mut Accounts) {
        let life = &self.apps[key];
        let (Some(user), Some(submitted)) = (life.user(), life.submitted()) else { return };
        let partition = life.billed_partition().unwrap_or_default();
        let account =
            |date| Account { queue: life.queue_at(date).0, user: &**user, partition, app: &*life.id };
        let (earlier, first_queue) = (self.continued_by(key), account(Date::default()));
        if let Some(charges) = accounts.open(first_queue).at(submitted.moment()).filter(|_| earlier.is_none())
        {
            charges.apps += 1;
        }
        let Some((run, started)) = life.first_run().filter(|_| earlier.as_ref().is_none_or(|it| !it.has_run))
        else {
            return;
        };
        // Of an app that is first stated as running, with `since` alone, nobody knows how long it waited.
        let is_unknown = std::ptr::eq(run, &life.story()[0])
            && run.times().since.is_some()
            && run.times().started.is_none();
        let from = earlier
            .map_or(submitted, |it| it.submitted)
            .max(life.eligible_at(run.stamp.at).unwrap_or_default());
        if let Some(charges) = accounts.open(account(started)).at(started.moment()).filter(|_| !is_unknown) {
            charges.app_waits.add_to_mean(started.moment().since(from.moment()), 1);
        }
    }

    pub(super) fn forget_app(&mut self, key: Key) {
        if self.apps[key].end().is_none() {
            return;
        }
        let life = &self.apps[key];
        let (summary, next) = (life.summary().map(|own| self.with_first_submission(key, own)), life.next);
        let earlier = self.continued_by(key);
        if let Some(next) = next {
            self.apps[next].own.forgotten = summary.map(Box::new);
        }
        self.apps.unlink(key);
        (self.apps[key].own.forgotten, self.apps[key].own.is_unlinked) = (earlier.map(Box::new), true);
        self.drop_app_if_unused(key);
    }

    fn with_first_submission(&self, key: Key, own: Earlier) -> Earlier {
        Earlier {
            submitted: self.continued_by(key).map_or(own.submitted, |earlier| earlier.submitted),
            ..own
        }
    }

    pub(super) fn drop_app_if_unused(&mut self, key: Key) {
        if self.apps[key].own.is_unlinked && self.apps[key].own.containers.is_empty() {
            self.settle(|history, accounts| history.charge_app(key, accounts));
            self.apps.remove(key);
        }
    }
}

fn swept(round: Restatement) -> AppLine {
    let state = Some(AppStatus::Detached);
    AppLine {
        stamp: round.stamp(),
        state,
        is_unmanaged: false,
        queue: None,
        user: None,
        times: None,
        billed_partition: None,
    }
}

/// The lines that change neither the queue nor the time of eligibility, and are no first run or end.
fn repeats(lines: &[AppLine]) -> Vec<bool> {
    let last_state = lines.iter().rposition(|line| line.state.is_some());
    let last_partition = lines.iter().rposition(|line| line.billed_partition.is_some());
    let (mut queue, mut eligible, mut has_run, mut has_ended, mut is_introduced) =
        (None, None, false, false, false);
    let is_repeat = |(position, line): (usize, &AppLine)| {
        let runs = line.state == Some(AppStatus::Running);
        let news = [
            line.queue.is_some() && std::mem::replace(&mut queue, line.queue.clone()) != line.queue,
            line.times().eligible.is_some_and(|date| eligible.replace(date) != Some(date)),
            line.introduces().is_some() && !std::mem::replace(&mut is_introduced, true),
            runs && !std::mem::replace(&mut has_run, true),
            line.ends().is_some() && !std::mem::replace(&mut has_ended, true),
        ];
        !news.contains(&true) && ![last_state, last_partition].contains(&Some(position))
    };
    lines.iter().enumerate().map(is_repeat).collect()
}
