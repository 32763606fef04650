//! The few figures of each queue that a person wants to see first.

use std::cmp::Reverse;
use std::time::Duration;

use crate::model::{Limit, Resource};
use crate::report::{QueueReport, Report};

const TOP_USERS: usize = 3;

/// One line of a status display, from [`Report::queues`].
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
    /// The most that the queue can come to hold: its maximum, as an amount or a ratio, within its parent's limit. A top
    /// queue without a maximum has what the nodes offer, or else what is available to it, allocated and reserved.
    pub effective_limit: Limit,
    /// Whether, in some partition, it waits and holds less than its guarantee or fair share, as its scheduler compares them.
    pub is_starved: bool,
    /// The age of the oldest request that is still pending here or below. It needs handles.
    pub oldest_pending: Option<Duration>,
    top_users: Vec<(String, Resource)>,
}

impl QueueOverview {
    /// The few users who hold most memory, then most CPU, with their allocations. The report must
    /// [have users](crate::Query::with_users).
    pub fn top_users(&self) -> impl Iterator<Item = (&str, &Resource)> {
        self.top_users.iter().map(|(user, allocated)| (user.as_str(), allocated))
    }

    /// The parts of a usage bar for one amount, such as [`Resource::memory_bytes`]: allocated, reserved and pending,
    /// as fractions of the limit or, with no limit, of their sum. What does not fit is cut off at 1.
    pub fn bar(&self, amount: impl Fn(&Resource) -> i64) -> [f64; 3] {
        let parts = [&self.allocated, &self.reserved, &self.pending].map(|part| amount(part).max(0) as f64);
        let most = self
            .effective_limit
            .by_type()
            .fold(Resource::default(), |all, (name, most)| all.with_exact_name(name, most));
        let whole = if amount(&most) > 0 { amount(&most) as f64 } else { parts.iter().sum() };
        let mut room = 1.0;
        parts.map(|part| {
            let fraction = (part / whole.max(1.0)).min(room);
            room -= fraction;
            fraction
        })
    }
}

impl Report {
    /// The main figures of each queue, parents before their children.
    pub fn queues(&self) -> Vec<QueueOverview> {
        let limit_of = self.limits_across_partitions();
        let line = |(position, queue): (usize, &QueueReport)| {
            let figures = queue.rows.across_partitions();
            QueueOverview {
                path: queue.path.to_string(),
                depth: queue.path.matches('.').count(),
                apps_running: figures.activity().apps.running,
                apps_pending: figures.activity().apps.pending,
                allocated: figures.usage.allocated.resource,
                pending: figures.usage.pending.resource,
                reserved: figures.usage.reserved.resource,
                effective_limit: limit_of(position),
                is_starved: queue.is_starved() == Some(true),
                oldest_pending: queue.rows.longest_wait(self.now),
                top_users: top_users(queue),
            }
        };
        self.asked_queues().map(line).collect()
    }
}

fn top_users(queue: &QueueReport) -> Vec<(String, Resource)> {
    let held =
        queue.users.iter().map(|user| (&*user.name, user.rows.across_partitions().usage.allocated.resource));
    let mut users: Vec<(&str, Resource)> = held.filter(|(_, allocated)| !allocated.is_zero()).collect();
    users.sort_by_key(|(_, allocated)| Reverse((allocated.memory_bytes(), allocated.millicores())));
    users.into_iter().take(TOP_USERS).map(|(user, allocated)| (user.to_owned(), allocated)).collect()
}
