//! The reader's clock, which stands still for each batch.

use std::sync::Arc;
use std::time::SystemTime;

use metrics2::Clock;
use parking_lot::Mutex;

/// The system's clock, unless it is pinned. A batch is stored with one time and applied at that time, so applying it
/// again gives the same figures. It stands still for every thread, or a scrape would move the tree past that time.
#[derive(Clone, Debug, Default)]
pub(crate) struct BatchClock(Arc<Mutex<Option<SystemTime>>>);

impl BatchClock {
    pub(crate) fn pin(&self) -> SystemTime {
        let mut pinned = self.0.lock();
        *pinned.insert(SystemTime::now())
    }

    pub(super) fn pin_at(&self, time: SystemTime) {
        *self.0.lock() = Some(time);
    }

    pub(crate) fn release(&self) {
        *self.0.lock() = None;
    }
}

impl Clock for BatchClock {
    fn now(&self) -> SystemTime {
        // The lock is held over the reading, so that no time that was given out is later than the next pin.
        self.0.lock().unwrap_or_else(SystemTime::now)
    }
}
