//! Totals and rises as whole billionths, so that the rises of a fractional counter add up to its total.

use std::fmt;

use crate::record::MetricValue;

const ONE: u128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Amount(u128);

impl Amount {
    pub(super) const ZERO: Self = Self(0);

    /// `None` unless it is a finite counter.
    pub(super) fn of(value: &MetricValue) -> Option<Self> {
        match *value {
            MetricValue::CounterInt(total) | MetricValue::CounterLong(total) => Some(total.into()),
            MetricValue::CounterDouble(total) if total.is_finite() => {
                let fraction = (total.fract() * ONE as f64).round() as u128;
                Some(Self((total as u128).saturating_mul(ONE)).saturating_add(Self(fraction)))
            }
            _ => None,
        }
    }

    pub(super) fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub(super) fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    pub(super) fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Self(u128::from(whole) * ONE)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0 / ONE, self.0 % ONE) {
            (whole, 0) => whole.fmt(formatter),
            (whole, fraction) => {
                write!(formatter, "{whole}.{}", format!("{fraction:09}").trim_end_matches('0'))
            }
        }
    }
}
