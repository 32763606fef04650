//! Splits a batch into requests.

use prost::Message;
use prost::bytes::Bytes;

use super::messages::{
    self, Data, ExportRequest, Gauge, HistogramPoint, KeyValue, Metric, Number, NumberPoint, Resource,
    ResourceMetrics, Scope, ScopeMetrics, Sum,
};
use super::totals::{Total, Totals, UnixNanos};
use crate::encode::families::{ColumnCursor, Families, Kind, LabelSetId, PackedFamily, Value, widened};
use crate::record::Unit;

/// The most that a field's number and length take.
const FRAME_BYTES: usize = 6;

/// Writes families as requests of a bounded size, one at a time. A large family spans several.
pub(super) struct Requests {
    families: Families,
    /// Each distinct label, encoded once for all the points that have it.
    attributes: Vec<Bytes>,
    resource: Resource,
    time: UnixNanos,
    max_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct RequestCursor {
    family: usize,
    series: ColumnCursor,
}

/// How much a request may still take.
struct RequestBudget {
    bytes: usize,
    has_points: bool,
}

impl Requests {
    pub(super) fn new(families: Families, resource: Resource, time: UnixNanos, max_bytes: usize) -> Self {
        let encoded = |(name, value)| KeyValue::new(name, value).encode_to_vec().into();
        let attributes = families.labels().distinct().map(encoded).collect();
        Self { families, attributes, resource, time, max_bytes }
    }

    /// The request that starts at `cursor`, and the place after it. `None` if no series is left.
    pub(super) fn at(
        &self,
        mut cursor: RequestCursor,
        totals: &Totals,
    ) -> Option<(ExportRequest, RequestCursor)> {
        let envelope = self.request(Vec::new()).encoded_len() + 2 * FRAME_BYTES;
        let mut room = RequestBudget { bytes: self.max_bytes.saturating_sub(envelope), has_points: false };
        let mut metrics = Vec::new();
        while let Some(family) = self.families.get(cursor.family) {
            if !family.column.is_empty() {
                metrics.extend(self.metric(family, &mut cursor.series, &mut room, totals));
                if family.column.next(&mut cursor.series.clone()).is_some() {
                    break;
                }
            }
            cursor = RequestCursor { family: cursor.family + 1, series: ColumnCursor::default() };
        }
        room.has_points.then(|| (self.request(metrics), cursor))
    }

    /// Notes that the receiver has taken the request from `start` to `end`.
    pub(super) fn note_taken(&self, start: RequestCursor, end: RequestCursor, totals: &mut Totals) {
        for position in start.family..=end.family {
            let Some(family) = self.families.get(position) else { break };
            let mut cursor = if position == start.family { start.series } else { ColumnCursor::default() };
            let next = || {
                (position < end.family || cursor != end.series).then(|| family.column.next(&mut cursor))?
            };
            totals.note_taken(&family.name, std::iter::from_fn(next));
        }
    }

    fn request(&self, metrics: Vec<Metric>) -> ExportRequest {
        let scope =
            Some(Scope { name: "metrics2".to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() });
        let (resource, scope_metrics) = (Some(self.resource.clone()), vec![ScopeMetrics { scope, metrics }]);
        ExportRequest { resource_metrics: vec![ResourceMetrics { resource, scope_metrics }] }
    }

