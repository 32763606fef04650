//! The series of a family, and the overflow series that take what is past its cap.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::metric::{Labels, OVERFLOW};

/// The text of each label.
pub(super) type Values = Arc<[Arc<str>]>;

/// The labels of one series, as [`Family::retain`](crate::Family::retain) shows them.
#[derive(Clone, Copy, Debug)]
pub struct SeriesLabels<'a> {
    pub(super) names: &'static [&'static str],
    pub(super) values: &'a [Arc<str>],
}

impl<'a> SeriesLabels<'a> {
    /// The text of the label `name`, if the family has such a label.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.names.iter().zip(self.values).find_map(|(&own, value)| (own == name).then_some(&**value))
    }
}

pub(super) struct Series<M> {
    pub(super) hash: u64,
    pub(super) values: Values,
    pub(super) metric: Arc<M>,
}

impl<M> Series<M> {
    #[inline]
    pub(super) fn has(&self, labels: &impl Labels) -> bool {
        let (mut values, mut equal) = (self.values.iter(), true);
        labels.visit(&mut |value| equal = equal && values.next().is_some_and(|own| same_text(own, value)));
        equal
    }

    pub(super) fn parts(&self) -> (Values, Arc<M>) {
        (Arc::clone(&self.values), Arc::clone(&self.metric))
    }
}

#[inline]
pub(super) fn hash_of(labels: &impl Labels, hasher: &RandomState) -> u64 {
    let mut hasher = hasher.build_hasher();
    labels.visit(&mut |value| hasher.write(value.as_bytes()));
    hasher.finish()
}

pub(super) fn values_of<L: Labels>(labels: &L) -> Values {
    let mut values = Vec::with_capacity(L::NAMES.len());
    labels.visit(&mut |value| values.push(Arc::from(value)));
    values.into()
}

/// Labels are mostly short, and for those a call to `memcmp` would be a fifth of a lookup.
#[inline]
fn same_text(left: &str, right: &str) -> bool {
    fn ends<const N: usize>(text: &str) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (text.as_bytes().first_chunk(), text.as_bytes().last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            4..8 => ends::<4>(left) == ends::<4>(right),
            8..=16 => ends::<8>(left) == ends::<8>(right),
            _ => left == right,
        }
}

/// Bloom filters of label sets: they may claim one too many, but never forget one. The family's lock orders a write
/// before the removal that would make it matter.
#[derive(Default)]
pub(super) struct Remembered {
    /// The second is made once the first has taken its share.
    filters: [OnceLock<Box<[AtomicU64]>>; 2],
    count: AtomicU64,
}

const FILTER_WORDS: [usize; 2] = [1 << 15, 1 << 19];
const FIRST_FILTER_SETS: u64 = 100_000;

impl Remembered {
    pub(super) fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    #[inline]
    pub(super) fn has(&self, hash: u64) -> bool {
        self.filters.iter().filter_map(OnceLock::get).any(|filter| {
            let (word, bits) = place_in(filter, hash);
            word.load(Relaxed) & bits == bits
        })
    }

    pub(super) fn add(&self, hash: u64) {
        let which = usize::from(self.count.fetch_add(1, Relaxed) >= FIRST_FILTER_SETS);
        let filter =
            self.filters[which].get_or_init(|| (0..FILTER_WORDS[which]).map(|_| AtomicU64::new(0)).collect());
        let (word, bits) = place_in(filter, hash);
        word.fetch_or(bits, Relaxed);
    }
}

/// Four bits of one word, so that a lookup is a single load.
#[inline]
fn place_in(filter: &[AtomicU64], hash: u64) -> (&AtomicU64, u64) {
    let bit = |shift: u32| 1 << ((hash >> shift) % 64);
    (&filter[hash as usize & (filter.len() - 1)], bit(40) | bit(46) | bit(52) | bit(58))
}

/// Where a family counts the label sets that have no series of their own.
pub(super) struct Overflow<M> {
    /// The label sets that have come here since no gauge here was raised.
    pub(super) remembered: Remembered,
    /// How often a lookup has ended here.
    pub(super) lookups: AtomicU64,
    by_kept_labels: HashTable<Series<M>>,
    hasher: RandomState,
    /// For `by_kept_labels`. Nothing leaves that table, so what it has no room for never gets in later.
    cap: usize,
    /// The series whose labels are all `OVERFLOW`.
    rest: Option<Arc<M>>,
}

impl<M> Overflow<M> {
    pub(super) fn new(cap: usize) -> Self {
        Self {
            remembered: Remembered::default(),
            lookups: AtomicU64::new(0),
            by_kept_labels: HashTable::new(),
            hasher: RandomState::default(),
            cap,
            rest: None,
        }
    }

