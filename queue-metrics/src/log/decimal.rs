//! Exact arithmetic on a number in decimal notation. A float would round amounts above 2^53.

use std::num::IntErrorKind;

/// More than any 64-bit number has, and few enough to be multiplied by 2^60.
const MAX_DIGITS: u128 = 10_u128.pow(20);

/// `digits` times ten to the power of `exponent`.
#[derive(Clone, Copy, Default)]
pub(super) struct Decimal {
    is_negative: bool,
    digits: u128,
    exponent: i32,
    /// Whether something other than zeros followed the digits that were kept.
    has_more_digits: bool,
}

impl Decimal {
    /// Reads `-12.5e3` and the like.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut number = Self { exponent: saturating_exponent(exponent)?, ..Self::default() };
        for letter in whole.chars().chain(fraction.chars()) {
            number.push(letter.to_digit(10)?);
        }
        number.is_negative = text.starts_with('-') && number.digits != 0;
        Some(number.times_ten_to(-i32::try_from(fraction.len()).ok()?))
    }

    pub(super) fn times_ten_to(self, power: i32) -> Self {
        Self { exponent: self.exponent.saturating_add(power), ..self }
    }

    pub(super) fn times_two_to(self, power: u32) -> Option<Self> {
        Some(Self { digits: self.digits.checked_mul(1 << power)?, ..self })
    }

    pub(super) fn is_whole(self) -> bool {
        !self.split().1
    }

    /// Rounded toward zero. What 128 bits cannot hold becomes the most that they can.
    pub(super) fn truncated(self) -> i128 {
        let size = i128::try_from(self.split().0).unwrap_or(i128::MAX);
        if self.is_negative { -size } else { size }
    }

    /// Rounded away from zero.
    pub(super) fn rounded_up(self) -> i128 {
        let step = if self.is_negative { -1 } else { 1 };
        if self.is_whole() { self.truncated() } else { self.truncated().saturating_add(step) }
    }

    fn push(&mut self, digit: u32) {
        let longer = self.digits * 10 + u128::from(digit);
        if longer < MAX_DIGITS {
            self.digits = longer;
        } else {
            self.exponent = self.exponent.saturating_add(1);
            self.has_more_digits |= digit != 0;
        }
    }

    /// The size of the whole part, and whether a fraction is left.
    fn split(self) -> (u128, bool) {
        let scale = 10_u128.saturating_pow(self.exponent.unsigned_abs());
        if self.exponent > 0 {
            (self.digits.saturating_mul(scale), false)
        } else {
            (self.digits / scale, self.has_more_digits || !self.digits.is_multiple_of(scale))
        }
    }
}

fn saturating_exponent(text: &str) -> Option<i32> {
    // `parse` stops at an overflow, and does not look at what follows.
    if !text.strip_prefix(['-', '+']).unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    match text.parse::<i32>() {
        Ok(exponent) => Some(exponent),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(i32::MAX),
        Err(error) if *error.kind() == IntErrorKind::NegOverflow => Some(i32::MIN),
        Err(_) => None,
    }
}

const BINARY_SUFFIXES: [(&str, u32); 6] =
    [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];

const DECIMAL_SUFFIXES: [(char, i32); 9] =
    [('n', -9), ('u', -6), ('m', -3), ('k', 3), ('M', 6), ('G', 9), ('T', 12), ('P', 15), ('E', 18)];

/// Reads a Kubernetes quantity, such as `2Gi` or `500m`.
pub(super) fn quantity(text: &str) -> Option<Decimal> {
    for (suffix, power) in BINARY_SUFFIXES {
        if let Some(number) = text.strip_suffix(suffix) {
            return Decimal::parse(number)?.times_two_to(power);
        }
    }
    for (suffix, power) in DECIMAL_SUFFIXES {
        if let Some(number) = text.strip_suffix(suffix) {
            return Some(Decimal::parse(number)?.times_ten_to(power));
        }
    }
    Decimal::parse(text)
}
