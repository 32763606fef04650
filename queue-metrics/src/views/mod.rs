//! What a report is shown as. Each view is a function of one `Report`, so each adds up.

mod audit;
pub(crate) mod hadoop;
mod overview;
mod rest;
mod usage;
mod yunikorn;

pub use self::audit::Finding;
pub use self::overview::QueueOverview;
pub use self::rest::{ClusterMetricsInfo, ResourceInfo, ResourceInformation, UserMetricsInfo};
#[cfg(feature = "http")]
pub(crate) use self::rest::{XML_DECLARATION, xml_element};
pub use self::usage::QueueUsage;
pub use self::yunikorn::YuniKornEncoder;
