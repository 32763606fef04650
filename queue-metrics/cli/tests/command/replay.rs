use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;
use support::process::allocation;

use crate::COMMAND;

const SNAPSHOT: &str = r#"{"op":"snapshot","label":"noon"}"#;

/// The status, output and messages of the command, in a folder with these files. The first is its standard input.
pub(crate) fn run(arguments: &str, files: &[(&str, &[u8])]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    let input = files
        .first()
        .map_or(Stdio::null(), |(name, _)| fs::File::open(folder.path().join(name)).unwrap().into());
    let mut command = Command::new(COMMAND);
    let output = command
        .args(arguments.split(' '))
        .current_dir(&folder)
        .env_remove("CLICOLOR_FORCE")
        .env("STATE_DIRECTORY", folder.path())
        .stdin(input)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

pub(crate) fn replay(options: &str, lines: &[&str]) -> (i32, String, String) {
    run(&format!("replay {options}"), &[("log", lines.join("\n").as_bytes())])
}

#[test]
fn the_demo_prints_the_table_that_the_readme_shows_and_keeps_its_books() {
    let (status, table, messages) = run("demo --check", &[]);
    assert_eq!((status, messages.as_str()), (0, ""));
    assert!(
        table.lines().count() > 9
            && include_str!("../../../../README.md").replace('\r', "").contains(table.trim_end()),
        "{table}"
    );
}

#[test]
fn every_format_shows_the_figure() {
    for (format, part) in [
        ("table", "  a "),
        ("JMX", r#""AllocatedMB":2048"#),
        ("prometheus", "\nqueue_metrics_allocated_mb{queue=\"root.a\",user=\"alice\","),
        (
            "yunikorn",
            r#"yunikorn_queue_resource{queue="root",resource="memory",state="allocated"} 2147483648"#,
        ),
        ("yunikorn-legacy", r#"yunikorn_root_a_queue_resource{resource="vcore",state="allocated"} 2000"#),
        ("cluster-json", r#""allocatedMB":2048"#),
        ("cluster-xml", "<allocatedMB>2048</allocatedMB>"),
    ] {
        let (status, output, _) = replay(&format!("--format {format}"), &[&allocation("root.a", "alice", 2)]);
        assert!(status == 0 && output.contains(part), "{format}: {output}");
    }
}

#[test]
fn one_document_for_each_snapshot_and_one_for_what_follows_the_last() {
    let event = allocation("root", "alice", 1);
    for (lines, documents) in
        [(&[][..], 1), (&[&*event, SNAPSHOT, ""], 1), (&[SNAPSHOT, SNAPSHOT, &event], 3)]
    {
        assert_eq!(replay("- --format jmx", lines).1.lines().count(), documents);
    }
}

#[test]
fn a_bad_line_costs_one_line_unless_the_log_is_checked() {
    let lines = [SNAPSHOT, "", r#"{"op":"submit"}"#, SNAPSHOT];
    let cause = "queue-metrics: log:3: unknown op `submit`; the nearest is `submit_app`\n";
    let (status, output, messages) = replay("log", &lines);
    assert_eq!((status, output.matches("== noon ==").count()), (1, 2));
    assert_eq!(
        messages,
        format!("{cause}queue-metrics: 1 line was refused, and the figures are without it\n")
    );

    let (status, output, messages) = replay("log --check", &lines);
    assert_eq!((status, output.matches("== noon ==").count(), &*messages), (1, 1, cause));
}

#[test]
fn what_begins_with_a_thousand_lines_that_are_no_events_is_given_up() {
    let (status, output, messages) = replay("log", &["a,b,c"; 2000]);
    assert_eq!((status, &*output, messages.lines().count()), (1, "", 101));
    assert!(
        messages.ends_with("log:1000: none of the first 1000 lines is an event, so this is no event log\n")
    );
}

#[test]
fn check_names_the_first_line_that_goes_below_zero() {
    let release = r#"{"op":"release_resources","queue":"root.b","user":"alice","containers":1,"each":{}}"#;
    let lines = [&*allocation("root.a", "alice", 1), release, &allocation("root.b", "alice", 1)];
    let (status, _, messages) = replay("log --check", &lines);
    assert_eq!(
        (status, messages.lines().next()),
        (3, Some("queue-metrics: log:2: queue root.b: AllocatedContainers is -1"))
    );
    assert_eq!(replay("log", &lines).0, 0);
}

#[test]
fn later_configuration_files_win() {
    let site = |class: &str| {
        format!(
            "<configuration><property name='yarn.resourcemanager.scheduler.class' value='{class}'/></configuration>"
        )
    };
    let (log, fifo, fair, bad) =
        (allocation("root", "alice", 1), site("FifoScheduler"), site("FairScheduler"), site("Other"));
    let files = [
        ("log", log.as_bytes()),
        ("fifo", fifo.as_bytes()),
        ("fair", fair.as_bytes()),
        ("bad", bad.as_bytes()),
    ];
    let has = |confs: &str| {
        ["FairShareMB", "user=alice"]
            .map(|part| run(&format!("replay --format jmx {confs}"), &files).1.contains(part))
    };
    assert_eq!((has("--conf fifo --conf fair"), has("--conf fair --conf fifo")), ([true; 2], [false; 2]));
    for (conf, message) in
        [("bad", "bad:1: yarn.resourcemanager.scheduler.class"), ("none", "queue-metrics: none: ")]
    {
        let (status, _, messages) = run(&format!("replay --conf {conf}"), &files);
        assert!(status == 1 && messages.contains(message), "{messages}");
    }
}

#[test]
fn a_packed_log_is_read_and_a_cut_one_is_an_error() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    writeln!(packer, "{}", allocation("root", "alice", 3)).unwrap();
    let packed = packer.finish().unwrap();
    assert!(run("replay log.gz", &[("log.gz", &packed)]).1.contains("3072"));
    assert_eq!(run("replay log.gz", &[("log.gz", &packed[..packed.len() - 9])]).0, 1);
}

#[test]
fn users_are_capped_and_names_cannot_steer_the_terminal() {
    let (_, table, _) =
        replay("--max-users 1", &[&allocation("root", "\u{1b}[2J", 2), &allocation("root", "bob", 1)]);
    assert!(table.contains(r"\u{1b}[2J, __overflow__") && !table.contains('\u{1b}'), "{table}");
}

#[test]
fn help_version_and_bad_usage() {
    assert_eq!(run("--version", &[]).1, concat!("queue-metrics ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(run("replay --help", &[]).1.contains("yunikorn-legacy"));
    assert_eq!(
        ["replay --format none", "serve --listen nowhere", "replay missing"].map(|it| run(it, &[]).0),
        [2, 2, 1]
    );
}

#[test]
fn an_address_without_its_host_or_port_is_told_both_forms() {
    for address in [":0", "localhost", "65536"] {
        let (status, _, messages) = run(&format!("serve --listen {address}"), &[]);
        assert!(status == 2 && messages.contains("write HOST:PORT or a PORT alone"), "{messages}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, format!("{SNAPSHOT}\n").repeat(5000)).unwrap();
    let mut command = Command::new(COMMAND);
    let mut child = command
        .args(["replay", "--format", "jmx"])
        .arg(log.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn endless_input_is_refused_under_a_cap_on_memory() {
    for (arguments, cause) in [("/dev/zero", "longer than 1 MiB"), ("--conf /dev/zero", "larger than 16 MiB")]
    {
        let script = format!("ulimit -v 200000; exec \"$0\" replay {arguments}");
        let output = Command::new("sh").args(["-c", &script, COMMAND]).output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

#[test]
fn the_sample_logs_of_the_help_and_the_docs_keep_their_books() {
    for text in [&*run("--help", &[]).1, include_str!("../../../../docs/event-log.md")] {
        let lines: Vec<&str> = text.lines().filter(|line| line.trim().starts_with("{\"op\"")).collect();
        assert_eq!((lines.len() > 1, replay("--check", &lines).0), (true, 0), "{lines:?}");
    }
}

#[test]
fn names_cannot_reorder_break_or_hide_in_the_table() {
    for letter in
        ['\u{202e}', '\u{2028}', '\u{2029}', '\u{2066}', '\u{200f}', '\u{61c}', '\u{200b}', '\u{feff}']
    {
        let name = format!("a{letter}b");
        let snapshot = format!(r#"{{"op":"snapshot","label":"{name}"}}"#);
        let table = replay("-", &[&allocation(&name, &name, 1), &snapshot]).1;
        assert_eq!(table.matches(&format!("a{}b", letter.escape_unicode())).count(), 3, "{table}");
    }
    for name in ["Rene\u{301}", "हिन्दी", "می\u{200c}رود", "שלום"] {
        assert!(replay("-", &[&allocation("root", name, 1)]).1.contains(name), "{name}");
    }
}

#[test]
fn the_table_shows_an_unbounded_limit_as_none() {
    let unbounded = r#"{"op":"set_resource","queue":"root","kind":"max",
        "resource":{"memory-mb":9223372036854775807,"vcores":9223372036854775807}}"#;
    let table = replay("-", &[&unbounded.replace('\n', ""), &allocation("root", "alice", 1)]).1;
    assert!(table.contains(" 1/- ") && !table.contains("922"), "{table}");
}

#[test]
fn lean_keeps_the_series_of_queues_and_what_a_user_wrote() {
    let line = r#"{"op":"submit_app","queue":"root.a","user":"ann"}"#;
    let [full, lean, default] =
        [" --all-series", " --lean", ""].map(|flag| replay(&format!("--format prometheus{flag}"), &[line]).1);
    assert_eq!(default, lean);
    let series = |page: &str, of_users: bool| -> Vec<String> {
        let lines = page.lines().filter(|line| !line.starts_with('#') && line.contains("user=") == of_users);
        lines.map(String::from).collect()
    };
    assert_eq!(series(&lean, false), series(&full, false));
    assert!(series(&full, true).len() > 50);
    assert_eq!(series(&lean, true).len(), 2, "{lean}");
    assert!(series(&lean, true).iter().all(|line| line.starts_with("queue_metrics_apps_submitted{")));
}

#[test]
fn the_command_keeps_time() {
    let held = r#"{"op":"allocate_resources","queue":"root","user":"ann","containers":1,"each":{"vcores":2},"decr_pending":false,"at":1000}"#;
    let (_, page, _) = replay("--format jmx", &[held, r#"{"op":"snapshot","at":31000}"#]);
    assert!(page.contains(r#""AggregateVcoreSeconds":60"#), "{page}");
}

#[test]
fn a_folder_is_no_log() {
    for command in ["replay .", "serve --listen 0 .", "serve --listen 0 --follow ."] {
        let (status, _, messages) = run(command, &[]);
        assert_eq!((status, messages.contains(". is a folder")), (1, true), "{command}: {messages}");
    }
}

#[test]
fn the_table_shows_parts_of_a_core() {
    let held = r#"{"op":"allocate_resources","queue":"root","user":"ann","containers":1,"each":{"cpu":"500m"},"decr_pending":false}"#;
    let (_, table, _) = replay("-", &[held]);
    assert!(table.contains(" 0.5/- "), "{table}");
}

#[test]
fn with_conf_the_table_has_users_and_the_series_are_hadoops() {
    let log = allocation("root", "ann", 1);
    let files = [("log", log.as_bytes()), ("yarn-site.xml", b"<configuration/>")];
    let (_, table, _) = run("replay --conf yarn-site.xml", &files);
    assert!(table.contains(" ann"), "{table}");
    let (_, beans, _) = run("replay --conf yarn-site.xml --format jmx", &files);
    assert!(
        beans.contains("PartitionQueueMetrics,partition=,q0=root") && !beans.contains("user="),
        "{beans}"
    );
}
