//! Containers and the resources in them.

use serde::{Deserialize, Serialize};

use super::WrittenFlags;
use super::sum::{Sum, sum_of_fields};
use crate::model::{Containers, Resource, Sign};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub(crate) allocated: Holding,
    pub(crate) pending: Holding,
    pub(crate) reserved: Holding,
    pub(crate) aggregate_containers_allocated: u64,
    pub(crate) aggregate_containers_released: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Holding {
    pub(crate) containers: i64,
    pub(crate) resource: Resource,
}

sum_of_fields!(Usage: allocated, pending, reserved, aggregate_containers_allocated, aggregate_containers_released);
sum_of_fields!(Holding: containers, resource);

impl Usage {
    #[inline(always)]
    pub(crate) fn shift(&mut self, containers: &Containers, shift: Shift) {
        self.shift_built_in(containers, shift);
        if containers.size.has_custom() {
            self.shift_custom(containers, shift);
        }
    }

    /// All of a shift but its custom types.
    #[inline(always)]
    pub(super) fn shift_built_in(&mut self, containers: &Containers, shift: Shift) {
        self.each_shifted(shift, |holding, sign| holding.shift_built_in(containers, sign));
        match (shift.counted, shift.allocated) {
            (Counted::Yes, Some(Sign::Plus)) => self.aggregate_containers_allocated.add(&containers.count),
            (Counted::Yes, Some(Sign::Minus)) => self.aggregate_containers_released.add(&containers.count),
            _ => {}
        }
    }

    #[inline(always)]
    pub(crate) fn shift_custom(&mut self, containers: &Containers, shift: Shift) {
        self.each_shifted(
            shift,
            #[inline(always)]
            |holding, sign| holding.resource.add_custom(&containers.size, containers.times(sign)),
        );
    }

    #[inline(always)]
    fn each_shifted(&mut self, shift: Shift, change: impl Fn(&mut Holding, Sign)) {
        if let Some(sign) = shift.allocated {
            change(&mut self.allocated, sign);
        }
        if let Some(sign) = shift.pending {
            change(&mut self.pending, sign);
        }
        if let Some(sign) = shift.reserved {
            change(&mut self.reserved, sign);
        }
    }

    /// As `add`, for a change that has no custom type.
    #[inline(always)]
    pub(super) fn add_built_in(&mut self, change: &Self) {
        let Self {
            allocated,
            pending,
            reserved,
            aggregate_containers_allocated,
            aggregate_containers_released,
        } = self;
        allocated.add_built_in(&change.allocated);
        pending.add_built_in(&change.pending);
        reserved.add_built_in(&change.reserved);
        aggregate_containers_allocated.add(&change.aggregate_containers_allocated);
        aggregate_containers_released.add(&change.aggregate_containers_released);
    }

    #[inline]
    pub(super) fn has_custom(&self) -> bool {
        self.holdings().iter().any(|(_, holding)| holding.resource.has_custom())
    }

    #[inline]
    pub(crate) fn holdings(&self) -> [(&'static str, &Holding); 3] {
        [("Allocated", &self.allocated), ("Pending", &self.pending), ("Reserved", &self.reserved)]
    }

    pub(crate) fn holds_nothing(&self) -> bool {
        self.holdings().iter().all(|(_, holding)| holding.is_zero())
    }
}

impl Holding {
    #[inline]
    pub(crate) fn shift(&mut self, containers: &Containers, sign: Sign) {
        self.shift_built_in(containers, sign);
        self.resource.add_custom(&containers.size, containers.times(sign));
    }

    #[inline(always)]
    fn shift_built_in(&mut self, containers: &Containers, sign: Sign) {
        self.containers.add(&containers.count.cast_signed().wrapping_mul(sign.step()));
        self.resource.add_built_in(&containers.size, containers.times(sign));
    }

    #[inline(always)]
    fn add_built_in(&mut self, change: &Self) {
        self.containers.add(&change.containers);
        self.resource.add_built_in(&change.resource, 1);
    }

    pub(crate) fn shift_by(&mut self, other: &Self, sign: Sign) {
        self.shift(&other.to_containers(), sign);
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.containers == 0 && self.resource.is_zero()
    }

    pub(crate) fn to_containers(&self) -> Containers {
        Containers::total(self.containers.cast_unsigned(), self.resource.clone())
    }
}

/// Which holdings some containers enter or leave.
#[derive(Clone, Copy)]
pub(crate) struct Shift {
    pub(crate) allocated: Option<Sign>,
    pub(crate) pending: Option<Sign>,
    pub(crate) reserved: Option<Sign>,
    pub(super) counted: Counted,
}

/// Whether containers that come or go count as allocated or released. Recovered and detached ones do not.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counted {
    Yes,
    No,
}

impl Shift {
    const NONE: Self = Self { allocated: None, pending: None, reserved: None, counted: Counted::No };

    /// From pending to allocated.
    pub(crate) const GRANT: Self = Self { pending: Some(Sign::Minus), ..Self::ALLOCATE };
    pub(crate) const ALLOCATE: Self = Self::allocated(Sign::Plus, Counted::Yes);
    pub(crate) const RELEASE: Self = Self::allocated(Sign::Minus, Counted::Yes);

    pub(crate) const fn allocated(sign: Sign, counted: Counted) -> Self {
        Self { allocated: Some(sign), counted, ..Self::NONE }
    }

    pub(crate) const fn pending(sign: Sign) -> Self {
        Self { pending: Some(sign), ..Self::NONE }
    }

    pub(crate) const fn reserved(sign: Sign) -> Self {
        Self { reserved: Some(sign), ..Self::NONE }
    }

    #[inline(always)]
    pub(super) fn flags(self) -> WrittenFlags {
        let flag = |sign: Option<Sign>, flag: WrittenFlags| {
            if sign.is_some() { flag } else { WrittenFlags::default() }
        };
        flag(self.allocated, WrittenFlags::ALLOCATED)
            | flag(self.pending, WrittenFlags::PENDING)
            | flag(self.reserved, WrittenFlags::RESERVED)
    }
}
