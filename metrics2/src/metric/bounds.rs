//! Evenly spaced bounds for a histogram.
//!
//! In binary, 0.3 + 2 × 0.3 is a little less than 0.9, so a sample of 0.9 would miss its bucket. Bounds are therefore
//! worked out in decimal, as their author would.

/// A number with more digits, such as `1.0 / 3.0`, was computed and not written, and is better left in binary.
const MAX_WRITTEN_DIGITS: usize = 12;

pub(super) fn linear(first: f64, width: f64, step: u16) -> f64 {
    let exact = || Decimal::of(first)?.plus(Decimal::of(width)?.times(Decimal::of(step.into())?)?)?.to_f64();
    exact().unwrap_or(first + width * f64::from(step))
}

pub(super) fn exponential(first: f64, factor: f64, step: u16) -> f64 {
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
