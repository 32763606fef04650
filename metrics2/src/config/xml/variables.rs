//! `${key}`, `${env.NAME}` and `${user.name}` in values.

use std::borrow::Cow;
use std::ops::Range;

use crate::config::system_properties::system_property;

/// Hadoop's limit.
const MAX_REPLACEMENTS: usize = 20;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Replaces variables from the left, innermost first, until one is not bound.
pub(super) fn expand<'a>(text: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Result<String, String> {
    let mut expanded = text.to_owned();
    for _ in 0..MAX_REPLACEMENTS {
        let Some(range) = first_variable(&expanded) else {
            return Ok(expanded);
        };
        let variable = &expanded[range.clone()];
        let name = &variable[2..variable.len() - 1];
        let from_process = from_environment(name).or_else(|| system_property(name));
        let Some(value) = from_process.map(Cow::Owned).or_else(|| value_of(name).map(Cow::Borrowed)) else {
            return Ok(expanded);
        };
        // Hadoop leaves the whole value as written when a variable holds itself.
        if value.contains(variable) {
            return Ok(text.to_owned());
        }
        if expanded.len() - variable.len() + value.len() > MAX_EXPANDED_BYTES {
            return Err(format!("its variables expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20));
        }
        expanded.replace_range(range, &value);
    }
    Err(format!("its variables form a cycle, or take {MAX_REPLACEMENTS} or more replacements"))
}

/// The first `${name}` whose name is not empty and has no `$` or space.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let after_brace = &text[start + 2..];
        let length = after_brace.find(['}', '$', ' '])?;
        (length > 0 && after_brace[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

/// `env.NAME`, `env.NAME-default` (if unset) or `env.NAME:-default` (if unset or empty).
fn from_environment(variable: &str) -> Option<String> {
    let read = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let wanted = variable.strip_prefix("env.")?;
    let Some((name, default)) = wanted.split_once('-') else {
        return read(wanted);
    };
    let value = match name.strip_suffix(':') {
        Some(name) => read(name).filter(|value| !value.is_empty()),
        None => read(name),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}