    /// As many of the family's series as fit. `None` if not one does.
    fn metric(
        &self,
        family: &PackedFamily,
        cursor: &mut ColumnCursor,
        room: &mut RequestBudget,
        totals: &Totals,
    ) -> Option<Metric> {
        let metric = Metric {
            name: self.families.short_name(family).to_owned(),
            description: family.help.clone(),
            unit: family.unit.map_or("", symbol).to_owned(),
            data: None,
        };
        room.bytes = room.bytes.saturating_sub(metric.encoded_len() + 3 * FRAME_BYTES);
        let point_of = totals.of(&family.name);
        let number = |set, value: Value<'_>| {
            let (start, rise) = point_of(set, &value);
            NumberPoint {
                start_time_unix_nano: start,
                time_unix_nano: self.time,
                value: number(rise.as_ref().map_or(value, Total::as_value)),
                attributes: self.attributes(set),
            }
        };
        let histogram = |set, value: Value<'_>| {
            let (start, rise) = point_of(set, &value);
            HistogramPoint {
                start_time_unix_nano: start,
                time_unix_nano: self.time,
                attributes: self.attributes(set),
                ..buckets(rise.as_ref().map_or(value, Total::as_value))
            }
        };
        let data = match family.kind {
            Kind::Gauge | Kind::Untyped => {
                Data::Gauge(Gauge { data_points: room.fill(family, cursor, number)? })
            }
            Kind::Counter => Data::Sum(Sum {
                data_points: room.fill(family, cursor, number)?,
                aggregation_temporality: messages::temporality(totals.temporality),
                is_monotonic: true,
            }),
            Kind::Histogram | Kind::Summary => Data::Histogram(messages::Histogram {
                data_points: room.fill(family, cursor, histogram)?,
                aggregation_temporality: messages::temporality(totals.temporality),
            }),
        };
        Some(Metric { data: Some(data), ..metric })
    }

    fn attributes(&self, set: LabelSetId) -> Vec<Bytes> {
        self.families
            .labels()
            .members(set)
            .iter()
            .map(|&label| self.attributes[label as usize].clone())
            .collect()
    }
}

impl RequestBudget {
    /// A point that is too large for any request goes into one of its own.
    fn fill<P: Message>(
        &mut self,
        family: &PackedFamily,
        cursor: &mut ColumnCursor,
        point_of: impl Fn(LabelSetId, Value<'_>) -> P,
    ) -> Option<Vec<P>> {
        let (mut points, mut next) = (Vec::new(), *cursor);
        while let Some((set, value)) = family.column.next(&mut next) {
            let point = point_of(set, value);
            let bytes = point.encoded_len() + FRAME_BYTES;
            if bytes > self.bytes && self.has_points {
                break;
            }
            (self.bytes, self.has_points, *cursor) = (self.bytes.saturating_sub(bytes), true, next);
            points.push(point);
        }
        (!points.is_empty()).then_some(points)
    }
}

fn number(value: Value<'_>) -> Option<Number> {
    Some(match value {
        Value::Zero => Number::Int(0),
        // OTLP's integers are signed.
        Value::Positive(whole) => i64::try_from(whole).map_or(Number::Double(whole as f64), Number::Int),
        Value::Negative(whole) => Number::Int(whole),
        Value::Float(fraction) => Number::Double(widened(fraction)),
        Value::Double(fraction) => Number::Double(fraction),
        Value::Histogram(_) => return None,
    })
}

fn buckets(value: Value<'_>) -> HistogramPoint {
    let Value::Histogram(histogram) = value else { return HistogramPoint::default() };
    // A sum is only for samples that cannot be negative.
    let has_sum = histogram.sum() >= 0.0 && histogram.bounds.iter().all(|&bound| bound >= 0.0);
    HistogramPoint {
        count: histogram.count(),
        sum: has_sum.then_some(histogram.sum()),
        bucket_counts: histogram.separate_buckets().map(|(_, count)| count).collect(),
        explicit_bounds: histogram.bounds.to_vec(),
        ..HistogramPoint::default()
    }
}

/// In UCUM, the notation that OpenTelemetry uses.
fn symbol(unit: Unit) -> &'static str {
    match unit {
        Unit::Seconds => "s",
        Unit::Milliseconds => "ms",
        Unit::Microseconds => "us",
        Unit::Nanoseconds => "ns",
        Unit::Bytes => "By",
        Unit::Kibibytes => "KiBy",
        Unit::Mebibytes => "MiBy",
        Unit::Gibibytes => "GiBy",
        Unit::Tebibytes => "TiBy",
        Unit::Percent => "%",
    }
}
