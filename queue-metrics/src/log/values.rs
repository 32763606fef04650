//! Reads a field's JSON as a name, a word, a number or a time. A number may stand in quotes, as protobuf's JSON has it.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use serde_json::value::RawValue;

use super::decimal::Decimal;
use crate::events::{Cause, MAX_TAGS, Range, TimeUnit, UnitRule, Word, excerpt};

/// Up to here a double holds every whole number.
const MAX_EXACT_DOUBLE: i128 = 1 << 53;

#[inline]
pub(super) fn text(json: &str) -> Result<Cow<'_, str>, Cause> {
    match unquoted(json) {
        Some(plain) if plain.bytes().all(|byte| byte != b'\\') => Ok(plain.into()),
        _ => unescaped(json).map(Cow::Owned),
    }
}

#[cold]
fn unescaped(json: &str) -> Result<String, Cause> {
    serde_json::from_str(json).map_err(|_| expected("a string", json))
}

/// What stands between the quotes, if `json` is a string.
#[inline]
pub(super) fn unquoted(json: &str) -> Option<&str> {
    json.strip_prefix('"')?.strip_suffix('"')
}

/// A string, or a whole number that stands for its digits.
#[inline]
pub(super) fn name(json: &str) -> Result<Cow<'_, str>, Cause> {
    if json.starts_with('"') { text(json) } else { digits(json) }
}

fn digits(json: &str) -> Result<Cow<'_, str>, Cause> {
    if json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(json.into());
    }
    let number = Decimal::parse(json).ok_or_else(|| expected("a string", json))?;
    if number.is_whole() && number.truncated().abs() <= MAX_EXACT_DOUBLE {
        Ok(number.truncated().to_string().into())
    } else {
        Err(format!("the number {} may have lost digits; write it as a string", excerpt(json)))
    }
}

/// The choice that `word` names, in any case and with any space around it.
#[inline]
pub(super) fn find<'c, T>(choices: &'c [(&str, T)], word: &str) -> Option<&'c (&'c str, T)> {
    let exact = choices.iter().find(|(name, _)| *name == word);
    exact.or_else(|| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())))
}

pub(super) fn word<T: Word>(json: &str) -> Result<T, Cause> {
    find(T::WORDS, &text(json)?).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = T::WORDS.iter().map(|&(name, _)| name).collect();
        expected(&format!("one of {}", names.join(", ")), json)
    })
}

pub(super) fn flag(json: &str) -> Result<bool, Cause> {
    let word = if json.starts_with('"') { text(json)? } else { json.into() };
    find(bool::WORDS, &word).map(|&(_, flag)| flag).ok_or_else(|| expected("true or false", json))
}

/// A list, or one string with commas, as YARN writes them. One more than an app may have is enough to refuse it.
pub(super) fn tags(json: &str) -> Result<Vec<String>, Cause> {
    if let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(json) {
        return list.into_iter().take(MAX_TAGS + 1).map(|tag| name(tag.get()).map(String::from)).collect();
    }
    let list = name(json)?;
    Ok(list
        .split(',')
        .map(str::trim)
        .filter(|tag| !tag.is_empty())
        .take(MAX_TAGS + 1)
        .map(String::from)
        .collect())
}

pub(super) fn expected(kind: &str, json: &str) -> Cause {
    format!("expected {kind}, found {}", excerpt(json))
}

/// 2^63 - 1, and what it turns into in a writer that holds it as a double.
const UNBOUNDED: RangeInclusive<i128> = i64::MAX as i128..=9_223_372_036_854_776_000;

impl Range {
    /// A whole number in this range. `remedy` ends the error for a fraction.
    pub(super) fn whole(self, json: &str, remedy: impl FnOnce() -> String) -> Result<i64, Cause> {
        if let Ok(plain @ 0..) = json.parse() {
            return Ok(plain);
        }
        match Decimal::parse(bare(json)) {
            None => Err(expected("a whole number", json)),
            Some(number) if !number.is_whole() => Err(format!("{} is not whole{}", excerpt(json), remedy())),
            Some(number) => self.admit(number.truncated(), json),
        }
    }

