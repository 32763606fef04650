//! Containers and the resources in them.

use metrics2::{MetricValue, Metrics, MetricsInfo, MutableMetric, RecordBuilder};

use super::sum::sum_of_fields;
use super::{ResourceGauge, Sign};
use crate::{Containers, Resource};

#[derive(Clone, Debug, Default, Metrics)]
pub(crate) struct Usage {
    /// Held by running containers.
    #[metric(int)]
    pub(crate) allocated: Holding,
    /// Asked for and not yet granted.
    #[metric(int)]
    pub(crate) pending: Holding,
    /// Set aside on nodes for containers that do not fit yet.
    #[metric(int)]
    pub(crate) reserved: Holding,
    /// Containers allocated so far.
    #[metric(counter)]
    pub(crate) aggregate_containers_allocated: u64,
    /// Containers released so far.
    #[metric(counter)]
    pub(crate) aggregate_containers_released: u64,
}

/// Emits `<Name>Containers`, then its resources.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holding {
    pub(crate) containers: i64,
    pub(crate) resource: Resource,
}

sum_of_fields!(Usage: allocated, pending, reserved, aggregate_containers_allocated, aggregate_containers_released);
sum_of_fields!(Holding: containers, resource);

impl Usage {
    pub(crate) fn holdings(&self) -> [(&'static str, &Holding); 3] {
        [("Allocated", &self.allocated), ("Pending", &self.pending), ("Reserved", &self.reserved)]
    }

    pub(crate) fn holds_nothing(&self) -> bool {
        self.holdings().iter().all(|(_, holding)| holding.is_zero())
    }

    /// A copy that shows every one of `types`.
    pub(crate) fn with_types(&self, types: &Resource) -> Self {
        let mut usage = self.clone();
        for holding in [&mut usage.allocated, &mut usage.pending, &mut usage.reserved] {
            holding.resource.include_types(types);
        }
        usage
    }
}

impl Holding {
    #[inline]
    pub(crate) fn shift(&mut self, containers: &Containers, sign: Sign) {
        self.containers =
            self.containers.wrapping_add(containers.count.cast_signed().wrapping_mul(sign.step()));
        self.resource.add_times(&containers.size, containers.multiplier.wrapping_mul(sign.step()));
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.containers == 0 && self.resource.is_zero()
    }

    pub(crate) fn to_containers(&self) -> Containers {
        Containers::total(self.containers.cast_unsigned(), self.resource.clone())
    }
}

impl MutableMetric for Holding {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        record.value(info.part(&["Containers"], "containers"), MetricValue::GaugeInt(self.containers));
        <ResourceGauge>::emit(&self.resource, info, record);
    }
}
