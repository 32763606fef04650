//! A resource as text, and in serde's formats.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, Resource, VCORES};

impl Resource {
    /// Memory, then CPU, each in the coarsest unit that holds it exactly.
    fn built_in_amounts(&self) -> [(&'static str, i64); 2] {
        let is_whole = |amount: i64, unit: i64| amount % unit == 0 || amount == i64::MAX;
        let memory = if is_whole(self.bytes, BYTES_PER_MB) { MEMORY_MB } else { MEMORY_BYTES };
        let cpu = if is_whole(self.millicores, MILLICORES_PER_VCORE) { VCORES } else { MILLICORES };
        [memory, cpu].map(|name| (name, self.get(name)))
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fixed = [(MEMORY_BYTES, self.bytes), (MILLICORES, self.millicores)];
        formatter.debug_map().entries(fixed).entries(self.custom()).finish()
    }
}

/// Such as `2048 MB, 500 millicores, 1 yarn.io/gpu`. Nothing is rounded.
impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |(name, amount): (&str, i64)| {
            let unit = match name {
                MEMORY_MB => "MB",
                MEMORY_BYTES => "bytes",
                other => other,
            };
            if amount == i64::MAX { format!("unbounded {unit}") } else { format!("{amount} {unit}") }
        };
        let parts: Vec<String> =
            self.built_in_amounts().into_iter().chain(self.custom()).map(spell).collect();
        formatter.pad(&parts.join(", "))
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Collected, because some formats must know a map's length first.
        let amounts: Vec<(&str, i64)> = self.built_in_amounts().into_iter().chain(self.custom()).collect();
        serializer.collect_map(amounts)
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = BTreeMap::<String, i64>::deserialize(deserializer)?;
        for (coarse, fine) in [(MEMORY_MB, MEMORY_BYTES), (VCORES, MILLICORES)] {
            if amounts.contains_key(coarse) && amounts.contains_key(fine) {
                return Err(D::Error::custom(format_args!("give `{coarse}` or `{fine}`, not both")));
            }
        }
        Ok(amounts.iter().fold(Self::default(), |resource, (name, amount)| resource.with(name, *amount)))
    }
}
