//! `queue-metrics replay`

use std::io;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use metrics2::{ManualClock, MetricsSystem, Snapshot};

use crate::args::Output;
use crate::feed::input::Input;
use crate::messages::{self, report};
use crate::output::Printer;
use crate::settings::{SERVICE, Settings};

const BELOW_ZERO: u8 = 3;

pub(crate) fn run(
    settings: Settings,
    inputs: impl IntoIterator<Item = anyhow::Result<Input>>,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let system = MetricsSystem::with_clock(SERVICE, ManualClock::new());
    let mut replay = settings.register(&system)?;
    let tree = replay.tree().clone();
    let printer = Printer::new(output.format);
    let print = |snapshot: &Snapshot, label: Option<&str>| {
        printer.write(&tree, snapshot, label, io::stdout().lock()).context("cannot write the output")
    };

    let mut ends_in_snapshot = false;
    for input in inputs {
        let input = input?;
        input.show_progress()?;
        let Input { name, bytes, progress } = input;
        for step in replay.read(bytes) {
            let step = step.map_err(|error| anyhow!("{name}:{}: {}", error.line(), error.reason()))?;
            for warning in step.warnings() {
                progress.suspend(|| report(format_args!("{name}:{}: warning: {warning}", step.line())));
            }
            let findings = if output.check { tree.audit() } else { Vec::new() };
            for finding in &findings {
                progress.suspend(|| report(format_args!("{name}:{}: {finding}", step.line())));
            }
            if !findings.is_empty() {
                return Ok(BELOW_ZERO.into());
            }
            let snapshot = step.snapshot().filter(|_| !output.format.is_usage());
            if let Some(snapshot) = snapshot {
                progress.suspend(|| print(snapshot, step.label()))?;
            }
            ends_in_snapshot = snapshot.is_some();
        }
    }
    if !ends_in_snapshot {
        print(&system.publish_now(), None)?;
    }
    if let Some(finding) = tree.audit().first() {
        report(messages::below_zero(finding));
    }
    Ok(ExitCode::SUCCESS)
}
