//! The `queue-metrics` command.

mod args;
mod demo;
mod format;
mod input;
mod replay;
mod serve;
mod table;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::input::Input;

/// The service in `/jmx`, and the prefix in `hadoop-metrics2.properties`.
const SERVICE: &str = "ResourceManager";

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn"))
        .format(|line, record| writeln!(line, "queue-metrics: {}", record.args()))
        .init();
    match run(Cli::parse().command) {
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
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Replay { log, output } => {
            replay::run(log.tree()?, Input::open(log.file.as_deref())?, output)
        }
        Command::Serve { log, listen, service } => {
            serve::run(log.tree()?, Input::open(log.file.as_deref())?, listen, &service)
        }
        Command::Demo { output, listen: None } => replay::run(demo::tree(), demo::log(), output),
        Command::Demo { listen: Some(listen), .. } => {
            serve::run(demo::tree(), demo::log(), listen, &Default::default())
        }
    }
}

/// Writes to standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn report(message: impl Display) {
    _ = writeln!(io::stderr(), "queue-metrics: {message}");
}
