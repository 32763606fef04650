//! One row of `sacct` or `squeue`: a job from its submission, a requeue or a resize to its next one, or to its end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use jiff::tz::TimeZone;
use queue_metrics::{FinalState, Resource};

use super::table::{Column, Header, MAX_NAME_BYTES, Row};
use super::values::{self, Amount, JobId, JobIds, TaskIds, Time, Tres, is_missing};

/// Old versions set this bit in `ReqMem` where it is for each CPU.
const FOR_EACH_CPU: i64 = 1 << 31;

/// A job that a node's failure or a preemption has ended is requeued within this.
const REQUEUE_DELAY: Duration = Duration::from_secs(3600);

/// Rows that were printed within this of each other are taken to show the same moment.
pub(super) const SAME_MOMENT: Duration = Duration::from_secs(60);

/// How far apart the two readings of a local time are when the clocks go back.
const REPEATED_HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Pending,
    Running,
    Suspended,
    Requeued,
    Resizing,
    Completed,
    Cancelled,
    Preempted,
    Revoked,
    Failed,
    Timeout,
    NodeFail,
    OutOfMemory,
    BootFail,
    Deadline,
}

/// The first word for a state is the one that is shown.
const STATES: [(&str, State); 24] = [
    ("COMPLETED", State::Completed),
    ("FAILED", State::Failed),
    ("CANCELLED", State::Cancelled),
    ("TIMEOUT", State::Timeout),
    ("PENDING", State::Pending),
    ("RUNNING", State::Running),
    ("SUSPENDED", State::Suspended),
    ("REQUEUED", State::Requeued),
    ("RESIZING", State::Resizing),
    ("PREEMPTED", State::Preempted),
    ("REVOKED", State::Revoked),
    ("NODE_FAIL", State::NodeFail),
    ("OUT_OF_MEMORY", State::OutOfMemory),
    ("BOOT_FAIL", State::BootFail),
    ("DEADLINE", State::Deadline),
    ("REQUEUE_HOLD", State::Pending),
    ("REQUEUE_FED", State::Pending),
    ("RESV_DEL_HOLD", State::Pending),
    ("SPECIAL_EXIT", State::Pending),
    ("CONFIGURING", State::Running),
    ("COMPLETING", State::Running),
    ("STOPPED", State::Running),
    ("SIGNALING", State::Running),
    ("STAGE_OUT", State::Running),
];

impl State {
    /// What follows the word is left out, as in `CANCELLED by 1000`. A word that is cut short still tells its state.
    fn parse(text: &str) -> Result<Self> {
        let word = text.trim_ascii().split([' ', '+']).next().unwrap_or_default();
        let is_cut = text.trim_ascii().ends_with('+');
        let fits = |known: &str| {
            known
                .get(..if is_cut { word.len() } else { known.len() })
                .is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let found = STATES.iter().find(|(known, _)| fits(known)).map(|&(_, state)| state);
        found.with_context(|| format!("State is `{}`, which is none of Slurm's", word.escape_debug()))
    }

    pub(super) fn word(self) -> &'static str {
        STATES.iter().find(|&&(_, state)| state == self).map_or("", |(word, _)| word)
    }

    /// `None` if the job goes on.
    pub(super) fn outcome(self) -> Option<FinalState> {
        match self {
            Self::Pending | Self::Running | Self::Suspended | Self::Requeued | Self::Resizing => None,
            Self::Completed => Some(FinalState::Completed),
            Self::Cancelled | Self::Preempted | Self::Revoked => Some(FinalState::Killed),
            _ => Some(FinalState::Failed),
        }
    }

