//! The few figures of each queue that a person wants to see first.

use std::cmp::Reverse;

use crate::Resource;
use crate::figures::Figures;
use crate::ledger::{QueueReport, Report};

const TOP_USERS: usize = 3;

/// One line of a status display, from [`QueueTree::overview`](crate::QueueTree::overview).
///
/// Resources are summed over all partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueOverview {
    /// The queue's dotted path.
    pub path: String,
    /// The number of queues above it.
    pub depth: usize,
    /// Apps whose attempt is running.
    pub apps_running: i64,
    /// Apps whose attempt waits to start.
    pub apps_pending: i64,
    /// Resources in allocated containers.
    pub allocated: Resource,
    /// Resources asked for and not yet allocated.
    pub pending: Resource,
    /// Resources in reserved containers.
    pub reserved: Resource,
    /// The memory and CPU that the queue can reach: its maximum if that is set and lower than its parent's limit.
    /// A top queue without a maximum has what is available to it, allocated and reserved. 0 if none is known.
    pub limit: Resource,
    top_users: Vec<(String, Resource)>,
}

impl QueueOverview {
    /// The few users who hold most memory, then most CPU, with their allocations.
    pub fn top_users(&self) -> impl Iterator<Item = (&str, &Resource)> {
        self.top_users.iter().map(|(user, allocated)| (user.as_str(), allocated))
    }

    /// The parts of a usage bar for one amount, such as [`Resource::memory_bytes`]: allocated, reserved and pending,
    /// as fractions of the limit or, with no limit, of their sum. What does not fit is cut off at 1.
    pub fn bar(&self, amount: impl Fn(&Resource) -> i64) -> [f64; 3] {
        let parts = [&self.allocated, &self.reserved, &self.pending].map(|part| amount(part).max(0) as f64);
        let whole = if amount(&self.limit) > 0 { amount(&self.limit) as f64 } else { parts.iter().sum() };
        let mut room = 1.0;
        parts.map(|part| {
            let fraction = (part / whole.max(1.0)).min(room);
            room -= fraction;
            fraction
        })
    }
}

pub(crate) fn overview(report: &Report) -> Vec<QueueOverview> {
    let mut limits: Vec<Resource> = Vec::with_capacity(report.queues.len());
    let mut lines = Vec::new();
    for queue in &report.queues {
        let figures = queue.rows.across_partitions();
        let inherited: Resource = queue.parent.map(|parent| limits[parent].clone()).unwrap_or_default();
        let limit = limit(queue, &figures, &inherited);
        limits.push(limit.clone());
        if queue.live && !queue.info.is_cluster() {
            lines.push(QueueOverview {
                path: queue.info.path().to_string(),
                depth: queue.info.path().matches('.').count(),
                apps_running: figures.activity().apps.running,
                apps_pending: figures.activity().apps.pending,
                allocated: figures.usage.allocated.resource,
                pending: figures.usage.pending.resource,
                reserved: figures.usage.reserved.resource,
                limit,
                top_users: top_users(queue),
            });
        }
    }
    lines
}

fn limit(queue: &QueueReport, figures: &Figures, inherited: &Resource) -> Resource {
    let max = queue.settings.limits.max.clone().unwrap_or_default();
    let mut reach = queue.rows.available_across_partitions();
    if queue.rows.iter().any(|row| row.figures.has_available()) {
        reach += &figures.usage.allocated.resource;
        reach += &figures.usage.reserved.resource;
    }
    let pick = |amount: fn(&Resource) -> i64| {
        let set = [amount(&max), amount(inherited)].into_iter().filter(|limit| (1..i64::MAX).contains(limit));
        set.min().unwrap_or(amount(&reach).max(0))
    };
    Resource::exact(pick(Resource::memory_bytes), pick(Resource::millicores))
}

fn top_users(queue: &QueueReport) -> Vec<(String, Resource)> {
    let held =
        queue.users.iter().map(|user| (&*user.name, user.rows.across_partitions().usage.allocated.resource));
    let mut users: Vec<(&str, Resource)> = held.filter(|(_, allocated)| !allocated.is_zero()).collect();
    users.sort_by_key(|(_, allocated)| Reverse((allocated.memory_bytes(), allocated.millicores())));
    users.into_iter().take(TOP_USERS).map(|(user, allocated)| (user.to_owned(), allocated)).collect()
}
