//! Reads a field's JSON as a number. It may stand in quotes, as protobuf's JSON writes any of 64 bits.

use std::ops::RangeInclusive;

use super::decimal::Decimal;
use super::error::{Cause, excerpt, expected};
use super::words::unquoted;

/// 2^63 - 1, and what it turns into in a writer that holds it as a double.
const UNBOUNDED: RangeInclusive<i128> = i64::MAX as i128..=9_223_372_036_854_776_000;

/// The amounts that a figure can have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Range {
    /// 0 or more.
    Held,
    /// 0 or more, or unbounded.
    Limit,
    /// Also below zero, as when nodes are lost under their containers.
    Available,
}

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

pub(super) fn ratio(json: &str) -> Result<f32, Cause> {
    let ratio = bare(json).parse::<f32>().ok();
    ratio.filter(|ratio| ratio.is_finite()).ok_or_else(|| expected("a 32-bit number", json))
}