    fn ends_record(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Suspended)
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Owner {
    pub(super) cluster: String,
    pub(super) account: String,
    pub(super) user: String,
    pub(super) partition: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record {
    pub(super) id: JobId,
    pub(super) owner: Arc<Owner>,
    pub(super) name: Option<Arc<str>>,
    pub(super) state: State,
    /// `None` if the dump does not say.
    pub(super) submit: Option<Time>,
    /// `None` while it is held.
    pub(super) eligible: Option<Time>,
    pub(super) start: Option<Time>,
    pub(super) end: Option<Time>,
    /// For how long it has had its CPUs.
    pub(super) elapsed: Option<Duration>,
    pub(super) suspended: Duration,
    pub(super) asked: Arc<Resource>,
    pub(super) given: Arc<Resource>,
    /// Of two records of the same thing, the one from the fuller dump counts.
    pub(super) fullness: u8,
    pub(super) doubts: Doubts,
}

/// Which of a record's local times lie in the hour that comes twice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Doubts {
    submit: bool,
    start: bool,
    end: bool,
    may_start_later: bool,
}

impl Record {
    /// Puts the records of one id in their order.
    pub(super) fn order(&self) -> (Time, Time) {
        (self.submit.or(self.start).or(self.end).unwrap_or(Time::LAST), self.end.unwrap_or(Time::LAST))
    }

    /// The latest time that it shows to have come.
    pub(super) fn latest_time(&self) -> Option<Time> {
        let run = self.start.map(|start| start.plus(self.elapsed.unwrap_or_default() + self.suspended));
        self.end.or(run).max(self.submit)
    }

    /// Whether both are about the same stretch of a job with the same id, as overlapping dumps have it.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        if let (Some(own), Some(theirs)) = (self.submit, other.submit) {
            return may_be_one_time(own, theirs, self.doubts.submit && other.doubts.submit);
        }
        let agree =
            |own: Option<Time>, other: Option<Time>| own.zip(other).is_none_or(|(own, other)| own == other);
        let is_waiting = |it: &Self| it.state == State::Pending;
        self.owner.user == other.owner.user
            && (self.start == other.start || is_waiting(self) || is_waiting(other))
            && agree(self.end, other.end)
    }

    /// Whether `sacct --truncate` has cut the same record to two periods.
    pub(super) fn is_other_part_than(&self, same: &Self) -> bool {
        self.start
            .zip(same.start)
            .is_some_and(|(own, other)| !may_be_one_time(own, other, self.doubts.start && same.doubts.start))
    }

    /// Takes in the time since the start of such a part.
    pub(super) fn reach_back_to(&mut self, part: &Self) {
        if let Some((own, earlier)) = self.start.zip(part.start).filter(|(own, other)| other < own) {
            (self.start, self.elapsed) = (Some(earlier), self.elapsed.map(|it| it + own.since(earlier)));
            self.eligible = self.eligible.min(part.eligible);
        }
    }

    /// A job that goes on has no End, so only the time at which its dump was `saved` tells which Start was meant.
    pub(super) fn settle_start(&mut self, saved: Time) {
        let is_an_hour_short = |own: Time| saved.since(own).abs_diff(REPEATED_HOUR) <= SAME_MOMENT;
        if self.doubts.may_start_later
            && self.end.is_none()
            && self.latest_time().is_some_and(is_an_hour_short)
        {
            self.start = self.start.map(|start| start.plus(REPEATED_HOUR));
        }
    }

    /// Whether the `next` record with its id is of the same job. If not, the id has been used again.
    pub(super) fn goes_on_in(&self, next: &Self) -> bool {
        let gap = self.end.map_or(Duration::ZERO, |end| next.order().0.since(end));
        self.owner.user == next.owner.user
            && match self.state {
                State::Requeued | State::Resizing => true,
                State::NodeFail | State::Preempted => gap <= REQUEUE_DELAY,
                _ => self.end.is_some() && gap.is_zero(),
            }
    }
}

/// Two dumps may have taken different readings of a local time that `is_doubtful`.
fn may_be_one_time(one: Time, other: Time, is_doubtful: bool) -> bool {
    one == other || (is_doubtful && one.distance(other) == REPEATED_HOUR)
}

/// In what way a dump holds less than Slurm knows. It is billed as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shortfall {
    RoundedAmounts,
    NoTres,
    NoState,
    NoSubmit,
    NoEligible,
    NoElapsed,
    NoEnd,
    CutArray,
    Unended,
    OtherZone,
    AmbiguousResize,
}

