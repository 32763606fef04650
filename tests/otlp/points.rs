//! What a request says.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::{
    Clock, Histogram, ManualClock, MetricValue, MetricsCollector, MetricsInfo, MetricsSystem, Unit,
};
use opentelemetry_proto::tonic::metrics::v1::AggregationTemporality::Cumulative;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::{AsDouble, AsInt};
use parking_lot::Mutex;
use support::PATIENCE;
use support::collector::Collector;

use crate::{Source, decoded, metrics, number_points, pairs, publish, sink_to, start, system_of};

#[test]
fn names_are_those_of_the_scrape_without_total_and_counts_have_no_unit() {
    let (collector, system) = (
        Collector::playing([]),
        system_of(|into| {
            into.add_record("Disk")
                .tag("Mount", "a\"\n")
                .tag("Label", "")
                .counter(MetricsInfo::new("Read", "Bytes read").with_unit(Unit::Bytes), 7_u64)
                .counter("Errors", 0_u64)
                .counter("Huge", u64::MAX)
                .counter("Seconds", 0.5)
                .gauge("FreeMB", -3)
                .gauge("Load", 0.1_f32)
                .counter("JobsTotal", 2_u64)
                .gauge("Jobs", 1);
        }),
    );
    system.set_tag("Cluster", "east");
    start(&system, sink_to(&collector).build().unwrap());
    let requests = publish(&system, &collector);
    assert!(requests[0].head.starts_with("POST /v1/metrics HTTP/1.1\r\n"));
    assert!(requests[0].head.contains("content-type: application/x-protobuf\r\n"));
    assert!(requests[0].head.contains("content-encoding: gzip\r\n"));

    let metrics = metrics(&requests);
    let found = metrics.iter().map(|metric| {
        let is_total = matches!(&metric.data, Some(Data::Sum(it)) if it.is_monotonic && it.aggregation_temporality() == Cumulative);
        (&*metric.name, &*metric.unit, is_total, number_points(metric)[0].value.unwrap())
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            ("disk_read", "By", true, AsInt(7)),
            ("disk_errors", "", true, AsInt(0)),
            ("disk_huge", "", true, AsDouble(u64::MAX as f64)),
            ("disk_seconds", "", true, AsDouble(0.5)),
            ("disk_free_mb", "", false, AsInt(-3)),
            ("disk_load", "", false, AsDouble(0.1)),
            ("disk_jobs_total", "", true, AsInt(2)),
            ("disk_jobs", "", false, AsInt(1)),
        ]
    );
    assert_eq!(metrics[0].description, "Bytes read");
    assert_eq!(
        pairs(&number_points(&metrics[0])[0].attributes),
        ["mount=a\"\n", "label=", "cluster=east", "hostname=h"]
    );
}

#[test]
fn a_histogram_counts_each_bucket_alone_and_has_no_sum_if_samples_can_be_negative() {
    let (collector, system) = (
        Collector::playing([]),
        system_of(|into| {
            for (name, first) in [("Wait", 1.0), ("Drift", -1.0)] {
                let histogram = Histogram::from_bucket_counts([first, 10.0], [2, 0, 1], 31.5).unwrap();
                into.add_record("Disk").value(name, MetricValue::Histogram(Arc::new(histogram)));
            }
        }),
    );
    start(&system, sink_to(&collector).gzip(false).build().unwrap());
    let metrics = metrics(&publish(&system, &collector));
    assert_eq!(metrics.len(), 2);
    for (metric, (first, sum)) in metrics.iter().zip([(1.0, Some(31.5)), (-1.0, None)]) {
        let Some(Data::Histogram(histogram)) = &metric.data else { panic!("{metric:?}") };
        let point = &histogram.data_points[0];
        assert_eq!((&*point.explicit_bounds, &*point.bucket_counts), (&[first, 10.0][..], &[2, 0, 1][..]));
        assert_eq!((point.count, point.sum, histogram.aggregation_temporality()), (3, sum, Cumulative));
        assert!((1..=point.time_unix_nano).contains(&point.start_time_unix_nano));
    }
}

