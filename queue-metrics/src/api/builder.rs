//! A tree's settings, from calls or from Hadoop's XML configuration.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use metrics2::config::{ConfigError, Configuration};
use metrics2::{Clock, MetricsSystem};
use parking_lot::Mutex;

use super::sources::{SOURCE_KINDS, Sources};
use super::tree::{QueueTree, Registered};
use crate::definitions::QueueDefinitions;
use crate::definitions::capacity::flag;
use crate::ledger::{Ledger, Options};
use crate::model::{Error, MAX_NAME_BYTES, Resource, Scheduler, built_in_type_like};
use crate::report::Reporter;

/// From a tenth of a second to a week.
const WAIT_SECONDS: [f64; 15] = [
    0.1, 1.0, 5.0, 15.0, 30.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 10_800.0, 28_800.0, 86_400.0, 259_200.0,
    604_800.0,
];

/// The settings of a [`QueueTree`].
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueTreeBuilder {
    scheduler: Option<Scheduler>,
    definitions: Option<QueueDefinitions>,
    user_metrics: Option<bool>,
    lean: bool,
    timing: bool,
    max_users: usize,
    user_expiry: Option<Duration>,
    bucket_minutes: BTreeSet<u32>,
    wait_bounds: BTreeSet<Duration>,
    types: Resource,
    has_listed_types: bool,
    clock: Option<Arc<dyn Clock>>,
}

impl Default for QueueTreeBuilder {
    fn default() -> Self {
        Self {
            scheduler: None,
            definitions: None,
            user_metrics: None,
            lean: false,
            timing: true,
            max_users: 10_000,
            user_expiry: None,
            bucket_minutes: [60, 300, 1440].into(),
            wait_bounds: WAIT_SECONDS.map(Duration::from_secs_f64).into(),
            types: Resource::default(),
            has_listed_types: false,
            clock: None,
        }
    }
}

impl QueueTreeBuilder {
    /// Sets the scheduler. The default is that of the [`definitions`](Self::definitions), or else [`Scheduler::Fifo`].
    pub fn scheduler(self, scheduler: Scheduler) -> Self {
        Self { scheduler: Some(scheduler), ..self }
    }

    /// Makes the queues of a queue file. Their guarantees, limits, shares and ratios follow the cluster's size: that
    /// of the tracked nodes, or else a capability that was set. A figure that the scheduler sets wins.
    ///
    /// As in Hadoop, the scheduler decides which file counts. If another one was chosen, the definitions are ignored
    /// with a warning.
    pub fn definitions(self, definitions: QueueDefinitions) -> Self {
        Self { definitions: Some(definitions), ..self }
    }

    /// Whether each user's figures are published, as sources of their own. As in Hadoop, they are by default only under
    /// the fair scheduler. Getters, reports and the status page have them either way.
    pub fn user_metrics(self, enabled: bool) -> Self {
        Self { user_metrics: Some(enabled), ..self }
    }

    /// Whether Hadoop's sources leave out the series that say nothing new. By default they do not.
    ///
    /// A lean tree has no sources for the default partition, which copy the plain ones. It lists a user only at a top
    /// queue and at the queues that they wrote to, and only with the figures that were written for them. The
    /// queues' own series all stay, and so does any series for as long as its source does.
    pub fn lean(self, enabled: bool) -> Self {
        Self { lean: enabled, ..self }
    }

    /// Whether the tree keeps the figures that need a clock: resource-seconds, waits, the age of the oldest request
    /// and `Starved`. Waits need [handles](crate::TrackedApp), which then also feed Hadoop's delays.
    ///
    /// It does by default. Without them a write need not read the clock.
    pub fn timing(self, enabled: bool) -> Self {
        Self { timing: enabled, ..self }
    }

    /// Sets how many users are kept apart; the default is 10,000. Any more count as one user, [`metrics2::OVERFLOW`].
    pub fn max_users(self, max_users: usize) -> Self {
        Self { max_users, ..self }
    }

    /// Drops a user's figures in a queue where they have held nothing for `idle` since their last write, and the user
    /// with their last queue. What they counted stays in the queues above that still have them. By default users stay.
    pub fn user_expiry(self, idle: Duration) -> Self {
        Self { user_expiry: Some(idle), ..self }
    }

