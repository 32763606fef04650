//! Sources that are collected together, and that may be too many to hold as records.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{CollectionFacts, DeferredSources, Snapshot, SnapshotPart, Twins};
use crate::record::{Metric, MetricsCollector, MetricsInfo, MetricsRecord, MetricsSource, MutableMetric};

/// Sources that are collected together, so that their figures agree, yet are found by name.
///
/// See [`MetricsSystem::register_group`](crate::MetricsSystem::register_group).
pub trait SourceGroup: Send + Sync {
    /// Collects every source of the group as of one moment. It may leave out what the collector does not want.
    fn collect(&self, collector: &mut GroupCollector<'_>);

    /// The source with this whole name, if the group has it.
    fn source(self: Arc<Self>, name: &str) -> Option<Arc<dyn MetricsSource>>;

    /// How many sources it has. A group that leaves out what is not wanted gives this, for `NumActiveSources`.
    fn source_count(&self) -> Option<usize> {
        None
    }
}

/// Gathers the sources of a [`SourceGroup`].
pub struct GroupCollector<'a> {
    collector: MetricsCollector,
    parts: Vec<SnapshotPart>,
    wanted: &'a dyn Wanted,
    facts: CollectionFacts,
    /// The name of the source that is being added, and its first record.
    open: Option<(Arc<str>, usize)>,
    /// The unwanted ones too.
    source_count: usize,
    /// Whether the member in hand has been told that something is not wanted.
    has_narrowed: AtomicBool,
}

/// How much a collector held before a member was collected.
#[derive(Clone, Copy)]
pub(crate) struct UndoPoint {
    records: usize,
    parts: usize,
    sources: usize,
}

impl<'a> GroupCollector<'a> {
    /// Starts the source `name`. The records added until the next call are its records.
    pub fn add_source(&mut self, name: impl Into<Arc<str>>) -> &mut MetricsCollector {
        self.close_source();
        self.open = Some((name.into(), self.collector.records().len()));
        self.source_count += 1;
        &mut self.collector
    }

    /// Adds sources whose records are made later, one source at a time.
    pub fn add_deferred(&mut self, sources: impl DeferredSources) {
        self.close_source();
        self.source_count += sources.count();
        self.parts.push(SnapshotPart::Deferred(Box::new(sources)));
    }

    /// What `metric` emits in this collection, for a deferred source to keep. In a publish this ends its interval.
    pub fn collect_metric(&self, info: &MetricsInfo, metric: &impl MutableMetric) -> Vec<Metric> {
        let mut scratch = MetricsCollector::of(self.collector.collection().clone());
        scratch.add_record(info).metric(info, metric, true);
        scratch.into_records().into_iter().next().map(|record| record.metrics).unwrap_or_default()
    }

    /// Whether this collection is a system's publish, the only kind that ends an averaging interval.
    pub fn ends_interval(&self) -> bool {
        self.collector.collection().publish.is_some()
    }

    /// False if no source is wanted whose name has this value for `key`, or with `None` lacks the key.
    ///
    /// The key `name` stands for the part before the first comma. At a tick with no sink, nothing is wanted, and a
    /// group need only [collect](Self::collect_metric) its stats.
    pub fn wants_key(&self, key: &str, value: Option<&str>) -> bool {
        self.note(self.wanted.wants_key(key, value))
    }

    /// False if no record is wanted that has this value for `tag`.
    pub fn wants_tag(&self, tag: &str, value: &str) -> bool {
        self.note(self.wanted.wants_tag(tag, value))
    }

    fn note(&self, is_wanted: bool) -> bool {
        if !is_wanted {
            self.has_narrowed.store(true, Relaxed);
        }
        is_wanted
    }

    pub(crate) fn new(collector: MetricsCollector, wanted: &'a dyn Wanted, facts: CollectionFacts) -> Self {
        Self {
            collector,
            parts: Vec::new(),
            wanted,
            facts,
            open: None,
            source_count: 0,
            has_narrowed: AtomicBool::new(false),
        }
    }

    pub(crate) fn begin_member(&mut self) -> UndoPoint {
        self.close_source();
        *self.has_narrowed.get_mut() = false;
        UndoPoint {
            records: self.collector.records().len(),
            parts: self.parts.len(),
            sources: self.source_count,
        }
    }

    /// Takes back what has been added since `point`.
    pub(crate) fn undo(&mut self, point: UndoPoint) {
        self.collector.records_mut().truncate(point.records);
        self.parts.truncate(point.parts);
        self.facts.is_whole = false;
        (self.source_count, self.open) = (point.sources, None);
    }

    pub(crate) fn sources_since(&self, point: UndoPoint) -> usize {
        self.source_count - point.sources
    }

    pub(crate) fn records(&self) -> &[MetricsRecord] {
        self.collector.records()
    }

    pub(crate) fn has_read_registry(&self) -> bool {
        self.collector.has_read_registry
    }

    pub(crate) fn has_narrowed(&self) -> bool {
        self.has_narrowed.load(Relaxed)
    }

    pub(crate) fn into_snapshot(
        mut self,
        prefix: Arc<str>,
        group_kinds: Arc<[Arc<str>]>,
        leaving_kinds: Arc<[Arc<str>]>,
        twins: &mut Twins,
    ) -> Snapshot {
        (self.facts.group_kinds, self.facts.leaving_kinds) = (group_kinds, leaving_kinds);
        self.close_source();
        Snapshot::new(prefix, self.parts, self.collector.into_records(), self.facts, twins)
    }

    /// A source that nobody wants was collected to end its intervals, and is not kept.
    fn close_source(&mut self) {
        let Some((name, first_record)) = self.open.take() else { return };
        if self.wanted.wants_source(&name) {
            self.facts.apply(&name, self.collector.records_mut(), first_record);
            self.parts.push(SnapshotPart::Source { name, first_record });
        } else {
            self.collector.records_mut().truncate(first_record);
        }
    }
}

impl fmt::Debug for GroupCollector<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GroupCollector").field("sources", &self.source_count).finish_non_exhaustive()
    }
}

/// What the reader of a collection can use, so that the rest need not be collected.
///
/// An answer of false means that the reader surely has no use for it.
pub(crate) trait Wanted: Sync {
    fn wants_source(&self, _name: &str) -> bool {
        true
    }

    /// False if another library's registry asks. Its owner may hold a lock on it, which reading it would wait for.
    fn wants_registries(&self) -> bool {
        true
    }

    /// See [`GroupCollector::wants_key`](crate::GroupCollector::wants_key).
    fn wants_key(&self, _key: &str, _value: Option<&str>) -> bool {
        true
    }

    /// See [`GroupCollector::wants_tag`](crate::GroupCollector::wants_tag).
    fn wants_tag(&self, _tag: &str, _value: &str) -> bool {
        true
    }
}

pub(crate) struct Everything;

impl Wanted for Everything {}
