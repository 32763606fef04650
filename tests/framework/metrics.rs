use std::sync::Arc;
use std::time::Duration;

use allocation_counter::measure;
use metrics2::testing::*;
use metrics2::*;
use proptest::prelude::*;
use support::seeded;

use crate::metric_names;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default, Metrics)]
struct All {
    #[metric]
    small: MutableCounterInt,
    #[metric]
    large: MutableCounterLong,
    #[metric]
    level: MutableGaugeInt,
    #[metric(extended)]
    stat: MutableStat,
    #[metric(interval = 1)]
    up: MutableQuantiles,
    #[metric(interval = 1, inverse)]
    down: MutableQuantiles,
    #[metric]
    rates: MutableRates,
    #[metric(interval = 1, value_name = "latency")]
    peers: MutableRollingAverages,
    #[metric]
    sizes: MutableHistogram,
    #[metric]
    made: MetricsRegistry,
}

fn registered() -> (ManualClock, MetricsSystem, Arc<All>) {
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let all = system.register("All", All::default()).unwrap();
    (clock, system, all)
}

/// HADOOP-10059
#[test]
fn integers_do_not_wrap_at_32_bits_and_counters_never_fall() {
    let all = All::default();
    for _ in 0..3 {
        all.small.incr_by(u32::MAX);
        all.level.decr_by(i32::MAX);
        all.large.incr_by(u64::MAX / 2);
    }
    assert_eq!((all.small.value(), all.level.value(), all.large.value()), (u32::MAX, i32::MIN, u64::MAX));
    assert_counter("Small", 3 * u64::from(u32::MAX), get_metrics(&all));
    assert_gauge("Level", -3 * i64::from(i32::MAX), get_metrics(&all));
}

#[test]
fn a_changed_only_read_compares_values() {
    let all = All::default();
    assert!(metric_names(&get_changed_metrics(&all)).contains(&"Large"));
    all.level.incr();
    all.level.decr();
    all.small.incr();
    get_metrics(&all);
    assert_eq!(metric_names(&get_changed_metrics(&all)), ["Small"]);
    assert_eq!(metric_names(&get_changed_metrics(&all)), [""; 0]);
}

/// HADOOP-18502
#[test]
fn only_a_publish_ends_an_interval_and_an_idle_one_is_zero_for_every_reader() {
    let (_, system, all) = registered();
    all.stat.add(100);
    all.stat.add(300);
    let reads = [
        system.snapshot(),
        system.snapshot(),
        system.publish_now(),
        system.snapshot(),
        system.publish_now(),
        system.snapshot(),
    ];
    assert_eq!(
        reads.each_ref().map(|it| get_double_gauge("StatAvgTime", it)),
        [200.0, 200.0, 200.0, 200.0, 0.0, 0.0]
    );
    assert_counter("StatNumOps", 2, &reads[5]);
    assert_eq!(["StatIMaxTime", "StatMaxTime"].map(|name| get_double_gauge(name, &reads[5])), [0.0, 300.0]);
}

#[test]
fn a_stat_has_true_extremes_and_ignores_what_is_no_sample() {
    let all = All::default();
    all.stat.add_many(0, 0);
    for sample in [-5.0, f64::NAN, -3.0, f64::INFINITY] {
        all.stat.add(sample);
    }
    let figures =
        ["StatAvgTime", "StatMinTime", "StatMaxTime"].map(|name| get_double_gauge(name, get_metrics(&all)));
    assert_eq!((all.stat.count(), figures), (2, [-4.0, -5.0, -3.0]));
}

#[test]
fn durations_count_in_milliseconds_and_a_discarded_timer_not_at_all() {
    let stat = MutableStat::new();
    stat.add(Duration::from_micros(2500));
    stat.time().discard();
    assert_eq!((stat.count(), stat.mean()), (1, 2.5));
}

#[test]
fn quantiles_describe_the_last_finished_window() {
    let (clock, system, all) = registered();
    (1..=2).for_each(|sample| all.up.add(sample));
    (1..=100).for_each(|sample| all.down.add(sample));
    assert_gauge("UpNumOps", 0, system.snapshot());
    clock.advance(SECOND);
    let names = ["UpNumOps", "Up50thPercentileTime", "Up99thPercentileTime", "Down90thInversePercentileTime"];
    assert_eq!(names.map(|name| get_gauge(name, system.publish_now())), [2, 1, 2, 10]);
    assert_quantile_gauges("Up", "Time", system.snapshot());
    assert_inverse_quantile_gauges("Down", "Time", system.snapshot());
    clock.advance(SECOND);
    assert_eq!(names.map(|name| get_gauge(name, system.snapshot())), [0; 4]);
}

