//! Prometheus text 0.0.4, under the names that Hadoop's `/prom` gives.
//!
//! A series is named after its record and metric (`QueueMetrics` and `AllocatedVCores` give
//! `queue_metrics_allocated_v_cores`), and its labels are the record's tags with their names in lower case.
//! Label values are escaped, and come back whole. An unset tag is left out.

mod naming;
#[cfg(feature = "http")]
mod open_metrics;
mod repeats;
mod text;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::naming::HadoopNaming;
use self::naming::NameOwners;
#[cfg(feature = "http")]
pub(crate) use self::text::Format;
pub use self::text::{Text, push_label_value};
use super::families::Families;
use crate::record::MetricsRecord;
use crate::snapshot::Snapshot;

/// The `Content-Type` of the text.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The text of a [`Snapshot`], or of any records, under Hadoop's names.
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

/// An encoder with options.
///
/// If two metrics of a record come to have one name, the encoder and its clones leave it with the one that had it
/// last time. So keep one encoder for all the scrapes of a system.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    total_suffix: bool,
    owners: Arc<Mutex<Arc<NameOwners>>>,
    /// Those of the last collection, which have been logged.
    collisions: Arc<Mutex<Vec<Collision>>>,
}

impl Encoder {
    /// An encoder for Hadoop's names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Follows the conventions outside Hadoop, as `/metrics` does. The name of each counter ends in `_total`, a stat
    /// has a `_sum` and a `_count`, a figure with no samples is left out, and the process has its usual names.
    #[must_use]
    pub fn with_total_suffix(self) -> Self {
        Self { total_suffix: true, ..Self::default() }
    }

    /// Appends the text of `records` to `text`.
    ///
    /// Returns what had to be left out because its name was taken. Each is also named in a comment in the text,
    /// and the first new one is logged.
    pub fn encode(&self, records: impl AsRef<[MetricsRecord]>, text: &mut String) -> Vec<Collision> {
        let mut naming = self.begin(Families::new());
        for record in records.as_ref() {
            naming.add(record);
        }
        let (families, collisions) = self.finish(naming);
        Text::new(families).append_to(text);
        collisions
    }

    /// The same text for a snapshot of any size. It takes a few bytes a series, and holds no record for long.
    ///
    /// ```
    /// let system = metrics2::MetricsSystem::new("NameNode");
    /// metrics2::prometheus::Encoder::new().text(&system.snapshot()).write_to(std::io::stdout())?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn text(&self, snapshot: &Snapshot) -> Text {
        let mut families = Families::new();
        self.add_snapshot(snapshot, &mut families);
        Text::new(families)
    }

    pub(crate) fn add_snapshot(&self, snapshot: &Snapshot, families: &mut Families) {
        let mut naming = self.begin(std::mem::take(families));
        snapshot.each_record(|record| naming.add(record));
        (*families, _) = self.finish(naming);
    }

    /// Starts to add the records of one collection to `families`.
    pub(crate) fn begin(&self, families: Families) -> HadoopNaming {
        HadoopNaming::new(families, self.total_suffix, Arc::clone(&self.owners.lock()))
    }

    pub(crate) fn finish(&self, naming: HadoopNaming) -> (Families, Vec<Collision>) {
        let (families, collisions, owners) = naming.finish();
        *self.owners.lock() = Arc::new(owners);
        let known = std::mem::replace(&mut *self.collisions.lock(), collisions.clone());
        if let Some(first) = collisions.iter().find(|collision| known.binary_search(collision).is_err()) {
            log::warn!("{first}");
        }
        (families, collisions)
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
    fn new(record: &str, name: &str, taken: String) -> Self {
        Self { record: record.to_owned(), name: name.to_owned(), taken }
    }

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
