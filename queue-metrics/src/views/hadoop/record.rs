//! The record of one of Hadoop's queue sources.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use metrics2::{
    Histogram, Metric, MetricValue, Metrics, MetricsCollector, MetricsInfo, MutableMetric, MutableRate,
    RecordBuilder,
};

use super::sections::{Number, SectionMaker};
use super::{Detail, PARTITION_KIND, QUEUE_KIND, Source};
use crate::figures::{
    Figures, Losses, Settings, ShownTypes, Timing, TypeNames, Waits, WideCounter, WrittenFlags,
};
use crate::model::{Moment, Scheduler};
use crate::report::Report;

pub(crate) const CONTEXT: &str = "yarn";

pub(crate) static FIRST_DELAY: LazyLock<MetricsInfo> = LazyLock::new(|| {
    MetricsInfo::new(
        "AppAttemptFirstContainerAllocationDelay",
        "How long attempts waited for their first container, in ms.",
    )
});

/// Holds what the records of one collection have in common.
pub(super) struct RecordWriter {
    scheduler: Scheduler,
    detail: Detail,
    no_app_limit: i64,
    types: TypeNames,
    buckets: Vec<MetricsInfo>,
    names: RecordNames,
    zeros: Zeros,
    timed: Option<TimedWriter>,
}

struct RecordNames {
    queue_record: MetricsInfo,
    partition_record: MetricsInfo,
    partition: MetricsInfo,
    queue: MetricsInfo,
    user: MetricsInfo,
    unprefixed: MetricsInfo,
}

/// Each section as it is while nothing of it has been written. Most are, and then they are only copied.
struct Zeros {
    masters: Vec<Metric>,
    capacity: Vec<Metric>,
    activity: Vec<Metric>,
    losses: Vec<Metric>,
    first_delay: Vec<Metric>,
}

impl RecordWriter {
    pub(super) fn new(report: &Report) -> Self {
        let options = &report.options;
        let starts = std::iter::once(&0).chain(&options.bucket_minutes);
        let ends =
            options.bucket_minutes.iter().map(|end| format!(" and under {end}")).chain([String::new()]);
        let bucket = |(start, end): (&u32, String)| {
            MetricsInfo::new(
                format!("running_{start}"),
                format!("Apps whose attempt has run at least {start}{end} minutes."),
            )
        };
        let (types, unwritten, unprefixed) =
            (TypeNames::new(report.types.clone()), Figures::default(), MetricsInfo::from(""));
        let all = SectionMaker { names: &types, types: ShownTypes::All };
        let zeros = Zeros {
            masters: metrics_of(&unprefixed, &all.masters(&unwritten)),
            capacity: metrics_of(&unprefixed, &all.capacity(&Settings::default())),
            activity: metrics_of(&unprefixed, &all.activity(&unwritten)),
            losses: metrics_of(&unprefixed, &all.losses(&Losses::default())),
            first_delay: metrics_of(&FIRST_DELAY, &MutableRate::new()),
        };
        let names = RecordNames {
            queue_record: MetricsInfo::new(QUEUE_KIND, "The figures of a queue, or of a user in it"),
            partition_record: MetricsInfo::new(PARTITION_KIND, "The figures of the nodes with one label"),
            partition: MetricsInfo::new("Partition", "The node label"),
            queue: MetricsInfo::new("Queue", "The queue's path"),
            user: MetricsInfo::new("User", "The user's name"),
            unprefixed,
        };
        Self {
            scheduler: options.scheduler,
            detail: Detail::of(options),
            // A queue file can allow 0 apps, so with one no limit is spelled as YARN spells it.
            no_app_limit: if report.defined_shares.is_some() { i32::MAX.into() } else { 0 },
            types,
            buckets: starts.zip(ends).map(bucket).collect(),
            names,
            zeros,
            timed: options.timing.then(|| TimedWriter::new(report, &options.wait_millis)),
        }
    }

