use std::sync::Arc;
use std::time::SystemTime;

use metrics2::Clock;
use parking_lot::Mutex;

use crate::timeline::Timeline;

/// The time that a log last gave, plus what has passed on another clock since.
#[derive(Debug)]
pub(super) struct LogClock {
    base: Arc<dyn Clock>,
    setting: Mutex<Setting>,
}

/// The log's time, and the other clock's at that moment.
pub(super) type Setting = Option<(SystemTime, SystemTime)>;

/// The only one who sets a [`LogClock`], and so knows its setting without its lock.
#[derive(Debug)]
pub(super) struct ClockSetter {
    clock: Arc<LogClock>,
    timeline: Arc<Timeline>,
    setting: Setting,
}

impl LogClock {
    pub(super) fn new(base: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { base, setting: Mutex::default() })
    }
}

impl Clock for LogClock {
    fn now(&self) -> SystemTime {
        let now = self.base.now();
        match *self.setting.lock() {
            None => now,
            Some((time, then)) if now <= then => time,
            Some((time, then)) => {
                time.checked_add(now.duration_since(then).unwrap_or_default()).unwrap_or(time)
            }
        }
    }
}

impl ClockSetter {
    /// `timeline` runs on `clock`.
    pub(super) fn new(clock: Arc<LogClock>, timeline: Arc<Timeline>) -> Self {
        Self { clock, timeline, setting: None }
    }

    pub(super) fn setting(&self) -> Setting {
        self.setting
    }

    pub(super) fn set(&mut self, time: SystemTime) {
        self.restore(Some((time, self.clock.base.now())));
    }

    pub(super) fn restore(&mut self, setting: Setting) {
        let before = std::mem::replace(&mut self.setting, setting);
        let change = || *self.clock.setting.lock() = setting;
        // No time passes between the system's clock and a log's first time, however far apart they are.
        if before.is_some() != setting.is_some() {
            self.timeline.skip(change);
        } else if before != setting {
            change();
        }
    }
}
