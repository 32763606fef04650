//! A tree's one clock.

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

/// A time on a [`TreeClock`]: milliseconds since the epoch, apart from the clock's steps that count as no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Moment(i64);

impl Moment {
    /// Before any time that a clock shows.
    pub(crate) const EARLIEST: Self = Self(-4 * LATEST_MILLIS);

    /// After any.
    pub(crate) const LATEST: Self = Self(LATEST_MILLIS + 1);

    /// A date as it is, for the accounts.
    pub(crate) fn of(date: SystemTime) -> Self {
        Self(millis_of(date))
    }

    pub(crate) fn from_millis(millis: u64) -> Self {
        Self(millis.min(LATEST_MILLIS.cast_unsigned()).cast_signed())
    }

    pub(crate) fn date(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.since(Self::default())
    }

    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis().min(LATEST_MILLIS as u128) as i64)
    }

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

/// The time of every write and report. It follows the system's clock, and a log can set it.
#[derive(Debug)]
pub(crate) struct TreeClock {
    system: Arc<dyn Clock>,
    /// How far a log has set the date ahead of the system's.
    lead: AtomicI64,
    latest: AtomicI64,
    /// A moment less its date: the sum of the steps that count as no time.
    offset: AtomicI64,
    /// Held to change any of them. That happens at most once a millisecond, so writers mostly only read them.
    turn: Mutex<()>,
}

impl TreeClock {
    pub(crate) fn new(system: Arc<dyn Clock>) -> Self {
        let latest = AtomicI64::new(millis_of(system.now()));
        Self { system, lead: AtomicI64::new(0), latest, offset: AtomicI64::new(0), turn: Mutex::new(()) }
    }

    /// For durations. It never goes back.
    pub(crate) fn now(&self) -> Moment {
        let (time, latest) = (self.date_millis() + self.offset.load(Acquire), self.latest.load(Acquire));
        if (0..=WAITED_OUT_MILLIS).contains(&(latest - time)) { Moment(latest) } else { self.advance() }
    }

    /// For times that are shown.
    pub(crate) fn date(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.date_millis().try_into().unwrap_or(0))
    }

    /// A date that has passed, and how long ago. None, and one in the future, is now.
    pub(crate) fn past(&self, date: Option<SystemTime>) -> (SystemTime, Duration) {
        let now = self.date();
        date.and_then(|date| Some((date, now.duration_since(date).ok()?))).unwrap_or((now, Duration::ZERO))
    }

    /// The moment of a date, past or to come.
    pub(crate) fn moment_of(&self, date: SystemTime) -> Moment {
        Moment(self.now().0 + millis_of(date) - self.date_millis())
    }

    /// How far it is past a date.
    pub(crate) fn lead_over(&self, date: SystemTime) -> Duration {
        Moment(self.latest.load(Acquire)).since(Moment(millis_of(date) + self.offset.load(Acquire)))
    }

    /// Sets the date to a log's.
    pub(crate) fn set(&self, date: SystemTime) {
        self.lead.store(millis_of(date) - millis_of(self.system.now()), Release);
        // So that durations depend on the log's times alone, and not on which of them a reader has seen.
        self.now();
    }

    /// Sets the date to a log's first. No time passes in that step, however long it is.
    pub(crate) fn start_at(&self, date: SystemTime) {
        self.now();
        let _turn = self.turn.lock();
        self.lead.store(millis_of(date) - millis_of(self.system.now()), Release);
        self.skip_to_date();
    }

    fn date_millis(&self) -> i64 {
        millis_of(self.system.now()) + self.lead.load(Acquire)
    }

    /// Reads the date again under the lock, since the first reading may be from before another thread's step.
    #[cold]
    fn advance(&self) -> Moment {
        let _turn = self.turn.lock();
        let (time, latest) = (self.date_millis() + self.offset.load(Acquire), self.latest.load(Acquire));
        if time > latest {
            self.latest.store(time, Release);
        } else if latest - time > WAITED_OUT_MILLIS {
            self.skip_to_date();
        }
        Moment(time.max(latest))
    }

    fn skip_to_date(&self) {
        self.offset.store(self.latest.load(Acquire) - self.date_millis(), Release);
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
