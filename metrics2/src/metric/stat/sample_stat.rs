use crate::metric::Sample;
use crate::metric::sample::TimeUnit;

/// The count, mean, spread and range of some samples, as a plain value. A figure with no samples behind it is 0.
///
/// ```
/// let mut stat = metrics2::SampleStat::new();
/// stat.add(3).add(2).add(1);
/// assert_eq!((stat.count(), stat.mean(), stat.variance(), stat.min()), (3, 2.0, 1.0, 1.0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SampleStat {
    pub(super) count: u64,
    pub(super) total: f64,
    pub(super) mean: f64,
    /// The sum of squared distances from the mean.
    pub(super) spread: f64,
    /// The least and greatest sample.
    pub(super) range: Option<(f64, f64)>,
}

impl SampleStat {
    /// A stat with no samples.
    pub const fn new() -> Self {
        Self { count: 0, total: 0.0, mean: 0.0, spread: 0.0, range: None }
    }

    /// Adds a sample. A `Duration` counts in milliseconds.
    pub fn add(&mut self, sample: impl Sample) -> &mut Self {
        let sample = sample.to_f64();
        if sample.is_finite() {
            self.merge(&Self {
                count: 1,
                total: sample,
                mean: sample,
                spread: 0.0,
                range: Some((sample, sample)),
            });
        }
        self
    }

    /// Adds `count` samples that come to `sum`. They count at their mean, and leave the minimum and maximum alone.
    pub fn add_many(&mut self, count: u64, sum: impl Sample) -> &mut Self {
        let (total, mean) = (sum.to_f64(), sum.to_f64() / count as f64);
        if mean.is_finite() {
            self.merge(&Self { count, total, mean, ..Self::new() });
        }
        self
    }

    /// Adds the samples of `other`.
    pub fn merge(&mut self, other: &Self) -> &mut Self {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            // Chan's formula.
            let share = other.count as f64 / (self.count as f64 + other.count as f64);
            let gap = other.mean - self.mean;
            self.spread += other.spread + gap * gap * self.count as f64 * share;
            self.mean += gap * share;
            self.total += other.total;
            self.count = self.count.saturating_add(other.count);
            self.range = match (self.range, other.range) {
                (Some(own), Some(other)) => Some((own.0.min(other.0), own.1.max(other.1))),
                (own, other) => own.or(other),
            };
        }
        self
    }

    /// Forgets every sample.
    pub fn reset(&mut self) {
        *self = Self::new();
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// Their mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Their sample variance, which divides by one less than the count.
    pub fn variance(&self) -> f64 {
        if self.count < 2 { 0.0 } else { self.spread / (self.count - 1) as f64 }
    }

    /// The square root of the variance.
    pub fn stddev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The least sample.
    pub fn min(&self) -> f64 {
        self.range.map_or(0.0, |(min, _)| min)
    }

    /// The greatest sample.
    pub fn max(&self) -> f64 {
        self.range.map_or(0.0, |(_, max)| max)
    }

    pub(super) fn with(mut self, other: &Self) -> Self {
        *self.merge(other)
    }

    /// These samples, which are in milliseconds, in `unit`.
    pub(super) fn converted_to(self, unit: TimeUnit) -> Self {
        let convert = |millis| unit.convert_millis(millis);
        Self {
            count: self.count,
            total: convert(self.total),
            mean: convert(self.mean),
            spread: convert(convert(self.spread)),
            range: self.range.map(|(min, max)| (convert(min), convert(max))),
        }
    }
}
