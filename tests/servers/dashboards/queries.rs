//! A real Prometheus answers the dashboards' queries, and runs our alerts.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use support::process::{Process, Serving};
use support::{eventually, http, read_json, shared};

use super::{latencies, serve_cluster};
use crate::{free_port, listening, loopback, succeeds, tool};

struct Prometheus {
    port: u16,
    _process: Process,
    _folder: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(jobs: &[Value]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let alerts = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/alerts.yml");
        let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let settings = json!({"global": global, "rule_files": [alerts], "scrape_configs": jobs});
        fs::write(folder.path().join("prometheus.yml"), settings.to_string()).unwrap();
        let mut command = Command::new(tool("root/usr/bin/prometheus"));
        command.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(&folder);
        let process =
            listening(command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]), port);
        Self { port, _process: process, _folder: folder }
    }

    /// The first value, if there is one and all are finite.
    fn value(&self, query: &str) -> Option<f64> {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let (_, body) = http::get(loopback(self.port), &format!("/api/v1/query?query={escaped}")).ok()?;
        let answer: Value = serde_json::from_str(&body).ok()?;
        let finite =
            |series: &Value| series["value"][1].as_str()?.parse().ok().filter(|it: &f64| it.is_finite());
        let values: Option<Vec<_>> = answer["data"]["result"].as_array()?.iter().map(finite).collect();
        values?.first().copied()
    }
}

fn job(name: &str, serving: &Serving, settings: &Value) -> Value {
    let targets = json!([{"targets": [serving.address.to_string()], "labels": settings["labels"]}]);
    json!({
        "job_name": name, "metrics_path": settings["route"], "static_configs": targets,
        "metric_relabel_configs": settings["relabel"],
    })
}

