//! Prometheus text 0.0.4, under the names that Hadoop's `/prom` gives.
//!
//! A series is named after its record and metric (`QueueMetrics` and `AllocatedVCores` give
//! `queue_metrics_allocated_v_cores`), and its labels are the record's tags with their names in lower case.
//! Label values are escaped, and come back whole. An unset tag is left out.

mod families;
mod labels;
mod names;
mod text;
mod top_users;

use std::fmt;

use self::families::Families;
use crate::MetricsRecord;

/// The `Content-Type` of the text.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The text of a [`Snapshot`](crate::Snapshot), or of any records, under Hadoop's names.
///
/// ```
/// let mut collector = metrics2::MetricsCollector::new();
/// collector.add_record("Rpc").tag("Port", "8020").counter(("Calls", "Calls served"), 3_u64);
/// assert_eq!(
///     metrics2::prometheus::encode(&collector),
///     "# HELP rpc_calls Calls served\n# TYPE rpc_calls counter\nrpc_calls{port=\"8020\"} 3\n",
/// );
/// ```
pub fn encode(records: impl AsRef<[MetricsRecord]>) -> String {
    let mut text = String::new();
    Encoder::new().encode(records, &mut text);
    text
}

/// An encoder with options, which writes into a buffer of the caller's.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    total_suffix: bool,
}

impl Encoder {
    /// An encoder for Hadoop's names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends the name of each counter in `_total`, as is the convention outside Hadoop.
    #[must_use]
    pub fn with_total_suffix(self) -> Self {
        Self { total_suffix: true }
    }

    /// Appends the text of `records` to `text`.
    ///
    /// Returns what had to be left out because its name was taken. Each is also named in a comment in the text.
    pub fn encode(&self, records: impl AsRef<[MetricsRecord]>, text: &mut String) -> Vec<Collision> {
        let records = top_users::with_labels(records.as_ref());
        let families = Families::of(&records, self.total_suffix);
        text::write(&families, text);
        families.collisions
    }
}

/// A metric or tag that was left out, because another has the same name once both are spelled for Prometheus.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collision {
    record: String,
    name: String,
    taken: String,
}

impl Collision {
    /// The name of its record.
    pub fn record(&self) -> &str {
        &self.record
    }

    /// The name of the metric or tag.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for Collision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "left out {:?} of {:?}: {} is taken", self.name, self.record, self.taken)
    }
}

/// Appends `value` as it stands between the quotes of a label, for text that is written by hand.
///
/// ```
/// let mut text = String::new();
/// metrics2::prometheus::push_label_value(&mut text, r#"a"b"#);
/// assert_eq!(text, r#"a\"b"#);
/// ```
pub fn push_label_value(text: &mut String, value: &str) {
    if !value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
        return text.push_str(value);
    }
    for letter in value.chars() {
        match letter {
            '\n' => text.push_str("\\n"),
            '\\' | '"' => text.extend(['\\', letter]),
            _ => text.push(letter),
        }
    }
}
