use std::fmt;

/// A metric or tag that was left out, because another has the same name once both are spelled for Prometheus.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collision {
    record: String,
    name: String,
    taken: String,
}

impl Collision {
    pub(super) fn new(record: &str, name: &str, taken: String) -> Self {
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
