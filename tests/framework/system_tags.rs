//! Tags that a system adds to every record.

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::{Filter, MetricsRecord, MetricsSystem, prometheus};
use queue_metrics::QueueTree;
use support::PATIENCE;
use support::sinks::probe;

use crate::{Rpc, source};

fn tags(record: &MetricsRecord) -> String {
    record.tags().iter().map(|tag| format!("{}={} ", tag.name(), tag.value().unwrap())).collect()
}

#[test]
fn they_stand_before_the_host_and_give_way_to_a_records_own() {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    system.register("Rpc", Rpc::default()).unwrap();
    system.register("Peer", source(|into| _ = into.add_record("Peer").tag("cluster", "far"))).unwrap();
    for (name, value) in [("Cluster", "west"), ("Region", "eu"), ("Rack", "r1"), ("Cluster", "east")] {
        system.set_tag(name, value);
    }
    let before = system.snapshot();
    system.set_tag("Rack", None::<&str>);

    assert_eq!(tags(&before.records()[0]), "Context=rpc Cluster=east Region=eu Rack=r1 Hostname=h ");
    assert_eq!(tags(&system.snapshot().records()[1]), "cluster=far Region=eu Hostname=h ");
}

#[test]
fn they_reach_the_series_of_a_queue_tree_and_a_sinks_filter() {
    let (system, (sink, batches)) = (MetricsSystem::new("ResourceManager"), probe());
    let tree = QueueTree::builder().register(&system).unwrap();
    tree.queue("root.a").unwrap();
    system.set_tag("Cluster", "a\"b");
    let samples =
        support::prometheus::parse(&prometheus::Encoder::new().text(&system.snapshot()).to_string());
    assert!(samples.len() > 50 && samples.iter().all(|sample| sample.labels["cluster"] == "a\"b"));

    let options = SinkOptions::new().with_record_filter(Filter::glob().include_tag("Cluster", "a*").unwrap());
    system.add_sink("probe", sink, options).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    assert!(system.stop(PATIENCE));
    assert!(batches.try_recv().unwrap().iter().any(|record| record.tag("Queue") == Some("root.a")));
}
