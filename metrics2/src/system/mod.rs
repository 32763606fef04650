//! The registry of sources, their collection, and the running system.

mod beans;
pub(crate) mod collect;
mod lifecycle;
mod run;
mod stats;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::{Mutex, ReentrantMutex};

use self::collect::{OfferedSource, Registered, Sources};
use self::lifecycle::{Lifecycle, StopOnDrop};
use self::run::Run;
use self::stats::SystemStats;
use crate::clock::{Clock, SystemClock};
use crate::error::Error;
use crate::record::{MetricsInfo, MetricsSource, MetricsTag, TagValue};
use crate::sink::STATS_SOURCE;
use crate::snapshot::{Everything, Snapshot, SourceGroup, Twins};

/// Sources under their names, and the sinks that get their records. A cheap clone; systems share nothing with each
/// other, and have no thread until they are [started](Self::start) or publish to a sink.
///
/// Dropping the last clone [stops](Self::stop) the system, so its sinks get a last batch. That waits for up to 5 seconds.
///
/// It holds no lock while it runs a source or sink, so those may use the system. A source that panics loses only its
/// own records, and is counted in `SourcePanics`.
///
/// ```
/// use metrics2::{MetricsRegistry, MetricsSystem};
///
/// let system = MetricsSystem::new("NameNode");
/// system.register("Rpc", MetricsRegistry::new("Rpc"))?;
/// assert!(system.register("Rpc", MetricsRegistry::new("Rpc")).is_err());
/// assert!(system.snapshot().source("Rpc").is_some());
/// # Ok::<(), metrics2::Error>(())
/// ```
#[derive(Clone)]
pub struct MetricsSystem(
    Arc<SystemCore>,
    #[expect(dead_code, reason = "it acts when dropped")] Arc<StopOnDrop>,
);

struct SystemCore {
    prefix: Arc<str>,
    clock: Arc<dyn Clock>,
    made: SystemTime,
    hostname: Mutex<Arc<str>>,
    tags: Mutex<Arc<[MetricsTag]>>,
    sources: Mutex<Sources>,
    twins: Mutex<Twins>,
    beans: crate::encode::jmx::PlainBeans,
    stats: Arc<SystemStats>,
    lifecycle: Mutex<Lifecycle>,
    /// Held through a publish. A source may itself publish.
    turn: ReentrantMutex<()>,
}

/// Keeps a [`SourceGroup`] registered until it is dropped.
///
/// The group is then still published until each sink has had its last figures, or another group takes its place.
#[must_use = "the group is unregistered when this is dropped"]
#[derive(Debug)]
pub struct Registration {
    system: Weak<SystemCore>,
    serial: u64,
}

impl MetricsSystem {
    /// A system on the operating system's clock. `prefix` is the service in `/jmx`, and selects its lines of
    /// `hadoop-metrics2.properties`.
    pub fn new(prefix: &str) -> Self {
        Self::with_clock(prefix, SystemClock)
    }

    /// A system on a clock of the caller's.
    pub fn with_clock(prefix: &str, clock: impl Clock) -> Self {
        let core = Arc::new(SystemCore {
            prefix: prefix.into(),
            made: clock.now(),
            clock: Arc::new(clock),
            hostname: Mutex::new(gethostname::gethostname().to_string_lossy().into()),
            tags: Mutex::default(),
            sources: Mutex::default(),
            twins: Mutex::default(),
            beans: Default::default(),
            stats: Arc::default(),
            lifecycle: Mutex::default(),
            turn: ReentrantMutex::default(),
        });
        Self(Arc::clone(&core), Arc::new(StopOnDrop(core)))
    }

    /// The prefix, as it was given.
    pub fn prefix(&self) -> &str {
        &self.0.prefix
    }

    /// The system's clock.
    pub fn clock(&self) -> Arc<dyn Clock> {
        Arc::clone(&self.0.clock)
    }

    /// Replaces the `Hostname` tag that ends every record. By default it is the machine's name.
    pub fn set_hostname(&self, hostname: &str) {
        *self.0.hostname.lock() = hostname.into();
    }

    /// Adds a tag, such as the cluster or region, to every record from now on, or replaces its value. `None` removes it.
    ///
    /// It stands after a record's own tags and before `Hostname`. A record that has a tag of this name, in any letter
    /// case, keeps its own.
    ///
    /// ```
    /// let system = metrics2::MetricsSystem::new("NameNode");
    /// system.set_tag("Cluster", "east");
    /// system.register("Rpc", metrics2::MetricsRegistry::new("Rpc"))?;
    /// assert_eq!(system.snapshot().records()[0].tag("Cluster"), Some("east"));
    /// # Ok::<(), metrics2::Error>(())
    /// ```
    pub fn set_tag(&self, info: impl Into<MetricsInfo>, value: impl TagValue) {
        let tag = MetricsTag { info: info.into(), value: value.tag_value() };
        let mut shared = self.0.tags.lock();
        let mut tags = shared.to_vec();
        match tags.iter_mut().find(|old| old.name().eq_ignore_ascii_case(tag.name())) {
            Some(old) => *old = tag,
            None => tags.push(tag),
        }
        tags.retain(|tag| tag.value.is_some());
        *shared = tags.into();
    }

