//! YARN's two queue files, and what they come to in a cluster of a given size.
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the REST API shows states and weights"))]

mod amounts;
mod calculator;
pub(crate) mod capacity;
mod error;
pub(crate) mod fair;
mod on_demand;
mod outline;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use metrics2::config::{Configuration, XmlFile};

pub(crate) use self::calculator::Calculator;
use self::capacity::CapacityQueues;
pub use self::error::DefinitionError;
use self::fair::FairQueues;
pub(crate) use self::on_demand::{Sizes, TreeDefinitions};
pub(crate) use self::outline::Outline;
use crate::model::Scheduler;

/// The queues that `capacity-scheduler.xml` or `fair-scheduler.xml` defines, with their guarantees and limits. A cheap
/// clone. A tree takes them with [`QueueTreeBuilder::definitions`](crate::QueueTreeBuilder::definitions).
///
/// ```
/// use metrics2::config::Configuration;
/// use queue_metrics::QueueDefinitions;
///
/// let mut configuration = Configuration::new();
/// configuration.set("yarn.scheduler.capacity.root.queues", "etl, adhoc");
/// configuration.set("yarn.scheduler.capacity.root.etl.capacity", "70");
/// let error = QueueDefinitions::from_capacity_configuration(&configuration).unwrap_err();
/// assert_eq!(error.key(), Some("yarn.scheduler.capacity.root.queues"));
///
/// configuration.set("yarn.scheduler.capacity.root.adhoc.capacity", "30");
/// assert!(QueueDefinitions::from_capacity_configuration(&configuration).is_ok());
/// ```
#[derive(Clone)]
pub struct QueueDefinitions(Arc<Queues>);

#[derive(Debug)]
pub(crate) enum Queues {
    Capacity(CapacityQueues),
    Fair(FairQueues),
}

impl QueueDefinitions {
    /// Reads the keys that start with `yarn.scheduler.capacity.`, as `capacity-scheduler.xml` has them.
    ///
    /// # Errors
    ///
    /// If YARN would reject the queues, if there are none, or if they pass a limit on size or depth.
    pub fn from_capacity_configuration(configuration: &Configuration) -> Result<Self, DefinitionError> {
        Ok(Self(Arc::new(Queues::Capacity(CapacityQueues::read(configuration)?))))
    }

    /// Reads `fair-scheduler.xml`. It may name the custom types that `yarn.resource-types` lists in `configuration`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, if YARN would reject it, or if it passes a limit on size or depth.
    pub fn from_fair_file(
        path: impl AsRef<Path>,
        configuration: &Configuration,
    ) -> Result<Self, DefinitionError> {
        Self::from_fair_xml(&XmlFile::read(path)?, configuration)
    }

    /// As [`from_fair_file`](Self::from_fair_file), for a file that has been read already.
    ///
    /// # Errors
    ///
    /// If YARN would reject it, or if it passes a limit on size or depth.
    pub fn from_fair_xml(file: &XmlFile, configuration: &Configuration) -> Result<Self, DefinitionError> {
        Ok(Self(Arc::new(Queues::Fair(FairQueues::read(file, configuration)?))))
    }

    /// Whether the file lists the queue at `path`, or lets it be made on demand. Any other has no guarantee from it.
    pub fn has_queue(&self, path: &str) -> bool {
        self.outline().nearest_above(path).is_some_and(|(listed, levels)| match self.queues() {
            _ if levels == 0 => true,
            Queues::Capacity(queues) => levels <= queues.levels_on_demand(listed),
            Queues::Fair(queues) => queues.makes_children(listed),
        })
    }

    /// Whether one is a clone of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn queues(&self) -> &Queues {
        &self.0
    }

    pub(crate) fn scheduler(&self) -> Scheduler {
        match self.queues() {
            Queues::Capacity(_) => Scheduler::Capacity,
            Queues::Fair(_) => Scheduler::Fair,
        }
    }

    /// The custom resource types that the file names.
    pub(crate) fn types(&self) -> impl Iterator<Item = &str> {
        match self.queues() {
            Queues::Capacity(queues) => queues.types.names(),
            Queues::Fair(queues) => queues.types.names(),
        }
    }

    pub(crate) fn outline(&self) -> &Outline {
        match self.queues() {
            Queues::Capacity(queues) => &queues.outline,
            Queues::Fair(queues) => &queues.outline,
        }
    }
}

/// Short, since a tree's own `Debug` includes it.
impl fmt::Debug for QueueDefinitions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("QueueDefinitions");
        fields.field("scheduler", &self.scheduler()).field("queues", &self.outline().len()).finish()
    }
}
