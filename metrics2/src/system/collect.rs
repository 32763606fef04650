//! Collects a system's sources into a snapshot.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use super::Shared;
use super::run::Run;
use super::sources::Member;
use super::stats::STATS_SOURCE;
use crate::collector::Collection;
use crate::config::SourceFilters;
use crate::info::{Described, Options};
use crate::sink::Worker;
use crate::snapshot::SourceStart;
use crate::{GroupCollector, MetricsCollector, MetricsSource, MetricsTag, Snapshot};

static HOSTNAME: Described =
    Described::new("Hostname", "The host that the process runs on", Options::DEFAULT);

impl Shared {
    pub(super) fn collector(&self, publish: Option<Arc<()>>) -> MetricsCollector {
        MetricsCollector::of(Collection {
            now: self.clock.now(),
            clock: Some(Arc::clone(&self.clock)),
            publish,
        })
    }

    /// Collects, ends the averaging intervals, and calls `hand_over` for each worker of the run.
    pub(super) fn publish(&self, run: Option<&Run>, hand_over: impl Fn(&Worker, &Snapshot)) -> Snapshot {
        let batch = self.collect(run, Some(Arc::new(())));
        let _timer = self.stats.publish.time();
        for worker in run.iter().flat_map(|run| run.workers()) {
            hand_over(&worker, &batch);
        }
        batch
    }

    pub(super) fn collect(&self, run: Option<&Run>, publish: Option<Arc<()>>) -> Snapshot {
        let started = publish.is_some().then(Instant::now);
        let members = self.sources.lock().members();
        let mut collector = self.collector(publish);
        let mut sources = Vec::with_capacity(members.len() + 1);
        let mut into = GroupCollector { collector: &mut collector, sources: &mut sources };
        let panicked = members.iter().filter(|member| !self.collect_member(member, &mut into)).count();

        if let Some(started) = started {
            self.stats.snapshot.add(started.elapsed());
        }
        self.stats.num_active_sources.set(into.sources.len() as i32);
        self.stats.num_all_sources.set((into.sources.len() + panicked) as i32);
        if run.is_some() || self.stats.source_panics.value() > 0 {
            self.stats.get_metrics(into.add_source(STATS_SOURCE), true);
        }

        let hostname = MetricsTag { info: HOSTNAME.info(), value: Some(Arc::clone(&self.hostname.lock())) };
        for record in collector.records_mut() {
            if record.tags.iter().all(|tag| tag.name() != hostname.name()) {
                record.tags.push(hostname.clone());
            }
        }
        let snapshot = Snapshot::new(Arc::clone(&self.prefix), sources, collector.into_records());
        match run {
            Some(run) if run.filters.filters_records() => filtered(&snapshot, &run.filters),
            _ => snapshot,
        }
    }

    /// False, with nothing added, if the member panics.
    pub(super) fn collect_member(&self, member: &Member, into: &mut GroupCollector<'_>) -> bool {
        let (records_before, sources_before) = (into.collector.records().len(), into.sources.len());
        let outcome = catch_unwind(AssertUnwindSafe(|| match member {
            Member::Source(name, source) => source.get_metrics(into.add_source(Arc::clone(name)), true),
            Member::Group(_, group) => group.collect(into),
        }));
        if outcome.is_err() {
            into.collector.records_mut().truncate(records_before);
            into.sources.truncate(sources_before);
            self.stats.source_panics.incr();
            log::error!("the source `{}` panicked; its records are left out", member.names().join("`, `"));
        }
        outcome.is_ok()
    }
}

fn filtered(snapshot: &Snapshot, filters: &SourceFilters) -> Snapshot {
    let (mut sources, mut kept) = (Vec::new(), Vec::new());
    for (name, records) in snapshot.sources() {
        sources.push(SourceStart { name: name.into(), first_record: kept.len() });
        kept.extend(records.iter().filter_map(|record| filters.of(name).apply(record)).map(Cow::into_owned));
    }
    Snapshot::new(snapshot.prefix().into(), sources, kept)
}
