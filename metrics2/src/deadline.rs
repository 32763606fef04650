use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};

/// A moment in real time. `None` is later than the platform can say, and so never.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    /// Waits for `is_done` until the deadline, and returns its last answer.
    pub(crate) fn wait_until<T>(
        self,
        changed: &Condvar,
        state: &mut MutexGuard<'_, T>,
        is_done: impl Fn(&T) -> bool,
    ) -> bool {
        match self.0 {
            Some(moment) => _ = changed.wait_while_until(state, |state| !is_done(state), moment),
            None => changed.wait_while(state, |state| !is_done(state)),
        }
        is_done(state)
    }
}
