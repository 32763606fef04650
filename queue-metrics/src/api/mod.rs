//! What a scheduler calls: the tree, its queues, and the handles that give back what they hold.

mod app;
mod builder;
mod containers;
#[cfg(all(test, loom))]
mod loom_tests;
mod node;
mod queue;
mod rm_info;
mod sources;
mod tree;

pub use self::app::{AppPartition, TrackedApp};
pub use self::builder::QueueTreeBuilder;
pub use self::containers::{Allocation, Request, Reservation};
pub(crate) use self::containers::{Batches, Resizes};
pub use self::node::TrackedNode;
pub(crate) use self::queue::AppStep;
pub use self::queue::{CSQueueMetrics, FSQueueMetrics, Partition, QueueMetrics, QueueUser, UserPartition};
pub use self::rm_info::{HaState, RMInfo};
#[cfg(feature = "http")]
pub(crate) use self::tree::WeakTree;
pub use self::tree::{QueueTree, TreeSnapshot};
