//! Hadoop's sources: which exist, and how each is found by its name.

mod changes;
mod name;
mod record;
mod source;

use std::sync::Arc;

use metrics2::{GroupCollector, MetricsCollector, MetricsSource, SourceGroup};

use self::changes::LastReads;
use self::name::Address;
use self::record::RecordWriter;
use self::source::{CLUSTER_KIND, PARTITION_KIND, QUEUE_KIND, Source};
use super::ROOT;
use crate::figures::Marks;
use crate::ledger::{DEFAULT_PARTITION, Lease, Ledger, QueueReport, Report, Row, UserReport, UserScope};

pub(crate) const SOURCE_KINDS: [&str; 3] = [QUEUE_KIND, PARTITION_KIND, CLUSTER_KIND];

/// A ledger as a group of sources.
pub(crate) struct Sources {
    ledger: Arc<Ledger>,
    last_reads: LastReads,
}

impl SourceGroup for Sources {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        self.ledger.cluster.get_metrics(collector.add_source(CLUSTER_KIND), true);
        let report = self.ledger.report(UserScope::All);
        let writer = RecordWriter::new(&self.ledger.options, &report.types);
        for queue in report.queues.iter().filter(|queue| queue.live) {
            let path_keys = name::path_keys(queue.info.path());
            for source in sources_of(&report, queue) {
                writer.write(&source, collector.add_source(name::of(&source, &path_keys)));
            }
        }
    }

    fn source(self: Arc<Self>, name: &str) -> Option<Arc<dyn MetricsSource>> {
        if name == CLUSTER_KIND {
            return Some(Arc::clone(&self.ledger.cluster) as Arc<dyn MetricsSource>);
        }
        let address = Address::parse(name)?;
        // Comparing names also turns away a name with needless quotes, or with keys in another order.
        let exists =
            self.visit(&address, |source, _| name::of(source, &name::path_keys(&address.path)) == name)?;
        exists.then(|| Arc::new(FoundSource { sources: self, address }) as Arc<dyn MetricsSource>)
    }
}

/// Every source of one queue. The cluster has only the partitions' own.
fn sources_of<'a>(report: &'a Report, queue: &'a QueueReport) -> impl Iterator<Item = Source<'a>> {
    let is_cluster = queue.info.is_cluster();
    // A partition's own source shows what is available to `root`.
    let holder =
        if is_cluster { report.live_queues().find(|top| &**top.info.path() == ROOT) } else { Some(queue) };

    let source = move |user: Option<&'a Arc<str>>, partition: Option<&'a Arc<str>>, row: &'a Row| {
        let setter =
            if is_cluster { holder.and_then(|root| root.rows.get(&row.partition)) } else { Some(row) };
        Source {
            queue,
            user,
            partition,
            row,
            available: setter.map(|row| row.figures.local().available.get()),
        }
    };
    let plain = (!is_cluster).then(|| source(None, None, queue.rows.plain()));
    let is_set_by_holder = move |row: &Row| {
        holder.and_then(|root| root.rows.get(&row.partition)).is_some_and(|set| set.figures.has_available())
    };
    let labelled = queue.rows.iter().filter(move |row| match is_cluster {
        true => row.figures.has(Marks::USAGE) || is_set_by_holder(row),
        false => row.figures.uses_partition(),
    });
    let of_user = move |UserReport { name: user, rows, .. }: &'a UserReport| {
        let plain = rows.get(DEFAULT_PARTITION).map(|row| source(Some(user), None, row));
        let labelled = rows.iter().filter(|row| row.figures.user_uses_partition());
        plain.into_iter().chain(labelled.map(move |row| source(Some(user), Some(&row.partition), row)))
    };
    plain
        .into_iter()
        .chain(labelled.map(move |row| source(None, Some(&row.partition), row)))
        .chain(queue.users.iter().flat_map(of_user))
}

/// A source that was looked up by name. It yields no record once its queue or user has gone.
struct FoundSource {
    sources: Arc<Sources>,
    address: Address,
}

impl MetricsSource for FoundSource {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.sources
            .visit(&self.address, |source, report| self.sources.collect_one(source, report, collector, all));
    }
}

impl Sources {
    pub(crate) fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, last_reads: LastReads::default() }
    }

    /// The record of a queue's own source.
    pub(crate) fn collect_queue(&self, queue: &Lease, collector: &mut MetricsCollector, all: bool) {
        let report = self.ledger.read().below(queue, UserScope::Nobody);
        if let Some(source) = sources_of(&report, &report.queues[0]).next() {
            self.collect_one(&source, &report, collector, all);
        }
    }

    /// `None` if there is no such source.
    fn visit<R>(&self, address: &Address, visit: impl FnOnce(&Source<'_>, &Report) -> R) -> Option<R> {
        let Address { path, user, partition } = address;
        let users = user.as_deref().map_or(UserScope::Nobody, UserScope::Only);
        let report = match path.as_str() {
            "" => self.ledger.report(users),
            path => self.ledger.read().below_path(path, users)?,
        };
        let is_wanted = |source: &Source<'_>| {
            source.user.map(|user| &**user) == user.as_deref()
                && source.partition.map(|label| &**label) == partition.as_deref()
        };
        let source = sources_of(&report, &report.queues[0]).find(is_wanted)?;
        Some(visit(&source, &report))
    }

    fn collect_one(&self, source: &Source<'_>, report: &Report, collector: &mut MetricsCollector, all: bool) {
        let writer = RecordWriter::new(&self.ledger.options, &report.types);
        if all {
            return writer.write(source, collector);
        }
        let mut whole = MetricsCollector::new();
        writer.write(source, &mut whole);
        for record in whole.records() {
            self.last_reads.add_changes(
                Address::of(source),
                source.queue.seniority.opened,
                record,
                collector,
            );
        }
        self.last_reads.sweep(|address| self.visit(address, |_, _| ()).is_some());
    }
}
