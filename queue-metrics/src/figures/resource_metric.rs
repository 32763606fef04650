//! A resource as metrics: one for memory, two for CPU and one for each custom type.

use std::sync::OnceLock;

use metrics2::{MetricValue, MetricsInfo, MutableMetric, RecordBuilder};

use crate::model::{Resource, TypeName};

/// The custom types of one collection, and the names that have been made for them.
pub(crate) struct TypeNames {
    types: Resource,
    first: OnceLock<Box<FieldNames>>,
}

/// The names that one field's metrics have. The list is short, and grows without a lock.
struct FieldNames {
    field: MetricsInfo,
    memory: MetricsInfo,
    vcores: MetricsInfo,
    millicores: MetricsInfo,
    custom: Vec<MetricsInfo>,
    next: OnceLock<Box<FieldNames>>,
}

/// Hadoop spells some resources in ways of their own.
#[derive(Clone, Copy)]
pub(crate) struct Spelling {
    vcores: &'static str,
    custom: &'static str,
}

impl Spelling {
    /// `<Name>MB`, `<Name>VCores`, `<Name>Millicores` and `<Name>Resource.<type>`.
    const USUAL: Self = Self { vcores: "VCores", custom: "Resource" };
    pub(crate) const GUARANTEED: Self = Self { custom: "Capacity", ..Self::USUAL };
    pub(crate) const BARE: Self = Self { custom: "", ..Self::USUAL };
    pub(crate) const CLUSTER: Self = Self { vcores: "VirtualCores", custom: "" };
}

/// Which custom types a metric shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ShownTypes {
    All,
    Written,
}

pub(crate) struct ResourceGauge<'a> {
    names: &'a TypeNames,
    resource: &'a Resource,
    spelling: Spelling,
    types: ShownTypes,
}

/// A counter that is written as a double once it passes 64 bits, so that its rate stays right.
pub(crate) struct WideCounter(pub(crate) u128);

/// The counter `<Name>.<type>` for each custom type. `total_of` gives `None` for one that was never written.
pub(crate) struct CustomCounters<'a, F> {
    names: &'a TypeNames,
    total_of: F,
    types: ShownTypes,
}

impl TypeNames {
    pub(crate) fn new(types: Resource) -> Self {
        Self { types, first: OnceLock::new() }
    }

    /// With `None`, every amount is 0.
    pub(crate) fn gauge<'a>(
        &'a self,
        resource: Option<&'a Resource>,
        types: ShownTypes,
    ) -> ResourceGauge<'a> {
        ResourceGauge {
            names: self,
            resource: resource.unwrap_or(&self.types),
            spelling: Spelling::USUAL,
            types,
        }
    }

    pub(crate) fn counters<F: Fn(&str) -> Option<u128>>(
        &self,
        types: ShownTypes,
        total_of: F,
    ) -> CustomCounters<'_, F> {
        CustomCounters { names: self, total_of, types }
    }

    fn of(&self, field: &MetricsInfo, spelling: Spelling) -> &FieldNames {
        let mut link = &self.first;
        loop {
            let names = link.get_or_init(|| self.make(field, spelling));
            // A derived field has one name for good, so its address tells it from the others.
            if std::ptr::eq(names.field.name(), field.name()) {
                return names;
            }
            link = &names.next;
        }
    }

    fn make(&self, field: &MetricsInfo, spelling: Spelling) -> Box<FieldNames> {
        let about = field.description().trim_end_matches('.');
        let custom = |name| {
            MetricsInfo::new(
                format!("{}{}.{name}", field.name(), spelling.custom),
                format!("{about} ({name})"),
            )
        };
        Box::new(FieldNames {
            field: field.clone(),
            memory: field.part(&["MB"], "memory in MB"),
            vcores: field.part(&[spelling.vcores], "virtual cores"),
            millicores: field.part(&["Millicores"], "thousandths of a core"),
            custom: self.type_names().map(custom).collect(),
            next: OnceLock::new(),
        })
    }

    fn type_names(&self) -> impl Iterator<Item = &TypeName> {
        self.types.entries().iter().map(|(name, _)| name)
    }
}

impl ResourceGauge<'_> {
    pub(crate) fn spelled(self, spelling: Spelling) -> Self {
        Self { spelling, ..self }
    }
}

impl MutableMetric for ResourceGauge<'_> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        let (names, vcores) = (self.names.of(info, self.spelling), self.resource.vcores());
        record.gauge(&names.memory, self.resource.memory_mb());
        record.value(
            &names.vcores,
            if info.is_int() { MetricValue::GaugeInt(vcores) } else { MetricValue::GaugeLong(vcores) },
        );
        // Hadoop has only whole cores, in which half a core is none.
        record.gauge(&names.millicores, self.resource.millicores());
        // Both lists are sorted, and every type that a resource has is among the collection's.
        let mut written = self.resource.entries().iter().peekable();
        for (name, info) in self.names.type_names().zip(&names.custom) {
            match written.next_if(|(own, _)| own == name) {
                Some((_, amount)) => _ = record.gauge(info, *amount),
                None if self.types == ShownTypes::All => _ = record.gauge(info, 0_i64),
                None => {}
            }
        }
    }
}

impl MutableMetric for WideCounter {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        let Self(total) = *self;
        record.value(
            info,
            total.try_into().map_or(MetricValue::CounterDouble(total as f64), MetricValue::CounterLong),
        );
    }
}

impl<F: Fn(&str) -> Option<u128>> MutableMetric for CustomCounters<'_, F> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        for (name, info) in self.names.type_names().zip(&self.names.of(info, Spelling::BARE).custom) {
            if let Some(total) = (self.total_of)(name).or((self.types == ShownTypes::All).then_some(0)) {
                WideCounter(total).snapshot(info, record, all);
            }
        }
    }
}
