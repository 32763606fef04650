//! The plain values that every other folder speaks in: resources, apps, nodes, paths, errors and time.

mod app;
mod containers;
mod custom_types;
mod error;
mod limit;
mod lock;
mod node;
pub(crate) mod path;
mod resource;
mod scheduler;
mod spare_room;
mod time;

pub(crate) use self::app::AppKey;
pub use self::app::{App, AppState, FinalState};
pub(crate) use self::containers::Sign;
pub use self::containers::{Containers, Locality};
pub(crate) use self::custom_types::TypeName;
pub use self::error::{Error, InUse};
pub use self::limit::Limit;
#[cfg(all(test, loom))]
pub(crate) use self::lock::model::{model, spawn};
pub(crate) use self::lock::{Mutex, MutexGuard};
pub use self::node::{Node, NodeState};
pub(crate) use self::path::{DEFAULT_PARTITION, MAX_DEPTH, MAX_NAME_BYTES, ROOT};
pub(crate) use self::resource::{
    BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, VCORES, built_in_type_like,
};
pub use self::resource::{GB, Resource};
pub(crate) use self::scheduler::{Latencies, LatencyCounts};
pub use self::scheduler::{Latency, Scheduler};
pub(crate) use self::spare_room::SpareRoom;
#[cfg(feature = "http")]
pub(crate) use self::time::millis_since_epoch;
pub(crate) use self::time::{Moment, SavedClock, TreeClock, is_real_date};
