//! One run of a system, from a start to a stop: its timer and its sinks' workers.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Shared;
use crate::Snapshot;
use crate::config::{MetricsConfig, SourceFilters};
use crate::deadline::Deadline;
use crate::sink::Worker;

pub(super) struct Run {
    pub(super) config: MetricsConfig,
    pub(super) filters: SourceFilters,
    /// The timer's period while there is no sink.
    idle_tick: Duration,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    workers: Vec<Arc<Worker>>,
    stopping: bool,
    /// The timer has made the last publish.
    ended: bool,
}

impl Run {
    pub(super) fn new(config: MetricsConfig, filters: SourceFilters, idle_tick: Duration) -> Self {
        Self { config, filters, idle_tick, state: Mutex::default(), changed: Condvar::new() }
    }

    pub(super) fn workers(&self) -> Vec<Arc<Worker>> {
        self.state.lock().workers.clone()
    }

    pub(super) fn change_workers<R>(&self, change: impl FnOnce(&mut Vec<Arc<Worker>>) -> R) -> R {
        let result: R = change(&mut self.state.lock().workers);
        self.changed.notify_all();
        result
    }

    /// The timer's thread. It makes the last publish too, so that a source that hangs cannot hold up a stop.
    pub(super) fn keep_time(&self, system: &Weak<Shared>) {
        let (started, mut last) = (Instant::now(), Duration::ZERO);
        while let Some(now) = self.next_tick(started, last)
            && let Some(system) = system.upgrade()
        {
            system.publish(Some(self), |worker, batch| {
                if is_due(worker.options.period(), last, now) {
                    worker.offer(batch);
                }
            });
            last = now;
        }
        if let Some(system) = system.upgrade() {
            system.publish(Some(self), |worker: &Worker, batch: &Snapshot| worker.close(Some(batch)));
        }
        self.workers().iter().for_each(|worker| worker.close(None));
        self.state.lock().ended = true;
        self.changed.notify_all();
    }

    /// Waits for the tick after `last`, and returns the time since `started`. Ticks that were missed become one.
    fn next_tick(&self, started: Instant, last: Duration) -> Option<Duration> {
        let mut state: MutexGuard<'_, State> = self.state.lock();
        while !state.stopping {
            let (tick, now) = (self.tick(&state), started.elapsed());
            if is_due(tick, last, now) {
                return Some(now);
            }
            let into_tick: u128 = now.as_nanos() % tick.as_nanos();
            let remaining: Duration = tick - Duration::from_nanos(into_tick as u64);
            Deadline::after(remaining)
                .wait_until(&self.changed, &mut state, |state| state.stopping || self.tick(state) != tick);
        }
        None
    }

    fn tick(&self, state: &State) -> Duration {
        common_tick(state.workers.iter().map(|worker| worker.options.tick())).unwrap_or(self.idle_tick)
    }

    pub(super) fn begin_stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_all();
    }

    /// Whether the timer and every worker end by `deadline`.
    pub(super) fn stop(&self, deadline: Deadline) -> bool {
        self.begin_stop();
        let mut in_time: bool =
            deadline.wait_until(&self.changed, &mut self.state.lock(), |state| state.ended);
        for worker in self.workers() {
            in_time &= worker.join(deadline);
        }
        in_time
    }
}

/// Whether a multiple of `period` lies after `last` and not after `now`.
fn is_due(period: Duration, last: Duration, now: Duration) -> bool {
    now.as_nanos() / period.as_nanos() > last.as_nanos() / period.as_nanos()
}

/// The greatest common divisor of periods in whole milliseconds.
fn common_tick(periods: impl Iterator<Item = Duration>) -> Option<Duration> {
    let divisor = |mut left: u64, mut right: u64| {
        while right != 0 {
            (left, right) = (right, left % right);
        }
        left
    };
    periods.map(|period| period.as_millis() as u64).reduce(divisor).map(Duration::from_millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timer_runs_at_the_greatest_common_divisor() {
        let tick = |seconds: &[u64]| common_tick(seconds.iter().map(|&it| Duration::from_secs(it)));
        assert_eq!(tick(&[20, 30]), Some(Duration::from_secs(10)));
        assert_eq!(tick(&[20]), Some(Duration::from_secs(20)));
        assert_eq!(tick(&[]), None);
    }

    #[test]
    fn a_sink_gets_the_ticks_that_are_multiples_of_its_period() {
        let at = |tick: u64| Duration::from_millis(tick * 10_000 + 3);
        let due: Vec<u64> =
            (1..=7).filter(|&tick| is_due(Duration::from_secs(30), at(tick - 1), at(tick))).collect();
        assert_eq!(due, [3, 6]);
        assert!(is_due(Duration::from_secs(30), at(2), at(4)), "a missed tick is made up for");
    }
}
