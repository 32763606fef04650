//! Large batches: how they are split, and what they hold in memory.

use std::io;
use std::sync::mpsc::{self, Sender};

use allocation_counter::{AllocationInfo, measure};
use metrics2::http::{Handler, Request};
use metrics2::sink::{BatchInfo, OtlpSink};
use metrics2::testing::get_counter;
use metrics2::{MetricsRecord, MetricsSink, MetricsSystem};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use queue_metrics::{Containers, QueueTree, Resource};
use support::collector::{Collector, Received, answer};

use crate::{metrics, number_points, pairs, publish, sink_to, start, system_of};

fn split_for(collector: &Collector) -> MetricsSystem {
    let system = system_of(|into| {
        for user in 0..100 {
            into.add_record("Rpc").tag("User", user).counter("Calls", 1_u64).gauge("Open", 1);
        }
    });
    start(&system, sink_to(collector).gzip(false).max_request_bytes(2048).build().unwrap());
    system
}

fn series(requests: &[Received]) -> Vec<String> {
    let metrics = metrics(requests);
    let points =
        metrics.iter().flat_map(|metric| number_points(metric).iter().map(move |point| (metric, point)));
    points.map(|(metric, point)| format!("{} {}", metric.name, pairs(&point.attributes)[0])).collect()
}

fn every_series() -> Vec<String> {
    ["rpc_calls", "rpc_open"]
        .iter()
        .flat_map(|name| (0..100).map(move |user| format!("{name} user={user}")))
        .collect()
}

#[test]
fn a_batch_is_split_by_size_inside_a_family_too_and_only_the_part_that_failed_is_retried() {
    let collector = Collector::playing([answer("200 OK", b""), answer("503 A", b"")]);
    let mut requests = publish(&split_for(&collector), &collector);
    assert!((6..10).contains(&requests.len()) && requests.iter().all(|request| request.body.len() <= 2048));
    assert_eq!(requests.remove(1).body, requests[1].body);
    assert_eq!(series(&requests), every_series());
}

#[test]
fn a_refused_part_holds_up_no_other_and_counts_as_a_loss() {
    let collector = Collector::playing([answer("400 A", b""), answer("503 A", b"")]);
    let system = split_for(&collector);
    let mut requests = publish(&system, &collector);
    requests.remove(1);
    assert_eq!((series(&requests), get_counter("Sink_otlpDropped", system.snapshot())), (every_series(), 1));
}

#[test]
fn the_batch_after_a_lost_one_is_sent_from_its_start() {
    let collector =
        Collector::playing(["200 OK", "503 A", "503 A", "503 A"].map(|status| answer(status, b"")));
    let system = split_for(&collector);
    assert_eq!(publish(&system, &collector).len(), 4);
    assert_eq!(series(&publish(&system, &collector)), every_series());
}

#[test]
fn a_point_larger_than_a_request_goes_alone() {
    let (collector, system) = (
        Collector::playing([]),
        system_of(|into| {
            for user in ["a".to_owned(), "b".repeat(2000), "c".to_owned()] {
                into.add_record("Rpc").tag("User", user).gauge("Open", 1);
            }
        }),
    );
    start(&system, sink_to(&collector).max_request_bytes(1024).build().unwrap());
    let requests = publish(&system, &collector);
    assert_eq!((requests.len(), series(&requests).len()), (3, 3));
}

/// Reports the most memory that each batch held at once.
struct Measured {
    sink: OtlpSink,
    memory: AllocationInfo,
    peaks: Sender<u64>,
}

impl Measured {
    fn count(&mut self, call: impl FnOnce(&mut OtlpSink) -> io::Result<()>) -> io::Result<()> {
        let more = measure(|| call(&mut self.sink).unwrap());
        let peak = more.bytes_max.saturating_add_signed(self.memory.bytes_current);
        self.memory.bytes_max = self.memory.bytes_max.max(peak);
        self.memory.bytes_current += more.bytes_current;
        Ok(())
    }
}

impl MetricsSink for Measured {
    fn begin(&mut self, batch: &BatchInfo) -> io::Result<()> {
        self.count(|sink| sink.begin(batch))
    }

    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.count(|sink| sink.put_metrics(record))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.count(OtlpSink::flush)?;
        self.peaks.send(self.memory.bytes_max).map_err(io::Error::other)
    }
}

#[test]
fn a_large_tree_with_system_tags_takes_a_few_bytes_a_series_in_otlp_and_in_open_metrics() {
    let (collector, system) = (Collector::playing([]), MetricsSystem::new("ResourceManager"));
    system.set_tag("Cluster", "east");
    let tree = QueueTree::builder().user_metrics(true).register(&system).unwrap();
    for user in 0..1000 {
        let queue = tree.queue(&format!("root.d{}.q{}", user % 4, user % 40)).unwrap();
        queue.allocate_resources(&format!("user{user}"), &Containers::each(1, Resource::new(1024, 1)));
    }

    let (request, mut series) =
        (Request::get("/metrics").header("Accept", "application/openmetrics-text"), 0);
    let scrape = measure(|| {
        let response = Handler::new(&system).stream(&request.body(()).unwrap());
        assert!(response.headers()["content-type"].to_str().unwrap().contains("openmetrics"));
        for piece in response.into_body() {
            series += std::str::from_utf8(&piece.unwrap())
                .unwrap()
                .lines()
                .filter(|it| !it.starts_with('#'))
                .count();
        }
    });
    assert!(series > 100_000 && scrape.bytes_max <= 32 * series as u64, "{scrape:?} for {series} series");

    let (sender, peaks) = mpsc::channel();
    let sink = sink_to(&collector).gzip(false).max_request_bytes(64 << 10).build().unwrap();
    start(&system, Measured { sink, memory: AllocationInfo::default(), peaks: sender });
    let requests = publish(&system, &collector);
    let points = requests.chunks(1).flat_map(metrics).map(|metric| match &metric.data {
        // The sum and the count of a stat.
        Some(Data::Histogram(histogram)) => 2 * histogram.data_points.len(),
        _ => number_points(&metric).len(),
    });
    let peak = peaks.try_recv().unwrap();
    assert_eq!(points.sum::<usize>(), series);
    assert!(peak <= 32 * series as u64, "{peak} bytes for {series} series");
}
