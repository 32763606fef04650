//! Reads a field's JSON as a number. It may stand in quotes, as protobuf's JSON writes any of 64 bits.

use super::decimal::Decimal;
use super::error::{Cause, excerpt, expected};
use super::words::unquoted;

/// The number without any quotes.
pub(super) fn bare(json: &str) -> &str {
    unquoted(json).map_or(json, str::trim)
}

/// A whole number that is not negative.
pub(super) fn count(json: &str) -> Result<i64, Cause> {
    amount(json, String::new)
}

/// As [`count`]. `remedy` ends the error for a fraction.
pub(super) fn amount(json: &str, remedy: impl FnOnce() -> String) -> Result<i64, Cause> {
    if let Ok(plain @ 0..) = json.parse() {
        return Ok(plain);
    }
    match Decimal::parse(bare(json)).filter(|number| !number.is_negative()) {
        None => Err(expected("a whole number, 0 or more", json)),
        Some(number) if !number.is_whole() => Err(format!("{} is not whole{}", excerpt(json), remedy())),
        Some(number) => {
            number.truncated().try_into().map_err(|_| format!("{} overflows 64 bits", excerpt(json)))
        }
    }
}

pub(super) fn ratio(json: &str) -> Result<f32, Cause> {
    let ratio = bare(json).parse::<f32>().ok();
    ratio.filter(|ratio| ratio.is_finite()).ok_or_else(|| expected("a 32-bit number", json))
}
