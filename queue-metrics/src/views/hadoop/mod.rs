//! Hadoop's sources: which exist, and how each is found by its name.

mod name;
mod record;
mod source;

use std::sync::Arc;

use metrics2::{GroupCollector, MetricsCollector, MetricsSource, SourceGroup};

use self::name::Address;
use self::record::RecordWriter;
use self::source::{CLUSTER_KIND, PARTITION_KIND, QUEUE_KIND, Source};
use super::ROOT;
use crate::figures::Marks;
use crate::ledger::{
    CLUSTER, DEFAULT_PARTITION, Ledger, QueueNode, QueueReport, Report, Row, Rows, UserScope,
};

pub(crate) const SOURCE_KINDS: [&str; 3] = [QUEUE_KIND, PARTITION_KIND, CLUSTER_KIND];

impl SourceGroup for Ledger {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        self.cluster.get_metrics(collector.add_source(CLUSTER_KIND), true);
        let report = self.report(UserScope::All);
        let writer = RecordWriter::new(&self.options, &report.types);
        for queue in report.queues.iter().filter(|queue| queue.live) {
            let path_keys = name::path_keys(&queue.info.path);
            for source in sources_of(&report, queue) {
                writer.write(&source, collector.add_source(name::of(&source, &path_keys)));
            }
        }
    }

    fn source(self: Arc<Self>, name: &str) -> Option<Arc<dyn MetricsSource>> {
        if name == CLUSTER_KIND {
            return Some(Arc::clone(&self.cluster) as Arc<dyn MetricsSource>);
        }
        let found = FoundSource { address: Address::parse(name)?, ledger: self };
        // Comparing names also turns away a name with needless quotes, or with keys in another order.
        let exists =
            found.visit(|source, _| name::of(source, &name::path_keys(&found.address.path)) == name)?;
        exists.then(|| Arc::new(found) as Arc<dyn MetricsSource>)
    }
}

/// Every source of one queue. The cluster has only the partitions' own.
fn sources_of<'a>(report: &'a Report, queue: &'a QueueReport) -> impl Iterator<Item = Source<'a>> {
    let is_cluster = queue.info.id == CLUSTER;
    // A partition's own source shows what is available to `root`.
    let holder =
        if is_cluster { report.live_queues().find(|top| &*top.info.path == ROOT) } else { Some(queue) };

    let source = move |user: Option<&'a Arc<str>>, partition: Option<&'a Arc<str>>, row: &'a Row| {
        let setter =
            if is_cluster { holder.and_then(|root| root.rows.get(&row.partition)) } else { Some(row) };
        Source {
            queue: &queue.info,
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
    let of_user = move |(user, rows): &'a (Arc<str>, Rows)| {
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
    ledger: Arc<Ledger>,
    address: Address,
}

impl FoundSource {
    fn visit<R>(&self, visit: impl FnOnce(&Source<'_>, &Report) -> R) -> Option<R> {
        let Address { path, user, partition } = &self.address;
        let users = user.as_deref().map_or(UserScope::Nobody, UserScope::Only);
        let report = match path.as_str() {
            "" => self.ledger.report(users),
            path => self.ledger.report_on(&*self.ledger.find_queue(path)?, users),
        };
        let is_wanted = |source: &Source<'_>| {
            source.user.map(|user| &**user) == user.as_deref()
                && source.partition.map(|label| &**label) == partition.as_deref()
        };
        let source = sources_of(&report, &report.queues[0]).find(is_wanted)?;
        Some(visit(&source, &report))
    }
}

impl MetricsSource for FoundSource {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.visit(|source, report| collect_one(&self.ledger, source, report, collector, all));
    }
}

/// The record of a queue's own source.
pub(crate) fn collect_queue(ledger: &Ledger, node: &QueueNode, collector: &mut MetricsCollector, all: bool) {
    let report = ledger.report_on(node, UserScope::Nobody);
    if let Some(source) = sources_of(&report, &report.queues[0]).next() {
        collect_one(ledger, &source, &report, collector, all);
    }
}

fn collect_one(
    ledger: &Ledger,
    source: &Source<'_>,
    report: &Report,
    collector: &mut MetricsCollector,
    all: bool,
) {
    let writer = RecordWriter::new(&ledger.options, &report.types);
    if all {
        return writer.write(source, collector);
    }
    // The ledger's figures are plain numbers, so changes are found by comparing whole records.
    let mut whole = MetricsCollector::new();
    writer.write(source, &mut whole);
    for record in whole.records() {
        let key = [source.user.cloned(), source.partition.cloned()];
        let last = source.queue.last_reads.lock().insert(key, record.metrics().to_vec()).unwrap_or_default();
        let mut changes = collector.add_record(record.info());
        for tag in record.tags() {
            changes.tag(tag.info(), tag.value());
        }
        for metric in record.metrics().iter().filter(|metric| !last.contains(metric)) {
            changes.value(metric.info(), metric.value().clone());
        }
    }
}
