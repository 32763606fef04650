mod series;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;

pub use self::series::SeriesLabels;
use self::series::{KeptLabels, Overflow, Remembered, Series, hash_of, values_of};
use super::DEFAULT_CAP;
use super::derive::{Flatten, Nesting};
use super::registry::RunTimeNames;
use super::window::FirstCollection;
use crate::record::{MetricsCollector, MetricsInfo, MetricsTag, MutableMetric, RecordBuilder, capitalized};

/// A metric, or a derived struct of them, for each set of label values.
///
/// Each series is emitted as a record of its own: the labels as tags, then the tags of the record that holds the
/// family.
///
/// Past a cap of 10,000 series, new label sets share *overflow* series. There each label that is text has the value
/// [`OVERFLOW`](crate::OVERFLOW), and the others, such as a status, keep theirs. If none is text, those of the widest
/// type give way. The counter `<Name>Overflows` then appears, which counts such lookups, and a warning is logged.
///
/// Places that [`remove`](Self::remove) and [`retain`](Self::retain) free can be taken at once. Only while a gauge of
/// an overflow series is not 0 do the label sets that have overflowed stay there, so that it is lowered where it was
/// raised. They are remembered approximately, in at most 4.25 MiB: after a million, 2% of new sets are taken for one.
///
/// ```
/// use metrics2::testing::{assert_counter, get_metrics, with_tag};
/// use metrics2::{Family, Labels, Metrics, MutableCounterLong};
///
/// #[derive(Labels)]
/// struct Call<'a> {
///     method: &'a str,
///     status: u16,
/// }
///
/// #[derive(Default, Metrics)]
/// struct Http {
///     #[metric]
///     requests: Family<Call<'static>, MutableCounterLong>,
/// }
///
/// let http = Http::default();
/// let method = String::from("GET");
/// http.requests.get_or_create(&Call { method: &method, status: 200 }).incr();
/// assert_counter("Requests", 1, with_tag("method", "GET", get_metrics(&http)));
/// ```
pub struct Family<L, M> {
    table: RwLock<SeriesTable<M>>,
    hasher: RandomState,
    make: Box<dyn Fn() -> M + Send + Sync>,
    cap: usize,
    kept: KeptLabels,
    names: Vec<MetricsInfo>,
    first_collection: FirstCollection,
    has_warned: AtomicBool,
    run_time_names: RunTimeNames,
    labels: PhantomData<fn(L)>,
}

struct SeriesTable<M> {
    series: HashTable<Series<M>>,
    overflow: Option<Overflow<M>>,
}

impl<L: Labels, M: MutableMetric> Family<L, M> {
    /// A family whose series are made by `make`. If they are all `M::default()`, use [`Family::default`].
    pub fn new(make: impl Fn() -> M + Send + Sync + 'static) -> Self {
        Self {
            table: RwLock::new(SeriesTable { series: HashTable::new(), overflow: None }),
            hasher: RandomState::default(),
            make: Box::new(make),
            cap: DEFAULT_CAP,
            kept: KeptLabels::narrow::<L>(),
            names: L::NAMES.iter().map(|&name| name.into()).collect(),
            first_collection: FirstCollection::default(),
            has_warned: AtomicBool::new(false),
            run_time_names: RunTimeNames::new(),
            labels: PhantomData,
        }
    }

    /// Sets how many series are kept apart, not counting the overflow series.
    #[must_use]
    pub fn with_cap(self, cap: usize) -> Self {
        Self { cap, ..self }
    }

