use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use parking_lot::Mutex;

use super::{
    CounterValue, Described, GaugeValue, Metric, MetricValue, MetricsInfo, MetricsRecord, MetricsTag,
    MutableMetric, Options, Publish, TagValue,
};
use crate::clock::Clock;

static CONTEXT: Described =
    Described::new("Context", "The subsystem that the record belongs to", Options::DEFAULT);

/// Gathers the records of sources.
///
/// ```
/// use metrics2::MetricsCollector;
///
/// let mut collector = MetricsCollector::new();
/// collector.add_record("Disk").tag("Mount", "/data").counter("Reads", 7_u64).gauge("FreeMB", 512);
/// assert_eq!(collector.records()[0].tag("Mount"), Some("/data"));
/// ```
#[derive(Debug)]
pub struct MetricsCollector {
    records: Vec<MetricsRecord>,
    collection: Collection,
    last_context: Option<Arc<str>>,
    /// An emptied record, whose room the next one takes.
    spare: (Vec<MetricsTag>, Vec<Metric>),
    /// Set by a source that is another library's registry.
    pub(crate) has_read_registry: bool,
    wants_samples: bool,
    pub(crate) record_filter: Option<Predicate<MetricsRecord>>,
    pub(crate) metric_filter: Option<Predicate<Metric>>,
}

/// Says what is kept.
pub(crate) struct Predicate<T>(pub(crate) Box<dyn Fn(&T) -> bool + Send + Sync>);

impl<T> fmt::Debug for Predicate<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Filter")
    }
}

/// What the metrics of one collection may know about it.
#[derive(Clone, Debug)]
pub(crate) struct Collection {
    pub(crate) now: SystemTime,
    /// The clock of the collecting system, if a system collects.
    pub(crate) clock: Option<Arc<dyn Clock>>,
    /// Set in a publish. Its address tells one publish from the next.
    pub(crate) publish: Option<Arc<Publish>>,
}

impl MetricsCollector {
    /// An empty collector, whose records carry the current time.
    pub fn new() -> Self {
        Self::of(Collection { now: SystemTime::now(), clock: None, publish: None })
    }

    pub(crate) fn of(collection: Collection) -> Self {
        Self {
            records: Vec::new(),
            collection,
            last_context: None,
            spare: Default::default(),
            has_read_registry: false,
            wants_samples: true,
            record_filter: None,
            metric_filter: None,
        }
    }

    /// One that the metrics of samples pass over, so that they take no options from it.
    pub(crate) fn for_levels() -> Self {
        Self { wants_samples: false, ..Self::new() }
    }

    /// Starts a record, which is added when the builder is dropped.
    pub fn add_record(&mut self, info: impl Into<MetricsInfo>) -> RecordBuilder<'_> {
        // Neighbours tend to be alike, so most records are allocated once, with room for `Hostname`.
        let (tags, metrics) =
            self.records.last().map_or((0, 0), |last| (last.tags.len(), last.metrics.len()));
        let (mut own_tags, mut own_metrics) = std::mem::take(&mut self.spare);
        own_tags.reserve_exact((tags + 1).min(8));
        own_metrics.reserve_exact(metrics.min(128));
        RecordBuilder {
            collector: self,
            info: info.into(),
            tags: own_tags,
            metrics: own_metrics,
            series: Vec::new(),
            repeats: None,
        }
    }

    /// The records so far.
    pub fn records(&self) -> &[MetricsRecord] {
        &self.records
    }

    /// Gives up the records.
    pub fn into_records(self) -> Vec<MetricsRecord> {
        self.records
    }

    /// Drops the records so far.
    pub fn clear(&mut self) {
        self.records.clear();
    }

    /// Drops the records, and keeps the room of one.
    pub(crate) fn recycle(&mut self) {
        if let Some(MetricsRecord { mut tags, mut metrics, .. }) = self.records.pop() {
            tags.clear();
            metrics.clear();
            self.spare = (tags, metrics);
        }
        self.records.clear();
    }

    pub(crate) fn collection(&self) -> &Collection {
        &self.collection
    }

    pub(crate) fn records_mut(&mut self) -> &mut Vec<MetricsRecord> {
        &mut self.records
    }
}

impl Default for MetricsCollector {
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<[MetricsRecord]> for MetricsCollector {
    fn as_ref(&self) -> &[MetricsRecord] {
        &self.records
    }
}

/// A record in the making. Tags and metrics keep the order in which they are added.
#[derive(Debug)]
pub struct RecordBuilder<'a> {
    collector: &'a mut MetricsCollector,
    info: MetricsInfo,
    tags: Vec<MetricsTag>,
    metrics: Vec<Metric>,
    /// Labelled series, which become records of their own once all of this one's tags are known.
    series: Vec<(Vec<MetricsTag>, Vec<Metric>)>,
    /// Set by a metric that makes names at run time.
    pub(crate) repeats: Option<Arc<RepeatedNames>>,
}

