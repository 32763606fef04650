//! The system's account of itself.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use metrics2_derive::Metrics;
use parking_lot::Mutex;

use crate::metric::{MutableCounterLong, MutableGaugeInt, MutableRate};
use crate::record::{MetricsInfo, MutableMetric, RecordBuilder};
use crate::sink::NamedSink;

/// The metrics system itself.
#[derive(Default, Metrics)]
#[metrics(name = "MetricsSystem", context = "metricssystem")]
#[metric("HTTP answers that ended before they were complete.", counter, method = answers_cut_short)]
pub(super) struct SystemStats {
    /// Sources that the last collection gathered, apart from this one.
    #[metric]
    pub(super) num_active_sources: MutableGaugeInt,
    /// The same, with those that panicked.
    #[metric]
    pub(super) num_all_sources: MutableGaugeInt,
    /// Sinks that are running.
    #[metric]
    pub(super) num_active_sinks: MutableGaugeInt,
    /// The same, with those that could not be started.
    #[metric]
    pub(super) num_all_sinks: MutableGaugeInt,
    #[metric]
    pub(super) sinks: EachSink,
    /// Batches that any sink never got.
    #[metric]
    pub(super) dropped_pub_all: Arc<MutableCounterLong>,
    /// Time to hand a batch to the sinks' queues, in ms.
    #[metric]
    pub(super) publish: MutableRate,
    /// Time to collect the sources for a publish, in ms.
    #[metric]
    pub(super) snapshot: MutableRate,
    /// Times that a source has panicked while it was collected.
    #[metric]
    pub(super) source_panics: MutableCounterLong,
    pub(super) answers_cut_short: MutableCounterLong,
    /// How many sources panicked in the last collection that met them all.
    pub(super) last_panicked: AtomicUsize,
}

impl SystemStats {
    /// A system that is not running shows its stats only then.
    pub(super) fn has_faults(&self) -> bool {
        self.source_panics.value() > 0 || self.answers_cut_short().is_some()
    }

    /// Hadoop lacks this counter, so it shows only from its first count.
    fn answers_cut_short(&self) -> Option<u64> {
        Some(self.answers_cut_short.value()).filter(|&count| count > 0)
    }
}

/// The sinks of the current or last run.
#[derive(Default)]
pub(super) struct EachSink(pub(super) Mutex<Vec<Arc<NamedSink>>>);

impl MutableMetric for EachSink {
    fn snapshot(&self, _info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let named_sinks = self.0.lock().clone();
        for named_sink in named_sinks {
            named_sink.add_stats(record, all);
        }
    }
}