    /// Lets these labels keep their values past the cap too, so that totals by them stay exact. With `["queue"]`, the
    /// users who do not fit share one overflow series for each queue.
    ///
    /// There are at most 10,000 such series, or as many as the cap if that is more. A name that is no label is logged
    /// and ignored, and so is a choice of all the labels.
    #[must_use]
    pub fn with_kept_labels<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { kept: KeptLabels::chosen::<L>(names), ..self }
    }

    /// The series with these labels, made if it is new. Finding one that exists does not allocate.
    ///
    /// Keep the handle where a series is updated often, and wherever a gauge is raised and later lowered.
    #[inline(always)]
    pub fn get_or_create(&self, labels: &impl Labels<Static = L>) -> Arc<M> {
        let hash = self.hash(labels);
        let found = self.find(&self.table.read(), hash, labels).cloned();
        found.unwrap_or_else(|| self.insert(hash, labels))
    }

    /// The series with these labels, if it exists.
    pub fn get(&self, labels: &impl Labels<Static = L>) -> Option<Arc<M>> {
        let hash = self.hash(labels);
        self.table
            .read()
            .series
            .find(hash, |series| series.has(labels))
            .map(|series| Arc::clone(&series.metric))
    }

    /// Removes a series, and says whether there was one. Handles to it still work, but are no longer published.
    pub fn remove(&self, labels: &impl Labels<Static = L>) -> bool {
        let hash = self.hash(labels);
        // Bound to a name, so that the metric is dropped after the lock is released.
        let removed = self
            .table
            .write()
            .series
            .find_entry(hash, |series| series.has(labels))
            .ok()
            .map(|entry| entry.remove().0);
        self.recover();
        removed.is_some()
    }

    /// Removes each series for which `keep` is false, such as all those of a queue that has gone. Overflow series stay.
    ///
    /// No lock is held while `keep` runs, so it may use the family. A series that is made meanwhile stays.
    ///
    /// ```
    /// # #[derive(metrics2::Labels)]
    /// # struct Call { queue: &'static str }
    /// let calls: metrics2::Family<Call, metrics2::MutableCounterLong> = Default::default();
    /// calls.get_or_create(&Call { queue: "etl" }).incr();
    /// calls.retain(|labels, _calls| labels.get("queue") != Some("etl"));
    /// assert!(calls.is_empty());
    /// ```
    pub fn retain(&self, mut keep: impl FnMut(SeriesLabels<'_>, &M) -> bool) {
        // Declared first, so that the metrics are dropped after the lock is released.
        let mut unwanted: Vec<_> = self.table.read().series.iter().map(|it| (it.hash, it.parts())).collect();
        unwanted.retain(|(_, (values, metric))| !keep(SeriesLabels { names: L::NAMES, values }, metric));
        let mut table = self.table.write();
        for (hash, (_, metric)) in &unwanted {
            if let Ok(entry) = table.series.find_entry(*hash, |series| Arc::ptr_eq(&series.metric, metric)) {
                entry.remove();
            }
        }
        drop(table);
        self.recover();
    }

    /// Removes every series.
    pub fn clear(&self) {
        let _removed: SeriesTable<M> = std::mem::replace(
            &mut self.table.write(),
            SeriesTable { series: HashTable::new(), overflow: None },
        );
    }

    /// The number of series, not counting the overflow series.
    pub fn len(&self) -> usize {
        self.table.read().series.len()
    }

    /// Whether [`len`](Self::len) is 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn hash(&self, labels: &impl Labels) -> u64 {
        hash_of(labels, &self.hasher)
    }

    /// The series itself or, if these labels can have none, the overflow series.
    #[inline]
    fn find<'a>(&self, table: &'a SeriesTable<M>, hash: u64, labels: &impl Labels) -> Option<&'a Arc<M>> {
        if let Some(series) = table.series.find(hash, |series| series.has(labels)) {
            return Some(&series.metric);
        }
        let overflow = table.overflow.as_ref()?;
        if !overflow.remembered.has(hash) {
            if table.series.len() < self.cap {
                return None;
            }
            overflow.remembered.add(hash);
        }
        overflow.find(labels, &self.kept).inspect(|_| _ = overflow.lookups.fetch_add(1, Relaxed))
    }

    #[cold]
    fn insert(&self, hash: u64, labels: &impl Labels) -> Arc<M> {
        // Made before the lock is taken, since `make` is the caller's code. It is dropped if another thread wins.
        let metric = Arc::new((self.make)());
        self.first_collection.give(None, &*metric);
        let values = values_of(labels);

        let mut table = self.table.write();
        if let Some(existing) = self.find(&table, hash, labels) {
            return Arc::clone(existing);
        }
        if table.series.len() >= self.cap
            || self.kept.is_overflow(&values)
            || table.overflow.as_ref().is_some_and(|overflow| overflow.remembered.has(hash))
        {
            let overflow = table.overflow.get_or_insert_with(|| Overflow::new(self.cap.max(DEFAULT_CAP)));
            overflow.remembered.add(hash);
            *overflow.lookups.get_mut() += 1;
            return overflow.insert(labels, &self.kept, &metric);
        }
        let series = Series { hash, values, metric: Arc::clone(&metric) };
        table.series.insert_unique(hash, series, |series| series.hash);
        metric
    }

    /// Lets the label sets that have overflowed take free places, unless one may still have a gauge to lower.
    fn recover(&self) {
        let table = self.table.read();
        let Some(overflow) =
            table.overflow.as_ref().filter(|it| table.series.len() < self.cap && !it.remembered.is_empty())
        else {
            return;
        };
        let lookups = overflow.lookups.load(Relaxed);
        // Whoever has a handle may be about to raise its gauge.
        let metrics: Vec<_> =
            overflow.metrics().map(|it| (Arc::strong_count(it) > 1, Arc::clone(it))).collect();
        std::sync::atomic::fence(Acquire);
        drop(table);

        let mut has_gauges = false;
        for (is_held, metric) in metrics {
            for level in levels(&*metric) {
                if is_held || level != 0.0 {
                    return;
                }
                has_gauges = true;
            }
        }
        if let Some(overflow) = &mut self.table.write().overflow
            && (!has_gauges || *overflow.lookups.get_mut() == lookups)
        {
            overflow.remembered = Remembered::default();
            self.has_warned.store(false, Relaxed);
        }
    }

    /// Done by a collection, since an update does no I/O.
    fn report_overflow(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>) {
        let read = |overflow: &Overflow<M>| (overflow.lookups.load(Relaxed), !overflow.remembered.is_empty());
        let Some((lookups, is_in_use)) = self.table.read().overflow.as_ref().map(read) else { return };
        let name = match info.name() {
            "" => L::NAMES.iter().map(|label| capitalized(label)).collect(),
            name => name.to_owned(),
        };
        if is_in_use && !self.has_warned.swap(true, Relaxed) {
            log::warn!(
                "the family `{name}` has reached its cap of {} series, so new values of {:?} count as `{}`",
                self.cap,
                L::NAMES,
                super::OVERFLOW
            );
        }
        self.run_time_names.guard(record);
        record.counter((name + "Overflows", "Lookups that found the family full"), lookups);
    }

    /// Calls `fill` for each series in the order of its labels, with no lock held.
    fn each_series(&self, record: &mut RecordBuilder<'_>, fill: impl Fn(&M, &mut RecordBuilder<'_>)) {
        let table = self.table.read();
        let mut own: Vec<_> = table.series.iter().map(Series::parts).collect();
        let mut overflow: Vec<_> = table.overflow.iter().flat_map(|it| it.series(L::NAMES.len())).collect();
        drop(table);
        for series in [&mut own, &mut overflow] {
            series.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        }

        let mut tags: Vec<MetricsTag> =
            self.names.iter().map(|info| MetricsTag { info: info.clone(), value: None }).collect();
        for (values, metric) in own.into_iter().chain(overflow) {
            for (tag, value) in tags.iter_mut().zip(&*values) {
                tag.value = Some(Arc::clone(value));
            }
            record.add_series(&tags, |record| fill(&metric, record));
        }
    }
}

