//! `/scheduler`, whose shape depends on the scheduler.

use metrics2::http::Parts;

use super::capacity::CapacityDocument;
use super::fair::FairDocument;
use super::fault::Fault;
use super::nested::{INFO, SCHEDULER, nested};
use super::writer::Writer;
use super::{Call, percent};
use crate::http::format::Format;
use crate::model::Scheduler;
use crate::report::Query;
use crate::views::ClusterMetricsInfo;

pub(super) fn document(call: &Call<'_>) -> Result<Parts, Fault> {
    let (tree, format) = (&call.tree, call.format);
    let query = Query { infers_sizes: true, ..Query::new() };
    Ok(match tree.scheduler() {
        Scheduler::Capacity => {
            let query = Query { prune: Some(&CapacityDocument::prune), ..query.with_users() };
            nested(format, CapacityDocument::new(tree.report(query)))
        }
        Scheduler::Fair => nested(format, FairDocument(tree.report(query))),
        Scheduler::Fifo => fifo(format, &ClusterMetricsInfo::new(tree)).into(),
    })
}

/// It has no queues, and its ratios are fractions.
fn fifo(format: Format, cluster: &ClusterMetricsInfo) -> Vec<u8> {
    Writer::whole(format, SCHEDULER, |out| {
        out.open_as(INFO, "fifoScheduler").float("capacity", 1.0);
        out.float("usedCapacity", percent(cluster.allocated_mb, cluster.total_mb) / 100.0);
        out.text("qstate", "RUNNING");
        out.integer("numNodes", cluster.active_nodes + cluster.decommissioning_nodes);
        out.integer("usedNodeCapacity", cluster.allocated_mb)
            .integer("availNodeCapacity", cluster.available_mb);
        out.integer("totalNodeCapacity", cluster.total_mb);
        out.integer("numContainers", cluster.containers_allocated).close(INFO);
    })
}