/// A part of one query of a dashboard, and the value that the feed makes it have.
const SAMPLES: [(&str, &str, f64); 19] = [
    ("yunikorn", "application_submission_total", 3.0),
    ("yunikorn", "container_allocation_attempt_total", 7.0),
    ("yunikorn", r#"queue_resource", resource="vcore""#, 2000.0),
    ("yunikorn", "scheduling_latency", 0.0955),
    ("ambari-rm", "num_lost_n_ms", 1.0),
    ("ambari-rm", "capability_mb", 32768.0 * 1048576.0),
    ("ambari-rm", "utilized_mb", 3000.0 * 1048576.0),
    ("ambari-rm", "queue_metrics_used_capacity", 7.0 / 32.0),
    ("grafana-mixin", "availablemb", 7168.0),
    ("grafana-mixin", "appscompleted", 1.0),
    ("grafana-mixin-alerts", "allocatedmb", 100.0 * 7.0 / 32.0),
    ("awesome-alerts", "up{", 1.0),
    ("awesome-alerts", "allocatedvcores", 100.0 * 7.0 / 32.0),
    ("tdp-yarn", r#"AvailableMB{ job="yarn_ressource_manager", q1="prod""#, 18432.0),
    ("tdp-yarn", r#"PendingVCores{ job="yarn_ressource_manager", q1="prod""#, 3.0),
    ("amazon-emr", "sum by (job) (yarn_resourcemanager_queue_max_capacity_mb", 32768.0),
    ("amazon-emr", "1-(sum by (job", 7.0 / 32.0),
    ("amazon-emr", "running_0", 3.0),
    ("amazon-emr", "queue_pending_mb", 3072.0),
];

#[test]
#[ignore = "needs ../shared and prometheus"]
fn every_query_of_the_dashboards_has_a_value_and_samples_equal_what_was_fed() {
    let sheet = read_json(shared("dashboards/queries.json"));
    let start = |(name, settings): (&String, &Value)| {
        let rules = settings["jmx_exporter"].as_str().map(|file| shared("dashboards").join(file));
        let options: Vec<_> =
            rules.iter().flat_map(|file| ["--jmx-exporter", file.to_str().unwrap()]).collect();
        let serving = serve_cluster(&options);
        let job = job(name, &serving, settings);
        (serving, job)
    };
    let (mut servers, jobs): (Vec<_>, Vec<_>) = sheet["jobs"].as_object().unwrap().iter().map(start).unzip();
    let prometheus = Prometheus::scraping(&jobs);
    let yunikorn = &mut servers[jobs.iter().position(|job| job["job_name"] == "yunikorn").unwrap()];
    // The quantile of a rate needs samples between two scrapes.
    let mut value = |query: &str| {
        for line in latencies() {
            yunikorn.send(&line.to_string());
        }
        prometheus.value(query)
    };

    let dashboards = sheet["dashboards"].as_array().unwrap();
    let queries_of =
        |dashboard: &Value| -> Vec<String> { serde_json::from_value(dashboard["queries"].clone()).unwrap() };
    let queries: Vec<_> = dashboards.iter().flat_map(queries_of).collect();
    for query in &queries {
        eventually(query, || value(query));
    }
    assert_eq!(queries.len(), 149);

    for dashboard in dashboards {
        let samples: Vec<_> = SAMPLES.iter().filter(|(id, ..)| dashboard["id"] == *id).collect();
        assert!(!samples.is_empty(), "{}", dashboard["id"]);
        for (_, part, expected) in samples {
            let query = queries_of(dashboard).into_iter().find(|query| query.contains(part)).unwrap();
            // Of a query with several series, any one may have the value.
            let nearest = format!("min(abs(({query}) - {expected}))");
            let distance = eventually(&query, || value(&nearest));
            assert!(distance < 1e-6, "{query} is {distance} from {expected}");
        }
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_passes_the_alerts_test() {
    let mut promtool = Command::new(tool("root/usr/bin/promtool"));
    assert!(succeeds(promtool.args(["test", "rules", "servers/alerts_test.yml"])).contains("SUCCESS"));
}

#[test]
#[ignore = "needs prometheus"]
fn the_alerts_find_their_figures_on_both_routes() {
    let mut serving = serve_cluster(&[]);
    let jobs = ["prom", "metrics"].map(|name| job(name, &serving, &json!({"route": format!("/{name}")})));
    let prometheus = Prometheus::scraping(&jobs);
    let on_both = |query: &str| {
        eventually(query, || {
            prometheus.value(&format!("count(count by (job) ({query}))")).filter(|&jobs| jobs == 2.0)
        })
    };
    // These three alerts need an hour, ten minutes or a failing sink, so only their figures are looked for.
    on_both(r#"queue_metrics_oldest_pending_seconds{queue="root.prod.etl"}"#);
    on_both("time() - event_log_last_line_timestamp_seconds < 600");
    on_both(r#"{__name__=~"metrics_system_dropped_pub_all(_total)?"}"#);

    serving.send("not a line");
    serving.send(
        r#"{"op":"release_resources","queue":"root.x","user":"ann","containers":1,"each":{"vcores":1}}"#,
    );
    for alert in [
        r#""QueueStarved",queue="root.prod.etl""#,
        r#""NodesLost""#,
        r#""FigureBelowZero",queue="root.x""#,
        r#""LinesRefused""#,
    ] {
        on_both(&format!("ALERTS{{alertname={alert}}}"));
    }
}

#[test]
#[ignore = "needs prometheus"]
fn every_query_of_our_own_dashboard_has_a_value() {
    let dashboard: Value = serde_json::from_str(include_str!("../../../docs/grafana.json")).unwrap();
    let mut serving = serve_cluster(&[]);
    let routes = ["prom", "metrics"];
    let prometheus =
        Prometheus::scraping(&routes.map(|it| job(it, &serving, &json!({"route": format!("/{it}")}))));
    let mut apps = 0;
    // The quantile of a rate needs waits between two scrapes. These hold nothing.
    let mut value = |query: &str| {
        apps += 1;
        let app = format!("short{apps}");
        for state in ["pending", "running"] {
            let of_app =
                json!({"op": "set_app", "app": app, "queue": "root.prod.etl", "user": "ann", "state": state});
            let container =
                json!({"op": "set_container", "container": app, "app": app, "resource": {}, "state": state});
            serving.send(&format!("{of_app}\n{container}"));
        }
        prometheus.value(query)
    };
    for variable in
        dashboard["templating"]["list"].as_array().unwrap().iter().filter(|it| it["type"] == "query")
    {
        let arguments = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
        eventually(arguments, || value(&format!("count by ({label}) ({series})")));
    }
    let known = [
        ("Starved queues", 1.0),
        ("Pending memory", 3072.0),
        ("Memory, as a share of the guarantee", 2.0 / 12.0),
        ("Cores, as a share of the guarantee", 2.0 / 12.0),
        ("Allocated memory", 2048.0),
    ];
    let mut count = 0;
    for (route, panel) in routes
        .iter()
        .flat_map(|it| dashboard["panels"].as_array().unwrap().iter().map(move |panel| (it, panel)))
    {
        for target in panel["targets"].as_array().into_iter().flatten() {
            let chosen =
                [("$job", *route), ("$instance", ".+"), ("$queue", "root.prod.etl"), ("$type", "pods")];
            let variables = chosen.into_iter().chain([("$__rate_interval", "1m"), ("$__range", "1h")]);
            let query = variables
                .fold(target["expr"].as_str().unwrap().to_owned(), |it, (name, text)| it.replace(name, text));
            let found = eventually(&query, || value(&query));
            let expected = known.iter().find(|(title, _)| panel["title"] == *title);
            assert!(
                expected.is_none_or(|(_, expected)| (found - expected).abs() < 1e-6),
                "{query} is {found}"
            );
            count += 1;
        }
    }
    assert_eq!(count, 2 * 16);
}
