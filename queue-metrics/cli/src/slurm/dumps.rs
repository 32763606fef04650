//! What `sacct` and `sacctmgr` have printed, in any order and overlapping, as events in the order of their times.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io::Read;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use jiff::tz::TimeZone;
use queue_metrics::events::{Event, Op};
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::accounts::{Accounts, Association, AssociationReader, NoParents};
use super::commands::{Cluster, Commands};
use super::nodes::Nodes;
use super::record::{Record, RecordReader, SAME_MOMENT, State};
use super::steps::{Outlet, Phase, Step, steps_of};
use super::table::{self, Column, CutValue, Header, Headers, Item, Row};
use super::values::{JobId, TaskIds, Time};
use crate::messages::MAX_SHOWN_REFUSALS;

const SAVE_JOBS: &str = "save the jobs with: SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct --allusers --allocations \
    --duplicates --parsable2 --noconvert --starttime=DATE --endtime=now --format=JobID,Cluster,Account,User,Partition,\
    State,Submit,Eligible,Start,End,ElapsedRaw,Suspended,ReqTRES,AllocTRES";
const SAVE_ACCOUNTS: &str = "save the accounts with: sacctmgr --parsable2 show assoc withdeleted \
    format=Cluster,Account,User,ParentName,Share,GrpTRES,GrpJobs";

/// They are all kept in memory, to be put in order.
const MAX_RECORDS: usize = 50_000_000;

/// The same record of another dump is no further away than this, once they are sorted.
const NEIGHBOURS: usize = 8;

const DAY: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Dumps {
    /// Each with the time up to which its dump tells of it.
    records: Vec<(Record, Time)>,
    /// The position of each array's first task, and its others, which get their records once all have been counted.
    arrays: Vec<(usize, TaskIds)>,
    job_count: usize,
    reader: RecordReader,
    associations: Vec<Association>,
    accounts: Accounts,
    nodes: Option<Nodes>,
    /// Whether the dumps of jobs have `JobID`, and not only `JobIDRaw`.
    has_full_ids: Option<bool>,
    /// Warnings, and the rows that were refused.
    messages: Vec<String>,
    refused: Refused,
}

/// The rows that could not be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refused {
    pub(crate) count: u64,
    /// Its place and cause.
    pub(crate) last: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Jobs,
    Accounts,
}

impl Dumps {
    pub(crate) fn new() -> Self {
        let (records, associations, accounts, nodes, has_full_ids, messages, refused) = Default::default();
        let (arrays, job_count, reader) = (Vec::new(), 0, RecordReader::new(TimeZone::system()));
        Self {
            records,
            arrays,
            job_count,
            reader,
            associations,
            accounts,
            nodes,
            has_full_ids,
            messages,
            refused,
        }
    }

    /// Asks Slurm itself for the jobs of a period, a day at a time, since a site may allow no long query.
    pub(crate) fn ask(
        &mut self,
        commands: &Commands,
        from: SystemTime,
        to: Option<SystemTime>,
        progress: &ProgressBar,
    ) -> Result<()> {
        let (mut from, now) = (Time::of(from), Time::of(SystemTime::now()));
        let to = to.map_or(now, Time::of).min(now);
        ensure!(from < to, "--from is in the future");
        progress.set_length(to.since(from).as_secs().div_ceil(DAY.as_secs()));
        while from < to {
            let next = from.plus(DAY).min(to);
            self.read_table("sacct", &commands.jobs(from, next)?[..], Headers::One)?;
            progress.inc(1);
            from = next;
        }
        self.records.iter_mut().for_each(|(_, until)| *until = now);
        (self.accounts, self.nodes) = (commands.accounts()?, Some(commands.nodes()?));
        Ok(())
    }

    /// Takes a saved dump of jobs or of accounts.
    pub(crate) fn read(&mut self, name: &str, bytes: impl Read) -> Result<()> {
        self.read_table(name, bytes, Headers::Many)
    }

