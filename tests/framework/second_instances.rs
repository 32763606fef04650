//! Two sources whose records have the same name and tags.

use std::collections::BTreeSet;

use metrics2::sink::{GangliaSink, StatsDSink};
use metrics2::*;
use support::sinks::UdpListener;

use crate::{assert_has_lines, scrape};

#[derive(Default, Metrics)]
#[metrics(context = "yarn")]
struct Pool {
    #[metric(tag)]
    disk: Option<&'static str>,
    #[metric]
    hits: MutableCounterLong,
}

fn pools() -> MetricsSystem {
    let system = MetricsSystem::new("Test");
    system.set_hostname("h");
    system.register("Read", Pool::default()).unwrap().hits.incr_by(3);
    system.register("Write", Pool::default()).unwrap().hits.incr_by(5);
    system.register("Ssd", Pool { disk: Some("ssd"), ..Pool::default() }).unwrap().hits.incr_by(7);
    system
}

fn send(system: &MetricsSystem, sink: &mut impl MetricsSink) {
    system.snapshot().records().iter().for_each(|record| sink.put_metrics(record).unwrap());
    sink.flush().unwrap();
}

#[test]
fn the_second_gets_its_name_as_a_label_and_keeps_it_when_the_first_has_gone() {
    let system = pools();
    let lines = [
        r#"pool_hits{context="yarn",hostname="h"} 3"#,
        r#"pool_hits{context="yarn",source="Write",hostname="h"} 5"#,
        r#"pool_hits{disk="ssd",context="yarn",hostname="h"} 7"#,
    ];
    assert_has_lines(&prometheus::encode(system.snapshot()), &lines);
    system.unregister("Read");
    assert_has_lines(&scrape(&system), &[r#"pool_hits_total{context="yarn",source="Write",hostname="h"} 5"#]);
}

#[test]
fn a_second_struct_of_families_has_the_label_from_its_first_series() {
    #[derive(Labels)]
    struct Origin {
        source: &'static str,
    }
    #[derive(Default, Metrics)]
    struct Web {
        #[metric]
        calls: Family<Origin, MutableCounterLong>,
    }
    let system = MetricsSystem::new("Test");
    let [_, second] = ["A", "B"].map(|name| system.register(name, Web::default()).unwrap());
    second.calls.get_or_create(&Origin { source: "own" }).incr();
    assert!(scrape(&system).contains(r#"web_calls_total{source="own",metricssource="B","#));
}

#[test]
fn records_that_share_no_metric_get_no_label() {
    let system = MetricsSystem::new("Test");
    for name in ["A", "B"] {
        let registry = system.register(name, MetricsRegistry::new("Shared")).unwrap();
        registry.insert(name, MutableGaugeInt::new()).unwrap();
    }
    assert!(!scrape(&system).contains("source="));
}

#[test]
fn ganglia_keeps_each_under_a_name_that_lasts() {
    let (system, server) = (pools(), UdpListener::bind());
    let mut sink = GangliaSink::new("127.0.0.1", server.port());
    let mut names = || -> BTreeSet<String> {
        send(&system, &mut sink);
        let name = |datagram: &Vec<u8>| {
            let text = String::from_utf8_lossy(datagram);
            text[text.find("yarn.").unwrap()..text.find("Hits").unwrap() + 4].to_owned()
        };
        server.received().iter().map(name).collect()
    };
    let all = ["yarn.Pool.Hits", "yarn.Pool.Source=Write.Hits", "yarn.Pool.Disk=ssd.Hits"].map(String::from);
    assert_eq!(names(), all.clone().into());
    system.unregister("Read");
    assert_eq!(names(), all[1..].iter().cloned().collect());
}

#[test]
fn statsd_keeps_both() {
    let server = UdpListener::bind();
    send(&pools(), &mut StatsDSink::new("127.0.0.1", server.port()).without_hostname());
    assert_eq!(server.received_lines()[..2], ["yarn.Pool.Hits:3|c", "yarn.Pool.Source.Write.Hits:5|c"]);
}
