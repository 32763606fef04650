//! `serve --follow`. The ways in which a file is rotated are tested beside the follower.

use std::fs;
use std::io::Write;
use std::net::UdpSocket;
use std::path::PathBuf;
use std::process::Command;

use support::process::Serving;
use support::{PATIENCE, eventually};
use tempfile::TempDir;

use crate::COMMAND;
use crate::producers::{ROOT, append, line, make_fifo};
use crate::replay::run;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Follows `log` after `log.1`, with a sink that has these options.
    fn serve(&self, options: &[&str]) -> Serving {
        let common = ["period=3600", "queue.capacity=8", "source.filter.include=QueueMetrics*root"];
        let keys: Vec<_> =
            common.iter().chain(options).map(|it| format!("resourcemanager.sink.s.{it}")).collect();
        fs::write(self.path("config"), keys.join("\n")).unwrap();
        let [config, older, log] =
            ["config", "log.1", "log"].map(|name| self.path(name).display().to_string());
        Serving::spawn(Command::new(COMMAND).args([
            "serve",
            "--follow",
            &older,
            &log,
            "--metrics-config",
            &config,
        ]))
    }

    fn serve_to_file(&self) -> Serving {
        self.serve(&["class=FileSink", &format!("filename={}", self.path("out").display())])
    }

    /// `AllocatedContainers` in each batch that the file sink has written.
    fn published(&self) -> Vec<String> {
        let text = fs::read_to_string(self.path("out")).unwrap_or_default();
        text.split(", ").filter_map(|it| it.strip_prefix("AllocatedContainers=")).map(String::from).collect()
    }
}

#[test]
fn sinks_first_hear_of_exactly_what_the_files_held_at_the_start() {
    let folder = Folder::new();
    make_fifo(&folder.path("log.1"));
    append(&folder.path("log"), &(line(2) + "{\"op\":\"snapshot\"}\n"));
    let mut serving = folder.serve_to_file();
    assert!(!serving.is_ready());
    append(&folder.path("log"), &line(4));
    append(&folder.path("log.1"), &line(1));

    serving.wait_until_ready();
    serving.wait_for(ROOT, "AllocatedContainers", 7);
    assert_eq!(["CatchingUp", "Ended"].map(|name| serving.figure("EventLog", name)), [Some(0); 2]);
    assert!(serving.signal("TERM").success());
    assert_eq!(folder.published(), ["3", "7"]);
    assert_eq!(serving.messages.map(Result::unwrap).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_signal_while_catching_up_publishes_no_part_of_the_past() {
    let folder = Folder::new();
    make_fifo(&folder.path("log.1"));
    let mut serving = folder.serve_to_file();
    let mut endless = fs::File::options().write(true).open(folder.path("log.1")).unwrap();
    endless.write_all(line(1).as_bytes()).unwrap();
    let page = || support::http::get(serving.address, "/cluster").unwrap().1;
    eventually("the line to be read", || page().contains("Lines so far: 1,").then_some(()));
    assert!(serving.signal("TERM").success());
    assert_eq!(folder.published(), [""; 0]);
}

#[test]
fn a_bad_sink_is_reported_and_the_file_is_followed_all_the_same() {
    let folder = Folder::new();
    append(&folder.path("log.1"), &line(1));
    append(&folder.path("log"), "");
    let mut serving = folder.serve(&["class=None"]);
    assert!(serving.next_message().contains("unknown class"));
    serving.wait_until_ready();
    append(&folder.path("log"), &line(2));
    serving.wait_for(ROOT, "AllocatedContainers", 3);
}

#[test]
fn a_file_that_is_not_there_yet_is_waited_for_and_is_all_new() {
    let folder = Folder::new();
    append(&folder.path("log.1"), &line(1));
    let mut serving = folder.serve_to_file();
    assert!(serving.next_message().contains("log: warning: "));
    eventually("the first batch", || (folder.published() == ["1"]).then_some(()));
    append(&folder.path("log"), &(line(2) + "bad\n"));
    assert!(serving.next_message().contains("log:2: "));
    append(&folder.path("log"), "bad\n");
    assert!(serving.next_message().contains("log:3: "));
    assert_eq!(serving.figure(ROOT, "AllocatedContainers"), Some(3));
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    for (arguments, status) in [("--follow log.gz", 2), ("--follow missing log.gz -", 1), ("missing", 1)] {
        assert_eq!(
            run(&format!("serve --listen 0 {arguments}"), &[("log.gz", b"")]).0,
            status,
            "{arguments}"
        );
    }
}

#[test]
fn statsd_counts_only_what_came_after_the_start() {
    let (folder, statsd) = (Folder::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    statsd.set_read_timeout(Some(PATIENCE)).unwrap();
    append(&folder.path("log.1"), &line(100));
    append(&folder.path("log"), &line(20));
    let mut serving = folder.serve(&[
        "class=StatsDSink",
        "server.host=127.0.0.1",
        &format!("server.port={}", statsd.local_addr().unwrap().port()),
        "metric.filter.include=AggregateContainersAllocated",
    ]);
    serving.wait_until_ready();
    append(&folder.path("log"), &line(3));
    serving.wait_for(ROOT, "AllocatedContainers", 123);
    assert!(serving.signal("TERM").success());

    // The command has ended, so this comes after all that it sent.
    statsd.send_to(b"end", statsd.local_addr().unwrap()).unwrap();
    let (mut datagram, mut total) = ([0; 2048], 0);
    loop {
        let length = statsd.recv(&mut datagram).unwrap();
        let text = std::str::from_utf8(&datagram[..length]).unwrap();
        if text == "end" {
            break;
        }
        for counter in text.lines().filter_map(|line| line.strip_suffix("|c")) {
            total += counter.rsplit(':').next().unwrap().parse::<u32>().unwrap();
        }
    }
    assert_eq!(total, 3);
}

#[test]
fn a_last_line_days_after_the_one_before_is_applied() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let line = |state: &str, day: u32| {
        format!(
            r#"{{"op":"set_app","app":"a","queue":"root","user":"ann","state":"{state}","at":"2026-03-0{day}T08:00:00Z"}}"#
        )
    };
    std::fs::write(&file, format!("{}\n{}\n", line("running", 1), line("completed", 4))).unwrap();
    let serving = Serving::start(COMMAND, &["serve", "--follow", file.path().to_str().unwrap()]);
    assert_eq!(serving.figure("QueueMetrics,q0=root", "AppsCompleted"), Some(1));
}
