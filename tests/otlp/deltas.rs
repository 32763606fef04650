//! Points that hold rises.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::{SinkOptions, Temporality};
use metrics2::*;
use opentelemetry_proto::tonic::metrics::v1::AggregationTemporality::Delta;
use opentelemetry_proto::tonic::metrics::v1::Metric;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::{AsDouble, AsInt};
use support::PATIENCE;
use support::collector::{Collector, answer};

use crate::{metrics, number_points, publish, sink_to, start, system_of};

fn values(metrics: &[Metric]) -> Vec<f64> {
    let points = metrics.iter().flat_map(number_points);
    points
        .map(|point| match point.value.unwrap() {
            AsInt(whole) => whole as f64,
            AsDouble(fraction) => fraction,
        })
        .collect()
}

#[test]
fn each_point_holds_the_rise_since_the_last_and_starts_at_its_time() {
    #[derive(Default, Metrics)]
    struct Disk {
        #[metric]
        reads: MutableCounterLong,
        #[metric]
        seconds: MutableCounterDouble,
        #[metric]
        level: MutableGaugeLong,
        #[metric(buckets = [10])]
        size: MutableHistogram,
    }
    let (clock, collector) = (ManualClock::new(), Collector::playing([]));
    let system = MetricsSystem::with_clock("Service", clock.clone());
    let disk = system.register("Disk", Disk::default()).unwrap();
    start(&system, sink_to(&collector).temporality(Temporality::Delta).build().unwrap());
    for (second, rise, buckets) in [(1, 7, [1, 0]), (2, 30, [0, 1]), (3, 0, [1, 0])] {
        disk.reads.incr_by(rise);
        disk.seconds.incr_by(0.5);
        disk.level.incr();
        disk.size.add(rise);
        clock.advance(Duration::from_secs(1));
        let metrics = metrics(&publish(&system, &collector));
        assert_eq!(values(&metrics[..3]), [rise as f64, 0.5, second as f64]);
        let (Some(Data::Sum(sum)), Some(Data::Histogram(histogram))) = (&metrics[0].data, &metrics[3].data)
        else {
            panic!("{metrics:?}")
        };
        assert_eq!([sum.aggregation_temporality(), histogram.aggregation_temporality()], [Delta; 2]);
        let point = &histogram.data_points[0];
        assert_eq!((point.count, point.sum, &*point.bucket_counts), (1, Some(rise as f64), &buckets[..]));
        let starts = [sum.data_points[0].start_time_unix_nano, point.start_time_unix_nano];
        assert_eq!(starts, [(second - 1) * 1_000_000_000; 2]);
    }
}

#[test]
fn the_rises_of_a_refused_request_come_with_the_next_batch_and_no_other_comes_twice() {
    let collector = Collector::playing([answer("200 OK", b""), answer("500 Error", b"")]);
    let total = Arc::new(AtomicU64::new(3));
    let own = Arc::clone(&total);
    let system = system_of(move |into| {
        for user in 0..100 {
            into.add_record("Rpc").tag("User", user).counter("Calls", &*own).counter("Bytes", &*own);
        }
    });
    start(
        &system,
        sink_to(&collector).temporality(Temporality::Delta).max_request_bytes(1024).build().unwrap(),
    );
    system.publish_now();
    assert!(!system.flush(PATIENCE));
    let mut taken = collector.received();
    taken.remove(1);
    total.store(5, Relaxed);
    taken.extend(publish(&system, &collector));
    assert_eq!(values(&metrics(&taken)).iter().sum::<f64>(), 200.0 * 5.0);
}

#[test]
fn a_baseline_a_failed_source_and_a_reset_count_nothing_twice() {
    let (collector, mut config) = (Collector::playing([]), MetricsConfig::new());
    let state = Arc::new((AtomicU64::new(0), AtomicBool::new(false)));
    let own = Arc::clone(&state);
    let system = system_of(move |into| {
        assert!(!own.1.load(Relaxed), "a bug in the source");
        into.add_record("Rpc").counter("Calls", &own.0);
    });
    config.set("service.sink.otlp.first_batch_is_baseline", ["true"]);
    config.set("service.sink.otlp.metric.filter.include", ["Calls"]);
    let sink = sink_to(&collector).temporality(Temporality::Delta).build().unwrap();
    system.add_sink("otlp", sink, SinkOptions::new().with_period(Duration::MAX)).unwrap();
    assert!(system.start(&config).unwrap().is_empty());
    for (total, fails, expected) in [
        (100, false, &[0.0][..]),
        (103, false, &[3.0]),
        (0, true, &[]),
        (110, false, &[7.0]),
        (2, false, &[2.0]),
    ] {
        state.0.store(total, Relaxed);
        state.1.store(fails, Relaxed);
        assert_eq!(values(&metrics(&publish(&system, &collector))), expected);
    }
}

#[test]
fn with_a_memory_the_next_process_goes_on_with_rises_and_start_times() {
    for temporality in ["delta", "cumulative"] {
        let (collector, memory) = (Collector::playing([]), support::sinks::Memory::default());
        let mut config = MetricsConfig::new();
        for (key, value) in [
            ("class", "OtlpSink"),
            ("endpoint", &collector.url()),
            ("temporality", temporality),
            ("period", "3600"),
            ("source.filter.include", "Source"),
            ("first_batch_is_baseline", "true"),
        ] {
            config.set(&format!("service.sink.otlp.{key}"), [value]);
        }
        // The points of a process's one batch: the start, time and value of each total.
        let process = |total: u64| {
            let system = system_of(move |into| {
                let sizes = Histogram::from_bucket_counts([0.5], [total, 0], 0.25 * total as f64).unwrap();
                into.add_record("A")
                    .context("rpc")
                    .counter("Calls", total)
                    .counter("Seconds", total as f64 / 2.0);
                into.add_record("B").context("rpc").value("Size", MetricValue::Histogram(sizes.into()));
                into.add_record("C").context("process").counter("Own", total);
            });
            let memory = memory.clone();
            system.set_sink_memory(move |_| Box::new(memory.clone()));
            assert!(system.start(&config).unwrap().is_empty());
            let sent = metrics(&publish(&system, &collector));
            let point = |name: &str| {
                let metric = sent.iter().find(|metric| metric.name.starts_with(name)).unwrap();
                match &metric.data {
                    Some(Data::Histogram(it)) => {
                        let point = &it.data_points[0];
                        (point.start_time_unix_nano, point.time_unix_nano, point.count as f64)
                    }
                    _ => {
                        let point = &number_points(metric)[0];
                        (
                            point.start_time_unix_nano,
                            point.time_unix_nano,
                            values(std::slice::from_ref(metric))[0],
                        )
                    }
                }
            };
            let points = ["a_calls", "a_seconds", "b_size", "c_own"].map(point);
            assert!(system.stop(PATIENCE));
            (points, number_points(&metrics(&collector.received())[0])[0].time_unix_nano)
        };
        let ((first, last_time), (second, _)) = (process(100), process(106));
        let expected = match temporality {
            "delta" => [6.0, 3.0, 6.0].map(|rise| (last_time, rise)),
            _ => [106.0, 53.0, 106.0].map(|total| (first[0].0, total)),
        };
        assert_eq!(second.map(|(start, _, value)| (start, value))[..3], expected, "{temporality}");
        assert!(second[3].0 > last_time && second[3].2 == 106.0, "{temporality}: {:?}", second[3]);
    }
}
