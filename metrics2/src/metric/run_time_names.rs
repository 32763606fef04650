//! Names that a metric makes at run time, which neither the derive nor registration can check against others.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use parking_lot::Mutex;

use crate::{Metric, MetricsInfo, MetricsTag, RecordBuilder};

const MAX_WARNINGS: usize = 100;

/// Held by each metric that makes names.
#[derive(Debug, Default)]
pub(super) struct RunTimeNames {
    is_registered: AtomicBool,
    repeats: OnceLock<Arc<Repeats>>,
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

/// The repeated names that have been logged.
#[derive(Debug, Default)]
pub(crate) struct Repeats(Mutex<HashSet<String>>);

impl Repeats {
    /// Keeps the first tag, and the first metric, of each name.
    pub(crate) fn remove(&self, record: &MetricsInfo, tags: &mut Vec<MetricsTag>, metrics: &mut Vec<Metric>) {
        self.keep_first(record, tags, MetricsTag::name);
        self.keep_first(record, metrics, Metric::name);
    }

    fn keep_first<T>(&self, record: &MetricsInfo, items: &mut Vec<T>, name_of: fn(&T) -> &str) {
        let mut seen = HashSet::default();
        let is_first: Vec<bool> = items.iter().map(|item| seen.insert(name_of(item))).collect();
        let mut is_first = is_first.into_iter();
        items.retain(|item| {
            let keeps = is_first.next() == Some(true);
            if !keeps && self.is_news(name_of(item)) {
                log::warn!(
                    "the record `{}` has `{}` twice, and only the first is published; rename one, as with \
                     `MutableRates::with_prefix`",
                    record.name(),
                    name_of(item)
                );
            }
            keeps
        });
    }

    fn is_news(&self, name: &str) -> bool {
        let mut logged = self.0.lock();
        logged.len() < MAX_WARNINGS && !logged.contains(name) && logged.insert(name.to_owned())
    }
}