    /// `first_delay` is what the queue's [`FIRST_DELAY`] has emitted, if it has one.
    pub(super) fn write(
        &self,
        source: &Source<'_>,
        first_delay: Option<&[Metric]>,
        collector: &mut MetricsCollector,
    ) {
        let mut record = self.begin(source, collector);
        let is_lean = self.detail == Detail::Lean && source.user.is_some();
        let shown = SectionMaker {
            names: &self.types,
            types: if is_lean { ShownTypes::Written } else { ShownTypes::All },
        };
        let (figures, settings) = (&source.row.figures, &*source.queue.settings);
        // A partition's source moves only its resource figures, and only a queue's own has settings.
        let is_plain = source.partition.is_none();
        let is_queue = is_plain && source.user.is_none();

        if shown.shows(is_plain && figures.has(WrittenFlags::APPS_RUNNING)) {
            let running = if is_plain { &source.row.running[..] } else { &[] };
            for (bucket, count) in self.buckets.iter().zip(running.iter().chain(std::iter::repeat(&0))) {
                record.value(bucket, MetricValue::GaugeInt(*count));
            }
        }
        let mut sections = Sections { record, unprefixed: &self.names.unprefixed, shows_zeros: !is_lean };
        if self.scheduler == Scheduler::Fair && is_queue {
            sections.add(true, || shown.fair(settings, self.no_app_limit), &[]);
        } else if self.scheduler == Scheduler::Capacity && is_plain {
            sections.add(figures.has(WrittenFlags::LOCAL), || shown.masters(figures), &self.zeros.masters);
            sections.add(is_queue, || shown.capacity(settings), &self.zeros.capacity);
        }
        sections.add(
            is_plain && figures.has(WrittenFlags::ACTIVITY | WrittenFlags::LOCAL),
            || shown.activity(figures),
            &self.zeros.activity,
        );
        sections.add(true, || shown.usage(figures, source.available), &[]);
        let losses =
            if is_plain { &figures.preemption().anywhere } else { &figures.preemption().in_partition };
        sections.add(losses.containers > 0, || shown.losses(losses), &self.zeros.losses);
        if !is_lean {
            sections.record.copy_metrics(first_delay.filter(|_| is_queue).unwrap_or(&self.zeros.first_delay));
        }
        let label = source.partition.filter(|label| !label.is_empty() && source.user.is_none());
        if let Some(label) = label.filter(|label| settings.limits_in(label).is_some()) {
            sections.add(true, || shown.limits(settings, label), &[]);
        }
        if let Some(timed) = &self.timed {
            timed.write(source, shown, &mut sections.record);
        }
    }

    fn begin<'c>(&self, source: &Source<'_>, collector: &'c mut MetricsCollector) -> RecordBuilder<'c> {
        let RecordNames { queue_record, partition_record, partition, queue, user, .. } = &self.names;
        let mut record = collector.add_record(source.partition.map_or(queue_record, |_| partition_record));
        let path = Some(&source.queue.path).filter(|path| !path.is_empty());
        for (name, value) in [(partition, source.partition), (queue, path), (user, source.user)] {
            if let Some(value) = value {
                record.tag(name, value);
            }
        }
        record.context(CONTEXT);
        record
    }
}

struct Sections<'a> {
    record: RecordBuilder<'a>,
    unprefixed: &'a MetricsInfo,
    shows_zeros: bool,
}

impl Sections<'_> {
    #[inline]
    fn add<S: MutableMetric>(&mut self, is_written: bool, section: impl FnOnce() -> S, zeros: &[Metric]) {
        if is_written {
            self.record.metric(self.unprefixed, &section(), true);
        } else if self.shows_zeros {
            self.record.copy_metrics(zeros);
        }
    }
}

pub(super) fn metrics_of(info: &MetricsInfo, metric: &impl MutableMetric) -> Vec<Metric> {
    let mut collector = MetricsCollector::new();
    collector.add_record(info).metric(info, metric, true);
    collector.records()[0].metrics().to_vec()
}

