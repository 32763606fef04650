//! The fields of one JSON object. Each is taken once, so what is left over is unknown or repeated.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::values::expected;
use crate::events::{Cause, excerpt};

/// Those that are `null` are left out. A usual line has no more than fit in place, and so allocates nothing.
#[derive(Default)]
pub(super) struct Object<'a> {
    given: SmallVec<[Field<'a>; 12]>,
    /// Those that were asked for in vain, one of which a field that is left may be meant for.
    absent: SmallVec<[&'static str; 16]>,
}

struct Field<'a> {
    /// Without any spaces around it.
    name: Cow<'a, str>,
    /// The value stays JSON text until its type is known. `None` once it is taken.
    json: Option<&'a str>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for &mut Object<'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    #[inline]
    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<(), M::Error> {
        while let Some((Text(name), value)) = object.next_entry::<Text<'a>, &RawValue>()? {
            let name = match name {
                Cow::Borrowed(name) => Cow::Borrowed(name.trim_ascii()),
                Cow::Owned(name) => Cow::Owned(name.trim_ascii().to_owned()),
            };
            if value.get() != "null" {
                self.given.push(Field { name, json: Some(value.get()) });
            }
        }
        Ok(())
    }
}

impl<'a> Object<'a> {
    /// Replaces the fields with those of `json`. They are filled in place, since they are too large to move for free.
    pub(super) fn read(&mut self, json: &'a str) -> Result<(), Cause> {
        if !json.starts_with('{') && !json.trim_start().starts_with('{') {
            return Err(not_an_object(json));
        }
        self.given.clear();
        let mut parser = serde_json::Deserializer::from_str(json);
        parser.deserialize_map(self).and_then(|()| parser.end()).map_err(|error| not_json(json, &error))
    }

    /// Takes a field.
    #[inline]
    pub(super) fn optional<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'a str) -> Result<T, Cause>,
    ) -> Result<Option<T>, Cause> {
        let mut json = None;
        for field in self.given.as_mut_slice() {
            if field.name.eq_ignore_ascii_case(name)
                && std::mem::replace(&mut json, field.json.take()).is_some()
            {
                return Err(about(name, "is given twice"));
            }
        }
        if json.is_none() {
            self.absent.push(name);
        }
        json.map(read).transpose().map_err(|cause| within(name, &cause))
    }

    #[inline]
    pub(super) fn required<T>(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&'a str) -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        self.optional(name, read)?.ok_or_else(|| about(name, "is missing"))
    }

    /// The absent field that `name` is most likely a typo for.
    pub(super) fn meant_by(&self, name: &str) -> Option<&'static str> {
        let name = excerpt(name).to_ascii_lowercase();
        let distances = self.absent.iter().map(|&known| (strsim::osa_distance(&name, known), known));
        distances.filter(|&(distance, known)| 3 * distance <= known.len()).min().map(|(_, known)| known)
    }

    /// The name and value of each that has not been taken.
    pub(super) fn left(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.given.iter().filter_map(|field| Some((&*field.name, field.json?)))
    }
}

#[cold]
fn about(name: &str, fault: &str) -> Cause {
    format!("`{name}` {fault}")
}

#[cold]
fn within(name: &str, cause: &str) -> Cause {
    format!("`{name}`: {cause}")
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

const ONE_LINE_EACH: &str = "if the log is pretty-printed, pass it through `jq -c .`";

/// For a line that does not start with `{`.
fn not_an_object(line: &str) -> Cause {
    let cause = expected("a JSON object on one line", line);
    match line.trim_start().chars().next() {
        Some('[') => format!("{cause}; if the log is an array, pass it through `jq -c '.[]'`"),
        Some('"' | '}') => format!("{cause}; {ONE_LINE_EACH}"),
        _ => cause,
    }
}

fn not_json(line: &str, error: &serde_json::Error) -> Cause {
    let at_fault = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let cause = if line.contains('\0') {
        "it holds a NUL byte, as UTF-16 does; save the log as UTF-8".to_owned()
    } else if line.contains("}\r{") {
        "its lines end in a carriage return alone; pass the log through `jq -c .`".to_owned()
    } else if at_fault.starts_with('{') && line[..line.len() - at_fault.len()].trim_end().ends_with('}') {
        "several objects stand on one line; pass the log through `jq -c .`".to_owned()
    } else if error.is_eof() {
        format!("the object does not end on this line, so it was cut short; or {ONE_LINE_EACH}")
    } else if at_fault.starts_with("NaN") {
        "JSON has no NaN; for an unknown value, write null or leave the field out".to_owned()
    } else if at_fault.starts_with("Inf") {
        format!("JSON has no Infinity; for an unbounded limit, write {}", i64::MAX)
    } else if at_fault.starts_with('\'') {
        "JSON has no single quotes; in Python, write the line with json.dumps".to_owned()
    } else {
        error.to_string().replace(" at line 1 column ", " at column ")
    };
    format!("not valid JSON: {cause}")
}
