//! Finds the figures that are below zero.

use std::fmt;
use std::sync::Arc;

use crate::model::{BYTES_PER_MB, MILLICORES_PER_VCORE, NodeState};
use crate::report::{Report, Row};

/// A figure that is below zero, from [`QueueTree::audit`](crate::QueueTree::audit).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    queue: Arc<str>,
    user: Option<Arc<str>>,
    partition: Arc<str>,
    figure: String,
    value: i64,
}

impl Finding {
    /// The queue's path; `""` for a count of the cluster's nodes.
    pub fn queue(&self) -> &str {
        &self.queue
    }

    /// The user, or `None` for the queue's figure over all users.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// The node label; `""` is the default partition.
    pub fn partition(&self) -> &str {
        &self.partition
    }

    /// The metric's name, such as `PendingMB`.
    pub fn figure(&self) -> &str {
        &self.figure
    }

    /// Its value, rounded down, so that a shortfall of a few bytes is -1.
    pub fn value(&self) -> i64 {
        self.value
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.queue {
            "" => formatter.write_str("cluster")?,
            queue => write!(formatter, "queue {}", queue.escape_debug())?,
        }
        if let Some(user) = &self.user {
            write!(formatter, ", user {}", user.escape_debug())?;
        }
        if !self.partition.is_empty() {
            write!(formatter, ", partition {}", self.partition.escape_debug())?;
        }
        write!(formatter, ": {} is {}", self.figure.escape_debug(), self.value)
    }
}

impl Report {
    /// Every figure of the report that is below zero. Children come before their parents, so that the first finding is
    /// the nearest to the fault, and the cluster's counts of nodes come last.
    pub fn findings(&self) -> Vec<Finding> {
        let counts = NodeState::ALL.into_iter().map(|state| (state, self.cluster.nodes(state)));
        let of_nodes = counts.filter(|&(_, value)| value < 0).map(|(state, value)| Finding {
            queue: Arc::default(),
            user: None,
            partition: Arc::default(),
            figure: state.metric_name().to_owned(),
            value,
        });
        in_queues(self).into_iter().chain(of_nodes).collect()
    }
}

fn in_queues(report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    for queue in report.queues.iter().rev().filter(|queue| !queue.is_cluster()) {
        let users = queue.users.iter().map(|user| (Some(&user.name), &user.rows));
        for (user, rows) in std::iter::once((None, &queue.rows)).chain(users) {
            for row in rows.iter() {
                let mut figures = below_zero(row);
                // Users who are not published are named only for a fault that the queue's sum hides.
                if user.is_some() && !report.options.user_metrics && !figures.is_empty() {
                    let of_queue = queue.rows.get(&row.partition).map(below_zero).unwrap_or_default();
                    figures.retain(|(figure, _)| of_queue.iter().all(|(other, _)| other != figure));
                }
                findings.extend(figures.into_iter().map(|(figure, value)| Finding {
                    queue: Arc::clone(&queue.path),
                    user: user.cloned(),
                    partition: Arc::clone(&row.partition),
                    figure,
                    value,
                }));
            }
        }
    }
    findings
}

fn below_zero(row: &Row) -> Vec<(String, i64)> {
    let mut figures = Vec::new();
    let mut check = |name: &[&str], value: i64| {
        if value < 0 {
            figures.push((name.concat(), value));
        }
    };
    for (name, count) in row.figures.counts() {
        check(&[name], count);
    }
    for (name, resource) in row.figures.paired_resources() {
        check(&[name, "MB"], resource.memory_bytes().div_euclid(BYTES_PER_MB));
        check(&[name, "VCores"], resource.millicores().div_euclid(MILLICORES_PER_VCORE));
        for (custom, amount) in resource.custom() {
            check(&[name, "Resource.", custom], amount);
        }
    }
    figures
}
