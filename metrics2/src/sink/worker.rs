//! One sink's queue and thread, for one run of the system.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{MetricsSink, Outlet, SinkOptions};
use crate::deadline::Deadline;
use crate::system::STATS_SOURCE;
use crate::{Filter, Snapshot};

pub(crate) struct Worker {
    pub(crate) outlet: Arc<Outlet>,
    pub(crate) options: SinkOptions,
    /// The system's own filter on sources, which spares its account of itself.
    sampled: Option<Filter>,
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
        outlet: Arc<Outlet>,
        options: SinkOptions,
        sampled: Option<Filter>,
    ) -> io::Result<Arc<Self>> {
        let worker =
            Arc::new(Self { outlet, options, sampled, queue: Mutex::default(), changed: Condvar::new() });
        let own = Arc::clone(&worker);
        std::thread::Builder::new().name("metrics2-sink".to_owned()).spawn(move || own.run())?;
        Ok(worker)
    }

    /// Queues a batch, or drops it if the queue is full.
    pub(crate) fn offer(&self, batch: &Snapshot) {
        let mut queue = self.queue.lock();
        if queue.batches.len() < self.options.capacity() {
            self.push(&mut queue, batch);
        } else {
            self.outlet.count_dropped();
        }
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

    /// Whether the queue empties by `deadline`.
    pub(crate) fn drain(&self, deadline: Deadline) -> bool {
        deadline.wait_until(&self.changed, &mut self.queue.lock(), |queue| queue.batches.is_empty())
    }

    /// Whether the thread ends by `deadline`. If not, it is left behind, and what it has not begun is dropped.
    pub(crate) fn join(&self, deadline: Deadline) -> bool {
        self.close(None);
        let mut queue = self.queue.lock();
        let ended = deadline.wait_until(&self.changed, &mut queue, |queue| queue.ended);
        while queue.batches.len() > 1 {
            queue.batches.pop_back();
            self.outlet.stats.qsize.decr();
            self.outlet.count_dropped();
        }
        ended
    }

    fn push(&self, queue: &mut Queue, batch: &Snapshot) {
        if queue.closed {
            return self.outlet.count_dropped();
        }
        queue.batches.push_back((batch.clone(), Instant::now()));
        self.outlet.stats.qsize.incr();
        self.changed.notify_all();
    }

    fn run(&self) {
        while let Some((batch, published)) = self.next_batch() {
            match self.deliver(&batch) {
                Ok(()) => self.outlet.latency.add(published.elapsed()),
                Err(error) => {
                    log::warn!("the sink `{}` lost a batch: {error}", self.outlet.name);
                    self.outlet.count_dropped();
                }
            }
            self.outlet.stats.qsize.decr();
            self.queue.lock().batches.pop_front();
            self.changed.notify_all();
        }
        if let Err(error) = self.outlet.with_sink(|sink| sink.close()) {
            log::warn!("the sink `{}` did not close: {error}", self.outlet.name);
        }
        self.queue.lock().ended = true;
        self.changed.notify_all();
    }

    fn next_batch(&self) -> Option<(Snapshot, Instant)> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.batches.is_empty() && !queue.closed);
        queue.batches.front().cloned()
    }

    fn deliver(&self, batch: &Snapshot) -> io::Result<()> {
        let attempt = || self.outlet.with_sink(|sink| self.write(batch, sink));
        for delay in self.options.retry_delays() {
            let Err(error) = attempt() else { return Ok(()) };
            log::debug!("the sink `{}` failed, and will be tried again: {error}", self.outlet.name);
            // A system that is stopping cannot wait, and allows one more attempt.
            if Deadline::after(jittered(delay))
                .wait_until(&self.changed, &mut self.queue.lock(), |queue| queue.closed)
            {
                break;
            }
        }
        attempt()
    }

    fn write(&self, batch: &Snapshot, sink: &mut dyn MetricsSink) -> io::Result<()> {
        let SinkOptions { context, source_filter, filters, .. } = &self.options;
        let passes =
            |filter: &Option<Filter>, name: &str| filter.as_ref().is_none_or(|filter| filter.accepts(name));
        let records = batch
            .sources()
            .filter(|&(name, _)| {
                (name == STATS_SOURCE || passes(&self.sampled, name)) && passes(source_filter, name)
            })
            .flat_map(|(_, records)| records)
            .filter(|record| context.as_deref().is_none_or(|context| record.context() == context));
        let mut has_written = false;
        for record in records.filter_map(|record| filters.apply(record)) {
            sink.put_metrics(&record)?;
            has_written = true;
        }
        if has_written { sink.flush() } else { Ok(()) }
    }
}

/// Between half of `delay` and all of it, so that many processes do not return to a server at once.
fn jittered(delay: Duration) -> Duration {
    delay / 1024 * (512 + (RandomState::new().hash_one(()) % 512) as u32)
}