impl Shortfall {
    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::RoundedAmounts => "its amounts are rounded, as --units does",
            Self::NoTres => {
                "it lacks AllocTRES, so it has no GPUs or other TRES, and only the memory that was asked for"
            }
            Self::NoState => "it lacks State, so each job that has ended counts as completed",
            Self::NoSubmit => "it lacks Submit, so it has no waits, and a job counts from its start",
            Self::NoEligible => "it lacks Eligible, so the time for which a job was held counts in its wait",
            Self::NoElapsed => {
                "it lacks Elapsed, so running jobs are charged only up to its last time, \
                 and without Suspended, suspended time is charged"
            }
            Self::NoEnd => {
                "it lacks End and Suspended, so a job's memory and GPUs are not charged while it is suspended"
            }
            Self::CutArray => {
                "a list of an array's tasks is cut short, so some that have not run are missing"
            }
            Self::Unended => "its last row has no newline, so that may be cut short",
            Self::OtherZone => {
                "its times disagree with Elapsed, as they do in another time zone; set TZ to the cluster's"
            }
            Self::AmbiguousResize => {
                "a job was resized in an hour that came twice, so its local times may be an hour off"
            }
        }
    }
}

/// Makes records of rows, and shares what they have in common.
pub(super) struct RecordReader {
    zone: TimeZone,
    owners: HashMap<String, Arc<Owner>>,
    names: HashSet<Arc<str>>,
    /// Each with whether it is rounded.
    sizes: HashMap<String, (Arc<Resource>, bool)>,
    key: String,
    last_submit: Option<Time>,
    pub(super) shortfalls: BTreeSet<Shortfall>,
}

impl RecordReader {
    /// `zone` is that of the times which name none.
    pub(super) fn new(zone: TimeZone) -> Self {
        let (owners, names, sizes, key, last_submit, shortfalls) = Default::default();
        Self { zone, owners, names, sizes, key, last_submit, shortfalls }
    }

    /// Begins a table of jobs.
    pub(super) fn begin(&mut self, header: &Header) -> Result<()> {
        let needs: [(&str, &[Column]); 6] = [
            ("JobID", &[Column::JobId, Column::JobIdRaw]),
            ("Account", &[Column::Account]),
            ("User", &[Column::User]),
            ("Start", &[Column::Start]),
            ("End", &[Column::End, Column::Elapsed]),
            ("AllocTRES", &[Column::AllocTres, Column::QueuedTres, Column::Cpus]),
        ];
        let has_any = |columns: &[Column]| columns.iter().any(|&column| header.has(column));
        let missing: Vec<_> = needs.iter().filter(|(_, any)| !has_any(any)).map(|&(name, _)| name).collect();
        ensure!(missing.is_empty(), "it lacks the columns {}", missing.join(", "));
        let wishes: [(Shortfall, &[Column]); 5] = [
            (Shortfall::NoEnd, &[Column::End, Column::Suspended]),
            (Shortfall::NoTres, &[Column::AllocTres, Column::QueuedTres]),
            (Shortfall::NoState, &[Column::State]),
            (Shortfall::NoSubmit, &[Column::Submit]),
            (Shortfall::NoElapsed, &[Column::Elapsed, Column::CpuTime, Column::Suspended]),
        ];
        self.shortfalls.extend(wishes.iter().filter(|(_, any)| !has_any(any)).map(|&(lack, _)| lack));
        self.shortfalls.extend(
            (header.has(Column::Submit) && !header.has(Column::Eligible)).then_some(Shortfall::NoEligible),
        );
        self.last_submit = None;
        Ok(())
    }

    /// The record of the first job that the row stands for, and the other tasks if it is an array.
    pub(super) fn read(&mut self, row: &Row<'_>) -> Result<Option<(Record, TaskIds)>> {
        self.shortfalls.extend(row.may_be_cut().then_some(Shortfall::Unended));
        let column = if row.header.has(Column::JobId) { Column::JobId } else { Column::JobIdRaw };
        let (first, others) = match row.read(column, JobIds::parse)? {
            JobIds::Step => return Ok(None),
            JobIds::One(id) => (Some(id), TaskIds::default()),
            JobIds::Tasks { mut ids, is_cut } => {
                self.shortfalls.extend(is_cut.then_some(Shortfall::CutArray));
                (ids.next(), ids)
            }
        };
        first.map(|id| Ok((self.record(id, row)?, others))).transpose()
    }

