use std::fs;
use std::process::Command;

use support::process::{Serving, allocation};

use crate::COMMAND;

#[test]
fn with_no_file_the_default_names_and_the_platforms_beans_are_served() {
    let mut serving = Serving::start(COMMAND, &["serve"]);
    serving.send(&allocation("root.a", "alice", 2));
    serving.end_input();
    for (path, part) in [
        ("/jmx/metrics", r#"Hadoop_ResourceManager_AllocatedMB{name="QueueMetrics",q0="root",q1="a"} 2048"#),
        ("/jmx/metrics", "\njava_lang_Runtime_Uptime "),
        ("/jmx/metrics", "\njava_lang_OperatingSystem_AvailableProcessors "),
        ("/jmx?qry=Hadoop:name=RMInfo,*", &format!(r#""HostAndPort" : "{}""#, serving.address)),
    ] {
        assert!(serving.get(path).contains(part), "{part}");
    }
    assert!(!serving.get("/jmx/metrics").contains("left out"));
}

#[test]
fn a_rule_that_repeats_a_series_is_reported_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "rules: [{pattern: 'EventLog><>', name: log}]").unwrap();
    let mut serving = Serving::start(COMMAND, &["serve", "--jmx-exporter", file.path().to_str().unwrap()]);
    for _ in 0..2 {
        assert!(serving.get("/jmx/metrics").ends_with("untyped\nlog 0\n"));
    }
    assert!(serving.signal("TERM").success());
    let messages: Vec<_> = serving.messages.map(Result::unwrap).collect();
    assert!(
        matches!(&messages[..], [only] if only.contains("rules[0] repeats a series of log")),
        "{messages:?}"
    );
}

#[test]
fn a_file_that_cannot_be_honoured_stops_the_command() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "rules: [{pattern: '(?<=a)b'}]").unwrap();
    let output = Command::new(COMMAND)
        .args(["serve", "--listen", "0", "--jmx-exporter"])
        .arg(file.path())
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        message.contains(&format!("{}: rules[0].pattern: `(?<=a)b`", file.path().display())),
        "{message}"
    );
}
