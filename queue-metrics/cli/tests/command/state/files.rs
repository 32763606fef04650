//! How a restart finds the rest of its log. Dropping a command kills it.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::*;
use crate::producers::{line, make_fifo};

/// A log of one container, which a command has read.
fn after_a_run() -> Host {
    let host = Host::new();
    host.append("log", &dated(1));
    assert_eq!(counted(&host.serve(FOLLOW)), (1, 0));
    host
}

#[test]
fn apps_and_counters_go_on_after_the_oldest_file_has_gone() {
    for signal in ["KILL", "TERM"] {
        let host = Host::new();
        host.append("log.1", &episodes(0..10));
        host.append("log", &episodes(10..12));
        let arguments = "--follow log.1 log --state state";
        host.serve(arguments).signal(signal);
        host.remove("log.1");
        host.append("log", &episodes(12..20));
        host.write("whole", &episodes(0..20));

        let (restarted, unbroken) = (host.serve(arguments), host.serve("--follow whole --no-state"));
        assert_same_figures(&restarted, &unbroken);
        let ended = |serving: &Serving| {
            let mut found: Value =
                serde_json::from_str(&serving.get("/ws/v1/cluster/apps?states=finished,failed,killed"))
                    .unwrap();
            let mut apps = found["apps"]["app"].as_array_mut().map(std::mem::take).unwrap();
            // That is when the process started.
            apps.iter_mut().for_each(|app| _ = app["clusterId"].take());
            apps
        };
        assert_eq!((ended(&restarted).len(), ended(&restarted)), (16, ended(&unbroken)));
    }
}

#[test]
fn the_rest_and_the_later_files_are_found_packed_or_not_however_they_are_named() {
    for arguments in [FOLLOW, "--follow log.1 log.2.gz log.3.gz log --state state"] {
        let host = after_a_run();
        host.append("log", &dated(2));
        host.rename("log", "log.3");
        for (name, containers) in [("log.2", 4), ("log.1", 8), ("log", 16)] {
            host.append(name, &dated(containers));
        }
        host.pack("log.3", true);
        host.pack("log.2", false);
        for _ in 0..2 {
            let serving = host.serve(arguments);
            assert_eq!((counted(&serving), serving.figure("EventLog", "LateLines")), ((31, 0), Some(0)));
        }
    }
}

#[test]
fn a_file_that_begins_like_an_older_one_which_was_packed_after_it_is_no_copy() {
    let header = r#"{"op":"add_queue","queue":"root.a"}"#.to_owned() + "\n";
    for line in [dated, |containers| line(containers as u32)] {
        let host = Host::new();
        host.append("log", &(header.clone() + &line(1)));
        drop(host.serve(FOLLOW));
        host.append("log", &line(2));
        host.rename("log", "log.2");
        for (name, containers) in [("log.1", 4), ("log", 8)] {
            host.append(name, &(header.clone() + &line(containers)));
        }
        host.pack("log.2", false);
        let packed = fs::File::open(host.path("log.2.gz")).unwrap();
        packed.set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
        assert_eq!(counted(&host.serve(FOLLOW)), (15, 0));
    }
}

#[test]
fn a_recording_goes_on_through_the_files_that_rotation_has_made_of_it() {
    for arguments in ["log --state state", "log.1 log --state state"] {
        let host = Host::new();
        host.append("log.1", "");
        host.append("log.5", &dated(32));
        host.append("log", &dated(1));
        drop(host.serve(arguments));
        host.append("log", &dated(2));
        host.rename("log", "log.3");
        for (name, containers) in [("log.2", 4), ("log.1", 8), ("log", 16)] {
            host.write(name, &dated(containers));
        }
        host.pack("log.3", true);
        for _ in 0..2 {
            let serving = host.serve(arguments);
            assert_eq!((counted(&serving), serving.figure("EventLog", "LateLines")), ((31, 0), Some(0)));
        }
    }
}

