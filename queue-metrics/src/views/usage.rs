//! What each queue and user has used so far.

use std::time::Duration;

use crate::figures::{Figures, ResourceSeconds};
use crate::report::Report;

/// What a queue with all below it, or one user there, has used so far over all partitions. It comes from
/// [`QueueTree::usage`](crate::QueueTree::usage), and all but `apps_submitted` needs `timing`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueUsage {
    /// The queue's dotted path.
    pub queue: String,
    /// The user, or `None` for all users.
    pub user: Option<String>,
    /// Apps submitted.
    pub apps_submitted: u64,
    /// Allocated resources times the time for which they were.
    pub resource_seconds: ResourceSeconds,
    /// From an app's submission to its first run. `None` until an app has run.
    pub mean_app_wait: Option<Duration>,
    /// From a request to a container's allocation. `None` until a container has been allocated.
    pub mean_container_wait: Option<Duration>,
}

impl Report {
    /// What each queue, and each user in it that was asked for, has used so far over all partitions. Parents come before
    /// their children, and a queue before its users.
    pub fn usage(&self) -> Vec<QueueUsage> {
        let mut lines = Vec::new();
        for (_, queue) in self.asked_queues() {
            let line = |user: Option<&str>, figures: Figures| QueueUsage {
                queue: queue.path.to_string(),
                user: user.map(String::from),
                apps_submitted: figures.activity().apps.submitted,
                resource_seconds: figures.resource_seconds(self.now),
                mean_app_wait: figures.timing().app_waits.mean(),
                mean_container_wait: figures.timing().container_waits.mean(),
            };
            lines.push(line(None, queue.rows.across_partitions()));
            lines
                .extend(queue.users.iter().map(|user| line(Some(&user.name), user.rows.across_partitions())));
        }
        lines
    }
}
