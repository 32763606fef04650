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
    process: Process,
}

impl Serving {
    pub fn start(command: impl AsRef<Path>, arguments: &[&str]) -> Self {
        let mut command = Command::new(command.as_ref());
        let mut process = Process::spawn(
            command
                .args(arguments)
                .args(["--listen", "0"])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::piped()),
        );
        let mut messages = BufReader::new(process.0.stderr.take().unwrap()).lines();
        let first = messages.next().unwrap().unwrap();
        let address = first.split('/').nth(2).unwrap_or_else(|| panic!("{first}")).parse().unwrap();
        Self { address, messages, process }
    }

    pub fn send(&mut self, line: &str) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{line}").unwrap();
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
        eventually("the command to end", || self.process.0.try_wait().unwrap())
    }
}

/// A line of a log that allocates `containers` of 1 GB.
pub fn allocation(queue: &str, user: &str, containers: u32) -> String {
    let each = serde_json::json!({"memory-mb": 1024, "vcores": 1});
    serde_json::json!({"op": "allocate_resources", "queue": queue, "user": user, "containers": containers, "each": each, "decr_pending": false}).to_string()
}
