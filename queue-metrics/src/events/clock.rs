use std::time::SystemTime;

use crate::model::TreeClock;

/// A line's `at`. It must begin after the line's checks, since a reader on another thread sees it at once and for good,
/// and before the line's writes.
pub(crate) struct LineTime<'a> {
    pub(super) clock: &'a TreeClock,
    pub(super) is_dated: &'a mut bool,
    pub(super) at: Option<SystemTime>,
}

impl LineTime<'_> {
    /// Sets the clock, unless that has been done.
    pub(super) fn begin(&mut self) {
        match self.at.take() {
            Some(time) if std::mem::replace(self.is_dated, true) => self.clock.set(time),
            Some(time) => self.clock.start_at(time),
            None => {}
        }
    }

    /// Sets the clock if the line has passed its last check.
    pub(super) fn begin_after<T, E>(&mut self, check: Result<T, E>) -> Result<T, E> {
        check.inspect(|_| self.begin())
    }
}
