//! Follows a live cluster. `squeue` tells what is there now, and `sacct` what has ended since the last poll.
//!
//! At each poll it works out every changed job's steps again, and tells those that differ from the last time. Each has
//! its own time, and a repeated event changes nothing, so a job is charged once however it was seen.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use queue_metrics::events::{AppStatus, AppUpdate, ContainerStatus, Event, NodeUpdate, Op};
use queue_metrics::{AppState, NodeState, QueueTree};
use serde::{Deserialize, Serialize};

use super::accounts::{self, Accounts};
use super::commands::Cluster;
use super::nodes::Nodes;
use super::record::{Record, RecordReader, State};
use super::steps::{Outlet, Pause, Phase, Step, steps_of};
use super::table::{self, Headers, Item};
use super::values::{JobId, JobIds, Time};

/// The database can hear of an end this much later, so `sacct` is asked for so long, and at so many polls.
const OVERLAP: Duration = Duration::from_secs(5 * 60);
const OVERLAP_POLLS: usize = 10;

/// A longer time without a poll is made up for in pieces.
const LONGEST_QUERY: Duration = Duration::from_secs(6 * 3600);

const ACCOUNTS_PERIOD: Duration = Duration::from_secs(5 * 60);
const SECOND: Duration = Duration::from_secs(1);

/// What a follower needs after a restart, beside the tree. It must be stored together with the events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    /// When `squeue` was last asked.
    polled_at: Time,
    /// `sacct` has been asked often enough for what ended before this.
    settled_until: Time,
    pauses: Vec<(JobId, Vec<Pause>)>,
}

pub(crate) struct Follower {
    cluster: Box<dyn Cluster>,
    polled_at: Time,
    /// The times of the last polls. `sacct` is asked from the first.
    overlap: VecDeque<Time>,
    jobs: HashMap<JobId, Job>,
    accounts: Accounts,
    accounts_at: Option<Time>,
    /// Those that jobs have named, and `sacctmgr` did not know.
    unknown_accounts: BTreeSet<String>,
    settings: BTreeMap<String, Vec<Op<'static>>>,
    nodes: Nodes,
    /// The nodes that the tree had at the start, until the first poll.
    inherited_nodes: Vec<String>,
}

#[derive(Default)]
struct Job {
    /// From `sacct`.
    ended: Vec<Record>,
    /// From `squeue`.
    current: Option<Record>,
    pauses: Vec<Pause>,
    told: Vec<Step>,
    /// When `squeue` last had it.
    seen_at: Time,
    has_changed: bool,
    /// For a job that an earlier process has told of: whether it was running then. It is `None` once it has steps.
    inherited: Option<bool>,
}

/// How a poll has gone.
pub(crate) struct Poll {
    /// Whether it was about the present. If not, the next should follow at once.
    pub(crate) is_current: bool,
    /// Why each row that was left out could not be read.
    pub(crate) refusals: Vec<String>,
}

impl Follower {
    /// Goes on from `memory`, with the jobs and nodes that `tree` has.
    pub(crate) fn new(
        cluster: impl Cluster + 'static,
        memory: Option<Memory>,
        tree: &QueueTree,
        now: SystemTime,
    ) -> Self {
        let fresh = Memory { settled_until: Time::of(now).minus(OVERLAP), ..Memory::default() };
        let Memory { polled_at, settled_until, pauses } = memory.unwrap_or(fresh);
        let mut jobs = HashMap::<JobId, Job>::new();
        for app in tree.apps().filter(|app| app.finished_at().is_none()) {
            if let Ok(JobIds::One(id)) = JobIds::parse(app.id()) {
                let inherited = Some(app.state() == AppState::Running);
                jobs.insert(id, Job { inherited, seen_at: polled_at, ..Job::default() });
            }
        }
        for (id, pauses) in pauses {
            jobs.entry(id).or_default().pauses = pauses;
        }
        Self {
            cluster: Box::new(cluster),
            polled_at,
            overlap: [settled_until].into(),
            jobs,
            accounts: Accounts::default(),
            accounts_at: None,
            unknown_accounts: BTreeSet::new(),
            settings: tree.queues().map(|queue| (queue.path().to_owned(), Vec::new())).collect(),
            nodes: Nodes::default(),
            inherited_nodes: tree.nodes().map(|node| node.id().to_owned()).collect(),
        }
    }

