//! The parts of a queue source's record that a tree has only with `timing`. Hadoop has none of them.

use std::sync::Arc;
use std::time::Duration;

use metrics2::{Histogram, MetricValue, Metrics, MetricsInfo, RecordBuilder};

use super::sections::{Number, SectionMaker};
use super::source::Source;
use crate::figures::{Timing, Waits, WrittenFlags};
use crate::model::Moment;

#[derive(Metrics)]
struct SecondsSection<Custom> {
    /// Memory times the time for which it was allocated, in MB-seconds.
    #[metric(counter)]
    aggregate_memory_mb_seconds: u64,
    /// Virtual cores times the time for which they were allocated, in vcore-seconds.
    #[metric(counter)]
    aggregate_vcore_seconds: u64,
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
    /// The age of the oldest request that is still pending, in seconds.
    #[metric]
    oldest_pending_seconds: Option<Number>,
    /// 1 while the queue waits for a type of which it holds less than its guarantee or fair share.
    #[metric(int)]
    starved: Option<Number>,
}

pub(super) struct TimedWriter {
    now: Moment,
    bounds: Arc<[f64]>,
    unprefixed: MetricsInfo,
}

impl TimedWriter {
    pub(super) fn new(now: Moment, bounds: &[Duration]) -> Self {
        Self {
            now,
            bounds: bounds.iter().map(Duration::as_secs_f64).collect(),
            unprefixed: MetricsInfo::from(""),
        }
    }

    pub(super) fn write(&self, source: &Source<'_>, shown: SectionMaker<'_>, record: &mut RecordBuilder<'_>) {
        let figures = &source.row.figures;
        if shown.shows(figures.has(WrittenFlags::ALLOCATED)) {
            let seconds = figures.resource_seconds(self.now).0;
            let section = SecondsSection {
                aggregate_memory_mb_seconds: seconds.memory_mb(),
                aggregate_vcore_seconds: seconds.vcores(),
                aggregate_resource_seconds: shown.names.counters(shown.types, |name| seconds.custom(name)),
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
            Some(_) => (&row.figures, row.oldest_pending, queue.is_starved_in(row)),
            None => (&queue.rows.across_partitions(), queue.rows.oldest_pending(), queue.is_starved()),
        };
        let Timing { allocations: _, app_waits, container_waits } = figures.timing();
        let age = oldest.map_or(0, |since| self.now.since(since).as_secs().cast_signed());
        WaitsSection {
            app_wait_seconds: self.histogram(app_waits).filter(|_| partition.is_none()),
            container_wait_seconds: self.histogram(container_waits),
            oldest_pending_seconds: figures
                .has(WrittenFlags::WAITING)
                .then_some(Number(MetricValue::GaugeLong(age))),
            starved: starved.map(|starved| Number(MetricValue::GaugeInt(starved.into()))),
        }
    }

    /// `None` before the first wait.
    fn histogram(&self, waits: &Waits) -> Option<Number> {
        waits.mean()?;
        let counts = waits.buckets().take(self.bounds.len() + 1);
        let histogram =
            Histogram::from_bucket_counts(Arc::clone(&self.bounds), counts, waits.total_seconds())?;
        Some(Number(MetricValue::Histogram(histogram.into())))
    }
}
