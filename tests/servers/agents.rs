//! The programs that fetch from us.

use std::fs::{self, File};
use std::process::Command;

use metrics2::{MetricsRegistry, MetricsSystem, MutableHistogram, prometheus};
use serde_json::Value;
use support::process::allocation;
use support::{eventually, http};

use crate::{AWKWARD_USER, free_port, listening, loopback, serve, serve_with, succeeds, tool};

#[test]
#[ignore = "needs promtool"]
fn promtool_parses_our_text() {
    let serving = serve(&[allocation("root.a", AWKWARD_USER, 1), allocation("root.a", "CORP\\nick\n", 1)]);
    let system = MetricsSystem::new("Test");
    system
        .register("Disk", MetricsRegistry::new("Disk"))
        .unwrap()
        .insert("Read", MutableHistogram::default())
        .unwrap()
        .add(3);
    // 3 is advice on names, such as Hadoop's counters without `_total`, and 1 is a syntax error.
    for (text, status, has_total_advice) in [
        (serving.get("/prom"), 3, true),
        (serving.get("/metrics"), 3, false),
        (prometheus::encode(system.snapshot()), 0, false),
        (serving.get("/ws/v1/metrics"), 3, true),
        ("broken{ 1\n".to_owned(), 1, false),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let mut command = Command::new(tool("root/usr/bin/promtool"));
        let output = command.args(["check", "metrics"]).stdin(File::open(&file).unwrap()).output().unwrap();
        let advice = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (output.status.code(), advice.contains("_total\" suffix")),
            (Some(status), has_total_advice),
            "{advice}"
        );
    }
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_sums_two_processes() {
    // The default partition's sources, which a careless sum counts twice, are left out of a lean tree.
    let all_series = ["serve", "--all-series"];
    let first =
        serve_with(&all_series, &[allocation("root.a", AWKWARD_USER, 1), allocation("root.b", "bob", 2)]);
    let second = serve_with(&all_series, &[allocation("root.a", AWKWARD_USER, 4)]);
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let job = |name: &str, path: &str| {
        format!(
            "  - {{job_name: {name}, metrics_path: {path}, static_configs: [{{targets: ['{}', '{}']}}]}}\n",
            first.address, second.address
        )
    };
    let settings = format!(
        "global: {{scrape_interval: 1s}}\nscrape_configs:\n{}{}",
        job("yarn", "/prom"),
        job("yunikorn", "/ws/v1/metrics")
    );
    fs::write(folder.path().join("prometheus.yml"), settings).unwrap();
    let mut command = Command::new(tool("root/usr/bin/prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address=127.0.0.1:{port}"),
    ]);
    let _prometheus = listening(command.current_dir(&folder), port);

    for (query, expected) in [
        (r#"sum(queue_metrics_allocated_mb{queue="root",user=""})"#, "7168"),
        (r#"sum(queue_metrics_allocated_mb{queue="root",user="a b\"c"})"#, "5120"),
        (r#"sum(partition_queue_metrics_allocated_mb{queue="root",user=""})"#, "7168"),
        (
            r#"sum(queue_metrics_allocated_mb{queue="root",user=""} or partition_queue_metrics_allocated_mb{queue="root",user="",partition!=""})"#,
            "7168",
        ),
        (r#"sum(yunikorn_queue_resource{queue="root",resource="vcore",state="allocated"})"#, "7000"),
    ] {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        eventually(query, || {
            let answer: Value = serde_json::from_str(
                &http::get(loopback(port), &format!("/api/v1/query?query={escaped}")).ok()?.1,
            )
            .ok()?;
            (answer["data"]["result"][0]["value"][1] == expected).then_some(())
        });
    }
}

#[test]
#[ignore = "needs yarn-api-client"]
fn yarn_api_client_reads_the_cluster_metrics() {
    let serving = serve(&[allocation("root.a", "alice", 3)]);
    let script = "import sys, yarn_api_client as yarn; print(yarn.ResourceManager([sys.argv[1]]).cluster_metrics().data['clusterMetrics']['allocatedMB'])";
    let mut python = Command::new(tool("venv/bin/python"));
    assert_eq!(
        succeeds(python.env("no_proxy", "*").args(["-c", script, &format!("http://{}", serving.address)])),
        "3072\n"
    );
}
