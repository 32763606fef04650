//! Splits a batch into requests, and works out since when each total has been counting.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use foldhash::quality::RandomState;
use prost::Message;
use prost::bytes::Bytes;

use super::messages::{
    self, CUMULATIVE, Data, ExportRequest, Gauge, HistogramPoint, KeyValue, Metric, Number, NumberPoint,
    Resource, ResourceMetrics, Scope, ScopeMetrics, Sum,
};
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
        starts: &StartTimes,
    ) -> Option<(ExportRequest, RequestCursor)> {
        let envelope = self.request(Vec::new()).encoded_len() + 2 * FRAME_BYTES;
        let mut room = RequestBudget { bytes: self.max_bytes.saturating_sub(envelope), has_points: false };
        let mut metrics = Vec::new();
        while let Some(family) = self.families.get(cursor.family) {
            if !family.column.is_empty() {
                metrics.extend(self.metric(family, &mut cursor.series, &mut room, starts));
                if family.column.next(&mut cursor.series.clone()).is_some() {
                    break;
                }
            }
            cursor = RequestCursor { family: cursor.family + 1, series: ColumnCursor::default() };
        }
        room.has_points.then(|| (self.request(metrics), cursor))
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
        starts: &StartTimes,
    ) -> Option<Metric> {
        let metric = Metric {
            name: self.families.short_name(family).to_owned(),
            description: family.help.clone(),
            unit: family.unit.map_or("", symbol).to_owned(),
            data: None,
        };
        room.bytes = room.bytes.saturating_sub(metric.encoded_len() + 3 * FRAME_BYTES);
        let start_of = starts.of(&family.name);
        let number = |set, value: Value<'_>| NumberPoint {
            start_time_unix_nano: start_of(set),
            time_unix_nano: self.time,
            value: number(value),
            attributes: self.attributes(set),
        };
        let histogram = |set, value: Value<'_>| HistogramPoint {
            start_time_unix_nano: start_of(set),
            time_unix_nano: self.time,
            attributes: self.attributes(set),
            ..buckets(value)
        };
        let data = match family.kind {
            Kind::Gauge | Kind::Untyped => {
                Data::Gauge(Gauge { data_points: room.fill(family, cursor, number)? })
            }
            Kind::Counter => Data::Sum(Sum {
                data_points: room.fill(family, cursor, number)?,
                aggregation_temporality: CUMULATIVE,
                is_monotonic: true,
            }),
            Kind::Histogram | Kind::Summary => Data::Histogram(messages::Histogram {
                data_points: room.fill(family, cursor, histogram)?,
                aggregation_temporality: CUMULATIVE,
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

/// Nanoseconds since the epoch.
pub(super) type UnixNanos = u64;

/// Prometheus keeps times in milliseconds, and a new start must come after the last point of the old series.
const ONE_MILLISECOND: UnixNanos = 1_000_000;

/// Since when each total has been counting. Records do not say, so this compares each batch with the one before.
#[derive(Default)]
pub(super) struct StartTimes {
    /// The series of the last batch, each family's in the order of their keys.
    by_family: HashMap<String, Box<[SeriesStart]>>,
    /// A hash of each set of labels of the last batch, which is the same from batch to batch.
    keys: Vec<u64>,
    hasher: RandomState,
    last_time: Option<UnixNanos>,
}

struct SeriesStart {
    key: u64,
    start: UnixNanos,
    total: f64,
}

impl StartTimes {
    /// Notes a batch, and returns its time. A series that is new, has been away or has fallen starts after the last one.
    pub(super) fn observe(&mut self, families: &Families, lifetime: Range<SystemTime>) -> UnixNanos {
        let (labels, now) = (families.labels(), unix_nanos(lifetime.end));
        let key_of =
            |set| labels.get(set).map(|label| self.hasher.hash_one(label)).fold(0, u64::wrapping_add);
        self.keys = labels.ids().map(key_of).collect();
        let after_last = self.last_time.replace(now).map(|last| last.saturating_add(ONE_MILLISECOND));
        let new_start = after_last.unwrap_or(unix_nanos(lifetime.start)).min(now);

        let mut former = std::mem::take(&mut self.by_family);
        for family in families.filled().filter(|family| !matches!(family.kind, Kind::Gauge | Kind::Untyped)) {
            let before = former.remove(&family.name).unwrap_or_default();
            let follow = |(set, value): (LabelSetId, Value<'_>)| {
                let (key, total) = (self.keys[set.0], total_of(value));
                // If the clock has stepped back past a start, that would now lie in the future.
                let going_on = find(&before, key).filter(|old| old.total <= total && old.start <= now);
                SeriesStart { key, start: going_on.map_or(new_start, |old| old.start), total }
            };
            let mut series: Box<[SeriesStart]> = family.column.series().map(follow).collect();
            series.sort_unstable_by_key(|series| series.key);
            self.by_family.insert(family.name.clone(), series);
        }
        now
    }

    /// The start of each series of a family of the last batch. A gauge has none, which is written as 0.
    pub(super) fn of(&self, family: &str) -> impl Fn(LabelSetId) -> UnixNanos {
        let series = self.by_family.get(family).map_or(&[][..], |series| series);
        move |set| find(series, self.keys[set.0]).map_or(0, |series| series.start)
    }
}

fn find(series: &[SeriesStart], key: u64) -> Option<&SeriesStart> {
    series.binary_search_by_key(&key, |series| series.key).ok().map(|position| &series[position])
}

fn total_of(value: Value<'_>) -> f64 {
    match value {
        Value::Zero => 0.0,
        Value::Positive(total) => total as f64,
        Value::Negative(total) => total as f64,
        Value::Float(total) => total.into(),
        Value::Double(total) => total,
        Value::Histogram(histogram) => histogram.count() as f64,
    }
}

fn unix_nanos(time: SystemTime) -> UnixNanos {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(UnixNanos::MAX)
}
