//! What a collection yields: immutable records, grouped by source.

mod record;
mod serialize;
mod value;

use std::sync::Arc;

pub use record::{Metric, MetricsRecord, MetricsTag};
pub use value::{Histogram, MetricValue};

/// The records of every source of a system, from one collection. A cheap clone.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<Contents>);

#[derive(Debug)]
struct Contents {
    prefix: Arc<str>,
    sources: Vec<SourceStart>,
    records: Vec<MetricsRecord>,
}

/// A source's records run from its first one to the next source's.
#[derive(Debug)]
pub(crate) struct SourceStart {
    pub(crate) name: Arc<str>,
    pub(crate) first_record: usize,
}

impl Snapshot {
    pub(crate) fn new(prefix: Arc<str>, sources: Vec<SourceStart>, records: Vec<MetricsRecord>) -> Self {
        Self(Arc::new(Contents { prefix, sources, records }))
    }

    /// The prefix of the system that took the snapshot, such as `ResourceManager`.
    pub fn prefix(&self) -> &str {
        &self.0.prefix
    }

    /// Every record, in the order of its source.
    pub fn records(&self) -> &[MetricsRecord] {
        &self.0.records
    }

    /// Each source's name with its records, in the order of registration.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &[MetricsRecord])> {
        let Contents { sources, records, .. } = &*self.0;
        let ends = sources.iter().skip(1).map(|next| next.first_record).chain([records.len()]);
        sources.iter().zip(ends).map(|(source, end)| (&*source.name, &records[source.first_record..end]))
    }

    pub(crate) fn each_record(&self, mut visit: impl FnMut(&MetricsRecord)) {
        for record in self.records() {
            visit(record);
        }
    }

    /// The records of the source `name`.
    pub fn source(&self, name: &str) -> Option<&[MetricsRecord]> {
        self.sources().find_map(|(source, records)| (source == name).then_some(records))
    }
}

impl AsRef<[MetricsRecord]> for Snapshot {
    fn as_ref(&self) -> &[MetricsRecord] {
        self.records()
    }
}
