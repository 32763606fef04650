//! Snapshots for serde. Nothing is copied on the way.

use std::time::UNIX_EPOCH;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::Snapshot;
use crate::record::{Histogram, Metric, MetricValue, MetricsRecord, MetricsTag};

/// Writes a struct with these fields.
macro_rules! fields {
    ($serializer:ident, $name:literal, { $($key:literal: $value:expr),* $(,)? }) => {{
        let mut fields = $serializer.serialize_struct($name, [$($key),*].len())?;
        $(fields.serialize_field($key, &$value)?;)*
        fields.end()
    }};
}

#[derive(Serialize)]
struct Source<'a> {
    name: &'a str,
    records: &'a [MetricsRecord],
}

#[derive(Serialize)]
struct Bucket {
    le: Option<f64>,
    count: u64,
}

/// `{prefix, sources: [{name, records}]}`.
impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sources: Vec<Source<'_>> =
            self.sources().map(|(name, records)| Source { name, records }).collect();
        fields!(serializer, "Snapshot", { "prefix": self.prefix(), "sources": sources })
    }
}

/// `{name, description, timestamp_ms, tags, metrics}`. A time before the epoch is written as 0.
impl Serialize for MetricsRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let millis = self.timestamp.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        fields!(serializer, "MetricsRecord", {
            "name": self.name(),
            "description": self.info.description(),
            "timestamp_ms": u64::try_from(millis).unwrap_or(u64::MAX),
            "tags": self.tags,
            "metrics": self.metrics,
        })
    }
}

/// `{name, value}`, where the value is none for an unset tag.
impl Serialize for MetricsTag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fields!(serializer, "MetricsTag", { "name": self.name(), "value": self.value() })
    }
}

/// `{name, description, type, value}`, where the type is the value's variant in snake case: `counter_long`.
impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = match self.value {
            MetricValue::CounterInt(_) => "counter_int",
            MetricValue::CounterLong(_) => "counter_long",
            MetricValue::CounterDouble(_) => "counter_double",
            MetricValue::GaugeInt(_) => "gauge_int",
            MetricValue::GaugeLong(_) => "gauge_long",
            MetricValue::GaugeFloat(_) => "gauge_float",
            MetricValue::GaugeDouble(_) => "gauge_double",
            MetricValue::Histogram(_) => "histogram",
        };
        fields!(serializer, "Metric", {
            "name": self.name(),
            "description": self.info.description(),
            "type": kind,
            "value": self.value,
        })
    }
}

/// The bare number, or the histogram.
impl Serialize for MetricValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::CounterInt(count) | Self::CounterLong(count) => count.serialize(serializer),
            Self::GaugeInt(level) | Self::GaugeLong(level) => level.serialize(serializer),
            Self::GaugeFloat(level) => level.serialize(serializer),
            Self::GaugeDouble(number) | Self::CounterDouble(number) => number.serialize(serializer),
            Self::Histogram(histogram) => histogram.serialize(serializer),
        }
    }
}

/// `{count, sum, buckets: [{le, count}]}`. Counts are cumulative, and the last bucket's bound is none.
impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bucket = |(bound, count): (f64, u64)| Bucket { le: bound.is_finite().then_some(bound), count };
        let buckets: Vec<Bucket> = self.buckets().map(bucket).collect();
        fields!(serializer, "Histogram", { "count": self.count(), "sum": self.sum(), "buckets": buckets })
    }
}
