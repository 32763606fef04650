//! What a collection yields: immutable records, grouped by source.

mod group;
#[cfg(feature = "json")]
mod serialize;
mod twins;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

pub(crate) use self::group::{Everything, Wanted};
pub use self::group::{GroupCollector, SourceGroup};
pub(crate) use self::twins::Twins;
use crate::config::SourceFilters;
use crate::record::{Collection, Described, MetricsCollector, MetricsRecord, MetricsTag, Options};

/// The figures of every source of a system, from one collection. A cheap clone.
///
/// A large group, such as a queue tree, stays in it as packed figures. Sinks, routes, [`jmx::write`](crate::jmx::write)
/// and [`Encoder::text`](crate::prometheus::Encoder::text) make its records one at a time. The methods here that
/// lend records make them all at the first call, and keep them: about 32 bytes a metric.
#[derive(Clone)]
pub struct Snapshot(Arc<Contents>);

struct Contents {
    prefix: Arc<str>,
    collected: SourceList,
    facts: CollectionFacts,
    has_deferred: bool,
    /// The same with every deferred record made, if there are any.
    spelled_out: OnceLock<SourceList>,
}

#[derive(Default)]
struct SourceList {
    parts: Vec<SnapshotPart>,
    records: Vec<MetricsRecord>,
}

/// One step in the order of a snapshot's sources.
pub(crate) enum SnapshotPart {
    /// Its records run to the next such source's.
    Source {
        name: Arc<str>,
        first_record: usize,
    },
    Deferred(Box<dyn DeferredSources>),
}

/// How far a snapshot has been read.
#[derive(Default)]
pub(crate) struct SourceCursor {
    part: usize,
    index: usize,
}

impl Snapshot {
    pub(crate) fn new(
        prefix: Arc<str>,
        parts: Vec<SnapshotPart>,
        records: Vec<MetricsRecord>,
        facts: CollectionFacts,
        twins: &mut Twins,
    ) -> Self {
        let has_deferred = parts.iter().any(|part| matches!(part, SnapshotPart::Deferred(_)));
        let mut collected = SourceList { parts, records };
        twins.tag(&mut collected);
        Self(Arc::new(Contents { prefix, collected, facts, has_deferred, spelled_out: OnceLock::new() }))
    }

    /// The prefix of the system that took the snapshot, such as `ResourceManager`.
    pub fn prefix(&self) -> &str {
        &self.0.prefix
    }

    pub(crate) fn facts(&self) -> &CollectionFacts {
        &self.0.facts
    }

    /// Every record, in the order of its source.
    pub fn records(&self) -> &[MetricsRecord] {
        &self.spelled_out().records
    }

    /// Each source's name with its records, in the order of registration.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &[MetricsRecord])> {
        let listing = self.spelled_out();
        (0..listing.parts.len()).filter_map(|position| listing.source_at(position))
    }

    /// The records of the source `name`.
    pub fn source(&self, name: &str) -> Option<&[MetricsRecord]> {
        self.sources().find_map(|(source, records)| (source == name).then_some(records))
    }

    /// Passes the next wanted source to `visit`. A deferred one's records last only that long.
    pub(crate) fn visit_next<R>(
        &self,
        cursor: &mut SourceCursor,
        is_wanted: impl Fn(&str) -> bool,
        visit: impl FnOnce(&str, &[MetricsRecord]) -> R,
    ) -> Option<R> {
        let Contents { collected, facts, .. } = &*self.0;
        loop {
            if let SnapshotPart::Deferred(sources) = collected.parts.get(cursor.part)?
                && cursor.index < sources.count()
            {
                let (index, name) = (cursor.index, sources.name(cursor.index));
                cursor.index += 1;
                if is_wanted(&name) {
                    let mut collector = facts.collector();
                    sources.get_metrics(index, &mut collector);
                    facts.apply(&name, collector.records_mut(), 0);
                    return Some(visit(&name, collector.records()));
                }
                continue;
            }
            let source = collected.source_at(cursor.part);
            *cursor = SourceCursor { part: cursor.part + 1, index: 0 };
            if let Some((name, records)) = source
                && is_wanted(name)
            {
                return Some(visit(name, records));
            }
        }
    }

    /// For a reader that has no use for the sources' names, which are then mostly not made.
    pub(crate) fn each_record(&self, mut visit: impl FnMut(&MetricsRecord)) {
        let Contents { collected, facts, .. } = &*self.0;
        let mut collector = facts.collector();
        for (position, part) in collected.parts.iter().enumerate() {
            let SnapshotPart::Deferred(sources) = part else {
                for record in collected.source_at(position).map_or(&[][..], |(_, records)| records) {
                    visit(record);
                }
                continue;
            };
            for index in 0..sources.count() {
                sources.get_metrics(index, &mut collector);
                let name = if facts.filters_records() { sources.name(index) } else { String::new() };
                facts.apply(&name, collector.records_mut(), 0);
                for record in collector.records() {
                    visit(record);
                }
                collector.recycle();
            }
        }
    }

    fn spelled_out(&self) -> &SourceList {
        let Contents { collected, spelled_out, .. } = &*self.0;
        if !self.0.has_deferred {
            return collected;
        }
        spelled_out.get_or_init(|| {
            let (mut listing, mut cursor) = (SourceList::default(), SourceCursor::default());
            let mut keep = |name: &str, records: &[MetricsRecord]| {
                listing
                    .parts
                    .push(SnapshotPart::Source { name: name.into(), first_record: listing.records.len() });
                listing.records.extend_from_slice(records);
            };
            while self.visit_next(&mut cursor, |_| true, &mut keep).is_some() {}
            listing
        })
    }
}

