//! The views of the ledger. Each reads one `Report`, so each adds up.

mod audit;
mod hadoop;
mod overview;
mod rest;
mod usage;
mod yunikorn;

pub use self::audit::Finding;
pub(crate) use self::audit::audit;
#[cfg(feature = "http")]
pub(crate) use self::audit::in_queues as findings_in_queues;
pub(crate) use self::hadoop::{SOURCE_KINDS, Sources};
pub use self::overview::QueueOverview;
pub(crate) use self::overview::overview;
pub use self::rest::{ClusterMetricsInfo, ResourceInfo, ResourceInformation, UserMetricsInfo};
#[cfg(feature = "http")]
pub(crate) use self::rest::{XML_DECLARATION, xml_element};
pub use self::usage::QueueUsage;
pub(crate) use self::usage::usage;
pub use self::yunikorn::YuniKornEncoder;
