//! One metric, through a held handle.

use std::hint::black_box;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle, PrometheusRecorder};
use metrics2::{MutableCounterLong, MutableGaugeLong, MutableHistogram, MutableStat};

use crate::hadoop::Hadoop;
use crate::race::{Contestant, Race, at_least, at_most};

const BOUNDS: [f64; 12] = [1.0, 5.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1000.0, 2500.0, 5000.0, 10000.0];

/// The sum of the series called `name`. The `metrics` crate shows its figures only as text.
pub(crate) fn rendered(handle: &PrometheusHandle, name: &str) -> u64 {
    let text = handle.render();
    let series =
        text.lines().filter(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '{'])));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum()
}

pub(crate) fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().set_buckets(&BOUNDS).expect("there are bounds").build_recorder()
}

pub(crate) fn counters() {
    for (threads, target) in [(1, 4.0), (2, 8.0)] {
        let (ours, measured) = (MutableCounterLong::new(), measured::Counter::new());
        let client: prometheus_client::metrics::counter::Counter = Default::default();
        let tikv = prometheus::IntCounter::new("calls", "calls").expect("a legal name");
        let recorder = recorder();
        let facade = metrics::with_local_recorder(&recorder, || metrics::counter!("calls"));
        let results = Race { threads, calls: 2_000_000, ..Race::QUICK }.run(
            "counter increment",
            &[
                Contestant::new("ours", |_, _| black_box(&ours).incr(), || ours.value()),
                Contestant::new("prometheus-client", |_, _| _ = black_box(&client).inc(), || client.get()),
                Contestant::new("prometheus", |_, _| black_box(&tikv).inc(), || tikv.get()),
                Contestant::new(
                    "metrics",
                    |_, _| black_box(&facade).increment(1),
                    || rendered(&recorder.handle(), "calls"),
                ),
                Contestant::new(
                    "measured",
                    |_, _| black_box(&measured).inc(),
                    || measured.get_metric().count.load(Relaxed),
                ),
            ],
        );
        at_least("lead over the fastest peer", results.lead_over_peers("ours"), target);
    }

    at_most("bytes of a counter that 64 threads have written in turn", bytes_after_a_write_each(64), 1023.0);

    // No counter can do less than a load and a store, so this is about the most that it can lead by on one thread.
    let (plain, atomic) = (AtomicU64::new(0), AtomicU64::new(0));
    let load_and_store = |number: &AtomicU64| number.store(number.load(Relaxed) + 1, Relaxed);
    let floor = Race { calls: 2_000_000, ..Race::QUICK }.run(
        "the machine's floor",
        &[
            Contestant::new(
                "a load and a store",
                |_, _| load_and_store(black_box(&plain)),
                || plain.load(Relaxed),
            ),
            Contestant::new(
                "an atomic add",
                |_, _| _ = black_box(&atomic).fetch_add(1, Relaxed),
                || atomic.load(Relaxed),
            ),
        ],
    );
    println!("  lead of the load and store: {:.2}", floor.lead("a load and a store", "an atomic add"));
}

/// Each thread writes once, while no other does, and lives until all have.
fn bytes_after_a_write_each(threads: usize) -> f64 {
    let (counter, all_alive) = (MutableCounterLong::new(), Barrier::new(threads));
    let bytes = Mutex::new(size_of_val(&counter) as f64);
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let mut bytes = bytes.lock().expect("no writer panics");
                *bytes += allocation_counter::measure(|| counter.incr()).bytes_current as f64;
                drop(bytes);
                all_alive.wait();
            });
        }
    });
    assert_eq!(counter.value(), threads as u64);
    bytes.into_inner().expect("no writer panics")
}

