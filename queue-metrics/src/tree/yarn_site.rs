//! A tree's settings, from Hadoop's XML configuration.

use std::time::Duration;

use metrics2::config::{ConfigError, Configuration};

use crate::path::MAX_NAME_BYTES;
use crate::resource::built_in_type_like;
use crate::{QueueTreeBuilder, Scheduler};

pub(super) const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";
const USER_METRICS: &str = "yarn.scheduler.capacity.user-metrics.enable";
const RESOURCE_TYPES: &str = "yarn.resource-types";
const BUCKETS: &str = "yarn.resourcemanager.metrics.runtime.buckets";

/// Every source shows every resource type and every bucket.
const MAX_LIST_ITEMS: usize = 256;

impl QueueTreeBuilder {
    /// Takes the settings that `yarn-site.xml` and `resource-types.xml` hold.
    ///
    /// | key | sets |
    /// |---|---|
    /// | `yarn.resourcemanager.scheduler.class` | the scheduler; if unset, the capacity scheduler, as in Hadoop |
    /// | `yarn.scheduler.capacity.user-metrics.enable` | user metrics, under any scheduler |
    /// | `yarn.resource-types` | custom resource types |
    /// | `yarn.resourcemanager.metrics.runtime.buckets` | running-time buckets, in minutes |
    ///
    /// # Errors
    ///
    /// If one of those keys has a value that cannot be used.
    pub fn configure(self, configuration: &Configuration) -> Result<Self, ConfigError> {
        let mut builder =
            self.scheduler(scheduler(configuration)?).resource_types(resource_types(configuration)?);
        if let Some(enabled) = configuration.get_bool(USER_METRICS)? {
            builder = builder.user_metrics(enabled);
        }
        let buckets = buckets(configuration)?;
        Ok(if buckets.is_empty() { builder } else { builder.running_buckets(buckets) })
    }
}

fn scheduler(configuration: &Configuration) -> Result<Scheduler, ConfigError> {
    let Some(class) = configuration.get(SCHEDULER_CLASS)? else {
        return Ok(Scheduler::Capacity);
    };
    let spelled = class.trim().to_ascii_lowercase();
    [
        ("fairscheduler", Scheduler::Fair),
        ("capacityscheduler", Scheduler::Capacity),
        ("fifoscheduler", Scheduler::Fifo),
    ]
    .into_iter()
    .find_map(|(ending, scheduler)| spelled.ends_with(ending).then_some(scheduler))
    .ok_or_else(|| {
        let cause = format!("{class:?} does not end in FairScheduler, CapacityScheduler or FifoScheduler");
        configuration.invalid(SCHEDULER_CLASS, cause)
    })
}

fn resource_types(configuration: &Configuration) -> Result<Vec<String>, ConfigError> {
    let names = list(configuration, RESOURCE_TYPES)?;
    if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(
            configuration.invalid(RESOURCE_TYPES, format!("a name is longer than {MAX_NAME_BYTES} bytes"))
        );
    }
    for name in &names {
        if let Some(built_in) = built_in_type_like(name) {
            let cause = format!(
                "`{name}` becomes a custom type, whose amounts do not count as `{built_in}`; \
                 unless that is meant, leave it out here and write `{built_in}` in resources"
            );
            log::warn!("{}", configuration.invalid(RESOURCE_TYPES, cause));
        }
    }
    Ok(names)
}

fn buckets(configuration: &Configuration) -> Result<Vec<Duration>, ConfigError> {
    let start = |minutes: &String| match minutes.parse::<u32>() {
        Ok(minutes) if minutes > 0 => Ok(Duration::from_secs(60) * minutes),
        _ => {
            Err(configuration.invalid(BUCKETS, format!("expected whole minutes above 0, found {minutes:?}")))
        }
    };
    list(configuration, BUCKETS)?.iter().map(start).collect()
}

fn list(configuration: &Configuration, key: &str) -> Result<Vec<String>, ConfigError> {
    let mut items = configuration.get_list(key)?.unwrap_or_default();
    items.retain(|item| !item.is_empty());
    if items.len() > MAX_LIST_ITEMS {
        return Err(configuration.invalid(key, format!("more than {MAX_LIST_ITEMS} items")));
    }
    Ok(items)
}
