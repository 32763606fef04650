//! A `Duration` counts in the unit that its field declares.

use std::time::Duration;

use metrics2::testing::*;
use metrics2::*;

const QUARTER: Duration = Duration::from_millis(250);

#[derive(Labels)]
struct Route {
    route: &'static str,
}

#[derive(Default, Metrics)]
struct Http {
    #[metric(unit = Seconds)]
    latency_seconds: MutableHistogram,
    #[metric(unit = Seconds, extended)]
    stat: MutableStat,
    #[metric(unit = Microseconds, interval = 1)]
    quantiles: MutableQuantiles,
    #[metric(unit = Seconds)]
    rates: MutableRates,
    #[metric(unit = Seconds, interval = 1)]
    peers: MutableRollingAverages,
    #[metric(unit = Seconds)]
    by_route: Family<Route, MutableHistogram>,
    #[metric(unit = Bytes)]
    size: MutableHistogram,
}

impl Http {
    fn add(&self, sample: impl Sample) {
        self.latency_seconds.add(sample);
        self.stat.add(sample);
        self.stat.add_many(1, sample);
        self.rates.add("get", sample);
        self.peers.add("peer", sample);
        self.by_route.get_or_create(&Route { route: "/" }).add(sample);
    }
}

fn buckets(name: &str, records: impl AsRef<[MetricsRecord]>) -> Vec<(f64, u64)> {
    get_histogram(name, records).buckets().collect()
}

#[test]
fn every_metric_converts_a_duration_whether_it_came_before_the_registration_or_after() {
    for is_early in [true, false] {
        let (clock, http) = (ManualClock::new(), std::sync::Arc::new(Http::default()));
        let system = MetricsSystem::with_clock("Test", clock.clone());
        if !is_early {
            system.register("Http", http.clone()).unwrap();
        }
        http.add(QUARTER);
        http.add(0.75);
        http.quantiles.add(QUARTER);
        http.quantiles.add(7);
        if is_early {
            system.register("Http", http.clone()).unwrap();
        }
        clock.advance(Duration::from_secs(1));
        let snapshot = system.snapshot();
        for name in ["LatencySeconds", "ByRoute"] {
            assert_eq!(get_histogram(name, &snapshot).sum(), 1.0, "{name}");
            assert_eq!(buckets(name, &snapshot)[5..9], [(0.1, 0), (0.25, 1), (0.5, 1), (1.0, 2)]);
        }
        for name in ["StatAvgTime", "GetAvgTime", "[Peer]RollingAvgTime"] {
            assert_gauge(name, 0.5, &snapshot);
        }
        assert_gauge("StatMinTime", 0.25, &snapshot);
        assert_gauge("Quantiles50thPercentileTime", 7, &snapshot);
        assert_gauge("Quantiles99thPercentileTime", 250_000, &snapshot);
    }
}

#[test]
fn the_default_bounds_follow_the_unit() {
    let records = get_metrics(&Http::default());
    let ends = |name| {
        let buckets = buckets(name, &records);
        (buckets[0].0, buckets[buckets.len() - 2].0)
    };
    assert_eq!((ends("LatencySeconds"), ends("Size")), ((0.001, 10.0), (64.0, f64::from(1 << 30))));
}

#[test]
fn very_many_durations_before_the_first_collection_are_converted_too() {
    let http = Http::default();
    (0..40_000).for_each(|_| http.latency_seconds.add(QUARTER));
    let records = get_metrics(&http);
    assert_eq!(get_histogram("LatencySeconds", &records).sum(), 10_000.0);
    assert_eq!(buckets("LatencySeconds", &records)[5..7], [(0.1, 0), (0.25, 40_000)]);
}

#[test]
fn a_field_declares_its_buckets() {
    const ARRAY: [f64; 1] = [0.5];
    const SLICE: &[f64] = &[0.5];
    #[derive(Default, Metrics)]
    struct Disk {
        #[metric(unit = Seconds, buckets = [1, 0.1, -1, 1 << 4, 5_000_000_000])]
        read: MutableHistogram,
        #[metric(buckets = ARRAY)]
        by_route: Family<Route, MutableHistogram>,
        #[metric(buckets = SLICE)]
        write: MutableHistogram,
    }
    let disk = Disk::default();
    for count in 1..=2 {
        disk.read.add(QUARTER);
        disk.write.add(0.25);
        disk.by_route.get_or_create(&Route { route: "/" }).add(0.25);
        let records = get_metrics(&disk);
        assert_eq!(
            buckets("Read", &records)[..5],
            [(-1.0, 0), (0.1, 0), (1.0, count), (16.0, count), (5e9, count)]
        );
        for name in ["ByRoute", "Write"] {
            assert_eq!(buckets(name, &records), [(0.5, count), (f64::INFINITY, count)]);
        }
    }
}