    /// Sets where the `running_*` buckets after `running_0` begin, in any order. The default is 1, 5 and 24 hours.
    ///
    /// The buckets are named in minutes, so each time is rounded down to a whole minute.
    pub fn running_buckets(self, starts: impl IntoIterator<Item = Duration>) -> Self {
        let minutes = starts.into_iter().map(|start| u32::try_from(start.as_secs() / 60).unwrap_or(u32::MAX));
        Self { bucket_minutes: minutes.filter(|&minutes| minutes > 0).collect(), ..self }
    }

    /// Sets where the buckets of `AppWaitSeconds` and `ContainerWaitSeconds` end, in any order. The default is 15
    /// bounds from a tenth of a second to a week.
    ///
    /// Waits are measured in milliseconds, so each bound is rounded down to a whole one.
    pub fn wait_buckets(self, bounds: impl IntoIterator<Item = Duration>) -> Self {
        // Past 2^52 milliseconds, two bounds could be published as one number of seconds.
        let whole = |bound: Duration| Duration::from_millis(bound.as_millis().min(1 << 52) as u64);
        Self { wait_bounds: bounds.into_iter().map(whole).collect(), ..self }
    }

    /// Declares custom resource types, so that they show as 0 from the start. Any other shows from its first use.
    pub fn resource_types<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self {
            types: names.into_iter().fold(self.types, |types, name| types.with_exact_name(name.as_ref(), 0)),
            ..self
        }
    }

    /// Gives the tree a clock other than the system's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Makes the tree, and registers its sources with `system`.
    ///
    /// # Errors
    ///
    /// If `system` already has a tree, or a source with one of its names.
    pub fn register(self, system: &MetricsSystem) -> Result<QueueTree, Error> {
        let defined_for = self.definitions.as_ref().map(QueueDefinitions::scheduler);
        let scheduler = self.scheduler.or(defined_for).unwrap_or_default();
        if let Some(other) = defined_for.filter(|&other| other != scheduler) {
            let (chosen, other) = (scheduler.name(), other.name());
            log::warn!(
                "the queue definitions are ignored under the {chosen}Scheduler; \
                 to use them, set {SCHEDULER_CLASS} to {other}Scheduler"
            );
        }
        let options = Options {
            lean: self.lean,
            timing: self.timing,
            has_listed_types: self.has_listed_types,
            scheduler,
            knows_scheduler: self.scheduler.or(defined_for).is_some(),
            definitions: self.definitions.filter(|_| defined_for == Some(scheduler)),
            user_metrics: self.user_metrics.unwrap_or(scheduler == Scheduler::Fair),
            max_users: self.max_users,
            user_expiry: self.user_expiry,
            bucket_minutes: self.bucket_minutes.into_iter().collect(),
            wait_millis: self.wait_bounds.iter().map(|bound| bound.as_millis() as u64).collect(),
        };
        let ledger = Ledger::new(options, self.clock.unwrap_or_else(|| system.clock()));
        ledger.types.declare(&self.types);
        if let Some(definitions) = &ledger.options.definitions {
            ledger.define(definitions.clone())?;
        }
        let sources = Arc::new(Sources::new(Reporter::new(Arc::clone(&ledger), system.clock().now())));
        let registration = system.register_group(&SOURCE_KINDS, Arc::clone(&sources) as _)?;
        Ok(QueueTree(Arc::new(Registered { ledger, sources, registration: Mutex::new(Some(registration)) })))
    }
}

const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";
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
    /// | `yarn.scheduler.capacity.user-metrics.enable` | whether users have sources, under any scheduler |
    /// | `yarn.resource-types` | custom resource types; an event log may then use no others |
    /// | `yarn.resourcemanager.metrics.runtime.buckets` | running-time buckets, in minutes |
    ///
    /// # Errors
    ///
    /// If one of those keys has a value that cannot be used.
    pub fn configure(self, configuration: &Configuration) -> Result<Self, ConfigError> {
        let (scheduler, types) = (scheduler(configuration)?, resource_types(configuration)?);
        let has_listed_types = self.has_listed_types || !types.is_empty();
        let mut builder = Self { has_listed_types, ..self.scheduler(scheduler).resource_types(types) };
        if configuration.get(USER_METRICS)?.is_some() {
            builder = builder.user_metrics(flag(configuration, USER_METRICS, false)?);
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
        if let Some(built_in) = built_in_type_like(name).filter(|built_in| built_in != name) {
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
