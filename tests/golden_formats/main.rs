//! Our formats beside what Hadoop 3.5.0 wrote and read. Each deliberate difference is spelled out where it applies.

mod jmx;
mod numbers;
mod prometheus;
mod records;
mod xml;

use serde_json::Value;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The items of a list that must not be empty, so that a loop over it checks something.
fn items(value: &Value) -> &[Value] {
    value.as_array().filter(|items| !items.is_empty()).unwrap()
}
