//! Names that are made at run time, and meet others in their record.

use std::time::Duration;

use metrics2::testing::{assert_counter, assert_gauge, assert_tag, get_metrics};
use metrics2::*;

use crate::assert_warns;

#[derive(Default, Metrics)]
struct Calls {
    #[metric]
    reads: MutableRates,
    #[metric]
    writes: MutableRates,
    #[metric]
    sync: MutableRate,
}

fn names(records: &[MetricsRecord]) -> Vec<&str> {
    records.iter().flat_map(MetricsRecord::metrics).map(Metric::name).collect()
}

/// HADOOP-16391
#[test]
fn a_key_that_two_rates_share_is_published_once() {
    let system = MetricsSystem::new("Test");
    let calls = system.register("Calls", Calls::default()).unwrap();
    calls.reads.add("open", 1);
    calls.writes.add("open", 9);
    let snapshot = assert_warns(&["`OpenNumOps` twice", "`OpenAvgTime` twice"], || {
        system.snapshot();
        system.snapshot()
    });
    assert_gauge("OpenAvgTime", 1.0, &snapshot);
    assert_eq!(jmx::encode(&snapshot).matches("OpenAvgTime").count(), 1);
    assert_eq!(prometheus::encode(&snapshot).matches("calls_open_avg_time{").count(), 1);
}

#[test]
fn a_rate_may_also_meet_a_later_field() {
    let calls = Calls::default();
    calls.reads.add("sync", 1);
    let records = assert_warns(&["`SyncNumOps` twice", "`SyncAvgTime` twice"], || get_metrics(&calls));
    assert_eq!(names(&records), ["SyncNumOps", "SyncAvgTime"]);
}

#[test]
fn a_clash_that_is_there_from_the_start_is_still_refused() {
    let calls = Calls::default();
    calls.reads.get_or_create("open");
    calls.writes.get_or_create("open");
    assert!(matches!(MetricsSystem::new("Test").register("Calls", calls), Err(Error::DuplicateMetric(_))));
}

#[test]
fn registries_rolling_averages_and_the_series_of_a_family_give_each_name_once() {
    #[derive(Labels)]
    struct Disk {
        disk: u8,
    }
    #[derive(Default, Metrics)]
    struct Peers {
        #[metric(interval = 1)]
        sends: MutableRollingAverages,
        #[metric(interval = 1)]
        receives: MutableRollingAverages,
    }
    #[derive(Default, Metrics)]
    struct Made {
        #[metric(tag)]
        role: String,
        #[metric]
        errors: MutableCounterLong,
        #[metric]
        more: MetricsRegistry,
    }
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let peers = system.register("Peers", Peers::default()).unwrap();
    peers.sends.add("n1", 1);
    peers.receives.add("n1", 2);
    clock.advance(Duration::from_secs(1));
    assert_eq!(names(&assert_warns(&["twice"], || get_metrics(&*peers))), ["[N1]RollingAvgTime"]);

    let made = system.register("Made", Made { role: "own".into(), ..Made::default() }).unwrap();
    made.more.insert("Errors", MutableCounterLong::new()).unwrap().incr();
    made.more.set_tag("Role", "other");
    let records = assert_warns(&["`Role` twice", "`Errors` twice"], || get_metrics(&*made));
    assert_eq!(names(&records), ["Errors"]);
    assert_counter("Errors", 0, &records);
    assert_tag("Role", "own", &records);

    let registry = MetricsRegistry::new("Disks");
    let disks = registry.insert("Disk", Family::<Disk, Calls>::default()).unwrap();
    let calls = disks.get_or_create(&Disk { disk: 1 });
    calls.reads.add("open", 1);
    calls.writes.add("open", 2);
    let records = assert_warns(&["twice", "twice"], || get_metrics(&registry));
    assert_eq!(names(&records), ["OpenNumOps", "OpenAvgTime", "DiskSyncNumOps", "DiskSyncAvgTime"]);
}

#[test]
fn kept_labels_that_cannot_work_are_named() {
    #[derive(Labels)]
    struct Caller {
        user: u8,
    }
    for (label, warning) in [("usr", "no label `usr`"), ("user", "all of its labels")] {
        let family = Family::<Caller, MutableCounterLong>::default();
        let family = assert_warns(&[warning], || family.with_kept_labels([label]));
        family.get_or_create(&Caller { user: 1 });
        assert_eq!(family.len(), 1);
    }
}

#[test]
fn names_that_clash_in_prometheus_are_logged_once() {
    let (encoder, mut collector) = (prometheus::Encoder::new(), MetricsCollector::new());
    collector.add_record("R").gauge("fooBar", 1).gauge("foo_bar", 2);
    assert_warns(&["left out \"foo_bar\""], || {
        [(); 2].map(|()| encoder.encode(&collector, &mut String::new()))
    });
}

#[test]
fn a_full_family_is_logged_once_each_time_that_it_fills() {
    #[derive(Labels)]
    struct Caller {
        user: u8,
    }
    let registry = MetricsRegistry::new("Rpc");
    let calls =
        registry.insert("Calls", Family::<Caller, MutableCounterLong>::default().with_cap(1)).unwrap();
    for _ in 0..2 {
        (0..3).for_each(|user| calls.get_or_create(&Caller { user }).incr());
        assert_warns(&["`Calls` has reached its cap of 1"], || [(); 2].map(|()| get_metrics(&registry)));
        calls.retain(|_, _| false);
    }
}
