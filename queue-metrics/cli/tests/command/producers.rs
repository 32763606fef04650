//! `serve` outlives whatever writes to it, and whatever reads its messages.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use support::process::{Serving, allocation};

use crate::COMMAND;

pub(crate) const ROOT: &str = "QueueMetrics,q0=root";

/// Opens the file or FIFO as a new writer, writes and closes it.
pub(crate) fn append(path: &Path, text: &str) {
    File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

pub(crate) fn make_fifo(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// A whole line that allocates this many containers.
pub(crate) fn line(containers: u32) -> String {
    allocation("root", "ann", containers) + "\n"
}

#[test]
fn the_port_is_open_before_a_fifo_has_a_writer_and_every_writer_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    make_fifo(&fifo);
    let mut serving = Serving::start(COMMAND, &["serve", fifo.to_str().unwrap()]);
    serving.wait_for("EventLog", "Ended", 0);

    append(&fifo, &(line(1) + &line(8)[..30]));
    serving.wait_for("EventLog", "Ended", 1);
    assert!(serving.next_message().contains("fifo:2: not valid JSON"));

    let mut second = File::options().write(true).open(&fifo).unwrap();
    second.write_all(line(2).as_bytes()).unwrap();
    serving.wait_for(ROOT, "AllocatedContainers", 3);
    assert_eq!(["Ended", "BadLines"].map(|name| serving.figure("EventLog", name)), [Some(0), Some(1)]);
    assert!(serving.signal("TERM").success());
}

#[test]
fn a_fifo_that_is_made_anew_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    make_fifo(&fifo);
    let serving = Serving::start(COMMAND, &["serve", fifo.to_str().unwrap()]);
    for total in 1..=3 {
        append(&fifo, &line(1));
        serving.wait_for(ROOT, "AllocatedContainers", total);
        fs::remove_file(&fifo).unwrap();
        make_fifo(&fifo);
    }
}

#[test]
fn the_end_of_a_file_is_reported_with_the_time_of_its_last_line() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed();
    let folder = tempfile::tempdir().unwrap();
    let [older, newer] = ["log.1", "log"].map(|name| folder.path().join(name));
    append(&older, line(1).trim_end());
    append(&newer, &line(2));
    let before = now();
    let mut serving = Serving::start(COMMAND, &["serve", older.to_str().unwrap(), newer.to_str().unwrap()]);
    let message = serving.next_message();
    assert!(message.contains("log: the input has ended") && message.contains("--follow"), "{message}");
    serving.wait_for("EventLog", "Ended", 1);
    assert_eq!(serving.figure(ROOT, "AllocatedContainers"), Some(3));
    assert!((before..=now()).contains(&serving.figure("EventLog", "LastLineTimestampSeconds").unwrap()));
}

#[test]
fn messages_that_nobody_reads_are_dropped_and_counted() {
    const BAD_LINES: i64 = 30_000;
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    append(&log, &("bad\n".repeat(BAD_LINES as usize) + &line(1)));
    let mut serving = Serving::start(COMMAND, &["serve", "--follow", log.to_str().unwrap()]);
    serving.wait_for(ROOT, "AllocatedContainers", 1);
    let dropped = serving.figure("EventLog", "DroppedMessages").unwrap();
    assert!(dropped > 0);

    let (mut shown, mut owned_up_to) = (0, 0);
    while shown + owned_up_to < BAD_LINES {
        let message = serving.next_message();
        match message.split_once(" messages were dropped") {
            Some((count, _)) => owned_up_to += count.rsplit(' ').next().unwrap().parse::<i64>().unwrap(),
            None => shown += 1,
        }
    }
    assert_eq!((shown, owned_up_to), (BAD_LINES - dropped, dropped));
}

#[test]
fn messages_that_nobody_reads_hold_up_neither_the_producer_nor_the_end() {
    let mut serving = Serving::start(COMMAND, &["serve"]);
    serving.send(&("bad\n".repeat(5000) + &line(1)));
    serving.wait_for(ROOT, "AllocatedContainers", 1);
    assert!(serving.signal("TERM").success());
}

#[test]
fn a_hangup_under_nohup_does_not_stop_it() {
    let mut serving = Serving::start("nohup", &[COMMAND, "serve"]);
    for total in 1..=20 {
        serving.raise("HUP");
        serving.send(&line(1));
        serving.wait_for(ROOT, "AllocatedContainers", total);
    }
    assert!(serving.signal("TERM").success());
}

#[test]
fn a_start_in_the_middle_of_a_log_gets_one_warning() {
    let below_zero = r#"{"op":"decr_active_users","queue":"root"}"#;
    for (lines_before, start) in [(0, "<stdin>:1: warning: "), (2000, "warning: ")] {
        let mut serving = Serving::start(COMMAND, &["serve"]);
        serving.send(&(line(1).repeat(lines_before) + below_zero));
        let message = serving.next_message();
        assert!(
            message.starts_with(&format!("queue-metrics: {start}queue root: ActiveUsers is -1")),
            "{message}"
        );
        serving.send(below_zero);
        serving.wait_for(ROOT, "ActiveUsers", -2);
        assert!(serving.signal("TERM").success() && serving.messages.next().is_none());
    }
}

#[test]
fn a_warning_about_a_line_is_shown_and_is_no_bad_line() {
    let mut serving = Serving::start(COMMAND, &["serve"]);
    serving.send(&line(1).replacen('{', r#"{"partition":"default","#, 1));
    assert!(serving.next_message().starts_with("queue-metrics: <stdin>:1: warning: the partition `default`"));
    serving.wait_for("EventLog", "Events", 1);
    assert_eq!(serving.figure("EventLog", "BadLines"), Some(0));
}

#[test]
#[ignore = "needs Python"]
fn the_example_producer_gives_its_figures_even_if_all_but_its_restatement_is_lost() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/producer.py");
    let log = String::from_utf8(std::process::Command::new("python3").arg(script).output().unwrap().stdout)
        .unwrap();
    for log in [&log, &log[log.find(r#"{"op": "begin_restate""#).unwrap()..]] {
        let (status, document, _) = crate::replay::replay("--check --format cluster-json", &[log]);
        let figures = r#""availableMB":63488,"allocatedMB":2048,"pendingMB":2048,"#;
        assert!(status == 0 && document.contains(figures), "{document}");
    }
}
