//! A producer that keeps dying, and a file that keeps being rotated.

use std::fs::{self, File};
use std::io::Write;

use support::process::Serving;

use crate::COMMAND;
use crate::producers::{ROOT, append, line, make_fifo};

const ROUNDS: u32 = 300;

/// What a producer has written, which is what the command must have counted.
#[derive(Default)]
struct Producer {
    lines: i64,
    containers: i64,
    half_lines: i64,
}

impl Producer {
    /// No two lines are alike, as in a log with times.
    fn line(&mut self) -> String {
        self.lines += 1;
        self.containers += self.lines;
        line(self.lines as u32)
    }

    fn half_line(&mut self) -> String {
        self.half_lines += 1;
        line(1)[..1 + self.half_lines as usize % 100].to_owned()
    }

    fn assert_counted_by(&self, serving: &Serving) {
        serving.wait_for("EventLog", "Events", self.lines);
        serving.wait_for("EventLog", "BadLines", self.half_lines);
        assert_eq!(serving.figure(ROOT, "AggregateContainersAllocated"), Some(self.containers));
        assert_eq!(serving.figure(ROOT, "AllocatedMB"), Some(self.containers * 1024));
    }
}

#[test]
fn totals_are_exact_through_restarts_and_rotations() {
    let folder = tempfile::tempdir().unwrap();
    let [log, rotated] = ["log", "log.1"].map(|name| folder.path().join(name));
    append(&log, "");
    let serving = Serving::start(COMMAND, &["serve", "--follow", log.to_str().unwrap()]);
    let mut producer = Producer::default();
    for round in 0..ROUNDS {
        let mut writer = File::options().append(true).open(&log).unwrap();
        match round % 4 {
            0 => {
                fs::rename(&log, &rotated).unwrap();
                writer.write_all(producer.line().as_bytes()).unwrap();
            }
            1 => {
                fs::rename(&log, &rotated).unwrap();
                append(&log, &producer.line());
                serving.wait_for("EventLog", "Events", producer.lines);
                writer.write_all(producer.line().as_bytes()).unwrap();
            }
            2 => writer.set_len(0).unwrap(),
            _ => {
                // The hole that a writer leaves if it keeps its place in a truncated file.
                let length = writer.metadata().unwrap().len();
                writer.set_len(0).unwrap();
                writer.set_len(length).unwrap();
            }
        }
        append(&log, &(producer.line() + &producer.half_line()));
        let last = producer.line();
        let (start, end) = last.split_at(round as usize % last.len());
        append(&log, start);
        append(&log, end);
        // A file that comes and goes between two looks cannot be read.
        serving.wait_for("EventLog", "Events", producer.lines);
    }
    producer.assert_counted_by(&serving);
}

#[test]
fn totals_are_exact_through_the_writers_of_a_fifo() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    make_fifo(&fifo);
    let serving = Serving::start(COMMAND, &["serve", fifo.to_str().unwrap()]);
    let mut producer = Producer::default();
    for round in 0..ROUNDS {
        append(&fifo, &(producer.line() + &producer.line() + &producer.half_line()));
        // Most writers follow so closely that the pipe shows no end between them.
        if round % 10 == 0 {
            serving.wait_for("EventLog", "BadLines", producer.half_lines);
        }
    }
    producer.assert_counted_by(&serving);
}