#[test]
fn a_recording_does_not_go_on_in_an_older_file_that_was_packed_late() {
    let host = Host::new();
    host.append("log-20260101", &dated(8));
    host.append("log", &dated(1));
    drop(host.serve("log --state state"));
    host.append("log", &dated(2));
    host.rename("log", "log-20260102");
    host.pack("log-20260101", false);
    let packed = fs::File::open(host.path("log-20260101.gz")).unwrap();
    packed.set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
    host.append("log", &dated(4));
    assert_eq!(counted(&host.serve("log --state state")), (7, 0));
}

#[test]
fn files_that_a_shell_has_sorted_are_read_oldest_first_at_the_first_start() {
    let host = Host::new();
    for (name, containers) in [("log.10", 1), ("log.2", 2), ("log.1", 4), ("log", 8)] {
        host.append(name, &dated(containers));
    }
    let serving = host.serve("--follow log.1 log.10 log.2 log");
    assert_eq!((counted(&serving), serving.figure("EventLog", "LateLines")), ((15, 0), Some(0)));
}

#[test]
fn two_rotations_while_it_catches_up_lose_no_file() {
    let host = Host::new();
    make_fifo(&host.path("past"));
    host.append("log", &dated(2));
    let serving = host.spawn("--follow past log");
    host.rename("log", "log.2");
    host.append("log.1", &dated(4));
    host.append("log", &dated(8));
    host.append("past", &dated(1));
    serving.wait_until_ready();
    assert_eq!(counted(&serving), (15, 0));
}

#[test]
fn only_the_new_lines_of_a_grown_copy_count_while_it_runs_and_after_a_stop() {
    for line in [dated, |containers| line(containers as u32)] {
        let host = Host::new();
        let replace = |lines: &[u64]| {
            host.write(".copy", &lines.iter().map(|&it| line(it)).collect::<String>());
            host.rename(".copy", "log");
        };
        replace(&[1]);
        let serving = host.serve(FOLLOW);
        replace(&[1, 2]);
        serving.wait_for("EventLog", "Events", 2);
        assert_eq!(counted(&serving), (3, 0));
        drop(serving);
        replace(&[1, 2, 4]);
        assert_eq!(counted(&host.serve(FOLLOW)), (7, 0));
    }
}

#[test]
fn a_new_file_that_only_begins_with_the_same_lines_is_another_file() {
    let host = Host::new();
    host.append("log", &(line(1) + &line(2)));
    drop(host.serve(FOLLOW));
    host.rename("log", "log.1");
    host.append("log", &(line(1) + &line(2) + &line(4)));
    assert_eq!(counted(&host.serve(FOLLOW)), (10, 0));
}

#[test]
fn the_rest_of_a_truncated_file_is_found_in_its_copy() {
    let host = after_a_run();
    host.append("log", &dated(2));
    fs::copy(host.path("log"), host.path("log.1")).unwrap();
    host.write("log", &dated(4));
    assert_eq!(counted(&host.serve(FOLLOW)), (7, 0));
}

#[test]
fn a_part_that_is_gone_is_reported_and_counted_once() {
    let host = after_a_run();
    host.append("log", &dated(2));
    host.remove("log");
    host.append("log.1", &dated(4));
    host.append("log", &dated(8));
    let mut serving = host.serve(FOLLOW);
    assert!(serving.next_message().contains("log: warning: the file that was read last is gone"));
    assert!(serving.get("/cluster").contains("A part of the event log could not be found"));
    assert_eq!(counted(&serving), (13, 1));
    drop(serving);
    assert_eq!(counted(&host.serve(FOLLOW)), (13, 1));
    assert!(host.run("replay --state state").2.contains("parts that could not be found: 1 "));
}

#[test]
fn more_files_than_may_be_open_are_read_one_at_a_time() {
    let host = Host::new();
    let names: Vec<String> = (1..=1100).map(|number| format!("part{number}")).collect();
    (1..).zip(&names).for_each(|(containers, name)| host.write(name, &dated(containers)));
    for options in ["--follow", "--follow", "--no-state"] {
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"ulimit -n 1024 && exec "$0" "$@""#, COMMAND, "serve", options]).args(&names);
        let serving = Serving::spawn(limited.current_dir(&host.0).env("STATE_DIRECTORY", host.path("state")));
        serving.wait_until_ready();
        assert_eq!(counted(&serving), (1100 * 1101 / 2, 0), "{options}");
    }
}

