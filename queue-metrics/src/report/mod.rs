//! The stored figures, rolled up. Every view reads one of these, and nothing else of the queues.

mod derived;
mod limits;
mod shares;
#[cfg(feature = "http")]
mod user_visit;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::derived::DerivedFigures;
#[cfg(feature = "http")]
pub(crate) use self::limits::EffectiveLimits;
pub(crate) use self::limits::reaches;
pub(crate) use self::shares::{DefinedShares, SharesCache};
use crate::figures::{Activity, Figures, Settings, Usage};
use crate::ledger::{Branch, ClusterFigures, CreationOrder, Origin, OwnFigures, QueueInfo, StoredQueue};
use crate::model::{DEFAULT_PARTITION, Moment, Resource};

/// Whose rows a report includes.
#[derive(Clone, Copy)]
pub(crate) enum UserScope<'a> {
    Nobody,
    Only(&'a str),
    Matching(&'a dyn Fn(&str) -> bool),
    All,
}

pub(crate) struct Report {
    /// Parents before their children, and siblings by name. The first is the top of the report, which for a whole
    /// tree is the cluster.
    pub(crate) queues: Vec<QueueReport>,
    /// Every custom resource type, at 0.
    pub(crate) types: Resource,
    /// The moment that it is of, with timing.
    pub(crate) now: Moment,
    pub(crate) cluster: ClusterFigures,
}

pub(crate) struct QueueReport {
    pub(crate) info: Arc<QueueInfo>,
    /// False if the queue has been removed.
    pub(crate) live: bool,
    pub(crate) order: CreationOrder,
    /// The parent's position in the report.
    pub(crate) parent: Option<usize>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) rows: Rows,
    /// By name.
    pub(crate) users: Vec<UserReport>,
    /// What was entered at this very queue, in any partition.
    pub(crate) own: Figures,
    /// The same, before the queue was last removed.
    pub(crate) before_removal: Option<Arc<Activity>>,
}

pub(crate) struct UserReport {
    pub(crate) name: Arc<str>,
    pub(crate) rows: Rows,
    /// False if the user has written only to queues below.
    pub(crate) wrote_here: bool,
}

impl Report {
    /// The queues that exist, without the cluster.
    pub(crate) fn live_queues(&self) -> impl Iterator<Item = &QueueReport> {
        self.queues.iter().filter(|queue| queue.live && !queue.info.is_cluster())
    }
}

impl QueueReport {
    /// In any partition. `None` if it has no guarantee and no fair share.
    pub(crate) fn is_starved(&self) -> Option<bool> {
        let rows = std::iter::once(self.rows.plain()).chain(self.rows.iter());
        rows.filter_map(|row| self.is_starved_in(row)).max()
    }

    /// In the partition of one of its rows.
    pub(crate) fn is_starved_in(&self, row: &Row) -> Option<bool> {
        self.settings.starves(&row.partition, &self.usage_under_limits(row))
    }

    /// What counts against the queue's guarantee and limit in the partition of one of its rows.
    pub(crate) fn usage_under_limits<'a>(&self, row: &'a Row) -> Cow<'a, Usage> {
        if self.settings.pools_partitions && row.partition.is_empty() {
            Cow::Owned(self.rows.across_partitions().usage)
        } else {
            Cow::Borrowed(&row.figures.usage)
        }
    }
}

/// Makes the queues of a report.
pub(crate) struct RollUp<'a> {
    pub(crate) users: UserScope<'a>,
    /// Where the running-time buckets after the first begin.
    pub(crate) bucket_minutes: &'a [u32],
    pub(crate) now_millis: u64,
}

type Users = BTreeMap<Arc<str>, UserReport>;

