//! The `queue-metrics` command.

mod args;
mod feed;
mod manual;
mod messages;
mod output;
mod replay;
mod serve;
mod settings;
mod slurm;
mod state;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::messages::report;
use crate::settings::{Settings, Task};

fn main() -> ExitCode {
    messages::start_logger();
    let status = match run(Cli::parse().command) {
        Ok(status) => status,
        // The reader of the output has seen enough, as `head` does.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            report(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    };
    messages::flush();
    status
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Completions { shell } => manual::write_completions(shell, io::stdout())?,
        Command::Manual => manual::write_page(&mut io::stdout())?,
        Command::Work(work) => {
            let settings = Settings::resolve(*work)?;
            return match &settings.task {
                Task::Print(format) => replay::run(&settings, *format),
                Task::PrintState(format, folder) => replay::run_on_state(*format, &folder.clone(), settings),
                Task::Serve(service) => serve::run(&settings, service),
            };
        }
    }
    Ok(ExitCode::SUCCESS)
}
