//! Where a family counts the label sets that have no series of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const FILTER_WORDS: usize = 1 << 15;

pub(super) struct Overflow<M> {
    /// A Bloom filter of the label sets that have come here: it may claim one too many, but never forgets one.
    /// The family's lock orders a write to it before the removal that would make it matter.
    filter: Box<[AtomicU64]>,
    rest: Option<Arc<M>>,
}

impl<M> Overflow<M> {
    pub(super) fn new() -> Self {
        Self { filter: (0..FILTER_WORDS).map(|_| AtomicU64::new(0)).collect(), rest: None }
    }

    #[inline]
    pub(super) fn remembers(&self, hash: u64) -> bool {
        let (word, bits) = self.place_of(hash);
        word.load(Relaxed) & bits == bits
    }

    pub(super) fn remember(&self, hash: u64) {
        let (word, bits) = self.place_of(hash);
        word.fetch_or(bits, Relaxed);
    }

    /// Four bits of one word, so that a lookup is a single load.
    #[inline]
    fn place_of(&self, hash: u64) -> (&AtomicU64, u64) {
        let bit = |shift: u32| 1 << ((hash >> shift) % 64);
        (&self.filter[hash as usize % FILTER_WORDS], bit(40) | bit(46) | bit(52) | bit(58))
    }

    #[inline]
    pub(super) fn find(&self) -> Option<&Arc<M>> {
        self.rest.as_ref()
    }

    pub(super) fn insert(&mut self, metric: &Arc<M>) -> Arc<M> {
        Arc::clone(self.rest.get_or_insert_with(|| Arc::clone(metric)))
    }
}