    pub(crate) fn memory(&self) -> Memory {
        let paused = self.jobs.iter().filter(|(_, job)| !job.pauses.is_empty());
        let pauses = paused.map(|(&id, job)| (id, job.pauses.clone())).collect();
        Memory { polled_at: self.polled_at, settled_until: self.overlap[0], pauses }
    }

    /// Tells what has changed. If a command fails, it tells nothing, and the next poll makes up for it.
    pub(crate) fn poll(&mut self, now: SystemTime, outlet: Outlet<'_>) -> Result<Poll> {
        let (now, from, mut refusals) = (Time::of(now), self.overlap[0], Vec::new());
        let is_current = now.since(self.overlap[self.overlap.len() - 1]) <= LONGEST_QUERY;
        let to = if is_current { now } else { from.plus(LONGEST_QUERY) };
        let queue =
            is_current.then(|| records("squeue", &self.cluster.queue()?, &mut refusals)).transpose()?;
        // Later than `now`, for what `squeue` has seen end meanwhile.
        let ended = self.cluster.ended_jobs(from, if is_current { to.plus(OVERLAP) } else { to })?;
        let ended = records("sacct", &ended, &mut refusals)?;
        let nodes = is_current.then(|| self.cluster.nodes()).transpose()?;
        let former_accounts = self.refresh_accounts(queue.iter().flatten().chain(&ended), now)?;

        for record in ended {
            self.jobs.entry(record.id).or_default().note_ended(record);
        }
        for record in queue.into_iter().flatten().filter(|record| record.end.is_none_or(|end| end >= from)) {
            // What is left of a cancelled array can look like a job of its own. `sacct` has its tasks.
            if record.end.is_none() || record.start.is_some() || self.jobs.contains_key(&record.id) {
                self.jobs.entry(record.id).or_default().note_current(record, now);
            }
        }
        self.tell_jobs(is_current.then_some(now), outlet)?;
        if let Some(former) = former_accounts {
            self.tell_moves(former, to, outlet)?;
        }
        if let Some(nodes) = nodes {
            self.tell_cluster(nodes, now, outlet)?;
            self.polled_at = now;
        } else {
            self.overlap.clear();
        }
        self.overlap.push_back(to.max(from));
        while self.overlap.len() > OVERLAP_POLLS && now.since(self.overlap[1]) >= OVERLAP {
            self.overlap.pop_front();
        }
        self.jobs.retain(|_, job| !job.is_over_before(self.overlap[0]));
        Ok(Poll { is_current, refusals })
    }

