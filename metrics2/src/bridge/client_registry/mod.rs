//! Joins a system and a registry of the prometheus-client crate, either way or both.

mod parse;

use std::cell::Cell;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::foreign::ForeignRecords;
use crate::encode::families::{Families, Kind, Value};
use crate::encode::prometheus::Encoder;
use crate::record::{Described, MetricsCollector, MetricsSource, Options};
use crate::snapshot::Wanted;
use crate::system::MetricsSystem;

static RECORD: Described =
    Described::new("PrometheusClient", "A registry of prometheus-client", Options::DEFAULT);

thread_local! {
    /// While this is set, a system in the registry adds nothing. A collector is given nothing else that could tell it.
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// Puts back what was there, also after a panic.
struct Reading {
    was_reading: bool,
}

impl Drop for Reading {
    fn drop(&mut self) {
        IS_READING.set(self.was_reading);
    }
}

/// Publishes the registry's metrics under their own names. To add more of them later, register it in a `Mutex`.
impl MetricsSource for Registry {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        collector.has_read_registry = true;
        let _reading = Reading { was_reading: IS_READING.replace(true) };
        // A registry shows its metrics only to its own encoders.
        let mut text = String::new();
        if prometheus_text::encode(&mut text, self).is_err() {
            return log::error!(
                "a prometheus-client registry is left out, since one of its metrics failed to encode"
            );
        }
        let mut records = ForeignRecords::default();
        if let Some(line) = parse::read_into(&text, &mut records) {
            log::warn!(
                "a prometheus-client registry has series that are left out, the first being {line:.200}"
            );
        }
        records.finish(&RECORD.info(), collector);
    }
}

struct OwnSources;

impl Wanted for OwnSources {
    fn wants_registries(&self) -> bool {
        false
    }
}

/// Adds the series of `/metrics` to a registry: `registry.register_collector(Box::new(system.clone()))`.
///
/// Sources that are themselves registries are left out, so joining the two both ways repeats nothing.
impl Collector for MetricsSystem {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        if IS_READING.get() {
            return Ok(());
        }
        let mut families = Families::new();
        Encoder::new().with_total_suffix().add_snapshot(&self.snapshot_of(&OwnSources), &mut families);
        let mut labels = Vec::new();
        for family in families.filled() {
            let name = families.short_name(family);
            let kind = match family.kind {
                // The encoder adds `_total` to a counter. One that could not drop it keeps its name, and loses its type.
                Kind::Counter if name == family.name => MetricType::Unknown,
                Kind::Counter => MetricType::Counter,
                Kind::Gauge => MetricType::Gauge,
                Kind::Untyped | Kind::Summary => MetricType::Unknown,
                Kind::Histogram => MetricType::Histogram,
            };
            // One of its formats escapes help and the other does not, so help must need no escape.
            let help = family.help.replace('\n', " ").replace('\\', "/").replace('"', "'");
            // It has no summaries, so the two series of one are families of their own.
            let endings: &[&str] = if family.kind == Kind::Summary { &["_sum", "_count"] } else { &[""] };
            for &ending in endings {
                let name = [name, ending].concat();
                let mut encoder = encoder.encode_descriptor(&name, &help, None, kind)?;
                for (set, value) in family.column.series() {
                    let value = match (value, ending) {
                        (Value::Histogram(summary), "_sum") => Value::Double(summary.sum()),
                        (Value::Histogram(summary), "_count") => Value::Positive(summary.count()),
                        (value, _) => value,
                    };
                    labels.clear();
                    labels.extend(families.labels().get(set));
                    encode_value(&mut encoder.encode_family(&labels)?, kind, value)?;
                }
            }
        }
        Ok(())
    }
}

fn encode_value(encoder: &mut MetricEncoder<'_>, kind: MetricType, value: Value<'_>) -> fmt::Result {
    let is_counter = matches!(kind, MetricType::Counter);
    match value {
        Value::Zero if is_counter => encoder.encode_counter::<NoLabelSet, _, u64>(&0_u64, None),
        Value::Positive(total) if is_counter => encoder.encode_counter::<NoLabelSet, _, u64>(&total, None),
        Value::Double(total) if is_counter => encoder.encode_counter::<NoLabelSet, _, u64>(&total, None),
        Value::Zero => encoder.encode_gauge(&0_i64),
        Value::Positive(level) => match i64::try_from(level) {
            Ok(level) => encoder.encode_gauge(&level),
            Err(_) => encoder.encode_gauge(&(level as f64)),
        },
        Value::Negative(level) => encoder.encode_gauge(&level),
        Value::Float(level) => encoder.encode_gauge(&crate::encode::families::widened(level)),
        Value::Double(level) => encoder.encode_gauge(&level),
        Value::Histogram(histogram) => {
            let buckets: Vec<_> = histogram.separate_buckets().collect();
            encoder.encode_histogram::<NoLabelSet>(histogram.sum(), histogram.count(), &buckets, None)
        }
    }
}
