//! The figures that need a clock. A tree has them only with `timing`.

use super::sum::sum_of_fields;
use super::wide::TimedChanges;

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) allocations: TimedChanges,
}

sum_of_fields!(Timing: allocations);