/// The gauges of `metric` that a program can raise.
fn levels(metric: &impl MutableMetric) -> Vec<f64> {
    let mut collector = MetricsCollector::for_levels();
    collector.add_record("").metric("", metric, true);
    let metrics = collector.records().iter().flat_map(|record| record.metrics());
    metrics.filter(|metric| metric.value.is_gauge()).filter_map(|metric| metric.value.as_f64()).collect()
}

impl<L: Labels, M: MutableMetric + Default + 'static> Default for Family<L, M> {
    fn default() -> Self {
        Self::new(M::default)
    }
}

impl<L: Labels, M: MutableMetric> MutableMetric for Family<L, M> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        self.first_collection.remember(info, record);
        self.report_overflow(info, record);
        self.recover();
        self.each_series(record, |metric, record| metric.snapshot(info, record, all));
    }
}

#[diagnostic::do_not_recommend]
impl<L: Labels, M: MutableMetric + Flatten> Flatten for Family<L, M> {
    fn add_fields(&self, nesting: Nesting<'_>, record: &mut RecordBuilder<'_>, all: bool) {
        match nesting {
            Nesting::Field(info) => self.snapshot(info, record, all),
            Nesting::Record | Nesting::Flattened => self.snapshot(&"".into(), record, all),
        }
    }
}

impl<L, M> fmt::Debug for Family<L, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let series = self.table.read().series.len();
        formatter
            .debug_struct("Family")
            .field("labels", &self.names)
            .field("series", &series)
            .finish_non_exhaustive()
    }
}

/// The named labels that pick one series of a [`Family`](crate::Family). Derive it on a struct: each field's name
/// is a label's name, and its type is a [`LabelValue`](trait@LabelValue).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of labels",
    note = "labels are named, so put them in a struct with `#[derive(Labels)]`"
)]
pub trait Labels {
    /// This type with every lifetime `'static`, which is how a family's type names it.
    type Static: Labels + 'static;

    /// The names of the labels.
    const NAMES: &'static [&'static str];

    /// The [`BITS`](LabelValue::BITS) of each label's type, in the same order. If it is empty, all count as text.
    const BITS: &'static [u32] = &[];

    /// Calls `visit` with each label's text, in the order of `NAMES`.
    fn visit(&self, visit: &mut impl FnMut(&str));
}

/// The value of one label: text, an integer or a `bool`. Derive it for an enum of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a label",
    label = "does not implement `LabelValue`"
)]
pub trait LabelValue {
    /// How many bits tell the values apart, or `u32::MAX` for text. In a full family the widest labels give way.
    const BITS: u32 = u32::MAX;

    /// Calls `visit` once, with the value's text.
    fn with_text(&self, visit: impl FnOnce(&str));
}

macro_rules! label_values {
    (|$this:ident| $text:expr, $bits:expr, for $($label:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl LabelValue for $label {
            const BITS: u32 = $bits;

            #[inline]
            fn with_text(&self, visit: impl FnOnce(&str)) {
                let $this = self;
                visit($text);
            }
        }
    )*};
}

label_values!(|text| text, u32::MAX, for str, String, Box<str>, Arc<str>, Cow<'_, str>);
label_values!(|number| itoa::Buffer::new().format(*number), Self::BITS, for u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
label_values!(|flag| if *flag { "true" } else { "false" }, 1, for bool);

#[diagnostic::do_not_recommend]
impl<T: LabelValue + ?Sized> LabelValue for &T {
    const BITS: u32 = T::BITS;

    #[inline]
    fn with_text(&self, visit: impl FnOnce(&str)) {
        (**self).with_text(visit);
    }
}
