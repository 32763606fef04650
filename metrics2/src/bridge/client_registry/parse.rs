//! Reads the text 0.0.4 that prometheus-client writes, which has no timestamps, summaries or blank lines.

use std::borrow::Cow;
use std::sync::Arc;

use crate::bridge::foreign::{ForeignRecords, LabelPairs};
use crate::record::{Histogram, MetricValue, MetricsInfo};

struct ParsedFamily<'a> {
    name: &'a str,
    kind: &'a str,
    info: MetricsInfo,
    /// Those of the histogram in hand, which its `_count` ends.
    bounds: Vec<f64>,
    counts: Vec<u64>,
    sum: f64,
}

struct ParsedSample<'a> {
    name: &'a str,
    labels: Vec<(&'a str, Cow<'a, str>)>,
    value: &'a str,
}

/// Returns the first line that made no sense, as a name with a space would not. The others are read all the same.
pub(super) fn read_into<'a>(text: &'a str, records: &mut ForeignRecords) -> Option<&'a str> {
    let (mut help, mut family, mut first_fault) = ("", None, None);
    for line in text.split_terminator('\n') {
        if let Some(header) = line.strip_prefix("# HELP ") {
            help = header.split_once(' ').map_or("", |(_, help)| help);
        } else if let Some(header) = line.strip_prefix("# TYPE ") {
            family = header.split_once(' ').map(|(name, kind)| ParsedFamily::new(name, kind, help));
        } else if family.as_mut().and_then(|family| family.add(sample(line)?, records)).is_none() {
            first_fault = first_fault.or(Some(line));
        }
    }
    first_fault
}

impl<'a> ParsedFamily<'a> {
    fn new(name: &'a str, kind: &'a str, help: &str) -> Self {
        let info = MetricsInfo::verbatim(name, &unescaped(help), None);
        Self { name, kind, info, bounds: Vec::new(), counts: Vec::new(), sum: 0.0 }
    }

    fn add(&mut self, sample: ParsedSample<'_>, records: &mut ForeignRecords) -> Option<()> {
        let ParsedSample { name, labels, value } = sample;
        let fraction = || value.parse::<f64>().ok();
        let value = match (self.kind, name.strip_prefix(self.name)?) {
            ("counter", "") => value
                .parse()
                .ok()
                .map(MetricValue::CounterLong)
                .or_else(|| fraction().map(MetricValue::CounterDouble))?,
            ("gauge" | "untyped", "") => value
                .parse()
                .ok()
                .map(MetricValue::GaugeLong)
                .or_else(|| fraction().map(MetricValue::GaugeDouble))?,
            ("histogram", "_bucket") => {
                let bound: f64 = labels.last().filter(|(name, _)| *name == "le")?.1.parse().ok()?;
                self.counts.push(value.parse().ok()?);
                if bound != f64::INFINITY {
                    self.bounds.push(bound);
                }
                return Some(());
            }
            ("histogram", "_sum") => {
                self.sum = fraction()?;
                return Some(());
            }
            ("histogram", "_count") => MetricValue::Histogram(Arc::new(self.take_histogram()?)),
            _ => return None,
        };
        let labels: LabelPairs =
            labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        records.add(&self.info, labels, value);
        Some(())
    }

    fn take_histogram(&mut self) -> Option<Histogram> {
        let (bounds, counts, mut below) =
            (std::mem::take(&mut self.bounds), std::mem::take(&mut self.counts), 0);
        let separate =
            counts.into_iter().map(|count| count.saturating_sub(std::mem::replace(&mut below, count)));
        Histogram::from_bucket_counts(bounds, separate, self.sum)
    }
}

fn sample(line: &str) -> Option<ParsedSample<'_>> {
    let (series, value) = line.rsplit_once(' ')?;
    let Some((name, rest)) = series.split_once('{') else {
        return Some(ParsedSample { name: series, labels: Vec::new(), value });
    };
    let (mut rest, mut labels) = (rest.strip_suffix('}')?, Vec::new());
    while !rest.is_empty() {
        let (label, quoted) = rest.split_once("=\"")?;
        let (text, after) = quoted.split_at(closing_quote(quoted)?);
        labels.push((label, unescaped(text)));
        rest = after[1..].trim_start_matches(',');
    }
    Some(ParsedSample { name, labels, value })
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.bytes().position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    })
}

fn unescaped(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let parts: Vec<String> =
        text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\\"", "\"")).collect();
    parts.join("\\").into()
}
