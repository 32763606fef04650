//! Records, and all that goes into one: names, values, the collector, and the traits that it calls.

mod collector;
pub(crate) mod info;
mod readings;
mod source_name;
mod traits;
mod value;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

pub(crate) use self::collector::{Collection, Predicate, RepeatedNames};
pub use self::collector::{MetricsCollector, RecordBuilder};
pub(crate) use self::info::{Described, Options, capitalized};
pub use self::info::{MetricsInfo, Unit};
pub(crate) use self::readings::{Publish, Readings};
pub use self::source_name::SourceName;
pub(crate) use self::source_name::{kind_of, push_value};
pub use self::traits::{MetricsSource, MutableMetric};
pub use self::value::{CounterValue, GaugeValue, Histogram, MetricValue, TagValue};

/// Tags and metrics under one name, at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricsRecord {
    pub(crate) info: MetricsInfo,
    pub(crate) timestamp: SystemTime,
    pub(crate) tags: Vec<MetricsTag>,
    pub(crate) metrics: Vec<Metric>,
}

/// A name with a text that tells one record from another. The text may be unset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricsTag {
    pub(crate) info: MetricsInfo,
    pub(crate) value: Option<Arc<str>>,
}

/// A name with a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub(crate) info: MetricsInfo,
    pub(crate) value: MetricValue,
}

impl MetricsRecord {
    /// The record's name.
    pub fn name(&self) -> &str {
        self.info.name()
    }

    /// Its name and description.
    pub fn info(&self) -> &MetricsInfo {
        &self.info
    }

    /// When it was collected.
    pub fn timestamp(&self) -> SystemTime {
        self.timestamp
    }

    /// The `Context` tag, else `default`.
    pub fn context(&self) -> &str {
        self.tag("Context").unwrap_or("default")
    }

    /// The tags, in order.
    pub fn tags(&self) -> &[MetricsTag] {
        &self.tags
    }

    /// The metrics, in order.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// The value of the tag `name`, if the record has it and it is set.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.name() == name)?.value()
    }

    /// The value of the metric `name`.
    pub fn metric(&self, name: &str) -> Option<&MetricValue> {
        self.metrics.iter().find(|metric| metric.name() == name).map(Metric::value)
    }

    /// A name that two metrics, or two tags, share.
    pub(crate) fn repeated_name(&self) -> Option<&str> {
        fn repeat<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
            let mut seen: HashSet<&str> = HashSet::new();
            names.find(|name| !seen.insert(name))
        }
        repeat(self.tags.iter().map(MetricsTag::name))
            .or_else(|| repeat(self.metrics.iter().map(Metric::name)))
    }
}

impl AsRef<[MetricsRecord]> for MetricsRecord {
    fn as_ref(&self) -> &[MetricsRecord] {
        std::slice::from_ref(self)
    }
}

impl MetricsTag {
    /// The tag's name.
    pub fn name(&self) -> &str {
        self.info.name()
    }

    /// Its name and description.
    pub fn info(&self) -> &MetricsInfo {
        &self.info
    }

    /// Its text, unless that is unset (Java's `null`).
    pub fn value(&self) -> Option<&str> {
        self.value.as_deref()
    }
}

impl Metric {
    /// The metric's name.
    pub fn name(&self) -> &str {
        self.info.name()
    }

    /// Its name and description.
    pub fn info(&self) -> &MetricsInfo {
        &self.info
    }

    /// Its value.
    pub fn value(&self) -> &MetricValue {
        &self.value
    }
}
