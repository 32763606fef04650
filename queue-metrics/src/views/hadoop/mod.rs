//! Hadoop's queue sources: which a report has, their names, and their records.

mod collected;
mod name;
mod record;
mod sections;
mod source;
mod timed;

pub(crate) use self::name::SourceAddress;
pub(crate) use self::record::{CONTEXT, FIRST_DELAY};
pub(crate) use self::source::{CLUSTER_KIND, Detail, PARTITION_KIND, QUEUE_KIND, SourceList};
