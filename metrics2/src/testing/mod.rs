//! Assertions on records: the counterparts of Hadoop's `MetricsAsserts` and `MetricsRecords`.
//!
//! Each takes one record or a collection of them (a [`MetricsCollector`], a [`Snapshot`](crate::Snapshot), a slice),
//! and integers of any width. A failure reports the caller's line, and a wrong name lists the nearest right ones.
//!
//! ```
//! use metrics2::testing::{assert_counter, assert_gauge_gt, get_metrics};
//! use metrics2::{Metrics, MutableCounterLong, MutableRate};
//!
//! #[derive(Default, Metrics)]
//! struct Rpc {
//!     #[metric]
//!     calls: MutableCounterLong,
//!     #[metric]
//!     queue: MutableRate,
//! }
//!
//! let rpc = Rpc::default();
//! rpc.calls.incr();
//! rpc.queue.add(4);
//!
//! let metrics = get_metrics(&rpc);
//! assert_counter("Calls", 1, &metrics);
//! assert_gauge_gt("QueueAvgTime", 3.5, &metrics);
//! ```

use std::cmp::Ordering;

use crate::metric::PERCENTILES;
use crate::record::{
    GaugeValue, Histogram, Metric, MetricValue, MetricsCollector, MetricsRecord, MetricsSource, MetricsTag,
};

/// Collects everything that `source` has. This only looks: it ends no interval.
pub fn get_metrics(source: &(impl MetricsSource + ?Sized)) -> Vec<MetricsRecord> {
    collect(source, true)
}

/// Collects what has changed since the last such call.
pub fn get_changed_metrics(source: &(impl MetricsSource + ?Sized)) -> Vec<MetricsRecord> {
    collect(source, false)
}

fn collect(source: &(impl MetricsSource + ?Sized), all: bool) -> Vec<MetricsRecord> {
    let mut collector = MetricsCollector::new();
    source.get_metrics(&mut collector, all);
    collector.into_records()
}

/// The records whose tag `name` is `value`, such as one series of a [`Family`](crate::Family).
///
/// # Panics
///
/// If there is none.
#[track_caller]
pub fn with_tag(name: &str, value: &str, records: impl AsRef<[MetricsRecord]>) -> Vec<MetricsRecord> {
    let records = records.as_ref();
    let found: Vec<MetricsRecord> =
        records.iter().filter(|record| record.tag(name) == Some(value)).cloned().collect();
    if found.is_empty() {
        let others: Vec<&str> = records.iter().filter_map(|record| record.tag(name)).take(10).collect();
        panic!("no record has the tag `{name}` = {value:?}; its values include {others:?}");
    }
    found
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $function:ident: $kind:ident $relation:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// # Panics
        ///
        /// If it is not so, or if the records do not have exactly one metric of that name and kind.
        #[track_caller]
        pub fn $function(name: &str, expected: impl GaugeValue, records: impl AsRef<[MetricsRecord]>) {
            compare(name, MetricKind::$kind, Relation::$relation, &expected, records.as_ref());
        }
    )*};
}

comparisons! {
    /// Asserts that the counter `name` equals `expected`.
    assert_counter: Counter Equal;
    /// Asserts that the counter `name` is greater than `expected`.
    assert_counter_gt: Counter Greater;
    /// Asserts that the gauge `name` equals `expected`: exactly for integers, within 0.00001 for fractions.
    assert_gauge: Gauge Equal;
    /// Asserts that the gauge `name` is greater than `expected`.
    assert_gauge_gt: Gauge Greater;
    /// Asserts that the gauge `name` is at least `expected`.
    assert_gauge_gte: Gauge AtLeast;
    /// Asserts that `name`, a counter or a gauge, equals `expected`.
    assert_metric: Any Equal;
}

/// Asserts that the tag `name` is `expected`.
///
/// # Panics
///
/// If it is not so.
#[track_caller]
pub fn assert_tag(name: &str, expected: &str, records: impl AsRef<[MetricsRecord]>) {
    match find_tag(name, records.as_ref()) {
        Some(actual) if actual == expected => {}
        Some(actual) => panic!("the tag `{name}` is {actual:?}, expected {expected:?}"),
        None => panic!("the tag `{name}` is unset, expected {expected:?}"),
    }
}

/// Asserts that the quantiles `prefix` have a finished window with samples, and all five gauges, such as
/// `<prefix>99thPercentile<value_name>`.
///
/// # Panics
///
/// If it is not so.
#[track_caller]
pub fn assert_quantile_gauges(prefix: &str, value_name: &str, records: impl AsRef<[MetricsRecord]>) {
    assert_percentiles(prefix, "Percentile", value_name, records.as_ref());
}

/// As [`assert_quantile_gauges`], for inverse quantiles.
///
/// # Panics
///
/// If it is not so.
#[track_caller]
pub fn assert_inverse_quantile_gauges(prefix: &str, value_name: &str, records: impl AsRef<[MetricsRecord]>) {
    assert_percentiles(prefix, "InversePercentile", value_name, records.as_ref());
}

