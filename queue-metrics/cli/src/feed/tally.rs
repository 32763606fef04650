//! What has become of a log's lines, in numbers.

use std::time::{Duration, SystemTime};

use queue_metrics::events::{LogError, Step};
use serde::{Deserialize, Serialize};

use super::Place;
use crate::slurm::Refused;

/// An earlier time is no date, but counts from some start of the log's own.
const YEAR_2000: Duration = Duration::from_secs(946_684_800);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) events: u64,
    pub(crate) bad_lines: u64,
    pub(crate) late_lines: u64,
    pub(crate) lateness: Duration,
    pub(crate) future_lines: u64,
    pub(crate) gaps: u64,
    /// The newest date in the log, or else when its last line was read.
    pub(crate) newest: Option<SystemTime>,
    pub(crate) last_refusal: Option<String>,
}

impl Tally {
    pub(super) fn note_refused(&mut self, rows: &Refused) {
        self.bad_lines += rows.count;
        self.last_refusal = rows.last.clone().or(self.last_refusal.take());
    }

    pub(super) fn note(&mut self, place: Place<'_>, outcome: &Result<Step, LogError>, read_at: SystemTime) {
        match outcome {
            Ok(step) => {
                self.events += 1;
                self.late_lines += u64::from(!step.lateness().is_zero());
                self.lateness = self.lateness.saturating_add(step.lateness());
                self.future_lines += u64::from(step.has_wrong_time());
                self.newest =
                    step.clock().filter(|&it| it >= SystemTime::UNIX_EPOCH + YEAR_2000).or(Some(read_at));
            }
            Err(error) => {
                self.bad_lines += 1;
                self.last_refusal = Some(format!("{place}: {}", error.reason()));
            }
        }
    }
}
