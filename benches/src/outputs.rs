//! The time and memory that each output takes for a large tree with a system tag.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use metrics2::config::MetricsConfig;
use metrics2::http::{Handler, Request};
use metrics2::sink::{BatchInfo, OtlpSink, SinkOptions};
use metrics2::{MetricsRecord, MetricsSink, MetricsSystem};
use queue_metrics::{Containers, QueueTree, Resource};
use support::collector::Collector;

use crate::race::at_most;

const LEAVES: usize = 400;
const USERS: usize = 2000;

#[derive(Default)]
struct Cost {
    time: Duration,
    peak_bytes: u64,
    kept_bytes: i64,
}

fn cost_of(work: impl FnOnce()) -> Cost {
    let started = Instant::now();
    let memory = allocation_counter::measure(work);
    Cost { time: started.elapsed(), peak_bytes: memory.bytes_max, kept_bytes: memory.bytes_current }
}

/// Memory is counted by thread, so it must be counted on the sink's.
struct Measured {
    sink: OtlpSink,
    started: Instant,
    cost: Cost,
    costs: Sender<Cost>,
}

impl Measured {
    fn count(&mut self, call: impl FnOnce(&mut OtlpSink) -> io::Result<()>) -> io::Result<()> {
        let more = cost_of(|| call(&mut self.sink).expect("the mock takes all"));
        let peak = more.peak_bytes.saturating_add_signed(self.cost.kept_bytes);
        self.cost.peak_bytes = self.cost.peak_bytes.max(peak);
        self.cost.kept_bytes += more.kept_bytes;
        Ok(())
    }
}

impl MetricsSink for Measured {
    fn begin(&mut self, batch: &BatchInfo) -> io::Result<()> {
        self.started = Instant::now();
        self.count(|sink| sink.begin(batch))
    }

    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.count(|sink| sink.put_metrics(record))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.count(OtlpSink::flush)?;
        let cost = Cost { time: self.started.elapsed(), ..std::mem::take(&mut self.cost) };
        self.costs.send(cost).map_err(io::Error::other)
    }
}

pub(crate) fn run() {
    let system = MetricsSystem::new("ResourceManager");
    system.set_tag("Cluster", "east");
    let tree = QueueTree::builder().user_metrics(true).register(&system).expect("a new system");
    let held = Containers::each(1, Resource::new(2048, 1).with("yarn.io/gpu", 1)).leave_pending();
    for (user, turn) in (0..USERS).flat_map(|user| (0..3).map(move |turn| (user, turn))) {
        let leaf = (user * 7 + turn * 6) % LEAVES;
        let queue = tree
            .queue(&format!("root.d{}.t{}.q{}", leaf / 100, leaf / 10 % 10, leaf % 10))
            .expect("a legal path");
        for partition in ["", "gpu"] {
            queue.partition(partition).allocate_resources(&format!("user{user}"), &held);
        }
    }

    let scrape = |accept: &str| {
        let request = Request::get("/metrics").header("Accept", accept).body(()).expect("a legal request");
        let response = Handler::new(&system).stream(&request);
        assert!(response.headers()["content-type"].as_bytes().starts_with(accept.as_bytes()));
        response.into_body().map(|piece| piece.expect("no other reader"))
    };
    let samples_in = |piece: Vec<u8>| {
        String::from_utf8_lossy(&piece).lines().filter(|line| !line.starts_with('#')).count()
    };
    let series = scrape("text/plain").map(samples_in).sum::<usize>() as f64;
    println!("\noutputs: {LEAVES} leaves, {USERS} users, {series} series");
    let report = |output: &str, cost: &Cost| {
        let what = format!("{output} in {} ms, peak bytes a series", cost.time.as_millis());
        at_most(&what, cost.peak_bytes as f64 / series, 32.0);
    };
    for accept in ["text/plain", "application/openmetrics-text"] {
        report(accept, &cost_of(|| _ = scrape(accept).count()));
    }

    let (collector, (sender, costs)) = (Collector::playing([]), mpsc::channel());
    let sink = OtlpSink::builder().endpoint(collector.url()).build().expect("a legal URL");
    let sink = Measured { sink, started: Instant::now(), cost: Cost::default(), costs: sender };
    system.add_sink("otlp", sink, SinkOptions::new().with_period(Duration::MAX)).expect("a new name");
    assert!(system.start(&MetricsConfig::new()).expect("a thread").is_empty());
    system.publish_now();
    let cost = costs.recv().expect("the sink reports");
    report("OTLP", &cost);
    let requests = collector.received();
    let megabytes = requests.iter().map(|request| request.body.len()).sum::<usize>() as f64 / 1e6;
    let kept = cost.kept_bytes as f64 / series;
    println!(
        "  {} requests with {megabytes:.1} MB; {kept:.1} bytes a series stay for start times",
        requests.len()
    );
}
