//! How YARN compares two resources. Every share, ratio and judgement that does so goes through here.

use crate::model::Resource;

/// The capacity scheduler's `resource-calculator`, or a fair queue's policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Calculator {
    /// Compares memory alone.
    Memory,
    /// Compares each side's largest fraction of the partition, over all types.
    Dominant,
}

impl Calculator {
    /// The number by which a resource is compared, given each type's amount and the partition's, with memory first.
    pub(super) fn measure(self, amounts: impl IntoIterator<Item = (i64, i64)>) -> f64 {
        let mut amounts = amounts.into_iter().map(|(own, all)| (own as f64, all as f64));
        match self {
            Self::Memory => amounts.next().map_or(0.0, |(memory, _)| memory),
            Self::Dominant => amounts.map(|(own, all)| fraction(own, all)).fold(0.0, f64::max),
        }
    }

    /// In a partition of `size`. While that is nothing, `right` stands in for it.
    pub(crate) fn is_less(self, left: &Resource, right: &Resource, size: &Resource) -> bool {
        let [left, right] = self.measure_both(left, right, size);
        left < right
    }

    /// `part` over `whole` in a partition of `size`, and 0 if `whole` is nothing.
    pub(crate) fn ratio(self, part: &Resource, whole: &Resource, size: &Resource) -> f64 {
        let [part, whole] = self.measure_both(part, whole, size);
        fraction(part, whole)
    }

    fn measure_both(self, left: &Resource, right: &Resource, size: &Resource) -> [f64; 2] {
        let size = if size.is_zero() { right } else { size };
        [left, right]
            .map(|side| self.measure(side.by_type().map(|(name, own)| (own, size.get_exact_name(name)))))
    }
}

/// 0 of an empty whole, so that a ratio is always finite.
pub(super) fn fraction(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