    /// Asks again now and then, and when a job names a new account. Returns the old ones, if they have changed.
    fn refresh_accounts<'a>(
        &mut self,
        records: impl Iterator<Item = &'a Record>,
        now: Time,
    ) -> Result<Option<Accounts>> {
        let unknown =
            records.map(|record| &record.owner.account).filter(|account| !self.accounts.has(account));
        let unknown: BTreeSet<&String> = unknown.collect();
        let is_due = self.accounts_at.is_none_or(|at| now.since(at) >= ACCOUNTS_PERIOD);
        if !is_due && unknown.iter().all(|&account| self.unknown_accounts.contains(account)) {
            return Ok(None);
        }
        let accounts = self.cluster.accounts()?;
        (self.unknown_accounts, self.accounts_at) = (unknown.into_iter().cloned().collect(), Some(now));
        Ok((accounts != self.accounts).then(|| std::mem::replace(&mut self.accounts, accounts)))
    }

    /// `now` is `None` while the past is made up for, and nothing is known of the present.
    fn tell_jobs(&mut self, now: Option<Time>, outlet: Outlet<'_>) -> Result<()> {
        let (mut news, mut lost) = (Vec::new(), Vec::new());
        for (&id, job) in &mut self.jobs {
            if std::mem::take(&mut job.has_changed) {
                news.extend(job.new_steps(now, self.polled_at).into_iter().map(|step| (id, step)));
            }
            if now.is_some_and(|now| job.is_lost(now, self.overlap[0])) {
                let at = job.told.last().map_or(job.seen_at, |last| last.at.max(job.seen_at));
                job.told.extend(job.told.last().map(|last| last.then(at, Phase::Lost)));
                (job.inherited, job.current) = (None, None);
                lost.push((at, id));
            }
        }
        news.sort_by_key(|(id, step)| (step.at, *id));
        for (id, step) in news {
            step.tell(&id.to_string(), &mut self.accounts, outlet)?;
        }
        lost.sort_unstable();
        let detach = |&(at, id): &(Time, JobId)| {
            Event::new(AppUpdate::new(id.to_string()).state(AppStatus::Detached)).at(at.date())
        };
        lost.iter().try_for_each(|job| outlet(&detach(job)))
    }

    /// The live jobs of an account that has another parent go with it. What they have used stays.
    fn tell_moves(&mut self, mut former: Accounts, now: Time, outlet: Outlet<'_>) -> Result<()> {
        for (id, job) in &self.jobs {
            let Some(last) = job.told.last().filter(|last| !last.phase.is_final()) else { continue };
            let (account, path) = (&last.owner.account, self.accounts.path(&last.owner.account));
            if former.has(account) && former.path(account) != path {
                outlet(&Event::new(AppUpdate::new(id.to_string()).queue(path)).at(now.max(last.at).date()))?;
            }
        }
        Ok(())
    }

    fn tell_cluster(&mut self, nodes: Nodes, now: Time, outlet: Outlet<'_>) -> Result<()> {
        let mut tell = |op: Op<'_>| outlet(&Event::new(op).at(now.date()));
        let (former, inherited) =
            (std::mem::replace(&mut self.nodes, nodes), std::mem::take(&mut self.inherited_nodes));
        for name in former.0.keys().chain(&inherited).filter(|&name| !self.nodes.0.contains_key(name)) {
            tell(NodeUpdate::new(&**name).state(NodeState::Shutdown).into())?;
        }
        for (name, node) in self.nodes.0.iter().filter(|&(name, node)| former.0.get(name) != Some(node)) {
            tell(node.update(name).into())?;
        }
        let former = std::mem::replace(&mut self.settings, self.accounts.settings(Some(&self.nodes.size())));
        let gone = former.keys().filter(|&path| !self.settings.contains_key(path) && path != "root");
        gone.flat_map(|path| accounts::no_settings(path.clone())).try_for_each(&mut tell)?;
        let changed = self.settings.iter().filter(|&(path, ops)| former.get(path) != Some(ops));
        changed.flat_map(|(_, ops)| ops.clone()).try_for_each(&mut tell)?;
        // It comes at each poll, and so moves the clock.
        tell(self.nodes.availability())
    }
}

fn records(program: &str, text: &[u8], refusals: &mut Vec<String>) -> Result<Vec<Record>> {
    let (mut reader, mut records) = (RecordReader::new(TimeZone::UTC), Vec::new());
    let visit = |_, item: Item<'_>| match item {
        Item::Header(header) => reader.begin(header),
        Item::Row(row) => {
            match row.and_then(|row| reader.read(&row)) {
                Ok(Some((first, others))) => {
                    records.push(first.clone());
                    records.extend(others.map(|id| Record { id, ..first.clone() }));
                }
                Ok(None) => {}
                Err(error) => refusals.push(format!("a row of {program}: {error:#}")),
            }
            Ok(())
        }
    };
    table::read(text, Headers::One, visit)
        .with_context(|| format!("cannot read what {program} has printed"))?;
    Ok(records)
}

impl Job {
    fn note_ended(&mut self, record: Record) {
        if record.end.is_some() && !self.ended.contains(&record) {
            self.ended.retain(|other| !other.is_same(&record));
            self.ended.push(record);
            self.ended.sort_by_key(Record::order);
            self.has_changed = true;
        }
    }

    fn note_current(&mut self, mut record: Record, now: Time) {
        self.seen_at = now;
        // On its way back to the queue, a job has the times of neither run.
        if record.state == State::Running && record.start.is_none() {
            return;
        }
        if self.current.as_ref().is_some_and(|last| last.submit < record.submit)
            && let (mut records, true) = self.records()
            && let Some(last) = records.pop()
        {
            // It stands in for the earlier run's record, until `sacct` has that.
            let state = if last.end.is_some() { last.state } else { State::Requeued };
            self.note_ended(Record { end: last.end.or(record.submit), state, ..last });
        }
        if record.end.is_none() {
            self.has_changed |= self.note_pauses(&record, now);
            // It differs at each poll, and the pauses have all that it tells.
            record.elapsed = None;
        }
        let has_become_eligible = self.told.last().is_some_and(|last| matches!(last.phase, Phase::Held(_)))
            && record.eligible.is_some_and(|at| at <= now);
        self.has_changed |= has_become_eligible || self.current.as_ref() != Some(&record);
        self.current = Some(record);
    }