/// metrics-rs/metrics#60
#[test]
fn quantiles_keep_fractions_and_whole_samples_give_whole_numbers() {
    let (clock, system, all) = registered();
    for _ in 0..100 {
        all.up.add(Duration::from_micros(400));
    }
    clock.advance(SECOND);
    assert_eq!(get_value("Up50thPercentileTime", system.snapshot()), MetricValue::GaugeDouble(0.4));
    all.up.add(Duration::from_millis(3));
    all.up.add(-0.5);
    clock.advance(SECOND);
    let values = ["Up50thPercentileTime", "Up99thPercentileTime"].map(|it| get_value(it, system.snapshot()));
    assert_eq!(values, [MetricValue::GaugeLong(0), MetricValue::GaugeLong(3)]);
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn quantiles_of_fractions_keep_their_stated_error(count in 1..5000_usize, whole_share in 0.0..1.0, top in -10..30, seed: u64) {
        let ((clock, system, all), mut rng) = (registered(), fastrand::Rng::with_seed(seed));
        let mut sample = || match 2_f64.powf(-14.0 + rng.f64() * f64::from(top + 14)) {
            sample if rng.f64() < whole_share => sample.round(),
            sample => sample,
        };
        // A second window shows that nothing of the first is left.
        for _ in 0..2 {
            let mut samples: Vec<f64> = (0..count).map(|_| sample()).collect();
            for &sample in &samples {
                all.up.add(sample);
            }
            clock.advance(SECOND);
            samples.sort_by(f64::total_cmp);
            prop_assert_eq!(get_gauge("UpNumOps", system.snapshot()), count as i64);
            for percent in [50, 75, 90, 95, 99] {
                let exact = samples[(percent * count).div_ceil(100) - 1];
                let ours = get_value(&format!("Up{percent}thPercentileTime"), system.snapshot()).as_f64().unwrap();
                prop_assert!((ours - exact).abs() <= if count <= 1024 { 0.0 } else { exact / 100.0 }, "{ours} for {exact}");
            }
        }
    }

    #[test]
    fn quantiles_keep_their_stated_error_and_memory(count in 1..20_000_usize, bits in 1..63_u32, seed: u64) {
        let ((clock, system, all), mut rng) = (registered(), fastrand::Rng::with_seed(seed));
        let mut samples: Vec<i64> = (0..count).map(|_| rng.i64(0..1 << bits) >> rng.u32(..bits)).collect();
        prop_assert!(measure(|| samples.iter().for_each(|&sample| all.up.add(sample))).bytes_current <= 128 << 10);
        clock.advance(SECOND);
        samples.sort_unstable();
        for percent in [50, 75, 90, 95, 99] {
            let exact = samples[(percent * count).div_ceil(100) - 1] as f64;
            let ours = get_gauge(&format!("Up{percent}thPercentileTime"), system.snapshot()) as f64;
            prop_assert!((ours - exact).abs() <= if count <= 1024 { 0.0 } else { exact / 100.0 }, "{ours} for {exact}");
        }
    }
}

#[test]
fn rolling_averages_weigh_samples_and_count_an_idle_window_as_empty() {
    let (clock, system, all) = registered();
    for (samples, average) in [(&[10, 20][..], 15.0), (&[60], 30.0), (&[], 30.0)] {
        samples.iter().for_each(|&sample| all.peers.add("peer:1", sample));
        clock.advance(SECOND);
        assert_gauge("[Peer:1]RollingAvgLatency", average, system.snapshot());
    }
    assert_eq!((all.peers.averages(2).len(), all.peers.averages(3).len()), (1, 0));
    clock.advance(34 * SECOND);
    assert_gauge("[Peer:1]RollingAvgLatency", 60.0, system.snapshot());
    clock.advance(SECOND);
    assert!(all.peers.averages(0).is_empty());
}

#[test]
fn rates_keep_the_samples_of_a_thread_that_has_ended() {
    let all = All::default();
    std::thread::scope(|scope| _ = scope.spawn(|| all.rates.add("getFile", 4)));
    all.rates.add("GetFile", 6);
    assert_gauge("GetFileAvgTime", 5.0, get_metrics(&all));
}

