//! Writes families as text.

use std::fmt::Write;

use super::families::{Families, Family, Kind};
use crate::{Histogram, MetricValue};

pub(super) fn write(families: &Families<'_>, text: &mut String) {
    for collision in &families.collisions {
        _ = writeln!(text, "# {collision}");
    }
    for family in families.families.iter().filter(|family| !family.series.is_empty()) {
        write_header(family, text);
        for (record, value) in &family.series {
            let labels: &str = families.labels(*record);
            if let MetricValue::Histogram(histogram) = value {
                write_histogram(&family.name, labels, histogram, text);
            } else {
                text.push_str(&family.name);
                text.push_str(labels);
                write_value(value, text);
            }
        }
    }
}

fn write_header(family: &Family<'_>, text: &mut String) {
    let help: String = family.help.replace('\\', "\\\\").replace('\n', "\\n");
    let kind: &str = match family.kind {
        Kind::Counter => "counter",
        Kind::Gauge => "gauge",
        Kind::Histogram => "histogram",
    };
    _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}", name = family.name);
}

fn write_histogram(name: &str, labels: &str, histogram: &Histogram, text: &mut String) {
    let (others, separator): (&str, char) =
        labels.strip_suffix("} ").map_or(("", '{'), |others| (others, ','));
    for (bound, count) in histogram.buckets() {
        let bound: &dyn std::fmt::Display = if bound.is_finite() { &bound } else { &"+Inf" };
        _ = writeln!(text, "{name}_bucket{others}{separator}le=\"{bound}\"}} {count}");
    }
    text.extend([name, "_sum", labels]);
    write_value(&MetricValue::GaugeDouble(histogram.sum()), text);
    _ = writeln!(text, "{name}_count{labels}{}", histogram.count());
}

#[inline]
fn write_value(value: &MetricValue, text: &mut String) {
    match *value {
        MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => {
            text.push_str(itoa::Buffer::new().format(count))
        }
        MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => {
            text.push_str(itoa::Buffer::new().format(level))
        }
        _ => match value.as_f64() {
            Some(f64::INFINITY) => text.push_str("+Inf"),
            Some(f64::NEG_INFINITY) => text.push_str("-Inf"),
            _ => _ = write!(text, "{value}"),
        },
    }
    text.push('\n');
}
