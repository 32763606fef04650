use std::fmt;
use std::sync::Arc;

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