#[test]
fn a_histogram_counts_a_bound_in_its_own_bucket() {
    let histogram = MutableHistogram::new([10.0, 1.0, f64::NAN, 10.0]);
    for sample in [1.0, 1.5, 10.0, 11.0, f64::NAN] {
        histogram.add(sample);
    }
    let value = histogram.value();
    assert_eq!(
        (value.buckets().collect::<Vec<_>>(), value.sum()),
        (vec![(1.0, 1), (10.0, 3), (f64::INFINITY, 4)], 23.5)
    );
}

#[test]
fn every_bucket_is_found_however_many_there_are() {
    for bounds in 0..=17 {
        let histogram = MutableHistogram::linear(0.0, 1.0, bounds);
        (0..=bounds).for_each(|sample| histogram.add(f64::from(sample)));
        assert!(histogram.value().buckets().map(|(_, count)| count).eq(1..=u64::from(bounds) + 1));
    }
}

/// grafana/grafana#83975
#[test]
fn computed_bounds_are_the_decimals_that_one_would_write() {
    for (histogram, expected) in [
        (MutableHistogram::linear(0.3, 0.3, 3), &[0.3, 0.6, 0.9][..]),
        (MutableHistogram::linear(-0.3, 0.1, 5), &[-0.3, -0.2, -0.1, 0.0, 0.1]),
        (MutableHistogram::linear(0.05, 100.0, 2), &[0.05, 100.05]),
        (MutableHistogram::linear(0.0, 1.0 / 3.0, 4), &[0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0]),
        (MutableHistogram::linear(1e-300, 1e300, 2), &[1e-300, 1e300]),
        (MutableHistogram::exponential(0.3, 3.0, 3), &[0.3, 0.9, 2.7]),
        (MutableHistogram::exponential(100.0, 1.1, 3), &[100.0, 110.0, 121.0]),
        (MutableHistogram::exponential(1.0, f64::NAN, 3), &[1.0]),
    ] {
        for &bound in expected {
            histogram.add(bound);
        }
        let buckets: Vec<_> = histogram.value().buckets().take(expected.len()).collect();
        assert_eq!(buckets, expected.iter().copied().zip(1..).collect::<Vec<_>>());
    }
    let doubling = MutableHistogram::exponential(1.0, 2.0, 200).value();
    assert!(doubling.buckets().zip(0..200).all(|((bound, _), power)| bound == 2_f64.powi(power)));
}

#[test]
fn a_registry_makes_metrics_at_run_time_on_the_systems_clock() {
    let (clock, system, all) = registered();
    let late =
        all.made.insert(MetricsInfo::from("Late").with_interval(SECOND), MutableQuantiles::new()).unwrap();
    late.add(7);
    clock.advance(SECOND);
    assert_gauge("Late50thPercentileTime", 7, system.snapshot());
    assert!(matches!(all.made.get_or_create::<MutableStat>("Late"), Err(Error::DuplicateMetric(_))));
    assert!(matches!(all.made.insert("two words", MutableStat::new()), Err(Error::InvalidName(_))));
    assert!(all.made.remove("Late") && !metric_names(system.snapshot().records()).contains(&"LateNumOps"));
}

#[test]
fn updates_do_not_allocate_in_the_steady_state() {
    let (_, system, all) = registered();
    let update = || {
        for sample in 0..2000 {
            all.large.incr();
            all.level.set(sample);
            all.stat.add(sample);
            all.up.add(sample);
            all.down.add(f64::from(sample) / 7.0);
            all.rates.add("call", sample);
            all.peers.add("peer", sample);
            all.sizes.add(sample);
        }
    };
    update();
    update();
    system.publish_now();
    assert_eq!(measure(update).count_total, 0);
}

#[test]
fn the_process_source_reports_this_process() {
    let records = get_metrics(&ProcessMetrics::new("Test"));
    assert_tag("ProcessName", "Test", &records);
    assert_gauge_gt("ResidentMemoryBytes", 1 << 20, &records);
    assert_gauge_gte("OpenFileDescriptors", 1, &records);
}

#[test]
fn a_guard_lowers_its_gauge_however_it_is_dropped() {
    let (all, load) = (Arc::new(All::default()), Arc::new(MutableGaugeDouble::new()));
    let owned = (OwnedGaugeGuard::new(all.clone(), |all| &all.level), load.clone().track_owned());
    let borrowed = all.level.track();
    assert_eq!((all.level.value(), load.value()), (2, 1.0));
    let crash = std::thread::spawn(move || {
        let _guards = owned;
        panic!("a bug");
    });
    assert!(crash.join().is_err());
    drop(borrowed);
    assert_eq!((all.level.value(), load.value()), (0, 0.0));
}
