//! Child processes that end with their test.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};

use serde_json::Value;

use crate::{eventually, http};

pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The command, serving on a free port of loopback.
pub struct Serving {
    pub address: SocketAddr,
    pub messages: Lines<BufReader<ChildStderr>>,
    /// The one that names the address.
    pub first_message: String,
    process: Process,
    /// In place of the user's own folder for states.
    _state: tempfile::TempDir,
}

impl Serving {
    /// Returns once it is ready.
    pub fn start(command: impl AsRef<Path>, arguments: &[&str]) -> Self {
        let serving = Self::spawn(Command::new(command.as_ref()).args(arguments));
        serving.wait_until_ready();
        serving
    }

    /// Returns once it listens. It keeps its state in a new folder, unless `command` says where.
    pub fn spawn(command: &mut Command) -> Self {
        let state = tempfile::tempdir().unwrap();
        if command.get_envs().all(|(name, _)| name != "STATE_DIRECTORY") {
            command.env("STATE_DIRECTORY", state.path());
        }
        if command.get_args().all(|argument| argument != "--listen") {
            command.args(["--listen", "0"]);
        }
        let mut process =
            Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()));
        let mut messages = BufReader::new(process.0.stderr.take().unwrap()).lines();
        let mut first = messages.next().unwrap().unwrap();
        // Slurm's dumps are read, and their faults reported, before it listens.
        while !first.contains("http://") {
            first = messages.next().unwrap_or_else(|| panic!("{first}")).unwrap();
        }
        let address = first.split('/').nth(2).unwrap_or_else(|| panic!("{first}")).parse().unwrap();
        Self { address, messages, first_message: first, process, _state: state }
    }

    pub fn is_ready(&self) -> bool {
        http::get(self.address, "/-/ready").unwrap().0 == 200
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        eventually("the command to be ready", || self.is_ready().then_some(()));
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn input(&self) -> impl Write {
        self.process.0.stdin.as_ref().unwrap()
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.input(), "{line}").unwrap();
    }

    /// The next line on its standard error.
    pub fn next_message(&mut self) -> String {
        self.messages.next().unwrap().unwrap()
    }

    pub fn end_input(&mut self) {
        self.process.0.stdin = None;
        self.wait_for("EventLog", "Ended", 1);
    }

    pub fn get(&self, path: &str) -> String {
        let (status, body) = http::get(self.address, path).unwrap();
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    /// A metric that is a whole number, if its source exists.
    pub fn figure(&self, source: &str, metric: &str) -> Option<i64> {
        let found = self.get(&format!("/jmx?qry=Hadoop:service=ResourceManager,name={source}"));
        serde_json::from_str::<Value>(&found).unwrap()["beans"][0][metric].as_i64()
    }

    #[track_caller]
    pub fn wait_for(&self, source: &str, metric: &str, value: i64) {
        eventually(metric, || self.figure(source, metric).filter(|&found| found == value));
    }

    /// Sends a signal.
    pub fn raise(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.process.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends a signal, and waits for the command to end.
    pub fn signal(&mut self, name: &str) -> ExitStatus {
        self.raise(name);
        self.wait_for_the_end()
    }

    pub fn wait_for_the_end(&mut self) -> ExitStatus {
        eventually("the command to end", || self.process.0.try_wait().unwrap())
    }
}

/// A line of a log that allocates `containers` of 1 GB.
pub fn allocation(queue: &str, user: &str, containers: u32) -> String {
    let each = serde_json::json!({"memory-mb": 1024, "vcores": 1});
    serde_json::json!({"op": "allocate_resources", "queue": queue, "user": user, "containers": containers, "each": each, "decr_pending": false}).to_string()
}
