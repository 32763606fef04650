//! Reads a field's JSON as a time, or as a length of time.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::decimal::Decimal;
use super::error::{Cause, expected};
use super::numbers::bare;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// From 2001 to 2286. No two units put one number in here.
const LIKELY_SECONDS: Range<u128> = 1_000_000_000..10_000_000_000;

/// What a number in a log's `at` counts, since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimeUnit {
    /// As Python's `time.time()` gives.
    Seconds,
    /// As Java's `System.currentTimeMillis()` gives.
    #[default]
    Milliseconds,
    /// As Go's `UnixMicro()` gives.
    Microseconds,
    /// As Go's `UnixNano()` gives.
    Nanoseconds,
}

impl TimeUnit {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Milliseconds => "milliseconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
        }
    }

    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
        }
    }

    /// Another unit, if only that makes a likely date of the number that this one read as `time`.
    pub(super) fn likelier_for(self, time: SystemTime) -> Option<Self> {
        let count = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos() / self.nanos();
        let mut units =
            [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds].into_iter();
        let likely = units.find(|unit| LIKELY_SECONDS.contains(&(count / (NANOS_PER_SECOND / unit.nanos()))));
        likely.filter(|&unit| unit != self)
    }

    fn nanos(self) -> u128 {
        self.of_whole(1).as_nanos()
    }

    fn of_whole(self, count: u64) -> Duration {
        match self {
            Self::Seconds => Duration::from_secs(count),
            Self::Milliseconds => Duration::from_millis(count),
            Self::Microseconds => Duration::from_micros(count),
            Self::Nanoseconds => Duration::from_nanos(count),
        }
    }

    /// `count` of this unit, to the nearest nanosecond.
    fn times(self, count: &str) -> Option<Duration> {
        if let Ok(whole) = count.parse() {
            return Some(self.of_whole(whole));
        }
        let places = self.nanos().ilog10().cast_signed();
        let tenths = u128::try_from(Decimal::parse(count)?.times_ten_to(places + 1).truncated()).ok()?;
        let nanos = (tenths + 5) / 10;
        Some(Duration::new((nanos / NANOS_PER_SECOND).try_into().ok()?, (nanos % NANOS_PER_SECOND) as u32))
    }
}

pub(super) fn millis(json: &str) -> Result<Duration, Cause> {
    duration(json, TimeUnit::Milliseconds)
        .ok_or_else(|| expected("milliseconds, 0 or more and within 64 bits", json))
}

pub(super) fn seconds(json: &str) -> Result<Duration, Cause> {
    duration(json, TimeUnit::Seconds).ok_or_else(|| expected("seconds, 0 or more and within 64 bits", json))
}

/// A number of `unit`, or seconds as protobuf's JSON writes them: `"1.5s"`.
fn duration(json: &str, unit: TimeUnit) -> Option<Duration> {
    let count = bare(json);
    count.strip_suffix('s').map_or_else(|| unit.times(count), |seconds| TimeUnit::Seconds.times(seconds))
}

/// A number of `unit` since the epoch, or a date and time.
pub(super) fn time(json: &str, unit: TimeUnit) -> Result<SystemTime, Cause> {
    let text = bare(json);
    let time = match unit.times(text) {
        Some(since_epoch) => SystemTime::UNIX_EPOCH.checked_add(since_epoch),
        None => date_and_time(text).filter(|&time| time >= SystemTime::UNIX_EPOCH),
    };
    time.ok_or_else(|| {
        let zone = if cfg!(feature = "time-zones") { "with its zone" } else { "in UTC" };
        expected(
            &format!(r#"{} since 1970, or a time {zone}, such as "2026-01-01T08:00:00Z""#, unit.name()),
            json,
        )
    })
}

#[cfg(feature = "time-zones")]
fn date_and_time(text: &str) -> Option<SystemTime> {
    text.parse::<jiff::Timestamp>().ok()?.try_into().ok()
}

#[cfg(not(feature = "time-zones"))]
fn date_and_time(text: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(text).ok()
}