    /// `amount`, which was read from `json`, if it is in this range.
    pub(super) fn admit(self, amount: i128, json: &str) -> Result<i64, Cause> {
        match self {
            Self::Held | Self::Limit if amount < 0 => Err(expected("0 or more", json)),
            Self::Limit if UNBOUNDED.contains(&amount) => Ok(i64::MAX),
            _ => amount.try_into().map_err(|_| format!("{} overflows 64 bits", excerpt(json))),
        }
    }
}

/// The number without any quotes.
pub(super) fn bare(json: &str) -> &str {
    unquoted(json).map_or(json, str::trim)
}

/// A whole number that is not negative.
pub(super) fn count(json: &str) -> Result<i64, Cause> {
    Range::Held.whole(json, String::new)
}

pub(super) fn priority(json: &str) -> Result<i32, Cause> {
    Range::Available.whole(json, String::new)?.try_into().map_err(|_| expected("a 32-bit whole number", json))
}

pub(super) fn ratio(json: &str) -> Result<f32, Cause> {
    let ratio = bare(json).parse::<f32>().ok();
    ratio.filter(|ratio| ratio.is_finite()).ok_or_else(|| expected("a 32-bit number", json))
}

const NANOS_PER_SECOND: u128 = 1_000_000_000;

impl TimeUnit {
    /// `count` of this unit, to the nearest nanosecond.
    fn times(self, count: &str) -> Option<Duration> {
        if let Ok(whole) = count.parse() {
            return Some(self.of_whole(whole));
        }
        let places = self.of_whole(1).as_nanos().ilog10().cast_signed();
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

/// From 2000 to 2100. No two units put one number in here.
const DATE_SECONDS: RangeInclusive<u64> = 946_684_800..=4_102_444_800;

impl UnitRule {
    /// The time since the epoch that a number stands for. The first that is not 0 settles the rule.
    fn read(&mut self, count: &str) -> Option<Duration> {
        let is_date = |since: &Duration| DATE_SECONDS.contains(&since.as_secs());
        let as_date =
            || TimeUnit::ALL.into_iter().find_map(|unit| Some((unit, unit.times(count).filter(is_date)?)));
        match *self {
            Self::Fixed(unit) => unit.times(count),
            Self::Dates(unit) => {
                let since = unit.times(count)?;
                Some(if is_date(&since) { since } else { as_date().map_or(since, |(_, other)| other) })
            }
            Self::Unknown => {
                let millis = TimeUnit::Milliseconds.times(count)?;
                let (rule, since) = match as_date() {
                    Some((unit, since)) => (Self::Dates(unit), since),
                    None if millis.is_zero() => (Self::Unknown, millis),
                    None => (Self::Fixed(TimeUnit::Milliseconds), millis),
                };
                *self = rule;
                Some(since)
            }
        }
    }
}

/// A number since the epoch, or a date and time.
pub(super) fn time(json: &str, unit: &mut UnitRule) -> Result<SystemTime, Cause> {
    let text = bare(json);
    let time = match unit.read(text) {
        Some(since_epoch) => SystemTime::UNIX_EPOCH.checked_add(since_epoch),
        None => date_and_time(text).filter(|&time| time >= SystemTime::UNIX_EPOCH),
    };
    time.ok_or_else(|| {
        let zone = if cfg!(feature = "time-zones") { "with its zone" } else { "in UTC" };
        expected(&format!(r#"a number since 1970, or a time {zone}, such as "2026-01-01T08:00:00Z""#), json)
    })
}

fn date_and_time(text: &str) -> Option<SystemTime> {
    // jiff's times end a day before the year 9999 does, whose last second is a common way to say "never".
    #[cfg(feature = "time-zones")]
    if let Ok(time) = text.parse::<jiff::Timestamp>() {
        return time.try_into().ok();
    }
    humantime::parse_rfc3339(text).ok()
}
