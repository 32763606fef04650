use std::sync::Arc;
use std::time::SystemTime;

use metrics2::Clock;
use parking_lot::Mutex;

/// The time that a log last gave, plus what has passed on another clock since.
#[derive(Clone, Debug)]
pub(super) struct LogClock {
    base: Arc<dyn Clock>,
    setting: Arc<Mutex<Setting>>,
}

/// The log's time, and the other clock's at that moment.
pub(super) type Setting = Option<(SystemTime, SystemTime)>;

impl LogClock {
    pub(super) fn new(base: Arc<dyn Clock>) -> Self {
        Self { base, setting: Arc::default() }
    }

    pub(super) fn set(&self, time: SystemTime) {
        self.restore(Some((time, self.base.now())));
    }

    pub(super) fn setting(&self) -> Setting {
        *self.setting.lock()
    }

    pub(super) fn restore(&self, setting: Setting) {
        *self.setting.lock() = setting;
    }
}

impl Clock for LogClock {
    fn now(&self) -> SystemTime {
        let now = self.base.now();
        match self.setting() {
            None => now,
            Some((time, then)) if now <= then => time,
            Some((time, then)) => {
                time.checked_add(now.duration_since(then).unwrap_or_default()).unwrap_or(time)
            }
        }
    }
}
