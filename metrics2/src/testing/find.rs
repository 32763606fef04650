//! Looks a name up, and explains a miss.

use crate::record::{Metric, MetricValue, MetricsRecord, MetricsTag};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MetricKind {
    Counter,
    Gauge,
    Histogram,
    Any,
}

impl MetricKind {
    pub(super) fn of(value: &MetricValue) -> Self {
        match value {
            MetricValue::Histogram(_) => Self::Histogram,
            _ if value.is_counter() => Self::Counter,
            _ => Self::Gauge,
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
            Self::Any => "metric",
        }
    }
}

#[track_caller]
pub(super) fn find_metric<'a>(name: &str, kind: MetricKind, records: &'a [MetricsRecord]) -> &'a MetricValue {
    let found: Vec<(&MetricsRecord, &MetricValue)> =
        records.iter().filter_map(|record| Some((record, record.metric(name)?))).collect();
    match found[..] {
        [(_, value)] if kind == MetricKind::Any || kind == MetricKind::of(value) => value,
        [(_, value)] => {
            panic!("`{name}` is a {} (of {value}), not a {}", MetricKind::of(value).noun(), kind.noun())
        }
        [] => {
            let known = records.iter().flat_map(MetricsRecord::metrics).map(Metric::name);
            panic!("there is no {} `{name}`; {}", kind.noun(), nearest(name, known))
        }
        _ => {
            let places: Vec<String> =
                found.iter().take(5).map(|(record, value)| describe(record, value)).collect();
            panic!(
                "`{name}` is in {} records; pick one with `with_tag`:\n  {}",
                found.len(),
                places.join("\n  ")
            )
        }
    }
}

#[track_caller]
pub(super) fn find_tag<'a>(name: &str, records: &'a [MetricsRecord]) -> Option<&'a str> {
    let tags = || records.iter().flat_map(MetricsRecord::tags);
    let mut values: Vec<Option<&str>> =
        tags().filter(|tag| tag.name() == name).map(MetricsTag::value).collect();
    values.sort_unstable();
    values.dedup();
    match values[..] {
        [value] => value,
        [] => panic!("there is no tag `{name}`; {}", nearest(name, tags().map(MetricsTag::name))),
        _ => {
            let shown: Vec<&str> = values.iter().take(10).map(|value| value.unwrap_or("null")).collect();
            panic!("the records disagree on the tag `{name}`: {shown:?}")
        }
    }
}

fn describe(record: &MetricsRecord, value: &MetricValue) -> String {
    let tags = record.tags().iter().map(|tag| format!("{}={}", tag.name(), tag.value().unwrap_or("null")));
    format!("{value} in {} [{}]", record.name(), tags.collect::<Vec<String>>().join(", "))
}

fn nearest<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> String {
    let wanted = wanted.to_lowercase();
    let mut ranked: Vec<(usize, &str)> =
        known.map(|name| (strsim::damerau_levenshtein(&wanted, &name.to_lowercase()), name)).collect();
    ranked.sort_unstable();
    ranked.dedup();
    let names: Vec<&str> = ranked.iter().take(3).map(|&(_, name)| name).collect();
    if names.is_empty() {
        return "the records have none at all".to_owned();
    }
    format!("the nearest names are `{}`", names.join("`, `"))
}
