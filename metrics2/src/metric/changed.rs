//! Answers `all = false` by comparing values at the read, so that a write has no flag to set.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The bits of the value at the last changed-only read.
#[derive(Debug)]
pub(super) struct LastRead(AtomicU64);

/// Stands for "never read". A metric that holds this very value is merely reported every time.
const NEVER: u64 = 0x8000_0000_0000_0001;

impl LastRead {
    pub(super) const fn new() -> Self {
        Self(AtomicU64::new(NEVER))
    }

    #[inline]
    pub(super) fn should_emit(&self, bits: u64, all: bool) -> bool {
        all || self.0.swap(bits, Relaxed) != bits || bits == NEVER
    }
}

impl Default for LastRead {
    fn default() -> Self {
        Self::new()
    }
}

/// The same for figures that are already under a lock.
pub(super) fn should_emit<T: PartialEq + Clone>(last_read: &mut Option<T>, figures: &T, all: bool) -> bool {
    all || last_read.replace(figures.clone()).as_ref() != Some(figures)
}
