//! A sink with its name and counts, and the queue and thread that feed it for one run of the system.

use std::collections::VecDeque;
use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use metrics2_derive::Metrics;
use parking_lot::{Condvar, Mutex};

use super::{BatchInfo, MetricsSink, Retry, SinkMemory, SinkOptions};
use crate::clock::Deadline;
use crate::config::Filter;
use crate::metric::{MutableCounterInt, MutableCounterLong, MutableGaugeInt, MutableRate};
use crate::record::{MetricsInfo, MetricsRecord, RecordBuilder};
use crate::snapshot::{Snapshot, SourceCursor, Wanted};

/// The system's account of itself.
pub(crate) const STATS_SOURCE: &str = "MetricsSystem,sub=Stats";

pub(crate) struct Worker {
    pub(crate) named_sink: Arc<NamedSink>,
    pub(crate) options: SinkOptions,
    /// The system's own filter on sources, which spares its account of itself.
    sampled: Option<Filter>,
    /// Whether the filters have passed a metric, or the log has been told that they pass none.
    are_filters_checked: AtomicBool,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// Each with the time of its publish. The first stays while it is being written.
    batches: VecDeque<(Snapshot, Instant)>,
    /// No more batches will come.
    closed: bool,
    /// The thread has closed the sink.
    ended: bool,
}

impl Worker {
    pub(crate) fn spawn(
        named_sink: Arc<NamedSink>,
        options: SinkOptions,
        sampled: Option<Filter>,
    ) -> io::Result<Arc<Self>> {
        let options = match (options.period, named_sink.default_period) {
            (None, Some(period)) => options.with_period(period),
            _ => options,
        };
        let worker = Arc::new(Self {
            named_sink,
            options,
            sampled,
            are_filters_checked: AtomicBool::new(false),
            queue: Mutex::default(),
            changed: Condvar::new(),
        });
        let own = Arc::clone(&worker);
        std::thread::Builder::new().name("metrics2-sink".to_owned()).spawn(move || own.run())?;
        Ok(worker)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.queue.lock().batches.len() < self.options.capacity()
    }

    /// For a queue that [has room](Self::has_room).
    pub(crate) fn offer(&self, batch: &Snapshot) {
        self.push(&mut self.queue.lock(), batch);
    }

    /// For one that has none.
    pub(crate) fn miss_batch(&self) {
        self.lose_batch("its queue is full, because it is still busy with an earlier one");
    }

    /// Lets the thread end once the queue is empty. `last` is queued even if the queue is full.
    pub(crate) fn close(&self, last: Option<&Snapshot>) {
        let mut queue = self.queue.lock();
        if let Some(batch) = last {
            self.push(&mut queue, batch);
        }
        queue.closed = true;
        self.changed.notify_all();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.queue.lock().ended
    }

    /// Whether the queue empties by `deadline`, with nothing lost.
    pub(crate) fn drain(&self, deadline: Deadline) -> bool {
        deadline.wait_until(&self.changed, &mut self.queue.lock(), |queue| queue.batches.is_empty())
            && self.named_sink.has_delivered()
    }

    /// Whether the thread ends by `deadline`. If not, it is left behind, and what it has not begun is dropped.
    pub(crate) fn join(&self, deadline: Deadline) -> bool {
        self.close(None);
        let mut queue = self.queue.lock();
        let ended = deadline.wait_until(&self.changed, &mut queue, |queue| queue.ended);
        let begun = queue.batches.len().min(1);
        let not_begun = queue.batches.split_off(begun);
        drop(queue);
        for _ in not_begun {
            self.named_sink.stats.qsize.decr();
            self.lose_batch("the system has stopped before its turn");
        }
        ended
    }

    fn push(&self, queue: &mut Queue, batch: &Snapshot) {
        if queue.closed {
            return self.lose_batch("it has been closed");
        }
        self.named_sink.has_fresh_loss.store(false, Relaxed);
        queue.batches.push_back((batch.clone(), Instant::now()));
        self.named_sink.stats.qsize.incr();
        self.changed.notify_all();
    }

    fn lose_batch(&self, cause: impl Display) {
        log::warn!("the sink `{}` lost a batch: {cause}", self.named_sink.name);
        self.named_sink.count_dropped();
    }

    fn run(&self) {
        while let Some((batch, published)) = self.next_batch() {
            match self.deliver(&batch) {
                Ok(()) => self.named_sink.latency.add(published.elapsed()),
                Err(error) => self.lose_batch(error),
            }
            self.named_sink.stats.qsize.decr();
            self.queue.lock().batches.pop_front();
            self.changed.notify_all();
        }
        if let Err(error) = self.named_sink.with_sink(|sink| sink.close()) {
            log::warn!("the sink `{}` did not close: {error}", self.named_sink.name);
        }
        self.queue.lock().ended = true;
        self.changed.notify_all();
    }

