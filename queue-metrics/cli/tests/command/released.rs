//! The command lines that the docs of commit 5451e9a show, on the sample files of those docs.
//!
//! **Never edit this file, except for a break that the changelog lists under "Upgrading".**

use std::fs::{self, File};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::COMMAND;

const STATE_LINES: &str = r#"{"op":"set_node","node":"n1:8041","resource":{"memory-mb":65536,"vcores":16},"at":1767254400000}
{"op":"set_app","app":"a1","queue":"root.etl","user":"ann","name":"nightly","state":"pending"}
{"op":"set_container","container":"c1","app":"a1","resource":{"memory-mb":2048,"vcores":1},"state":"pending"}
{"op":"set_container","container":"c1","state":"running","node":"n1:8041","at":1767254430000}
{"op":"set_app","app":"a1","state":"running"}
{"op":"set_app","app":"a1","state":"completed","at":1767254490000}
"#;

const PLAIN_CALLS: &str = r#"{"op":"submit_app","queue":"root.batch","user":"alice","at":1767254400000}
{"op":"submit_app_attempt","queue":"root.batch","user":"alice"}
{"op":"incr_pending_resources","queue":"root.batch","user":"alice","containers":2,"each":{"memory-mb":2048,"vcores":1}}
{"op":"run_app_attempt","queue":"root.batch","user":"alice","app":"app_1"}
{"op":"allocate_resources","queue":"root.batch","user":"alice","containers":2,"each":{"memory-mb":2048,"vcores":1}}
{"op":"snapshot","label":"two containers"}
{"op":"release_resources","queue":"root.batch","user":"alice","containers":2,"each":{"memory-mb":2048,"vcores":1}}
{"op":"finish_app_attempt","queue":"root.batch","user":"alice","app":"app_1"}
{"op":"finish_app","queue":"root.batch","user":"alice","state":"completed"}
"#;

const CAPACITY_SCHEDULER: &str = r#"<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>etl,ml</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.ml.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.ml.maximum-capacity</name><value>50</value></property>
  <property><name>yarn.scheduler.capacity.user-metrics.enable</name><value>true</value></property>
</configuration>
"#;

const FAIR_SCHEDULER: &str = r#"<allocations>
  <queue name="etl">
    <weight>3</weight>
    <maxResources>50%</maxResources>
    <queue name="nightly"><minResources>8192 mb, 4 vcores</minResources></queue>
  </queue>
  <queue name="users" type="parent"/>
</allocations>
"#;

const FAIR_SITE: &str = "<configuration>
  <property><name>yarn.resourcemanager.scheduler.class</name><value>FairScheduler</value></property>
</configuration>";

