//! YARN's `QueueMetrics` for schedulers written in Rust.
//!
//! A [`QueueTree`] keeps one ledger of apps and resources, rolled up through parent queues, users and partitions.
//! Hadoop's sources, the cluster REST documents and YuniKorn's series are all views of it.
//!
//! ```
//! use metrics2::MetricsSystem;
//! use queue_metrics::{App, FinalState, GB, QueueTree, Resource};
//!
//! let system = MetricsSystem::new("ResourceManager");
//! let tree = QueueTree::builder().user_metrics(true).register(&system)?;
//! let root = tree.queue("root")?;
//!
//! let mut app = tree.queue("root.batch")?.track(App::new("app_1", "alice"));
//! app.run_attempt();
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

mod app;
mod cluster;
mod containers;
mod definitions;
mod error;
pub mod events;
mod figures;
#[cfg(feature = "http")]
pub mod http;
mod latency;
mod ledger;
mod node;
mod path;
mod queue;
mod resource;
mod resource_metric;
mod resource_types;
mod rm_info;
mod short_name;
mod spare_room;
mod sync;
mod timeline;
mod tracking;
mod tree;
mod views;

pub use app::{App, AppState, FinalState};
pub use cluster::ClusterMetrics;
pub use containers::{Containers, Locality};
pub use definitions::{DefinitionError, QueueDefinitions};
pub use error::{Error, InUse};
pub use figures::ResourceSeconds;
pub use latency::Latency;
pub use node::{Node, NodeState};
pub use queue::{CSQueueMetrics, FSQueueMetrics, Partition, QueueMetrics, QueueUser, UserPartition};
pub use resource::{GB, Resource};
pub use rm_info::{HaState, RMInfo};
pub use tracking::{
    Allocation, AppInfo, AppPartition, NodeInfo, Request, Reservation, TrackedApp, TrackedNode,
};
pub use tree::{QueueTree, QueueTreeBuilder, Scheduler, TreeSnapshot};
pub use views::{
    ClusterMetricsInfo, Finding, QueueOverview, QueueUsage, ResourceInfo, ResourceInformation,
    UserMetricsInfo, YuniKornEncoder,
};