#[test]
fn a_start_time_is_steady_while_its_series_lives_and_new_after_a_reset() {
    let (clock, collector) = (ManualClock::new(), Collector::playing([]));
    clock.advance(Duration::from_secs(1000));
    let made = clock.now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    let (system, totals) = (
        MetricsSystem::with_clock("Service", clock.clone()),
        Arc::new(Mutex::new(Vec::<(&str, u64)>::new())),
    );
    let shown = Arc::clone(&totals);
    let source = Source(move |into: &mut MetricsCollector| {
        for &(user, total) in shown.lock().iter() {
            into.add_record("Rpc").tag("User", user).counter("Calls", total);
        }
    });
    system.register("Rpc", source).unwrap();
    start(&system, sink_to(&collector).build().unwrap());

    // Each batch's totals, and their starts in milliseconds after the system was made.
    for (number, (batch, starts)) in (1..).zip([
        (vec![("ann", 0), ("bob", 5)], vec![0, 0]),
        (vec![("cy", 1), ("bob", 5), ("ann", 3)], vec![10_001, 0, 0]),
        (vec![("ann", 2), ("cy", 1)], vec![20_001, 10_001]),
        (vec![("ann", 4), ("bob", 9), ("cy", 1)], vec![20_001, 30_001, 10_001]),
    ]) {
        *totals.lock() = batch;
        clock.advance(Duration::from_secs(10));
        let metrics = metrics(&publish(&system, &collector));
        let millis = |nanos: u64| (nanos - made) / 1_000_000;
        let points = number_points(&metrics[0]);
        assert_eq!(points.iter().map(|point| millis(point.start_time_unix_nano)).collect::<Vec<_>>(), starts);
        assert!(points.iter().all(|point| millis(point.time_unix_nano) == number * 10_000));
    }
}

#[test]
fn a_baseline_starts_at_its_own_time() {
    let (collector, mut config) = (Collector::playing([]), MetricsConfig::new());
    let system = system_of(|into| _ = into.add_record("Rpc").counter("Calls", 1000_u64));
    for (option, value) in [
        ("class", "OtlpSink"),
        ("endpoint", &collector.url()),
        ("period", "3600"),
        ("metric.filter.include", "Calls"),
        ("first_batch_is_baseline", "true"),
    ] {
        config.set(&format!("service.sink.otlp.{option}"), [value]);
    }
    assert!(system.start(&config).unwrap().is_empty());
    let [first, second] =
        [(); 2].map(|()| number_points(&metrics(&publish(&system, &collector))[0])[0].clone());
    assert_eq!([first.start_time_unix_nano, second.start_time_unix_nano], [first.time_unix_nano; 2]);
}

#[test]
fn a_sink_added_in_code_takes_its_baseline_from_the_configuration() {
    let (collector, mut config) = (Collector::playing([]), MetricsConfig::new());
    let system = system_of(|into| _ = into.add_record("Rpc").counter("Calls", 1000_u64));
    config.set("service.sink.otlp.first_batch_is_baseline", ["true"]);
    config.set("service.sink.otlp.metric.filter.include", ["Calls"]);
    let options = SinkOptions::new().with_period(Duration::MAX);
    system.add_sink("otlp", sink_to(&collector).build().unwrap(), options).unwrap();
    assert!(system.start(&config).unwrap().is_empty());
    let point = number_points(&metrics(&publish(&system, &collector))[0])[0].clone();
    assert_eq!(point.start_time_unix_nano, point.time_unix_nano);
}

#[test]
fn replicas_have_distinct_instance_ids_that_last() {
    let [first, second] = [(); 2].map(|()| {
        let collector = Collector::playing([]);
        let system = system_of(|into| _ = into.add_record("Disk").gauge("Free", 1));
        start(&system, sink_to(&collector).resource_attribute("zone", "a").build().unwrap());
        let [before, after] =
            [(); 2].map(|()| pairs(&decoded(&publish(&system, &collector)[0]).resource.unwrap().attributes));
        assert_eq!(before, after);
        after
    });
    assert!(first[0].starts_with("service.instance.id=") && first[0] != second[0], "{first:?} {second:?}");
    assert_eq!(first[1..], ["zone=a", "service.name=Service"]);
}

#[test]
fn no_empty_request_is_sent() {
    let (collector, system) = (Collector::playing([]), system_of(|into| _ = into.add_record("Empty")));
    start(&system, sink_to(&collector).build().unwrap());
    assert_eq!(publish(&system, &collector).len(), 0);
}

#[test]
fn the_class_name_starts_it_with_its_options_and_filters() {
    let (collector, mut config) = (Collector::playing([]), MetricsConfig::new());
    let system = system_of(|into| _ = into.add_record("Disk").gauge("Free", 1).gauge("Used", 2));
    for (option, value) in [
        ("class", "OtlpSink"),
        ("endpoint", &format!("{}/own/path", collector.url())),
        ("headers", "X-Tenant=a%20b"),
        ("service.name", "billing"),
        ("metric.filter.include", "Used"),
    ] {
        config.set(&format!("service.sink.push.{option}"), [value]);
    }
    assert!(system.start(&config).unwrap().is_empty() && system.stop(PATIENCE));
    let requests = collector.received();
    assert!(
        requests[0].head.starts_with("POST /own/path ") && requests[0].head.contains("x-tenant: a b\r\n")
    );
    assert!(
        pairs(&decoded(&requests[0]).resource.unwrap().attributes)
            .contains(&"service.name=billing".to_owned())
    );
    assert_eq!(metrics(&requests).iter().map(|metric| &metric.name).collect::<Vec<_>>(), ["disk_used"]);
}