    fn next_batch(&self) -> Option<(Snapshot, Instant)> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.batches.is_empty() && !queue.closed);
        queue.batches.front().cloned()
    }

    fn deliver(&self, snapshot: &Snapshot) -> io::Result<()> {
        let is_baseline =
            self.options.first_batch_is_baseline && !self.named_sink.has_had_batch.load(Relaxed);
        let batch = BatchInfo::new(snapshot, is_baseline);
        let attempt = |batch: &BatchInfo| self.named_sink.with_sink(|sink| self.send(snapshot, batch, sink));
        let mut outcome = attempt(&batch);
        for delay in self.options.retry_delays() {
            let Err(error) = &outcome else { break };
            let wait = match Retry::of(error) {
                Some(Retry::Never) => break,
                Some(Retry::After(least)) => jittered(delay).max(least),
                None => jittered(delay),
            };
            log::debug!("the sink `{}` failed, and will be tried again: {error}", self.named_sink.name);
            // A system that is stopping cannot wait, and allows one more attempt.
            let is_stopping =
                Deadline::after(wait).wait_until(&self.changed, &mut self.queue.lock(), |queue| queue.closed);
            outcome = attempt(&batch.retry());
            if is_stopping {
                break;
            }
        }
        outcome
    }

    /// One attempt at a batch. A large group's records are made one source at a time.
    fn send(&self, snapshot: &Snapshot, batch: &BatchInfo, sink: &mut dyn MetricsSink) -> io::Result<()> {
        sink.begin(batch)?;
        let (mut cursor, mut has_written, mut has_metrics) = (SourceCursor::default(), false, false);
        let mut put = |name: &str, records: &[MetricsRecord]| {
            sink.begin_source(name);
            let in_context = records.iter().filter(|record| self.takes_context(record.context()));
            in_context.filter_map(|record| self.options.filters.apply(record)).try_for_each(|record| {
                has_written = true;
                has_metrics |=
                    !record.metrics().is_empty() && (name != STATS_SOURCE || self.sampled.is_none());
                sink.put_metrics(&record.for_sink(&self.named_sink.name))
            })
        };
        while let Some(outcome) = snapshot.visit_next(&mut cursor, |name| self.takes_source(name), &mut put) {
            outcome?;
        }
        if !self.are_filters_checked.swap(true, Relaxed) && !has_metrics {
            log::warn!(
                "the sink `{}` has got none of the program's metrics; check its context and filters{}",
                self.named_sink.name,
                self.options.filter_lines
            );
        }
        self.named_sink.has_had_batch.store(true, Relaxed);
        if has_written { sink.flush() } else { Ok(()) }
    }

    fn takes_source(&self, name: &str) -> bool {
        let passes = |filter: &Option<Filter>| filter.as_ref().is_none_or(|filter| filter.accepts(name));
        (name == STATS_SOURCE || passes(&self.sampled)) && passes(&self.options.source_filter)
    }

    fn may_take_kind(&self, kind: &str) -> bool {
        [&self.sampled, &self.options.source_filter]
            .into_iter()
            .flatten()
            .all(|filter| filter.may_accept_start(kind))
    }

    fn takes_context(&self, context: &str) -> bool {
        self.options.context.as_deref().is_none_or(|own| own.eq_ignore_ascii_case(context))
    }

    fn may_take_tag(&self, tag: &str, value: &str) -> bool {
        (tag != "Context" || self.takes_context(value))
            && self.options.filters.record.as_ref().is_none_or(|filter| filter.may_accept_tag(tag, value))
    }
}

/// The sinks that a batch is for. With none, nothing is wanted.
pub(crate) struct DueSinks<'a>(pub(crate) &'a [Arc<Worker>]);

impl Wanted for DueSinks<'_> {
    fn wants_source(&self, name: &str) -> bool {
        self.0.iter().any(|worker| worker.takes_source(name))
    }

    fn wants_key(&self, key: &str, value: Option<&str>) -> bool {
        let kind = value.filter(|_| key == "name");
        self.0.iter().any(|worker| kind.is_none_or(|kind| worker.may_take_kind(kind)))
    }

    fn wants_tag(&self, tag: &str, value: &str) -> bool {
        self.0.iter().any(|worker| worker.may_take_tag(tag, value))
    }
}

/// Between half of `delay` and all of it, so that many processes do not return to a server at once.
fn jittered(delay: Duration) -> Duration {
    delay / 1024 * (512 + (RandomState::new().hash_one(()) % 512) as u32)
}

/// A sink with its name and its counts, which outlast a restart of the system.
pub(crate) struct NamedSink {
    pub(crate) name: Arc<str>,
    default_period: Option<Duration>,
    /// Only workers lock this. After a restart the new one waits here for an old one that has stalled.
    sink: Mutex<Box<dyn MetricsSink>>,
    /// Whether it has been given all the records of a batch. Only its first can be a baseline.
    has_had_batch: AtomicBool,
    /// Whether it has lost a batch since somebody last asked.
    has_unreported_loss: AtomicBool,
    /// Whether it has lost one since the last was queued.
    has_fresh_loss: AtomicBool,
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
            name: name.into(),
            default_period: sink.default_period(),
            sink: Mutex::new(sink),
            has_had_batch: AtomicBool::new(false),
            has_unreported_loss: AtomicBool::new(false),
            has_fresh_loss: AtomicBool::new(false),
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

    /// A sink that goes on from an earlier process has no use for a baseline.
    pub(crate) fn resume(&self, memory: Box<dyn SinkMemory>) {
        _ = self.with_sink(|sink| {
            self.has_had_batch.store(sink.resume(memory), Relaxed);
            Ok(())
        });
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

    /// False if a batch has been lost since the last call, or if the latest one was.
    pub(crate) fn has_delivered(&self) -> bool {
        !self.has_unreported_loss.swap(false, Relaxed) && !self.has_fresh_loss.load(Relaxed)
    }

    pub(super) fn count_dropped(&self) {
        self.has_unreported_loss.store(true, Relaxed);
        self.has_fresh_loss.store(true, Relaxed);
        self.stats.dropped.incr();
        self.dropped_by_all.incr();
    }
}
