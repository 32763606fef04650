//! Hadoop's queue sources: which a report has, their names, and their records.

mod record;
mod sections;

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use metrics2::{DeferredSources, GroupCollector, Metric, MetricsCollector, SourceName};

pub(crate) use self::record::{CONTEXT, FIRST_DELAY};
use self::record::{RecordWriter, metrics_of};
use crate::figures::WrittenFlags;
use crate::model::{DEFAULT_PARTITION, MAX_DEPTH, Resource};
use crate::report::{Options, QueueReport, Report, Row, UserReport};

pub(crate) const QUEUE_KIND: &str = "QueueMetrics";
pub(crate) const PARTITION_KIND: &str = "PartitionQueueMetrics";
pub(crate) const CLUSTER_KIND: &str = "ClusterMetrics";

struct Source<'a> {
    queue: &'a QueueReport,
    user: Option<&'a Arc<str>>,
    partition: Option<&'a Arc<str>>,
    row: &'a Row,
    available: Option<&'a Resource>,
}

/// A source, as positions in its report.
#[derive(Clone, Copy)]
struct SourcePosition {
    queue: u32,
    user: Option<u32>,
    /// The row of a partition's source.
    partition: Option<u32>,
}

impl SourcePosition {
    fn queue(self) -> usize {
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

    fn report(&self) -> &Report {
        &self.report
    }

    pub(crate) fn count(&self) -> usize {
        let live = self.report.queues.iter().enumerate().filter(|(_, queue)| queue.live);
        live.flat_map(|(position, _)| self.positions(position)).count()
    }

    /// The name of the source that the report's top queue has at `address`, if any.
    pub(crate) fn name_at(&self, address: &SourceAddress) -> Option<String> {
        self.find(address).map(|source| source_name(&source))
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
    fn positions(&self, position: usize) -> impl Iterator<Item = SourcePosition> {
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

    fn source(&self, at: SourcePosition) -> Source<'_> {
        let queue = &self.report.queues[at.queue as usize];
        let user = at.user.map(|user| &queue.users[user as usize]);
        let rows = user.map_or(&queue.rows, |user| &user.rows);
        let row = at.partition.map_or_else(|| rows.plain(), |row| &rows.as_slice()[row as usize]);
        // Where figures are worked out, a user has what the queue has. A lean tree does not repeat that.
        let inherits = self.detail == Detail::Full && !self.report.cluster.sizes.is_empty();
        let setter = match user {
            None if queue.is_cluster() => self.root_row(row).or(Some(row)),
            Some(_) if inherits && !row.figures.has_available() => queue.rows.get(&row.partition),
            _ => Some(row),
        };
        Source {
            queue,
            user: user.map(|user| &user.name),
            partition: at.partition.map(|_| &row.partition),
            row,
            available: setter.and_then(|row| row.figures.available()),
        }
    }

    fn root_row(&self, row: &Row) -> Option<&Row> {
        self.report.queues[self.root?].rows.get(&row.partition)
    }
}

/// `q0`, `q1` and so on, and one more than a path can have.
static LEVEL_KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..=MAX_DEPTH).map(|level| format!("q{level}")).collect());

fn levels(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|name| !name.is_empty())
}

/// Such as `PartitionQueueMetrics,partition=x,q0=root,q1=a,user=alice`.
fn source_name(source: &Source<'_>) -> String {
    let mut name = match source.partition {
        Some(label) => SourceName::new(PARTITION_KIND).with("partition", label),
        None => SourceName::new(QUEUE_KIND),
    };
    for (key, level) in LEVEL_KEYS.iter().zip(levels(&source.queue.path)) {
        name = name.with(key, level);
    }
    if let Some(user) = source.user {
        name = name.with("user", user);
    }
    name.into()
}

/// False if `collector` wants no source of the queue at `path`.
fn is_path_wanted(path: &str, collector: &GroupCollector<'_>) -> bool {
    let values = levels(path).map(Some).chain([None]);
    LEVEL_KEYS.iter().zip(values).all(|(key, value)| collector.wants_key(key, value))
}

/// What a name would have to be about. Whether it is well formed is settled by making the name again.
#[derive(Default)]
pub(crate) struct SourceAddress {
    pub(crate) path: String,
    pub(crate) user: Option<String>,
    partition: Option<String>,
}

impl SourceAddress {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (mut names, mut user, mut partition) = (Vec::<String>::new(), None, None);
        for (key, value) in SourceName::split(name)?.1 {
            match key {
                "user" => user = Some(value),
                "partition" => partition = Some(value),
                _ => names.push(value),
            }
        }
        Some(Self { path: names.join("."), user, partition })
    }
}

/// The sources of one collection, kept as rolled-up rows. A record is made when a reader comes to it.
struct DeferredList {
    list: SourceList,
    writer: RecordWriter,
    positions: Vec<SourcePosition>,
    /// By the queue's position. These are not in the rows, and must be read while the collection lasts.
    first_delays: HashMap<usize, Vec<Metric>>,
}

impl DeferredList {
    /// Lists the sources of those queues that `collector` wants.
    fn new(list: SourceList, collector: &GroupCollector<'_>) -> Self {
        let (mut positions, mut first_delays) = (Vec::new(), HashMap::default());
        for (position, queue) in list.report().queues.iter().enumerate() {
            if queue.live && is_path_wanted(&queue.path, collector) {
                positions.extend(list.positions(position));
                if let Some(rate) = &queue.settings.first_allocation_delay {
                    first_delays.insert(position, collector.collect_metric(&FIRST_DELAY, rate));
                }
            }
        }
        Self { writer: RecordWriter::new(list.report()), list, positions, first_delays }
    }
}

impl DeferredSources for DeferredList {
    fn count(&self) -> usize {
        self.positions.len()
    }

    fn name(&self, index: usize) -> String {
        source_name(&self.list.source(self.positions[index]))
    }

    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector) {
        let at = self.positions[index];
        let first_delay = self.first_delays.get(&at.queue()).map(Vec::as_slice);
        self.writer.write(&self.list.source(at), first_delay, collector);
    }
}
