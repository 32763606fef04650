//! Collects 10,000 sources of 40 metrics, and encodes them as Prometheus text with three labels.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use measured::metric::MetricFamilyEncoding;
use measured::metric::name::MetricName;
use metrics2::{Metrics, MetricsSystem, MutableCounterLong, MutableGaugeLong};
use prometheus_client::metrics::family::Family;

use crate::hadoop::Hadoop;
use crate::race::{Contestant, Race, at_least};

const SOURCES: usize = 10_000;
const HOST: &str = "node1";

macro_rules! source {
    ($($counter:ident)*; $($gauge:ident)*) => {
        #[derive(Default, Metrics)]
        #[metrics(name = "BenchMetrics", context = "bench")]
        struct Source {
            #[metric(tag)]
            queue: String,
            $(#[metric] $counter: MutableCounterLong,)*
            $(#[metric] $gauge: MutableGaugeLong,)*
        }
    };
}

source! {
    count0 count1 count2 count3 count4 count5 count6 count7 count8 count9
    events0 events1 events2 events3 events4 events5 events6 events7 events8 events9;
    used0 used1 used2 used3 used4 used5 used6 used7 used8 used9
    level0 level1 level2 level3 level4 level5 level6 level7 level8 level9
}

#[derive(Clone, Copy, measured::LabelGroup)]
#[label(set = KnownSet)]
struct Known<'a> {
    #[label(fixed_with = lasso::RodeoReader)]
    queue: &'a str,
    #[label(fixed_with = lasso::RodeoReader)]
    context: &'a str,
    #[label(fixed_with = lasso::RodeoReader)]
    hostname: &'a str,
}

/// The peers' names for the 20 counters or the 20 gauges.
fn names(stems: [&str; 2]) -> impl Iterator<Item = (usize, &'static str)> {
    (0..20).map(move |index| (index, &*format!("bench_metrics_{}{}", stems[index / 10], index % 10).leak()))
}

const COUNTERS: [&str; 2] = ["count", "events"];
const GAUGES: [&str; 2] = ["used", "level"];

/// As in Hadoop's benchmark, only the first counter and the first gauge are not 0.
fn value(metric: usize, source: usize) -> u64 {
    if metric == 0 { source as u64 } else { 0 }
}

/// A contestant that keeps its buffer from scrape to scrape. It has `sources` times 40 lines in the end.
fn scraper<'a, T: AsRef<[u8]> + Default + Send + 'a>(
    name: &'static str,
    sources: usize,
    scrape: impl Fn(&mut T) + Sync + 'a,
) -> Contestant<'a> {
    let state = std::sync::Arc::new((Mutex::new(T::default()), AtomicU64::new(0)));
    let own = std::sync::Arc::clone(&state);
    let call = move |_: usize, _: u64| {
        scrape(&mut own.0.lock().expect("no scrape panics"));
        own.1.fetch_add(1, Relaxed);
    };
    Contestant::new(name, call, move || {
        let (text, scrapes) = (state.0.lock().expect("no scrape panics"), state.1.load(Relaxed));
        let samples =
            text.as_ref().split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"bench_")).count();
        assert!(scrapes == 0 || samples == sources * 40, "{name} wrote {samples} samples");
        scrapes
    })
}

