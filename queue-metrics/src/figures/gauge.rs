//! A resource as a metric.

use std::marker::PhantomData;

use metrics2::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

use crate::Resource;

/// Emits `<Name>MB`, `<Name>VCores` and, for each custom type, `<Name>Resource.<type>`.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResourceGauge<S = Usual>(pub(crate) Resource, PhantomData<S>);

/// Hadoop spells three resources in ways of their own.
pub(crate) trait Spelling {
    const VCORES: &'static str = "VCores";
    const CUSTOM: &'static str;
}

macro_rules! spellings {
    ($($marker:ident { $($name:ident = $text:literal),* })*) => {$(
        #[derive(Clone, Debug, Default)]
        pub(crate) struct $marker;

        impl Spelling for $marker {
            $(const $name: &'static str = $text;)*
        }
    )*};
}

spellings! {
    Usual { CUSTOM = "Resource" }
    Guaranteed { CUSTOM = "Capacity" }
    MaxCapacity { CUSTOM = "" }
    Capability { CUSTOM = "", VCORES = "VirtualCores" }
}

pub(crate) type GuaranteedGauge = ResourceGauge<Guaranteed>;
pub(crate) type MaxCapacityGauge = ResourceGauge<MaxCapacity>;
pub(crate) type CapabilityGauge = ResourceGauge<Capability>;

impl<S> ResourceGauge<S> {
    /// A gauge of `resource` that shows every one of `types`.
    pub(crate) fn with_types(resource: &Resource, types: &Resource) -> Self {
        let mut resource = resource.clone();
        resource.include_types(types);
        Self(resource, PhantomData)
    }
}

impl<S: Spelling> ResourceGauge<S> {
    pub(super) fn emit(resource: &Resource, info: &MetricsInfo, record: &mut RecordBuilder<'_>) {
        let vcores: fn(i64) -> MetricValue =
            if info.is_int() { MetricValue::GaugeInt } else { MetricValue::GaugeLong };
        record.gauge(info.part(&["MB"], "memory in MB"), resource.memory_mb());
        record.value(info.part(&[S::VCORES], "virtual cores"), vcores(resource.vcores()));
        for (name, amount) in resource.entries() {
            record.gauge(custom_info(info, S::CUSTOM, name), *amount);
        }
    }
}

impl<S: Spelling> MutableMetric for ResourceGauge<S> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        Self::emit(&self.0, info, record);
    }
}

pub(super) fn custom_info(info: &MetricsInfo, infix: &str, custom_type: &str) -> MetricsInfo {
    let description = [info.description().trim_end_matches('.'), " (", custom_type, ")"].concat();
    MetricsInfo::new([info.name(), infix, ".", custom_type].concat(), description)
}
