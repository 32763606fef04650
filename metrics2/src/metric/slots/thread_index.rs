//! Small numbers for live threads, reused when a thread ends.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::AtomicU64;

/// How many threads can have an index at once: the bits of the pool.
pub(super) const INDICES: usize = u64::BITS as usize;

/// A number below [`INDICES`] that no other live thread has, or [`ThreadIndex::NONE`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::metric) struct ThreadIndex(pub(super) u32);

/// One bit for each index in use.
pub(super) struct Pool(AtomicU64);

static POOL: Pool = Pool::new();

thread_local! {
    /// Has no destructor, so reading it is a single load.
    static CACHED: Cell<ThreadIndex> = const { Cell::new(ThreadIndex::NONE) };
    static RETURNER: Returner = const { Returner };
}

struct Returner;

impl Drop for Returner {
    fn drop(&mut self) {
        // Cleared first: later destructors of this thread may still count, and must not use a returned index.
        POOL.give_back(CACHED.replace(ThreadIndex::NONE));
    }
}

impl ThreadIndex {
    pub(super) const NONE: Self = Self(u32::MAX);

    /// This thread's index, if it has been assigned one.
    #[inline]
    pub(in crate::metric) fn cached() -> Self {
        CACHED.get()
    }

    /// This thread's index, taken from the pool if need be. None if the pool is empty or the thread is ending.
    pub(in crate::metric) fn assign() -> Self {
        if CACHED.get() == Self::NONE && RETURNER.try_with(|_| ()).is_ok() {
            CACHED.set(POOL.take());
        }
        CACHED.get()
    }

    pub(super) fn position(self) -> Option<usize> {
        (self != Self::NONE).then_some(self.0 as usize)
    }
}

impl Pool {
    pub(super) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub(super) fn take(&self) -> ThreadIndex {
        let with_lowest_free = |used: u64| (used != u64::MAX).then(|| used | 1 << used.trailing_ones());
        let before = self.0.fetch_update(Acquire, Relaxed, with_lowest_free);
        before.map_or(ThreadIndex::NONE, |used| ThreadIndex(used.trailing_ones()))
    }

    pub(super) fn give_back(&self, thread: ThreadIndex) {
        if let Some(index) = thread.position() {
            self.0.fetch_and(!(1 << index), Release);
        }
    }
}
