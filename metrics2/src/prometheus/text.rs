//! Writes families as text.

use std::fmt::Write;

use super::families::{Families, Family, Kind, Series};
use crate::{Histogram, MetricValue};

pub(super) fn write(families: &Families<'_>, text: &mut String) {
    for collision in &families.collisions {
        _ = writeln!(text, "# {collision}");
    }
    let labels = families.labels();
    for family in families.families.iter().filter(|family| !family.series.is_empty()) {
        write_header(family, text);
        for &series in &family.series {
            let labels = labels[series.record()];
            if let Series::Other(_, MetricValue::Histogram(histogram)) = series {
                write_histogram(&family.name, labels, histogram, text);
                continue;
            }
            text.push_str(&family.name);
            text.push_str(labels);
            match series {
                // Most figures are 0, and one letter needs no call to copy it.
                Series::Count(_, 0) | Series::Level(_, 0) => text.push('0'),
                Series::Count(_, count) => text.push_str(itoa::Buffer::new().format(count)),
                Series::Level(_, level) => text.push_str(itoa::Buffer::new().format(level)),
                Series::Other(_, fraction) => write_fraction(fraction, text),
            }
            text.push('\n');
        }
    }
}

fn write_header(family: &Family<'_>, text: &mut String) {
    let help = family.help.replace('\\', "\\\\").replace('\n', "\\n");
    let kind = match family.kind {
        Kind::Counter => "counter",
        Kind::Gauge => "gauge",
        Kind::Histogram => "histogram",
    };
    _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}", name = family.name);
}

fn write_histogram(name: &str, labels: &str, histogram: &Histogram, text: &mut String) {
    let (others, separator) = labels.strip_suffix("} ").map_or(("", '{'), |others| (others, ','));
    for (bound, count) in histogram.buckets() {
        let bound: &dyn std::fmt::Display = if bound.is_finite() { &bound } else { &"+Inf" };
        _ = writeln!(text, "{name}_bucket{others}{separator}le=\"{bound}\"}} {count}");
    }
    text.extend([name, "_sum", labels]);
    write_fraction(&MetricValue::GaugeDouble(histogram.sum()), text);
    _ = writeln!(text, "\n{name}_count{labels}{}", histogram.count());
}

fn write_fraction(value: &MetricValue, text: &mut String) {
    match value.as_f64() {
        Some(f64::INFINITY) => text.push_str("+Inf"),
        Some(f64::NEG_INFINITY) => text.push_str("-Inf"),
        Some(zero) if zero.to_bits() == 0 => text.push_str("0.0"),
        _ => _ = write!(text, "{value}"),
    }
}
