//! Reports the first figure that goes below zero.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use queue_metrics::{Finding, QueueTree};

use super::event_log::EventLog;
use crate::feed::Place;
use crate::messages::{below_zero, report};

/// A log that starts in the middle shows it early, and perhaps only until the next line. After this many, a look now
/// and then is enough.
const CLOSELY_WATCHED_EVENTS: u64 = 1000;

pub(super) struct Audit {
    tree: QueueTree,
    log: Arc<EventLog>,
    /// `--check`
    checks_every_line: bool,
    has_reported: AtomicBool,
}

impl Audit {
    pub(super) fn new(tree: QueueTree, log: Arc<EventLog>, checks_every_line: bool) -> Self {
        Self { tree, log, checks_every_line, has_reported: AtomicBool::new(false) }
    }

    pub(super) fn after_line(&self, place: Place<'_>) {
        if self.checks_every_line {
            for finding in self.first_findings() {
                report(format_args!("{place}: {finding}"));
            }
        } else if self.watches_closely()
            && let Some(finding) = self.first_findings().first()
        {
            report(format_args!("{place}: {}", below_zero(finding)));
        }
    }

    pub(super) fn now_and_then(&self) {
        if !self.watches_closely()
            && let Some(finding) = self.first_findings().first()
        {
            report(below_zero(finding));
        }
    }

    fn watches_closely(&self) -> bool {
        self.checks_every_line || self.log.events.value() < CLOSELY_WATCHED_EVENTS
    }

    /// Empty once there have been any.
    fn first_findings(&self) -> Vec<Finding> {
        if self.has_reported.load(Relaxed) {
            return Vec::new();
        }
        let findings = self.tree.audit();
        if findings.is_empty() || self.has_reported.swap(true, Relaxed) { Vec::new() } else { findings }
    }
}
