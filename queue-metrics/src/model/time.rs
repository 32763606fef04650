//! The clock that durations are measured on. Unlike the tree's own, it never steps back.

use std::ops::Range;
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

    pub(crate) fn now(&self) -> Moment {
        self.moment_of(millis_of(self.clock.now()))
    }

    /// As a call to [`now`](Self::now), for one who has just set the clock to `time`.
    pub(crate) fn reach(&self, time: SystemTime) {
        self.moment_of(millis_of(time));
    }

    /// How far it is past a time of its clock.
    pub(crate) fn lead_over(&self, time: SystemTime) -> Duration {
        Moment(self.latest.load(Acquire)).since(Moment(self.with_offset(millis_of(time))))
    }

    /// The moment of a reading of the clock that was just taken.
    #[inline]
    fn moment_of(&self, millis: i64) -> Moment {
        let (time, latest) = (self.with_offset(millis), self.latest.load(Acquire));
        if (0..=WAITED_OUT_MILLIS).contains(&latest.saturating_sub(time)) {
            Moment(latest)
        } else {
            self.advance()
        }
    }

    #[inline]
    fn with_offset(&self, millis: i64) -> i64 {
        millis.saturating_add(self.offset.load(Acquire))
    }

    /// Reads the clock again under the lock, since the first reading may be from before another thread's new origin.
    #[cold]
    fn advance(&self) -> Moment {
        let _turn = self.turn.lock();
        let (time, latest) = (self.with_offset(millis_of(self.clock.now())), self.latest.load(Acquire));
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

/// One writer's way to a [`Timeline`].
///
/// Turning a time into milliseconds costs half as much as reading it, and most writes fall in the millisecond of the
/// one before. So it remembers where that ends.
pub(crate) struct Dial {
    timeline: Arc<Timeline>,
    span: Range<SystemTime>,
    millis: i64,
}

impl Dial {
    pub(crate) fn new(timeline: Arc<Timeline>) -> Self {
        Self { timeline, span: SystemTime::UNIX_EPOCH..SystemTime::UNIX_EPOCH, millis: 0 }
    }

    /// Out of line, so that a write without timing stays short.
    #[inline(never)]
    pub(crate) fn now(&mut self) -> Moment {
        let time = self.timeline.clock.now();
        if !self.span.contains(&time) {
            self.turn_to(time);
        }
        self.timeline.moment_of(self.millis)
    }

    #[cold]
    fn turn_to(&mut self, time: SystemTime) {
        self.millis = millis_of(time);
        let end = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.millis.cast_unsigned() + 1));
        self.span = time..end.unwrap_or(time);
    }
}

/// 0 for a time before the epoch.
#[inline]
pub(crate) fn millis_since_epoch(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_secs().saturating_mul(1000).saturating_add(since.subsec_millis().into())
}

#[inline]
fn millis_of(time: SystemTime) -> i64 {
    millis_since_epoch(time).min(LATEST_MILLIS.cast_unsigned()).cast_signed()
}

#[cfg(test)]
mod tests {
    use metrics2::ManualClock;

    use super::*;

    #[test]
    fn a_dial_shows_what_the_timeline_would_at_the_edges_of_a_millisecond() {
        let clock = ManualClock::new();
        let timeline = || Timeline::new(Arc::new(clock.clone()));
        let (plain, mut dial) = (timeline(), Dial::new(Arc::new(timeline())));
        for micros in [0, 999, 1000, 1001, 1999, 2000, 1500, 2999, 3000, 90_000_500, 90_000_400, 5, 999, 1000]
        {
            clock.set(SystemTime::UNIX_EPOCH + Duration::from_micros(micros));
            assert_eq!(dial.now(), plain.now(), "at {micros}");
        }
    }
}