pub(crate) fn gauges() {
    let (ours, bare, measured) = (MutableGaugeLong::new(), AtomicI64::new(0), measured::Gauge::new());
    let client: prometheus_client::metrics::gauge::Gauge = Default::default();
    let tikv = prometheus::IntGauge::new("level", "level").expect("a legal name");
    let recorder = recorder();
    let facade = metrics::with_local_recorder(&recorder, || metrics::gauge!("level"));
    let race = Race { calls: 2_000_000, ..Race::QUICK };

    let added = race.run(
        "gauge add",
        &[
            Contestant::new("ours", |_, _| black_box(&ours).incr(), || ours.value() as u64),
            Contestant::new(
                "a bare atomic",
                |_, _| _ = black_box(&bare).fetch_add(1, Relaxed),
                || bare.load(Relaxed) as u64,
            ),
            Contestant::new("prometheus-client", |_, _| _ = black_box(&client).inc(), || client.get() as u64),
            Contestant::new("prometheus", |_, _| black_box(&tikv).inc(), || tikv.get() as u64),
            Contestant::new(
                "metrics",
                |_, _| black_box(&facade).increment(1),
                || rendered(&recorder.handle(), "level"),
            ),
            Contestant::new(
                "measured",
                |_, _| black_box(&measured).inc(),
                || measured.get_metric().count.load(Relaxed) as u64,
            ),
        ],
    );
    at_most("time over a bare atomic's", added.lead("a bare atomic", "ours"), 1.05);

    let set = race.run(
        "gauge set",
        &[
            Contestant::setting("ours", |level| black_box(&ours).set(level), || ours.value()),
            Contestant::setting(
                "a bare atomic",
                |level| black_box(&bare).store(level, Relaxed),
                || bare.load(Relaxed),
            ),
            Contestant::setting(
                "prometheus-client",
                |level| _ = black_box(&client).set(level),
                || client.get(),
            ),
            Contestant::setting("prometheus", |level| black_box(&tikv).set(level), || tikv.get()),
            Contestant::setting(
                "metrics",
                |level| black_box(&facade).set(level as f64),
                || rendered(&recorder.handle(), "level") as i64,
            ),
            Contestant::setting(
                "measured",
                |level| black_box(&measured).set(level),
                || measured.get_metric().count.load(Relaxed),
            ),
        ],
    );
    at_most("time over a bare atomic's", set.lead("a bare atomic", "ours"), 1.05);
}

pub(crate) fn samples(hadoop: Option<&Hadoop>) {
    for threads in [1, 2] {
        let (stat, ours) = (MutableStat::new(), MutableHistogram::new(BOUNDS));
        let client = prometheus_client::metrics::histogram::Histogram::new(BOUNDS);
        let options = prometheus::HistogramOpts::new("wait", "wait").buckets(BOUNDS.into());
        let tikv = prometheus::Histogram::with_opts(options).expect("a legal name");
        let measured =
            measured::Histogram::with_metadata(measured::metric::histogram::Thresholds::with_buckets(BOUNDS));
        let measured_count = || {
            let guard = measured.get_metric();
            let state = guard.inner.read();
            state.buckets.iter().chain([&state.inf]).map(|count| count.load(Relaxed)).sum()
        };
        let recorder = recorder();
        let facade = metrics::with_local_recorder(&recorder, || metrics::histogram!("wait"));

        // The same samples as in Hadoop's benchmark.
        let sample = |number: u64| (number & 1023) as f64;
        let results = Race { threads, calls: 200_000, ..Race::QUICK }.run(
            "a sample",
            &[
                Contestant::new("ours, stat", |_, it| black_box(&stat).add(sample(it)), || stat.count()),
                Contestant::new(
                    "ours, histogram",
                    |_, it| black_box(&ours).add(sample(it)),
                    || ours.value().count(),
                ),
                Contestant::new(
                    "prometheus-client",
                    |_, it| black_box(&client).observe(sample(it)),
                    || client.count(),
                ),
                Contestant::new(
                    "prometheus",
                    |_, it| black_box(&tikv).observe(sample(it)),
                    || tikv.get_sample_count(),
                ),
                Contestant::new(
                    "metrics",
                    |_, it| black_box(&facade).record(sample(it)),
                    || rendered(&recorder.handle(), "wait_count"),
                ),
                Contestant::new("measured", |_, it| black_box(&measured).observe(sample(it)), measured_count),
            ],
        );
        for name in ["ours, stat", "ours, histogram"] {
            at_least(&format!("{name}: lead over the fastest peer"), results.lead_over_peers(name), 1.0);
            if let Some(hadoop) = hadoop {
                at_least(
                    &format!("{name}: lead over Hadoop"),
                    hadoop.rate_nanos[threads - 1] / results.nanos(name),
                    2.0,
                );
            }
        }
    }
}
