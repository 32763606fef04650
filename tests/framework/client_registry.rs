//! A prometheus-client registry in a system, and a system in such a registry.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use metrics2::{MetricValue, MetricsSystem, MutableHistogram};
use prometheus_client::encoding::{prometheus_text, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Registry, Unit};
use proptest::prelude::*;
use support::{awkward_name, seeded};

use crate::{Rpc, assert_has_lines, scrape, source};

fn own_text(registry: &Registry) -> String {
    let mut text = String::new();
    prometheus_text::encode(&mut text, registry).unwrap();
    text
}

/// Every sample, whatever the order and spelling, and without the host.
fn samples(text: &str) -> BTreeSet<String> {
    let samples = support::prometheus::parse(text).into_iter().map(|mut sample| {
        sample.labels.remove("hostname");
        format!("{sample:?}")
    });
    samples.collect()
}

fn holding(registry: Registry) -> MetricsSystem {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    system.register("Client", registry).unwrap();
    system
}

#[test]
fn every_series_of_a_registry_is_in_our_scrape() {
    let mut registry = Registry::with_prefix_and_labels("app", [("zoneId".into(), "a".into())].into_iter());
    let (calls, seconds) = (Counter::<u64>::default(), Counter::<f64, AtomicU64>::default());
    let (depth, load) = (Gauge::<i64>::default(), Gauge::<f64, AtomicU64>::default());
    let waits = Family::<Vec<(String, String)>, _>::new_with_constructor(|| Histogram::new([0.5, 2.0]));
    registry.register("Calls", "Two\nlines \\n", calls.clone());
    registry.register_with_unit("work", "Work", Unit::Seconds, seconds.clone());
    registry.register("build", "Build", Info::new(vec![("version", "1.2")]));
    registry.register("load", "Load", load.clone());
    registry.register("wait", "Waits", waits.clone());
    registry.sub_registry_with_prefix("pool").register("depth", "Depth", depth.clone());
    calls.inc_by(u64::MAX);
    seconds.inc_by(0.25);
    depth.set(-3);
    load.set(f64::INFINITY);
    for (path, wait) in [("/a", 0.1), ("/a", 9.0), ("/b", 1.0)] {
        waits.get_or_create(&vec![("path".into(), path.into())]).observe(wait);
    }

    let expected = samples(&own_text(&registry));
    let text = scrape(&holding(registry));
    assert_eq!((samples(&text), expected.len()), (expected, 15));
    assert_has_lines(
        &text,
        &[
            r"# HELP app_Calls_total Two\nlines \\n.",
            r#"app_Calls_total{zoneId="a",hostname="h"} 18446744073709551615"#,
            "# TYPE app_work_seconds_total counter",
            "# TYPE app_wait histogram",
        ],
    );
}

#[test]
fn a_name_that_is_not_legal_costs_no_other_series() {
    let mut registry = Registry::default();
    for name in ["two words", "with.dot", "sound"] {
        registry.register(name, "Help", Gauge::<i64>::default());
    }
    assert_eq!(
        samples(&scrape(&holding(registry))),
        samples("# TYPE with_dot gauge\nwith_dot 0\n# TYPE sound gauge\nsound 0\n")
    );
}

#[test]
fn every_series_of_ours_is_in_a_registry() {
    let (system, waits) = (MetricsSystem::new("Service"), MutableHistogram::new([1.0, 5.0]));
    waits.add(3);
    waits.add(0.5);
    system.set_hostname("h");
    system.register("Rpc", Rpc::default()).unwrap().calls.incr_by(3);
    let disk = source(move |into| {
        into.add_record("Disk")
            .tag("Mount", "a\"\\\n")
            .gauge(("Reads", "a \"b\"\nc"), -1)
            .counter("Reads_", u64::MAX)
            .counter("ReadsTotal", 2_u64)
            .value("Seconds", MetricValue::CounterDouble(0.5))
            .gauge("Load", 0.1_f32)
            .metric("Wait", &waits, true);
    });
    system.register("Disk", disk).unwrap();
    let mut registry = Registry::default();
    registry.register_collector(Box::new(system.clone()));

    assert_eq!(samples(&own_text(&registry)), samples(&scrape(&system)));
    let mut open_metrics = String::new();
    text::encode(&mut open_metrics, &registry).unwrap();
    assert_has_lines(
        &open_metrics,
        &[
            "# TYPE rpc_calls counter",
            r#"rpc_calls_total{context="rpc",hostname="h"} 3"#,
            "# HELP disk_reads a 'b' c",
            "# TYPE disk_reads_total unknown",
        ],
    );
}

#[test]
fn joined_both_ways_under_a_lock_each_shows_everything_once() {
    let (system, registry) = (MetricsSystem::new("Service"), Arc::new(Mutex::new(Registry::default())));
    system.register("Rpc", Rpc::default()).unwrap();
    system.register("Client", Arc::clone(&registry)).unwrap();
    registry.lock().unwrap().register_collector(Box::new(system.clone()));
    registry.lock().unwrap().register("late", "Added later", Counter::<u64>::default());

    let ours = scrape(&system);
    assert!(
        ours.contains("\nlate_total{") && ours.contains("\nrpc_calls_total{") && !ours.contains("left out")
    );
    let (theirs, received) = std::sync::mpsc::channel();
    std::thread::spawn(move || theirs.send(own_text(&registry.lock().unwrap())));
    assert_eq!(samples(&received.recv_timeout(support::PATIENCE).unwrap()), samples(&ours));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn label_values_come_through_whole(first in awkward_name(), second in awkward_name()) {
        let (mut registry, calls) = (Registry::default(), Family::<Vec<(String, String)>, Counter>::default());
        calls.get_or_create(&vec![("a".into(), first.clone()), ("b".into(), second.clone())]).inc();
        registry.register("calls", "Calls", calls);
        let snapshot = holding(registry).snapshot();
        let record = &snapshot.records()[0];
        prop_assert_eq!((record.tag("a"), record.tag("b")), (Some(&*first), Some(&*second)));
    }
}
