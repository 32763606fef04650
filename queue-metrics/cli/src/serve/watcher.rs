//! Reports and counts what becomes of each line.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use queue_metrics::events::{LogError, Step};

use super::Notice;
use super::audit::Audit;
use super::event_log::EventLog;
use crate::feed::{Listener, Place};
use crate::messages::report;

pub(super) struct Watcher {
    pub(super) log: Arc<EventLog>,
    pub(super) audit: Arc<Audit>,
    pub(super) notify: Sender<Notice>,
}

impl Listener for Watcher {
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> anyhow::Result<()> {
        match outcome {
            Ok(step) => {
                for warning in step.warnings() {
                    report(format_args!("{place}: warning: {warning}"));
                }
                self.log.note_step(&step);
                self.audit.after_line(place);
                self.log.events.incr();
            }
            Err(error) => {
                let cause = format!("{place}: {}", error.reason());
                report(&cause);
                self.log.note_refusal(cause);
            }
        }
        Ok(())
    }

    fn caught_up(&mut self) {
        let (resume, resumed) = mpsc::channel();
        _ = self.notify.send(Notice::CaughtUp { resume });
        _ = resumed.recv();
    }

    fn paused(&mut self) {
        self.log.ended.set(1);
    }
}
