//! Slurm's ways to write a time, a duration, an amount and a job's id.

use std::fmt;
use std::iter::StepBy;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use queue_metrics::Resource;
use serde::{Deserialize, Serialize};

/// Slurm's own limit on the size of an array.
const MAX_TASKS: usize = 4_000_001;

const MISSING: [&str; 5] = ["", "Unknown", "None", "N/A", "INVALID"];
const MB: f64 = 1024.0 * 1024.0;

/// Whole seconds since the epoch, as Slurm keeps them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time(u32);

impl Time {
    pub(super) const LAST: Self = Self(u32::MAX);

    pub(super) fn of(time: SystemTime) -> Self {
        Self::default().plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }

    pub(super) fn date(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.since(Self::default())
    }

    pub(super) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_secs().try_into().unwrap_or(u32::MAX)))
    }

    pub(super) fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_secs().try_into().unwrap_or(u32::MAX)))
    }

    /// Zero if `earlier` is in fact later.
    pub(super) fn since(self, earlier: Self) -> Duration {
        Duration::from_secs(self.0.saturating_sub(earlier.0).into())
    }

    pub(super) fn distance(self, other: Self) -> Duration {
        Duration::from_secs(self.0.abs_diff(other.0).into())
    }
}

/// In UTC, as Slurm's commands take it.
impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_second(self.0.into()).map_err(|_| fmt::Error)?.strftime("%FT%T").fmt(formatter)
    }
}

pub(super) fn is_missing(text: &str) -> bool {
    !starts_with_digit(text) && MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

/// The earlier and the later reading. They differ only for a local time in the hour that comes twice.
pub(super) fn time(text: &str, zone: &TimeZone) -> Result<Option<[Time; 2]>> {
    if let Ok(seconds) = text.parse() {
        return Ok((seconds != 0).then_some([Time(seconds); 2]));
    } else if is_missing(text) {
        return Ok(None);
    }
    let has_offset = text.get(10..).is_some_and(|time| time.contains(['Z', 'z', '+', '-']));
    let readings = || -> Result<[Timestamp; 2], jiff::Error> {
        if has_offset {
            return Ok([text.parse()?; 2]);
        }
        let local = zone.to_ambiguous_timestamp(text.parse::<DateTime>()?);
        Ok([local.earlier()?, local.later()?])
    };
    // A spreadsheet may have dropped the seconds.
    let readings = readings().ok().filter(|_| text.len() >= "2026-01-01T08:00:00".len());
    let seconds = readings.map(|both| both.map(|time| u32::try_from(time.as_second()).ok()));
    let Some([Some(earlier), Some(later)]) = seconds else {
        bail!("expected Unix seconds, or a time such as 2026-03-01T08:00:00; set SLURM_TIME_FORMAT=%s");
    };
    Ok(Some([Time(earlier), Time(later)]))
}

/// `[D-][HH:]MM:SS`, or seconds.
pub(super) fn duration(text: &str) -> Result<Option<Duration>> {
    if is_missing(text) {
        return Ok(None);
    }
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let mut units = [1, 60, 3600].into_iter();
    let part = |text: &str, unit: u64| Some(u64::from(text.parse::<u32>().ok()?) * unit);
    let seconds = clock.rsplit(':').map(|text| part(text, units.next()?)).chain([part(days, 86_400)]);
    Ok(Some(Duration::from_secs(seconds.sum::<Option<u64>>().context("expected [D-]HH:MM:SS, or seconds")?)))
}

/// A number, perhaps with one of Slurm's letters for a power of 1,024.
#[derive(Clone, Copy)]
pub(super) struct Amount {
    number: f64,
    factor: Option<f64>,
}

impl Amount {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let power = text.chars().last().and_then(|letter| "KMGTP".find(letter.to_ascii_uppercase()));
        let digits = &text[..text.len() - usize::from(power.is_some())];
        let number = digits.parse().ok().filter(|_| starts_with_digit(digits));
        let factor = power.map(|power| 1024_f64.powi(power as i32 + 1));
        Ok(Self { number: number.context("expected an amount, such as 4 or 500M")?, factor })
    }

    pub(super) fn count(self) -> i64 {
        (self.number * self.factor.unwrap_or(1.0)).round() as i64
    }

    /// A bare number counts megabytes.
    pub(super) fn bytes(self) -> i64 {
        (self.number * self.factor.unwrap_or(MB)).round() as i64
    }

    /// Left to itself, Slurm takes a larger unit only for whole and half ones.
    pub(super) fn is_rounded(self) -> bool {
        (2.0 * self.number).fract() != 0.0
    }
}

