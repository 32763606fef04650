//! One of Hadoop's queue sources: a queue, or a user in it, in one partition or outside any.

use std::sync::Arc;

use crate::Resource;
use crate::ledger::{QueueReport, Row};

pub(super) const QUEUE_KIND: &str = "QueueMetrics";
pub(super) const PARTITION_KIND: &str = "PartitionQueueMetrics";
pub(super) const CLUSTER_KIND: &str = "ClusterMetrics";

pub(super) struct Source<'a> {
    pub(super) queue: &'a QueueReport,
    pub(super) user: Option<&'a Arc<str>>,
    pub(super) partition: Option<&'a Arc<str>>,
    pub(super) row: &'a Row,
    pub(super) available: Option<&'a Resource>,
}
