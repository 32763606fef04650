//! Reads a field's JSON as a name, or as one of the format's own words.

use std::borrow::Cow;

use super::decimal::Decimal;
use super::error::{Cause, excerpt, expected};
use crate::model::{MAX_NAME_BYTES, is_same};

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
pub(super) fn id(json: &str) -> Result<Cow<'_, str>, Cause> {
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

#[inline]
pub(super) fn name(json: &str) -> Result<Cow<'_, str>, Cause> {
    Some(id(json)?)
        .filter(|name| name.len() <= MAX_NAME_BYTES)
        .ok_or_else(|| format!("longer than {MAX_NAME_BYTES} bytes"))
}

pub(super) fn path(json: &str) -> Result<Cow<'_, str>, Cause> {
    let path = id(json)?;
    crate::model::path::check(&path).map_err(|error| error.to_string())?;
    Ok(path)
}

/// Whether `written` is one of our words, in any case.
#[inline(always)]
pub(super) fn is_spelling(written: &str, word: &str) -> bool {
    let initial = |text: &str| text.bytes().next().map(|letter| letter | 0x20);
    written.len() == word.len()
        && initial(written) == initial(word)
        && (is_same(written, word) || written.eq_ignore_ascii_case(word))
}

/// The choice that `word` names, in any case and with any space around it.
#[inline]
pub(super) fn find<'c, T>(choices: &'c [(&str, T)], word: &str) -> Option<&'c (&'c str, T)> {
    choices
        .iter()
        .find(|(name, _)| is_same(name, word))
        .or_else(|| choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())))
}

pub(super) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, Cause> {
    move |json| {
        find(choices, &text(json)?).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            expected(&format!("one of {}", names.join(", ")), json)
        })
    }
}

pub(super) fn flag(json: &str) -> Result<bool, Cause> {
    let word = if json.starts_with('"') { text(json)? } else { json.into() };
    let choice = find(&[("true", true), ("false", false)], &word);
    choice.map(|&(_, flag)| flag).ok_or_else(|| expected("true or false", json))
}
