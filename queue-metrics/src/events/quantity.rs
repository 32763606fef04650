//! Kubernetes quantities, such as `2Gi` and `500m`.

use super::decimal::Decimal;

const BINARY_SUFFIXES: [(&str, u32); 6] =
    [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];

const DECIMAL_SUFFIXES: [(char, i32); 9] =
    [('n', -9), ('u', -6), ('m', -3), ('k', 3), ('M', 6), ('G', 9), ('T', 12), ('P', 15), ('E', 18)];

pub(super) fn parse(text: &str) -> Option<Decimal> {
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