    /// Registers `source` under `name`, and returns it for updates.
    ///
    /// The source is collected once here. That checks its names, and gives its metrics their options and the system's clock.
    ///
    /// If it has the record, tags and metrics of an earlier source, as a second instance of a struct does, its records
    /// get the tag `Source` with this name.
    ///
    /// # Errors
    ///
    /// If the name is taken, or if one of the source's records has a name twice.
    pub fn register<S: MetricsSource + 'static>(
        &self,
        name: impl AsRef<str>,
        source: S,
    ) -> Result<Arc<S>, Error> {
        let source = Arc::new(source);
        let (name, shared) = (Arc::from(name.as_ref()), Arc::clone(&source) as Arc<dyn MetricsSource>);
        let mut collector = self.0.collector(None, None, &Everything);
        self.0.collect_member(&Registered::Source(Arc::clone(&name), Arc::clone(&shared)), &mut collector);
        if let Some(repeated) = collector.records().iter().find_map(|record| record.repeated_name()) {
            return Err(Error::DuplicateMetric(repeated.to_owned()));
        }
        let member = Arc::new(if collector.has_read_registry() {
            Registered::Registry(name, shared)
        } else {
            Registered::Source(name, shared)
        });
        self.0.sources.lock().insert(&member)?;
        Ok(source)
    }

    /// Registers every source that the program offers with [`offer_source!`](crate::offer_source), by name.
    ///
    /// # Errors
    ///
    /// The first refusal of [`register`](Self::register). The other sources are registered all the same.
    pub fn register_offered(&self) -> Result<(), Error> {
        let mut offers: Vec<&OfferedSource> = inventory::iter::<OfferedSource>.into_iter().collect();
        offers.sort_by_key(|offer| offer.name);
        let outcomes: Vec<Result<(), Error>> =
            offers.iter().map(|offer| self.register(offer.name, (offer.source)()).map(drop)).collect();
        outcomes.into_iter().collect()
    }

    /// Registers a group, which then owns every source name whose part before the first comma is among `kinds`.
    ///
    /// # Errors
    ///
    /// If a source or another group has a name of one of those kinds.
    pub fn register_group(&self, kinds: &[&str], group: Arc<dyn SourceGroup>) -> Result<Registration, Error> {
        let member = Arc::new(Registered::Group(kinds.iter().map(|&kind| kind.into()).collect(), group));
        let serial = self.0.sources.lock().insert(&member)?;
        Ok(Registration { system: Arc::downgrade(&self.0), serial })
    }

    /// Removes the source `name` and frees the name. False if there is none, or if it belongs to a group.
    pub fn unregister(&self, name: impl AsRef<str>) -> bool {
        // Bound to a name, so that the source is dropped after the lock is released.
        let removed = self.0.sources.lock().remove_source(name.as_ref());
        self.0.twins.lock().forget(name.as_ref());
        removed.is_some()
    }

    /// The source registered as `name`.
    pub fn source(&self, name: impl AsRef<str>) -> Option<Arc<dyn MetricsSource>> {
        let name = name.as_ref();
        if name == STATS_SOURCE {
            return Some(Arc::clone(&self.0.stats) as Arc<dyn MetricsSource>);
        }
        let member = self.0.sources.lock().owner_of(name)?;
        match &*member {
            Registered::Source(_, source) | Registered::Registry(_, source) => Some(Arc::clone(source)),
            Registered::Group(_, group) => Arc::clone(group).source(name),
        }
    }

    /// Collects every source. This only looks: it ends no interval, and no sink hears of it.
    pub fn snapshot(&self) -> Snapshot {
        self.0.collect(self.0.run().as_deref(), None, &Everything)
    }

    /// A snapshot that may lack what `wanted` does not want.
    #[cfg(any(feature = "http", feature = "prometheus-client-0_26"))]
    pub(crate) fn snapshot_of(&self, wanted: &dyn crate::snapshot::Wanted) -> Snapshot {
        self.0.collect(self.0.run().as_deref(), None, wanted)
    }

    #[cfg(feature = "http")]
    pub(crate) fn count_answer_cut_short(&self) {
        self.0.stats.answers_cut_short.incr();
    }

    /// Collects every source, ends the averaging interval of each stat, and queues the batch for every sink,
    /// whatever its period. A sink whose queue is full drops it, so [`flush`](Self::flush) between two calls.
    ///
    /// It waits for a publish that another thread has begun.
    pub fn publish_now(&self) -> Snapshot {
        let run = self.0.run_for_publish();
        let workers = run.as_deref().map(Run::workers).unwrap_or_default();
        self.0.publish(run.as_deref(), &Everything, &workers, false)
    }
}

impl SystemCore {
    fn run(&self) -> Option<Arc<Run>> {
        self.lifecycle.lock().run.clone()
    }
}

impl fmt::Debug for MetricsSystem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MetricsSystem").field("prefix", &self.0.prefix).finish_non_exhaustive()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(system) = self.system.upgrade() {
            let owes_a_batch = system.lifecycle.lock().owes_a_batch();
            // Bound to a name, so that a group is dropped after the lock is released.
            let _removed = system.sources.lock().remove_group(self.serial, owes_a_batch);
        }
    }
}
