//! Reads a field's JSON as a time, or as a length of time.

use std::time::{Duration, SystemTime};

use super::decimal::Decimal;
use super::error::{Cause, expected};
use super::numbers::bare;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

#[derive(Clone, Copy)]
enum TimeUnit {
    Seconds,
    Milliseconds,
}

impl TimeUnit {
    /// `count` of this unit, to the nearest nanosecond.
    fn times(self, count: &str) -> Option<Duration> {
        let (of_whole, nano_digits): (fn(u64) -> Duration, _) = match self {
            Self::Seconds => (Duration::from_secs, 9),
            Self::Milliseconds => (Duration::from_millis, 6),
        };
        if let Ok(whole) = count.parse() {
            return Some(of_whole(whole));
        }
        let tenths = u128::try_from(Decimal::parse(count)?.times_ten_to(nano_digits + 1).truncated()).ok()?;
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

pub(super) fn time(json: &str) -> Result<SystemTime, Cause> {
    SystemTime::UNIX_EPOCH
        .checked_add(millis(json)?)
        .ok_or_else(|| expected("a time that this platform holds", json))
}
