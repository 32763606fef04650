//! `queue-metrics replay`

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish};
use metrics2::{ManualClock, MetricsSystem, Snapshot};
use queue_metrics::QueueTree;
use queue_metrics::events::{LogError, Step};

use crate::feed::{self, Listener, Place};
use crate::messages::{self, report};
use crate::output::Printer;
use crate::settings::{Format, SERVICE, Settings};

const BELOW_ZERO: u8 = 3;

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
}

pub(crate) fn run(settings: &Settings, format: Format) -> Result<ExitCode> {
    // Only the log moves time on.
    let system = MetricsSystem::with_clock(SERVICE, ManualClock::new());
    let mut replay = settings.register(&system)?;
    let progress = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let mut run = Run {
        tree: replay.tree().clone(),
        format,
        printer: Printer::new(format),
        checks: settings.checks,
        progress: progress.clone(),
        ends_in_snapshot: false,
    };
    let outcome = feed::read_once(&settings.log, &progress, &mut replay, &mut run);
    progress.finish_and_clear();
    match outcome {
        Err(error) if error.is::<BelowZero>() => return Ok(BELOW_ZERO.into()),
        outcome => outcome?,
    }
    if !run.ends_in_snapshot {
        run.print(&system.publish_now(), None)?;
    }
    if let Some(finding) = run.tree.audit().first() {
        report(messages::below_zero(finding));
    }
    Ok(ExitCode::SUCCESS)
}

impl Run {
    fn print(&self, snapshot: &Snapshot, label: Option<&str>) -> Result<()> {
        let write = || self.printer.write(&self.tree, snapshot, label, io::stdout().lock());
        self.progress.suspend(write).context("cannot write the output")
    }
}

impl Listener for Run {
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> Result<()> {
        let step = outcome.map_err(|error| anyhow!("{place}: {}", error.reason()))?;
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
