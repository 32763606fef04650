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

use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};
use crate::feed::Sources;
use crate::feed::input::{self, Input};
use crate::messages::report;
use crate::settings::demo;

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
        Command::Replay { mut log, output } => {
            let settings =
                if output.format.is_usage() { log.settings_with_every_user()? } else { log.settings()? };
            replay::run(settings, log.files.iter().map(|file| Input::open(file)), output)
        }
        Command::Serve { log, follow: true, .. }
            if log.files.last().is_some_and(|last| input::is_packed(last)) =>
        {
            let cause = "--follow cannot follow a packed file; name the file that is being written last";
            Cli::command().error(clap::error::ErrorKind::ArgumentConflict, cause).exit()
        }
        Command::Serve { log, follow, listen, service } => {
            serve::run(log.settings()?, Sources::open(&log.files, follow)?, listen, &service)
        }
        Command::Demo { output, listen: None } => replay::run(demo::settings(), [Ok(demo::log())], output),
        Command::Demo { listen: Some(listen), .. } => {
            serve::run(demo::settings(), Sources::fixed(demo::log()), listen, &Default::default())
        }
    }
}
