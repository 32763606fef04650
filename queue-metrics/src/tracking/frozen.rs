//! How a listing sees every app and node as of one moment, while writers go on.

use crate::ledger::Cut;

/// What a thing was at the last cut, kept only if it has been written since and the listing has not yet come to it.
///
/// A listing takes the copy of all that is in the tables, and at all other times a write only compares two numbers.
pub(super) struct Frozen<T> {
    /// The last cut that the thing has been kept or listed for, or was made after.
    cut: Cut,
    kept: Option<Box<T>>,
}

impl<T> Frozen<T> {
    pub(super) fn new(made_at: Cut) -> Self {
        Self { cut: made_at, kept: None }
    }

    /// To be called before each write, with that write's cut.
    #[inline]
    pub(super) fn keep(&mut self, cut: Cut, current: impl FnOnce() -> T) {
        if self.cut < cut {
            self.keep_now(cut, current);
        }
    }

    #[cold]
    fn keep_now(&mut self, cut: Cut, current: impl FnOnce() -> T) {
        (self.cut, self.kept) = (cut, Some(Box::new(current())));
    }

    pub(super) fn take(&mut self, cut: Cut, current: impl FnOnce() -> T) -> T {
        self.cut = cut;
        self.kept.take().map_or_else(current, |kept| *kept)
    }
}
