//! Which of Hadoop's queue sources a report has: a queue, or a user in it, in one partition or outside any.

use std::sync::Arc;

use metrics2::{GroupCollector, MetricsCollector};

use super::collected::DeferredList;
use super::name;
use super::name::SourceAddress;
use super::record::{FIRST_DELAY, RecordWriter, metrics_of};
use crate::figures::WrittenFlags;
use crate::model::{DEFAULT_PARTITION, Resource};
use crate::report::{Options, QueueReport, Report, Row, UserReport};

pub(crate) const QUEUE_KIND: &str = "QueueMetrics";
pub(crate) const PARTITION_KIND: &str = "PartitionQueueMetrics";
pub(crate) const CLUSTER_KIND: &str = "ClusterMetrics";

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
pub(crate) enum Detail {
    Full,
    Lean,
}

impl Detail {
    pub(crate) fn of(options: &Options) -> Self {
        if options.lean { Self::Lean } else { Self::Full }
    }

    pub(crate) fn count_user_sources(self, queue: &QueueReport) -> usize {
        queue.users.iter().flat_map(|user| self.sources_of_user(user)).count()
    }

    /// Drops the users that have no source at this queue.
    pub(crate) fn prune(self, queue: &mut QueueReport) {
        if !queue.live {
            queue.users = Vec::new();
        } else if self == Self::Lean && queue.path.contains('.') {
            queue.users.retain(|user| user.wrote_here);
            queue.users.shrink_to_fit();
        }
    }

    /// The row of each of a user's sources, or `None` for the plain one.
    fn sources_of_user(self, user: &UserReport) -> impl Iterator<Item = Option<u32>> {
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
pub(crate) struct SourceList {
    report: Report,
    detail: Detail,
    /// A partition's own source shows what is available to `root`.
    root: Option<usize>,
}

impl SourceList {
    pub(crate) fn new(report: Report) -> Self {
        let root = report.queues.iter().position(|queue| queue.live && queue.is_root());
        Self { detail: Detail::of(&report.options), report, root }
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }

    pub(crate) fn count(&self) -> usize {
        let live = self.report.queues.iter().enumerate().filter(|(_, queue)| queue.live);
        live.flat_map(|(position, _)| self.positions(position)).count()
    }

    /// The name of the source that the report's top queue has at `address`, if any.
    pub(crate) fn name_at(&self, address: &SourceAddress) -> Option<String> {
        self.find(address).map(|source| name::source_name(&source))
    }

    /// Adds the record of that source, if there is one.
    pub(crate) fn write_at(&self, address: &SourceAddress, collector: &mut MetricsCollector) {
        if let Some(source) = self.find(address) {
            let rate = source.queue.settings.first_allocation_delay.as_ref();
            let first_delay = rate.map(|rate| metrics_of(&FIRST_DELAY, rate));
            RecordWriter::new(&self.report).write(&source, first_delay.as_deref(), collector);
        }
    }

    /// Adds the sources that `collector` wants.
    pub(crate) fn add_to(self, collector: &mut GroupCollector<'_>) {
        let collected = DeferredList::new(self, collector);
        collector.add_deferred(collected);
    }

    fn find(&self, address: &SourceAddress) -> Option<Source<'_>> {
        self.positions(self.report.top).map(|at| self.source(at)).find(|source| {
            source.user.map(|user| &**user) == address.user.as_deref()
                && source.partition.map(|label| &**label) == address.partition.as_deref()
        })
    }

    /// Every source of the queue at `position`. The cluster has only the partitions' own.
    pub(super) fn positions(&self, position: usize) -> impl Iterator<Item = SourcePosition> {
        let queue = &self.report.queues[position];
        let is_used = move |row: &Row| match queue.is_cluster() {
            true => {
                row.figures.has(WrittenFlags::USAGE)
                    || self.root_row(row).is_some_and(|root| root.figures.has_available())
            }
            false => row.figures.uses_partition(),
        };
        let plain = (!queue.is_cluster()).then_some(None);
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

    pub(super) fn source(&self, at: SourcePosition) -> Source<'_> {
        let queue = &self.report.queues[at.queue as usize];
        let user = at.user.map(|user| &queue.users[user as usize]);
        let rows = user.map_or(&queue.rows, |user| &user.rows);
        let row = at.partition.map_or_else(|| rows.plain(), |row| &rows.as_slice()[row as usize]);
        let setter = if queue.is_cluster() { self.root_row(row) } else { Some(row) };
        Source {
            queue,
            user: user.map(|user| &user.name),
            partition: at.partition.map(|_| &row.partition),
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
