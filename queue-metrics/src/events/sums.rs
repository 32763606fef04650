//! The ledger's sums wrap at 64 bits, so that a release always undoes its allocation. A feed is held below that.

use serde::{Deserialize, Serialize};

use super::error::{EventError, excerpt};
use crate::model::Resource;

/// The sum of some amounts over the whole cluster. No queue's sum of them is greater.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sum64 {
    count: i64,
    amounts: Resource,
}

/// So many things of one size.
pub(super) type Part<'a> = (i64, &'a Resource);

impl Sum64 {
    /// Refuses to put `new` in place of `old`, if that would overflow.
    pub(super) fn check(&self, old: Option<Part<'_>>, (count, size): Part<'_>) -> Result<(), EventError> {
        let most = |resource: &Resource, count: i64| i128::from(resource.amounts().fold(count, i64::max));
        if most(&self.amounts, self.count) + most(size, 1) * i128::from(count) <= i64::MAX.into() {
            return Ok(());
        }
        let times = |count: i64, amount: i64| i128::from(count) * i128::from(amount);
        let old_count = old.map_or(0, |(count, _)| count);
        let of_types = size.by_type().map(|(name, amount)| {
            let old = old.map_or(0, |(count, size)| times(count, size.get_exact_name(name)));
            (name, i128::from(self.amounts.get_exact_name(name)) - old + times(count, amount))
        });
        let counted = ("containers", i128::from(self.count) - i128::from(old_count) + i128::from(count));
        match of_types.chain([counted]).find(|&(_, sum)| sum > i64::MAX.into()) {
            None => Ok(()),
            Some((name, _)) => Err(EventError::refused(format!(
                "with this line the cluster's sum of `{}` overflows 64 bits",
                excerpt(name)
            ))),
        }
    }

    /// A negative count takes away.
    pub(super) fn add(&mut self, (count, size): Part<'_>) {
        self.count = self.count.wrapping_add(count);
        self.amounts.add_times(size, count);
    }
}
