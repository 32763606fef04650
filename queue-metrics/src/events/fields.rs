//! The fields of one JSON object. Each is taken once, so what is left over is unknown or repeated.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::error::Cause;
use super::syntax;

/// Each name with its value, which stays JSON text until its type is known. Those that are `null` are left out.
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
            if value.get() != "null" {
                fields.push((name, value.get()));
            }
        }
        Ok(Fields(fields))
    }
}

impl<'a> Fields<'a> {
    pub(super) fn parse(json: &'a str) -> Result<Self, Cause> {
        if !json.trim_start().starts_with('{') {
            return Err(syntax::not_an_object(json));
        }
        let mut parser = serde_json::Deserializer::from_str(json);
        let fields = parser.deserialize_map(ObjectVisitor).and_then(|fields| parser.end().map(|()| fields));
        fields.map_err(|error| syntax::not_json(json, &error))
    }

    /// Takes a field.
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
        json.map(read).transpose().map_err(|cause| format!("`{name}`: {cause}"))
    }

    pub(super) fn required<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&'a str) -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        self.optional(name, read)?.ok_or_else(|| format!("`{name}` is missing"))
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