    #[inline]
    pub(super) fn find(&self, labels: &impl Labels, kept: &KeptLabels) -> Option<&Arc<M>> {
        if kept.0.is_empty() {
            return self.rest.as_ref();
        }
        let masked = Masked { labels, kept };
        match self.by_kept_labels.find(hash_of(&masked, &self.hasher), |series| series.has(&masked)) {
            Some(series) => Some(&series.metric),
            None => self.rest.as_ref().filter(|_| self.belongs_to_rest(&masked)),
        }
    }

    /// The series for `labels`, which is `metric` if there was none.
    pub(super) fn insert(&mut self, labels: &impl Labels, kept: &KeptLabels, metric: &Arc<M>) -> Arc<M> {
        let masked = Masked { labels, kept };
        if let Some(existing) = self.find(labels, kept) {
            return Arc::clone(existing);
        } else if self.belongs_to_rest(&masked) {
            self.rest = Some(Arc::clone(metric));
        } else {
            let hash = hash_of(&masked, &self.hasher);
            let series = Series { hash, values: values_of(&masked), metric: Arc::clone(metric) };
            self.by_kept_labels.insert_unique(hash, series, |series| series.hash);
        }
        Arc::clone(metric)
    }

    fn belongs_to_rest(&self, masked: &impl Labels) -> bool {
        let mut keeps_a_value = false;
        masked.visit(&mut |value| keeps_a_value |= value != OVERFLOW);
        !keeps_a_value || self.by_kept_labels.len() >= self.cap
    }

    pub(super) fn metrics(&self) -> impl Iterator<Item = &Arc<M>> {
        self.by_kept_labels.iter().map(|series| &series.metric).chain(&self.rest)
    }

    pub(super) fn series(&self, label_count: usize) -> impl Iterator<Item = (Values, Arc<M>)> {
        let rest = self.rest.clone().map(|metric| (vec![Arc::from(OVERFLOW); label_count].into(), metric));
        self.by_kept_labels.iter().map(Series::parts).chain(rest)
    }
}

/// The positions of the labels that keep their values in an overflow series.
pub(super) struct KeptLabels(Vec<usize>);

impl KeptLabels {
    /// All but those with the most possible values, which are the texts if there are any.
    pub(super) fn narrow<L: Labels>() -> Self {
        let widest = L::BITS.iter().max();
        Self((0..L::BITS.len()).filter(|&position| L::BITS.get(position) != widest).collect())
    }

    /// The chosen ones, and the narrow ones too if that leaves a label to give way.
    pub(super) fn chosen<'a, L: Labels>(chosen: impl IntoIterator<Item = &'a str>) -> Self {
        let (labels, mut positions) = (L::NAMES, Vec::new());
        for name in chosen {
            match labels.iter().position(|&label| label == name) {
                Some(position) => positions.push(position),
                None => log::warn!("a family has no label `{name}` to keep; its labels are {labels:?}"),
            }
        }
        let are_all = |positions: &[usize]| (0..labels.len()).all(|position| positions.contains(&position));
        if are_all(&positions) {
            log::warn!(
                "a family that kept all of its labels {labels:?} would have no cap, so that is ignored"
            );
            return Self::narrow::<L>();
        }
        let with_narrow = [&positions[..], &Self::narrow::<L>().0].concat();
        Self(if are_all(&with_narrow) { positions } else { with_narrow })
    }

    /// Whether these are the labels of an overflow series, which no other series may have.
    pub(super) fn is_overflow(&self, values: &Values) -> bool {
        values.iter().enumerate().all(|(position, value)| &**value == OVERFLOW || self.0.contains(&position))
    }
}

/// A label set with `OVERFLOW` for each value that is not kept.
struct Masked<'a, L> {
    labels: &'a L,
    kept: &'a KeptLabels,
}

impl<L: Labels> Labels for Masked<'_, L> {
    type Static = L::Static;
    const NAMES: &'static [&'static str] = L::NAMES;

    fn visit(&self, visit: &mut impl FnMut(&str)) {
        let mut position = 0;
        self.labels.visit(&mut |value| {
            visit(if self.kept.0.contains(&position) { value } else { OVERFLOW });
            position += 1;
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn texts_that_differ_in_any_one_place_are_not_the_same() {
        for text in (1..20).map(|length| "a".repeat(length)) {
            assert!(super::same_text(&text, &text.clone()) && !super::same_text(&text, &text[1..]));
            for place in 0..text.len() {
                assert!(!super::same_text(&text, &format!("{}b{}", &text[..place], &text[place + 1..])));
            }
        }
    }
}
