//! The views of the ledger. Each reads one `Report`, so each adds up.

mod audit;
mod hadoop;
mod overview;
mod rest;
mod yunikorn;

pub use self::audit::Finding;
pub(crate) use self::audit::audit;
pub(crate) use self::hadoop::{SOURCE_KINDS, Sources};
pub use self::overview::QueueOverview;
pub(crate) use self::overview::overview;
pub use self::rest::{ClusterMetricsInfo, ResourceInfo, ResourceInformation, UserMetricsInfo};
pub use self::yunikorn::YuniKornEncoder;

/// The top queue that stands for the whole cluster, where there are several.
const ROOT: &str = "root";
