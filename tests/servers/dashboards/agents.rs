//! The clients of YARN's REST API.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::process::Process;
use support::{eventually, shared};

use super::serve_cluster;
use crate::{succeeds, tool};

const READ_CALLS: &str = "
import json, sys, yarn_api_client
rm = yarn_api_client.ResourceManager([sys.argv[1]])
ids = lambda **filters: [app['id'] for app in rm.cluster_applications(**filters).data['apps']['app']]
etl = rm.cluster_queue_partition(rm.cluster_scheduler_queue('etl'), '')
try:
    missing = rm.cluster_application('none')
except yarn_api_client.errors.APIError as error:
    missing = '404' in str(error)
print(json.dumps([
    rm.cluster_information().data['clusterInfo']['haState'],
    rm.cluster_metrics().data['clusterMetrics']['allocatedMB'],
    rm.cluster_scheduler().data['scheduler']['schedulerInfo']['usedCapacity'],
    [etl['absoluteUsedCapacity'], rm.cluster_scheduler_queue_availability(etl, 5)],
    ids(),
    ids(states=['RUNNING', 'ACCEPTED'], final_status='UNDEFINED', user='ann', queue='prod', limit=1, name='nightly',
        started_time_begin=1, started_time_end=2**62, finished_time_end=1, application_types=['yarn', 'spark'],
        de_selects=['resourceRequests']),
    ids(state='FINISHED', finished_time_begin=1),
    ids(application_tags=['none']),
    rm.cluster_application('a2').data['app']['allocatedMB'],
    rm.cluster_application_state('a2').data['state'],
    rm.cluster_get_application_queue('a2').data['queue'],
    rm.cluster_get_application_priority('a2').data['priority'],
    rm.cluster_application_statistics(states=['RUNNING'], application_types=['YARN']).data['appStatInfo']['statItem'],
    [node['id'] for node in rm.cluster_nodes(states=['RUNNING']).data['nodes']['node']],
    rm.cluster_node('n1:8041').data['node']['numContainers'],
    missing,
]))";

#[test]
#[ignore = "needs yarn-api-client"]
fn yarn_api_clients_read_calls_give_what_was_fed() {
    let (serving, mut python) = (serve_cluster(&[]), Command::new(tool("venv/bin/python")));
    let output = succeeds(python.env("no_proxy", "*").args([
        "-c",
        READ_CALLS,
        &format!("http://{}", serving.address),
    ]));
    let expected = json!([
        "ACTIVE", 7168, 21.875, [6.25, false], ["a3", "a2", "a1", "done"], ["a3"], ["done"], [], 2048, "RUNNING",
        "root.prod.etl", 0, [{"state": "RUNNING", "type": "yarn", "count": 3}], ["n1:8041", "n2:8041"], 7, true,
    ]);
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), expected);
}

#[test]
#[ignore = "needs yarn-apps-exporter"]
fn yarn_apps_exporter_writes_what_was_fed() {
    let (serving, folder) = (serve_cluster(&[]), tempfile::tempdir().unwrap());
    let (file, mut python) = (folder.path().join("apps.prom"), Command::new(tool("venv/bin/python")));
    python.env("no_proxy", "*").args(["-m", "yarn_apps_exporter", &format!("http://{}", serving.address)]);
    let _exporter = Process::spawn(python.arg("--output-file").arg(&file).stdout(Stdio::null()));
    let text = eventually("the exporter's file", || fs::read_to_string(&file).ok());
    for line in [
        r#"yarn_apps_allocatedMB{name="nightly", user="ann", queue="root.prod.reports"} 4096"#,
        r#"yarn_apps_by_state{name="N/A", user="bob", queue="root.default", state="FINISHED"} 1"#,
    ] {
        assert!(text.lines().any(|own| own == line), "{text}");
    }
}

/// Datadog spells a field such as `allocatedMB` as `allocated_mb`.
fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields
        .find(|(own, _)| own.to_lowercase() == name.replace('_', ""))
        .map_or(&Value::Null, |(_, value)| value)
}

#[test]
#[ignore = "needs ../shared"]
fn each_of_datadogs_names_has_its_field() {
    let serving = serve_cluster(&[]);
    let [metrics, apps, nodes, scheduler] = ["metrics", "apps", "nodes", "scheduler"]
        .map(|path| serde_json::from_str::<Value>(&serving.get(&format!("/ws/v1/cluster/{path}"))).unwrap());
    let (root, app) = (&scheduler["scheduler"]["schedulerInfo"], &apps["apps"]["app"][0]);
    assert_eq!([&root["type"], &app["state"]], ["capacityScheduler", "RUNNING"]);
    let objects = [
        ("yarn.metrics.", &metrics["clusterMetrics"]),
        ("yarn.apps.", app),
        ("yarn.node.", &nodes["nodes"]["node"][0]),
        ("yarn.queue.root.", root),
        ("yarn.queue.", &root["queues"]["queue"][0]),
    ];
    let names = fs::read_to_string(shared("dashboards/datadog-metrics.txt")).unwrap();
    for name in names.lines() {
        let (path, object) =
            objects.iter().find_map(|(start, it)| Some((name.strip_prefix(start)?, *it))).unwrap();
        assert!(path.trim_end_matches("_gauge").split('.').fold(object, field).is_number(), "{name}");
    }
    assert_eq!(names.lines().count(), 73);
}
