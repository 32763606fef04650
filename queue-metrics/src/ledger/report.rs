//! The archive's shares, rolled up. Every view reads one of these.

use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;

use super::archive::Archive;
use super::own::OwnFigures;
use super::{CLUSTER, DEFAULT_PARTITION, EndedApps, QueueId, QueueInfo};
use crate::Resource;
use crate::figures::Figures;

/// Whose rows a report includes.
#[derive(Clone, Copy)]
pub(crate) enum UserScope<'a> {
    Nobody,
    Only(&'a str),
    All,
}

pub(crate) struct Report {
    /// Parents before their children, and siblings by name. The first is the top of the report, which for a whole
    /// tree is the cluster.
    pub(crate) queues: Vec<QueueReport>,
    /// Every custom resource type, at 0.
    pub(crate) types: Resource,
}

pub(crate) struct QueueReport {
    pub(crate) info: Arc<QueueInfo>,
    /// False if the queue has been removed.
    pub(crate) live: bool,
    /// The parent's position in the report.
    pub(crate) parent: Option<usize>,
    pub(crate) rows: Rows,
    /// By name.
    pub(crate) users: Vec<(Arc<str>, Rows)>,
    /// What was entered at this very queue, in any partition.
    pub(crate) own: Figures,
    pub(crate) ended_before: EndedApps,
}

/// A row for each partition that has been written, by label.
#[derive(Default)]
pub(crate) struct Rows(Vec<Row>);

#[derive(Default)]
pub(crate) struct Row {
    pub(crate) partition: Arc<str>,
    pub(crate) figures: Figures,
    /// Running attempts in each running-time bucket. A bucket past the end has none.
    pub(crate) running: Vec<i64>,
}

/// Sorts running attempts into their buckets.
struct Buckets<'a> {
    minutes: &'a [u32],
    now_millis: u64,
}

impl Report {
    pub(super) fn new(
        archive: &Archive,
        top: QueueId,
        users: UserScope<'_>,
        types: Resource,
        minutes: &[u32],
        now_millis: u64,
    ) -> Self {
        let buckets = Buckets { minutes, now_millis };
        let mut report = Self { queues: Vec::new(), types };
        report.add_queue(archive, top, None, &buckets);

        let positions: HashMap<QueueId, usize> = match users {
            UserScope::Nobody => return report,
            _ => {
                report.queues.iter().enumerate().map(|(position, queue)| (queue.info.id, position)).collect()
            }
        };
        let wanted = match users {
            UserScope::Only(user) => (Bound::Included(user), Bound::Included(user)),
            _ => (Bound::Unbounded, Bound::Unbounded),
        };
        for (user, file) in archive.users.range::<str, _>(wanted) {
            for share in file.shares.iter() {
                if let Some(&position) = positions.get(&share.place.queue) {
                    report.add_user(user, share, position, &buckets);
                }
            }
        }
        report
    }

    /// The queues that exist, without the cluster.
    pub(crate) fn live_queues(&self) -> impl Iterator<Item = &QueueReport> {
        self.queues.iter().filter(|queue| queue.live && queue.info.id != CLUSTER)
    }

    fn add_queue(&mut self, archive: &Archive, queue: QueueId, parent: Option<usize>, buckets: &Buckets<'_>) {
        let file = &archive.queues[&queue];
        let (mut rows, mut own) = (Rows::default(), Figures::default());
        for share in file.shares.iter() {
            rows.add(&share.place.partition, &share.figures, &buckets.count(share))
                .figures
                .add_local(&share.figures);
            if !share.place.inherited {
                own.add_rolling(&share.figures);
            }
        }
        let position = self.queues.len();
        let (info, live, ended_before) = (Arc::clone(&file.info), file.live, file.ended_before);
        self.queues.push(QueueReport { info, live, parent, rows, users: Vec::new(), own, ended_before });

        for &child in file.children.values() {
            let child_position = self.queues.len();
            self.add_queue(archive, child, Some(position), buckets);
            let (above, below) = self.queues.split_at_mut(child_position);
            for row in below[0].rows.iter() {
                above[position].rows.add(&row.partition, &row.figures, &row.running);
            }
        }
    }

    /// Users arrive in the order of their names, so a queue's last user is this one or an earlier one.
    fn add_user(&mut self, user: &Arc<str>, share: &OwnFigures, own_position: usize, buckets: &Buckets<'_>) {
        let running = buckets.count(share);
        let mut next = (!share.place.inherited || share.figures.reaches_ancestors()).then_some(own_position);
        while let Some(position) = next.filter(|&position| self.queues[position].info.id != CLUSTER) {
            let QueueReport { users, parent, .. } = &mut self.queues[position];
            if users.last().is_none_or(|(last, _)| !Arc::ptr_eq(last, user)) {
                users.push((Arc::clone(user), Rows::default()));
            }
            let last = users.len() - 1;
            let row = users[last].1.add(&share.place.partition, &share.figures, &running);
            if position == own_position {
                row.figures.add_local(&share.figures);
            }
            next = parent.filter(|_| share.figures.reaches_ancestors());
        }
    }
}

impl Rows {
    fn add(&mut self, partition: &Arc<str>, figures: &Figures, running: &[i64]) -> &mut Row {
        let position =
            self.0.binary_search_by(|row| row.partition.cmp(partition)).unwrap_or_else(|position| {
                self.0.reserve_exact(usize::from(self.0.is_empty()));
                self.0.insert(
                    position,
                    Row {
                        partition: Arc::clone(partition),
                        figures: Figures::default(),
                        running: Vec::new(),
                    },
                );
                position
            });
        let row = &mut self.0[position];
        row.figures.add_rolling(figures);
        row.running.resize(row.running.len().max(running.len()), 0);
        for (sum, count) in row.running.iter_mut().zip(running) {
            *sum += count;
        }
        row
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Row> {
        self.0.iter()
    }

    pub(crate) fn get(&self, partition: &str) -> Option<&Row> {
        self.iter().find(|row| *row.partition == *partition)
    }

    /// The default partition's row, which also has every figure that is not about a partition.
    pub(crate) fn plain(&self) -> &Row {
        static UNWRITTEN: std::sync::LazyLock<Row> = std::sync::LazyLock::new(Row::default);
        self.get(DEFAULT_PARTITION).unwrap_or_else(|| &UNWRITTEN)
    }

    /// The figures that roll up, summed over partitions.
    pub(crate) fn across_partitions(&self) -> Figures {
        let mut sum = Figures::default();
        for row in self.iter() {
            sum.add_rolling(&row.figures);
        }
        sum
    }

    /// Available resources, summed over partitions.
    pub(crate) fn available_across_partitions(&self) -> Resource {
        let mut sum = Resource::default();
        for row in self.iter() {
            sum += row.figures.local().available.get();
        }
        sum
    }
}

impl Buckets<'_> {
    fn count(&self, share: &OwnFigures) -> Vec<i64> {
        let mut counts = Vec::new();
        for (since, count) in share.starts.iter() {
            let ran_minutes = self.now_millis.saturating_sub(since) / 60_000;
            counts.resize(self.minutes.len() + 1, 0);
            counts[self.minutes.partition_point(|&start| u64::from(start) <= ran_minutes)] += count;
        }
        counts
    }
}
