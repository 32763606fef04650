use std::fmt;

use super::changed::LastRead;
use super::slots::SlottedSum;
use crate::record::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

macro_rules! counter {
    ($(#[$doc:meta])* $name:ident, $step:ty, $variant:ident) => {
        $(#[$doc])*
        pub struct $name {
            tally: SlottedSum,
            last_read: LastRead,
        }

        impl $name {
            /// A counter at 0.
            pub const fn new() -> Self {
                Self { tally: SlottedSum::new(), last_read: LastRead::new() }
            }

            /// Adds 1.
            #[inline]
            pub fn incr(&self) {
                self.tally.add(1);
            }

            /// Adds `amount`.
            #[inline]
            pub fn incr_by(&self, amount: $step) {
                self.tally.add(amount.into());
            }

            /// The total so far, or the type's maximum if it is greater.
            pub fn value(&self) -> $step {
                <$step>::try_from(self.tally.sum()).unwrap_or(<$step>::MAX)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_tuple(stringify!($name)).field(&self.tally.sum()).finish()
            }
        }

        impl MutableMetric for $name {
            #[inline]
            fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
                let total: u64 = self.tally.sum();
                if self.last_read.should_emit(total, all) {
                    record.value(info, MetricValue::$variant(total));
                }
            }
        }
    };
}

counter! {
    /// A total that only rises. Each thread adds to a slot of its own, so threads do not slow each other.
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
