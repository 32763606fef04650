//! A tree as a group of Hadoop's sources. Each read asks for a report of no more than it needs.

use std::cell::Cell;
use std::sync::Arc;

use metrics2::{GroupCollector, MetricsCollector, MetricsSource, SourceGroup};
use parking_lot::Mutex;

use crate::ledger::{CLUSTER, QueueId, QueueRef, Reading, Shape};
use crate::report::{Query, QueueReport, Report, Reporter, UserChoice};
use crate::views::hadoop::{
    CLUSTER_KIND, CONTEXT, Detail, FIRST_DELAY, PARTITION_KIND, QUEUE_KIND, SourceAddress, SourceList,
};

pub(super) const SOURCE_KINDS: [&str; 3] = [QUEUE_KIND, PARTITION_KIND, CLUSTER_KIND];

pub(super) struct Sources {
    pub(super) reporter: Reporter,
    last_count: Mutex<Option<(Shape, usize)>>,
}

impl SourceGroup for Sources {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        let ledger = &self.reporter.ledger;
        let wants = |kind| collector.wants_key("name", Some(kind)) && collector.wants_tag("Context", CONTEXT);
        let (wants_cluster, wants_queues) = (wants(CLUSTER_KIND), wants(QUEUE_KIND) || wants(PARTITION_KIND));
        let wants_user =
            |user: &str| collector.wants_key("user", Some(user)) && collector.wants_tag("User", user);
        let report = (wants_queues || wants_cluster).then(|| {
            let query = Query {
                users: UserChoice::Matching(&wants_user),
                skips_queues: !wants_queues,
                ..Query::new()
            };
            self.report(ledger.read(), CLUSTER, query)
        });

        // Its stats have intervals to end, so it is collected whether or not it is wanted.
        let (figures, types) = match &report {
            Some(report) => (report.cluster.clone(), report.types.clone()),
            None => (ledger.cluster.figures(), ledger.types.get()),
        };
        ledger.cluster.add_record(&figures, types, collector.add_source(CLUSTER_KIND), true);
        if collector.ends_interval() {
            for rate in ledger.rates.live() {
                collector.collect_metric(&FIRST_DELAY, &rate);
            }
        }
        if let Some(report) = report.filter(|_| wants_queues) {
            SourceList::new(report).add_to(collector);
        }
    }

    fn source(self: Arc<Self>, name: &str) -> Option<Arc<dyn MetricsSource>> {
        if name == CLUSTER_KIND {
            return Some(Arc::clone(&self.reporter.ledger.cluster) as Arc<dyn MetricsSource>);
        }
        let address = SourceAddress::parse(name)?;
        // Comparing names also turns away a name with needless quotes, or with keys in another order.
        let exists = self.list_at(&address)?.name_at(&address)? == name;
        exists.then(|| Arc::new(FoundSource { sources: self, address }) as Arc<dyn MetricsSource>)
    }

    fn source_count(&self) -> Option<usize> {
        let reading = self.reporter.ledger.read();
        let shape = reading.shape();
        if let Some((counted_at, count)) = *self.last_count.lock()
            && counted_at == shape
        {
            return Some(count);
        }
        // Each queue's users are counted and dropped, so they are never all in memory.
        let (detail, of_users) = (self.detail(), Cell::new(0));
        let count_and_drop = |queue: &mut QueueReport| {
            detail.prune(queue);
            of_users.update(|count| count + detail.count_user_sources(queue));
            queue.users = Vec::new();
        };
        let query =
            Query { users: self.published(UserChoice::All), prune: Some(&count_and_drop), ..Query::new() };
        let of_queues = SourceList::new(self.reporter.roll_up(reading, CLUSTER, &query)).count();
        let count = of_queues + of_users.get() + 1; // ClusterMetrics is the one more.
        *self.last_count.lock() = Some((shape, count));
        Some(count)
    }
}

impl Sources {
    pub(super) fn new(reporter: Reporter) -> Self {
        Self { reporter, last_count: Mutex::default() }
    }

    /// The record of a queue's own source.
    pub(super) fn collect_queue(&self, queue: &QueueRef, collector: &mut MetricsCollector) {
        let report = self.report(self.reporter.ledger.read(), queue.info().id(), Query::new());
        SourceList::new(report).write_at(&SourceAddress::default(), collector);
    }

    /// `None` if there is no such queue.
    fn list_at(&self, address: &SourceAddress) -> Option<SourceList> {
        let reading = self.reporter.ledger.read();
        let top = if address.path.is_empty() { CLUSTER } else { reading.find(&address.path)? };
        let users = address.user.as_deref().map_or(UserChoice::Nobody, UserChoice::Only);
        Some(SourceList::new(self.report(reading, top, Query { users, ..Query::new() })))
    }

    /// It has only the users that have a source.
    fn report(&self, reading: Reading<'_>, top: QueueId, query: Query<'_>) -> Report {
        let prune = |queue: &mut QueueReport| self.detail().prune(queue);
        self.reporter.roll_up(
            reading,
            top,
            &Query { users: self.published(query.users), prune: Some(&prune), ..query },
        )
    }

    /// Users are always kept, and have sources only with user metrics.
    fn published<'a>(&self, users: UserChoice<'a>) -> UserChoice<'a> {
        if self.reporter.ledger.options.user_metrics { users } else { UserChoice::Nobody }
    }

    fn detail(&self) -> Detail {
        Detail::of(&self.reporter.ledger.options)
    }
}

/// A source that was looked up by name. It yields no record once its queue or user has gone.
struct FoundSource {
    sources: Arc<Sources>,
    address: SourceAddress,
}

impl MetricsSource for FoundSource {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        if let Some(list) = self.sources.list_at(&self.address) {
            list.write_at(&self.address, collector);
        }
    }
}
