//! Amounts by resource type, in the whole megabytes and cores that YARN counts in.

use std::collections::BTreeSet;
use std::sync::Arc;

use metrics2::config::{ConfigError, Configuration};

use crate::model::{Limit, MAX_NAME_BYTES, MEMORY_BYTES, MEMORY_MB, MILLICORES, Resource, VCORES};

const MAX_CUSTOM_TYPES: usize = 256;

/// A division takes time and memory for each, and a short file can name many queues, labels and types.
const MAX_AMOUNTS: usize = 4_000_000;

/// The custom types that a file names.
#[derive(Clone, Debug, Default)]
pub(super) struct CustomTypes(BTreeSet<Arc<str>>);

impl CustomTypes {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// Hadoop's name for the type that is written so.
    pub(super) fn note(&mut self, written: &str) -> Result<Arc<str>, String> {
        match written.to_ascii_lowercase().as_str() {
            "memory" | MEMORY_MB => return Ok(MEMORY_MB.into()),
            VCORES => return Ok(VCORES.into()),
            MEMORY_BYTES | MILLICORES => {
                return Err(format!("write `{MEMORY_MB}` or `{VCORES}`, not `{written}`"));
            }
            _ => {}
        }
        if !(1..=MAX_NAME_BYTES).contains(&written.len()) {
            return Err(format!("the name of a resource type must have 1 to {MAX_NAME_BYTES} bytes"));
        }
        if self.0.len() == MAX_CUSTOM_TYPES && !self.0.contains(written) {
            return Err(format!("there are more than {MAX_CUSTOM_TYPES} custom resource types"));
        }
        let name = self.0.get(written).cloned().unwrap_or_else(|| written.into());
        self.0.insert(Arc::clone(&name));
        Ok(name)
    }

    /// Refuses a file that would be too costly to divide a cluster by. Memory, cores and the `declared` types count
    /// too, since nodes may bring them.
    pub(super) fn check_amounts(
        &self,
        queues: usize,
        partitions: usize,
        declared: &[String],
    ) -> Result<(), String> {
        let types =
            self.names().chain(declared.iter().map(String::as_str)).collect::<BTreeSet<_>>().len() + 2;
        if queues.saturating_mul(partitions).saturating_mul(types) > MAX_AMOUNTS {
            return Err(format!(
                "queues times partitions times resource types ({queues}, {partitions} and {types}) \
                 come to more than {MAX_AMOUNTS} amounts"
            ));
        }
        Ok(())
    }
}

/// The custom types that `resource-types.xml` or `yarn-site.xml` lists.
pub(super) fn declared_types(configuration: &Configuration) -> Result<Vec<String>, ConfigError> {
    let names = configuration.get_list("yarn.resource-types")?.into_iter().flatten();
    Ok(names.filter(|name| !["", MEMORY_MB, VCORES].contains(&name.as_str())).collect())
}

/// The types of one calculation. Its lists of amounts are in this order.
pub(super) struct TypeOrder(Vec<Arc<str>>);

impl TypeOrder {
    pub(super) const MEMORY: usize = 0;

    pub(super) fn new(named: &CustomTypes, size: &Resource) -> Self {
        let mut custom = named.0.clone();
        custom.extend(size.entries().iter().map(|(name, _)| Arc::from(&**name)));
        Self([MEMORY_MB.into(), VCORES.into()].into_iter().chain(custom).collect())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// An amount below zero counts as none.
    pub(super) fn amounts(&self, resource: &Resource) -> Vec<i64> {
        self.names().map(|name| resource.get_exact_name(name).max(0)).collect()
    }

    pub(super) fn resource(&self, amounts: impl IntoIterator<Item = i64>) -> Resource {
        let held = self.names().zip(amounts).filter(|&(_, amount)| amount != 0);
        held.fold(Resource::default(), |resource, (name, amount)| resource.with_exact_name(name, amount))
    }

    pub(super) fn limit(&self, bounds: impl IntoIterator<Item = Option<i64>>) -> Limit {
        Limit::of(self.names().zip(bounds).filter_map(|(name, bound)| Some((name, bound?))))
    }
}

/// Rounded down.
pub(super) fn percent_of(amount: i64, percent: f64) -> i64 {
    if percent == 100.0 { amount } else { (amount as f64 * percent / 100.0) as i64 }
}

/// A finite number, as YARN's 32 bits can hold it.
pub(super) fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|&number: &f64| (number as f32).is_finite())
}
