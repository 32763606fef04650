//! The settings that decide what a line does. They are stored, because a journal must be read again by the same ones.

use std::collections::BTreeMap;
use std::time::Duration;

use metrics2::MetricsSystem;
use metrics2::config::{ConfigError, Configuration};
use queue_metrics::events::{Replay, TimeUnit};
use queue_metrics::{Error, QueueTree, QueueTreeBuilder};
use serde::{Deserialize, Serialize};

/// Those that [`QueueTreeBuilder::configure`] reads.
const KEYS: [&str; 4] = [
    super::conf::SCHEDULER_CLASS,
    "yarn.scheduler.capacity.user-metrics.enable",
    "yarn.resource-types",
    "yarn.resourcemanager.metrics.runtime.buckets",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// `None` without `--conf`.
    pub(super) conf: Option<BTreeMap<String, String>>,
    pub(super) max_users: Option<usize>,
    pub(super) user_expiry: Option<Duration>,
    pub(super) time_unit: Option<TimeUnit>,
    pub(super) ignores_unknown_fields: bool,
}

impl Rules {
    /// What a tree takes from `configuration` as it is made, and cannot change later.
    pub(super) fn values_in(configuration: &Configuration) -> Result<BTreeMap<String, String>, ConfigError> {
        let value =
            |key: &str| configuration.get(key).map(|value| Some((key.to_owned(), value?))).transpose();
        KEYS.into_iter().filter_map(value).collect()
    }

    /// The tree that `--conf` gave, but for its queues.
    pub(crate) fn tree(&self) -> Result<QueueTreeBuilder, ConfigError> {
        let Some(values) = &self.conf else { return Ok(QueueTree::builder().user_metrics(true)) };
        let mut configuration = Configuration::new();
        values.iter().for_each(|(key, value)| configuration.set(key, value));
        QueueTree::builder().configure(&configuration)
    }

    pub(crate) fn register(&self, tree: QueueTreeBuilder, system: &MetricsSystem) -> Result<Replay, Error> {
        let tree = self.max_users.into_iter().fold(tree, QueueTreeBuilder::max_users);
        let tree = self.user_expiry.into_iter().fold(tree, QueueTreeBuilder::user_expiry);
        let replay = self.time_unit.into_iter().fold(Replay::new(tree, system)?, Replay::with_time_unit);
        Ok(if self.ignores_unknown_fields { replay.ignoring_unknown_fields() } else { replay })
    }
}
