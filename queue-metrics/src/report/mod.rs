//! The one way out: a tree as it stood at one moment. Every view, document and page is a function of a [`Report`].
#![cfg_attr(
    not(feature = "http"),
    allow(dead_code, reason = "only the page and the REST API ask for some parts")
)]

mod archive;
mod available;
mod derived;
mod holders;
mod limits;
mod past;
mod query;
mod roll_up;
mod shares;
mod starvation;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use metrics2::Histogram;

pub use self::archive::{Archive, ArchiveError, ArchiveReading};
pub(crate) use self::holders::Starved;
#[cfg(feature = "http")]
pub(crate) use self::holders::{Holder, Largest};
pub(crate) use self::past::{MINUTE, Past};
#[cfg(feature = "http")]
pub(crate) use self::query::Pick;
pub use self::query::{AppFilter, Query};
pub(crate) use self::query::{UserChoice, Window};
pub(crate) use self::roll_up::{AccountSource, Reporter};
use self::shares::DefinedShares;
use crate::figures::{Accounts, Activity, ByUser, Chart, Figures, NoUsage, Settings, Usage};
use crate::ledger::{ClusterFigures, RoomCorrections};
pub(crate) use crate::ledger::{CreationOrder, Options, Revision};
use crate::model::{DEFAULT_PARTITION, Moment, ROOT, Resource, path};
#[cfg(feature = "http")]
pub(crate) use crate::tables::REMEMBERED_APPS;
pub(crate) use crate::tables::{AppInfo, NodeInfo};

/// A tree as it stood at one moment, from [`QueueTree::report`](crate::QueueTree::report). All that is read from one
/// report adds up, whatever is written meanwhile.
///
/// ```
/// use queue_metrics::{App, ClusterMetricsInfo, Containers, GB, Query, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// let app = tree.queue("root.ml")?.track(App::new("app_1", "alice"));
/// let containers = app.allocate(&Containers::each(2, Resource::new(GB, 1)));
///
/// let report = tree.report(Query::new().with_apps());
/// drop(containers);
/// assert_eq!(report.queues()[0].allocated, *report.apps()[0].allocated());
/// assert_eq!(ClusterMetricsInfo::of(&report).allocated_mb, 2 * GB);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
pub struct Report {
    pub(crate) options: Arc<Options>,
    /// The moment to which its ages run, with timing.
    pub(crate) now: Moment,
    /// The moment to which its counters run. It is earlier while a live log is silent.
    pub(crate) counted_to: Moment,
    date: SystemTime,
    pub(crate) registered_at: SystemTime,
    /// The cluster, and then parents before their children and siblings by name.
    pub(crate) queues: Vec<QueueReport>,
    /// The position of the first queue that was rolled up. Those before it are its ancestors, with only their settings.
    pub(crate) top: usize,
    below: Option<Box<str>>,
    /// Every custom resource type, at 0.
    pub(crate) types: Resource,
    pub(crate) cluster: ClusterFigures,
    cluster_size: Resource,
    room_corrections: RoomCorrections,
    /// In the order of `Latency`.
    pub(crate) latencies: [Option<Histogram>; 7],
    pub(crate) defined_shares: Option<Arc<DefinedShares>>,
    pub(crate) ranked_users: Window<Arc<str>>,
    pub(crate) starved: Window<Starved>,
    pub(crate) apps: Window<AppInfo>,
    pub(crate) ended_apps: Window<AppInfo>,
    pub(crate) nodes: Window<NodeInfo>,
    /// With an archive, for how long that keeps ended apps.
    pub(crate) keeps_apps_for: Option<Duration>,
    /// The report lacks what the archive has, if there is one.
    pub(crate) archive_failure: Option<String>,
    pub(crate) chart: Option<Chart>,
    /// A replay's, with the date that they run to.
    pub(crate) accounts: Option<Result<(Accounts, Moment), NoUsage>>,
}

#[derive(Default)]
pub(crate) struct QueueReport {
    /// Empty for the cluster.
    pub(crate) path: Arc<str>,
    /// False if the queue has been removed.
    pub(crate) live: bool,
    pub(crate) order: CreationOrder,
    /// The parent's position in the report.
    pub(crate) parent: Option<usize>,
    /// Exactly what the scheduler has set.
    pub(crate) set: Arc<Settings>,
    /// That, and whatever else is defined or derived.
    pub(crate) settings: Arc<Settings>,
    pub(crate) rows: Rows,
    /// By name.
    pub(crate) users: Vec<UserReport>,
    /// What was entered at this very queue, in any partition.
    pub(crate) own: Figures,
    /// What it and each of its users had used when it was last removed. The queues above have that in their figures.
    pub(crate) used_before_removal: Option<Arc<ByUser>>,
    /// What was entered at this very queue before then.
    pub(crate) before_removal: Option<Arc<Activity>>,
}

pub(crate) struct UserReport {
    pub(crate) name: Arc<str>,
    pub(crate) rows: Rows,
    /// False if the user has written only to queues below.
    pub(crate) wrote_here: bool,
}

impl Report {
    /// When it was made, on the tree's clock.
    pub fn time(&self) -> SystemTime {
        self.date
    }

    /// What all nodes offer. Where nothing says so, it is the memory and CPU that the top queues have available and in use.
    pub fn cluster_size(&self) -> &Resource {
        &self.cluster_size
    }

    /// The apps that were [asked for](Query::with_apps), newest first.
    pub fn apps(&self) -> &[AppInfo] {
        &self.apps.rows
    }

