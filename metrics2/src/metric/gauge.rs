use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use super::LastRead;
use crate::record::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

/// Any of the four gauges, as a guard sees it.
pub trait Gauge: Sync + fmt::Debug {
    /// Adds `by`, which is 1 or -1.
    fn step(&self, by: i8);
}

/// Lowers a gauge by 1 when it is dropped, also on an early return or a panic.
///
/// ```
/// let in_flight = metrics2::MutableGaugeLong::new();
/// let guard = in_flight.track();
/// assert_eq!(in_flight.value(), 1);
/// drop(guard);
/// assert_eq!(in_flight.value(), 0);
/// ```
#[must_use = "a guard that is dropped at once lowers the gauge again"]
#[derive(Debug)]
pub struct GaugeGuard<'a>(&'a dyn Gauge);

impl Drop for GaugeGuard<'_> {
    fn drop(&mut self) {
        self.0.step(-1);
    }
}

/// A [`GaugeGuard`] that borrows nothing, so that it can be stored, or moved to another task or thread.
///
/// A handle from a [`Family`](crate::Family) makes one with `track_owned`. For a field of a source, use
/// [`new`](Self::new):
///
/// ```
/// # #[derive(Default)]
/// # struct Rpc { in_flight: metrics2::MutableGaugeLong }
/// let rpc = std::sync::Arc::new(Rpc::default());
/// let guard = metrics2::OwnedGaugeGuard::new(rpc.clone(), |rpc| &rpc.in_flight);
/// std::thread::spawn(move || drop(guard)).join().unwrap();
/// assert_eq!(rpc.in_flight.value(), 0);
/// ```
#[must_use = "a guard that is dropped at once lowers the gauge again"]
pub struct OwnedGaugeGuard<T> {
    handle: Arc<T>,
    gauge: fn(&T) -> &dyn Gauge,
}

impl<T> OwnedGaugeGuard<T> {
    /// Adds 1 to the gauge that `gauge` picks, until this is dropped. It does not allocate.
    pub fn new(handle: Arc<T>, gauge: fn(&T) -> &dyn Gauge) -> Self {
        gauge(&handle).step(1);
        Self { handle, gauge }
    }
}

impl<T> Drop for OwnedGaugeGuard<T> {
    fn drop(&mut self) {
        (self.gauge)(&self.handle).step(-1);
    }
}

impl<T> fmt::Debug for OwnedGaugeGuard<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("OwnedGaugeGuard").field(&(self.gauge)(&self.handle)).finish()
    }
}

/// What every gauge has, given `add`, `set` and `published`.
macro_rules! gauge {
    ($name:ident, $step:ty, $wide:ty, $variant:ident, $bits:expr) => {
        impl $name {
            /// Adds 1.
            #[inline]
            pub fn incr(&self) {
                self.incr_by(<$step>::from(1_i8));
            }

            /// Subtracts 1.
            #[inline]
            pub fn decr(&self) {
                self.decr_by(<$step>::from(1_i8));
            }

            /// Adds 1 until the guard is dropped.
            pub fn track(&self) -> GaugeGuard<'_> {
                self.incr();
                GaugeGuard(self)
            }

            /// The same with a guard that keeps this handle, so that it can move to another task or thread.
            pub fn track_owned(self: Arc<Self>) -> OwnedGaugeGuard<Self> {
                OwnedGaugeGuard::new(self, |gauge| gauge)
            }
        }

        impl Gauge for $name {
            fn step(&self, by: i8) {
                self.incr_by(by.into());
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.published()).finish()
            }
        }

        impl MutableMetric for $name {
            #[inline]
            fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
                let level = self.published();
                if self.last_read.should_emit($bits(level), all) {
                    record.value(info, MetricValue::$variant(level));
                }
            }
        }
    };
}

macro_rules! integer_gauge {
    ($(#[$doc:meta])* $name:ident, $step:ty, $variant:ident) => {
        $(#[$doc])*
        pub struct $name {
            level: AtomicI64,
            last_read: LastRead,
        }

        impl $name {
            /// A gauge at 0.
            pub const fn new() -> Self {
                Self { level: AtomicI64::new(0), last_read: LastRead::new() }
            }

            /// Adds `amount`.
            #[inline]
            pub fn incr_by(&self, amount: $step) {
                self.level.fetch_add(amount.into(), Relaxed);
            }

            /// Subtracts `amount`.
            #[inline]
            pub fn decr_by(&self, amount: $step) {
                self.level.fetch_sub(amount.into(), Relaxed);
            }

            /// Replaces the value.
            #[inline]
            pub fn set(&self, value: $step) {
                self.level.store(value.into(), Relaxed);
            }

            /// The current value, or the nearest that the type holds.
            pub fn value(&self) -> $step {
                self.published().clamp(<$step>::MIN.into(), <$step>::MAX.into()) as $step
            }

            #[inline]
            fn published(&self) -> i64 {
                self.level.load(Relaxed)
            }
        }

        gauge!($name, $step, i64, $variant, i64::cast_unsigned);
    };
}

integer_gauge! {
    /// A whole number that rises and falls. It is signed, and never clamped.
    ///
    /// ```
    /// let connections = metrics2::MutableGaugeLong::new();
    /// connections.set(5);
    /// connections.decr();
    /// assert_eq!(connections.value(), 4);
    /// ```
    MutableGaugeLong, i64, GaugeLong
}

integer_gauge! {
    /// A [`MutableGaugeLong`] that takes 32-bit steps. It holds and publishes 64 bits all the same.
    MutableGaugeInt, i32, GaugeInt
}

macro_rules! fraction_gauge {
    ($(#[$doc:meta])* $name:ident, $fraction:ty, $atomic:ty, $variant:ident) => {
        $(#[$doc])*
        pub struct $name {
            bits: $atomic,
            last_read: LastRead,
        }

        impl $name {
            /// A gauge at 0.
            pub const fn new() -> Self {
                Self { bits: <$atomic>::new(0), last_read: LastRead::new() }
            }

            /// Adds `amount`.
            #[inline]
            pub fn incr_by(&self, amount: $fraction) {
                let raise = |bits| Some((<$fraction>::from_bits(bits) + amount).to_bits());
                _ = self.bits.fetch_update(Relaxed, Relaxed, raise);
            }

            /// Subtracts `amount`.
            #[inline]
            pub fn decr_by(&self, amount: $fraction) {
                self.incr_by(-amount);
            }

            /// Replaces the value.
            #[inline]
            pub fn set(&self, value: $fraction) {
                self.bits.store(value.to_bits(), Relaxed);
            }

            /// The current value.
            pub fn value(&self) -> $fraction {
                self.published()
            }

            fn published(&self) -> $fraction {
                <$fraction>::from_bits(self.bits.load(Relaxed))
            }
        }

        gauge!($name, $fraction, $fraction, $variant, |level: $fraction| u64::from(level.to_bits()));
    };
}

fraction_gauge! {
    /// A 32-bit fraction that rises and falls.
    MutableGaugeFloat, f32, AtomicU32, GaugeFloat
}

fraction_gauge! {
    /// A 64-bit fraction that rises and falls.
    MutableGaugeDouble, f64, AtomicU64, GaugeDouble
}
