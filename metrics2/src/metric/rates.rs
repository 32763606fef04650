use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::registry::RunTimeNames;
use super::window::FirstCollection;
use super::{DEFAULT_CAP, MutableRate, OVERFLOW, Sample};
use crate::record::{MetricsInfo, MutableMetric, RecordBuilder, capitalized};

/// A [`MutableRate`] for each name, such as an RPC method's, made at first use.
///
/// The name `getFile` emits `GetFileNumOps` and `GetFileAvgTime`, whatever the field is called. Names past 10,000
/// count under [`OVERFLOW`]. This stands for Hadoop's `MutableRates` and `MutableRatesWithAggregation` alike.
///
/// If two fields of a struct are given one name, only the first is published, and a warning is logged. Keep them
/// apart with [`with_prefix`](Self::with_prefix).
///
/// ```
/// let calls = metrics2::MutableRates::new();
/// calls.add("getFile", 3);
/// assert_eq!(calls.get_or_create("getFile").count(), 1);
/// ```
#[derive(Debug, Default)]
pub struct MutableRates {
    prefix: String,
    names: RwLock<Names>,
    first_collection: FirstCollection,
    run_time_names: RunTimeNames,
}

#[derive(Debug, Default)]
struct Names {
    as_given: HashMap<Box<str>, Arc<MutableRate>>,
    /// `get` and `Get` are one name here.
    as_emitted: BTreeMap<String, Arc<MutableRate>>,
}

impl MutableRates {
    /// Rates with no names yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts every name with `prefix`.
    #[must_use]
    pub fn with_prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Adds a sample to the rate `name`.
    pub fn add(&self, name: &str, sample: impl Sample) {
        self.get_or_create(name).add(sample);
    }

    /// The rate `name`. Asking for it ahead makes it show as 0 from the start.
    pub fn get_or_create(&self, name: &str) -> Arc<MutableRate> {
        let names = self.names.read();
        let name = if names.as_given.len() < DEFAULT_CAP || names.as_given.contains_key(name) {
            name
        } else {
            OVERFLOW
        };
        if let Some(rate) = names.as_given.get(name) {
            return Arc::clone(rate);
        }
        drop(names);
        let new = Arc::new(MutableRate::new());
        self.first_collection.give(None, &*new);
        let mut names = self.names.write();
        let rate = Arc::clone(names.as_emitted.entry(capitalized(name)).or_insert(new));
        names.as_given.insert(name.into(), Arc::clone(&rate));
        rate
    }
}

impl MutableMetric for MutableRates {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        self.first_collection.remember(info, record);
        self.run_time_names.guard(record);
        let rates = self.names.read().as_emitted.clone();
        for (name, rate) in rates {
            rate.snapshot(
                &info.renamed(format!("{}{name}", self.prefix), info.description().to_owned()),
                record,
                all,
            );
        }
    }
}
