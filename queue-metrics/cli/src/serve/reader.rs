//! Applies lines, and reports and counts what becomes of them.

use std::io::Read;
use std::sync::Arc;

use queue_metrics::events::Replay;

use super::audit::Audit;
use super::event_log::EventLog;
use crate::messages::report;

pub(crate) struct Feed {
    replay: Replay,
    log: Arc<EventLog>,
    audit: Arc<Audit>,
}

impl Feed {
    pub(super) fn new(replay: Replay, log: Arc<EventLog>, audit: Arc<Audit>) -> Self {
        Self { replay, log, audit }
    }

    /// Reads `bytes` to their end. They come after `lines_before` lines of the file `name`.
    pub(crate) fn read(&mut self, name: &str, lines_before: u64, bytes: impl Read) {
        self.log.ended.set(0);
        for step in self.replay.read(bytes) {
            self.log.note_line();
            match step {
                Ok(step) => {
                    let line = lines_before + step.line();
                    for warning in step.warnings() {
                        report(format_args!("{name}:{line}: warning: {warning}"));
                    }
                    self.audit.after_line(name, line);
                    self.log.events.incr();
                }
                Err(error) => {
                    let cause = format!("{name}:{}: {}", lines_before + error.line(), error.reason());
                    report(&cause);
                    self.log.note_refusal(cause);
                }
            }
        }
    }

    pub(crate) fn end(&self) {
        self.log.ended.set(1);
    }
}
