//! Standard error.

use std::fmt::Display;
use std::io::{self, Write};

use queue_metrics::Finding;

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub(crate) fn report(message: impl Display) {
    _ = writeln!(io::stderr(), "queue-metrics: {message}");
}

/// Shows what the libraries log.
pub(crate) fn start_logger() {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"))
        .format(|line, record| writeln!(line, "queue-metrics: {}", record.args()))
        .init();
}

/// For a figure below zero that `--check` was not asked to look for.
pub(crate) fn below_zero(finding: &Finding) -> String {
    format!(
        "warning: {finding}, so the log takes away what it has not added; \
         if it starts in the middle, name its earlier files first, and otherwise let --check find the line"
    )
}
