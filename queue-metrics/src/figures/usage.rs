//! Containers and the resources in them.

use super::Sign;
use super::sum::{Sum, sum_of_fields};
use crate::{Containers, Resource};

#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) allocated: Holding,
    pub(crate) pending: Holding,
    pub(crate) reserved: Holding,
    pub(crate) aggregate_containers_allocated: u64,
    pub(crate) aggregate_containers_released: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Holding {
    pub(crate) containers: i64,
    pub(crate) resource: Resource,
}

sum_of_fields!(Usage: allocated, pending, reserved, aggregate_containers_allocated, aggregate_containers_released);
sum_of_fields!(Holding: containers, resource);

impl Usage {
    #[inline(always)]
    pub(crate) fn shift_allocated(&mut self, containers: &Containers, sign: Sign) {
        self.allocated.shift(containers, sign);
        match sign {
            Sign::Plus => self.aggregate_containers_allocated.add(&containers.count),
            Sign::Minus => self.aggregate_containers_released.add(&containers.count),
        }
    }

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
        self.containers =
            self.containers.wrapping_add(containers.count.cast_signed().wrapping_mul(sign.step()));
        self.resource.add_times(&containers.size, containers.times(sign));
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
