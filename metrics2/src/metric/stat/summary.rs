//! Samples reduced to their count, mean, spread and range.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Summary {
    pub(super) count: u64,
    pub(super) mean: f64,
    /// The sum of squared distances from the mean.
    pub(super) spread: f64,
    pub(super) range: MinMax,
}

/// The least and greatest sample; `None` before the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MinMax(pub(super) Option<(f64, f64)>);

impl Summary {
    pub(super) const EMPTY: Self = Self { count: 0, mean: 0.0, spread: 0.0, range: MinMax(None) };

    pub(super) fn of(sample: f64) -> Self {
        Self { count: 1, mean: sample, spread: 0.0, range: MinMax(Some((sample, sample))) }
    }

    /// Chan's formula for the union of two sets of samples.
    pub(super) fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let share = other.count as f64 / (self.count as f64 + other.count as f64);
            let gap = other.mean - self.mean;
            self.spread += other.spread + gap * gap * self.count as f64 * share;
            self.mean += gap * share;
            self.count = self.count.saturating_add(other.count);
            self.range.merge(other.range);
        }
    }

    pub(super) fn deviation(&self) -> f64 {
        if self.count < 2 { 0.0 } else { (self.spread / (self.count - 1) as f64).sqrt() }
    }
}

impl MinMax {
    pub(super) fn merge(&mut self, other: Self) {
        self.0 = match (self.0, other.0) {
            (Some(own), Some(other)) => Some((own.0.min(other.0), own.1.max(other.1))),
            (own, other) => own.or(other),
        };
    }

    pub(super) fn or_zero(self) -> (f64, f64) {
        self.0.unwrap_or((0.0, 0.0))
    }
}