impl RecordBuilder<'_> {
    /// Sets the `Context` tag.
    pub fn context(&mut self, context: &str) -> &mut Self {
        // Neighbours mostly have one context, and then share its text.
        let last = &mut self.collector.last_context;
        let value = last.take().filter(|last| **last == *context).unwrap_or_else(|| context.into());
        *last = Some(Arc::clone(&value));
        self.tags.push(MetricsTag { info: CONTEXT.info(), value: Some(value) });
        self
    }

    /// Adds a tag.
    pub fn tag(&mut self, info: impl Into<MetricsInfo>, value: impl TagValue) -> &mut Self {
        self.tags.push(MetricsTag { info: info.into(), value: value.tag_value() });
        self
    }

    /// Adds a total that only rises.
    #[inline]
    pub fn counter(&mut self, info: impl Into<MetricsInfo>, value: impl CounterValue) -> &mut Self {
        self.value(info, value.counter_value())
    }

    /// Adds a figure that rises and falls.
    #[inline]
    pub fn gauge(&mut self, info: impl Into<MetricsInfo>, value: impl GaugeValue) -> &mut Self {
        self.value(info, value.gauge_value())
    }

    /// Adds a value of any type.
    #[inline]
    pub fn value(&mut self, info: impl Into<MetricsInfo>, value: MetricValue) -> &mut Self {
        let info: MetricsInfo = info.into();
        let value = match value {
            MetricValue::CounterLong(count) if info.is_int() => MetricValue::CounterInt(count),
            MetricValue::GaugeLong(level) if info.is_int() => MetricValue::GaugeInt(level),
            other => other,
        };
        self.metrics.push(Metric { info, value });
        self
    }

    /// Adds metrics as they are, such as those of an earlier record.
    pub fn copy_metrics(&mut self, metrics: &[Metric]) -> &mut Self {
        self.metrics.extend_from_slice(metrics);
        self
    }

    /// Adds all that a metric emits. For a derived struct, an empty name adds its fields under their own names.
    pub fn metric(
        &mut self,
        info: impl Into<MetricsInfo>,
        metric: &(impl MutableMetric + ?Sized),
        all: bool,
    ) -> &mut Self {
        metric.snapshot(&info.into(), self, all);
        self
    }

    /// Whether this collection is a system's publish, the only kind that ends an averaging interval.
    pub fn ends_interval(&self) -> bool {
        self.collection().publish.is_some()
    }

    pub(crate) fn wants_samples(&self) -> bool {
        self.collector.wants_samples
    }

    pub(crate) fn collection(&self) -> &Collection {
        &self.collector.collection
    }

    /// Sends what `fill` adds to a record of its own, which has `labels` before this record's tags.
    pub(crate) fn add_series(&mut self, labels: &[MetricsTag], fill: impl FnOnce(&mut Self)) {
        let (tags, metrics, series) = (self.tags.len(), self.metrics.len(), self.series.len());
        self.tags.extend_from_slice(labels);
        fill(self);
        let own_tags = self.tags.split_off(tags);
        for (inner_tags, _) in &mut self.series[series..] {
            inner_tags.extend_from_slice(&own_tags);
        }
        if self.metrics.len() > metrics {
            self.series.push((own_tags, self.metrics.split_off(metrics)));
        }
    }
}

impl Drop for RecordBuilder<'_> {
    fn drop(&mut self) {
        let timestamp = self.collector.collection.now;
        for (tags, _) in &mut self.series {
            tags.extend_from_slice(&self.tags);
        }
        let own = (std::mem::take(&mut self.tags), std::mem::take(&mut self.metrics));
        for (mut tags, mut metrics) in std::iter::once(own).chain(self.series.drain(..)) {
            if let Some(repeats) = &self.repeats {
                repeats.remove(&self.info, &mut tags, &mut metrics);
            }
            if let Some(Predicate(keeps)) = &self.collector.metric_filter {
                metrics.retain(keeps);
            }
            let record = MetricsRecord { info: self.info.clone(), timestamp, tags, metrics };
            if self.collector.record_filter.as_ref().is_none_or(|Predicate(keeps)| keeps(&record)) {
                self.collector.records.push(record);
            }
        }
    }
}

const MAX_WARNINGS: usize = 100;

/// The repeated names that have been logged.
#[derive(Debug, Default)]
pub(crate) struct RepeatedNames(Mutex<HashSet<String>>);

impl RepeatedNames {
    /// Keeps the first tag, and the first metric, of each name.
    fn remove(&self, record: &MetricsInfo, tags: &mut Vec<MetricsTag>, metrics: &mut Vec<Metric>) {
        self.keep_first(record, tags, MetricsTag::name);
        self.keep_first(record, metrics, Metric::name);
    }

    fn keep_first<T>(&self, record: &MetricsInfo, items: &mut Vec<T>, name_of: fn(&T) -> &str) {
        let mut seen = HashSet::default();
        let is_first: Vec<bool> = items.iter().map(|item| seen.insert(name_of(item))).collect();
        let mut is_first = is_first.into_iter();
        items.retain(|item| {
            let keeps = is_first.next() == Some(true);
            if !keeps && self.is_news(name_of(item)) {
                log::warn!(
                    "the record `{}` has `{}` twice, and only the first is published; rename one, as with \
                     `MutableRates::with_prefix`",
                    record.name(),
                    name_of(item)
                );
            }
            keeps
        });
    }

    fn is_news(&self, name: &str) -> bool {
        let mut logged = self.0.lock();
        logged.len() < MAX_WARNINGS && !logged.contains(name) && logged.insert(name.to_owned())
    }
}
