//! Plain values as counters, gauges and tags.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{
    AtomicBool, AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize, AtomicU8, AtomicU16, AtomicU32,
    AtomicU64, AtomicUsize,
};

use super::MetricValue;

/// A number that can be published as a counter: an unsigned integer, an atomic one, or an `f64`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a counter", label = "not an unsigned integer")]
pub trait CounterValue {
    /// The number, as one of the counters of [`MetricValue`].
    fn counter_value(&self) -> MetricValue;
}

/// A number that can be published as a gauge: an integer, an atomic one, a fraction or a `bool`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a gauge", label = "not a number")]
pub trait GaugeValue {
    /// The number, as one of the gauges of [`MetricValue`]. An integer past `i64::MAX` saturates.
    fn gauge_value(&self) -> MetricValue;

    /// An integer without saturation, for assertions on large counters.
    #[doc(hidden)]
    fn exact(&self) -> Option<i128> {
        self.gauge_value().as_i128()
    }
}

macro_rules! counters {
    ($variant:ident: $($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl CounterValue for $number {
            #[inline]
            fn counter_value(&self) -> MetricValue {
                MetricValue::$variant(*self as u64)
            }
        }
    )*};
}

counters!(CounterInt: u8, u16, u32);
counters!(CounterLong: u64, usize);

#[diagnostic::do_not_recommend]
impl CounterValue for f64 {
    fn counter_value(&self) -> MetricValue {
        MetricValue::CounterDouble(*self)
    }
}

macro_rules! gauges {
    ($variant:ident: $($number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl GaugeValue for $number {
            #[inline]
            fn gauge_value(&self) -> MetricValue {
                MetricValue::$variant(i64::try_from(*self as i128).unwrap_or(i64::MAX))
            }

            fn exact(&self) -> Option<i128> {
                Some(*self as i128)
            }
        }
    )*};
}

gauges!(GaugeInt: bool, i8, i16, i32, u8, u16);
gauges!(GaugeLong: i64, isize, u32, u64, usize);

#[diagnostic::do_not_recommend]
impl GaugeValue for f32 {
    fn gauge_value(&self) -> MetricValue {
        MetricValue::GaugeFloat(*self)
    }
}

#[diagnostic::do_not_recommend]
impl GaugeValue for f64 {
    fn gauge_value(&self) -> MetricValue {
        MetricValue::GaugeDouble(*self)
    }
}

macro_rules! atomics {
    ($kind:ident::$method:ident: $($atomic:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $kind for $atomic {
            fn $method(&self) -> MetricValue {
                self.load(Relaxed).$method()
            }
        }

        #[diagnostic::do_not_recommend]
        impl $kind for &$atomic {
            fn $method(&self) -> MetricValue {
                self.load(Relaxed).$method()
            }
        }
    )*};
}

atomics!(CounterValue::counter_value: AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize);
atomics!(GaugeValue::gauge_value: AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize);
atomics!(GaugeValue::gauge_value: AtomicBool, AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize);

#[diagnostic::do_not_recommend]
impl<T: CounterValue + ?Sized> CounterValue for Arc<T> {
    fn counter_value(&self) -> MetricValue {
        (**self).counter_value()
    }
}

#[diagnostic::do_not_recommend]
impl<T: GaugeValue + ?Sized> GaugeValue for Arc<T> {
    fn gauge_value(&self) -> MetricValue {
        (**self).gauge_value()
    }

    fn exact(&self) -> Option<i128> {
        (**self).exact()
    }
}

/// Text, a number or a `bool` that can be a tag. `None` is an unset tag, Java's `null`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be a tag", label = "does not implement `TagValue`")]
pub trait TagValue {
    /// The current text.
    fn tag_value(&self) -> Option<Arc<str>>;
}

macro_rules! tag_values {
    ($(impl$(<$inner:ident $(: ?$sized:ident)?>)? for $text:ty, |$this:ident| $value:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$inner: TagValue $(+ ?$sized)?>)? TagValue for $text {
            fn tag_value(&$this) -> Option<Arc<str>> {
                $value
            }
        }
    )*};
}

tag_values! {
    impl for str, |self| Some(self.into());
    impl for String, |self| self.as_str().tag_value();
    impl for Box<str>, |self| (**self).tag_value();
    impl for Cow<'_, str>, |self| (**self).tag_value();
    impl for Arc<str>, |self| Some(Arc::clone(self));
    impl<T: ?Sized> for &T, |self| (**self).tag_value();
    impl<T> for Option<T>, |self| self.as_ref()?.tag_value();
}

macro_rules! displayed_tag_values {
    ($($number:ty),*) => {
        tag_values! { $(impl for $number, |self| Some(self.to_string().into());)* }
    };
}

displayed_tag_values!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
