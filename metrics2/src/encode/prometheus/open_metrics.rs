//! What OpenMetrics 1.0 asks beyond text 0.0.4. Its samples are written alike, so a scrape has the same series in both.

use foldhash::HashSet;

use crate::encode::families::{Families, Kind, PackedFamily, Value};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) const END: &str = "# EOF\n";

/// Whether OpenMetrics can say all that 0.0.4 would. It has no comments, and reserves names that start with `_`.
pub(super) fn can_express(families: &Families) -> bool {
    let mut taken = HashSet::default();
    let mut has_own_names = |family: &PackedFamily| {
        let endings: &[&str] = match family.kind {
            Kind::Counter => &["", "_total", "_created"],
            Kind::Gauge | Kind::Untyped => &[""],
            Kind::Histogram => &["", "_bucket", "_sum", "_count", "_created"],
            Kind::Summary => &["", "_sum", "_count", "_created"],
        };
        (family.kind != Kind::Counter || family.name.ends_with("_total"))
            && !family.name.starts_with('_')
            && endings.iter().all(|ending| taken.insert([name_of(family), ending].concat()))
    };
    !families.has_comments()
        && !families.labels().distinct().any(|(name, _)| name.starts_with('_'))
        && families.filled().all(|family| has_own_names(family) && has_legal_values(family))
}

/// Totals may be neither negative nor NaN, and a histogram with a negative bound would lose its sum and count.
fn has_legal_values(family: &PackedFamily) -> bool {
    let is_total = |value| match value {
        Value::Zero | Value::Positive(_) => true,
        Value::Negative(_) => false,
        Value::Float(total) => total >= 0.0,
        Value::Double(total) => total >= 0.0,
        Value::Histogram(histogram) => {
            histogram.sum() >= 0.0 && histogram.buckets().all(|(bound, _)| bound >= 0.0)
        }
    };
    matches!(family.kind, Kind::Gauge | Kind::Untyped)
        || family.column.series().all(|(_, value)| is_total(value))
}

pub(super) fn header(family: &PackedFamily) -> String {
    let name = name_of(family);
    let kind = if family.kind == Kind::Untyped { "unknown" } else { family.kind.as_str() };
    let mut header = format!("# TYPE {name} {kind}\n");
    if let Some(unit) = family.unit.map(|unit| unit.as_str())
        && name.strip_suffix(unit).is_some_and(|start| start.ends_with('_'))
    {
        header.extend(["# UNIT ", name, " ", unit, "\n"]);
    }
    if !family.help.is_empty() {
        header.extend(["# HELP ", name, " "]);
        super::push_label_value(&mut header, &family.help);
        header.push('\n');
    }
    header
}

/// Only a counter's samples end in `_total`.
fn name_of(family: &PackedFamily) -> &str {
    family.name.strip_suffix("_total").filter(|_| family.kind == Kind::Counter).unwrap_or(&family.name)
}
