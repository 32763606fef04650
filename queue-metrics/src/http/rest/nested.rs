//! How `/scheduler` nests a report's queues, so that each queue can be written on its own.

use std::sync::Arc;

use metrics2::http::Parts;

use super::writer::Writer;
use crate::http::Format;
use crate::model::ROOT;
use crate::report::{QueueReport, Report};

pub(super) const SCHEDULER: &str = "scheduler";
pub(super) const INFO: &str = "schedulerInfo";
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
    fn is_leaf(&self, queue: &QueueReport) -> bool;

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Root,
    Parent,
    Leaf,
}

/// The limit on running apps, as Hadoop spells it.
pub(super) fn max_apps(queue: &QueueReport) -> i64 {
    queue.settings.app_limit().unwrap_or(i64::MAX).min(i32::MAX.into())
}

pub(super) fn path(queue: &QueueReport) -> Arc<str> {
    if queue.is_cluster() { ROOT.into() } else { Arc::clone(&queue.path) }
}

pub(super) fn nested<D: Nested>(format: Format, document: D) -> Parts {
    let stops = stops(&document);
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

/// A queue's place in the document.
struct Stop {
    /// Its position in the report.
    queue: usize,
    has_children: bool,
    /// Whether a sibling comes before it.
    follows_sibling: bool,
    /// How many of its ancestors end with it.
    ends: usize,
}

/// Each parent before its children, and as in Hadoop leaves before parents. The first is `root`. Unless that is the
/// only top queue, the cluster stands for it, and has the other top queues beside its children.
fn stops(document: &impl Nested) -> Vec<Stop> {
    let report = document.report();
    let mut children = vec![Vec::new(); report.queues.len()];
    for (position, queue) in report.queues.iter().enumerate().filter(|(_, queue)| queue.live) {
        if let Some(parent) = queue.parent {
            children[parent].push(position);
        }
    }
    let top = match children[0].iter().position(|&top| report.queues[top].is_root()) {
        Some(0) if children[0].len() == 1 => children[0][0],
        Some(index) => {
            let below_root = children[children[0][index]].clone();
            children[0].splice(index..=index, below_root);
            0
        }
        None => 0,
    };
    let stop = |queue: usize, follows_sibling, ends| Stop {
        queue,
        has_children: !children[queue].is_empty(),
        follows_sibling,
        ends,
    };
    let (mut stops, mut waiting) = (Vec::new(), vec![stop(top, false, 0)]);
    while let Some(mut next) = waiting.pop() {
        let mut below = children[next.queue].clone();
        below.sort_by_key(|&child| !children[child].is_empty() || !document.is_leaf(&report.queues[child]));
        for (index, &child) in below.iter().enumerate().rev() {
            let ends = if index + 1 == below.len() { std::mem::take(&mut next.ends) + 1 } else { 0 };
            waiting.push(stop(child, index > 0, ends));
        }
        stops.push(next);
    }
    stops
}
