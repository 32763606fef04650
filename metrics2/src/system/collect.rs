//! The table of what is registered, and its collection into a snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::SystemCore;
use super::run::Run;
use crate::error::Error;
use crate::record::{Collection, MetricsCollector, MetricsSource, Publish, kind_of};
use crate::sink::{STATS_SOURCE, Worker};
use crate::snapshot::{CollectionFacts, GroupCollector, Snapshot, SourceGroup, Wanted};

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
        publish: Option<Publish>,
        wanted: &'a dyn Wanted,
    ) -> GroupCollector<'a> {
        let (now, clock) = (self.clock.now(), Some(Arc::clone(&self.clock)));
        let collection = Collection { now, clock, publish: publish.map(Arc::new) };
        let (tags, hostname) = (Arc::clone(&self.tags.lock()), Arc::clone(&self.hostname.lock()));
        let facts = CollectionFacts::new(self.made..now, tags, hostname, run.map(|run| &run.filters));
        GroupCollector::new(MetricsCollector::of(collection), wanted, facts)
    }

    /// Collects what is wanted, ends the averaging intervals, and hands the batch to the `due` sinks.
    pub(super) fn publish(
        &self,
        run: Option<&Run>,
        wanted: &dyn Wanted,
        due: &[Arc<Worker>],
        is_last: bool,
    ) -> Snapshot {
        // To a sink, an older batch after a newer one would look as if every counter had started again.
        let _turn = self.turn.lock();
        // A sink that must miss this batch keeps its interval open, so that its next mean has these samples.
        let (due, busy): (Vec<_>, Vec<_>) =
            due.iter().cloned().partition(|worker| is_last || worker.has_room());
        let mut waiting = run.map(Run::workers).unwrap_or_default();
        waiting.retain(|worker| !due.iter().any(|own| Arc::ptr_eq(own, worker)));
        let names =
            |workers: &[Arc<Worker>]| workers.iter().map(|it| Arc::clone(&it.named_sink.name)).collect();
        let batch =
            self.collect(run, Some(Publish { due: names(&due), waiting: names(&waiting), is_last }), wanted);
        let _timer = self.stats.publish.time();
        for worker in due {
            if is_last { worker.close(Some(&batch)) } else { worker.offer(&batch) }
        }
        busy.iter().for_each(|worker| worker.miss_batch());
        batch
    }

    /// A publish ends the averaging intervals, so it meets every source, wanted or not. Any other read changes nothing.
    pub(super) fn collect(
        &self,
        run: Option<&Run>,
        publish: Option<Publish>,
        wanted: &dyn Wanted,
    ) -> Snapshot {
        let started = Instant::now();
        let mut sources = self.sources.lock();
        let mut members = sources.members();
        // Bound to names, so that a group is dropped after the lock is released.
        let (mut _replaced, mut leaving) = (Vec::new(), Vec::new());
        if let Some(publish) = &publish {
            _replaced = sources.take_replaced();
            members.extend(sources.departed.iter().map(|departed| Arc::clone(&departed.group)));
            leaving = sources.take_served(publish);
        }
        drop(sources);
        let mut into = self.collector(run, publish, wanted);
        let (mut met, mut panicked, mut passed_over, mut narrowed) = (0, 0, 0, Vec::new());
        for member in &members {
            if !into.ends_interval() && !member.is_wanted(wanted) {
                passed_over += 1;
                continue;
            }
            match self.collect_member(member, &mut into) {
                Collected::Sources(count) => met += count,
                Collected::Narrowed { added } => narrowed.push((member, added)),
                Collected::Panicked => panicked += 1,
            }
        }
        if into.ends_interval() {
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
        let groups = members.iter().filter(|member| matches!(***member, Registered::Group(..)));
        into.into_snapshot(
            Arc::clone(&self.prefix),
            groups.flat_map(|group| group.names()).cloned().collect(),
            leaving.iter().flat_map(|departed| departed.group.names()).cloned().collect(),
            &mut self.twins.lock(),
        )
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

pub(super) enum Registered {
    Source(Arc<str>, Arc<dyn MetricsSource>),
    /// A source that reads another library's registry.
    Registry(Arc<str>, Arc<dyn MetricsSource>),
    /// With the kinds of source name that it owns.
    Group(Vec<Arc<str>>, Arc<dyn SourceGroup>),
}

impl Registered {
    /// `None` if a group cannot say.
    pub(super) fn source_count(&self) -> Option<usize> {
        match self {
            Self::Source(..) | Self::Registry(..) => Some(1),
            Self::Group(_, group) => catch_unwind(AssertUnwindSafe(|| group.source_count())).ok().flatten(),
        }
    }

    pub(super) fn is_wanted(&self, wanted: &dyn Wanted) -> bool {
        match self {
            Self::Source(name, _) => wanted.wants_source(name),
            Self::Registry(name, _) => wanted.wants_registries() && wanted.wants_source(name),
            Self::Group(..) => true,
        }
    }

    pub(super) fn names(&self) -> &[Arc<str>] {
        match self {
            Self::Source(name, _) | Self::Registry(name, _) => std::slice::from_ref(name),
            Self::Group(kinds, _) => kinds,
        }
    }
}

/// The table of what is registered.
#[derive(Default)]
pub(super) struct Sources {
    /// By serial number, which is the order of registration.
    members: BTreeMap<u64, Arc<Registered>>,
    /// The serial number for each source's name and each group's kinds.
    serials: HashMap<Arc<str>, u64>,
    next_serial: u64,
    departed: Vec<Departed>,
}

/// A group that has gone, and whose last figures some sink has yet to get. It is in every batch until then, since to
/// a sink, one that came back would be new.
struct Departed {
    group: Arc<Registered>,
    /// The names of the sinks that have.
    served: BTreeSet<Arc<str>>,
}

impl Sources {
    pub(super) fn insert(&mut self, member: &Arc<Registered>) -> Result<u64, Error> {
        let taken = match &**member {
            Registered::Source(name, _) | Registered::Registry(name, _) => {
                (&**name == STATS_SOURCE || self.owner_of(name).is_some()).then_some(name)
            }
            Registered::Group(kinds, _) => {
                self.serials.keys().find(|name| kinds.iter().any(|kind| **kind == *kind_of(name)))
            }
        };
        if let Some(name) = taken {
            return Err(Error::DuplicateSource(name.to_string()));
        }
        let serial = self.next_serial;
        self.next_serial += 1;
        self.serials.extend(member.names().iter().map(|name| (Arc::clone(name), serial)));
        self.members.insert(serial, Arc::clone(member));
        Ok(serial)
    }

    /// Returns what is no longer held. With `keeps_it`, the group replaces any departed one that shares a kind.
    pub(super) fn remove_group(&mut self, serial: u64, keeps_it: bool) -> Vec<Arc<Registered>> {
        let Some(group) = self.remove(serial) else { return Vec::new() };
        let shares_a_kind =
            |old: &mut Departed| old.group.names().iter().any(|kind| group.names().contains(kind));
        let mut let_go: Vec<_> = self.departed.extract_if(.., shares_a_kind).map(|old| old.group).collect();
        if keeps_it {
            self.departed.push(Departed { group, served: BTreeSet::new() });
        } else {
            let_go.push(group);
        }
        let_go
    }

    /// The departed groups whose place another has taken.
    fn take_replaced(&mut self) -> Vec<Departed> {
        let is_replaced =
            |old: &mut Departed| old.group.names().iter().any(|kind| self.serials.contains_key(kind));
        self.departed.extract_if(.., is_replaced).collect()
    }

    /// The departed groups that every sink has had once it gets `publish`.
    fn take_served(&mut self, publish: &Publish) -> Vec<Departed> {
        let is_served = |departed: &mut Departed| {
            departed.served.extend(publish.due.iter().cloned());
            publish.waiting.iter().all(|sink| departed.served.contains(sink))
        };
        self.departed.extract_if(.., is_served).collect()
    }

    fn remove(&mut self, serial: u64) -> Option<Arc<Registered>> {
        let member = self.members.remove(&serial)?;
        for name in member.names() {
            self.serials.remove(name);
        }
        Some(member)
    }

    pub(super) fn remove_source(&mut self, name: &str) -> Option<Arc<Registered>> {
        let serial = *self.serials.get(name)?;
        matches!(**self.members.get(&serial)?, Registered::Source(..) | Registered::Registry(..))
            .then(|| self.remove(serial))?
    }

    /// The source of this name, or the group that owns its kind.
    pub(super) fn owner_of(&self, name: &str) -> Option<Arc<Registered>> {
        let member = |name: &str| self.members.get(self.serials.get(name)?);
        let group = || member(kind_of(name)).filter(|owner| matches!(***owner, Registered::Group(..)));
        member(name).or_else(group).cloned()
    }

    /// Empties the table. Serial numbers go on, so that an old `Registration` cannot remove a new member.
    pub(super) fn take_all(&mut self) -> Self {
        std::mem::replace(self, Self { next_serial: self.next_serial, ..Self::default() })
    }

    pub(super) fn members(&self) -> Vec<Arc<Registered>> {
        self.members.values().cloned().collect()
    }
}

/// What `offer_source!` leaves for `MetricsSystem::register_offered`.
#[doc(hidden)]
pub struct OfferedSource {
    pub name: &'static str,
    pub source: fn() -> &'static dyn MetricsSource,
}

impl std::fmt::Debug for OfferedSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("OfferedSource").field(&self.name).finish()
    }
}

inventory::collect!(OfferedSource);