impl SourceList {
    /// `None` for a deferred part.
    fn source_at(&self, position: usize) -> Option<(&str, &[MetricsRecord])> {
        let SnapshotPart::Source { name, first_record } = &self.parts[position] else { return None };
        let end = self.parts[position + 1..].iter().find_map(|next| match next {
            SnapshotPart::Source { first_record, .. } => Some(*first_record),
            SnapshotPart::Deferred(_) => None,
        });
        Some((name, &self.records[*first_record..end.unwrap_or(self.records.len())]))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<_> = self.sources().collect();
        formatter.debug_struct("Snapshot").field("prefix", &self.prefix()).field("sources", &sources).finish()
    }
}

impl AsRef<[MetricsRecord]> for Snapshot {
    fn as_ref(&self) -> &[MetricsRecord] {
        self.records()
    }
}

/// Sources whose figures have been read, and whose records are made only as a reader comes to them.
///
/// A record takes about 32 bytes a metric, where the figures behind it often take a few. Each call must give the
/// same result every time, and must not block. A panic cuts the reader's answer or batch short.
pub trait DeferredSources: Send + Sync + 'static {
    /// How many sources there are.
    fn count(&self) -> usize;

    /// The name of the source at `index`, which is below the count.
    fn name(&self, index: usize) -> String;

    /// Adds that source's records.
    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector);
}

static HOSTNAME: Described =
    Described::new("Hostname", "The host that the process runs on", Options::DEFAULT);

/// What holds for a whole collection, and the tags and filters that each of its records gets.
#[derive(Clone, Debug)]
pub(crate) struct CollectionFacts {
    /// From when the system was made until this collection.
    pub(crate) lifetime: Range<SystemTime>,
    /// False if a source or group has been left out, because it panicked.
    pub(crate) is_whole: bool,
    /// The kinds of source name that groups own.
    pub(crate) group_kinds: Arc<[Arc<str>]>,
    /// Those of groups that have gone, and are in no later batch.
    pub(crate) leaving_kinds: Arc<[Arc<str>]>,
    tags: Arc<[MetricsTag]>,
    hostname: MetricsTag,
    filters: Option<Arc<SourceFilters>>,
}

impl CollectionFacts {
    pub(crate) fn new(
        lifetime: Range<SystemTime>,
        tags: Arc<[MetricsTag]>,
        hostname: Arc<str>,
        filters: Option<&Arc<SourceFilters>>,
    ) -> Self {
        let hostname = MetricsTag { info: HOSTNAME.info(), value: Some(hostname) };
        Self {
            lifetime,
            is_whole: true,
            group_kinds: Arc::default(),
            leaving_kinds: Arc::default(),
            tags,
            hostname,
            filters: filters.filter(|filters| filters.filters_records()).cloned(),
        }
    }

    /// If not, [`apply`](Self::apply) does not look at the source's name.
    fn filters_records(&self) -> bool {
        self.filters.is_some()
    }

    /// For deferred records, which carry the time of the collection and end no interval.
    fn collector(&self) -> MetricsCollector {
        MetricsCollector::of(Collection { now: self.lifetime.end, clock: None, publish: None })
    }

    /// Tags and filters the records of `source`, which are those from `first` on.
    pub(crate) fn apply(&self, source: &str, records: &mut Vec<MetricsRecord>, first: usize) {
        for record in &mut records[first..] {
            for tag in self.tags.iter() {
                // Prometheus spells both in lower case, and would have to leave one out.
                if !record.tags.iter().any(|own| own.name().eq_ignore_ascii_case(tag.name())) {
                    record.tags.push(tag.clone());
                }
            }
            if !record.tags.iter().any(names_a_host) {
                record.tags.push(self.hostname.clone());
            }
        }
        if let Some(filters) = &self.filters {
            let (filters, own) = (filters.of(source), records.split_off(first));
            records.extend(own.iter().filter_map(|record| Some(filters.apply(record)?.into_owned())));
        }
    }
}

/// Another library's label `hostname` is what our tag would be in Prometheus.
fn names_a_host(tag: &MetricsTag) -> bool {
    tag.name() == "Hostname" || tag.name() == "hostname" && tag.info.options().verbatim
}
