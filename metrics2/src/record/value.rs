//! A metric's value, and the plain values that can be counters, gauges and tags.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{
    AtomicBool, AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize, AtomicU8, AtomicU16, AtomicU32,
    AtomicU64, AtomicUsize,
};

/// The value of a metric: one of Hadoop's six types, a histogram, or a total of fractions.
///
/// Every integer holds 64 bits. `Int` only says which type Hadoop declares.
///
/// `Display` writes numbers as Java does, which is how sinks and `/jmx` show them:
///
/// ```
/// use metrics2::MetricValue::GaugeDouble;
///
/// assert_eq!(GaugeDouble(1.0).to_string(), "1.0");
/// assert_eq!(GaugeDouble(1.5e10).to_string(), "1.5E10");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MetricValue {
    /// A total that only rises, which Hadoop keeps in an `int`.
    CounterInt(u64),
    /// A total that only rises.
    CounterLong(u64),
    /// A whole number that rises and falls, which Hadoop keeps in an `int`.
    GaugeInt(i64),
    /// A whole number that rises and falls.
    GaugeLong(i64),
    /// A 32-bit fraction.
    GaugeFloat(f32),
    /// A 64-bit fraction.
    GaugeDouble(f64),
    /// Samples counted in buckets.
    Histogram(Arc<Histogram>),
    /// A total of fractions that only rises.
    CounterDouble(f64),
}

impl MetricValue {
    /// Whether this is a counter, of any width.
    pub fn is_counter(&self) -> bool {
        matches!(self, Self::CounterInt(_) | Self::CounterLong(_) | Self::CounterDouble(_))
    }

    /// Whether this is a gauge, of any width.
    pub fn is_gauge(&self) -> bool {
        matches!(self, Self::GaugeInt(_) | Self::GaugeLong(_) | Self::GaugeFloat(_) | Self::GaugeDouble(_))
    }

    /// The exact value of an integer counter or gauge.
    pub fn as_i128(&self) -> Option<i128> {
        match *self {
            Self::CounterInt(count) | Self::CounterLong(count) => Some(count.into()),
            Self::GaugeInt(level) | Self::GaugeLong(level) => Some(level.into()),
            _ => None,
        }
    }

    /// The value of any counter or gauge, rounded if it is an integer beyond 2^53.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::GaugeFloat(level) => Some(level.into()),
            Self::GaugeDouble(number) | Self::CounterDouble(number) => Some(number),
            _ => self.as_i128().map(|whole| whole as f64),
        }
    }
}

impl fmt::Display for MetricValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CounterInt(count) | Self::CounterLong(count) => count.fmt(formatter),
            Self::GaugeInt(level) | Self::GaugeLong(level) => level.fmt(formatter),
            Self::GaugeFloat(level) => java_notation(*level, formatter),
            Self::GaugeDouble(number) | Self::CounterDouble(number) => java_notation(*number, formatter),
            Self::Histogram(histogram) => {
                write!(formatter, "{} samples, sum {}", histogram.count(), histogram.sum())
            }
        }
    }
}

/// Always a fraction; plain from 0.001 up to 10^7, otherwise with an exponent.
fn java_notation<F>(number: F, formatter: &mut fmt::Formatter<'_>) -> fmt::Result
where
    F: Copy + Into<f64> + fmt::Debug + fmt::UpperExp,
{
    let wide: f64 = number.into();
    if wide.is_infinite() {
        formatter.write_str(if wide > 0.0 { "Infinity" } else { "-Infinity" })
    } else if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        write!(formatter, "{number:?}")
    } else {
        let text = format!("{number:E}");
        formatter.write_str(&if text.contains('.') { text } else { text.replace('E', ".0E") })
    }
}

/// Samples counted in buckets, such as those of a [`MutableHistogram`](crate::MutableHistogram) since it was made.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub(crate) bounds: Arc<[f64]>,
    /// Cumulative, with one more entry than `bounds`.
    pub(crate) counts: Vec<u64>,
    pub(crate) sum: f64,
}

impl Histogram {
    /// A histogram of samples that were counted elsewhere. `counts` has the samples of each bucket alone, and last
    /// those above every bound.
    ///
    /// `None` unless the bounds are finite and rising, and there is one more count than there are bounds.
    ///
    /// ```
    /// use metrics2::Histogram;
    ///
    /// let waits = Histogram::from_bucket_counts([1.0, 10.0], [2, 0, 1], 31.5).unwrap();
    /// assert_eq!(waits.buckets().collect::<Vec<_>>(), [(1.0, 2), (10.0, 2), (f64::INFINITY, 3)]);
    /// assert!(Histogram::from_bucket_counts([1.0, 1.0], [0, 0, 0], 0.0).is_none() && Histogram::from_bucket_counts([1.0], [0], 0.0).is_none());
    /// ```
    pub fn from_bucket_counts(
        bounds: impl Into<Arc<[f64]>>,
        counts: impl IntoIterator<Item = u64>,
        sum: f64,
    ) -> Option<Self> {
        let (bounds, mut total) = (bounds.into(), 0_u64);
        let cumulative = counts.into_iter().map(|count| {
            total = total.saturating_add(count);
            total
        });
        let counts: Vec<u64> = cumulative.take(bounds.len() + 2).collect();
        let is_sound =
            bounds.iter().all(|bound| bound.is_finite()) && bounds.is_sorted_by(|lower, upper| lower < upper);
        (is_sound && counts.len() == bounds.len() + 1).then_some(Self { bounds, counts, sum })
    }

    /// Each upper bound, rising and with infinity last, and the number of samples at or below it.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        self.bounds.iter().copied().chain([f64::INFINITY]).zip(self.counts.iter().copied())
    }

    /// Each upper bound with the samples of its bucket alone.
    #[cfg(any(feature = "otlp", feature = "prometheus-client-0_26"))]
    pub(crate) fn separate_buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let mut below = 0;
        self.buckets().map(move |(bound, count)| (bound, count - std::mem::replace(&mut below, count)))
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.counts.last().copied().unwrap_or(0)
    }

    /// The sum of the samples.
    pub fn sum(&self) -> f64 {
        self.sum
    }
}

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
