//! The source that tells an operator how the reading goes.

use std::time::{Duration, SystemTime};

use metrics2::{Metrics, MutableCounterLong, MutableGaugeInt, MutableGaugeLong};
use parking_lot::Mutex;
use queue_metrics::events::Step;

/// An earlier time is no date, but counts from some start of the log's own.
const YEAR_2000: Duration = Duration::from_secs(946_684_800);

/// After this long without a line, the status page says so.
const QUIET: Duration = Duration::from_secs(60);

/// The event log that the command reads.
#[derive(Default, Metrics)]
#[metrics(context = "yarn")]
pub(super) struct EventLog {
    /// Lines applied so far.
    #[metric]
    pub(super) events: MutableCounterLong,
    /// Lines refused so far.
    #[metric]
    bad_lines: MutableCounterLong,
    /// Lines that were dated before an earlier line.
    #[metric]
    late_lines: MutableCounterLong,
    /// By how much those lines were late, in all.
    #[metric]
    late_millis: MutableCounterLong,
    /// Lines that were dated too far ahead to be believed.
    #[metric]
    future_lines: MutableCounterLong,
    /// 1 once the input has ended, and while a FIFO is between two writers.
    #[metric]
    pub(super) ended: MutableGaugeInt,
    /// The newest date in the log, or else when its last line was read, in seconds since the epoch; 0 before the first.
    #[metric]
    last_line_timestamp_seconds: MutableGaugeLong,
    /// 1 until what the followed files held at the start has been read.
    #[metric]
    pub(super) catching_up: MutableGaugeInt,
    /// Messages that standard error did not take.
    #[metric]
    pub(super) dropped_messages: MutableCounterLong,
    last_refusal: Mutex<Option<String>>,
}

impl EventLog {
    pub(super) fn note_step(&self, step: &Step) {
        self.ended.set(0);
        let newest = step.clock().and_then(|date| date.duration_since(SystemTime::UNIX_EPOCH).ok());
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let fresh = newest.filter(|&date| date >= YEAR_2000).unwrap_or_else(now);
        self.last_line_timestamp_seconds.set(fresh.as_secs().cast_signed());
        if !step.lateness().is_zero() {
            self.late_lines.incr();
            self.late_millis.incr_by(step.lateness().as_millis().try_into().unwrap_or(u64::MAX));
        }
        if step.has_wrong_time() {
            self.future_lines.incr();
        }
    }

    pub(super) fn note_refusal(&self, cause: String) {
        self.ended.set(0);
        *self.last_refusal.lock() = Some(cause);
        self.bad_lines.incr();
    }

    /// The reasons not to trust the figures, for the status page.
    pub(super) fn notices(&self, now: SystemTime) -> Vec<String> {
        let catching_up = (self.catching_up.value() != 0)
            .then(|| "The event log's past is still being read, so the figures are behind.".to_owned());
        [catching_up, self.silence(now), self.refusals()].into_iter().flatten().collect()
    }

    fn silence(&self, now: SystemTime) -> Option<String> {
        let has_ended = self.ended.value() != 0;
        let state = if has_ended { "The event log has ended" } else { "The event log is quiet" };
        let seconds = self.last_line_timestamp_seconds.value().cast_unsigned();
        if seconds == 0 {
            return Some(format!("{state}. No line has come since the start."));
        }
        let last = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let age = Duration::from_secs(now.duration_since(last).unwrap_or_default().as_secs());
        (has_ended || age >= QUIET).then(|| {
            let (last, age) = (humantime::format_rfc3339_seconds(last), humantime::format_duration(age));
            format!("{state}. Nothing has come since {last}, {age} ago.")
        })
    }

    fn refusals(&self) -> Option<String> {
        let count = match self.bad_lines.value() {
            0 => return None,
            1 => "1 line was".to_owned(),
            count => format!("{count} lines were"),
        };
        let cause = self.last_refusal.lock().clone()?;
        Some(format!("{count} refused, so the figures may be wrong. The last was {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn an_open_log_is_noticed_before_its_first_line_and_after_a_quiet_minute() {
        let log = EventLog::default();
        assert_eq!(log.notices(at(0)), ["The event log is quiet. No line has come since the start."]);
        log.last_line_timestamp_seconds.set(100);
        assert!(log.notices(at(159)).is_empty());
        assert_eq!(
            log.notices(at(160)),
            ["The event log is quiet. Nothing has come since 1970-01-01T00:01:40Z, 1m ago."]
        );
    }

    #[test]
    fn catching_up_is_noticed() {
        let log = EventLog::default();
        log.last_line_timestamp_seconds.set(100);
        log.catching_up.set(1);
        assert_eq!(
            log.notices(at(100)),
            ["The event log's past is still being read, so the figures are behind."]
        );
    }
}
