//! Public dashboards and agents read `serve`, which is fed by state lines and a queue file.

mod agents;
mod queries;

use std::fs;

use serde_json::{Value, json};
use support::process::Serving;

use crate::command;

const QUEUES: [(&str, &str); 7] = [
    ("root.queues", "default,prod"),
    ("root.default.capacity", "25"),
    ("root.prod.capacity", "75"),
    ("root.prod.queues", "etl,reports"),
    ("root.prod.etl.capacity", "50"),
    ("root.prod.reports.capacity", "50"),
    ("user-metrics.enable", "true"),
];

/// The command, once it has read [`lines`]. Its input stays open.
fn serve_cluster(options: &[&str]) -> Serving {
    let folder = tempfile::tempdir().unwrap();
    let property = |(key, value)| format!("<property name='yarn.scheduler.capacity.{key}' value='{value}'/>");
    let types = "<property name='yarn.resource-types' value='pods,ephemeral-storage'/>";
    let queues = format!("<configuration>{types}{}</configuration>", QUEUES.map(property).concat());
    fs::write(folder.path().join("capacity-scheduler.xml"), queues).unwrap();
    let arguments =
        [&["serve", "--yunikorn-legacy", "--conf", folder.path().to_str().unwrap()], options].concat();
    let (mut serving, lines) = (Serving::start(command(), &arguments), lines());
    for line in &lines {
        serving.send(&line.to_string());
    }
    serving.wait_for("EventLog", "Events", lines.len() as i64);
    serving
}

/// Two nodes of 16 GB and a lost one. On the first, the leaves hold 1, 2 and 4 containers of 1 GB.
fn lines() -> Vec<Value> {
    let node = json!({"memory-mb": 16384, "vcores": 16, "pods": 10, "ephemeral-storage": 100});
    let container = json!({"memory-mb": 1024, "vcores": 1, "pods": 1, "ephemeral-storage": 5});
    let mut lines = vec![
        json!({"op": "set_node", "node": "n1:8041", "resource": node, "utilized": {"memory-mb": 3000, "vcores": 2}}),
        json!({"op": "set_node", "node": "n2:8041", "resource": node}),
        json!({"op": "set_node", "node": "n3:8041", "state": "lost"}),
        json!({"op": "set_app", "app": "done", "queue": "root.default", "user": "bob", "state": "completed"}),
    ];
    for (app, queue, count) in
        [("a1", "root.default", 1), ("a2", "root.prod.etl", 2), ("a3", "root.prod.reports", 4)]
    {
        lines.extend([
            json!({"op": "set_app", "app": app, "queue": queue, "user": "ann", "name": "nightly", "state": "running", "progress": 0.5}),
            json!({"op": "set_container", "container": app, "app": app, "resource": container, "count": count, "state": "running", "node": "n1:8041"}),
        ]);
    }
    lines.push(json!({"op": "set_container", "container": "waits", "app": "a2", "resource": container, "count": 3, "state": "pending"}));
    lines.extend(latencies());
    lines
}

fn latencies() -> [Value; 5] {
    ["am_launch", "am_register", "scheduling", "try_node", "try_preemption"]
        .map(|kind| json!({"op": "add_latency", "kind": kind, "millis": 40}))
}
