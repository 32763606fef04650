//! Samples counted in buckets, and evenly spaced bounds for those.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::sample::{TimeUnit, nanos, timed};
use super::slots::{AtomicU64, Float, Slots, ThreadIndex, add_alone};
use super::{LastRead, Sample};
use crate::record::{Histogram, MetricValue, MetricsInfo, MutableMetric, RecordBuilder, Unit};

/// Counts samples in buckets. Unlike quantiles, histograms add up across processes.
///
/// The option `buckets` sets the upper bounds, and so do the constructors. The default ones follow the option `unit`:
///
/// | unit | bounds |
/// |---|---|
/// | none | 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000 and 10000 |
/// | a time | as many milliseconds, so 0.001 to 10 for `Seconds` |
/// | `Bytes` | the powers of 4 from 64 to 2^30 |
/// | a larger size | the powers of 4 from 1 to 2^20 |
/// | `Percent` | 10, 20 and so on to 100 |
///
/// A histogram learns its options when it is registered, and keeps up to 16,384 earlier samples until then. Any more
/// are in the count and the sum, but may be put into too high a bucket.
///
/// ```
/// let sizes = metrics2::MutableHistogram::new([1024.0, 65536.0]);
/// sizes.add(512);
/// sizes.add(4096);
/// let buckets: Vec<(f64, u64)> = sizes.value().buckets().collect();
/// assert_eq!(buckets, [(1024.0, 1), (65536.0, 2), (f64::INFINITY, 2)]);
/// ```
pub struct MutableHistogram {
    /// With the bounds that it was made with, and in milliseconds.
    plain: Counts,
    /// Takes over at the first collection, if the options ask for other bounds or another unit.
    declared: OnceLock<Box<Counts>>,
    has_default_bounds: bool,
    early: Mutex<EarlySamples>,
    last_read: LastRead,
}

/// The samples of all writers, under one set of bounds.
struct Counts {
    bounds: Arc<[f64]>,
    /// The same followed by infinities, if they fit. A search of fixed length needs no loop.
    few_bounds: Option<Box<[f64; FEW_BOUNDS]>>,
    unit: TimeUnit,
    slots: Slots<Buckets>,
    /// For threads without a slot, which take turns.
    shared: Mutex<Option<Buckets>>,
}

/// One writer's samples.
struct Buckets {
    counts: Box<[AtomicU64]>,
    sum: Float,
}

/// What was added before the first collection. No thread gets a slot while there is room here.
#[derive(Default)]
struct EarlySamples {
    numbers: Vec<f64>,
    nanos: Vec<f64>,
    is_collected: bool,
    /// Whether they were mostly durations. Those that found no room here are taken to be of the same kind.
    were_durations: bool,
}

const FEW_BOUNDS: usize = 15;
const MAX_EARLY_SAMPLES: usize = 1 << 14;

/// Unused counts after a writer's own, so that two writers' counts never share a cache line.
const PADDING: usize = 8;

fn default_bounds(unit: Option<Unit>) -> Vec<f64> {
    const MILLIS: [f64; 12] =
        [1.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1000.0, 2500.0, 5000.0, 10000.0];
    let power_of_four = |power: u32| f64::from(1_u32 << (2 * power));
    match unit {
        Some(Unit::Bytes) => (3..=15).map(power_of_four).collect(),
        Some(Unit::Kibibytes | Unit::Mebibytes | Unit::Gibibytes | Unit::Tebibytes) => {
            (0..=10).map(power_of_four).collect()
        }
        Some(Unit::Percent) => (1..=10).map(|tens| f64::from(tens * 10)).collect(),
        _ => MILLIS.map(|millis| TimeUnit::of(unit).convert_millis(millis)).into(),
    }
}

impl MutableHistogram {
    /// A histogram with these upper bounds, in any order, and one bucket above them all. A bound that is repeated
    /// or not finite is ignored.
    pub fn new(bounds: impl IntoIterator<Item = f64>) -> Self {
        Self {
            plain: Counts::new(bounds, TimeUnit::MILLIS),
            declared: OnceLock::new(),
            has_default_bounds: false,
            early: Mutex::default(),
            last_read: LastRead::new(),
        }
    }

    /// One that no options will ever change.
    #[cfg(any(feature = "metrics-0_24", feature = "metrics-0_25"))]
    pub(crate) fn fixed(bounds: impl IntoIterator<Item = f64>) -> Self {
        Self {
            early: Mutex::new(EarlySamples { is_collected: true, ..Default::default() }),
            ..Self::new(bounds)
        }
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
        self.add_many(sample, 1);
    }

    // Left to the compiler this is a call, which costs a sample a sixth more instructions.
    #[inline(always)]
    pub(crate) fn add_many(&self, sample: impl Sample, times: u64) {
        // Two copies of the code, so that neither waits for a choice of pointer.
        let is_added = match self.declared.get() {
            Some(declared) => declared.try_add(sample, times),
            None => self.plain.try_add(sample, times),
        };
        if !is_added {
            self.add_without_slot(sample, times);
        }
    }

    #[cold]
    fn add_without_slot(&self, sample: impl Sample, times: u64) {
        let mut early = self.early.lock();
        if early.is_collected || early.numbers.len() + early.nanos.len() == MAX_EARLY_SAMPLES {
            drop(early);
            let counts = self.current();
            counts.add_without_slot(counts.unit.measure(sample), times);
        } else if let Some(duration) = sample.as_duration() {
            early.nanos.push(nanos(duration));
        } else {
            early.numbers.push(sample.to_f64());
        }
    }

