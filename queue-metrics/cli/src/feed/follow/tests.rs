use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

/// A follower of `current/log`, where `current` is a link to the folder `a`. Time passes only when a test says so.
struct Rig {
    folder: TempDir,
    follower: Follower,
    now: Instant,
    warnings: Vec<String>,
}

impl Rig {
    fn new() -> Self {
        Self::after(|log| fs::write(log, "").unwrap())
    }

    fn after(prepare: impl FnOnce(&Path)) -> Self {
        let (folder, now) = (tempfile::tempdir().unwrap(), Instant::now());
        fs::create_dir(folder.path().join("a")).unwrap();
        symlink("a", folder.path().join("current")).unwrap();
        let log = folder.path().join("current/log");
        prepare(&log);
        Self { follower: Follower::new(&log, Vec::new(), None, now), folder, now, warnings: Vec::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("current").join(name)
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn link_to(&self, folder: &str) {
        fs::create_dir_all(self.folder.path().join(folder)).unwrap();
        symlink(folder, self.folder.path().join("next")).unwrap();
        fs::rename(self.folder.path().join("next"), self.folder.path().join("current")).unwrap();
    }

    /// The stretches that are read, with `|` between them.
    fn read(&mut self) -> String {
        let mut stretches = Vec::new();
        self.follower.read(&mut |delivery| match delivery {
            Delivery::Placed(Some(Entry::Lines { bytes, .. }), _) => {
                stretches.push(String::from_utf8(bytes).unwrap())
            }
            Delivery::Message(warning) => self.warnings.push(warning),
            _ => {}
        });
        stretches.join("|")
    }

    fn poll(&mut self) -> String {
        self.poll_after(Duration::ZERO)
    }

    fn poll_after(&mut self, pause: Duration) -> String {
        self.now += pause;
        self.follower.look(self.now);
        self.read()
    }

    #[track_caller]
    fn assert_warnings(&mut self, parts: &[&str]) {
        let warnings = std::mem::take(&mut self.warnings);
        let fit = warnings.iter().zip(parts).all(|(warning, part)| warning.contains(part));
        assert!(fit && warnings.len() == parts.len(), "{warnings:?}");
    }
}

#[test]
fn half_a_line_waits_for_its_end_however_long() {
    let mut rig = Rig::new();
    let long = "x".repeat(20_000);
    rig.append("log", &format!("one\n{long}"));
    assert_eq!([rig.poll(), rig.poll_after(GRACE * 10)], ["one\n", ""]);
    rig.append("log", "\n");
    assert_eq!(rig.poll(), long + "\n");
    rig.assert_warnings(&[]);
}

#[test]
fn a_line_that_is_too_long_is_handed_on_without_its_end() {
    let mut rig = Rig::new();
    rig.append("log", &"x".repeat(3 << 20));
    assert_eq!(rig.poll().len(), 3 << 20);
}

#[test]
fn the_first_reading_ends_where_the_file_did_at_the_start() {
    let mut rig = Rig::after(|log| fs::write(log, "past\n").unwrap());
    rig.append("log", "new\n");
    assert_eq!([rig.read(), rig.poll()], ["past\n", "new\n"]);
}

#[test]
fn a_renamed_file_is_read_to_its_end_before_the_new_one() {
    let mut rig = Rig::new();
    rig.append("log", "one\n");
    rig.rename("log", "log.1");
    assert_eq!(rig.poll(), "one\n");
    rig.append("log.1", "two\n");
    rig.append("log", "three\n");
    assert_eq!(rig.poll(), "two\n|three\n");
    rig.assert_warnings(&[]);
}

/// grafana/loki#8039
#[test]
fn a_renamed_file_is_read_for_a_grace_period_after_its_last_line() {
    let mut rig = Rig::new();
    rig.rename("log", "log.1");
    rig.append("log", "new\n");
    assert_eq!(rig.poll(), "new\n");
    for _ in 0..3 {
        assert_eq!(rig.poll_after(GRACE * 2 / 3), "");
        rig.append("log.1", "late\n");
        assert_eq!(rig.poll(), "late\n");
    }
    rig.append("log.1", "no end");
    assert_eq!([rig.poll(), rig.poll_after(GRACE)], ["", "no end"]);
    rig.append("log.1", "too late\n");
    assert_eq!(rig.poll(), "");
}

#[test]
fn a_renamed_file_stays_open_while_the_new_one_is_empty() {
    let mut rig = Rig::new();
    rig.rename("log", "log.1");
    rig.append("log", "");
    assert_eq!([rig.poll(), rig.poll_after(GRACE * 10)], ["", ""]);
    rig.append("log.1", "late\n");
    assert_eq!(rig.poll(), "late\n");
}

#[test]
fn only_so_many_renamed_files_stay_open() {
    let mut rig = Rig::new();
    for _ in 0..3 * MAX_ROTATED_FILES {
        rig.rename("log", "log.1");
        rig.append("log", "line\n");
        assert_eq!(rig.poll(), "line\n");
    }
    assert_eq!(rig.follower.rotated.len(), MAX_ROTATED_FILES);
}

/// fluent/fluent-bit#1118
#[test]
fn a_swapped_link_above_the_file_is_followed_and_a_swap_back_repeats_nothing() {
    let mut rig = Rig::new();
    for (folder, line) in [("a", "one\n"), ("b", "two\n"), ("a", "three\n")] {
        rig.link_to(folder);
        rig.append("log", line);
        assert_eq!(rig.poll(), line);
    }
}

/// google/mtail#725. A link to itself cannot be opened even by root, who can read any file.
#[test]
fn a_new_file_that_cannot_be_opened_is_tried_for_ever_with_one_warning() {
    let mut rig = Rig::new();
    rig.rename("log", "log.1");
    symlink("log", rig.path("log")).unwrap();
    for _ in 0..100 {
        rig.append("log.1", "old\n");
        assert_eq!(rig.poll_after(GRACE), "old\n");
    }
    rig.assert_warnings(&["tried again"]);
    rig.append("ready", "new\n");
    rig.rename("ready", "log");
    assert_eq!(rig.poll(), "new\n");
    rig.assert_warnings(&[]);
}

#[test]
fn a_file_that_cannot_be_opened_at_the_start_holds_the_past_and_an_absent_one_does_not() {
    assert!(!Rig::after(|_| ()).follower.has_missed_the_start());
    let mut rig = Rig::after(|log| symlink("log", log).unwrap());
    assert!(rig.poll().is_empty() && rig.follower.has_missed_the_start());
    rig.append("ready", "past\n");
    rig.rename("ready", "log");
    assert!(rig.poll() == "past\n" && !rig.follower.has_missed_the_start());
}

/// rsyslog/rsyslog#2640
#[test]
fn a_truncated_file_is_read_from_its_start_however_far_it_has_filled_again() {
    for refill in ["", "c\n", "ccc\nddd\n", "ccc\nddd\neee\n"] {
        let mut rig = Rig::new();
        rig.append("log", "aaa\nbbb\n");
        rig.poll();
        fs::write(rig.path("log"), refill).unwrap();
        assert_eq!([rig.poll(), rig.poll()], [refill, ""]);
        rig.assert_warnings(&["truncated"]);
    }
}

#[test]
fn a_truncation_between_a_look_and_its_reading_gives_no_part_of_a_line() {
    let mut rig = Rig::new();
    rig.append("log", "aaa\n");
    rig.poll();
    rig.append("log", "bbb\n");
    rig.follower.look(rig.now);
    fs::write(rig.path("log"), "a longer line\n").unwrap();
    assert_eq!([rig.read(), rig.poll()], ["", "a longer line\n"]);
}

/// vectordotdev/vector#25079
#[test]
fn a_new_file_is_new_even_with_the_same_lines_and_a_chance_of_the_same_inode() {
    let mut rig = Rig::new();
    for _ in 0..3 * MAX_ROTATED_FILES {
        fs::remove_file(rig.path("log")).unwrap();
        rig.append("log", "same\n");
        assert_eq!(rig.poll_after(GRACE), "same\n");
    }
    rig.assert_warnings(&[]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_hole_that_a_writer_leaves_after_a_truncation_is_not_read() {
    use std::os::unix::fs::FileExt;

    let mut rig = Rig::new();
    File::options().write(true).open(rig.path("log")).unwrap().write_all_at(b"one\n", 64 << 20).unwrap();
    let read = rig.poll();
    assert!(read.len() < 4 << 20 && read.ends_with("one\n"), "{} bytes", read.len());
}