impl RollUp<'_> {
    /// `finish` gets each queue once nothing more is needed of it, and may drop the users that a view does not show.
    pub(crate) fn queues(&self, top: Branch, mut finish: impl FnMut(&mut QueueReport)) -> Vec<QueueReport> {
        let mut queues = Vec::new();
        self.add_queue(top, None, &mut queues, &mut finish);
        finish(&mut queues[0]);
        queues
    }

    fn add_queue(
        &self,
        branch: Branch,
        parent: Option<usize>,
        queues: &mut Vec<QueueReport>,
        finish: &mut impl FnMut(&mut QueueReport),
    ) {
        let (Branch { queue_figures, children }, position) = (branch, queues.len());
        queues.push(self.own_report(&queue_figures, parent));
        // The cluster has no sources for users.
        let has_users = !queue_figures.info().is_cluster();
        let mut users = if has_users { self.own_users(&queue_figures) } else { Users::new() };
        drop(queue_figures);

        for child in children {
            let child_position = queues.len();
            self.add_queue(child, Some(position), queues, finish);
            let (above, below) = queues.split_at_mut(child_position);
            for row in below[0].rows.iter() {
                above[position].rows.add(row);
            }
            for user in below[0].users.iter().filter(|_| has_users) {
                for row in user.rows.iter().filter(|row| row.figures.reaches_ancestors()) {
                    open_user(&mut users, &user.name).rows.add(row);
                }
            }
            finish(&mut below[0]);
        }
        queues[position].users = users.into_values().collect();
    }

    fn own_report(&self, queue_figures: &StoredQueue, parent: Option<usize>) -> QueueReport {
        let (mut rows, mut written_here) = (Rows::default(), Figures::default());
        for own in queue_figures.own().iter() {
            self.add_own(&mut rows, own);
            if own.origin == Origin::WrittenHere {
                written_here.add_rolling(&own.figures);
            }
        }
        QueueReport {
            info: Arc::clone(queue_figures.info()),
            live: queue_figures.is_live(),
            order: queue_figures.order(),
            parent,
            settings: queue_figures.info().settings(),
            rows,
            users: Vec::new(),
            own: written_here,
            before_removal: queue_figures.before_removal().cloned(),
        }
    }

    fn own_users(&self, queue_figures: &StoredQueue) -> Users {
        let mut users = Users::new();
        let wanted: Vec<_> = match self.users {
            UserScope::Nobody => return users,
            UserScope::Only(name) => queue_figures.users().get_key_value(name).into_iter().collect(),
            UserScope::Matching(is_wanted) => {
                queue_figures.users().iter().filter(|(name, _)| is_wanted(name)).collect()
            }
            UserScope::All => queue_figures.users().iter().collect(),
        };
        for (name, list) in wanted {
            for own in
                list.iter().filter(|own| own.origin == Origin::WrittenHere || own.figures.reaches_ancestors())
            {
                let user = open_user(&mut users, name);
                user.wrote_here |= own.origin == Origin::WrittenHere;
                self.add_own(&mut user.rows, own);
            }
        }
        users
    }

    fn add_own(&self, rows: &mut Rows, own: &OwnFigures) {
        let mut running = Vec::new();
        for (since, count) in own.starts.iter() {
            let ran_minutes = self.now_millis.saturating_sub(since) / 60_000;
            running.resize(self.bucket_minutes.len() + 1, 0);
            running[self.bucket_minutes.partition_point(|&start| u64::from(start) <= ran_minutes)] += count;
        }
        let row = rows.open(&own.partition);
        row.add(&own.figures, &running, own.waiting.earliest());
        row.figures.add_local(&own.figures);
    }
}

fn open_user<'a>(users: &'a mut Users, name: &Arc<str>) -> &'a mut UserReport {
    users.entry(Arc::clone(name)).or_insert_with(|| UserReport {
        name: Arc::clone(name),
        rows: Rows::default(),
        wrote_here: false,
    })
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
    /// When the oldest request that is still pending was made. A user's row does not have it.
    pub(crate) oldest_pending: Option<Moment>,
}

impl Row {
    /// Adds the figures that roll up.
    pub(super) fn add(&mut self, figures: &Figures, running: &[i64], oldest_pending: Option<Moment>) {
        self.figures.add_rolling(figures);
        self.running.resize(self.running.len().max(running.len()), 0);
        for (sum, count) in self.running.iter_mut().zip(running) {
            *sum += count;
        }
        self.oldest_pending = self.oldest_pending.into_iter().chain(oldest_pending).min();
    }
}

impl Rows {
    /// A partition's row, made if need be.
    pub(super) fn open(&mut self, partition: &Arc<str>) -> &mut Row {
        let position =
            self.0.binary_search_by(|row| row.partition.cmp(partition)).unwrap_or_else(|position| {
                // Most have one or two, where a `Vec` would make room for four.
                self.0.reserve_exact(1);
                self.0.insert(position, Row { partition: Arc::clone(partition), ..Row::default() });
                position
            });
        &mut self.0[position]
    }

    /// Adds the figures of a child's row that roll up.
    pub(super) fn add(&mut self, row: &Row) {
        self.open(&row.partition).add(&row.figures, &row.running, row.oldest_pending);
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.0.iter_mut()
    }

    /// In any partition.
    pub(crate) fn oldest_pending(&self) -> Option<Moment> {
        self.iter().filter_map(|row| row.oldest_pending).min()
    }

    pub(crate) fn as_slice(&self) -> &[Row] {
        &self.0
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
}
