//! Handles that keep the books, and the tables of apps and nodes that they keep beside them.
//!
//! A handle goes through its app's `Account` to make an `Entry`, which changes the app's record, its queue's book and
//! its node's record in one step.

mod account;
mod app;
mod app_info;
mod app_record;
mod app_table;
mod claim;
mod entry;
mod frozen;
mod holdings;
#[cfg(all(test, loom))]
mod loom_tests;
mod node;
mod node_info;
mod node_record;
mod node_table;
mod request;
mod serial;
mod tables;

pub(crate) use self::account::{Site, past};
pub use self::app::{AppPartition, TrackedApp};
pub use self::app_info::AppInfo;
pub(crate) use self::app_table::REMEMBERED_APPS;
pub use self::holdings::{Allocation, Reservation};
pub use self::node::TrackedNode;
pub use self::node_info::NodeInfo;
pub(crate) use self::node_record::NodeRecord;
pub use self::request::Request;
pub(crate) use self::tables::Tables;
