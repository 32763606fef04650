//! `queue-metrics replay`

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use metrics2::{ManualClock, MetricsSystem, Snapshot};
use queue_metrics::QueueTree;
use queue_metrics::events::{LogError, LogErrorKind, Step};

use crate::feed::{self, Listener, Place};
use crate::messages::{self, report};
use crate::output::Printer;
use crate::settings::{Format, SERVICE, Settings};

const BELOW_ZERO: u8 = 3;

/// Past this many, refused lines are only counted.
const MAX_SHOWN_REFUSALS: u64 = 100;

/// What begins with so many lines that are no events is no log, and may never end.
const MAX_LINES_BEFORE_AN_EVENT: u64 = 1000;

/// `--check` has found a figure below zero, and has said where.
#[derive(Debug, thiserror::Error)]
#[error("a figure is below zero")]
struct BelowZero;

struct Run {
    tree: QueueTree,
    format: Format,
    printer: Printer,
    checks: bool,
    progress: ProgressBar,
    ends_in_snapshot: bool,
    refused: u64,
    has_had_event: bool,
}

pub(crate) fn run(settings: &Settings, format: Format) -> Result<ExitCode> {
    // Only the log moves time on.
    let system = MetricsSystem::with_clock(SERVICE, ManualClock::new());
    let mut replay = settings.register(&system)?;
    let progress = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let mut run = Run {
        tree: replay.tree().clone(),
        format,
        printer: Printer::new(format, &settings.usage_keys),
        checks: settings.checks,
        progress: progress.clone(),
        ends_in_snapshot: false,
        refused: 0,
        has_had_event: false,
    };
    let outcome = feed::read_once(&settings.log, &progress, &mut replay, &mut run);
    progress.finish_and_clear();
    match outcome {
        Err(error) if error.is::<BelowZero>() => return Ok(BELOW_ZERO.into()),
        outcome => outcome?,
    }
    ensure!(
        !format.is_usage() || replay.time().is_some(),
        "no line of the log has a time, so there is no usage to report; give its lines an `at`"
    );
    if !run.ends_in_snapshot {
        run.print(&system.publish_now(), None)?;
    }
    if let Some(finding) = run.tree.audit().first() {
        report(messages::below_zero(finding));
    }
    match run.refused {
        0 => Ok(ExitCode::SUCCESS),
        1 => bail!("1 line was refused, and the figures are without it"),
        count => bail!("{count} lines were refused, and the figures are without them"),
    }
}

impl Run {
    fn print(&self, snapshot: &Snapshot, label: Option<&str>) -> Result<()> {
        let write = || self.printer.write(&self.tree, snapshot, label, io::stdout().lock());
        self.progress.suspend(write).context("cannot write the output")
    }
}

impl Listener for Run {
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> Result<()> {
        self.has_had_event |= !outcome.as_ref().is_err_and(|error| error.kind() == LogErrorKind::Malformed);
        let step = match outcome {
            Ok(step) => step,
            Err(error) if self.checks => bail!("{place}: {}", error.reason()),
            Err(error) => {
                self.refused += 1;
                if self.refused <= MAX_SHOWN_REFUSALS {
                    self.progress.suspend(|| report(format_args!("{place}: {}", error.reason())));
                }
                ensure!(
                    self.has_had_event || self.refused < MAX_LINES_BEFORE_AN_EVENT,
                    "{place}: none of the first {MAX_LINES_BEFORE_AN_EVENT} lines is an event, so this is no event log"
                );
                return Ok(());
            }
        };
        for warning in step.warnings() {
            self.progress.suspend(|| report(format_args!("{place}: warning: {warning}")));
        }
        let findings = if self.checks { self.tree.audit() } else { Vec::new() };
        for finding in &findings {
            self.progress.suspend(|| report(format_args!("{place}: {finding}")));
        }
        if !findings.is_empty() {
            return Err(BelowZero.into());
        }
        let snapshot = step.snapshot().filter(|_| !self.format.is_usage());
        self.ends_in_snapshot = snapshot.is_some();
        snapshot.map_or(Ok(()), |snapshot| self.print(snapshot, step.label()))
    }
}
