//! Real readers of OpenMetrics and OTLP, and of the example that joins three kinds of metrics.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use metrics2::http::{Handler, Server};
use metrics2::sink::{OtlpSink, SinkOptions, Temporality};
use metrics2::{
    MetricsInfo, MetricsRegistry, MetricsSystem, MutableCounterDouble, MutableCounterLong,
    MutableGaugeDouble, MutableHistogram, Unit,
};
use serde_json::Value;
use support::eventually;
use support::http::{exchange, get};
use support::process::{Process, allocation};

use crate::{AWKWARD_USER, free_port, listening, loopback, serve, succeeds, tool};

const COUNT_SAMPLES: &str = "
import sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families
print(sum(len(family.samples) for family in text_string_to_metric_families(sys.stdin.read())))";

fn open_metrics(server: SocketAddr) -> String {
    exchange(server, b"GET /metrics HTTP/1.0\r\nAccept: application/openmetrics-text\r\n\r\n").unwrap().1
}

fn fed(program: &str, arguments: &[&str], input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    Command::new(tool(program)).args(arguments).stdin(File::open(&file).unwrap()).output().unwrap()
}

#[track_caller]
fn assert_python_finds_every_sample(server: SocketAddr) {
    let output = fed("venv/bin/python", &["-c", COUNT_SAMPLES], &open_metrics(server));
    let expected = support::prometheus::parse(&get(server, "/metrics").unwrap().1).len();
    let (found, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(found.trim(), expected.to_string(), "{errors}");
}

/// Units, awkward help, and numbers that Java's notation spells oddly.
fn disk_server() -> Server {
    let system = MetricsSystem::new("Test");
    let disk = system.register("Disk", MetricsRegistry::new("Disk")).unwrap();
    disk.set_tag("Mount", "a\"\\\n");
    let busy = MetricsInfo::new("BusySeconds", "a \"b\"\n\\").with_unit(Unit::Seconds);
    disk.insert(busy, MutableCounterDouble::new()).unwrap().incr_by(1e7);
    disk.insert(MetricsInfo::new("Free", "").with_unit(Unit::Bytes), MutableGaugeDouble::new())
        .unwrap()
        .set(f64::NAN);
    disk.insert("Read", MutableHistogram::new([1e-5, 1.0, 1e6])).unwrap().add(3);
    Server::builder().address(loopback(0)).start(Handler::new(&system)).unwrap()
}

#[test]
#[ignore = "needs Python's prometheus_client"]
fn python_parses_our_open_metrics() {
    let (serving, disk) = (serve(&[allocation("root.a", AWKWARD_USER, 1)]), disk_server());
    assert_python_finds_every_sample(serving.address);
    assert_python_finds_every_sample(disk.local_addr());
    assert!(!fed("venv/bin/python", &["-c", COUNT_SAMPLES], &serving.get("/metrics")).status.success());
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_gets_open_metrics_and_keeps_its_series() {
    let (disk, folder, port) = (disk_server(), tempfile::tempdir().unwrap(), free_port());
    let job = format!("{{job_name: disk, static_configs: [{{targets: ['{}']}}]}}", disk.local_addr());
    let settings = format!("global: {{scrape_interval: 1s}}\nscrape_configs: [{job}]");
    fs::write(folder.path().join("prometheus.yml"), settings).unwrap();
    let mut command = Command::new(tool("root/usr/bin/prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={}", loopback(port)),
    ]);
    let _prometheus = listening(command.current_dir(&folder), port);
    let ask = |path: &str, pointer: &str| {
        eventually(path, || {
            serde_json::from_str::<Value>(&get(loopback(port), path).ok()?.1).ok()?.pointer(pointer).cloned()
        })
    };

    // Only OpenMetrics has units.
    assert_eq!(ask("/api/v1/metadata", "/data/disk_busy_seconds/0/unit"), "seconds");
    for (query, value) in
        [("disk_busy_seconds_total", "10000000"), ("disk_read_bucket%7Ble=%221000000%22%7D", "1")]
    {
        assert_eq!(ask(&format!("/api/v1/query?query={query}"), "/data/result/0/value/1"), value);
    }
}

/// A real collector, its address, and the file into which it prints what it gets.
fn rotel() -> (Process, SocketAddr, tempfile::NamedTempFile) {
    let (log, [http, grpc]) =
        (tempfile::NamedTempFile::new().unwrap(), [(); 2].map(|()| loopback(free_port())));
    let arguments = format!(
        "start --otlp-http-endpoint {http} --otlp-grpc-endpoint {grpc} --exporter blackhole \
        --debug-log metrics --debug-log-verbosity detailed"
    );
    let mut rotel = Command::new(tool("venv/bin/rotel-agent"));
    let rotel =
        Process::spawn(rotel.args(arguments.split(' ')).env_remove("RUST_LOG").stdout(log.reopen().unwrap()));
    eventually("rotel to listen", || std::net::TcpStream::connect(http).ok());
    (rotel, http, log)
}

#[test]
#[ignore = "needs rotel"]
fn a_real_collector_takes_deltas() {
    let ((_rotel, address, log), system) = (rotel(), MetricsSystem::new("Test"));
    let disk = system.register("Disk", MetricsRegistry::new("Disk")).unwrap();
    let reads = disk.insert("Reads", MutableCounterLong::new()).unwrap();
    let sizes = disk.insert("Size", MutableHistogram::new([10.0])).unwrap();
    let sink = OtlpSink::builder().endpoint(format!("http://{address}")).temporality(Temporality::Delta);
    system.add_sink("otlp", sink.build().unwrap(), SinkOptions::new()).unwrap();
    for rise in [7, 30] {
        reads.incr_by(rise);
        (0..rise).for_each(|_| sizes.add(1));
        system.publish_now();
        assert!(system.flush(support::PATIENCE));
    }

    let lines_of = |name: &str, start: &str| -> Vec<String> {
        let printed = fs::read_to_string(&log).unwrap();
        let metrics = printed.split("Name: ").filter(|metric| metric.lines().next() == Some(name));
        metrics
            .filter_map(|metric| metric.lines().find(|line| line.contains(start)))
            .map(|line| line.trim().to_owned())
            .collect()
    };
    eventually("rotel to print both batches", || (lines_of("disk_size", "Count: ").len() == 2).then_some(()));
    assert_eq!(lines_of("disk_reads", "Value: "), ["Value: 7", "Value: 30"]);
    assert_eq!(lines_of("disk_size", "Count: "), ["Count: 7", "Count: 30"]);
    for name in ["disk_reads", "disk_size"] {
        let temporalities = lines_of(name, "Temporality");
        assert!(
            matches!(&temporalities[..], [first, _] if first.to_lowercase().ends_with("delta")),
            "{temporalities:?}"
        );
    }
}

#[test]
#[ignore = "needs rotel, promtool and Python's prometheus_client"]
fn the_example_serves_three_kinds_of_metrics_and_pushes_them_to_a_real_collector() {
    succeeds(Command::new(env!("CARGO")).current_dir("..").args([
        "build",
        "--quiet",
        "--example",
        "service",
    ]));
    let (_rotel, http, log) = rotel();
    let mut example = Command::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../debug/examples/service"));
    example.env_clear().env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{http}"));
    let mut service = Process::spawn(example.stdout(Stdio::piped()));
    let greeting = BufReader::new(service.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address = greeting.split('/').nth(2).unwrap().parse().unwrap();
    for _ in 0..3 {
        assert_eq!(get(address, "/submit").unwrap().0, 200);
    }

    let text = get(address, "/metrics").unwrap().1;
    let samples = support::prometheus::parse(&text);
    for (name, value) in
        [("quota_lookups_total", 3.0), ("submissions_total", 3.0), ("queue_metrics_pending_mb", 6144.0)]
    {
        let sample = samples.iter().find(|sample| sample.name == name).unwrap();
        assert_eq!((sample.value, &*sample.labels["cluster"]), (value, "east"), "{name}");
    }
    // 3 is advice on Hadoop's names, and 1 is a syntax error.
    let verdict = fed("root/usr/bin/promtool", &["check", "metrics"], &text);
    assert!(matches!(verdict.status.code(), Some(0 | 3)), "{verdict:?}");
    assert_python_finds_every_sample(address);

    let expected = [
        ("quota_lookups", "Value: 3"),
        ("quota_lookup_seconds", "Count: 3"),
        ("submissions", "Value: 3"),
        ("queue_metrics_pending_mb", "Value: 6144"),
    ];
    eventually("rotel to print our values", || {
        let printed = fs::read_to_string(&log).unwrap();
        let has = |(name, figure): &(&str, &str)| {
            let mut metrics = printed.split("Name: ").filter(|metric| metric.lines().next() == Some(name));
            metrics.any(|metric| metric.lines().any(|line| line.trim() == *figure))
        };
        (printed.contains("Scheduler") && expected.iter().all(has)).then_some(())
    });
}
