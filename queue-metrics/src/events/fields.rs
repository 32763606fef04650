//! The fields of one JSON object. Each is taken once, so what is left over is unknown or repeated.

use std::borrow::Cow;
use std::fmt;
use std::num::IntErrorKind;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::error::Cause;
use crate::path::MAX_NAME_BYTES;

/// Each name with its value, which stays JSON text until its type is known.
pub(super) struct Fields<'a>(pub(super) Vec<(Cow<'a, str>, &'a str)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct ObjectVisitor;

impl<'a> Visitor<'a> for ObjectVisitor {
    type Value = Fields<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<Fields<'a>, M::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some((Text(name), value)) = object.next_entry::<Text<'a>, &RawValue>()? {
            fields.push((name, value.get()));
        }
        Ok(Fields(fields))
    }
}

impl<'a> Fields<'a> {
    pub(super) fn parse(json: &'a str) -> Result<Self, Cause> {
        if !json.trim_start().starts_with('{') {
            return Err(expected("a JSON object on one line", json));
        }
        let mut parser = serde_json::Deserializer::from_str(json);
        let fields = parser.deserialize_map(ObjectVisitor).and_then(|fields| parser.end().map(|()| fields));
        fields.map_err(|error| {
            format!("not valid JSON, or not one object a line: {error}")
                .replace(" at line 1 column ", " at column ")
        })
    }

    /// Takes a field. `null` counts as absent.
    pub(super) fn optional<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, Cause>,
    ) -> Result<Option<T>, Cause> {
        let is_it = |(own, _): &(Cow<'_, str>, &str)| own.trim_ascii().eq_ignore_ascii_case(name);
        let json = self.0.iter().position(is_it).map(|position| self.0.remove(position).1);
        if json.is_some() && self.0.iter().any(is_it) {
            return Err(format!("`{name}` is given twice"));
        }
        json.filter(|&json| json != "null")
            .map(read)
            .transpose()
            .map_err(|cause| format!("`{name}`: {cause}"))
    }

    pub(super) fn required<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        self.optional(name, read)?.ok_or_else(|| format!("`{name}` is missing"))
    }

    pub(super) fn finish(self, op: &str) -> Result<(), Cause> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(format!("`{op}` has no field `{}`", excerpt(name))))
    }
}

/// Spreadsheets and scripts write `TRUE` and `True`, which JSON does not have.
pub(super) fn with_bare_words_in_lower_case(json: &str) -> String {
    let (mut in_string, mut escaping) = (false, false);
    let respell = |letter: char| {
        in_string ^= letter == '"' && !escaping;
        escaping = letter == '\\' && !escaping;
        if in_string { letter } else { letter.to_ascii_lowercase() }
    };
    json.chars().map(respell).collect()
}

pub(super) fn text(json: &str) -> Result<Cow<'_, str>, Cause> {
    serde_json::from_str(json).map(|Text(text)| text).map_err(|_| expected("a string", json))
}

pub(super) fn name(json: &str) -> Result<Cow<'_, str>, Cause> {
    Some(text(json)?)
        .filter(|name| name.len() <= MAX_NAME_BYTES)
        .ok_or_else(|| format!("longer than {MAX_NAME_BYTES} bytes"))
}

pub(super) fn path(json: &str) -> Result<Cow<'_, str>, Cause> {
    let path = text(json)?;
    crate::path::check(&path).map_err(|error| error.to_string())?;
    Ok(path)
}

/// One of the format's own words, in any case and with any space around it.
pub(super) fn keyword(json: &str) -> Result<String, Cause> {
    Ok(text(json)?.trim().to_ascii_lowercase())
}

pub(super) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, Cause> {
    move |json| {
        let word = keyword(json)?;
        choices.iter().find_map(|&(name, choice)| (name == word).then_some(choice)).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            expected(&format!("one of {}", names.join(", ")), json)
        })
    }
}

pub(super) fn flag(json: &str) -> Result<bool, Cause> {
    keyword(json).as_deref().unwrap_or(json).parse().map_err(|_| expected("true or false", json))
}

/// A whole number that is not negative. Some JSON writers end one in `.0`.
pub(super) fn whole(json: &str) -> Result<i64, Cause> {
    match json.strip_suffix(".0").unwrap_or(json).parse::<i64>() {
        Ok(number @ 0..) => Ok(number),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => {
            Err(format!("{} overflows 64 bits", excerpt(json)))
        }
        _ => Err(expected("a whole number, 0 or more", json)),
    }
}

pub(super) fn ratio(json: &str) -> Result<f32, Cause> {
    json.parse().ok().filter(|ratio: &f32| ratio.is_finite()).ok_or_else(|| expected("a 32-bit number", json))
}

pub(super) fn millis(json: &str) -> Result<Duration, Cause> {
    whole(json).map(|millis| Duration::from_millis(millis.cast_unsigned()))
}

pub(super) fn seconds(json: &str) -> Result<Duration, Cause> {
    let fractional = || Duration::try_from_secs_f64(json.parse().ok()?).ok();
    let exact = json.parse().ok().map(Duration::from_secs);
    exact.or_else(fractional).ok_or_else(|| expected("seconds, 0 or more and within 64 bits", json))
}

pub(super) fn time(json: &str) -> Result<SystemTime, Cause> {
    SystemTime::UNIX_EPOCH
        .checked_add(millis(json)?)
        .ok_or_else(|| expected("a time that this platform holds", json))
}

fn expected(kind: &str, json: &str) -> Cause {
    format!("expected {kind}, found {}", excerpt(json))
}

/// The start of some input, fit for a message.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    for (index, letter) in text.chars().enumerate() {
        match letter {
            _ if index == 60 => return shown + "...",
            '"' | '\'' | '\\' => shown.push(letter),
            _ => shown.extend(letter.escape_debug()),
        }
    }
    shown
}
