use metrics2::prometheus::{Encoder, encode};
use metrics2::{MetricsCollector, MetricsRegistry, MetricsSystem, MutableHistogram, jmx};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use support::prometheus::parse;
use support::{awkward_name, seeded};

use crate::{Rpc, source};

/// HADOOP-17804, HADOOP-16495, prometheus/client_rust#151
#[test]
fn a_family_has_one_header_a_legal_name_and_escaped_labels() {
    let mut collector = MetricsCollector::new();
    collector.add_record("Queue").tag("User.Name", "a\"b\\c\n").gauge(("Used.gpu", "Two\nlines"), 1);
    collector.add_record("Other").tag("Unset", None::<&str>).gauge("Level", f64::NEG_INFINITY);
    collector.add_record("Queue").tag("User.Name", "bob").gauge("Used.gpu", 2);
    assert_eq!(
        encode(&collector).lines().collect::<Vec<_>>(),
        [
            r"# HELP queue_used_gpu Two\nlines",
            "# TYPE queue_used_gpu gauge",
            r#"queue_used_gpu{user_name="a\"b\\c\n"} 1"#,
            r#"queue_used_gpu{user_name="bob"} 2"#,
            "# HELP other_level Level",
            "# TYPE other_level gauge",
            "other_level -Inf",
        ]
    );
}

#[test]
fn names_that_collide_are_reported_and_written_once() {
    let mut collector = MetricsCollector::new();
    collector.add_record("R").tag("A", "1").tag("a", "2").gauge("fooBar", 1).gauge("foo_bar", 2);
    collector.add_record("R").tag("A", "1").gauge("fooBar", 3);
    collector.add_record("R").tag("A", "9").counter("FooBar", 4_u64);
    let mut text = String::new();
    let collisions = Encoder::new().encode(&collector, &mut text);
    assert_eq!(
        collisions.iter().map(|it| it.name()).collect::<Vec<_>>(),
        ["FooBar", "a", "fooBar", "foo_bar"]
    );
    assert_eq!(parse(&text).iter().map(|sample| sample.value).collect::<Vec<_>>(), [1.0]);
}

#[test]
fn records_of_different_names_do_not_repeat_a_series() {
    let mut collector = MetricsCollector::new();
    collector.add_record("Foo").gauge("BarX", 1);
    collector.add_record("FooBar").gauge("X", 2).gauge("Y", 3);
    assert_eq!(parse(&encode(&collector)).iter().map(|sample| sample.value).collect::<Vec<_>>(), [1.0, 3.0]);
}

fn with_histogram() -> MetricsSystem {
    let system = MetricsSystem::with_clock("Test", metrics2::ManualClock::new());
    system.set_hostname("h");
    let registry = system.register("Disk", MetricsRegistry::new("Disk")).unwrap();
    registry.insert("Read", MutableHistogram::new([0.5])).unwrap().add(2);
    system
}

#[test]
fn histograms_and_conventional_counters() {
    let system = with_histogram();
    system.register("Rpc", Rpc::default()).unwrap();
    let mut text = String::new();
    Encoder::new().with_total_suffix().encode(system.snapshot(), &mut text);
    assert_eq!(
        text.lines().filter(|line| !line.starts_with('#')).take(5).collect::<Vec<_>>(),
        [
            r#"disk_read_bucket{hostname="h",le="0.5"} 0"#,
            r#"disk_read_bucket{hostname="h",le="+Inf"} 1"#,
            r#"disk_read_sum{hostname="h"} 2.0"#,
            r#"disk_read_count{hostname="h"} 1"#,
            r#"rpc_calls_total{context="rpc",hostname="h"} 0"#,
        ]
    );
}

#[test]
fn a_histogram_is_one_value_in_jmx_and_for_serde() {
    let snapshot = with_histogram().snapshot();
    let document: Value = serde_json::from_str(&jmx::encode(&snapshot)).unwrap();
    assert_eq!(
        document["beans"][0]["Read"],
        json!({"count": 1, "sum": 2.0, "buckets": {"0.5": 0, "Infinity": 1}})
    );
    let metric = &serde_json::to_value(&snapshot).unwrap()["sources"][0]["records"][0]["metrics"][0];
    assert_eq!(
        (&metric["type"], &metric["value"]["buckets"][1]),
        (&json!("histogram"), &json!({"le": null, "count": 1}))
    );
}

#[test]
fn a_query_matches_as_jmx_does() {
    let system = MetricsSystem::new("RM");
    for name in ["Q,q0=root", "Q,q0=root,q1=a", "a:b"] {
        system.register(name, Rpc::default()).unwrap();
    }
    for (pattern, status, beans) in [
        ("Hadoop:service=RM,name=Q,q0=root", 200, 1),
        ("Hadoop:q0=r??t,name=Q,*", 200, 2),
        ("Had*:name=\"a:b\",*", 200, 1),
        ("Hadoop:name=Q", 200, 0),
        ("no colon", 400, 0),
        (&"*".repeat(5000), 400, 0),
    ] {
        let answer = jmx::query(&system.snapshot(), pattern);
        assert_eq!(
            (answer.status(), answer.body().matches("modelerType").count()),
            (status, beans),
            "{pattern}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_names_give_valid_text_and_json(
        name in awkward_name(),
        records in vec((awkward_name(), vec((awkward_name(), awkward_name()), 0..3), vec((awkward_name(), any::<f64>()), 0..3)), 0..4),
        query in r#"[Hadop:=,*?"\\nme]{0,12}"#,
    ) {
        let system = MetricsSystem::new(&name);
        let any = source(move |collector| for (name, tags, metrics) in &records {
            let mut record = collector.add_record(name.as_str());
            tags.iter().for_each(|(name, value)| _ = record.tag(name.as_str(), value));
            metrics.iter().for_each(|(name, value)| _ = record.gauge(name.as_str(), *value));
        });
        // A record with a name twice is refused, and leaves an empty system.
        _ = system.register(&name, any);
        let snapshot = system.snapshot();
        let metrics = snapshot.records().iter().flat_map(|record| record.metrics()).count();
        prop_assert!(parse(&encode(&snapshot)).len() <= metrics);
        for json in [jmx::encode(&snapshot), jmx::query(&snapshot, &query).into_body(), jmx::get(&snapshot, &query).into_body()] {
            prop_assert!(serde_json::from_str::<Value>(&json).is_ok(), "{json}");
        }
    }
}

#[test]
fn a_prometheus_name_stays_with_its_first_holder() {
    let encoder = metrics2::prometheus::Encoder::new();
    for gauges in [&[("b_x", 5)][..], &[("b.x", 2), ("b_x", 5)], &[("b.x", 2), ("b_x", 5)]] {
        let (mut collector, mut text) = (metrics2::MetricsCollector::new(), String::new());
        let mut record = collector.add_record("A");
        for &(name, level) in gauges {
            record.gauge(name, level);
        }
        drop(record);
        assert_eq!(encoder.encode(&collector, &mut text).len(), gauges.len() - 1);
        assert!(text.ends_with("\nab_x 5\n"), "{text}");
    }
}