#[derive(Metrics)]
struct SecondsSection<Custom> {
    /// Memory times the time for which it was allocated, in MB-seconds.
    #[metric]
    aggregate_memory_mb_seconds: WideCounter,
    /// Virtual cores times the time for which they were allocated, in vcore-seconds.
    #[metric]
    aggregate_vcore_seconds: WideCounter,
    /// Units times the seconds for which they were allocated.
    #[metric]
    aggregate_resource_seconds: Custom,
}

/// Only a queue's own sources have these, each from when it first means something.
#[derive(Metrics)]
struct WaitsSection {
    /// How long apps waited from their submission to their first run, in seconds.
    #[metric]
    app_wait_seconds: Option<Number>,
    /// How long containers waited from their request to their allocation, in seconds.
    #[metric]
    container_wait_seconds: Option<Number>,
    /// How long the oldest pending request, or pending app with none, has waited, in seconds.
    #[metric]
    oldest_pending_seconds: Option<Number>,
    /// 1 while the queue waits and holds less than its guarantee or fair share.
    #[metric(int)]
    starved: Option<Number>,
}

/// Writes the parts of a record that a tree has only with `timing`. Hadoop has none of them.
struct TimedWriter {
    now: Moment,
    counted_to: Moment,
    bounds: Arc<[f64]>,
    unprefixed: MetricsInfo,
}

impl TimedWriter {
    fn new(report: &Report, bound_millis: &[u64]) -> Self {
        Self {
            now: report.now,
            counted_to: report.counted_to,
            bounds: bound_millis.iter().map(|&millis| Duration::from_millis(millis).as_secs_f64()).collect(),
            unprefixed: MetricsInfo::from(""),
        }
    }

    fn write(&self, source: &Source<'_>, shown: SectionMaker<'_>, record: &mut RecordBuilder<'_>) {
        let figures = &source.row.figures;
        if shown.shows(figures.has(WrittenFlags::ALLOCATED)) {
            let seconds = figures.resource_seconds(self.counted_to).0;
            let section = SecondsSection {
                aggregate_memory_mb_seconds: WideCounter(seconds.wide_memory_mb()),
                aggregate_vcore_seconds: WideCounter(seconds.wide_vcores()),
                aggregate_resource_seconds: shown
                    .names
                    .counters(shown.types, |name| seconds.wide_custom(name)),
            };
            record.metric(&self.unprefixed, &section, true);
        }
        if source.user.is_none() {
            record.metric(&self.unprefixed, &self.waits(source), true);
        }
    }

    /// A queue's plain source covers all partitions here, so that one alert sees every wait.
    fn waits(&self, source: &Source<'_>) -> WaitsSection {
        let Source { queue, row, partition, .. } = source;
        let (figures, oldest, starved) = match partition {
            Some(_) => (&row.figures, row.oldest_pending, row.is_starved),
            None => (&queue.rows.across_partitions(), queue.rows.oldest_pending(), queue.is_starved()),
        };
        let Timing { allocations: _, app_waits, container_waits } = figures.timing();
        let age = oldest.map_or(0, |since| self.now.since(since).as_secs().cast_signed());
        // A histogram starts at 0, so that a monitoring server sees its first rise. Only handles can fill one.
        let has_handles = queue.rows.plain().figures.has(WrittenFlags::TRACKED);
        let histogram = |waits| has_handles.then(|| self.histogram(waits)).flatten();
        WaitsSection {
            app_wait_seconds: histogram(app_waits).filter(|_| partition.is_none()),
            container_wait_seconds: histogram(container_waits),
            oldest_pending_seconds: figures
                .has(WrittenFlags::WAITING)
                .then_some(Number(MetricValue::GaugeLong(age))),
            starved: starved.map(|starved| Number(MetricValue::GaugeInt(starved.into()))),
        }
    }

    fn histogram(&self, waits: &Waits) -> Option<Number> {
        let counts = waits.buckets().take(self.bounds.len() + 1);
        let histogram =
            Histogram::from_bucket_counts(Arc::clone(&self.bounds), counts, waits.total_seconds())?;
        Some(Number(MetricValue::Histogram(histogram.into())))
    }
}
