//! The `queue-metrics` command.

mod args;
mod feed;
mod messages;
mod output;
mod replay;
mod serve;
mod settings;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

use crate::args::Cli;
use crate::messages::report;
use crate::settings::{Settings, Task};

fn main() -> ExitCode {
    messages::start_logger();
    let status = match Settings::resolve(Cli::parse().command).and_then(|settings| run(&settings)) {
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

fn run(settings: &Settings) -> anyhow::Result<ExitCode> {
    match &settings.task {
        Task::Print(format) => replay::run(settings, *format),
        Task::Serve(service) => serve::run(settings, service),
    }
}
