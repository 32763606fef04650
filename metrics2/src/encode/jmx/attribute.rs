//! One value of a bean.

use super::json::Json;
use crate::record::{Histogram, MetricValue};

#[derive(Clone, Copy)]
pub(crate) enum Attribute<'a> {
    Tag(Option<&'a str>),
    Metric(&'a MetricValue),
    Flag(bool),
}

impl Attribute<'_> {
    pub(super) fn write(self, json: &mut Json) {
        match self {
            Self::Tag(text) => json.scalar(text),
            Self::Metric(value) => write_value(json, value),
            Self::Flag(flag) => json.scalar(flag),
        }
    }
}

fn write_value(json: &mut Json, value: &MetricValue) {
    match value {
        MetricValue::CounterInt(count) | MetricValue::CounterLong(count) => json.scalar(count),
        MetricValue::GaugeInt(level) | MetricValue::GaugeLong(level) => json.scalar(level),
        MetricValue::Histogram(histogram) => json.object(|json| write_histogram(json, histogram)),
        _ if value.as_f64().is_some_and(f64::is_finite) => json.number(value),
        _ => json.scalar(value.to_string()),
    }
}

fn write_histogram(json: &mut Json, histogram: &Histogram) {
    json.key("count").scalar(histogram.count());
    write_value(json.key("sum"), &MetricValue::GaugeDouble(histogram.sum()));
    json.key("buckets").object(|json| {
        for (bound, count) in histogram.buckets() {
            json.key(&MetricValue::GaugeDouble(bound).to_string()).scalar(count);
        }
    });
}