    fn record(&mut self, id: JobId, row: &Row<'_>) -> Result<Record> {
        let has = |column| row.header.has(column);
        let (given, is_rounded) = self.given(row)?;
        let asked =
            if has(Column::ReqTres) { self.size(row, Column::ReqTres)?.0 } else { Arc::clone(&given) };
        let suspended = row.read(Column::Suspended, values::duration)?;
        let elapsed = match row.read(Column::Elapsed, values::duration)? {
            None => row
                .read(Column::CpuTime, values::duration)?
                .and_then(|all| all.checked_div(given.vcores() as u32)),
            elapsed => elapsed,
        };
        let ([submit, eligible, start, end], doubts) =
            self.times(row, elapsed.map(|it| it + suspended.unwrap_or_default()))?;
        let state = match (start, end) {
            _ if has(Column::State) => State::parse(row.raw(Column::State))?,
            (_, Some(_)) => State::Completed,
            (Some(_), None) => State::Running,
            (None, None) => State::Pending,
        };
        // In `squeue` a job that is being requeued has the times of its next run.
        let state = if state == State::Requeued && has(Column::QueuedTres) { State::Pending } else { state };
        let state = if state == State::Resizing && has(Column::QueuedTres) { State::Running } else { state };
        // What is still to come is only a forecast, and a job that never ran may have its end as its start.
        let never_ran =
            state == State::Pending || (start == end && matches!(state, State::Cancelled | State::Deadline));
        let start = start.filter(|_| !never_ran);
        let end = if state.ends_record() { Some(self.end(start, end, elapsed, suspended)?) } else { None };
        self.shortfalls.extend(
            (state == State::Resizing && (doubts.start || doubts.end)).then_some(Shortfall::AmbiguousResize),
        );
        let is_unmeasured = start.is_some() && end.is_none() && elapsed.is_none();
        self.shortfalls.extend(is_unmeasured.then_some(Shortfall::NoElapsed));
        let lacks = [
            Column::Submit,
            Column::Eligible,
            Column::AllocTres,
            Column::ReqTres,
            Column::Elapsed,
            Column::Name,
        ];
        Ok(Record {
            id,
            owner: self.owner(row)?,
            name: self.name(row),
            state,
            submit,
            eligible: if has(Column::Eligible) { eligible.or(start) } else { submit },
            start,
            end,
            elapsed,
            suspended: suspended.unwrap_or_default(),
            asked,
            given,
            fullness: lacks.into_iter().filter(|&column| has(column)).count() as u8
                + 2 * u8::from(!is_rounded),
            doubts,
        })
    }

    fn end(
        &mut self,
        start: Option<Time>,
        end: Option<Time>,
        elapsed: Option<Duration>,
        suspended: Option<Duration>,
    ) -> Result<Time> {
        let reckoned =
            start.zip(elapsed).map(|(start, elapsed)| start.plus(elapsed + suspended.unwrap_or_default()));
        match (end, reckoned) {
            (Some(end), Some(reckoned))
                if end < reckoned || (suspended.is_some() && end.since(reckoned) == REPEATED_HOUR) =>
            {
                self.shortfalls.extend(
                    (end.distance(reckoned) >= Duration::from_secs(1800)).then_some(Shortfall::OtherZone),
                );
                Ok(reckoned)
            }
            (Some(end), _) if Some(end) < start => {
                bail!("it ends before its start; set TZ to the cluster's time zone")
            }
            _ => end.or(reckoned).context("it has ended, and has no End"),
        }
    }

    /// Submit, Eligible, Start and End. `length` is what should lie between the last two.
    fn times(&mut self, row: &Row<'_>, length: Option<Duration>) -> Result<([Option<Time>; 4], Doubts)> {
        let mut readings = [None; 4];
        for (reading, column) in
            readings.iter_mut().zip([Column::Submit, Column::Eligible, Column::Start, Column::End])
        {
            *reading = row.read(column, |text| values::time(text, &self.zone))?;
        }
        let choose = |choice: usize| {
            std::array::from_fn(|index| readings[index].map(|both| both[choice >> index & 1]))
        };
        let choices = if choose(0) == choose(15) { 1 } else { 16 };
        // When the clocks go back, the length decides. Next, `sacct` prints its rows in the order of Submit.
        let faults = |times: &[Option<Time>; 4]| {
            let &[submit, _, start, end] = times;
            let misfit =
                start.zip(end).zip(length).map(|((start, end), length)| start.plus(length).distance(end));
            (misfit, submit < self.last_submit, !times.iter().flatten().is_sorted(), *times)
        };
        let times = (0..choices).map(choose).min_by_key(faults).unwrap_or_default();
        self.last_submit = times[0].or(self.last_submit);
        let [submit, _, start, end] =
            readings.map(|both| both.is_some_and(|[earlier, later]| earlier != later));
        Ok((times, Doubts { submit, start, end, may_start_later: times[2] < choose(15)[2] }))
    }

