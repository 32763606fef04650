//! Which of Hadoop's queue sources a report has: a queue, or a user in it, in one partition or outside any.

use std::sync::Arc;

use crate::figures::WrittenFlags;
use crate::model::{DEFAULT_PARTITION, ROOT, Resource};
use crate::report::{QueueReport, Report, Row, UserReport};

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

/// A source, as positions in its report.
#[derive(Clone, Copy)]
pub(super) struct SourcePosition {
    queue: u32,
    user: Option<u32>,
    /// The row of a partition's source.
    partition: Option<u32>,
}

impl SourcePosition {
    pub(super) fn queue(self) -> usize {
        self.queue as usize
    }
}

/// Whether to leave out the sources that say nothing new.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Full,
    Lean,
}

impl Detail {
    /// Drops the users that have no source at this queue.
    pub(super) fn prune(self, queue: &mut QueueReport) {
        if !queue.live {
            queue.users = Vec::new();
        } else if self == Self::Lean && queue.info.path().contains('.') {
            queue.users.retain(|user| user.wrote_here);
            queue.users.shrink_to_fit();
        }
    }

    /// The row of each of a user's sources, or `None` for the plain one.
    pub(super) fn sources_of_user(self, user: &UserReport) -> impl Iterator<Item = Option<u32>> {
        let plain = user.rows.get(DEFAULT_PARTITION).map(|_| None);
        plain
            .into_iter()
            .chain(self.partitions(user.rows.as_slice(), |row| row.figures.user_uses_partition()))
    }

    fn partitions(self, rows: &[Row], is_used: impl Fn(&Row) -> bool) -> impl Iterator<Item = Option<u32>> {
        let is_shown = move |row: &Row| is_used(row) && !(self == Self::Lean && row.partition.is_empty());
        (0..).zip(rows).filter(move |(_, row)| is_shown(row)).map(|(position, _)| Some(position))
    }
}

/// A report whose users have been [pruned](Detail::prune).
pub(super) struct Listing {
    report: Report,
    detail: Detail,
    /// A partition's own source shows what is available to `root`.
    root: Option<usize>,
}

impl Listing {
    pub(super) fn new(report: Report, detail: Detail) -> Self {
        let root = report.queues.iter().position(|queue| queue.live && &**queue.info.path() == ROOT);
        Self { report, detail, root }
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }

    /// Every source of the queue at `position`. The cluster has only the partitions' own.
    pub(super) fn places(&self, position: usize) -> impl Iterator<Item = SourcePosition> {
        let queue = &self.report.queues[position];
        let is_used = move |row: &Row| match queue.info.is_cluster() {
            true => {
                row.figures.has(WrittenFlags::USAGE)
                    || self.root_row(row).is_some_and(|root| root.figures.has_available())
            }
            false => row.figures.uses_partition(),
        };
        let plain = (!queue.info.is_cluster()).then_some(None);
        let own = plain.into_iter().chain(self.detail.partitions(queue.rows.as_slice(), is_used));
        let of_users = (0..)
            .zip(&queue.users)
            .flat_map(|(user, report)| self.detail.sources_of_user(report).map(move |row| (Some(user), row)));
        own.map(|row| (None, row)).chain(of_users).map(move |(user, partition)| SourcePosition {
            queue: position as u32,
            user,
            partition,
        })
    }

    pub(super) fn source(&self, place: SourcePosition) -> Source<'_> {
        let queue = &self.report.queues[place.queue as usize];
        let user = place.user.map(|user| &queue.users[user as usize]);
        let rows = user.map_or(&queue.rows, |user| &user.rows);
        let row = place.partition.map_or_else(|| rows.plain(), |row| &rows.as_slice()[row as usize]);
        let setter = if queue.info.is_cluster() { self.root_row(row) } else { Some(row) };
        Source {
            queue,
            user: user.map(|user| &user.name),
            partition: place.partition.map(|_| &row.partition),
            row,
            available: setter
                .filter(|row| row.figures.has_available())
                .map(|row| row.figures.local().available.get()),
        }
    }

    fn root_row(&self, row: &Row) -> Option<&Row> {
        self.report.queues[self.root?].rows.get(&row.partition)
    }
}
