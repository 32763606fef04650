//! What a replay knows about its log as a text: the unit of its times, and its resource types.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::{Cause, excerpt};
use crate::model::{
    MAX_NAME_BYTES, MEMORY_BYTES, MEMORY_MB, MILLICORES, Resource, VCORES, built_in_type_like,
};

/// Every source shows every custom type.
pub(crate) const MAX_TYPES: usize = 256;

const BUILT_IN_NAMES: [&str; 4] = [MEMORY_MB, VCORES, MEMORY_BYTES, MILLICORES];

#[derive(Debug, Default)]
pub(crate) struct LogOptions {
    /// The custom resource types that were declared or have been used.
    pub(crate) types: Resource,
    /// Whether `yarn.resource-types` lists all that may be used.
    has_listed_types: bool,
    pub(crate) unit: UnitRule,
    pub(crate) ignores_unknown_fields: bool,
}

/// How the unit of a number in `at` is found.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) enum UnitRule {
    /// There has been no number but 0.
    #[default]
    Unknown,
    /// The first was a date in this unit. Another producer's may be one in another.
    Dates(TimeUnit),
    /// It was given, or the first number was a date in none.
    Fixed(TimeUnit),
}

impl LogOptions {
    pub(super) fn new(types: Resource, has_listed_types: bool) -> Self {
        Self { types, has_listed_types, ..Self::default() }
    }

    pub(super) fn set_time_unit(&mut self, unit: TimeUnit) {
        self.unit = UnitRule::Fixed(unit);
    }

    /// If the resource has a type that is new, `widened` gets all the types with that one.
    pub(super) fn check_types(
        &self,
        resource: &Resource,
        widened: &mut Option<Resource>,
    ) -> Result<(), Cause> {
        for (name, _) in resource.entries() {
            let types = widened.as_ref().unwrap_or(&self.types);
            if types.entries().iter().any(|(known, _)| known == name) {
                continue;
            }
            if let Some(cause) = near_built_in(name) {
                return Err(cause);
            } else if self.has_listed_types {
                let known: Vec<&str> =
                    BUILT_IN_NAMES.into_iter().chain(types.entries().iter().map(|(it, _)| &**it)).collect();
                return Err(format!(
                    "`{}` is not declared in yarn.resource-types of the XML configuration; the known types are {}",
                    excerpt(name),
                    known.join(", ")
                ));
            } else if name.is_empty() || name.len() > MAX_NAME_BYTES {
                return Err(format!("the name of a resource type has 1 to {MAX_NAME_BYTES} bytes"));
            } else if name.trim() != &**name {
                return Err(format!("the resource type {:?} starts or ends with a space", excerpt(name)));
            } else if types.entries().len() >= MAX_TYPES {
                return Err(format!("a log may use at most {MAX_TYPES} custom resource types"));
            }
            widened.get_or_insert_with(|| self.types.clone()).set_custom(name, 0);
        }
        Ok(())
    }
}

/// Why a type that was not declared cannot have this name, if it is nearly that of a built-in one.
pub(crate) fn near_built_in(name: &str) -> Option<Cause> {
    let spelled: String =
        name.chars().filter(char::is_ascii_alphanumeric).take(32).collect::<String>().to_ascii_lowercase();
    let is_typo = |known: &&str| strsim::osa_distance(&spelled, &known.replace('-', "")) <= 1;
    let built_in = built_in_type_like(name).or_else(|| BUILT_IN_NAMES.into_iter().find(is_typo))?;
    let is_kubernetes = ["memory", "cpu"].iter().any(|known| name.eq_ignore_ascii_case(known));
    let fault = if is_kubernetes { "with a bare number has no known unit" } else { "is no resource type" };
    Some(format!(
        r#"`{}` {fault}; write `{built_in}`, or Kubernetes quantities in quotes, as in {{"memory":"2Gi","cpu":"2"}}"#,
        excerpt(name)
    ))
}

/// What a number in a log's `at` counts, since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TimeUnit {
    /// As Python's `time.time()` gives.
    Seconds,
    /// As Java's `System.currentTimeMillis()` gives.
    #[default]
    Milliseconds,
    /// As Go's `UnixMicro()` gives.
    Microseconds,
    /// As Go's `UnixNano()` gives.
    Nanoseconds,
}

impl TimeUnit {
    pub(crate) const ALL: [Self; 4] =
        [Self::Milliseconds, Self::Seconds, Self::Microseconds, Self::Nanoseconds];

    pub(crate) fn of_whole(self, count: u64) -> Duration {
        match self {
            Self::Seconds => Duration::from_secs(count),
            Self::Milliseconds => Duration::from_millis(count),
            Self::Microseconds => Duration::from_micros(count),
            Self::Nanoseconds => Duration::from_nanos(count),
        }
    }
}

/// Resources that have been read, by their JSON. A cluster has few sizes of container, and reading one is a third of
/// a line's cost.
pub(crate) type KnownSizes = foldhash::HashMap<Box<str>, Resource>;
