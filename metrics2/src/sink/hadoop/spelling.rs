//! How the sinks spell names and numbers, and what they log of those that they cannot send.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

use crate::record::{MetricValue, MetricsRecord};

/// Each metric's name and number. A histogram is `<Name>Count`, `<Name>Sum` and a cumulative `<Name>Le<bound>` for
/// each finite bound, with `_` for the bound's decimal point.
pub(super) fn numbers(record: &MetricsRecord) -> Vec<(Cow<'_, str>, MetricValue)> {
    let mut numbers = Vec::with_capacity(record.metrics().len());
    for metric in record.metrics() {
        let MetricValue::Histogram(histogram) = metric.value() else {
            numbers.push((metric.name().into(), metric.value().clone()));
            continue;
        };
        let named = |suffix: &str| Cow::Owned([metric.name(), suffix].concat());
        numbers.push((named("Count"), MetricValue::CounterLong(histogram.count())));
        numbers.push((named("Sum"), MetricValue::GaugeDouble(histogram.sum())));
        for (bound, count) in histogram.buckets().filter(|(bound, _)| bound.is_finite()) {
            numbers.push((named(&format!("Le{bound}").replace('.', "_")), MetricValue::CounterLong(count)));
        }
    }
    numbers
}

pub(super) fn is_finite(value: &MetricValue) -> bool {
    value.as_f64().is_some_and(f64::is_finite)
}

pub(super) fn since_epoch(record: &MetricsRecord) -> Duration {
    record.timestamp().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// How one protocol spells text. Each byte of a letter that it does not keep becomes `escape` and two hex digits.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    pub(super) escape: char,
    /// Kept, besides ASCII letters and digits.
    pub(super) kept: &'static str,
    /// Letters that become others. Texts stay distinct if those others are not kept.
    pub(super) replaced: &'static [(char, char)],
}

impl Spelling {
    pub(super) fn push(self, name: &mut String, text: &str) {
        for letter in text.chars() {
            if let Some(&(_, other)) = self.replaced.iter().find(|(own, _)| *own == letter) {
                name.push(other);
            } else if letter.is_ascii_alphanumeric() || self.kept.contains(letter) {
                name.push(letter);
            } else {
                for byte in letter.encode_utf8(&mut [0; 4]).bytes() {
                    _ = write!(name, "{}{byte:02X}", self.escape);
                }
            }
        }
    }

    /// Appends `text` and a dot.
    pub(super) fn push_segment(self, name: &mut String, text: &str) {
        self.push(name, text);
        name.push('.');
    }
}

/// A tag's value in which dots stay, as Hadoop leaves them.
pub(super) const DOTTED_VALUE: Spelling = Spelling { escape: '%', kept: "._-@", replaced: &[] };

const MAX_NAMES: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Reason {
    NotFinite,
    TooLong,
}

/// Logs each metric that a sink leaves out once, and not with every batch.
#[derive(Debug)]
pub(super) struct LeftOut {
    protocol: &'static str,
    logged: HashSet<String>,
}

impl LeftOut {
    pub(super) fn new(protocol: &'static str) -> Self {
        Self { protocol, logged: HashSet::new() }
    }

    pub(super) fn note(&mut self, name: &str, reason: Reason) {
        if self.logged.len() > MAX_NAMES || self.logged.contains(name) {
            return;
        }
        self.logged.insert(name.to_owned());
        let protocol = self.protocol;
        match reason {
            _ if self.logged.len() > MAX_NAMES => {
                log::warn!("over {MAX_NAMES} metrics are not sent to {protocol}; no more of them are named")
            }
            Reason::NotFinite => {
                log::warn!("a metric is not sent to {protocol} while it is not finite: {name:.200}")
            }
            Reason::TooLong => {
                log::warn!("a metric is not sent to {protocol}, since its name is too long: {name:.200}")
            }
        }
    }
}
