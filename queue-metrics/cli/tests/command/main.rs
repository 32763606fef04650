//! The command, as a user runs it.

mod reading;
mod replay;
#[cfg(unix)]
mod serve;

const COMMAND: &str = env!("CARGO_BIN_EXE_queue-metrics");
