//! The parts of a queue source's record that a tree has only with `timing`. Hadoop has none of them.

use metrics2::{MetricValue, Metrics, MetricsInfo, RecordBuilder};

use super::sections::{Number, Shown};
use super::source::Source;
use crate::figures::{Marks, Timing};
use crate::timeline::Moment;

#[derive(Metrics)]
struct Seconds<Custom> {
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
struct Waits {
    /// 1 while the queue waits for a type of which it holds less than its guarantee or fair share.
    #[metric(int)]
    starved: Option<Number>,
}

pub(super) struct TimedWriter {
    now: Moment,
    unprefixed: MetricsInfo,
}

impl TimedWriter {
    pub(super) fn new(now: Moment) -> Self {
        Self { now, unprefixed: MetricsInfo::from("") }
    }

    pub(super) fn write(&self, source: &Source<'_>, shown: Shown<'_>, record: &mut RecordBuilder<'_>) {
        let figures = &source.row.figures;
        // A new figure must be named here to compile.
        let Timing { allocations: _ } = figures.timing();
        if shown.shows(figures.has(Marks::ALLOCATED)) {
            let seconds = figures.resource_seconds(self.now).0;
            let section = Seconds {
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
    fn waits(&self, source: &Source<'_>) -> Waits {
        let Source { queue, row, .. } = source;
        let starved = match source.partition {
            Some(label) => queue.settings.starves(label, &row.figures.usage),
            None => queue.is_starved(),
        };
        Waits { starved: starved.map(|starved| Number(MetricValue::GaugeInt(starved.into()))) }
    }
}
