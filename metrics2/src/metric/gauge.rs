use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use super::LastRead;
use crate::record::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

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