    fn read_table(&mut self, name: &str, bytes: impl Read, headers: Headers) -> Result<()> {
        let (mut kind, mut tree, first) = (Kind::Jobs, AssociationReader::default(), self.records.len());
        let (mut rows, mut undated, refused) = (0, first, self.refused.count);
        let outcome = table::read(bytes, headers, |line, item| {
            let outcome = match item {
                Item::Header(header) => {
                    self.date_records(std::mem::replace(&mut undated, self.records.len()));
                    kind = Kind::of(header)?;
                    return if kind == Kind::Jobs { self.begin_jobs(header) } else { Ok(()) };
                }
                Item::Row(row) if kind == Kind::Jobs => {
                    rows += 1;
                    row.and_then(|row| self.read_jobs(&row))
                }
                Item::Row(row) => row.and_then(|row| tree.read(&row)).map(|it| self.associations.push(it)),
            };
            ensure!(self.job_count <= MAX_RECORDS, "the dumps have more than {MAX_RECORDS} jobs");
            match outcome {
                Err(error) if error.is::<CutValue>() || error.is::<NoParents>() => {
                    bail!("line {line}: {error}")
                }
                Err(error) => self.refuse(format!("{name}:{line}: {error:#}")),
                Ok(()) => {}
            }
            Ok(())
        });
        let remedy = if kind == Kind::Jobs { SAVE_JOBS } else { SAVE_ACCOUNTS };
        outcome.map_err(|error| anyhow!("{name}: {error:#}; {remedy}"))?;
        ensure!(
            rows == 0 || self.records.len() > first || self.refused.count > refused,
            "{name}: each JobID has a dot, and so is that of a step and not of a job; {SAVE_JOBS}"
        );
        let shortfalls = std::mem::take(&mut self.reader.shortfalls);
        if !shortfalls.is_empty() {
            let causes: Vec<_> = shortfalls.iter().map(|it| it.cause()).collect();
            self.messages.push(format!("{name}: warning: {}; {SAVE_JOBS}", causes.join("; ")));
        }
        self.date_records(undated);
        Ok(())
    }

    fn read_jobs(&mut self, row: &Row<'_>) -> Result<()> {
        if let Some((first, others)) = self.reader.read(row)? {
            self.job_count += 1 + others.left();
            self.arrays.extend((others.left() > 0).then_some((self.records.len(), others)));
            self.records.push((first, Time::default()));
        }
        Ok(())
    }

    /// For the records from `first` on, which are those of one dump. It does not say when it was saved, but a running job does.
    fn date_records(&mut self, first: usize) {
        let saved = self.records[first..].iter().filter_map(|(record, _)| record.latest_time()).max();
        for (record, until) in &mut self.records[first..] {
            *until = saved.unwrap_or_default();
            record.settle_start(*until);
        }
    }

    fn begin_jobs(&mut self, header: &Header) -> Result<()> {
        self.reader.begin(header)?;
        let has_full_ids = header.has(Column::JobId);
        ensure!(
            self.has_full_ids.replace(has_full_ids).is_none_or(|before| before == has_full_ids),
            "one dump has JobID and another only JobIDRaw, so a job that is in both would count twice"
        );
        Ok(())
    }

    fn refuse(&mut self, message: String) {
        self.refused.count += 1;
        self.messages.extend((self.refused.count <= MAX_SHOWN_REFUSALS).then(|| message.clone()));
        self.refused.last = Some(message);
    }

