//! Reports what is wrong with each line, and the first figure that goes below zero.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use queue_metrics::events::{LogError, Step};
use queue_metrics::{Finding, QueueTree};

use crate::feed::{Listener, Place};
use crate::messages::{below_zero, report};

/// A log that starts in the middle shows it early, and perhaps only until the next line. After this many, a look now
/// and then is enough.
const CLOSELY_WATCHED_EVENTS: u64 = 1000;

const PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Audit {
    tree: QueueTree,
    /// `--check`
    checks_every_line: bool,
    /// Counted only while it watches closely.
    events: AtomicU64,
    has_reported: AtomicBool,
}

impl Audit {
    pub(super) fn new(tree: QueueTree, checks_every_line: bool) -> Self {
        Self { tree, checks_every_line, events: AtomicU64::new(0), has_reported: AtomicBool::new(false) }
    }

    /// Starts a thread that does so. The log has had so many `events` in earlier processes.
    pub(super) fn look_now_and_then(self: &Arc<Self>, events: u64) -> std::io::Result<()> {
        self.events.store(events, Relaxed);
        let audit = Arc::clone(self);
        let look = move || {
            while !audit.has_reported.load(Relaxed) {
                std::thread::sleep(PERIOD);
                if !audit.watches_closely()
                    && let Some(finding) = audit.first_findings().first()
                {
                    report(below_zero(finding));
                }
            }
        };
        std::thread::Builder::new().name("audit".to_owned()).spawn(look).map(drop)
    }

    fn after_event(&self, place: Place<'_>) {
        if self.checks_every_line {
            for finding in self.first_findings() {
                report(format_args!("{place}: {finding}"));
            }
        } else if self.watches_closely() {
            if let Some(finding) = self.first_findings().first() {
                report(format_args!("{place}: {}", below_zero(finding)));
            }
            self.events.fetch_add(1, Relaxed);
        }
    }

    fn watches_closely(&self) -> bool {
        self.checks_every_line || self.events.load(Relaxed) < CLOSELY_WATCHED_EVENTS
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

impl Listener for &Audit {
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> anyhow::Result<()> {
        match outcome {
            Ok(step) => {
                step.warnings().for_each(|warning| report(format_args!("{place}: warning: {warning}")));
                self.after_event(place);
            }
            Err(error) => report(format_args!("{place}: {}", error.reason())),
        }
        Ok(())
    }
}
