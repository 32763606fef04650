//! One run of a system, from a start to a stop: its timer and its sinks' workers.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::SystemCore;
use crate::clock::Deadline;
use crate::config::{MetricsConfig, SourceFilters};
use crate::sink::{DueSinks, NamedSink, Worker};

pub(super) struct Run {
    pub(super) config: MetricsConfig,
    pub(super) filters: Arc<SourceFilters>,
    /// The timer's period while there is no sink. `None` if the system has not been started, and so has no ticks.
    idle_tick: Option<Duration>,
    state: Mutex<RunState>,
    changed: Condvar,
}

#[derive(Default)]
struct RunState {
    workers: Vec<Arc<Worker>>,
    /// Those of removed sinks.
    retired: Vec<Arc<Worker>>,
    /// A sink of the configuration could not be started, so it gets nothing.
    lacks_a_sink: bool,
    stopping: bool,
    /// The system is being started, so this stop needs no last publish.
    is_replaced: bool,
    /// The timer has made the last publish.
    ended: bool,
}

impl Run {
    pub(super) fn new(config: MetricsConfig, filters: SourceFilters, idle_tick: Option<Duration>) -> Self {
        Self {
            config,
            filters: Arc::new(filters),
            idle_tick,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub(super) fn is_started(&self) -> bool {
        self.idle_tick.is_some()
    }

    pub(super) fn note_missing_sink(&self) {
        self.state.lock().lacks_a_sink = true;
    }

    pub(super) fn workers(&self) -> Vec<Arc<Worker>> {
        self.state.lock().workers.clone()
    }

    pub(super) fn change_workers<R>(&self, change: impl FnOnce(&mut Vec<Arc<Worker>>) -> R) -> R {
        let result = change(&mut self.state.lock().workers);
        self.changed.notify_all();
        result
    }

    /// The timer's thread. It makes the last publish too, so that a source that hangs cannot hold up a stop.
    pub(super) fn keep_time(&self, system: &Weak<SystemCore>) {
        let (started, mut last) = (Instant::now(), Duration::ZERO);
        while let Some(now) = self.next_tick(started, last)
            && let Some(system) = system.upgrade()
        {
            let mut due = self.workers();
            due.retain(|worker| next_multiple(worker.options.period(), last) <= now);
            system.publish(Some(self), &DueSinks(&due), &due, false);
            last = now;
        }
        let is_replaced = self.state.lock().is_replaced;
        if let Some(system) = system.upgrade().filter(|_| !is_replaced) {
            let all = self.workers();
            system.publish(Some(self), &DueSinks(&all), &all, true);
        }
        for worker in self.workers() {
            worker.close(None);
        }
        self.state.lock().ended = true;
        self.changed.notify_all();
    }

    /// Waits for the tick after `last`, and returns the time since `started`. Ticks that were missed become one.
    fn next_tick(&self, started: Instant, last: Duration) -> Option<Duration> {
        let mut state = self.state.lock();
        let Some(idle_tick) = self.idle_tick else {
            self.changed.wait_while(&mut state, |state| !state.stopping);
            return None;
        };
        let due = |state: &RunState| {
            let ticks = state.workers.iter().map(|worker| next_multiple(worker.options.tick(), last));
            ticks.min().unwrap_or(next_multiple(idle_tick, last))
        };
        while !state.stopping {
            let (next, now) = (due(&state), started.elapsed());
            if next <= now {
                return Some(now);
            }
            Deadline::after(next - now)
                .wait_until(&self.changed, &mut state, |state| state.stopping || due(state) != next);
        }
        None
    }

    /// Takes a sink's worker off the timer. It still empties its queue, and is waited for.
    ///
    /// Returns the workers that have ended since, to be dropped where no lock is held.
    pub(super) fn retire(&self, named_sink: &Arc<NamedSink>) -> Vec<Arc<Worker>> {
        let RunState { workers, retired, .. } = &mut *self.state.lock();
        for worker in workers.extract_if(.., |it| Arc::ptr_eq(&it.named_sink, named_sink)) {
            worker.close(None);
            retired.push(worker);
        }
        self.changed.notify_all();
        retired.extract_if(.., |worker| worker.has_ended()).collect()
    }

    /// The retired ones too.
    fn all_workers(&self) -> Vec<Arc<Worker>> {
        let state = self.state.lock();
        [&state.workers[..], &state.retired].concat()
    }

    /// Whether every sink has been given its batches by `deadline`.
    pub(super) fn flush(&self, deadline: Deadline) -> bool {
        let failures = self.all_workers().iter().filter(|worker| !worker.drain(deadline)).count();
        failures == 0 && !self.state.lock().lacks_a_sink
    }

    /// The same after a last publish, and whether the timer and every worker have ended.
    pub(super) fn stop(&self, deadline: Deadline) -> bool {
        self.end_threads(deadline) & self.flush(deadline)
    }

    /// Makes way for a start. What was lost stays for the next flush to report.
    pub(super) fn give_way(&self, deadline: Deadline) {
        self.state.lock().is_replaced = true;
        self.end_threads(deadline);
    }

    fn end_threads(&self, deadline: Deadline) -> bool {
        self.state.lock().stopping = true;
        self.changed.notify_all();
        let mut in_time = deadline.wait_until(&self.changed, &mut self.state.lock(), |state| state.ended);
        for worker in self.all_workers() {
            in_time &= worker.join(deadline);
        }
        in_time
    }
}

/// The first multiple of `period` after `last`.
fn next_multiple(period: Duration, last: Duration) -> Duration {
    (last - Duration::from_nanos((last.as_nanos() % period.as_nanos()) as u64)).saturating_add(period)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_comes_due_at_its_multiples_however_late_the_last_tick_was() {
        let after = |millis| next_multiple(Duration::from_secs(30), Duration::from_millis(millis)).as_secs();
        assert_eq!([0, 29_999, 30_000, 30_003, 95_000].map(after), [30, 30, 60, 60, 120]);
    }
}
