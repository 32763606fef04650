//! How a log is written: the unit of its times, and its resource types.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::error::{Cause, excerpt};
use crate::model::{MEMORY_BYTES, MEMORY_MB, MILLICORES, Resource, VCORES, built_in_type_like};

/// Every source shows every custom type.
pub(crate) const MAX_TYPES: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct LogOptions {
    /// The custom resource types that it may use.
    pub(crate) types: Resource,
    pub(crate) time_unit: TimeUnit,
    pub(crate) ignores_unknown_fields: bool,
}

impl LogOptions {
    pub(super) fn check_types(&self, resource: &Resource) -> Result<(), Cause> {
        let Some((name, _)) = resource.entries().iter().find(|(name, _)| !self.types.has_type(name)) else {
            return Ok(());
        };
        let custom = self.types.entries().iter().map(|(name, _)| &**name);
        let known: Vec<&str> =
            [MEMORY_MB, VCORES, MEMORY_BYTES, MILLICORES].into_iter().chain(custom).collect();
        Err(near_built_in(name).unwrap_or_else(|| {
            format!(
                "`{}` is not declared in yarn.resource-types of the XML configuration; the known types are {}",
                excerpt(name),
                known.join(", ")
            )
        }))
    }
}

/// Why a type that was not declared cannot have this name, if it is nearly that of a built-in one.
pub(crate) fn near_built_in(name: &str) -> Option<Cause> {
    let built_in = built_in_type_like(name)?;
    let is_kubernetes = ["memory", "cpu"].iter().any(|known| name.eq_ignore_ascii_case(known));
    let fault = if is_kubernetes { "with a bare number has no known unit" } else { "is no resource type" };
    Some(format!(
        r#"`{}` {fault}; write `{built_in}`, or Kubernetes quantities in quotes, as in {{"memory":"2Gi","cpu":"2"}}"#,
        excerpt(name)
    ))
}

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// From 2001 to 2286. No two units put one number in here.
const LIKELY_SECONDS: Range<u128> = 1_000_000_000..10_000_000_000;

/// What a number in a log's `at` counts, since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Milliseconds => "milliseconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
        }
    }

    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Microseconds => "us",
            Self::Nanoseconds => "ns",
        }
    }

    /// Another unit, if only that makes a likely date of the number that this one read as `time`.
    pub(super) fn likelier_for(self, time: SystemTime) -> Option<Self> {
        let count = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos() / self.nanos();
        let mut units =
            [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds].into_iter();
        let likely = units.find(|unit| LIKELY_SECONDS.contains(&(count / (NANOS_PER_SECOND / unit.nanos()))));
        likely.filter(|&unit| unit != self)
    }

    pub(crate) fn nanos(self) -> u128 {
        self.of_whole(1).as_nanos()
    }

    pub(crate) fn of_whole(self, count: u64) -> Duration {
        match self {
            Self::Seconds => Duration::from_secs(count),
            Self::Milliseconds => Duration::from_millis(count),
            Self::Microseconds => Duration::from_micros(count),
            Self::Nanoseconds => Duration::from_nanos(count),
        }
    }
}