#[test]
fn a_recording_that_has_been_stored_is_not_counted_again() {
    let host = Host::new();
    host.append("log", &dated(1));
    assert_eq!(counted(&host.serve("log --state state")), (1, 0));
    host.append("log", &dated(2));
    assert_eq!(counted(&host.serve("log --state state")), (3, 0));
}

#[test]
fn each_lasting_feed_has_a_private_state_of_its_own_by_default() {
    let host = Host::new();
    make_fifo(&host.path("pipe"));
    host.append("log", &dated(1));
    let folder_of =
        |serving: Serving| Some(PathBuf::from(serving.first_message.split_once(" the state in ")?.1));

    let serving = host.serve("pipe");
    host.append("pipe", &dated(5));
    serving.wait_for("EventLog", "Events", 1);
    let of_pipe = folder_of(serving).unwrap();
    assert_eq!(counted(&host.serve("./pipe")), (5, 0));
    let of_log = folder_of(host.serve("--follow log")).unwrap();
    assert!(of_log != of_pipe && of_log.parent().unwrap().ends_with(".local/state/queue-metrics"));
    let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert!(of_log.read_dir().unwrap().all(|file| mode(file.unwrap().path()) == 0o600));
    assert_eq!(mode(of_log), 0o700);

    for (variable, top) in [("XDG_STATE_HOME", "top/queue-metrics"), ("STATE_DIRECTORY", "top")] {
        let serving = Serving::spawn(host.command("serve --follow log").env(variable, host.path("top")));
        assert_eq!(folder_of(serving).unwrap().parent(), Some(&*host.path(top)));
    }
    for arguments in ["-", "log", "--follow log --no-state"] {
        assert!(host.spawn(arguments).first_message.ends_with("keeping no state"), "{arguments}");
    }
}

#[test]
fn lines_keep_the_meaning_that_they_had_under_the_options_of_their_time() {
    let host = Host::new();
    let shipped = |containers| dated(containers).replacen('{', r#"{"host":"h","#, 1);
    host.append("log", &shipped(1));
    drop(host.serve(&format!("{FOLLOW} --ignore-unknown-fields")));
    assert!(host.run("replay --state state --format cluster-json").1.contains(r#""allocatedMB":1024,"#));

    host.append("log", &(shipped(2) + &dated(4)));
    for options in ["", " --ignore-unknown-fields"] {
        let serving = host.serve(&format!("{FOLLOW}{options}"));
        assert_eq!((counted(&serving), serving.figure("EventLog", "BadLines")), ((5, 0), Some(1)));
    }
}

#[test]
fn a_file_that_was_packed_while_the_next_stayed_empty_is_no_gap() {
    let host = after_a_run();
    let mut serving = host.serve(FOLLOW);
    host.rename("log", "log.1");
    host.pack("log.1", true);
    host.append("log", "");
    // No figure shows that it has looked. If it has not, the test only checks less.
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(serving.signal("TERM").success());
    for _ in 0..2 {
        assert_eq!(counted(&host.serve(FOLLOW)), (1, 0));
    }
    host.remove("log.1.gz");
    for _ in 0..2 {
        assert_eq!(counted(&host.serve(FOLLOW)), (1, 1));
    }
}

#[test]
fn a_link_that_is_changed_back_during_a_stop_repeats_nothing() {
    let host = Host::new();
    for (target, containers, total) in [("a", 1, 1), ("b", 2, 3), ("a", 4, 7), ("a", 8, 15)] {
        host.append(target, &dated(containers));
        std::os::unix::fs::symlink(target, host.path("next")).unwrap();
        host.rename("next", "log");
        assert_eq!(counted(&host.serve(FOLLOW)).0, total);
    }
}
