//! `queue-metrics replay`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use indicatif::ProgressBar;
use metrics2::{ManualClock, MetricsSystem, Snapshot};
use queue_metrics::events::{Replay, Step};
use queue_metrics::{QueueTree, QueueTreeBuilder};

use crate::args::Output;
use crate::input::{Input, describe};
use crate::{SERVICE, report};

const BELOW_ZERO: u8 = 3;

pub(crate) fn run(tree: QueueTreeBuilder, input: Input, output: Output) -> anyhow::Result<ExitCode> {
    let system = MetricsSystem::with_clock(SERVICE, ManualClock::new());
    let mut replay = Replay::new(tree, &system)?;
    let tree = replay.tree().clone();
    input.show_progress()?;
    let Input { name, bytes, progress } = input;
    let print = |snapshot: &Snapshot, label: Option<&str>| {
        let document = output.format.document(&tree, snapshot, label);
        progress.suspend(|| io::stdout().write_all(document.as_bytes())).context("cannot write the output")
    };

    let mut ends_in_snapshot = false;
    for step in replay.read(bytes) {
        let step = step.map_err(|error| anyhow!(describe(&name, &error)))?;
        if output.check && audit(&tree, &name, &step, &progress) {
            return Ok(BELOW_ZERO.into());
        }
        ends_in_snapshot =
            step.snapshot().map(|snapshot| print(snapshot, step.label())).transpose()?.is_some();
    }
    if !ends_in_snapshot {
        print(&system.publish_now(), None)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Reports each figure that is below zero after `step`, and says whether there is one.
pub(crate) fn audit(tree: &QueueTree, name: &str, step: &Step, progress: &ProgressBar) -> bool {
    let findings = tree.audit();
    for finding in &findings {
        progress.suspend(|| report(format_args!("{name}:{}: {finding}", step.line())));
    }
    !findings.is_empty()
}
