//! The clock that durations are measured on. Unlike the tree's own, it never steps back.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, SystemTime};

use metrics2::Clock;
use parking_lot::Mutex;

/// A step back of up to this is waited out. After a longer one, time goes on from where it was.
pub(crate) const WAITED_OUT: Duration = Duration::from_secs(60);
const WAITED_OUT_MILLIS: i64 = WAITED_OUT.as_millis() as i64;

/// Two million years. A later time is taken as this one, so that no sum of times overflows.
const LATEST_MILLIS: i64 = 1 << 56;

/// A time on a [`Timeline`], in milliseconds. Only differences mean anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(i64);

impl Moment {
    pub(crate) fn millis(self) -> i64 {
        self.0
    }

    pub(crate) fn minus(self, duration: Duration) -> Self {
        Self(self.0 - duration.as_millis().min(LATEST_MILLIS as u128) as i64)
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

#[derive(Debug)]
pub(crate) struct Timeline {
    clock: Arc<dyn Clock>,
    latest: AtomicI64,
    /// What is added to the clock's time.
    offset: AtomicI64,
    /// Held to change either. That happens at most once a millisecond, so writers mostly only read them.
    turn: Mutex<()>,
}

impl Timeline {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        let offset = AtomicI64::new(-millis_of(clock.now()));
        Self { clock, latest: AtomicI64::new(0), offset, turn: Mutex::new(()) }
    }

    /// Out of line, so that a write without timing stays short.
    #[inline(never)]
    pub(crate) fn now(&self) -> Moment {
        let (time, latest) = (self.by_the_clock(), self.latest.load(Acquire));
        if (0..=WAITED_OUT_MILLIS).contains(&latest.saturating_sub(time)) {
            Moment(latest)
        } else {
            self.advance()
        }
    }

    #[inline]
    fn by_the_clock(&self) -> i64 {
        millis_of(self.clock.now()).saturating_add(self.offset.load(Acquire))
    }

    /// Reads the clock again under the lock, since the first reading may be from before another thread's new origin.
    fn advance(&self) -> Moment {
        let _turn = self.turn.lock();
        let (time, latest) = (self.by_the_clock(), self.latest.load(Acquire));
        if time > latest {
            self.latest.store(time, Release);
        } else if latest.saturating_sub(time) > WAITED_OUT_MILLIS {
            self.start_origin();
        }
        Moment(time.max(latest))
    }

    /// Runs `set_clock`, whose step of the clock counts as no time.
    pub(crate) fn skip(&self, set_clock: impl FnOnce()) {
        self.now();
        let _turn = self.turn.lock();
        set_clock();
        self.start_origin();
    }

    fn start_origin(&self) {
        self.offset.store(self.latest.load(Acquire).saturating_sub(millis_of(self.clock.now())), Release);
    }
}

/// 0 for a time before the epoch.
#[inline]
pub(crate) fn millis_since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}

#[inline]
fn millis_of(time: SystemTime) -> i64 {
    millis_since_epoch(time).min(LATEST_MILLIS.cast_unsigned()).cast_signed()
}
