//! Says why a line is not one JSON object, and what to do about it.

use super::error::{Cause, expected};

const ONE_LINE_EACH: &str = "if the log is pretty-printed, pass it through `jq -c .`";

/// For a line that does not start with `{`.
pub(super) fn not_an_object(line: &str) -> Cause {
    let cause = expected("a JSON object on one line", line);
    match line.trim_start().chars().next() {
        Some('[') => format!("{cause}; if the log is an array, pass it through `jq -c '.[]'`"),
        Some('"' | '}') => format!("{cause}; {ONE_LINE_EACH}"),
        _ => cause,
    }
}

pub(super) fn not_json(line: &str, error: &serde_json::Error) -> Cause {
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
