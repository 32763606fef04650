//! Real servers and agents read our figures, all on loopback. `.ci/install-tools` fetches them.

mod agents;
mod dashboards;
mod deployment;
mod jmx_exporter;
mod push;
mod service;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use support::eventually;
use support::process::{Process, Serving};

const AWKWARD_USER: &str = "a b\"c";

fn tool(path: &str) -> PathBuf {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools").join(path);
    assert!(tool.exists(), "{} is missing; run .ci/install-tools", tool.display());
    tool
}

/// Our command, built once.
fn command() -> &'static Path {
    static COMMAND: LazyLock<PathBuf> = LazyLock::new(|| {
        succeeds(Command::new(env!("CARGO")).current_dir("..").args(["build", "--quiet", "--bins"]));
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("../debug/queue-metrics")
    });
    &COMMAND
}

/// Our command, serving after it has read `lines`.
fn serve(lines: &[String]) -> Serving {
    serve_with(&["serve"], lines)
}

fn serve_with(arguments: &[&str], lines: &[String]) -> Serving {
    let mut serving = Serving::start(command(), arguments);
    lines.iter().for_each(|line| serving.send(line));
    serving.end_input();
    serving
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn loopback(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

/// Starts a server, and waits until it listens on the TCP port.
fn listening(command: &mut Command, port: u16) -> Process {
    let mut server = Process::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()));
    eventually("the server to listen", || {
        assert!(server.0.try_wait().unwrap().is_none(), "it has ended: {command:?}");
        TcpStream::connect(loopback(port)).ok()
    });
    server
}

fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}