    /// The nodes that were [asked for](Query::with_nodes), by id.
    pub fn nodes(&self) -> &[NodeInfo] {
        &self.nodes.rows
    }

    /// The queues that exist, without the cluster.
    pub(crate) fn live_queues(&self) -> impl Iterator<Item = &QueueReport> {
        self.queues.iter().filter(|queue| queue.live && !queue.is_cluster())
    }

    /// Those of them that were [asked for](Query::below), with their positions.
    pub(crate) fn asked_queues(&self) -> impl Iterator<Item = (usize, &QueueReport)> {
        self.queues.iter().enumerate().skip(1).filter(|(_, queue)| queue.live && self.is_asked(&queue.path))
    }

    pub(crate) fn is_asked(&self, path: &str) -> bool {
        self.below.as_ref().is_none_or(|top| path::is_within(path, top))
    }

    pub(crate) fn top_queues(&self) -> impl Iterator<Item = &QueueReport> {
        self.live_queues().filter(|queue| queue.parent == Some(0))
    }

    /// The positions of a queue and of all below it.
    pub(crate) fn branch_at(&self, position: usize) -> Range<usize> {
        let below = self.queues[position + 1..].iter().take_while(|queue| queue.parent >= Some(position));
        position..position + 1 + below.count()
    }

    /// The queue at `position`, and then each above it.
    pub(crate) fn lineage(&self, position: usize) -> impl Iterator<Item = &QueueReport> {
        std::iter::successors(Some(&self.queues[position]), |queue| self.queues.get(queue.parent?))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queues = self.asked_queues().count();
        formatter
            .debug_struct("Report")
            .field("time", &self.date)
            .field("queues", &queues)
            .finish_non_exhaustive()
    }
}

impl QueueReport {
    pub(crate) fn is_cluster(&self) -> bool {
        self.path.is_empty()
    }

    pub(crate) fn is_root(&self) -> bool {
        *self.path == *ROOT
    }

    /// Whether it is the queue at `top` or, with none, a top queue.
    pub(crate) fn heads(&self, top: Option<&str>) -> bool {
        top.map_or(self.parent == Some(0), |top| *self.path == *top)
    }

    /// In any partition. `None` if it has no guarantee and no fair share.
    pub(crate) fn is_starved(&self) -> Option<bool> {
        self.rows.iter().filter_map(|row| row.is_starved).max()
    }

    /// Whether one of its rows stands for all partitions, as far as its guarantee and limit go.
    pub(crate) fn pools(&self, row: &Row) -> bool {
        self.settings.pools_partitions && row.partition.is_empty()
    }

    /// What counts against the queue's guarantee and limit in the partition of one of its rows.
    pub(crate) fn usage_under_limits<'a>(&self, row: &'a Row) -> Cow<'a, Usage> {
        if self.pools(row) {
            Cow::Owned(self.rows.across_partitions().usage)
        } else {
            Cow::Borrowed(&row.figures.usage)
        }
    }

    /// When the oldest request among that was made.
    pub(crate) fn waits_under_limits_since(&self, row: &Row) -> Option<Moment> {
        if self.pools(row) { self.rows.oldest_pending() } else { row.oldest_pending }
    }

    /// Its guarantee or its fair share, whichever is greater in each type.
    fn due_in(&self, partition: &str) -> Resource {
        let share = self.settings.fair.fair_share.iter().filter(|_| partition.is_empty());
        let guarantee = self.settings.guaranteed_in(partition).cloned().unwrap_or_default();
        share.flat_map(Resource::by_type).fold(guarantee, |due, (kind, amount)| {
            let greater = amount.max(due.get_exact_name(kind));
            due.with_exact_name(kind, greater)
        })
    }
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
    /// `None` for a user, and for a queue that has no guarantee and no fair share here.
    pub(crate) is_starved: Option<bool>,
    /// Whether what is available was worked out, and not set.
    pub(crate) derives_available: bool,
}

impl Row {
    /// Adds the figures that roll up.
    fn add(&mut self, figures: &Figures, running: &[i64], oldest_pending: Option<Moment>) {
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
    fn open(&mut self, partition: &Arc<str>) -> &mut Row {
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
    fn add(&mut self, row: &Row) {
        self.open(&row.partition).add(&row.figures, &row.running, row.oldest_pending);
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.0.iter_mut()
    }

    /// In any partition.
    pub(crate) fn oldest_pending(&self) -> Option<Moment> {
        self.iter().filter_map(|row| row.oldest_pending).min()
    }

    /// `None` if nothing waits, or only what is held until later.
    pub(crate) fn longest_wait(&self, now: Moment) -> Option<Duration> {
        now.checked_since(self.oldest_pending()?)
    }

    pub(crate) fn as_slice(&self) -> &[Row] {
        &self.0
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Row> {
        self.0.iter()
    }

    pub(crate) fn get(&self, partition: &str) -> Option<&Row> {
        self.0.binary_search_by(|row| (*row.partition).cmp(partition)).ok().map(|position| &self.0[position])
    }

    /// The default partition's row, which also has every figure that is not about a partition.
    pub(crate) fn plain(&self) -> &Row {
        static UNWRITTEN: std::sync::LazyLock<Row> = std::sync::LazyLock::new(Row::default);
        self.get(DEFAULT_PARTITION).unwrap_or_else(|| &UNWRITTEN)
    }

    /// The figures that roll up, summed over partitions.
    pub(crate) fn across_partitions(&self) -> Figures {
        Figures::sum(self.iter().map(|row| &row.figures))
    }
}
