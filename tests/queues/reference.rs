//! Keeps `docs/metric-reference.md` true. To write it anew: `UPDATE_DOCS=1 cargo test reference`.

use std::fmt::Write;
use std::fs;

use metrics2::{MetricValue, MetricsRecord};
use queue_metrics::{App, Scheduler};

use crate::{Rig, size};

const MARKER: &str = "<!-- The rest is written by tests/queues/reference.rs. -->\n";

fn record(scheduler: Scheduler, source: &str) -> MetricsRecord {
    let rig = Rig::with(|tree| tree.timing(false).scheduler(scheduler).resource_types(["R"]));
    rig.queue("root");
    rig.source(source).remove(0)
}

/// A record with every figure that needs timing.
fn timed_record() -> MetricsRecord {
    let rig = Rig::with(|tree| tree.resource_types(["R"]));
    rig.queue("root").set_guaranteed_resources(&size(1));
    let mut app = rig.queue("root").track(App::new("app", "ann"));
    app.run_attempt();
    drop(app.request(1, &size(1)).allocate(1));
    rig.source("QueueMetrics,q0=root").remove(0)
}

fn table(title: &str, record: &MetricsRecord, without: Option<&MetricsRecord>) -> String {
    let mut text = format!("\n## {title}\n\n| metric | type | meaning |\n|---|---|---|\n");
    for metric in
        record.metrics().iter().filter(|it| without.is_none_or(|common| common.metric(it.name()).is_none()))
    {
        let kind = match metric.value() {
            MetricValue::Histogram(_) => "histogram",
            value if value.is_counter() => "counter",
            _ => "gauge",
        };
        writeln!(
            text,
            "| `{}` | {kind} | {} |",
            metric.name(),
            metric.info().description().trim_end_matches('.')
        )
        .unwrap();
    }
    text
}

#[test]
fn the_metric_reference_lists_what_the_sources_emit() {
    let queue = |scheduler| record(scheduler, "QueueMetrics,q0=root");
    let common = queue(Scheduler::Fifo);
    let tables = [
        table("Every queue, user and partition", &common, None),
        table("A fair queue adds", &queue(Scheduler::Fair), Some(&common)),
        table("A capacity queue and its users add", &queue(Scheduler::Capacity), Some(&common)),
        table("Timing adds", &timed_record(), Some(&common)),
        table("ClusterMetrics", &record(Scheduler::Fifo, "ClusterMetrics"), None),
    ];
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/metric-reference.md");
    let page = fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    let wanted = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, tables.concat());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(file, &wanted).unwrap();
    }
    assert_eq!(page, wanted);
}
