//! `class=OtlpSink` in `--metrics-config`, with its options in the environment.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use support::PATIENCE;
use support::collector::{Collector, answer};
use support::process::{Process, allocation};

use crate::COMMAND;

#[test]
fn the_environment_supplies_the_options_and_no_log_shows_its_secret() {
    let (collector, folder) =
        (Collector::playing([answer("401 No", b"bad key s3cr3t")]), tempfile::tempdir().unwrap());
    let (config, messages) = (folder.path().join("metrics.properties"), folder.path().join("messages"));
    fs::write(&config, "resourcemanager.sink.push.class=OtlpSink\n*.period=1").unwrap();
    let mut command = Command::new(COMMAND);
    command.args(["serve", "--listen", "0", "--metrics-config"]).arg(&config).envs([
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", &*format!("{}/own", collector.url())),
        ("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "api-key=s3cr3t"),
        ("OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "none"),
        ("OTEL_SERVICE_NAME", "billing"),
        ("RUST_LOG", "trace"),
    ]);
    let serving = Process::spawn(command.stdin(Stdio::piped()).stderr(File::create(&messages).unwrap()));
    writeln!(serving.0.stdin.as_ref().unwrap(), "{}", allocation("root.etl", "alice", 1)).unwrap();

    let requests = (0..30).map(|_| collector.requests.recv_timeout(PATIENCE).unwrap());
    let mut texts =
        requests.map(|request| (request.head, String::from_utf8_lossy(&request.body).into_owned()));
    let (head, body) = texts.find(|(_, body)| body.contains("root.etl")).unwrap();
    assert!(head.starts_with("POST /own ") && head.contains("api-key: s3cr3t\r\n"), "{head}");
    assert!(body.contains("billing") && body.contains("queue_metrics_allocated_mb"));
    let messages = support::eventually("the refusal to be logged", || {
        fs::read_to_string(&messages)
            .ok()
            .filter(|text| text.contains("answered 401 Unauthorized: \"bad key ***\""))
    });
    assert!(!messages.contains("s3c"), "{messages}");
}
