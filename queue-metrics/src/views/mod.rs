//! What a report is shown as. Each view is a function of one `Report`, so each adds up.

mod audit;
pub(crate) mod hadoop;
mod overview;
mod rest;
mod usage;
#[cfg(feature = "csv")]
mod usage_csv;
mod usage_table;
mod yunikorn;

pub use self::audit::Finding;
pub use self::overview::QueueOverview;
pub use self::rest::{ClusterMetricsInfo, ResourceInfo, ResourceInformation, UserMetricsInfo};
#[cfg(feature = "http")]
pub(crate) use self::rest::{XML_DECLARATION, xml_element};
pub use self::usage::QueueUsage;
#[cfg(feature = "csv")]
pub use self::usage_csv::UsageColumn;
pub use self::usage_table::UsageTable;
pub use self::yunikorn::YuniKornEncoder;
