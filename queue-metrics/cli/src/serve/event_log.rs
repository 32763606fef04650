//! The source that tells an operator how the reading goes.

use std::time::SystemTime;

use metrics2::{Metrics, MutableCounterLong, MutableGaugeInt, MutableGaugeLong};

/// The event log that the command reads.
#[derive(Default, Metrics)]
#[metrics(context = "yarn")]
pub(super) struct EventLog {
    /// Lines applied so far.
    #[metric]
    pub(super) events: MutableCounterLong,
    /// Lines refused so far.
    #[metric]
    pub(super) bad_lines: MutableCounterLong,
    /// 1 once the input has ended, and while a FIFO is between two writers.
    #[metric]
    pub(super) ended: MutableGaugeInt,
    /// When the last line was read, in seconds since the epoch; 0 before the first.
    #[metric]
    last_line_timestamp_seconds: MutableGaugeLong,
    /// 1 until what the followed files held at the start has been read.
    #[metric]
    pub(super) catching_up: MutableGaugeInt,
    /// Messages that standard error did not take.
    #[metric]
    pub(super) dropped_messages: MutableCounterLong,
}

impl EventLog {
    pub(super) fn note_line(&self) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.last_line_timestamp_seconds.set(now.as_secs().cast_signed());
    }
}
