//! Time: the clock that records carry, and deadlines in real time.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// The time that a [`MetricsSystem`](crate::MetricsSystem) stamps on records and measures windows by.
///
/// It is read while metrics are updated, so it must be quick, and must not itself update a metric.
pub trait Clock: Debug + Send + Sync + 'static {
    /// The current time.
    fn now(&self) -> SystemTime;

    /// The current time in whole milliseconds since the epoch, or 0 before it, for code that reads it at each update.
    ///
    /// To be quicker than [`now`](Self::now), it may lag by a few milliseconds. That of [`SystemClock`] does on Linux.
    fn now_millis(&self) -> u64 {
        millis_since_epoch(self.now())
    }
}

pub(crate) fn millis_since_epoch(time: SystemTime) -> u64 {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(u64::MAX)
}

impl<C: Clock + ?Sized> Clock for Arc<C> {
    fn now(&self) -> SystemTime {
        (**self).now()
    }

    fn now_millis(&self) -> u64 {
        (**self).now_millis()
    }
}

/// The operating system's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// The time of the kernel's last tick, which takes no reading of the hardware.
    #[cfg(target_os = "linux")]
    #[inline]
    fn now_millis(&self) -> u64 {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        u64::try_from(time.tv_sec * 1000 + time.tv_nsec / 1_000_000).unwrap_or(0)
    }
}

/// A clock for tests and replays: it starts at the epoch and moves only when told. Clones share one time.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
/// use metrics2::{ManualClock, MetricsSystem};
///
/// let clock = ManualClock::new();
/// let system = MetricsSystem::with_clock("Test", clock.clone());
/// clock.advance(Duration::from_secs(5));
/// assert_eq!(system.clock().now(), UNIX_EPOCH + Duration::from_secs(5));
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<SystemTime>>);

impl ManualClock {
    /// A clock that stands at the epoch.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(SystemTime::UNIX_EPOCH)))
    }

    /// Moves the clock to `time`, forward or back.
    pub fn set(&self, time: SystemTime) {
        *self.0.lock() = time;
    }

    /// Moves the clock forward, unless that would pass the last time that the platform can hold.
    pub fn advance(&self, step: Duration) {
        let mut now = self.0.lock();
        *now = now.checked_add(step).unwrap_or(*now);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> SystemTime {
        *self.0.lock()
    }
}

/// A moment in real time. `None` is later than the platform can say, and so never.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    /// Waits for `is_done` until the deadline, and returns its last answer.
    pub(crate) fn wait_until<T>(
        self,
        changed: &Condvar,
        state: &mut MutexGuard<'_, T>,
        is_done: impl Fn(&T) -> bool,
    ) -> bool {
        match self.0 {
            Some(moment) => _ = changed.wait_while_until(state, |state| !is_done(state), moment),
            None => changed.wait_while(state, |state| !is_done(state)),
        }
        is_done(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milliseconds_follow_the_time() {
        let clock = ManualClock::new();
        clock.advance(Duration::from_micros(2999));
        assert_eq!(Arc::new(clock.clone()).now_millis(), 2);
        clock.set(SystemTime::UNIX_EPOCH - Duration::from_secs(1));
        assert_eq!(clock.now_millis(), 0);

        let before = millis_since_epoch(SystemTime::now());
        let now = SystemClock.now_millis();
        assert!((before - 1000..=millis_since_epoch(SystemTime::now())).contains(&now));
    }
}
