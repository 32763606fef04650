//! A recorder's series, and the index that finds one by the facade's key.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use foldhash::HashMap;
use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};

use crate::bridge::foreign::{ForeignRecords, LabelPairs};
use crate::metric::OVERFLOW;
use crate::record::{MetricValue, MetricsInfo, Unit};

const MAX_NAMES: usize = 10_000;
const MAX_SERIES: usize = 50_000;
/// For a name, and for the labels of a series together.
const MAX_TEXT_BYTES: usize = 2048;

/// What the tables of a recorder may still take.
pub(super) struct SeriesBudget {
    each_name: usize,
    left: AtomicUsize,
}

impl SeriesBudget {
    pub(super) fn new(cap: usize) -> Self {
        Self { each_name: cap, left: AtomicUsize::new(cap.max(MAX_SERIES)) }
    }

    fn take_one(&self, taken_by_name: usize) -> bool {
        taken_by_name < self.each_name
            && self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

pub(super) struct Table<M> {
    by_name: Mutex<HashMap<Box<str>, SeriesOfName<M>>>,
    has_refused: AtomicBool,
}

struct SeriesOfName<M> {
    info: MetricsInfo,
    series: HashMap<LabelPairs, Arc<M>>,
    overflow: Option<(LabelPairs, Arc<M>)>,
    has_warned: bool,
}

pub(super) enum Found<M> {
    /// Only so many keys lead to such a series, so they may be remembered.
    Own(Arc<M>),
    Shared(Arc<M>),
    Refused,
}

impl<M> Table<M> {
    /// A description may come before the first series, after it or never.
    pub(super) fn describe(&self, name: &str, description: &str, unit: Option<Unit>) {
        self.with_name(name, |named| {
            named.info = MetricsInfo::verbatim(name, description, unit.or(named.info.unit()))
        });
    }

    pub(super) fn series<'a>(
        &self,
        name: &str,
        labels: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
        room: &SeriesBudget,
        make: impl FnOnce() -> M,
    ) -> Found<M> {
        // Order does not count, and of two labels with one name the last wins.
        let (given, labels) = (labels.len(), labels.collect::<BTreeMap<_, _>>());
        let fits =
            labels.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() <= MAX_TEXT_BYTES;
        let own: LabelPairs = labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let found = if own.len() == given { Found::Own } else { Found::Shared };
        let find = |named: &mut SeriesOfName<M>| {
            if let Some(metric) = named.series.get(&own) {
                return found(Arc::clone(metric));
            }
            if own.is_empty() || fits && room.take_one(named.series.len()) {
                return found(Arc::clone(named.series.entry(own).or_insert(Arc::new(make()))));
            }
            let (_, metric) = named.overflow.get_or_insert_with(|| {
                (own.iter().map(|(name, _)| (Arc::clone(name), OVERFLOW.into())).collect(), Arc::new(make()))
            });
            Found::Shared(Arc::clone(metric))
        };
        self.with_name(name, find).unwrap_or(Found::Refused)
    }

    pub(super) fn read(&self, records: &mut ForeignRecords, value_of: impl Fn(&M) -> MetricValue) {
        // Copied out, so that a new series waits only for the copy.
        let (mut all, mut newly_full) = (Vec::new(), Vec::new());
        for named in self.by_name.lock().values_mut() {
            if named.overflow.is_some() && !std::mem::replace(&mut named.has_warned, true) {
                newly_full.push(named.info.clone());
            }
            let overflow = named.overflow.iter().map(|(labels, metric)| (labels, metric));
            for (labels, metric) in named.series.iter().chain(overflow) {
                all.push((named.info.clone(), Arc::clone(labels), Arc::clone(metric)));
            }
        }
        for (info, labels, metric) in all {
            records.add(&info, labels, value_of(&metric));
        }
        // Said here, since an update does no I/O.
        for name in newly_full {
            log::warn!("the metric {name:?} has no room for some of its labels, which count as `{OVERFLOW}`");
        }
        if self.has_refused.swap(false, Relaxed) {
            log::warn!(
                "a metric of the `metrics` crate is left out: its name is empty, has over {MAX_TEXT_BYTES} bytes, \
                or comes after {MAX_NAMES} others"
            );
        }
    }

    fn with_name<R>(&self, name: &str, work: impl FnOnce(&mut SeriesOfName<M>) -> R) -> Option<R> {
        let mut by_name = self.by_name.lock();
        if let Some(named) = by_name.get_mut(name) {
            return Some(work(named));
        }
        if by_name.len() >= MAX_NAMES || !(1..=MAX_TEXT_BYTES).contains(&name.len()) {
            self.has_refused.store(true, Relaxed);
            return None;
        }
        let named = SeriesOfName {
            info: MetricsInfo::verbatim(name, name, None),
            series: HashMap::default(),
            overflow: None,
            has_warned: false,
        };
        Some(work(by_name.entry(name.into()).or_insert(named)))
    }
}

impl<M> Default for Table<M> {
    fn default() -> Self {
        Self { by_name: Mutex::default(), has_refused: AtomicBool::new(false) }
    }
}

/// Threads that use different series then seldom touch the same lock.
const SHARDS: usize = 16;

/// Finds a series by the facade's own key. Its macros do that at every use, so this neither allocates nor hashes.
pub(super) struct Index<K, H>(Box<[Shard<K, H>; SHARDS]>);

#[repr(align(128))]
struct Shard<K, H>(RwLock<HashTable<(u64, K, H)>>);

impl<K: Eq, H: Clone> Index<K, H> {
    #[inline]
    pub(super) fn get(&self, hash: u64, key: &K) -> Option<H> {
        self.shard(hash).read().find(hash, |(_, own, _)| own == key).map(|(_, _, handle)| handle.clone())
    }

    pub(super) fn insert(&self, hash: u64, key: K, handle: H) {
        let mut table = self.shard(hash).write();
        table.entry(hash, |(_, own, _)| *own == key, |(hash, ..)| *hash).or_insert((hash, key, handle));
    }

    /// By middle bits, since the table goes by those at both ends.
    #[inline]
    fn shard(&self, hash: u64) -> &RwLock<HashTable<(u64, K, H)>> {
        &self.0[(hash >> 32) as usize % SHARDS].0
    }
}

impl<K, H> Default for Index<K, H> {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shard(RwLock::default()))))
    }
}
