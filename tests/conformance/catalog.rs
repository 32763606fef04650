//! Every name, type and tag that Hadoop's sources have.

use std::collections::BTreeMap;

use metrics2::{MetricValue, MetricsSystem};
use queue_metrics::{App, Containers, QueueTree, Resource, Scheduler};
use serde_json::{Value, json};
use support::{read_json, recorded};

/// Millicores, and the custom resources that Hadoop keeps and does not publish.
pub fn is_our_addition(metric: &str) -> bool {
    let starts = [
        "FairShare",
        "SteadyFairShare",
        "MinShare",
        "MaxShare",
        "MaxAMShare",
        "AmResourceUsage",
        "AggregatePreempted",
        "AMResourceLimit",
        "UsedAMResource",
    ];
    metric.split_once("Resource.").is_some_and(|(start, _)| starts.contains(&start))
        || metric.starts_with("Utilized.")
        || metric.ends_with("Millicores")
}

fn kind(value: &MetricValue) -> (&'static str, &'static str) {
    match value {
        MetricValue::CounterInt(_) => ("counter", "i32"),
        MetricValue::CounterLong(_) => ("counter", "i64"),
        MetricValue::GaugeInt(_) => ("gauge", "i32"),
        MetricValue::GaugeLong(_) => ("gauge", "i64"),
        MetricValue::GaugeFloat(_) => ("gauge", "f32"),
        _ => ("gauge", "f64"),
    }
}

#[test]
fn every_source_has_the_names_and_types_of_the_catalogue() {
    let catalog = read_json(recorded("catalog.json"));
    for (section, types) in [("without_custom_resource", &[][..]), ("with_test1", &["test1"])] {
        assert_eq!(catalog[section].as_object().unwrap().len(), 10);
        for (entry, expected) in catalog[section].as_object().unwrap() {
            let scheduler = match entry.split('_').next() {
                Some("fair") => Scheduler::Fair,
                Some("capacity") => Scheduler::Capacity,
                _ => Scheduler::Fifo,
            };
            let system = MetricsSystem::new("ResourceManager");
            let tree = QueueTree::builder()
                .scheduler(scheduler)
                .user_metrics(true)
                .timing(false)
                .resource_types(types);
            let queue = tree.register(&system).unwrap().queue("root.a").unwrap();
            queue.submit_app(&App::new("app", "alice"));
            queue.partition("x").incr_pending_resources("alice", &Containers::each(1, Resource::new(1, 1)));

            let snapshot = system.snapshot();
            let record = &snapshot.source(expected["source"].as_str().unwrap()).unwrap()[0];
            assert_eq!(record.name(), expected["record"]);
            let tags = record.tags().iter().filter(|tag| tag.name() != "Hostname");
            assert_eq!(
                Value::Object(tags.map(|tag| (tag.name().to_owned(), json!(tag.value()))).collect()),
                expected["tags"]
            );

            let ours = record.metrics().iter().filter(|metric| !is_our_addition(metric.name()));
            let ours: BTreeMap<_, _> = ours.map(|metric| (metric.name(), kind(metric.value()))).collect();
            let hadoops = expected["metrics"].as_array().unwrap().iter().map(|metric| {
                let [name, kind, width] = ["name", "type", "width"].map(|key| metric[key].as_str().unwrap());
                // It only rises, though Hadoop calls it a gauge.
                (name, (if name == "AggregatePreemptedSeconds.test1" { "counter" } else { kind }, width))
            });
            assert_eq!(ours, hadoops.collect(), "{section}, {entry}");
        }
    }
}
