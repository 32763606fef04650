use std::fmt;

use super::slots::{Float, Slots, SlottedSum, ThreadIndex};
use super::{LastRead, MutableGaugeDouble};
use crate::record::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident, $step:ty, $variant:ident) => {
        $(#[$doc])*
        pub struct $name {
            total: SlottedSum,
            last_read: LastRead,
        }

        impl $name {
            /// A counter at 0.
            pub const fn new() -> Self {
                Self { total: SlottedSum::new(), last_read: LastRead::new() }
            }

            /// Adds 1.
            #[inline]
            pub fn incr(&self) {
                self.total.add(1);
            }

            /// Adds `amount`.
            #[inline]
            pub fn incr_by(&self, amount: $step) {
                self.total.add(amount.into());
            }

            /// The total so far, or the type's maximum if it is greater.
            pub fn value(&self) -> $step {
                <$step>::try_from(self.total.sum()).unwrap_or(<$step>::MAX)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.total.sum()).finish()
            }
        }

        impl MutableMetric for $name {
            #[inline]
            fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
                let total: u64 = self.total.sum();
                if self.last_read.should_emit(total, all) {
                    record.value(info, MetricValue::$variant(total));
                }
            }
        }
    };
}

counter! {
    /// A total that only rises. Busy threads get slots of their own, so they do not slow each other.
    ///
    /// ```
    /// let bytes = metrics2::MutableCounterLong::new();
    /// bytes.incr_by(4095);
    /// bytes.incr();
    /// assert_eq!(bytes.value(), 4096);
    /// ```
    MutableCounterLong, u64, CounterLong
}

counter! {
    /// A [`MutableCounterLong`] that takes 32-bit steps. It holds and publishes 64 bits all the same.
    MutableCounterInt, u32, CounterInt
}

/// A total of fractions that only rises, such as seconds of work. Busy threads get slots of their own.
///
/// ```
/// let seconds = metrics2::MutableCounterDouble::new();
/// seconds.incr_by(0.25);
/// seconds.incr();
/// assert_eq!(seconds.value(), 1.25);
/// ```
pub struct MutableCounterDouble {
    slots: Slots<Float>,
    /// For threads without a slot.
    shared: MutableGaugeDouble,
    last_read: LastRead,
}

impl MutableCounterDouble {
    /// A counter at 0.
    pub const fn new() -> Self {
        Self {
            slots: Slots::new(Float::zero()),
            shared: MutableGaugeDouble::new(),
            last_read: LastRead::new(),
        }
    }

    /// Adds 1.
    #[inline]
    pub fn incr(&self) {
        self.incr_by(1.0);
    }

    /// Adds `amount`, unless that is negative or not finite.
    #[inline]
    pub fn incr_by(&self, amount: f64) {
        if (0.0..f64::INFINITY).contains(&amount) {
            match self.slots.existing(ThreadIndex::cached()) {
                Some(slot) => slot.set(slot.get() + amount),
                None => self.add_without_slot(amount),
            }
        }
    }

    #[cold]
    fn add_without_slot(&self, amount: f64) {
        match self.slots.claim(ThreadIndex::assign(), Float::zero) {
            Some(slot) => slot.set(slot.get() + amount),
            None => self.shared.incr_by(amount),
        }
    }

    /// The total so far.
    pub fn value(&self) -> f64 {
        self.slots.iter().fold(self.shared.value(), |sum, slot| sum + slot.get())
    }
}

impl Default for MutableCounterDouble {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MutableCounterDouble {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("MutableCounterDouble").field(&self.value()).finish()
    }
}

impl MutableMetric for MutableCounterDouble {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let total = self.value();
        if self.last_read.should_emit(total.to_bits(), all) {
            record.value(info, MetricValue::CounterDouble(total));
        }
    }
}