    fn owner(&mut self, row: &Row<'_>) -> Result<Arc<Owner>> {
        let [cluster, account, user, partition] =
            [Column::Cluster, Column::Account, Column::User, Column::Partition]
                .map(|column| row.text(column));
        let [cluster, account, user, partition] = [cluster?, account?, user?, partition?];
        ensure!(!user.is_empty(), "it has no User");
        self.key.clear();
        self.key.extend([cluster, "\n", account, "\n", user, "\n", partition]);
        if let Some(owner) = self.owners.get(&self.key) {
            return Ok(Arc::clone(owner));
        }
        let account = if account == "(null)" { String::new() } else { account.to_lowercase() };
        let owner =
            Owner { cluster: cluster.into(), account, user: user.into(), partition: partition.into() };
        Ok(Arc::clone(self.owners.entry(self.key.clone()).or_insert(owner.into())))
    }

    fn name(&mut self, row: &Row<'_>) -> Option<Arc<str>> {
        let name = row.raw(Column::Name).trim_ascii();
        let name = (0..=name.len().min(MAX_NAME_BYTES))
            .rev()
            .find_map(|end| name.get(..end))
            .filter(|it| !it.is_empty())?;
        if !self.names.contains(name) {
            self.names.insert(name.into());
        }
        self.names.get(name).cloned()
    }

    fn given(&mut self, row: &Row<'_>) -> Result<(Arc<Resource>, bool)> {
        if let Some(column) =
            [Column::AllocTres, Column::QueuedTres].into_iter().find(|&it| row.header.has(it))
        {
            return self.size(row, column);
        }
        let count = |column| {
            row.read(column, |text| Ok(if is_missing(text) { 0 } else { Amount::parse(text)?.count() }))
        };
        let (cpus, nodes) = (count(Column::Cpus)?, count(Column::Nodes)?);
        let bytes = row.read(Column::ReqMem, |text| {
            let amount = text.trim_end_matches(['n', 'c', '?']);
            let bytes = if is_missing(amount) { 0 } else { Amount::parse(amount)?.bytes() };
            Ok(match text.chars().last() {
                _ if bytes >> 20 >= FOR_EACH_CPU => (bytes - (FOR_EACH_CPU << 20)).saturating_mul(cpus),
                Some('c') => bytes.saturating_mul(cpus),
                Some('n') => bytes.saturating_mul(nodes.max(1)),
                _ => bytes,
            })
        })?;
        let size = Resource::exact(bytes, cpus.saturating_mul(1000));
        Ok((held(if row.header.has(Column::Nodes) { size.with("node", nodes) } else { size })?, false))
    }

    fn size(&mut self, row: &Row<'_>, column: Column) -> Result<(Arc<Resource>, bool)> {
        let (size, is_rounded) = row.read(column, |text| {
            if let Some(known) = self.sizes.get(text) {
                return Ok(known.clone());
            }
            let Tres { resource, is_rounded } = Tres::parse(text, Resource::default())?;
            let size = (held(resource)?, is_rounded);
            Ok(self.sizes.entry(text.to_owned()).or_insert(size).clone())
        })?;
        if is_rounded {
            self.shortfalls.insert(Shortfall::RoundedAmounts);
        }
        Ok((size, is_rounded))
    }
}

/// An amount that is too large has been read as the largest. That suits a limit, but no job holds it.
fn held(size: Resource) -> Result<Arc<Resource>> {
    let is_cut = [size.memory_bytes(), size.millicores()].contains(&i64::MAX)
        || size.custom().any(|(_, amount)| amount == i64::MAX);
    ensure!(!is_cut, "an amount overflows 64 bits");
    Ok(size.into())
}
