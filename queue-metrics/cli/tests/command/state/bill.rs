//! `replay --state`

use super::*;

#[test]
fn the_bill_needs_no_log_and_changes_nothing_while_the_command_serves() {
    let host = Host::new();
    host.append("log", &episodes(0..200));
    assert!(host.serve(FOLLOW).signal("TERM").success());
    host.append("log", &episodes(200..220));
    let _serving = host.serve(FOLLOW);
    host.rename("log", "elsewhere");

    let before = host.stored();
    for options in [
        "",
        "--by month",
        "--by day,user,partition",
        "--from 2026-03-01T05:45 --to 2026-03-02T09:30",
        "--from 2026-03-02T00:00+05:45 --by queue",
    ] {
        assert_eq!(host.bill("--state state", options), host.bill("elsewhere", options), "{options}");
    }
    let totals = |source| host.run(&format!("replay {source} --format cluster-xml")).1;
    assert_eq!(totals("--state state"), totals("elsewhere"));
    assert!(host.stored() == before);
}

#[test]
fn what_the_stored_accounts_cannot_tell_is_bad_usage() {
    let host = Host::new();
    for (options, cause) in [
        ("--from 2026-03-01T08:10", "on a quarter of an hour"),
        ("--to 2026-03-01T08:15:01", "on a quarter of an hour"),
        ("--by app", "replay the log"),
        ("log", "cannot be used with"),
        ("--time-unit s", "cannot be used with"),
    ] {
        let (status, _, messages) = host.run(&format!("replay --state state --format usage {options}"));
        assert!(status == 2 && messages.contains(cause), "{options}: {messages}");
    }
}

#[test]
fn a_backup_that_is_made_while_it_serves_gives_the_bill_and_can_be_served() {
    let host = Host::new();
    host.append("log", &episodes(0..20));
    let serving = host.serve(FOLLOW);
    fs::create_dir(host.path("a?b%")).unwrap();
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let database = rusqlite::Connection::open_with_flags(host.path("state/state.db"), flags).unwrap();
    database.execute("VACUUM INTO ?", [host.path("a?b%/state.db").to_str()]).unwrap();
    assert_eq!(host.bill("--state a?b%", ""), host.bill("log", ""));
    assert_eq!(host.path("a?b%").read_dir().unwrap().count(), 1);

    host.append("log", &episodes(20..30));
    wait_for_lines(&serving, &episodes(0..30));
    assert_same_figures(&host.serve("--follow log --state a?b%"), &serving);
}

/// `tests/samples/make` has made it, and it is never made again.
#[test]
fn the_sample_of_version_1_goes_on_with_its_log() {
    let host = Host::new();
    let log = include_str!("../../samples/log.jsonl");
    fs::create_dir(host.path("state")).unwrap();
    fs::write(host.path("state/state.db"), include_bytes!("../../samples/state-1.db")).unwrap();
    host.write("log", log);
    assert_eq!(host.bill("--state state", "--by day,queue,user"), host.bill("log", "--by day,queue,user"));

    host.append("log", &episodes(1000..1003));
    let serving = host.serve(FOLLOW);
    assert_same_figures(&serving, &host.serve("--follow log --no-state"));
    assert_eq!(host.bill("--state state", "--by day,partition"), host.bill("log", "--by day,partition"));
}
