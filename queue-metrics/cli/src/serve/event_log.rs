//! The source that tells an operator how the reading goes.

use std::time::{Duration, SystemTime};

use metrics2::{Metrics, MutableCounterLong, MutableGaugeInt, MutableGaugeLong};
use parking_lot::Mutex;
use queue_metrics::http::{format_date, format_duration};

use crate::feed::Tally;

/// After this long without a line, the status page says so.
const QUIET: Duration = Duration::from_secs(60);

/// The event log that the command reads.
#[derive(Default, Metrics)]
#[metrics(context = "yarn")]
pub(super) struct EventLog {
    /// Lines applied so far.
    #[metric]
    events: MutableCounterLong,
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
    /// Places at which a part of the log could not be found.
    #[metric]
    gaps: MutableCounterLong,
    /// 1 once the input has ended, and while a FIFO is between two writers.
    #[metric]
    pub(super) ended: MutableGaugeInt,
    /// The newest date in the log, or else when its last line was read, in seconds since the epoch; 0 before the first.
    #[metric]
    last_line_timestamp_seconds: MutableGaugeLong,
    /// 1 while the figures are not current.
    #[metric]
    pub(super) catching_up: MutableGaugeInt,
    /// 1 if the last reload of the configuration has failed, so that the old one is in use.
    #[metric]
    reload_failed: MutableGaugeInt,
    /// 1 if the last poll of Slurm has failed, so that the figures are those of an earlier one.
    #[metric]
    poll_failed: MutableGaugeInt,
    /// Messages that this process's standard error did not take.
    #[metric]
    pub(super) dropped_messages: MutableCounterLong,
    last_refusal: Mutex<Option<String>>,
    reload_failure: Mutex<Option<String>>,
    poll_failure: Mutex<Option<String>>,
}

impl EventLog {
    pub(super) fn show(&self, tally: &Tally) {
        let newest = tally.newest.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        self.last_line_timestamp_seconds.set(newest.unwrap_or_default().as_secs().cast_signed());
        self.last_refusal.lock().clone_from(&tally.last_refusal);
        // The count of events is last, so that whoever waits for it finds the rest.
        for (counter, total) in [
            (&self.gaps, tally.gaps),
            (&self.future_lines, tally.future_lines),
            (&self.late_millis, tally.lateness.as_millis().try_into().unwrap_or(u64::MAX)),
            (&self.late_lines, tally.late_lines),
            (&self.bad_lines, tally.bad_lines),
            (&self.events, tally.events),
        ] {
            counter.incr_by(total.saturating_sub(counter.value()));
        }
    }

    pub(super) fn note_reload(&self, failure: Option<String>) {
        self.reload_failed.set(failure.is_some().into());
        *self.reload_failure.lock() = failure;
    }

    /// Returns what to report, if this poll has gone otherwise than the last.
    pub(super) fn note_poll(&self, failure: Option<String>) -> Option<String> {
        let before = std::mem::replace(&mut *self.poll_failure.lock(), failure.clone());
        self.poll_failed.set(failure.is_some().into());
        (before != failure).then(|| match failure {
            Some(cause) => format!("warning: {cause}; the last figures stay, and Slurm is asked again"),
            None => "Slurm answers again".to_owned(),
        })
    }

    fn poll_failure(&self) -> Option<String> {
        self.poll_failure.lock().as_ref().map(|cause| format!("The last poll of Slurm has failed: {cause}"))
    }

    /// How far the reading has come, as a sentence.
    pub(super) fn progress(&self) -> String {
        let lines = self.events.value() + self.bad_lines.value();
        let time = self.newest().map(|time| format!(", up to {}", format_date(time)));
        self.poll_failure().unwrap_or_else(|| format!("Lines so far: {lines}{}.", time.unwrap_or_default()))
    }

    /// The reasons not to trust the figures, for the status page.
    pub(super) fn notices(&self, now: SystemTime) -> Vec<String> {
        let gaps = match self.gaps.value() {
            0 => None,
            1 => Some(
                "A part of the event log could not be found, so the figures may lack its lines.".to_owned(),
            ),
            count => Some(format!(
                "{count} parts of the event log could not be found, so the figures may lack their lines."
            )),
        };
        let reload = self.reload_failure.lock().clone();
        let reload = reload.map(|cause| format!("The old configuration is still in use: {cause}"));
        [self.poll_failure(), self.silence(now), self.refusals(), gaps, reload]
            .into_iter()
            .flatten()
            .collect()
    }

    fn newest(&self) -> Option<SystemTime> {
        let seconds = self.last_line_timestamp_seconds.value().cast_unsigned();
        (seconds > 0).then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    }

    fn silence(&self, now: SystemTime) -> Option<String> {
        let has_ended = self.ended.value() != 0;
        let state = if has_ended { "The event log has ended" } else { "The event log is quiet" };
        let Some(last) = self.newest() else {
            return Some(format!("{state}. No line has come since the start."));
        };
        let age = Duration::from_secs(now.duration_since(last).unwrap_or_default().as_secs());
        (has_ended || age >= QUIET).then(|| {
            format!("{state}. Nothing has come since {}, {} ago.", format_date(last), format_duration(age))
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
            ["The event log is quiet. Nothing has come since 1970-01-01 00:01:40 UTC, 1 min 0 s ago."]
        );
    }
}
