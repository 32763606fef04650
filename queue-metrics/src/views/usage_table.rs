//! The usage report as columns, for the command and the status page alike.

use std::collections::BTreeSet;
use std::time::Duration;

use super::usage::QueueUsage;
use crate::model::{GB, MEMORY_MB, VCORES};

/// The rows of a [usage report](crate::QueueTree::usage), with the same columns in each.
///
/// ```
/// use queue_metrics::{Containers, GB, QueueTree, Resource, UsageTable};
///
/// let clock = metrics2::ManualClock::new();
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::with_clock("Test", clock.clone()))?;
/// tree.queue("root")?.allocate_resources("ann", &Containers::each(1, Resource::new(8 * GB, 2).with("gpu", 1)));
/// clock.advance(std::time::Duration::from_secs(1800));
///
/// let rows = tree.usage();
/// let table = UsageTable::new(&rows);
/// assert!(table.custom_types().eq(["gpu"]) && table.hours(&rows[0]).eq([4.0, 1.0, 0.5]));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct UsageTable<'a> {
    rows: &'a [QueueUsage],
    types: BTreeSet<&'a str>,
}

impl<'a> UsageTable<'a> {
    /// It has a column for each type that is in any of the `rows`.
    pub fn new(rows: &'a [QueueUsage]) -> Self {
        let types = rows.iter().flat_map(|row| row.resource_seconds.custom()).map(|(name, _)| name);
        Self { rows, types: types.collect() }
    }

    /// Its rows.
    pub fn rows(&self) -> &'a [QueueUsage] {
        self.rows
    }

    /// The custom resource types, by name.
    pub fn custom_types(&self) -> impl Iterator<Item = &'a str> {
        self.types.iter().copied()
    }

    /// A row's GB-hours, its vcore-hours, and its hours of each custom type.
    pub fn hours(&self, row: &QueueUsage) -> impl Iterator<Item = f64> {
        let used = &row.resource_seconds;
        let built_in = [used.hours(MEMORY_MB) / GB as f64, used.hours(VCORES)];
        built_in.into_iter().chain(self.custom_types().map(|name| used.hours(name)))
    }

    /// A row's mean wait of an app, and that of a container.
    pub fn waits(&self, row: &QueueUsage) -> [Option<Duration>; 2] {
        [row.mean_app_wait, row.mean_container_wait]
    }
}