    /// Puts the records in order, and drops those that several dumps have.
    pub(crate) fn finish(mut self) -> Result<History> {
        self.records.reserve_exact(self.job_count - self.records.len());
        for (position, others) in self.arrays {
            let (first, until) = self.records[position].clone();
            self.records.extend(others.map(|id| (Record { id, ..first.clone() }, until)));
        }
        let clusters: BTreeSet<&str> =
            self.records.iter().map(|(it, _)| &*it.owner.cluster).filter(|it| !it.is_empty()).collect();
        let clusters: BTreeSet<String> = clusters.into_iter().map(String::from).collect();
        let mut has_moved = false;
        for row in self.associations {
            if row.cluster.is_empty() || clusters.is_empty() || clusters.contains(&row.cluster) {
                has_moved |= self.accounts.add(row);
            }
        }
        if has_moved {
            self.messages
                .push("warning: the dumps give an account different parents, and the last one counts".into());
        }
        self.has_full_ids.context(format!("none of the files is a dump of jobs; {SAVE_JOBS}"))?;
        let has_clusters = clusters.len() > 1;
        ensure!(
            !has_clusters || self.records.iter().all(|(record, _)| !record.owner.cluster.is_empty()),
            "one dump lacks Cluster, and the others are of several clusters, so its jobs might count twice; {SAVE_JOBS}"
        );
        let cluster = |record: &Record| has_clusters.then(|| record.owner.cluster.clone());
        self.records.sort_unstable_by_key(|(record, _)| (record.id, cluster(record), record.order()));
        let end = self.records.iter().map(|&(_, until)| until).max().unwrap_or_default();

        // In place, since a copy would double the memory.
        let mut kept = 0;
        for position in 0..self.records.len() {
            let own = &self.records[position].0;
            let others =
                (0..kept).rev().take(NEIGHBOURS).take_while(|&other| self.records[other].0.id == own.id);
            match { others }.find(|&other| {
                self.records[other].0.is_same(own) && cluster(&self.records[other].0) == cluster(own)
            }) {
                Some(other) => {
                    let (known, rest) = self.records.split_at_mut(position);
                    merge(&mut known[other], &mut rest[0]);
                }
                None => {
                    self.records.swap(kept, position);
                    kept += 1;
                }
            }
        }
        self.records.truncate(kept);

        let (mut jobs, mut first, mut lost) = (Vec::new(), 0, 0);
        let is_same_id = |one: &Record, other: &Record| one.id == other.id && cluster(one) == cluster(other);
        for job in self.records.chunk_by(|(one, _), (next, _)| is_same_id(one, next) && one.goes_on_in(next))
        {
            let ((opening, _), (closing, until)) = (&job[0], &job[job.len() - 1]);
            let is_reused = first > 0 && is_same_id(&self.records[first - 1].0, opening);
            let lost_at = match closing.end {
                Some(at) => closing.state.outcome().is_none().then_some(at),
                None => (end.since(*until) > SAME_MOMENT).then_some(*until),
            };
            lost += u64::from(lost_at.is_some() && closing.start.is_some() && closing.end.is_none());
            jobs.push(Job {
                begins: opening.order().0.min(end),
                first,
                count: job.len(),
                is_reused,
                lost_at,
            });
            first += job.len();
        }
        jobs.sort_unstable_by_key(|job| (job.begins, job.first));
        self.messages.extend((lost > 0).then(|| {
            format!("warning: jobs that were running in one dump are in no later one, and are charged only up to its time: {lost}")
        }));
        if self.nodes.is_none() && lacks_duplicates(&self.records) {
            self.messages.push(format!(
                "warning: requeued jobs seem to lack their earlier records, as without --duplicates; {SAVE_JOBS}"
            ));
        }
        let Self { records, accounts, nodes, messages, refused, .. } = self;
        Ok(History { records, jobs, accounts, nodes, has_clusters, end, messages, refused })
    }
}

/// Leaves the best that two dumps have of one record in `kept`.
fn merge(kept: &mut (Record, Time), other: &mut (Record, Time)) {
    let is_cut = kept.0.is_other_part_than(&other.0);
    let rank = |(record, until): &(Record, Time)| {
        let (latest, has_ended) = (record.latest_time(), record.end.is_some());
        (latest.filter(|_| is_cut), has_ended, (!has_ended).then_some(*until), latest, record.fullness)
    };
    if rank(other) > rank(kept) {
        std::mem::swap(kept, other);
    }
    if is_cut {
        kept.0.reach_back_to(&other.0);
    }
}

/// Whether a job has been requeued, and yet none has its earlier record. Ids are given in order, so a job has been
/// requeued if it was submitted after the one with the next id. The records are sorted.
fn lacks_duplicates(records: &[(Record, Time)]) -> bool {
    let pairs = || records.windows(2).map(|pair| (&pair[0].0, &pair[1].0));
    let is_resized =
        |position: usize| records[..position].last().is_some_and(|(it, _)| it.state == State::Resizing);
    let is_out_of_turn = |(position, (one, next)): (usize, (&Record, &Record))| match (one.id, next.id) {
        (JobId::Plain(id), JobId::Plain(next_id)) if next_id - id == 1 && !is_resized(position) => {
            one.submit.zip(next.submit).is_some_and(|(own, next)| own.since(next).as_secs() > 1)
        }
        _ => false,
    };
    pairs().all(|(one, next)| one.id != next.id || one.state == State::Resizing)
        && pairs().enumerate().any(is_out_of_turn)
}

