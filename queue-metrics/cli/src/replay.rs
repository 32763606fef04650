//! `queue-metrics replay`

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use jiff::Timestamp;
use metrics2::{ManualClock, MetricsSystem, Snapshot};
use queue_metrics::QueueTree;
use queue_metrics::events::{LogError, LogErrorKind, Step};

use crate::feed::{Listener, Place, Reader};
use crate::messages::{self, MAX_SHOWN_REFUSALS, report};
use crate::output::Printer;
use crate::settings::{Format, Log, SERVICE, Settings};
use crate::state::{self, BatchClock, Store};

const BELOW_ZERO: u8 = 3;

/// What begins with so many lines that are no events is no log, and may never end.
const MAX_LINES_BEFORE_AN_EVENT: u64 = 1000;

const NO_USAGE: &str =
    "no line of the log has a time, so there is no usage to report; give its lines an `at`";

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
    if format.is_usage() && matches!(settings.log, Log::Slurm(_)) {
        replay = replay.for_usage_only();
    }
    let mut reader = Reader::new(replay, system.clock());
    let progress = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    let mut run = Run {
        tree: reader.replay.tree().clone(),
        format,
        printer: Printer::new(format, &settings.usage_keys),
        checks: settings.checks,
        progress: progress.clone(),
        ends_in_snapshot: false,
        refused: 0,
        has_had_event: false,
    };
    let outcome = reader.read_once(&settings.log, &progress, &mut run);
    progress.finish_and_clear();
    match outcome {
        Err(error) if error.is::<BelowZero>() => return Ok(BELOW_ZERO.into()),
        outcome => outcome?,
    }
    // A dump with no jobs has an empty bill.
    let has_times = reader.replay.time().is_some() || matches!(settings.log, Log::Slurm(_));
    ensure!(!format.is_usage() || has_times, NO_USAGE);
    warn_of_early_end(reader.replay.time(), settings);
    if !run.ends_in_snapshot {
        run.print(&system.publish_now(), None)?;
    }
    if let Some(finding) = run.tree.audit().first() {
        report(messages::below_zero(finding));
    }
    match reader.tally.bad_lines {
        0 => Ok(ExitCode::SUCCESS),
        1 => bail!("1 line was refused, and the figures are without it"),
        count => bail!("{count} lines were refused, and the figures are without them"),
    }
}

/// Prints the figures that `serve` has stored in `folder`.
pub(crate) fn run_on_state(format: Format, folder: &Path, mut settings: Settings) -> Result<ExitCode> {
    let clock = BatchClock::default();
    let system = MetricsSystem::with_clock(SERVICE, clock.clone());
    let mut load = || {
        let store = Store::open_to_read(folder)?;
        let checkpoint = store.checkpoint()?.context("nothing has been stored yet")?;
        settings.adopt(&checkpoint.rules);
        let mut reader = Reader::new(settings.register(&system)?, system.clock());
        state::recover(&store, checkpoint, (&mut reader, &settings.rules, &clock))?;
        if format.is_usage() {
            store.read_accounts(|entry| reader.replay.add_settled(entry))?;
        }
        Ok(reader)
    };
    let Reader { replay, tally, .. } = load().map_err(|error| state::refusal(folder, &error))?;
    ensure!(!format.is_usage() || replay.time().is_some(), NO_USAGE);
    warn_of_early_end(replay.time(), &settings);
    let printer = Printer::new(format, &settings.usage_keys);
    printer
        .write(replay.tree(), &system.publish_now(), None, io::stdout().lock())
        .context("cannot write the output")?;
    for (count, what) in
        [(tally.bad_lines, "lines that were refused"), (tally.gaps, "parts that could not be found")]
    {
        if count > 0 {
            report(format_args!(
                "warning: the figures lack the log's {what}: {count} since the state was made"
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A bill of zeros would look like a cluster that was idle.
fn warn_of_early_end(end: Option<SystemTime>, settings: &Settings) {
    if let Some((end, from)) = end.zip(settings.usage_from)
        && end < from
        && let Ok(end) = Timestamp::try_from(end)
    {
        report(format_args!("warning: the log ends at {end}, before --from, so nothing is charged"));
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
