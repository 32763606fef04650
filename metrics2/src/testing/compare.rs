//! Compares a metric with an expected number.

use std::cmp::Ordering;

use super::find::{MetricKind, find_metric};
use crate::record::{GaugeValue, MetricsRecord};

/// Hadoop's tolerance for fractions.
const TOLERANCE: f64 = 0.00001;

#[derive(Clone, Copy)]
pub(super) enum Relation {
    Equal,
    Greater,
    AtLeast,
}

#[track_caller]
pub(super) fn compare(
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