    fn current(&self) -> &Counts {
        self.declared.get().map_or(&self.plain, |declared| declared)
    }

    /// The samples so far. A sample that is being added may be in the counts and not yet in the sum.
    pub fn value(&self) -> Histogram {
        let early = self.early.lock();
        let current = self.current();
        let (mut counts, mut sum) = current.totals();
        let mut count = |sample, times| {
            let own = &mut counts[current.bucket_of(sample)];
            *own = own.saturating_add(times);
        };
        for sample in early.in_unit(current.unit) {
            count(sample, 1);
            sum += sample;
        }
        if self.declared.get().is_some() {
            let convert =
                |figure| if early.were_durations { current.unit.convert_millis(figure) } else { figure };
            let (plain_counts, plain_sum) = self.plain.totals();
            for (&bound, times) in self.plain.bounds.iter().chain([&f64::INFINITY]).zip(plain_counts) {
                count(convert(bound), times);
            }
            sum += convert(plain_sum);
        }
        let mut at_or_below = 0;
        for count in &mut counts {
            at_or_below = count.saturating_add(at_or_below);
            *count = at_or_below;
        }
        Histogram { bounds: Arc::clone(&current.bounds), counts, sum }
    }

    /// Takes the options of its first collection, and sorts the early samples into buckets.
    fn adopt(&self, info: &MetricsInfo) {
        let mut early = self.early.lock();
        if early.is_collected {
            return;
        }
        let bounds = match info.options().buckets {
            Some(bounds) => bounds.to_vec(),
            None if self.has_default_bounds => default_bounds(info.unit()),
            None => self.plain.bounds.to_vec(),
        };
        let unit = TimeUnit::of(info.unit());
        if unit != self.plain.unit || *bounds != *self.plain.bounds {
            self.declared.get_or_init(|| Box::new(Counts::new(bounds, unit)));
        }
        for sample in early.in_unit(unit) {
            self.current().add_shared(sample, 1);
        }
        let were_durations = early.nanos.len() > early.numbers.len();
        *early = EarlySamples { is_collected: true, were_durations, ..EarlySamples::default() };
    }
}

timed!(MutableHistogram);

impl EarlySamples {
    fn in_unit(&self, unit: TimeUnit) -> impl Iterator<Item = f64> {
        self.numbers.iter().copied().chain(self.nanos.iter().map(move |&nanos| unit.convert_nanos(nanos)))
    }
}

impl Counts {
    fn new(bounds: impl IntoIterator<Item = f64>, unit: TimeUnit) -> Self {
        let mut bounds: Vec<f64> = bounds.into_iter().filter(|bound| bound.is_finite()).collect();
        bounds.sort_by(f64::total_cmp);
        bounds.dedup();
        let slots = Slots::new(Buckets::new(&bounds));
        let padded = |position| bounds.get(position).copied().unwrap_or(f64::INFINITY);
        let few_bounds = (bounds.len() <= FEW_BOUNDS).then(|| Box::new(std::array::from_fn(padded)));
        Self { bounds: bounds.into(), few_bounds, unit, slots, shared: Mutex::new(None) }
    }

    #[inline]
    fn bucket_of(&self, sample: f64) -> usize {
        let Some(bounds) = &self.few_bounds else {
            return self.bounds.partition_point(|&bound| bound < sample);
        };
        [8, 4, 2, 1]
            .iter()
            .fold(0, |below, step| below + step * usize::from(bounds[below + step - 1] < sample))
    }

    /// False, with nothing added, if the sample counts and this thread has no slot.
    #[inline]
    fn try_add(&self, sample: impl Sample, times: u64) -> bool {
        let sample = self.unit.measure(sample);
        if sample.is_finite() {
            let Some(buckets) = self.slots.existing(ThreadIndex::cached()) else { return false };
            buckets.add(self.bucket_of(sample), sample, times);
        }
        true
    }

    fn add_without_slot(&self, sample: f64, times: u64) {
        match self.slots.claim(ThreadIndex::assign(), || Buckets::new(&self.bounds)) {
            Some(buckets) => buckets.add(self.bucket_of(sample), sample, times),
            None => self.add_shared(sample, times),
        }
    }

    fn add_shared(&self, sample: f64, times: u64) {
        let mut shared = self.shared.lock();
        shared.get_or_insert_with(|| Buckets::new(&self.bounds)).add(self.bucket_of(sample), sample, times);
    }

    /// The samples of each bucket alone, and the sum of all.
    fn totals(&self) -> (Vec<u64>, f64) {
        let (mut totals, mut sum) = (vec![0_u64; self.bounds.len() + 1], 0.0);
        for buckets in self.slots.iter().chain(self.shared.lock().as_ref()) {
            for (total, count) in totals.iter_mut().zip(&buckets.counts) {
                *total = total.saturating_add(count.load(Relaxed));
            }
            sum += buckets.sum.get();
        }
        (totals, sum)
    }
}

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
        if !record.wants_samples() {
            return;
        }
        self.adopt(info);
        let histogram = self.value();
        if self.last_read.should_emit(histogram.count(), all) {
            record.value(info, MetricValue::Histogram(Arc::new(histogram)));
        }
    }
}

impl Default for MutableHistogram {
    fn default() -> Self {
        Self { has_default_bounds: true, ..Self::new(default_bounds(None)) }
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
