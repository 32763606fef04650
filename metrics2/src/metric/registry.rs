//! Metrics that are named at run time.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::window::FirstCollection;
use crate::error::Error;
use crate::record::{
    MetricsCollector, MetricsInfo, MetricsSource, MetricsTag, MutableMetric, RecordBuilder, RepeatedNames,
    TagValue,
};

/// Metrics and tags that are made at run time.
///
/// It is a source of its own, or a `#[metric]` field whose contents join that struct's record under their own names.
///
/// ```
/// use metrics2::{MetricsInfo, MetricsRegistry, MutableCounterLong, MutableStat};
///
/// let registry = MetricsRegistry::new("Volumes");
/// registry.set_context("dfs");
/// let reads = registry.insert(format!("Disk{}Reads", 1), MutableCounterLong::new())?;
/// registry.insert(MetricsInfo::new("Sync", "Time to sync").extended(), MutableStat::new())?;
/// reads.incr();
///
/// assert_eq!(registry.get::<MutableCounterLong>("Disk1Reads").unwrap().value(), 1);
/// # Ok::<(), metrics2::Error>(())
/// ```
pub struct MetricsRegistry {
    info: MetricsInfo,
    contents: Mutex<RegistryContents>,
    first_collection: FirstCollection,
    run_time_names: RunTimeNames,
}

#[derive(Default)]
struct RegistryContents {
    tags: Vec<MetricsTag>,
    /// By serial number, which is the order of insertion.
    metrics: BTreeMap<u64, (MetricsInfo, Arc<dyn Stored>)>,
    serials: HashMap<String, u64>,
}

trait Stored: MutableMetric + Any + Send + Sync {}

impl<M: MutableMetric + Any + Send + Sync> Stored for M {}

impl MetricsRegistry {
    /// An empty registry. `info` names its record when it is a source of its own.
    pub fn new(info: impl Into<MetricsInfo>) -> Self {
        Self {
            info: info.into(),
            contents: Mutex::default(),
            first_collection: FirstCollection::default(),
            run_time_names: RunTimeNames::new(),
        }
    }

    /// Adds a metric of any type, and returns it for updates.
    ///
    /// # Errors
    ///
    /// If the name is in use, is empty or holds whitespace.
    pub fn insert<M>(&self, info: impl Into<MetricsInfo>, metric: M) -> Result<Arc<M>, Error>
    where
        M: MutableMetric + Send + Sync + 'static,
    {
        let info: MetricsInfo = info.into();
        if info.name().is_empty() || info.name().contains(char::is_whitespace) {
            return Err(Error::InvalidName(info.name().to_owned()));
        }
        let metric = Arc::new(metric);
        self.first_collection.give(Some(&info), &*metric);
        let mut contents = self.contents.lock();
        if contents.serials.contains_key(info.name()) {
            return Err(Error::DuplicateMetric(info.name().to_owned()));
        }
        let serial = contents.metrics.last_key_value().map_or(0, |(last, _)| last + 1);
        contents.serials.insert(info.name().to_owned(), serial);
        contents.metrics.insert(serial, (info, Arc::clone(&metric) as Arc<dyn Stored>));
        Ok(metric)
    }

    /// The metric `name`, if there is one of type `M`.
    pub fn get<M: MutableMetric + Send + Sync + 'static>(&self, name: &str) -> Option<Arc<M>> {
        let contents = self.contents.lock();
        let metric = Arc::clone(&contents.metrics[contents.serials.get(name)?].1);
        (metric as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// The metric of this name, made as `M::default()` if there is none.
    ///
    /// # Errors
    ///
    /// If a metric of another type has the name, or the name is empty or holds whitespace.
    pub fn get_or_create<M>(&self, info: impl Into<MetricsInfo>) -> Result<Arc<M>, Error>
    where
        M: MutableMetric + Default + Send + Sync + 'static,
    {
        let info: MetricsInfo = info.into();
        match self.get(info.name()) {
            Some(metric) => Ok(metric),
            // Another thread may have made it since.
            None => self.insert(&info, M::default()).or_else(|error| self.get(info.name()).ok_or(error)),
        }
    }

    /// Removes the metric `name`, and says whether there was one.
    pub fn remove(&self, name: &str) -> bool {
        let mut contents = self.contents.lock();
        let removed = contents.serials.remove(name).and_then(|serial| contents.metrics.remove(&serial));
        drop(contents);
        removed.is_some()
    }

    /// The name and description of the registry itself.
    pub fn info(&self) -> &MetricsInfo {
        &self.info
    }

    /// The name and options of each metric, in the order of insertion. A stat is one metric.
    pub fn metrics(&self) -> Vec<MetricsInfo> {
        self.contents.lock().metrics.values().map(|(info, _)| info.clone()).collect()
    }

    /// The tags, in order.
    pub fn tags(&self) -> Vec<MetricsTag> {
        self.contents.lock().tags.clone()
    }

    /// The tag `name`, if there is one.
    pub fn tag(&self, name: &str) -> Option<MetricsTag> {
        self.contents.lock().tags.iter().find(|tag| tag.name() == name).cloned()
    }

    /// Adds a tag, or replaces its value.
    pub fn set_tag(&self, info: impl Into<MetricsInfo>, value: impl TagValue) {
        let tag = MetricsTag { info: info.into(), value: value.tag_value() };
        let tags = &mut self.contents.lock().tags;
        match tags.iter_mut().find(|old| old.name() == tag.name()) {
            Some(old) => *old = tag,
            None => tags.push(tag),
        }
    }

    /// Sets the `Context` tag.
    pub fn set_context(&self, context: &str) {
        self.set_tag("Context", context);
    }
}

impl MutableMetric for MetricsRegistry {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        self.first_collection.remember(info, record);
        self.run_time_names.guard(record);
        let contents = self.contents.lock();
        let (tags, metrics): (_, Vec<_>) =
            (contents.tags.clone(), contents.metrics.values().cloned().collect());
        drop(contents);
        for MetricsTag { info, value } in tags {
            record.tag(info, value);
        }
        for (info, metric) in &metrics {
            metric.snapshot(info, record, all);
        }
    }
}

impl MetricsSource for MetricsRegistry {
    fn get_metrics(&self, collector: &mut MetricsCollector, all: bool) {
        self.snapshot(&self.info, &mut collector.add_record(&self.info), all);
    }
}

impl Default for MetricsRegistry {
    fn default() -> Self {
        Self::new("MetricsRegistry")
    }
}

impl fmt::Debug for MetricsRegistry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MetricsRegistry").field("name", &self.info).finish_non_exhaustive()
    }
}

/// Names that a metric makes at run time, which neither the derive nor registration can check against others.
///
/// Held by each metric that makes names.
#[derive(Debug, Default)]
pub(super) struct RunTimeNames {
    is_registered: AtomicBool,
    repeats: OnceLock<Arc<RepeatedNames>>,
}

impl RunTimeNames {
    pub(super) const fn new() -> Self {
        Self { is_registered: AtomicBool::new(false), repeats: OnceLock::new() }
    }

    /// Has the record rid of repeated names when it is complete.
    pub(super) fn guard(&self, record: &mut RecordBuilder<'_>) {
        // A system's first collection is the registration, which must see a repeated name in order to refuse it.
        let is_registration = record.collection().clock.is_some() && !self.is_registered.swap(true, Relaxed);
        if !is_registration && record.repeats.is_none() {
            record.repeats = Some(Arc::clone(self.repeats.get_or_init(Arc::default)));
        }
    }
}
