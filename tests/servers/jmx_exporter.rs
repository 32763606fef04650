//! Prometheus reads `/jmx/metrics`.

use std::fs::{self, File};
use std::process::Command;

use metrics2::MetricsSystem;
use metrics2::http::{Handler, JmxExporter, Server};
use queue_metrics::{Containers, GB, QueueTree, Resource, Scheduler};
use serde_json::{Value, json};
use support::process::allocation;
use support::{eventually, http, read_json, shared};

use crate::{AWKWARD_USER, free_port, listening, loopback, serve, tool};

#[test]
#[ignore = "needs promtool"]
fn promtool_parses_the_exporters_names() {
    let serving = serve(&[allocation("root.a", AWKWARD_USER, 1), allocation("root.a", "CORP\\nick\n", 1)]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, serving.get("/jmx/metrics")).unwrap();
    let mut command = Command::new(tool("root/usr/bin/promtool"));
    let output = command.args(["check", "metrics"]).stdin(File::open(&file).unwrap()).output().unwrap();
    let advice = String::from_utf8_lossy(&output.stderr);
    // 3 is advice on names, and 1 is a syntax error.
    assert_eq!((output.status.code(), advice.contains("camelCase")), (Some(3), true), "{advice}");
}

/// The leaves hold 1, 2 and 4 containers of 1 GB, of a cluster of 16 GB.
fn cluster(system: &MetricsSystem) -> QueueTree {
    let tree = QueueTree::builder().scheduler(Scheduler::Capacity).register(system).unwrap();
    for (path, count) in [("root.default", 1), ("root.prod.etl", 2), ("root.prod.reports", 4)] {
        let containers = Containers::each(count, Resource::new(GB, 1)).leave_pending();
        tree.queue(path).unwrap().allocate_resources("alice", &containers);
    }
    let root = tree.queue("root").unwrap();
    root.set_max_resources(&Resource::new(16 * GB, 16));
    root.set_available_resources(&Resource::new(9 * GB, 9));
    tree
}

#[test]
#[ignore = "needs ../shared and prometheus"]
fn every_query_of_the_exporters_dashboards_has_a_value() {
    let system = MetricsSystem::new("ResourceManager");
    let (_tree, sheet) = (cluster(&system), read_json(shared("dashboards/queries.json")));
    let jobs = sheet["jobs"].as_object().unwrap().iter().filter(|(_, job)| job["route"] == "/jmx/metrics");
    let start = |(name, job): (&String, &Value)| {
        let read = |file| JmxExporter::from_file(shared("dashboards").join(file)).unwrap();
        let handler = Handler::new(&system)
            .with_jmx_exporter(job["jmx_exporter"].as_str().map(read).unwrap_or_default());
        let server = Server::builder().address(loopback(0)).start(handler).unwrap();
        let targets = json!([{"targets": [server.local_addr().to_string()], "labels": job["labels"]}]);
        (server, json!({"job_name": name, "metrics_path": job["route"], "static_configs": targets}))
    };
    let (_servers, scrapes): (Vec<_>, Vec<_>) = jobs.map(start).unzip();

    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let settings = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes});
    fs::write(folder.path().join("prometheus.yml"), settings.to_string()).unwrap();
    let mut command = Command::new(tool("root/usr/bin/prometheus"));
    command.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(&folder);
    let _prometheus =
        listening(command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]), port);
    let value_of = |query: &str| {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        eventually(query, || {
            let (_, body) = http::get(loopback(port), &format!("/api/v1/query?query={escaped}")).ok()?;
            let answer: Value = serde_json::from_str(&body).ok()?;
            answer["data"]["result"][0]["value"][1].as_str()?.parse().ok().filter(|it: &f64| it.is_finite())
        })
    };

    let values: Vec<_> = (sheet["dashboards"].as_array().unwrap().iter())
        .filter(|dashboard| scrapes.iter().any(|scrape| scrape["job_name"] == dashboard["job"]))
        .flat_map(|dashboard| dashboard["queries"].as_array().unwrap())
        .map(|query| value_of(query.as_str().unwrap()))
        .collect();
    assert_eq!(values.len(), 106);
    for (query, expected) in [
        (r#"max(Hadoop_ResourceManager_AllocatedMB{q1="prod"})"#, 6144.0),
        (r#"hadoop_resourcemanager_allocatedvcores{job="mixin",name="QueueMetrics",q1="default"}"#, 1.0),
        (r#"sum(yarn_resourcemanager_queue_allocated_mb{child_queue=""})"#, 7168.0),
        (r#"yarn_resourcemanager_queue_allocated_vcores{second_level_queue="reports"}"#, 4.0),
    ] {
        assert_eq!(value_of(query), expected, "{query}");
    }
}
