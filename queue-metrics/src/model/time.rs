//! A tree's one clock.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, SystemTime};

use metrics2::Clock;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A step back of up to this is waited out. After a longer one, time goes on from where it was.
const WAITED_OUT_MILLIS: i64 = 60_000;

const YEAR_2000_MILLIS: u64 = 946_684_800_000;

/// Two million years. A later time is taken as this one, so that no sum of times overflows.
const LATEST_MILLIS: i64 = 1 << 56;

/// A time on a [`TreeClock`]: milliseconds since the epoch, apart from the clock's steps that count as no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

    /// The stretch of this length that it is in, counted from the epoch.
    pub(crate) fn stretch(self, length: Duration) -> Range<Self> {
        let start = Self(self.0 - self.0.rem_euclid(length.as_millis() as i64));
        start..start.plus(length)
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.millis_since(earlier))
    }

    /// `None` if `earlier` is in fact later.
    pub(crate) fn checked_since(self, earlier: Self) -> Option<Duration> {
        (earlier <= self).then(|| self.since(earlier))
    }

    #[inline]
    pub(crate) fn millis_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0).try_into().unwrap_or(0)
    }
}

/// The time of every write and report. It follows the system's clock, until a log takes it over.
#[derive(Debug)]
pub(crate) struct TreeClock {
    system: Arc<dyn Clock>,
    latest: AtomicI64,
    /// A moment less its date: the sum of the steps that count as no time.
    offset: AtomicI64,
    /// The date at which a log has left it, or [`NEVER`].
    logged: AtomicI64,
    /// When a live log was at that date, on the system's clock, or [`NEVER`].
    live_from: AtomicI64,
    /// The sum of the steps to a real date in which no time has passed.
    skipped: AtomicI64,
    /// Held to change any of them. That happens at most once a millisecond, so writers mostly only read them.
    turn: Mutex<()>,
}

const NEVER: i64 = i64::MIN;

impl TreeClock {
    pub(crate) fn new(system: Arc<dyn Clock>) -> Self {
        Self {
            latest: millis_of(system.now()).into(),
            offset: 0.into(),
            logged: NEVER.into(),
            live_from: NEVER.into(),
            skipped: 0.into(),
            turn: Mutex::new(()),
            system,
        }
    }

    /// For durations. It never goes back.
    #[inline]
    pub(crate) fn now(&self) -> Moment {
        if self.is_logged() {
            return Moment(self.latest.load(Acquire));
        }
        let date = Moment::from_millis(self.system.now_millis()).0;
        let (time, latest) = (date + self.offset.load(Acquire), self.latest.load(Acquire));
        if (0..=WAITED_OUT_MILLIS).contains(&(latest - time)) { Moment(latest) } else { self.advance() }
    }

    /// Whether a log has taken it over.
    #[inline]
    pub(crate) fn is_logged(&self) -> bool {
        self.logged.load(Acquire) != NEVER
    }

    /// For times that are shown.
    pub(crate) fn date(&self) -> SystemTime {
        Moment(self.date_millis()).date()
    }

    /// For how long a live log has been silent. Ages include that, and counters do not.
    #[inline]
    pub(crate) fn silence(&self) -> Duration {
        match self.live_from.load(Acquire) {
            NEVER => Duration::ZERO,
            from => Moment(self.system_millis()).since(Moment(from)),
        }
    }

    /// The whole seconds since the epoch in the date of a moment that is now. They go on while a live log is silent.
    #[inline]
    pub(crate) fn second_of(&self, now: Moment) -> u64 {
        (now.plus(self.silence()).0 - self.offset.load(Acquire)).max(0).cast_unsigned() / 1000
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

    /// A date, for the `running_*` buckets. As in Hadoop they follow the date, and so a log that counts from its own
    /// start has begun at 0.
    pub(crate) fn running_time(&self, date: SystemTime) -> Moment {
        Moment(millis_of(date) - self.skipped.load(Acquire))
    }

    fn system_millis(&self) -> i64 {
        millis_of(self.system.now())
    }

    fn date_millis(&self) -> i64 {
        match self.logged.load(Acquire) {
            NEVER => self.system_millis(),
            date => date,
        }
    }

    /// Reads the date again under the lock, since the first reading may be from before another thread's step.
    #[cold]
    fn advance(&self) -> Moment {
        let _turn = self.turn.lock();
        let date = self.date_millis();
        let (time, latest) = (date + self.offset.load(Acquire), self.latest.load(Acquire));
        if time > latest {
            self.latest.store(time, Release);
        } else if latest - time > WAITED_OUT_MILLIS {
            self.offset.store(latest - date, Release);
        }
        Moment(time.max(latest))
    }
}

/// What a log does to it. Only the log's one reader calls these.
impl TreeClock {
    /// Stops it at `date`, or with `None` lets it follow the system's clock. No time passes in that step.
    pub(crate) fn jump(&self, date: Option<SystemTime>) {
        self.now();
        let _turn = self.turn.lock();
        let (from, to) = (self.date_millis(), date.map_or_else(|| self.system_millis(), millis_of));
        self.offset.store(self.latest.load(Acquire) - to, Release);
        self.logged.store(if date.is_some() { to } else { NEVER }, Release);
        self.live_from.store(NEVER, Release);
        if is_real_date(Moment(from.max(to)).date()) {
            self.skipped.store(self.skipped.load(Acquire) + to - from, Release);
        }
    }

    /// For a clock that has been stopped at an earlier date.
    pub(crate) fn advance_to(&self, date: Moment) {
        let _turn = self.turn.lock();
        self.logged.store(date.0, Release);
        self.latest.store(date.0 + self.offset.load(Acquire), Release);
    }

    /// Lets ages run on from the date at which it has been stopped, which was `then` on the system's clock.
    pub(crate) fn set_live_from(&self, then: Option<SystemTime>) {
        self.live_from.store(then.map_or(NEVER, millis_of), Release);
    }
}

/// What a [`TreeClock`] knows beside the system's time.
pub(crate) type SavedClock = [i64; 5];

impl TreeClock {
    pub(crate) fn save(&self) -> SavedClock {
        let _turn = self.turn.lock();
        self.settings().map(|setting| setting.load(Acquire))
    }

    pub(crate) fn restore(&self, saved: SavedClock) {
        let _turn = self.turn.lock();
        self.settings().into_iter().zip(saved).for_each(|(setting, value)| setting.store(value, Release));
    }

    fn settings(&self) -> [&AtomicI64; 5] {
        [&self.latest, &self.offset, &self.logged, &self.live_from, &self.skipped]
    }
}

/// Whether a time is a date at all, and not a count from some start of a log's own.
pub(crate) fn is_real_date(time: SystemTime) -> bool {
    millis_since_epoch(time) >= YEAR_2000_MILLIS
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