impl Kind {
    fn of(header: &Header) -> Result<Self> {
        ensure!(
            !header.has(Column::QueuedTres) && !header.has(Column::NodeState),
            "it is from squeue or sinfo, and only what sacct and sacctmgr print is read from a file"
        );
        let is_of_jobs =
            [Column::JobId, Column::JobIdRaw, Column::Start].into_iter().any(|it| header.has(it));
        let is_of_accounts =
            [Column::Parent, Column::Share, Column::GrpTres].into_iter().any(|it| header.has(it));
        Ok(if is_of_accounts && !is_of_jobs && header.has(Column::Account) {
            Self::Accounts
        } else {
            Self::Jobs
        })
    }
}

/// All that the dumps tell.
pub(crate) struct History {
    records: Vec<(Record, Time)>,
    /// By their beginning.
    jobs: Vec<Job>,
    accounts: Accounts,
    nodes: Option<Nodes>,
    has_clusters: bool,
    end: Time,
    pub(crate) messages: Vec<String>,
    pub(crate) refused: Refused,
}

struct Job {
    begins: Time,
    /// Where its records are.
    first: usize,
    count: usize,
    /// Whether an earlier job had its id.
    is_reused: bool,
    /// When its records stop, if they do so before its end and that of the dumps.
    lost_at: Option<Time>,
}

impl History {
    pub(crate) fn jobs(&self) -> usize {
        self.jobs.len()
    }

    /// Gives every event, in the order of their times. `progress` counts the jobs.
    pub(crate) fn tell(mut self, progress: &ProgressBar, outlet: Outlet<'_>) -> Result<()> {
        let Some(start) = self.jobs.first().map(|job| job.begins) else {
            return self.tell_cluster(None, outlet);
        };
        self.tell_cluster(Some(start), outlet)?;
        progress.set_length(self.jobs.len() as u64);
        // The steps that are still to come of each job that has begun, and the time of each one's next.
        let (mut begun, mut next) = (Slab::<(String, std::vec::IntoIter<Step>)>::new(), BinaryHeap::new());
        let mut jobs = std::mem::take(&mut self.jobs).into_iter().enumerate().peekable();
        loop {
            let due = next.peek().map_or(Time::LAST, |&Reverse((at, _, _))| at);
            let (number, key) = match jobs.next_if(|(_, job)| job.begins < due) {
                Some((number, job)) => {
                    progress.inc(if number % 1024 == 0 { 1024 } else { 0 });
                    (number, begun.insert(self.steps(&job)))
                }
                None => {
                    let Some(Reverse((_, number, key))) = next.pop() else { break };
                    let (id, steps) = &mut begun[key];
                    steps.next().map_or(Ok(()), |step| step.tell(id, &mut self.accounts, outlet))?;
                    (number, key)
                }
            };
            match begun[key].1.as_slice().first() {
                Some(step) => next.push(Reverse((step.at, number, key))),
                None => drop(begun.remove(key)),
            }
        }
        outlet(&Event::new(Op::AddQueue { queue: "root".into() }).at(self.end.date()))
    }

    fn tell_cluster(&mut self, at: Option<Time>, outlet: Outlet<'_>) -> Result<()> {
        let settings = self.accounts.settings(self.nodes.as_ref().map(Nodes::size).as_ref());
        let nodes = self.nodes.iter().flat_map(|nodes| {
            nodes.0.iter().map(|(name, node)| node.update(name).into()).chain([nodes.availability()])
        });
        let mut ops =
            settings.into_values().flatten().chain(nodes).chain([Op::AddQueue { queue: "root".into() }]);
        ops.try_for_each(|op| outlet(&Event { at: at.map(Time::date), op }))
    }

    /// With the job's own id.
    fn steps(&self, job: &Job) -> (String, std::vec::IntoIter<Step>) {
        let records: Vec<_> =
            self.records[job.first..][..job.count].iter().map(|(it, _)| it.clone()).collect();
        let mut steps = steps_of(&records, &[], self.end);
        if let (Some(at), Some(last)) = (job.lost_at, steps.last()) {
            steps.push(last.then(at.max(last.at), Phase::Lost));
        }
        // Even a row whose times contradict each other gives events in order.
        steps.iter_mut().for_each(|step| step.at = step.at.clamp(job.begins, self.end));
        let Record { id, owner, .. } = &records[0];
        let mut id = if self.has_clusters { format!("{}:{id}", owner.cluster) } else { id.to_string() };
        if job.is_reused {
            id = format!("{id}@{}", job.begins);
        }
        (id, steps.into_iter())
    }
}