/// A folder with every file that the command lines name.
fn samples() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("conf")).unwrap();
    let sink = format!(
        "resourcemanager.sink.file.class=FileSink\nresourcemanager.sink.file.filename={}\n",
        folder.path().join("metrics.out").display()
    );
    for (name, text) in [
        ("events.jsonl", STATE_LINES),
        ("events.jsonl.1", PLAIN_CALLS),
        ("shipped.jsonl", r#"{"op":"add_queue","queue":"root.etl","shipper":"ours"}"#),
        ("below-zero.jsonl", r#"{"op":"decr_active_users","queue":"root.etl"}"#),
        ("capacity-scheduler.xml", CAPACITY_SCHEDULER),
        ("conf/capacity-scheduler.xml", CAPACITY_SCHEDULER),
        ("conf/yarn-site.xml", "<configuration/>"),
        ("fair-scheduler.xml", FAIR_SCHEDULER),
        ("yarn-site.xml", FAIR_SITE),
        ("exporter.yaml", "lowercaseOutputName: true"),
        ("hadoop-metrics2.properties", &sink),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut packed = flate2::write::GzEncoder::new(
        File::create(folder.path().join("events.jsonl.gz")).unwrap(),
        Default::default(),
    );
    std::io::Write::write_all(&mut packed, STATE_LINES.as_bytes()).unwrap();
    packed.finish().unwrap();
    folder
}

/// Runs a command line in `folder`, with the sample log as its standard input.
fn run(folder: &TempDir, line: &str) -> Output {
    let log = File::open(folder.path().join("events.jsonl")).unwrap();
    Command::new(COMMAND).args(line.split(' ')).current_dir(folder).stdin(log).output().unwrap()
}

#[track_caller]
fn assert_prints(folder: &TempDir, line: &str, wanted: &str) {
    let output = run(folder, line);
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains(wanted),
        "{line}: {output:?}"
    );
}

#[test]
fn demo_and_replay_take_every_format() {
    let folder = samples();
    assert_prints(&folder, "demo", "notebooks");
    for (format, wanted) in [
        ("table", "etl"),
        ("jmx", "name=QueueMetrics,q0=root"),
        ("prometheus", "queue_metrics_allocated_mb{"),
        ("yunikorn", "yunikorn_queue_app{"),
        ("yunikorn-legacy", "etl_queue_app{"),
        ("cluster-json", r#"{"clusterMetrics":"#),
        ("cluster-xml", "<clusterMetrics>"),
        ("usage", "etl"),
        ("usage-csv", "etl,"),
    ] {
        assert_prints(&folder, &format!("demo --format {format}"), wanted);
        assert_prints(&folder, &format!("replay --format {format} events.jsonl"), wanted);
    }
}

#[test]
fn replay_takes_every_option_for_reading() {
    let folder = samples();
    for (line, wanted) in [
        ("replay", "etl"),
        ("replay -", "etl"),
        ("replay events.jsonl", "etl"),
        ("replay events.jsonl.gz", "etl"),
        ("replay events.jsonl.1 events.jsonl", "batch"),
        ("replay --check events.jsonl", "etl"),
        ("replay --conf capacity-scheduler.xml --format usage events.jsonl", "ann"),
        ("replay --conf conf events.jsonl", "ml"),
        ("replay --conf yarn-site.xml --conf fair-scheduler.xml events.jsonl.1", "nightly"),
        ("replay --time-unit s shipped.jsonl --ignore-unknown-fields", "etl"),
        ("replay --time-unit ms events.jsonl", "etl"),
        ("replay --time-unit us events.jsonl", "etl"),
        ("replay --time-unit ns events.jsonl", "etl"),
        ("replay --lean --user-expiry 30m events.jsonl", "etl"),
        ("replay --max-users 1 --format jmx events.jsonl.1 events.jsonl", "user=__overflow__"),
    ] {
        assert_prints(&folder, line, wanted);
    }
}

#[test]
fn the_exit_status_tells_bad_input_bad_usage_and_a_figure_below_zero() {
    let folder = samples();
    for (line, status) in
        [("replay shipped.jsonl", 1), ("replay --no-such-option", 2), ("replay --check below-zero.jsonl", 3)]
    {
        assert_eq!(run(&folder, line).status.code(), Some(status), "{line}");
    }
}

/// Each line also gets `--listen 0`, in place of the port 8088 that the docs use.
#[cfg(unix)]
#[test]
fn serve_takes_every_option() {
    let folder = samples();
    let reading = "--time-unit ms --ignore-unknown-fields --lean --max-users 9 --user-expiry 30m";
    for (line, route, wanted) in [
        ("demo", "/cluster", "notebooks"),
        ("serve --conf capacity-scheduler.xml --follow events.jsonl", "/cluster", "ann"),
        (
            "serve --follow events.jsonl.1 events.jsonl",
            "/ws/v1/cluster/apps?states=finished&limit=10",
            "nightly",
        ),
        (
            "serve --conf conf --yunikorn-legacy events.jsonl",
            "/ws/v1/metrics",
            "yunikorn_root_etl_queue_app{",
        ),
        (
            "serve --jmx-exporter exporter.yaml events.jsonl",
            "/jmx/metrics",
            "hadoop_resourcemanager_allocatedmb{",
        ),
        ("serve --metrics-config hadoop-metrics2.properties events.jsonl", "/jmx", "Sink_fileDropped"),
        (&format!("serve --check {reading} events.jsonl"), "/prom", r#"queue="root.etl""#),
    ] {
        let in_folder = |word: &str| match folder.path().join(word) {
            file if file.exists() => file.display().to_string(),
            _ => word.to_owned(),
        };
        let words: Vec<String> = line.split(' ').map(in_folder).collect();
        let serving =
            support::process::Serving::start(COMMAND, &words.iter().map(String::as_str).collect::<Vec<_>>());
        support::eventually(line, || serving.get(route).contains(wanted).then_some(()));
    }
}
