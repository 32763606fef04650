//! Time in windows of equal length, without a timer thread.
//!
//! A metric is made before it knows its system or its options. It learns both at its first collection, which
//! `MetricsSystem::register` brings about, and reads the clock whenever it is used.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::clock::{Clock, millis_since_epoch};
use crate::record::{Collection, MetricsCollector, MetricsInfo, MutableMetric, RecordBuilder};

/// With the window before it, this covers any sample since a scrape a minute ago.
pub(super) const DEFAULT_WINDOW: Duration = Duration::from_secs(60);

/// `None` until a system collects the metric; the operating system's clock serves meanwhile.
type SystemsClock = Option<Arc<dyn Clock>>;

#[derive(Debug)]
pub(super) struct Windows {
    clock: SystemsClock,
    length: Duration,
    /// When the open window began.
    start: Option<SystemTime>,
}

impl Windows {
    pub(super) const fn new(length: Duration) -> Self {
        Self { clock: None, length, start: None }
    }

    /// Takes the collecting system's clock and the metric's `interval` option.
    pub(super) fn adopt(&mut self, info: &MetricsInfo, collection: &Collection) {
        self.length = info.options().interval.unwrap_or(self.length);
        if self.clock.is_none() && collection.clock.is_some() {
            self.clock.clone_from(&collection.clock);
            self.start = None;
        }
    }

    /// When the open window ends, in milliseconds since the epoch.
    pub(super) fn end_millis(&self) -> u64 {
        self.start.map_or(0, |start| start.checked_add(self.length).map_or(u64::MAX, millis_since_epoch))
    }

    /// The number of windows that have ended since the last call.
    pub(super) fn advance(&mut self) -> u64 {
        let now = self.clock.as_ref().map_or_else(SystemTime::now, |clock| clock.now());
        match self.start.and_then(|start| now.duration_since(start).ok()) {
            Some(elapsed) if elapsed < self.length => 0,
            Some(elapsed) => {
                let (elapsed, length) = (elapsed.as_nanos(), self.length.as_nanos());
                self.start = now.checked_sub(Duration::from_nanos((elapsed % length) as u64));
                u64::try_from(elapsed / length).unwrap_or(u64::MAX)
            }
            // The first use, or the clock went back.
            None => {
                self.start = Some(now);
                0
            }
        }
    }
}

/// Gives the metrics that a family or registry makes later the first collection that they missed.
#[derive(Debug, Default)]
pub(super) struct FirstCollection(Mutex<Option<(MetricsInfo, SystemsClock)>>);

impl FirstCollection {
    pub(super) fn remember(&self, info: &MetricsInfo, record: &RecordBuilder<'_>) {
        let mut remembered = self.0.lock();
        if record.wants_samples() && remembered.as_ref().is_none_or(|(_, clock)| clock.is_none()) {
            *remembered = Some((info.clone(), record.collection().clock.clone()));
        }
    }

    /// Collects `metric` once, under `own_info` or else the remembered name, and discards the result.
    pub(super) fn give(&self, own_info: Option<&MetricsInfo>, metric: &dyn MutableMetric) {
        let (remembered, clock) = self.0.lock().clone().unzip();
        if let Some(info) = own_info.or(remembered.as_ref()) {
            let collection =
                Collection { now: SystemTime::UNIX_EPOCH, clock: clock.flatten(), publish: None };
            metric.snapshot(info, &mut MetricsCollector::of(collection).add_record(info), true);
        }
    }
}
