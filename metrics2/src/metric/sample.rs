use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::record::Unit;

/// What stats, quantiles and histograms take: a number, or a `Duration`.
///
/// A `Duration` counts in the metric's [`Unit`], or in milliseconds if that is no unit of time. A sample that is not
/// finite is ignored.
pub trait Sample: Copy {
    /// The sample as a number, which for a `Duration` is in milliseconds.
    fn to_f64(self) -> f64;

    /// The sample as a length of time, if it is one.
    #[inline]
    fn as_duration(self) -> Option<Duration> {
        None
    }
}

/// The unit in which a metric counts a `Duration`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TimeUnit {
    nanos: f64,
}

impl TimeUnit {
    /// A metric learns its own unit at its first collection. It keeps earlier durations apart, in this one.
    pub(super) const MILLIS: Self = Self { nanos: 1e6 };

    pub(super) fn of(unit: Option<Unit>) -> Self {
        match unit {
            Some(Unit::Seconds) => Self { nanos: 1e9 },
            Some(Unit::Microseconds) => Self { nanos: 1e3 },
            Some(Unit::Nanoseconds) => Self { nanos: 1.0 },
            _ => Self::MILLIS,
        }
    }

    /// By a division, which gives the very number that one would write as a bound.
    #[inline]
    pub(super) fn measure(self, sample: impl Sample) -> f64 {
        sample.as_duration().map_or_else(|| sample.to_f64(), |duration| self.convert_nanos(nanos(duration)))
    }

    #[inline]
    pub(super) fn convert_nanos(self, nanos: f64) -> f64 {
        nanos / self.nanos
    }

    pub(super) fn convert_millis(self, millis: f64) -> f64 {
        if self == Self::MILLIS { millis } else { self.convert_nanos(millis * Self::MILLIS.nanos) }
    }
}

#[inline]
pub(super) fn nanos(duration: Duration) -> f64 {
    duration.as_secs() as f64 * 1e9 + f64::from(duration.subsec_nanos())
}

macro_rules! samples {
    ($($number:ty),*) => {$(
        impl Sample for $number {
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

samples!(i32, i64, u32, u64, u128, usize, f32, f64);

impl Sample for Duration {
    #[inline]
    fn to_f64(self) -> f64 {
        TimeUnit::MILLIS.convert_nanos(nanos(self))
    }

    #[inline]
    fn as_duration(self) -> Option<Duration> {
        Some(self)
    }
}

/// A metric that a [`Timer`] can report to.
pub(super) trait Timed: Sync {
    fn add_elapsed(&self, elapsed: Duration);
}

/// Adds the time from its making to its drop to a metric, as a [`Sample`].
///
/// ```
/// let sync = metrics2::MutableRate::new();
/// {
///     let _timer = sync.time();
///     // the work to be timed
/// }
/// assert_eq!(sync.count(), 1);
/// ```
#[must_use = "a timer that is dropped at once measures nothing"]
pub struct Timer<'a> {
    metric: Option<&'a dyn Timed>,
    started: Instant,
}

impl<'a> Timer<'a> {
    pub(super) fn start(metric: &'a dyn Timed) -> Self {
        Self { metric: Some(metric), started: Instant::now() }
    }

    /// Ends the timer without adding a sample.
    pub fn discard(mut self) {
        self.metric = None;
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if let Some(metric) = self.metric {
            metric.add_elapsed(self.started.elapsed());
        }
    }
}

impl fmt::Debug for Timer<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Timer").field("started", &self.started).finish_non_exhaustive()
    }
}

/// Gives a metric that has `add` its `time` method.
macro_rules! timed {
    ($metric:ty) => {
        impl $metric {
            /// Starts a timer that adds a sample when it is dropped.
            pub fn time(&self) -> $crate::metric::Timer<'_> {
                $crate::metric::Timer::start(self)
            }

            /// Starts a timer that keeps this handle, so that it can move to another task or thread.
            pub fn time_owned(self: std::sync::Arc<Self>) -> $crate::metric::OwnedTimer<Self> {
                $crate::metric::OwnedTimer::new(self, |metric, elapsed| metric.add(elapsed))
            }
        }

        impl $crate::metric::sample::Timed for $metric {
            fn add_elapsed(&self, elapsed: std::time::Duration) {
                self.add(elapsed);
            }
        }
    };
}

pub(super) use timed;

/// A [`Timer`](crate::Timer) that borrows nothing, so that it can be stored, or moved to another task or thread.
///
/// A handle from a [`Family`](crate::Family) starts one with `time_owned`. For a field of a source, use
/// [`new`](Self::new):
///
/// ```
/// use std::sync::Arc;
/// use metrics2::{MutableRate, OwnedTimer};
///
/// #[derive(Default)]
/// struct Rpc {
///     wait: MutableRate,
/// }
///
/// let rpc = Arc::new(Rpc::default());
/// let timer = OwnedTimer::new(Arc::clone(&rpc), |rpc, elapsed| rpc.wait.add(elapsed));
/// std::thread::spawn(move || drop(timer)).join().unwrap();
/// assert_eq!(rpc.wait.count(), 1);
/// ```
#[must_use = "a timer that is dropped at once measures nothing"]
pub struct OwnedTimer<T> {
    handle: Option<Arc<T>>,
    add: fn(&T, Duration),
    started: Instant,
}

impl<T> OwnedTimer<T> {
    /// Starts a timer that calls `add` with the time that has passed when it is dropped. It does not allocate.
    pub fn new(handle: Arc<T>, add: fn(&T, Duration)) -> Self {
        Self { handle: Some(handle), add, started: Instant::now() }
    }

    /// Ends the timer without adding a sample.
    pub fn discard(mut self) {
        self.handle = None;
    }
}

impl<T> Drop for OwnedTimer<T> {
    fn drop(&mut self) {
        if let Some(handle) = &self.handle {
            (self.add)(handle, self.started.elapsed());
        }
    }
}

impl<T> fmt::Debug for OwnedTimer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OwnedTimer").field("started", &self.started).finish_non_exhaustive()
    }
}
