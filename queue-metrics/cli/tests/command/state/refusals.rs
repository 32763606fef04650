//! A database that cannot be used is refused, and left as it is.

use rusqlite::Connection;

use super::*;

/// With a checkpoint, settled accounts and a journal, all in `state.db` itself.
fn stored() -> Host {
    let host = Host::new();
    host.append("log", &episodes(0..20));
    assert!(host.serve(FOLLOW).signal("TERM").success());
    host.append("log", &episodes(20..25));
    drop(host.serve(FOLLOW));
    change(&host, "SELECT * FROM notes WHERE 0");
    host
}

fn change(host: &Host, statement: &str) {
    Connection::open(host.path("state/state.db")).unwrap().execute_batch(statement).unwrap();
}

#[track_caller]
fn assert_refused(host: &Host, commands: &[&str], cause: &str) {
    let before = host.stored();
    for command in commands {
        let (status, output, messages) = host.run(command);
        assert!(status == 1 && output.is_empty(), "{command}: {status} {messages}");
        assert!(
            messages.contains("the state in state: ") && messages.contains(cause),
            "{command}: {messages}"
        );
        assert!(host.stored() == before, "{command} has changed it");
    }
}

const SERVE: &str = "serve --follow log --state state --listen 0";
const BILL: &str = "replay --state state --format usage";

#[test]
fn a_newer_database() {
    let host = stored();
    change(&host, "PRAGMA user_version = 2");
    assert_refused(&host, &[SERVE, BILL], "it has version 2, from a newer queue-metrics");
}

#[test]
fn a_database_that_is_cut_empty_or_something_else() {
    let host = stored();
    let whole = fs::read(host.path("state/state.db")).unwrap();
    for contents in [&whole[..whole.len() / 2], b"", &b"not a database, and long enough to tell".repeat(9)] {
        fs::write(host.path("state/state.db"), contents).unwrap();
        assert_refused(&host, &[SERVE, BILL], "it is damaged");
    }
}

#[test]
fn a_row_that_is_changed_or_gone() {
    for (statement, commands) in [
        ("UPDATE checkpoint SET value = zeroblob(length(value))", &[SERVE, BILL][..]),
        ("DELETE FROM checkpoint", &[SERVE, BILL]),
        ("DELETE FROM journal WHERE batch = (SELECT min(batch) FROM journal)", &[SERVE, BILL]),
        ("DELETE FROM journal WHERE batch = (SELECT max(batch) FROM journal)", &[SERVE, BILL]),
        ("DELETE FROM notes WHERE name = 'place'", &[SERVE, BILL]),
        ("DELETE FROM notes WHERE name = 'checkpoint'", &[SERVE, BILL]),
        ("DROP TABLE journal", &[SERVE, BILL]),
        ("DELETE FROM charges WHERE start = (SELECT max(start) FROM charges)", &[BILL]),
        ("UPDATE accounts SET user = 'eve' WHERE id = 1", &[BILL]),
    ] {
        let host = stored();
        change(&host, statement);
        assert_refused(&host, commands, "it is damaged");
    }
}

#[test]
fn no_flipped_bit_gives_a_wrong_bill() {
    let (host, mut rng) = (stored(), fastrand::Rng::with_seed(1));
    let (whole, right, mut refused) = (fs::read(host.path("state/state.db")).unwrap(), host.run(BILL).1, 0);
    let used: Vec<usize> = (0..whole.len()).filter(|&place| whole[place] != 0).collect();
    for _ in 0..60 {
        let (mut damaged, place) = (whole.clone(), used[rng.usize(..used.len())]);
        damaged[place] ^= 1 << rng.u8(..8);
        fs::write(host.path("state/state.db"), damaged).unwrap();
        let (status, bill, messages) = host.run(BILL);
        assert!((status, &bill) == (0, &right) || (status, &*bill) == (1, ""), "byte {place}: {messages}");
        refused += status;
    }
    assert!(refused > 10, "{refused}");
}

#[test]
fn a_database_that_another_process_is_writing() {
    let host = stored();
    let first = host.serve(FOLLOW);
    assert_refused(&host, &[SERVE], "another process is writing it");
    drop(first);

    let other = Connection::open(host.path("state/state.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    // Closing any other handle to the file would end this process's lock, so the file is not read here.
    let (status, _, messages) = host.run(SERVE);
    assert!(status == 1 && messages.contains("another process is writing it"), "{messages}");
}

#[test]
fn a_folder_that_has_no_state_or_cannot_be_made() {
    let host = Host::new();
    assert_refused(&host, &[BILL], "there is no state.db");
    assert!(!host.path("state").exists());
    host.write("state", "a file");
    assert_refused(&host, &[SERVE], "--no-state");
}
