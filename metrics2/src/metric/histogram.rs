//! Samples counted in buckets, and evenly spaced bounds for those.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::sample::timed;
use super::slots::{AtomicU64, Float, Slots, ThreadIndex, add_alone};
use super::{LastRead, Sample};
use crate::record::{Histogram, MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

const DEFAULT_BOUNDS: [f64; 12] =
    [1.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1000.0, 2500.0, 5000.0, 10000.0];

/// Counts samples in buckets. Unlike quantiles, histograms add up across processes.
///
/// The default bounds suit times in milliseconds: 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000 and 10000.
///
/// ```
/// let sizes = metrics2::MutableHistogram::new([1024.0, 65536.0]);
/// sizes.add(512);
/// sizes.add(4096);
/// let buckets: Vec<(f64, u64)> = sizes.value().buckets().collect();
/// assert_eq!(buckets, [(1024.0, 1), (65536.0, 2), (f64::INFINITY, 2)]);
/// ```
pub struct MutableHistogram {
    bounds: Arc<[f64]>,
    slots: Slots<Buckets>,
    /// For threads without a slot, which take turns.
    shared: Mutex<Option<Buckets>>,
    last_read: LastRead,
}

/// One writer's samples.
struct Buckets {
    counts: Box<[AtomicU64]>,
    sum: Float,
}

/// Unused counts after a writer's own, so that two writers' counts never share a cache line.
const PADDING: usize = 8;

impl MutableHistogram {
    /// A histogram with these upper bounds, in any order, and one bucket above them all. A bound that is repeated
    /// or not finite is ignored.
    pub fn new(bounds: impl IntoIterator<Item = f64>) -> Self {
        let mut bounds: Vec<f64> = bounds.into_iter().filter(|bound| bound.is_finite()).collect();
        bounds.sort_by(f64::total_cmp);
        bounds.dedup();
        let slots = Slots::new(Buckets::new(&bounds));
        Self { bounds: bounds.into(), slots, shared: Mutex::new(None), last_read: LastRead::new() }
    }

    /// A histogram with `count` bounds: `first`, and each one after it `factor` times the last.
    pub fn exponential(first: f64, factor: f64, count: u16) -> Self {
        Self::new((0..count).map(|step| exponential_bound(first, factor, step)))
    }

    /// A histogram with `count` bounds: `first`, and each one after it `width` above the last.
    ///
    /// Here and in [`exponential`](Self::exponential) the arithmetic is decimal: `linear(0.3, 0.3, 3)` ends at 0.9.
    pub fn linear(first: f64, width: f64, count: u16) -> Self {
        Self::new((0..count).map(|step| linear_bound(first, width, step)))
    }

    /// Adds a sample.
    #[inline]
    pub fn add(&self, sample: impl Sample) {
        self.add_many(sample.to_f64(), 1);
    }

    // Left to the compiler this is a call, which costs a sample a sixth more instructions.
    #[inline(always)]
    pub(crate) fn add_many(&self, sample: f64, times: u64) {
        if sample.is_finite() {
            let bucket = self.bounds.partition_point(|&bound| bound < sample);
            match self.slots.existing(ThreadIndex::cached()) {
                Some(buckets) => buckets.add(bucket, sample, times),
                None => self.add_without_slot(bucket, sample, times),
            }
        }
    }

    #[cold]
    fn add_without_slot(&self, bucket: usize, sample: f64, times: u64) {
        let make = || Buckets::new(&self.bounds);
        match self.slots.claim(ThreadIndex::assign(), make) {
            Some(buckets) => buckets.add(bucket, sample, times),
            None => self.shared.lock().get_or_insert_with(make).add(bucket, sample, times),
        }
    }

    /// The samples so far. A sample that is being added may be in the counts and not yet in the sum.
    pub fn value(&self) -> Histogram {
        let mut total =
            Histogram { bounds: Arc::clone(&self.bounds), counts: vec![0; self.bounds.len() + 1], sum: 0.0 };
        for buckets in self.slots.iter().chain(self.shared.lock().as_ref()) {
            let mut at_or_below = 0;
            for (total, count) in total.counts.iter_mut().zip(&buckets.counts) {
                at_or_below = count.load(Relaxed).saturating_add(at_or_below);
                *total = total.saturating_add(at_or_below);
            }
            total.sum += buckets.sum.get();
        }
        total
    }
}

timed!(MutableHistogram);

impl Buckets {
    fn new(bounds: &[f64]) -> Self {
        Self {
            counts: (0..=bounds.len() + PADDING).map(|_| AtomicU64::default()).collect(),
            sum: Float::zero(),
        }
    }

    #[inline]
    fn add(&self, bucket: usize, sample: f64, times: u64) {
        add_alone(&self.counts[bucket], times);
        self.sum.set(self.sum.get() + sample * times as f64);
    }
}

impl MutableMetric for MutableHistogram {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        let histogram = self.value();
        if self.last_read.should_emit(histogram.count(), all) {
            record.value(info, MetricValue::Histogram(Arc::new(histogram)));
        }
    }
}

impl Default for MutableHistogram {
    fn default() -> Self {
        Self::new(DEFAULT_BOUNDS)
    }
}

impl fmt::Debug for MutableHistogram {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("MutableHistogram").field(&self.value()).finish()
    }
}

/// A number with more digits, such as `1.0 / 3.0`, was computed and not written, and is better left in binary.
const MAX_WRITTEN_DIGITS: usize = 12;

/// Evenly spaced bounds for a histogram.
///
/// In binary, 0.3 + 2 × 0.3 is a little less than 0.9, so a sample of 0.9 would miss its bucket. Bounds are therefore
/// worked out in decimal, as their author would.
fn linear_bound(first: f64, width: f64, step: u16) -> f64 {
    let exact = || Decimal::of(first)?.plus(Decimal::of(width)?.times(Decimal::of(step.into())?)?)?.to_f64();
    exact().unwrap_or(first + width * f64::from(step))
}

fn exponential_bound(first: f64, factor: f64, step: u16) -> f64 {
    let exact = || Decimal::of(first)?.times(Decimal::of(factor)?.power(step)?)?.to_f64();
    exact().unwrap_or(first * factor.powi(step.into()))
}

/// `digits` × 10^`exponent`. Each operation is exact, or gives `None`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn of(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat().parse().ok()?;
        let exponent = exponent.parse::<i32>().ok()? - fraction.len() as i32;
        (fraction.len() < MAX_WRITTEN_DIGITS).then_some(Self { digits, exponent })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let aligned = |it: Self| it.digits.checked_mul(10_i128.checked_pow(it.exponent.abs_diff(exponent))?);
        Some(Self { digits: aligned(self)?.checked_add(aligned(other)?)?, exponent })
    }

    fn times(self, other: Self) -> Option<Self> {
        Some(Self {
            digits: self.digits.checked_mul(other.digits)?,
            exponent: self.exponent + other.exponent,
        })
    }

    fn power(self, power: u16) -> Option<Self> {
        Some(Self {
            digits: self.digits.checked_pow(power.into())?,
            exponent: self.exponent * i32::from(power),
        })
    }

    fn to_f64(self) -> Option<f64> {
        format!("{}e{}", self.digits, self.exponent).parse().ok()
    }
}
