//! `/scheduler`, whose shape depends on the scheduler.

use std::sync::Arc;

use metrics2::http::Parts;

use super::capacity::CapacityDocument;
use super::fair::FairDocument;
use super::fault::Fault;
use super::outline::{Stop, stops};
use super::writer::Writer;
use super::{Call, percent};
use crate::http::format::Format;
use crate::ledger::{Ledger, Sizes};
use crate::model::{Resource, Scheduler};
use crate::report::{DefinedShares, QueueReport, Report, UserScope};
use crate::views::ClusterMetricsInfo;

const SCHEDULER: &str = "scheduler";
const INFO: &str = "schedulerInfo";
const QUEUE: &str = "queue";

/// A scheduler's way to write its tree of queues.
pub(super) trait Nested: Send + Sync + 'static {
    const KIND: &str;
    const LEAF_KIND: &str;
    /// The object that holds root's fields, unless they stand directly in `schedulerInfo`.
    const ROOT_FIELD: Option<&str>;
    const CHILDREN_FIELD: &str;

    fn report(&self) -> &Report;

    /// Asked of a queue below root that has no children.
    fn is_leaf(&self, _queue: &QueueReport) -> bool {
        true
    }

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Root,
    Parent,
    Leaf,
}

pub(super) fn document(call: &Call<'_>) -> Result<Parts, Fault> {
    let ledger = call.tree.ledger();
    Ok(match ledger.options.scheduler {
        Scheduler::Capacity => nested(call.format, CapacityDocument::new(ledger)),
        Scheduler::Fair => nested(call.format, FairDocument::new(ledger)),
        Scheduler::Fifo => {
            fifo(call.format, &ClusterMetricsInfo::of(ledger, &ledger.report(UserScope::Nobody))).into()
        }
    })
}

/// What all nodes offer. A scheduler that has never said so has at least told `/metrics` what is available.
pub(super) fn cluster_size(report: &Report, metrics: impl FnOnce() -> ClusterMetricsInfo) -> Resource {
    Some(report.cluster.capability()).filter(|size| !size.is_zero()).unwrap_or_else(|| {
        let metrics = metrics();
        Resource::new(metrics.total_mb, metrics.total_virtual_cores)
    })
}

/// The size of each partition. If only `/metrics` knows it, the report's queues get their parts of that.
pub(super) fn sizes_and_division(
    ledger: &Ledger,
    report: &mut Report,
) -> (Sizes, Option<Arc<DefinedShares>>) {
    if !report.cluster.sizes.is_empty() {
        return (Arc::clone(&report.cluster.sizes), ledger.defined_shares(&report.cluster.sizes));
    }
    let size = cluster_size(report, || ClusterMetricsInfo::of(ledger, report));
    let is_known = !size.is_zero();
    let sizes = Sizes::new([(Arc::default(), size)].into());
    let defined_shares =
        if is_known { ledger.divide(report, &sizes) } else { ledger.defined_shares(&report.cluster.sizes) };
    (sizes, defined_shares)
}

/// The limit on running apps, as Hadoop spells it. `defined` is a queue file's, to which 0 means that none may run.
pub(super) fn max_apps(queue: &QueueReport, defined: Option<u32>) -> i64 {
    let set = Some(queue.settings.max_apps).filter(|&most| most > 0);
    let limit = if queue.settings.is_max_apps_set { set } else { defined.map(i64::from) };
    limit.unwrap_or(i64::MAX).min(i32::MAX.into())
}

pub(super) fn path(queue: &QueueReport) -> Arc<str> {
    if queue.info.is_cluster() { crate::model::path::ROOT.into() } else { Arc::clone(queue.info.path()) }
}

fn nested<D: Nested>(format: Format, document: D) -> Parts {
    let stops = stops(document.report());
    Parts::new(stops.len(), move |index, bytes| {
        let Stop { queue, has_children, follows_sibling, ends } = stops[index];
        let mut out = Writer::resume(format, bytes, follows_sibling);
        let role = if index == 0 {
            out.begin(SCHEDULER).open_as(INFO, D::KIND);
            if let Some(field) = D::ROOT_FIELD {
                out.open(field);
            }
            Role::Root
        } else if !has_children && document.is_leaf(&document.report().queues[queue]) {
            out.open_item_as(QUEUE, D::LEAF_KIND);
            Role::Leaf
        } else {
            out.open_item(QUEUE);
            Role::Parent
        };
        document.write(&mut out, queue, role);
        if has_children {
            out.open(D::CHILDREN_FIELD).open_list(QUEUE);
            return;
        }
        for _ in 0..ends {
            out.close(QUEUE).close_list().close(D::CHILDREN_FIELD);
        }
        if index + 1 < stops.len() {
            out.close(QUEUE);
            return;
        }
        if let Some(field) = D::ROOT_FIELD {
            out.close(field);
        }
        out.close(INFO).end(SCHEDULER);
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
