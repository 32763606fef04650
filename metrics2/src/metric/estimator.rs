//! Quantiles of any number of samples, in bounded memory.

use hdrhistogram::Histogram as Sketch;

use super::Sample;

/// So many samples are kept as they are, before they move into sketches.
const EXACT_SAMPLES: usize = 1024;
const SKETCH_DIGITS: u8 = 2;

/// A sketch holds whole numbers. From here up, rounding a sample changes it by less than 0.2%.
const FINE_LIMIT: u64 = 256;
/// Below that, a fraction is counted in this many steps to 1.
const FINE_STEPS: u64 = 1 << 24;

/// Any quantile of the samples that it has been given, as a plain value.
///
/// Up to 1,024 samples, the result is exact (by nearest rank). Beyond that it is within 1% of the exact value or within
/// 0.000001, in at most 160 KB. It is for times and sizes, so a negative sample counts as 0.
///
/// ```
/// let mut estimator = metrics2::QuantileEstimator::new();
/// (1..=1000).for_each(|sample| estimator.add(sample));
/// assert_eq!((estimator.count(), estimator.quantile(0.999)), (1000, Some(999.0)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct QuantileEstimator {
    exact: Vec<f64>,
    coarse: Option<Sketch<u64>>,
    /// Fractions below `FINE_LIMIT`.
    fine: Option<Sketch<u64>>,
    /// Whether the sketches have been given any fraction.
    has_fractions: bool,
}

impl QuantileEstimator {
    /// An estimator with no samples.
    pub const fn new() -> Self {
        Self { exact: Vec::new(), coarse: None, fine: None, has_fractions: false }
    }

    /// Adds a sample. A `Duration` counts in milliseconds.
    #[inline]
    pub fn add(&mut self, sample: impl Sample) {
        let sample = sample.to_f64();
        if sample.is_finite() {
            if self.exact.len() == EXACT_SAMPLES {
                self.move_to_sketches();
            }
            self.exact.push(within_range(sample));
        }
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.exact.len() as u64
            + [&self.coarse, &self.fine].into_iter().flatten().map(Sketch::len).sum::<u64>()
    }

    /// The least sample that this fraction of them, from 0 to 1, does not exceed. `None` if there are none.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        Ranked::of(&[self]).quantile(fraction)
    }

    /// Forgets every sample, and keeps the memory.
    pub fn clear(&mut self) {
        self.exact.clear();
        for sketch in [&mut self.coarse, &mut self.fine].into_iter().flatten() {
            sketch.reset();
        }
        self.has_fractions = false;
    }

    /// Adds what `convert` makes of each sample of `other`.
    pub(super) fn add_all(&mut self, other: &Self, convert: impl Fn(f64) -> f64) {
        for &sample in &other.exact {
            self.add(convert(sample));
        }
        for (sample, times) in other.sketched() {
            self.sketch(within_range(convert(sample)), times);
        }
    }

    fn move_to_sketches(&mut self) {
        while let Some(sample) = self.exact.pop() {
            self.sketch(sample, 1);
        }
    }

    /// The coarse sketch grows to fit any `i64`, and the fine one fits from the start, so recording cannot fail.
    #[inline]
    fn sketch(&mut self, sample: f64, times: u64) {
        self.has_fractions |= !is_whole(sample);
        if is_whole(sample) || sample >= FINE_LIMIT as f64 {
            if let Some(coarse) = made(&mut self.coarse, || Sketch::new(SKETCH_DIGITS).ok()) {
                _ = coarse.record_n(nearest(sample), times);
            }
        } else if let Some(fine) =
            made(&mut self.fine, || Sketch::new_with_max(FINE_LIMIT * FINE_STEPS, SKETCH_DIGITS).ok())
        {
            _ = fine.record_n(nearest(sample * FINE_STEPS as f64), times);
        }
    }

    /// Each value in the sketches, with its number of samples.
    fn sketched(&self) -> impl Iterator<Item = (f64, u64)> {
        let sketches = [(&self.coarse, 1), (&self.fine, FINE_STEPS)].into_iter();
        sketches.filter_map(|(sketch, steps)| Some((sketch.as_ref()?, steps))).flat_map(|(sketch, steps)| {
            sketch.iter_recorded().map(move |cell| {
                (
                    sketch.median_equivalent(cell.value_iterated_to()) as f64 / steps as f64,
                    cell.count_at_value(),
                )
            })
        })
    }
}

/// The samples of some estimators together, in order.
pub(super) struct Ranked {
    /// Each value with the number of samples up to it.
    values: Vec<(f64, u64)>,
    pub(super) has_fractions: bool,
}

impl Ranked {
    pub(super) fn of(estimators: &[&QuantileEstimator]) -> Self {
        let (mut values, mut has_fractions) = (Vec::new(), false);
        for estimator in estimators {
            values.extend(estimator.exact.iter().map(|&sample| (sample, 1)).chain(estimator.sketched()));
            has_fractions |= estimator.has_fractions || !estimator.exact.iter().copied().all(is_whole);
        }
        values.sort_by(|left, right| left.0.total_cmp(&right.0));
        let mut so_far = 0;
        for (_, count) in &mut values {
            so_far += *count;
            *count = so_far;
        }
        Self { values, has_fractions }
    }

    pub(super) fn count(&self) -> u64 {
        self.values.last().map_or(0, |&(_, count)| count)
    }

    pub(super) fn quantile(&self, fraction: f64) -> Option<f64> {
        // In whole numbers, since in binary 1 - 0.95 of 100 samples is more than 5.
        const BILLION: u128 = 1_000_000_000;
        let billionths = u128::from(nearest(fraction.clamp(0.0, 1.0) * BILLION as f64));
        let rank = (billionths * u128::from(self.count())).div_ceil(BILLION) as u64;
        self.values.get(self.values.partition_point(|&(_, so_far)| so_far < rank)).map(|&(value, _)| value)
    }
}

fn within_range(sample: f64) -> f64 {
    if sample > 0.0 { sample.min(i64::MAX as f64) } else { 0.0 }
}

fn made<T>(place: &mut Option<T>, make: impl FnOnce() -> Option<T>) -> Option<&mut T> {
    if place.is_none() {
        *place = make();
    }
    place.as_mut()
}

/// By a cast, since `fract` and `round` are library calls on most processors.
fn is_whole(sample: f64) -> bool {
    sample as i64 as f64 == sample
}

fn nearest(sample: f64) -> u64 {
    ((sample + 0.5) as i64).cast_unsigned()
}