/// A list of trackable resources, such as `cpu=4,mem=8G,gres/gpu=1`.
pub(super) struct Tres {
    pub(super) resource: Resource,
    pub(super) is_rounded: bool,
}

impl Tres {
    /// The types that it does not name are as in `unnamed`.
    pub(super) fn parse(text: &str, unnamed: Resource) -> Result<Self> {
        let (mut bytes, mut millicores, mut others) =
            (unnamed.memory_bytes(), unnamed.millicores(), Vec::new());
        let mut is_rounded = false;
        for item in text.split(',').filter(|_| !is_missing(text)) {
            let (name, amount) =
                item.trim().split_once('=').context("expected a list such as cpu=4,mem=8G")?;
            let (name, amount) = (name.trim().to_ascii_lowercase(), Amount::parse(amount)?);
            match &*name {
                // It is what the job has used, and not something that it held.
                "energy" => continue,
                "cpu" => millicores = amount.count().saturating_mul(1000),
                "mem" => bytes = amount.bytes(),
                _ if name.starts_with("bb/") || name == "gres/gpumem" => {
                    others.push((name, amount.bytes() >> 20))
                }
                _ => others.push((name, amount.count())),
            }
            is_rounded |= amount.is_rounded();
        }
        let with = |all: Resource, (name, amount): &(String, i64)| all.with_exact_name(name, *amount);
        Ok(Self { resource: others.iter().fold(Resource::exact(bytes, millicores), with), is_rounded })
    }
}

/// One job, one task of an array, or one part of a heterogeneous job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum JobId {
    Plain(u32),
    Task(u32, u32),
    Part(u32, u32),
}

/// What a row's `JobID` stands for.
pub(super) enum JobIds {
    /// It repeats its job's resources.
    Step,
    One(JobId),
    /// The tasks of an array that have not begun. Slurm may have cut their list.
    Tasks {
        ids: TaskIds,
        is_cut: bool,
    },
}

/// They stay ranges until they are needed, since a short row can name millions.
#[derive(Default)]
pub(super) struct TaskIds {
    job: u32,
    /// The last comes first.
    ranges: Vec<StepBy<RangeInclusive<u32>>>,
}

impl TaskIds {
    pub(super) fn left(&self) -> usize {
        self.ranges.iter().map(|range| range.size_hint().0).sum()
    }
}

impl Iterator for TaskIds {
    type Item = JobId;

    fn next(&mut self) -> Option<JobId> {
        loop {
            match self.ranges.last_mut()?.next() {
                Some(task) => return Some(JobId::Task(self.job, task)),
                None => _ = self.ranges.pop(),
            }
        }
    }
}

impl JobIds {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let number =
            |text: &str| text.parse::<u32>().ok().context("expected a job's id, such as 7, 7_2 or 7+1");
        let Some((job, list)) = text.split_once("_[") else {
            return Ok(match text.find(['.', '_', '+']).map(|at| text.split_at(at)) {
                None => Self::One(JobId::Plain(number(text)?)),
                Some((job, rest)) if rest.contains('.') => number(job).map(|_| Self::Step)?,
                Some((job, rest)) if rest.starts_with('_') => {
                    Self::One(JobId::Task(number(job)?, number(&rest[1..])?))
                }
                Some((job, rest)) => Self::One(JobId::Part(number(job)?, number(&rest[1..])?)),
            });
        };
        let (job, is_cut) = (number(job)?, list.contains("...") || !list.ends_with(']'));
        let (mut ranges, mut count) = (Vec::new(), 0_usize);
        let list = list.split([']', '%']).next().unwrap_or_default();
        // The last number of a cut list may lack digits.
        let list = if is_cut { list.rsplit_once(',').map_or("", |(whole, _)| whole) } else { list };
        for range in list.split_terminator(',') {
            let (range, stride) = range.split_once(':').unwrap_or((range, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let tasks = (number(first)?..=number(last)?).step_by(number(stride)?.max(1) as usize);
            count = count.saturating_add(tasks.size_hint().0);
            ensure!(count <= MAX_TASKS, "an array has at most {MAX_TASKS} tasks");
            ranges.push(tasks);
        }
        ranges.reverse();
        Ok(Self::Tasks { ids: TaskIds { job, ranges }, is_cut })
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(job) => write!(formatter, "{job}"),
            Self::Task(job, task) => write!(formatter, "{job}_{task}"),
            Self::Part(job, part) => write!(formatter, "{job}+{part}"),
        }
    }
}
