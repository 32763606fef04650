//! Hadoop's sources: how they are collected, and how each is found by its name.

mod collected;
mod name;
mod record;
mod sections;
mod source;
mod timed;

use std::sync::Arc;

use metrics2::{GroupCollector, MetricsCollector, MetricsSource, SourceGroup};
use parking_lot::Mutex;

use self::collected::Collected;
use self::name::Address;
use self::record::{CONTEXT, FIRST_DELAY, RecordWriter, metrics_of};
use self::source::{CLUSTER_KIND, Detail, Listing, PARTITION_KIND, QUEUE_KIND, Source};
use crate::ledger::{Ledger, QueueRef, Shape};
use crate::report::{Report, UserScope};

pub(crate) const SOURCE_KINDS: [&str; 3] = [QUEUE_KIND, PARTITION_KIND, CLUSTER_KIND];

/// A ledger as a group of sources.
pub(crate) struct Sources {
    ledger: Arc<Ledger>,
    detail: Detail,
    last_count: Mutex<Option<(Shape, usize)>>,
}

impl SourceGroup for Sources {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        let wants = |kind| collector.wants_key("name", Some(kind)) && collector.wants_tag("Context", CONTEXT);
        let (wants_cluster, wants_queues) = (wants(CLUSTER_KIND), wants(QUEUE_KIND) || wants(PARTITION_KIND));
        let wants_user =
            |user: &str| collector.wants_key("user", Some(user)) && collector.wants_tag("User", user);
        let report = wants_queues.then(|| {
            self.ledger.read().whole(UserScope::Matching(&wants_user), |queue| self.detail.prune(queue))
        });

        // Its stats have intervals to end, so it is collected whether or not it is wanted.
        let (figures, types) = match &report {
            Some(report) => (report.cluster.clone(), report.types.clone()),
            None if wants_cluster => {
                let types = self.ledger.types.caught_up();
                (self.ledger.cluster.figures(), types)
            }
            None => (self.ledger.cluster.figures(), self.ledger.types.get()),
        };
        self.ledger.cluster.add_record(&figures, types, collector.add_source(CLUSTER_KIND), true);
        if collector.ends_interval() {
            for rate in self.ledger.rates.live() {
                collector.collect_metric(&FIRST_DELAY, &rate);
            }
        }
        if let Some(report) = report {
            let writer = self.writer(&report);
            let collected = Collected::new(Listing::new(report, self.detail), writer, collector);
            collector.add_deferred(collected);
        }
    }

    fn source(self: Arc<Self>, name: &str) -> Option<Arc<dyn MetricsSource>> {
        if name == CLUSTER_KIND {
            return Some(Arc::clone(&self.ledger.cluster) as Arc<dyn MetricsSource>);
        }
        let address = Address::parse(name)?;
        // Comparing names also turns away a name with needless quotes, or with keys in another order.
        let exists = self.visit(&address, |source, _| name::of(source) == name)?;
        exists.then(|| Arc::new(FoundSource { sources: self, address }) as Arc<dyn MetricsSource>)
    }

    fn source_count(&self) -> Option<usize> {
        let reading = self.ledger.read();
        let shape = reading.shape();
        if let Some((counted_at, count)) = *self.last_count.lock()
            && counted_at == shape
        {
            return Some(count);
        }
        // Each queue's users are counted and dropped, so they are never all in memory.
        let mut of_users = 0;
        let report = reading.whole(UserScope::All, |queue| {
            self.detail.prune(queue);
            of_users += std::mem::take(&mut queue.users)
                .iter()
                .flat_map(|user| self.detail.sources_of_user(user))
                .count();
        });
        let listing = Listing::new(report, self.detail);
        let live = listing.report().queues.iter().enumerate().filter(|(_, queue)| queue.live);
        let of_queues = live.flat_map(|(position, _)| listing.places(position)).count();
        let count = of_queues + of_users + 1; // ClusterMetrics is the one more.
        *self.last_count.lock() = Some((shape, count));
        Some(count)
    }
}

/// A source that was looked up by name. It yields no record once its queue or user has gone.
struct FoundSource {
    sources: Arc<Sources>,
    address: Address,
}

impl MetricsSource for FoundSource {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        self.sources
            .visit(&self.address, |source, report| self.sources.collect_one(source, report, collector));
    }
}

impl Sources {
    pub(crate) fn new(ledger: Arc<Ledger>) -> Self {
        let detail = if ledger.options.lean { Detail::Lean } else { Detail::Full };
        Self { ledger, detail, last_count: Mutex::default() }
    }

    /// The record of a queue's own source.
    pub(crate) fn collect_queue(&self, queue: &QueueRef, collector: &mut MetricsCollector) {
        let listing = Listing::new(self.ledger.read().below(queue, UserScope::Nobody), self.detail);
        if let Some(place) = listing.places(0).next() {
            self.collect_one(&listing.source(place), listing.report(), collector);
        }
    }

    /// `None` if there is no such source.
    fn visit<R>(&self, address: &Address, visit: impl FnOnce(&Source<'_>, &Report) -> R) -> Option<R> {
        let Address { path, user, partition } = address;
        let users = user.as_deref().map_or(UserScope::Nobody, UserScope::Only);
        let mut report = match path.as_str() {
            "" => self.ledger.report(users),
            path => self.ledger.read().below_path(path, users)?,
        };
        self.detail.prune(&mut report.queues[0]);
        let listing = Listing::new(report, self.detail);
        let is_wanted = |source: &Source<'_>| {
            source.user.map(|user| &**user) == user.as_deref()
                && source.partition.map(|label| &**label) == partition.as_deref()
        };
        let source = listing.places(0).map(|place| listing.source(place)).find(is_wanted)?;
        Some(visit(&source, listing.report()))
    }

    fn collect_one(&self, source: &Source<'_>, report: &Report, collector: &mut MetricsCollector) {
        let first_delay =
            source.queue.settings.first_allocation_delay.as_ref().map(|rate| metrics_of(&FIRST_DELAY, rate));
        self.writer(report).write(source, first_delay.as_deref(), collector);
    }

    fn writer(&self, report: &Report) -> RecordWriter {
        RecordWriter::new(&self.ledger.options, self.detail, report)
    }
}