pub(crate) fn ours(name: &'static str, sources: usize) -> Contestant<'static> {
    let system = MetricsSystem::new("Bench");
    system.set_hostname(HOST);
    for number in 0..sources {
        let queue = format!("root.q{number}");
        let source =
            system.register(queue.clone(), Source { queue, ..Source::default() }).expect("a new name");
        source.count0.incr_by(value(0, number));
        source.used0.set(value(0, number).cast_signed());
    }
    scraper(name, sources, move |text: &mut String| {
        text.clear();
        metrics2::prometheus::Encoder::new().encode(system.snapshot(), text);
    })
}

fn prometheus_client(queues: &[&'static str]) -> Contestant<'static> {
    use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
    type Labels = [(&'static str, &'static str); 3];
    let mut registry = prometheus_client::registry::Registry::default();
    for ((metric, counter), (_, gauge)) in names(COUNTERS).zip(names(GAUGES)) {
        let (counters, gauges): (Family<Labels, Counter>, Family<Labels, Gauge>) = Default::default();
        for (source, &queue) in queues.iter().enumerate() {
            let labels = [("queue", queue), ("context", "bench"), ("hostname", HOST)];
            counters.get_or_create(&labels).inc_by(value(metric, source));
            gauges.get_or_create(&labels).set(value(metric, source).cast_signed());
        }
        registry.register(counter, counter, counters);
        registry.register(gauge, gauge, gauges);
    }
    scraper("prometheus-client", SOURCES, move |text: &mut String| {
        text.clear();
        prometheus_client::encoding::text::encode(text, &registry).expect("a string takes any text");
    })
}

fn prometheus(queues: &[&'static str]) -> prometheus::Result<Contestant<'static>> {
    let (registry, labels) = (prometheus::Registry::new(), ["queue", "context", "hostname"]);
    for ((metric, counter), (_, gauge)) in names(COUNTERS).zip(names(GAUGES)) {
        let counters =
            prometheus::register_int_counter_vec_with_registry!(counter, counter, &labels, registry)?;
        let gauges = prometheus::register_int_gauge_vec_with_registry!(gauge, gauge, &labels, registry)?;
        for (source, &queue) in queues.iter().enumerate() {
            counters.with_label_values(&[queue, "bench", HOST]).inc_by(value(metric, source));
            gauges.with_label_values(&[queue, "bench", HOST]).set(value(metric, source).cast_signed());
        }
    }
    Ok(scraper("prometheus", SOURCES, move |text: &mut String| {
        text.clear();
        prometheus::TextEncoder::new()
            .encode_utf8(&registry.gather(), text)
            .expect("a string takes any text");
    }))
}

fn metrics(queues: &[&'static str]) -> Contestant<'static> {
    let recorder = crate::updates::recorder();
    for ((metric, counter), (_, gauge)) in names(COUNTERS).zip(names(GAUGES)) {
        for (source, &queue) in queues.iter().enumerate() {
            let labels = [("queue", queue), ("context", "bench"), ("hostname", HOST)];
            metrics::with_local_recorder(&recorder, || {
                metrics::counter!(counter, &labels).increment(value(metric, source));
                metrics::gauge!(gauge, &labels).set(value(metric, source) as f64);
            });
        }
    }
    scraper("metrics", SOURCES, move |text: &mut String| *text = recorder.handle().render())
}

fn measured(queues: &[&'static str]) -> Contestant<'static> {
    let known = |values: &[&str]| lasso::Rodeo::from_iter(values).into_reader();
    let set = || KnownSet { queue: known(queues), context: known(&["bench"]), hostname: known(&[HOST]) };
    let mut families = Vec::new();
    for ((metric, counter), (_, gauge)) in names(COUNTERS).zip(names(GAUGES)) {
        let (counters, gauges) = (
            measured::CounterVec::dense_with_label_set(set()),
            measured::GaugeVec::dense_with_label_set(set()),
        );
        for (source, &queue) in queues.iter().enumerate() {
            let labels = Known { queue, context: "bench", hostname: HOST };
            counters.inc_by(labels, value(metric, source));
            gauges.set(labels, value(metric, source).cast_signed());
        }
        families.push((MetricName::from_str(counter), counters, MetricName::from_str(gauge), gauges));
    }
    scraper("measured", SOURCES, move |text: &mut Vec<u8>| {
        text.clear();
        let mut encoder = measured::text::TextEncoder::new(text);
        for (counter, counters, gauge, gauges) in &families {
            let written = counters
                .collect_family_into(counter, &mut encoder)
                .and_then(|()| gauges.collect_family_into(gauge, &mut encoder));
            written.expect("memory takes any text");
        }
    })
}

pub(crate) fn run(hadoop: Option<&Hadoop>) {
    let queues: Vec<&str> = (0..SOURCES).map(|number| &*format!("root.q{number}").leak()).collect();
    let tikv = prometheus(&queues).expect("legal names");
    let contestants =
        [ours("ours", SOURCES), prometheus_client(&queues), tikv, metrics(&queues), measured(&queues)];
    let results =
        Race { threads: 1, calls: 1, rounds: 21 }.run("collect and encode 400,000 series", &contestants);
    at_least("lead over prometheus-client", results.lead("ours", "prometheus-client"), 3.0);
    at_least("lead over measured", results.lead("ours", "measured"), 1.0);
    if let Some(hadoop) = hadoop {
        at_least("lead over Hadoop", hadoop.scrape_nanos / results.nanos("ours"), 8.0);
    }
}
