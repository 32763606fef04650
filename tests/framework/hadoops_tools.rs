//! The calls that Hadoop's own tests of the framework make, with their numbers.

use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::testing::*;
use metrics2::*;

use crate::{Folder, metric_names};

fn without_foo() -> Filter {
    Filter::glob().exclude("foo").unwrap()
}

#[test]
fn a_collector_drops_a_rejected_record_with_all_that_is_added_to_it() {
    let mut collector = MetricsCollector::new().with_record_filter(without_foo());
    collector.add_record("foo").tag("foo", "value").gauge("g0", 1);
    assert_eq!(collector.records(), []);
    collector.add_record("bar").gauge("foo", 1);
    assert_eq!(metric_names(collector.records()), ["foo"]);
    collector.clear();
    assert_eq!(collector.records(), []);
}

#[test]
fn a_collector_drops_a_rejected_metric_and_keeps_a_tag_of_that_name() {
    let mut collector = MetricsCollector::new().with_metric_filter(without_foo());
    collector.add_record("foo").tag("foo", "").counter("c0", 0_u32).gauge("foo", 1);
    assert_eq!(metric_names(collector.records()), ["c0"]);
    assert_tag("foo", "", &collector);
}

#[test]
fn a_sample_stat_is_a_value_that_can_be_copied_and_reset() {
    let figures = |it: &SampleStat| (it.count(), [it.mean(), it.variance(), it.stddev(), it.min(), it.max()]);
    let mut stat = SampleStat::new();
    assert_eq!(figures(&stat), (0, [0.0; 5]));
    assert_eq!(figures(stat.add(3)), (1, [3.0, 0.0, 0.0, 3.0, 3.0]));
    let copy = *stat.add(2).add(1);
    stat.reset();
    assert_eq!((figures(&copy), stat), ((3, [2.0, 1.0, 1.0, 1.0, 3.0]), SampleStat::new()));
    stat.add_many(1000, 1000).add_many(1000, 2000).add_many(0, 5).add(f64::NAN);
    assert_eq!((stat.count(), stat.mean(), stat.total()), (2000, 1.5, 3000.0));
}

#[test]
fn a_mutable_stat_gives_its_intervals_samples() {
    let stat = MutableStat::new();
    [3, 2, 1].into_iter().for_each(|sample| stat.add(sample));
    assert_eq!(stat.last_stat(), *SampleStat::new().add(3).add(2).add(1));
}

#[test]
fn the_top_n_refuses_a_tie_and_counts_what_it_refused_or_evicted() {
    let mut top = TopN::new(2);
    let offers =
        [("a", 1), ("b", 2), ("tie", 1), ("c", 3), ("low", 0)].map(|(name, value)| top.offer(name, value));
    assert_eq!(offers, [true, true, false, true, false]);
    assert_eq!((top.pairs(), top.total(), top.len()), (vec![("c", 3), ("b", 2)], 7, 2));
    assert!(!TopN::new(0).offer("a", 1));
}

#[test]
fn a_registry_lists_its_metrics_and_tags() {
    let registry = MetricsRegistry::new("test");
    registry.insert("c1", MutableCounterInt::new()).unwrap();
    registry.insert("g1", MutableGaugeFloat::new()).unwrap();
    registry.get_or_create::<MutableStat>("s1").unwrap().add(0);
    registry.set_tag("Port", 8020);
    assert_eq!(registry.metrics().iter().map(MetricsInfo::name).collect::<Vec<_>>(), ["c1", "g1", "s1"]);
    assert_eq!((registry.info().name(), registry.tags().len(), registry.tag("Host")), ("test", 1, None));
    assert_eq!(registry.tag("Port").unwrap().value(), Some("8020"));
}

#[test]
fn quantiles_take_a_list_of_their_own() {
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let registry = system.register("test", MetricsRegistry::new("test")).unwrap();
    let info = MetricsInfo::from("foo").with_value_name("Latency").with_interval(Duration::from_secs(5));
    let quantiles = registry.insert(info, MutableQuantiles::of([(0.999, "999th"), (1.0, "100th")])).unwrap();
    (1..=1000).for_each(|sample| quantiles.add(sample));
    clock.advance(Duration::from_secs(5));
    let snapshot = system.snapshot();
    let names = ["FooNumOps", "Foo999thPercentileLatency", "Foo100thPercentileLatency"];
    assert_eq!(metric_names(snapshot.records()), names);
    assert_eq!(names.map(|name| get_gauge(name, &snapshot)), [1000, 999, 1000]);
}

#[test]
fn the_estimator_alone_counts_estimates_and_clears() {
    let (mut estimator, mut samples) = (QuantileEstimator::new(), Vec::from_iter(1..=100_000));
    assert_eq!((estimator.count(), estimator.quantile(0.5)), (0, None));
    estimator.add(1337);
    assert_eq!([0.0, 0.5, 1.0].map(|fraction| estimator.quantile(fraction)), [Some(1337.0); 3]);
    estimator.clear();
    fastrand::Rng::with_seed(1).shuffle(&mut samples);
    samples.into_iter().for_each(|sample| estimator.add(sample));
    assert_eq!(estimator.count(), 100_000);
    for fraction in [0.5, 0.75, 0.9, 0.95, 0.99, 0.999] {
        assert!((estimator.quantile(fraction).unwrap() / (fraction * 1e5) - 1.0).abs() < 0.01, "{fraction}");
    }
}

#[test]
fn a_system_gives_its_configuration_back_without_its_keys() {
    let (system, mut config) = (MetricsSystem::new("Test"), MetricsConfig::new());
    let items = ["a,b", "c:\\users\n#é"];
    config.set("*.period", ["8"]);
    config.set("odd key=", items);
    config.set("other.sink.otlp.headers", ["Authorization=SECRET"]);
    assert_eq!(system.current_config(), "");
    assert!(system.start(&config).unwrap().is_empty());
    let text = system.current_config();
    assert!(text.starts_with("*.period=8\n") && !text.contains("SECRET"), "{text}");
    assert_eq!(
        MetricsConfig::from_file(Folder::new().write("file", text)).unwrap().get("odd key=").unwrap(),
        items
    );
}
