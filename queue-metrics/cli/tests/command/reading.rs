//! Which files are read, and the options that say how.

use support::process::allocation;

use crate::replay::{replay, run};

fn site(key: &str, value: &str) -> String {
    format!("<configuration><property name='{key}' value='{value}'/></configuration>")
}

#[test]
fn several_files_are_read_in_order_and_each_has_its_own_lines() {
    let release =
        r#"{"op":"release_resources","queue":"root","user":"ann","containers":1,"each":{"memory-mb":1024}}"#;
    let (older, bad) = (allocation("root", "ann", 3), format!("{release}\nbad"));
    let files = [("log.1", older.as_bytes()), ("log", release.as_bytes()), ("bad", bad.as_bytes())];
    let (status, output, messages) = run("replay log.1 log --check --format cluster-json", &files);
    assert_eq!((status, output.lines().count(), messages.as_str()), (0, 1, ""));
    assert!(output.contains(r#""allocatedMB":2048"#), "{output}");
    assert_eq!(run("replay log - --check", &files).0, 3);
    assert!(run("replay log.1 bad", &files).2.starts_with("queue-metrics: bad:2: "));
}

#[test]
fn a_log_that_starts_in_the_middle_gets_a_warning() {
    let (status, _, messages) = replay("-", &[r#"{"op":"decr_active_users","queue":"root"}"#; 2]);
    assert_eq!((status, messages.lines().count()), (0, 1));
    assert!(messages.contains("ActiveUsers is -2") && messages.contains("earlier files"), "{messages}");
}

#[test]
fn the_unit_of_times_is_inferred_unless_it_is_given() {
    let lines = [
        r#"{"op":"submit_app_attempt","queue":"root","user":"ann","at":1767254400}"#,
        r#"{"op":"run_app_attempt","queue":"root","user":"ann","app":"a","at":1767254400}"#,
        r#"{"op":"snapshot","at":1767258000}"#,
    ];
    for (option, bucket) in
        [("", "running_60"), (" --time-unit s", "running_60"), (" --time-unit ms", "running_0")]
    {
        let (status, output, messages) = replay(&format!("log --format jmx{option}"), &lines);
        assert!(
            status == 0 && output.contains(&format!(r#""{bucket}":1"#)) && messages.is_empty(),
            "{option}: {messages}"
        );
    }
}

#[test]
fn a_time_may_have_any_offset() {
    for time in [
        "2026-01-01T09:00:00+01:00",
        "2026-01-01 03:00:00.000000-05:00",
        "2026-01-01T13:30:00.000+0530",
        "2026-01-01T09:00+01:00[Europe/Paris]",
    ] {
        let lines = [
            &format!(r#"{{"op":"run_app_attempt","queue":"root","user":"ann","app":"a","at":"{time}"}}"#),
            r#"{"op":"snapshot","at":1767257999999}"#,
            r#"{"op":"snapshot","at":1767258000000}"#,
        ];
        let (_, output, messages) = replay("--format jmx", &lines);
        let has_run_an_hour: Vec<_> = output.lines().map(|it| it.contains(r#""running_60":1"#)).collect();
        assert_eq!(has_run_an_hour, [false, true], "{messages}");
    }
}

#[test]
fn the_error_for_a_shippers_field_names_the_option_that_skips_it() {
    let line = allocation("root", "ann", 1).replacen('{', r#"{"@timestamp":"now","host":{},"app":"a","#, 1);
    let (status, _, messages) = replay("-", &[&line]);
    assert!(status == 1 && messages.contains("--ignore-unknown-fields"), "{messages}");
    assert_eq!(replay("--ignore-unknown-fields", &[&line]), replay("-", &[&allocation("root", "ann", 1)]));
}

#[test]
fn declaring_memory_as_a_custom_type_gets_a_warning() {
    let types = site("yarn.resource-types", "gpu,memory");
    let (status, _, messages) = run("replay --conf types", &[("log", b""), ("types", types.as_bytes())]);
    assert_eq!((status, messages.lines().count()), (0, 1));
    assert!(
        messages.contains("types:1: yarn.resource-types") && messages.contains("`memory-mb`"),
        "{messages}"
    );
}

#[test]
fn a_folder_gives_the_files_that_hadoop_reads_in_its_order() {
    let log = allocation("root", "ann", 1);
    let names = ["core-site.xml", "yarn-site.xml", "resource-types.xml", "capacity-scheduler.xml"];
    let sites = names.map(|name| site("yarn.resource-types", name));
    let mut files = vec![("log", log.as_bytes()), ("hdfs-site.xml", b"not read")];
    for (name, site) in names.into_iter().zip(&sites) {
        files.push((name, site.as_bytes()));
        let (_, output, messages) = run("replay --format jmx --conf .", &files);
        assert!(output.contains(&format!("AllocatedResource.{name}")), "{name}: {messages}");
    }
}

#[test]
fn only_the_capacity_scheduler_reads_its_file() {
    let fair = site("yarn.resourcemanager.scheduler.class", "a.FairScheduler");
    let files = [("log", &b""[..]), ("yarn-site.xml", fair.as_bytes()), ("capacity-scheduler.xml", b"<")];
    assert_eq!(run("replay --conf .", &files).0, 0);
    assert_eq!(run("replay --conf .", &[files[0], files[2]]).0, 1);
}

#[test]
fn a_folder_without_hadoops_files_is_an_error() {
    let (status, _, messages) = run("replay --conf .", &[("log", b"")]);
    assert!(status == 1 && messages.contains("yarn-site.xml"), "{messages}");
}