#[track_caller]
fn assert_percentiles(prefix: &str, kind: &str, value_name: &str, records: &[MetricsRecord]) {
    assert_gauge_gt(&format!("{prefix}NumOps"), 0, records);
    for (_, ordinal) in PERCENTILES {
        assert_gauge_gte(&format!("{prefix}{ordinal}{kind}{value_name}"), 0, records);
    }
}

/// The value of the metric `name`, of any type.
///
/// # Panics
///
/// If the records do not have exactly one metric of that name.
#[track_caller]
pub fn get_value(name: &str, records: impl AsRef<[MetricsRecord]>) -> MetricValue {
    find_metric(name, MetricKind::Any, records.as_ref()).clone()
}

macro_rules! getters {
    ($($(#[$doc:meta])* $function:ident -> $result:ty: $kind:ident, $pattern:pat => $value:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Panics
        ///
        /// If the records do not have exactly one metric of that name and type.
        #[track_caller]
        pub fn $function(name: &str, records: impl AsRef<[MetricsRecord]>) -> $result {
            match *find_metric(name, MetricKind::$kind, records.as_ref()) {
                $pattern => $value,
                ref other => panic!("`{name}` is {other:?}, which `{}` cannot read", stringify!($function)),
            }
        }
    )*};
}

getters! {
    /// The value of the counter `name`.
    get_counter -> u64: Counter, MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => count;
    /// The value of the fractional counter `name`.
    get_double_counter -> f64: Counter, MetricValue::CounterDouble(total) => total;
    /// The value of the 32-bit fractional gauge `name`.
    get_float_gauge -> f32: Gauge, MetricValue::GaugeFloat(level) => level;
    /// The value of the 64-bit fractional gauge `name`, such as an average.
    get_double_gauge -> f64: Gauge, MetricValue::GaugeDouble(level) => level;
    /// The value of the histogram `name`.
    get_histogram -> Histogram: Any, MetricValue::Histogram(ref histogram) => Histogram::clone(histogram);
}

/// The value of the integer gauge `name`. A percentile of samples with fractions is rounded.
///
/// # Panics
///
/// If the records do not have exactly one metric of that name and type.
#[track_caller]
pub fn get_gauge(name: &str, records: impl AsRef<[MetricsRecord]>) -> i64 {
    match *find_metric(name, MetricKind::Gauge, records.as_ref()) {
        MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => level,
        // Its type follows its samples, which a test of timed code cannot choose.
        MetricValue::GaugeDouble(level) if name.contains("Percentile") => level.round() as i64,
        ref other => panic!("`{name}` is {other:?}, which `get_gauge` cannot read"),
    }
}

/// The value of the tag `name`, or `None` if it is there but unset.
///
/// # Panics
///
/// If no record has the tag, or if the records disagree on it.
#[track_caller]
pub fn get_tag(name: &str, records: impl AsRef<[MetricsRecord]>) -> Option<String> {
    find_tag(name, records.as_ref()).map(str::to_owned)
}

/// Hadoop's tolerance for fractions.
const TOLERANCE: f64 = 0.00001;

#[derive(Clone, Copy)]
enum Relation {
    Equal,
    Greater,
    AtLeast,
}

#[track_caller]
fn compare(
    name: &str,
    kind: MetricKind,
    relation: Relation,
    expected: &dyn GaugeValue,
    records: &[MetricsRecord],
) {
    let actual = find_metric(name, kind, records);
    let (exact, expected) = (expected.exact(), expected.gauge_value());
    let (order, close) = match (actual.as_i128(), exact) {
        (Some(actual), Some(expected)) => (Some(actual.cmp(&expected)), false),
        _ => match actual.as_f64().zip(expected.as_f64()) {
            Some((actual, expected)) => {
                (actual.partial_cmp(&expected), (actual - expected).abs() <= TOLERANCE)
            }
            None => (None, false),
        },
    };
    let (holds, wording) = match relation {
        Relation::Equal => (close || order == Some(Ordering::Equal), ""),
        Relation::Greater => (order == Some(Ordering::Greater), "more than "),
        Relation::AtLeast => (order.is_some_and(Ordering::is_ge), "at least "),
    };
    let expected = exact.map_or_else(|| expected.to_string(), |whole| whole.to_string());
    assert!(
        holds,
        "the {} `{name}` is {actual}, expected {wording}{expected}",
        MetricKind::of(actual).noun()
    );
}

#[derive(Clone, Copy, PartialEq)]
enum MetricKind {
    Counter,
    Gauge,
    Histogram,
    Any,
}

impl MetricKind {
    fn of(value: &MetricValue) -> Self {
        match value {
            MetricValue::Histogram(_) => Self::Histogram,
            _ if value.is_counter() => Self::Counter,
            _ => Self::Gauge,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
            Self::Any => "metric",
        }
    }
}

#[track_caller]
fn find_metric<'a>(name: &str, kind: MetricKind, records: &'a [MetricsRecord]) -> &'a MetricValue {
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
fn find_tag<'a>(name: &str, records: &'a [MetricsRecord]) -> Option<&'a str> {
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
