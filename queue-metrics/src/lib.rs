//! YARN's `QueueMetrics` for schedulers written in Rust.
//!
//! A [`QueueTree`] keeps one ledger of apps and resources, rolled up through parent queues, users and partitions.
//! Hadoop's sources, the cluster REST documents and YuniKorn's series are all views of one [`Report`] of it.
//!
//! ```
//! use metrics2::MetricsSystem;
//! use queue_metrics::{App, FinalState, GB, QueueTree, Resource};
//!
//! let system = MetricsSystem::new("ResourceManager");
//! let tree = QueueTree::builder().register(&system)?;
//! let root = tree.queue("root")?;
//!
//! let app = tree.queue("root.batch")?.track(App::new("app_1", "alice"));
//! let mut request = app.request(5, &Resource::new(2 * GB, 1));
//! let containers = request.allocate(3);
//! assert_eq!((root.allocated_mb(), root.pending_mb()), (6 * GB, 4 * GB));
//!
//! drop(containers);
//! app.finish(FinalState::Completed);
//! assert_eq!((root.allocated_mb(), root.pending_mb()), (0, 0));
//! # Ok::<(), queue_metrics::Error>(())
//! ```
//!
//! The handles of [`TrackedApp`] give back what they hold, so figures cannot drift. [`QueueMetrics`] also has
//! Hadoop's plain calls, and [`QueueTree::audit`] finds a figure that they have taken below zero.

mod api;
mod definitions;
pub mod events;
mod figures;
#[cfg(feature = "http")]
pub mod http;
mod ledger;
mod log;
mod model;
mod report;
mod tables;
mod views;

pub use api::{
    Allocation, AppPartition, CSQueueMetrics, FSQueueMetrics, HaState, Partition, QueueMetrics, QueueTree,
    QueueTreeBuilder, QueueUser, RMInfo, Request, Reservation, TrackedApp, TrackedNode, TreeSnapshot,
    UserPartition,
};
pub use definitions::{DefinitionError, QueueDefinitions};
pub use figures::{ResourceSeconds, UsageKey, UsageQuery};
pub use ledger::ClusterMetrics;
pub use model::{
    App, AppState, Containers, Error, FinalState, GB, InUse, Latency, Limit, Locality, Node, NodeState,
    Resource, Scheduler,
};
pub use report::{Query, Report};
pub use tables::{AppInfo, NodeInfo};
#[cfg(feature = "csv")]
pub use views::UsageColumn;
pub use views::{
    ClusterMetricsInfo, Finding, QueueOverview, QueueUsage, ResourceInfo, ResourceInformation, UsageTable,
    UserMetricsInfo, YuniKornEncoder,
};