    /// Works out from the time that it has used when it was suspended or resumed. Returns whether it was.
    fn note_pauses(&mut self, record: &Record, now: Time) -> bool {
        let Some(start) = record.start else { return false };
        let is_paused = self.pauses.last().is_some_and(|last| last.start >= start && last.end == Time::LAST);
        let over = self.pauses.iter().filter(|pause| pause.start >= start && pause.end != Time::LAST);
        let unpaused =
            |used: Duration| start.plus(used + over.map(|pause| pause.end.since(pause.start)).sum());
        let busy_until = record.elapsed.map_or(now, unpaused);
        match (record.state == State::Suspended, self.pauses.last_mut()) {
            (true, last) if !is_paused => {
                // One of an earlier run cannot go on.
                let floor = last.map_or(start, |last| {
                    last.end = if last.end == Time::LAST { start } else { last.end };
                    last.end
                });
                self.pauses.push(busy_until.max(floor)..Time::LAST);
            }
            (false, Some(last)) if is_paused => {
                last.end = now.minus(busy_until.since(last.start)).max(last.start)
            }
            _ => return false,
        }
        true
    }

    /// `sacct` knows better than `squeue`, which after a resize still has the first record's Submit.
    fn records(&self) -> (Vec<Record>, bool) {
        let mut records = self.ended.clone();
        let Some(mut current) = self.current.clone() else { return (records, false) };
        for ended in
            self.ended.iter().filter(|ended| ended.submit >= self.current.as_ref().and_then(|it| it.submit))
        {
            if ended.state != State::Resizing {
                return (records, false);
            }
            current.submit = ended.end;
        }
        records.push(current);
        (records, true)
    }

    /// The steps that have not been told as they now are. `polled_at` is the time of the last poll.
    fn new_steps(&mut self, now: Option<Time>, polled_at: Time) -> Vec<Step> {
        let (records, has_current) = self.records();
        let steps = steps_of(&records, &self.pauses, now.unwrap_or(Time::LAST));
        let has_run = steps.iter().any(|step| step.phase.is_running());
        let has_ended = steps.last().is_some_and(|last| last.phase.is_final());
        if has_ended && !has_run && self.told.last().is_some_and(|last| last.phase == Phase::Lost) {
            // A task that was cancelled alone, and now again with the rest of its array.
            return Vec::new();
        }
        let was_running = self.inherited == Some(true);
        if self.inherited.take().is_some() && has_current && records.len() == 1 {
            // The earlier process has told those, and may have known of a size that the job no longer has.
            self.told = steps.iter().filter(|step| step.at < polled_at).cloned().collect();
            if let Some(last) =
                self.told.last().filter(|last| !last.phase.is_running() && !last.phase.is_final())
            {
                // It may have been held or released since.
                self.told.push(last.then(polled_at.minus(SECOND).max(last.at), Phase::Lost));
            }
        }
        let mut news = Vec::new();
        let times: BTreeSet<Time> = self.told.iter().chain(&steps).map(|step| step.at).collect();
        for at in times {
            let [old, new] = [&self.told, &steps].map(|steps| {
                &steps
                    [steps.partition_point(|step| step.at < at)..steps.partition_point(|step| step.at <= at)]
            });
            match steps.iter().rfind(|step| step.at < at) {
                // A step that was told and is no more gets what has held since before it.
                Some(before) if new.is_empty() => news.push(before.then(
                    at,
                    match before.phase {
                        Phase::Held(_) => Phase::Held(Some(ContainerStatus::Finished)),
                        ref phase => phase.clone(),
                    },
                )),
                _ => news.extend_from_slice(new.strip_prefix(old).unwrap_or(new)),
            }
        }
        // It was requeued while nobody looked, and `sacct` does not have the earlier run yet.
        if let Some(first) =
            news.first_mut().filter(|first| was_running && first.phase == Phase::Held(None) && !has_run)
        {
            first.phase = Phase::Held(Some(ContainerStatus::Finished));
        }
        self.told = steps;
        news
    }

    /// Whether `squeue` no longer has it, and no end is known. One that was running waits for `sacct` a while.
    fn is_lost(&self, now: Time, settled_until: Time) -> bool {
        let last = self.told.last().map(|last| &last.phase).filter(|phase| !phase.is_final());
        let was_running = self.inherited.or(last.map(Phase::is_running));
        was_running.is_some_and(|was_running| self.seen_at < if was_running { settled_until } else { now })
    }

    fn is_over_before(&self, time: Time) -> bool {
        self.inherited.is_none()
            && self.told.last().is_none_or(|last| last.phase.is_final() && last.at < time)
    }
}
