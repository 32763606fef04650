//! The command, as a user runs it.

#[cfg(unix)]
mod follow;
#[cfg(unix)]
mod jmx;
mod manual;
mod otlp;
#[cfg(unix)]
mod producers;
mod queue_files;
mod reading;
mod released;
mod replay;
#[cfg(unix)]
mod serve;
mod slurm;
#[cfg(unix)]
mod soak;
#[cfg(unix)]
mod state;
#[cfg(unix)]
mod status_page;
mod usage;

const COMMAND: &str = env!("CARGO_BIN_EXE_queue-metrics");
