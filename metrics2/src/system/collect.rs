//! Collects a system's sources into a snapshot.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::SystemCore;
use super::run::Run;
use super::sources::Registered;
use crate::record::{Collection, MetricsCollector, MetricsSource};
use crate::sink::STATS_SOURCE;
use crate::snapshot::{CollectionFacts, GroupCollector, Snapshot, Wanted};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It changes nothing.
    Read,
    /// It ends the averaging intervals, so it must meet every source, wanted or not.
    Publish,
}

/// What became of a member.
pub(super) enum Collected {
    Sources(usize),
    /// A group that may have left out sources that are not wanted.
    Narrowed {
        added: usize,
    },
    Panicked,
}

impl SystemCore {
    pub(super) fn collector<'a>(
        &self,
        run: Option<&Run>,
        purpose: Purpose,
        wanted: &'a dyn Wanted,
    ) -> GroupCollector<'a> {
        let (now, clock) = (self.clock.now(), Some(Arc::clone(&self.clock)));
        let collection = Collection { now, clock, publish: (purpose == Purpose::Publish).then(Arc::default) };
        let (tags, hostname) = (Arc::clone(&self.tags.lock()), Arc::clone(&self.hostname.lock()));
        let facts = CollectionFacts::new(self.made..now, tags, hostname, run.map(|run| &run.filters));
        GroupCollector::new(MetricsCollector::of(collection), wanted, facts)
    }

    /// Collects what is wanted, ends the averaging intervals, and calls `hand_over` with the batch.
    pub(super) fn publish(
        &self,
        run: Option<&Run>,
        wanted: &dyn Wanted,
        hand_over: impl FnOnce(&Snapshot),
    ) -> Snapshot {
        // To a sink, an older batch after a newer one would look as if every counter had started again.
        let _turn = self.turn.lock();
        let batch = self.collect(run, Purpose::Publish, wanted);
        let _timer = self.stats.publish.time();
        hand_over(&batch);
        batch
    }

    pub(super) fn collect(&self, run: Option<&Run>, purpose: Purpose, wanted: &dyn Wanted) -> Snapshot {
        let started = Instant::now();
        let members = self.sources.lock().members();
        let mut into = self.collector(run, purpose, wanted);
        let (mut met, mut panicked, mut passed_over, mut narrowed) = (0, 0, 0, Vec::new());
        for member in &members {
            if purpose == Purpose::Read && !member.is_wanted(wanted) {
                passed_over += 1;
                continue;
            }
            match self.collect_member(member, &mut into) {
                Collected::Sources(count) => met += count,
                Collected::Narrowed { added } => narrowed.push((member, added)),
                Collected::Panicked => panicked += 1,
            }
        }
        if purpose == Purpose::Publish {
            self.stats.snapshot.add(started.elapsed());
        }

        let all = met + panicked + passed_over;
        if passed_over == 0 {
            self.stats.last_panicked.store(panicked, Relaxed);
        }
        let shows_stats = run.is_some() || self.stats.has_faults();
        // Counting what a group has left out takes work, which is done only for someone who will see it.
        if narrowed.is_empty() || shows_stats && wanted.wants_source(STATS_SOURCE) {
            let all = all
                + narrowed
                    .into_iter()
                    .map(|(member, added)| member.source_count().unwrap_or(added))
                    .sum::<usize>();
            self.stats.num_all_sources.set(all as i32);
            self.stats
                .num_active_sources
                .set(all.saturating_sub(self.stats.last_panicked.load(Relaxed)) as i32);
        }
        if shows_stats {
            self.stats.get_metrics(into.add_source(STATS_SOURCE), true);
        }
        into.into_snapshot(Arc::clone(&self.prefix))
    }

    /// Nothing is added if the member panics.
    pub(super) fn collect_member(&self, member: &Registered, into: &mut GroupCollector<'_>) -> Collected {
        let before = into.begin_member();
        let outcome = catch_unwind(AssertUnwindSafe(|| match member {
            Registered::Source(name, source) | Registered::Registry(name, source) => {
                source.get_metrics(into.add_source(Arc::clone(name)), true)
            }
            Registered::Group(_, group) => group.collect(into),
        }));
        if outcome.is_err() {
            into.undo(before);
            self.stats.source_panics.incr();
            log::error!("the source `{}` panicked; its records are left out", member.names().join("`, `"));
            return Collected::Panicked;
        }
        let added = into.sources_since(before);
        if into.has_narrowed() { Collected::Narrowed { added } } else { Collected::Sources(added) }
    }
}
