//! What libraries record through the `metrics` crate.

use std::sync::Arc;

use allocation_counter::measure;
use metrics::{
    counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram, with_local_recorder,
};
use metrics2::config::MetricsConfig;
use metrics2::facade::Recorder;
use metrics2::sink::SinkOptions;
use metrics2::testing::{assert_counter, get_counter, get_histogram, with_tag};
use metrics2::{Error, MetricsSystem, OVERFLOW, Unit};
use proptest::prelude::*;
use support::sinks::probe;
use support::{PATIENCE, awkward_name, seeded};

use crate::{assert_has_lines, scrape};

fn recorded(recorder: Recorder, record: impl FnOnce()) -> (MetricsSystem, Arc<Recorder>) {
    let system = MetricsSystem::new("Service");
    system.set_hostname("h");
    let recorder = system.register("Facade", recorder).unwrap();
    with_local_recorder(&*recorder, record);
    (system, recorder)
}

/// The only test here that uses the global recorders.
#[test]
fn one_call_serves_both_versions_and_a_second_is_refused() {
    let (system, (sink, batches)) = (MetricsSystem::new("Service"), probe());
    Recorder::new().install(&system).unwrap();
    counter!("calls", "a" => "1", "b" => "2").increment(1);
    metrics_0_24::counter!("calls", "b" => "2", "a" => "1").increment(2);
    metrics_0_24::gauge!("depth").set(1.5);
    metrics_0_24::histogram!("wait").record(0.2);
    assert_counter("calls", 3, system.snapshot().source("MetricsFacade").unwrap());
    assert_eq!(get_histogram("wait", system.snapshot()).sum(), 0.2);

    system.add_sink("probe", sink, SinkOptions::new()).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    assert!(system.stop(PATIENCE));
    metrics2::testing::assert_gauge("depth", 1.5, batches.try_recv().unwrap());

    let other = MetricsSystem::new("Other");
    assert!(matches!(Recorder::new().install(&other), Err(Error::RecorderInstalled("0.24"))));
    assert!(other.source("MetricsFacade").is_none());
}

#[test]
fn names_and_labels_are_those_that_were_recorded() {
    let (system, _) = recorded(Recorder::new(), || {
        describe_counter!("http.Requests", metrics::Unit::Count, "Before.");
        describe_gauge!("never_set", "Unused.");
        counter!("http.Requests", "statusCode" => "200", "hostname" => "peer").increment(2);
        counter!("job:done_total").increment(1);
        counter!("pool").increment(4);
        gauge!("pool").set(16_777_217.0);
        gauge!("pool").decrement(0.5);
        histogram!("wait_seconds").record(std::time::Duration::from_millis(20));
        describe_histogram!("wait_seconds", metrics::Unit::Seconds, "After.");
    });
    let text = scrape(&system);
    assert_has_lines(
        &text,
        &[
            "# HELP http_Requests_total Before.",
            r#"http_Requests_total{hostname="peer",statusCode="200"} 2"#,
            r#"job:done_total{hostname="h"} 1"#,
            r#"pool_total{hostname="h"} 4"#,
            r#"pool{hostname="h"} 1.67772165E7"#,
            "# HELP wait_seconds After.",
            r#"wait_seconds_bucket{hostname="h",le="0.01"} 0"#,
            r#"wait_seconds_bucket{hostname="h",le="0.025"} 1"#,
        ],
    );
    assert!(!text.contains("never_set") && !text.contains("left out"), "{text}");
    let snapshot = system.snapshot();
    let metrics = snapshot.records().iter().flat_map(|record| record.metrics());
    let units: Vec<_> = metrics.filter_map(|metric| Some((metric.name(), metric.info().unit()?))).collect();
    assert_eq!(units, [("wait_seconds", Unit::Seconds)]);
}

#[test]
fn an_absolute_value_never_lowers_a_counter() {
    let (system, _) = recorded(Recorder::new(), || {
        counter!("calls").absolute(10);
        counter!("calls").increment(1);
        counter!("calls").absolute(5);
    });
    assert_counter("calls", 11, system.snapshot());
}

#[test]
fn bounds_can_be_set_for_all_and_for_one_name() {
    let (system, _) =
        recorded(Recorder::new().with_bounds([1.0]).with_bounds_for("size", [100.0, 10.0]), || {
            histogram!("wait").record(2.0);
            histogram!("size").record_many(50.0, 3);
        });
    let [wait, size] = ["wait", "size"].map(|name| get_histogram(name, system.snapshot()));
    assert_eq!(wait.buckets().collect::<Vec<_>>(), [(1.0, 0), (f64::INFINITY, 1)]);
    assert_eq!(size.buckets().collect::<Vec<_>>(), [(10.0, 0), (100.0, 3), (f64::INFINITY, 3)]);
    assert_eq!(size.sum(), 150.0);
}

#[test]
fn a_sample_goes_into_its_bucket_when_it_is_recorded() {
    let record = || histogram!("wait", "queue" => "a").record(0.1);
    let (system, recorder) = recorded(Recorder::new(), record);
    let allocations = measure(|| {
        for _ in 0..10_000 {
            with_local_recorder(&*recorder, record);
        }
    });
    assert_eq!((allocations.count_total, get_histogram("wait", system.snapshot()).count()), (0, 10_001));
}

#[test]
fn past_the_cap_totals_stay_exact_and_memory_stays_flat() {
    let calls = |users: std::ops::Range<u32>| {
        for user in users {
            counter!("calls", "user" => user.to_string()).increment(1);
            counter!("repeats", "user" => user.to_string(), "user" => "last").increment(1);
        }
    };
    let (system, recorder) = recorded(Recorder::new().with_cap(2), || calls(0..3));
    assert_eq!(measure(|| with_local_recorder(&*recorder, || calls(1..5000))).bytes_current, 0);
    with_local_recorder(&*recorder, || counter!("long", "user" => "x".repeat(2045)).increment(1));
    let snapshot = system.snapshot();
    for (name, user, total) in [
        ("calls", "0", 1),
        ("calls", "1", 2),
        ("calls", OVERFLOW, 4999),
        ("repeats", "last", 5002),
        ("long", OVERFLOW, 1),
    ] {
        assert_eq!(get_counter(name, with_tag("user", user, &snapshot)), total, "{name} of {user}");
    }
}

#[test]
fn names_and_all_series_together_are_capped() {
    let (system, _) = recorded(Recorder::new(), || {
        for number in 0..60_000 {
            counter!(format!("calls{}", number % 10), "user" => number.to_string()).increment(1);
        }
        for name in
            [String::new(), "x".repeat(2049)].into_iter().chain((0..10_005).map(|it| format!("g{it}")))
        {
            gauge!(name).set(1.0);
        }
    });
    let snapshot = system.snapshot();
    assert_counter("calls9", 1000, with_tag("user", OVERFLOW, &snapshot));
    assert_eq!(snapshot.records()[0].metrics().len(), 10_000);
    assert!(snapshot.records()[0].metric("g9999").is_some());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_text_leaves_the_scrape_sound(name in awkward_name(), label in awkward_name(), value in awkward_name()) {
        let (system, _) = recorded(Recorder::new(), || {
            describe_gauge!(format!("{name}x"), value.clone());
            gauge!(format!("{name}x"), label.clone() => value.clone()).set(1.0);
        });
        let samples = support::prometheus::parse(&scrape(&system));
        prop_assert!(samples.len() == 1 && samples[0].labels.values().any(|own| *own == value));
    }
}
