//! Feeds a queue tree with events: from an event log in JSON Lines, or from a program.
//!
//! ```
//! use metrics2::{ManualClock, MetricsSystem};
//! use queue_metrics::events::{ContainerStatus, ContainerUpdate, Event, Replay};
//! use queue_metrics::{QueueTree, Resource};
//!
//! let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
//! let mut replay = Replay::new(QueueTree::builder(), &system)?;
//!
//! let log = r#"{"op":"set_app","app":"a1","queue":"root.batch","user":"alice","state":"running"}"#;
//! for step in replay.read(log.as_bytes()) {
//!     step?;
//! }
//! let container = ContainerUpdate::new("c1").app("a1").resource(Resource::new(1024, 1));
//! replay.apply(&Event::new(container.state(ContainerStatus::Running)))?;
//!
//! assert_eq!(replay.tree().queue("root")?.allocated_mb(), 1024);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calls;
mod clock;
mod error;
mod event;
mod fields;
mod held;
mod history;
mod live;
mod options;
mod replay;
mod saved;
mod sums;
mod warnings;

pub use self::clock::Feed;
pub(crate) use self::error::{Cause, excerpt};
pub use self::error::{EventError, LogError, LogErrorKind};
pub use self::event::{
    AppCall, AppStatus, AppUpdate, ClusterResourceKind, ContainerStatus, ContainerUpdate, ContainersCall,
    Event, LatencyKind, NodeUpdate, Op, RatioKind, ResourceKind, Text,
};
pub(crate) use self::fields::{MAX_TAGS, Range, Value, Word};
pub(crate) use self::held::Verdict;
pub use self::options::TimeUnit;
pub(crate) use self::options::{KnownSizes, LogOptions, MAX_TYPES, UnitRule, near_built_in};
pub use self::replay::{Position, Replay, Step};
pub(crate) use self::warnings::Warning;
pub use crate::figures::{AccountEntry, Charges};
pub use crate::report::{AppFilter, Archive, ArchiveError, ArchiveReading};
pub use crate::tables::EndedApp;
