//! The order in which `/scheduler` nests a report's queues, so that each queue can be written on its own.

use crate::model::ROOT;
use crate::report::Report;

/// A queue's place in the document.
pub(super) struct Stop {
    /// Its position in the report.
    pub(super) queue: usize,
    pub(super) has_children: bool,
    /// Whether a sibling comes before it.
    pub(super) follows_sibling: bool,
    /// How many of its ancestors end with it.
    pub(super) ends: usize,
}

/// Each parent before its children, and as in Hadoop leaves before parents. The first is `root`. In a tree without
/// one, the cluster stands for it.
pub(super) fn stops(report: &Report) -> Vec<Stop> {
    let mut children = vec![Vec::new(); report.queues.len()];
    for (position, queue) in report.queues.iter().enumerate().filter(|(_, queue)| queue.live) {
        if let Some(parent) = queue.parent {
            children[parent].push(position);
        }
    }
    let top = children[0].iter().copied().find(|&top| &**report.queues[top].info.path() == ROOT).unwrap_or(0);
    let stop = |queue: usize, follows_sibling, ends| Stop {
        queue,
        has_children: !children[queue].is_empty(),
        follows_sibling,
        ends,
    };
    let (mut stops, mut waiting) = (Vec::new(), vec![stop(top, false, 0)]);
    while let Some(mut next) = waiting.pop() {
        let mut below = children[next.queue].clone();
        below.sort_by_key(|&child| !children[child].is_empty());
        for (index, &child) in below.iter().enumerate().rev() {
            let ends = if index + 1 == below.len() { std::mem::take(&mut next.ends) + 1 } else { 0 };
            waiting.push(stop(child, index > 0, ends));
        }
        stops.push(next);
    }
    stops
}
