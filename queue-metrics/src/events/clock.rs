use std::sync::Arc;
use std::time::SystemTime;

use metrics2::Clock;
use parking_lot::Mutex;

use crate::model::Timeline;

/// The time that a log last gave, plus what has passed on another clock since.
#[derive(Debug)]
pub(super) struct LogClock {
    base: Arc<dyn Clock>,
    setting: Mutex<Setting>,
}

/// The log's time, and the other clock's at that moment.
type Setting = Option<(SystemTime, SystemTime)>;

/// The only one who sets a [`LogClock`], and so knows its setting without its lock.
#[derive(Debug)]
pub(super) struct ClockSetter {
    clock: Arc<LogClock>,
    timeline: Arc<Timeline>,
    setting: Setting,
}

/// A line's `at`. It must begin after the line's checks, since a reader on another thread sees it at once and for good,
/// and before the line's writes.
pub(super) struct LineTime<'a> {
    setter: &'a mut ClockSetter,
    at: Option<SystemTime>,
}

impl LogClock {
    pub(super) fn new(base: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { base, setting: Mutex::default() })
    }
}

impl Clock for LogClock {
    fn now(&self) -> SystemTime {
        let base = self.base.now();
        shown(*self.setting.lock(), base)
    }
}

fn shown(setting: Setting, base: SystemTime) -> SystemTime {
    match setting {
        None => base,
        Some((time, then)) if base <= then => time,
        Some((time, then)) => time.checked_add(base.duration_since(then).unwrap_or_default()).unwrap_or(time),
    }
}

impl ClockSetter {
    /// `timeline` runs on `clock`.
    pub(super) fn new(clock: Arc<LogClock>, timeline: Arc<Timeline>) -> Self {
        Self { clock, timeline, setting: None }
    }

    /// What the clock shows, once it has been set.
    pub(super) fn now(&self) -> Option<SystemTime> {
        self.setting.map(|_| shown(self.setting, self.clock.base.now()))
    }

    pub(super) fn line_time(&mut self, at: Option<SystemTime>) -> LineTime<'_> {
        LineTime { setter: self, at }
    }

    fn set(&mut self, time: SystemTime) {
        let setting = Some((time, self.clock.base.now()));
        let change = || *self.clock.setting.lock() = setting;
        match std::mem::replace(&mut self.setting, setting) {
            // No time passes between the system's clock and a log's first time, however far apart they are.
            None => self.timeline.skip(change),
            Some(_) => change(),
        }
        // So that durations depend on the log's times alone, and not on which of them a reader has seen.
        self.timeline.reach(time);
    }
}

impl LineTime<'_> {
    /// Sets the clock, unless that has been done.
    pub(super) fn begin(&mut self) {
        if let Some(time) = self.at.take() {
            self.setter.set(time);
        }
    }

    /// Sets the clock if the line has passed its last check.
    pub(super) fn begin_after<T, E>(&mut self, check: Result<T, E>) -> Result<T, E> {
        check.inspect(|_| self.begin())
    }
}
