//! A sink with its name and its counts, which outlast a restart of the system.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use metrics2_derive::Metrics;
use parking_lot::Mutex;

use super::MetricsSink;
use crate::metric::{MutableCounterInt, MutableCounterLong, MutableGaugeInt, MutableRate};
use crate::record::{MetricsInfo, RecordBuilder};

pub(crate) struct NamedSink {
    pub(crate) name: String,
    /// Only workers lock this. After a restart the new one waits here for an old one that has stalled.
    sink: Mutex<Box<dyn MetricsSink>>,
    info: MetricsInfo,
    latency_info: MetricsInfo,
    pub(super) latency: MutableRate,
    pub(super) stats: SinkStats,
    dropped_by_all: Arc<MutableCounterLong>,
}

#[derive(Default, Metrics)]
pub(super) struct SinkStats {
    /// batches that it never got
    #[metric]
    dropped: MutableCounterInt,
    /// batches in its queue
    #[metric]
    pub(super) qsize: MutableGaugeInt,
}

impl NamedSink {
    pub(crate) fn new(
        name: &str,
        sink: Box<dyn MetricsSink>,
        dropped_by_all: &Arc<MutableCounterLong>,
    ) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            sink: Mutex::new(sink),
            info: MetricsInfo::new(format!("Sink_{name}"), "A sink"),
            latency_info: MetricsInfo::new(
                format!("Sink_{name}"),
                "Time from a publish to its delivery, in ms.",
            ),
            latency: MutableRate::new(),
            stats: SinkStats::default(),
            dropped_by_all: Arc::clone(dropped_by_all),
        })
    }

    pub(crate) fn add_stats(&self, record: &mut RecordBuilder<'_>, all: bool) {
        record.metric(&self.latency_info, &self.latency, all).metric(&self.info, &self.stats, all);
    }

    /// A panic counts as an error.
    pub(super) fn with_sink(
        &self,
        work: impl FnOnce(&mut dyn MetricsSink) -> io::Result<()>,
    ) -> io::Result<()> {
        catch_unwind(AssertUnwindSafe(|| work(&mut **self.sink.lock())))
            .unwrap_or_else(|_| Err(io::Error::other("it panicked")))
    }

    pub(super) fn count_dropped(&self) {
        self.stats.dropped.incr();
        self.dropped_by_all.incr();
    }
}
