use std::time::{Duration, UNIX_EPOCH};

use metrics2::testing::{assert_counter, get_counter, get_double_counter};
use metrics2::{Clock, ManualClock, MetricsSystem};
use queue_metrics::events::Replay;
use queue_metrics::{App, Containers, GB, QueueTree, Resource};

use crate::{MINUTE, Rig, size, small};

const CORES: &str = "AggregateVcoreSeconds";

#[test]
fn every_type_counts_by_queue_user_and_partition_while_it_is_allocated() {
    let rig = Rig::new();
    let (leaf, gpu) = (rig.queue("root.a"), Containers::each(2, size(1).with("gpu", 3)).leave_pending());
    rig.pass(7);
    leaf.allocate_resources("ann", &gpu);
    leaf.partition("x").allocate_resources("bob", &small(1));
    rig.pass(10);
    leaf.resize_container("ann", &size(1), &size(4));
    rig.pass(10);
    leaf.resize_container("ann", &size(4), &size(1));
    leaf.release_resources("ann", &gpu);
    rig.pass(5);

    for keys in ["", ",q1=a", ",user=ann", ",q1=a,user=ann"] {
        let names = ["AggregateMemoryMBSeconds", CORES, "AggregateResourceSeconds.gpu"];
        assert_eq!(names.map(|name| rig.counter(keys, name)), [70 * GB as u64, 70, 120], "{keys}");
    }
    for keys in ["", ",q0=root", ",q0=root,q1=a,user=bob"] {
        assert_counter(CORES, 25, rig.source(&format!("PartitionQueueMetrics,partition=x{keys}")));
    }
    let root = rig.queue("root");
    assert_eq!(root.resource_seconds().custom().collect::<Vec<_>>(), [("gpu", 120)]);
    assert_eq!(root.partition("x").resource_seconds().memory_mb(), 25 * GB as u64);
}

#[test]
fn without_timing_there_are_no_such_figures() {
    let rig = Rig::untimed();
    rig.queue("root").allocate_resources("ann", &small(1));
    rig.pass(10);
    assert!(rig.source("QueueMetrics,q0=root")[0].metric(CORES).is_none());
    assert_eq!(rig.queue("root").resource_seconds().vcores(), 0);
}

#[test]
fn parts_of_units_and_of_seconds_add_up() {
    let rig = Rig::new();
    let (root, tenth) = (rig.queue("root"), Containers::each(1, Resource::exact(0, 100)));
    for _ in 0..1000 {
        root.allocate_resources("ann", &tenth);
        rig.clock.advance(Duration::from_millis(30));
        root.release_resources("ann", &tenth);
    }
    assert_eq!(rig.counter("", CORES), 3);
}

#[test]
fn a_move_leaves_past_seconds_where_they_were_earned() {
    let rig = Rig::new();
    let mut app = rig.queue("root.a").track(App::new("app", "ann"));
    let _held = app.allocate(&small(1));
    rig.pass(10);
    app.move_to(&rig.queue("root.b")).unwrap();
    rig.pass(3);
    assert_eq!(["", ",q1=a", ",q1=b"].map(|keys| rig.counter(keys, CORES)), [13, 10, 3]);
}

#[test]
fn seconds_stay_when_their_queue_is_removed_or_their_user_expires() {
    let rig = Rig::with(|tree| tree.user_expiry(MINUTE));
    rig.queue("root.a").allocate_resources("ann", &small(2));
    rig.pass(10);
    rig.queue("root.a").release_resources("ann", &small(2));
    rig.tree.remove_queue("root.a").unwrap();
    assert_eq!(rig.counter(",user=ann", CORES), 20);
    rig.pass(100);
    assert_eq!((rig.has(",user=ann"), rig.counter("", CORES)), (false, 20));
}

#[test]
fn a_short_step_back_is_waited_out_and_a_long_one_starts_anew() {
    let rig = Rig::new();
    rig.pass(10_000);
    rig.queue("root").allocate_resources("ann", &small(1));
    let after = |step: i64| {
        let (now, length) = (rig.clock.now(), Duration::from_secs(step.unsigned_abs()));
        rig.clock.set(if step < 0 { now - length } else { now + length });
        rig.counter("", CORES)
    };
    assert_eq!([100, -60, 59, 2, -61, 5, -5000, 1].map(after), [100, 100, 100, 101, 101, 106, 106, 107]);
}

#[test]
fn no_time_passes_in_a_logs_first_step_or_in_a_refused_line() {
    let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
    let mut replay = Replay::new(QueueTree::builder(), &system).unwrap();
    let mut after = |line: &str| {
        replay.read(line.as_bytes()).for_each(drop);
        get_counter(CORES, system.snapshot().source("QueueMetrics,q0=root").unwrap())
    };
    after(r#"{"op":"allocate_resources","queue":"root","user":"ann","containers":1,"each":{"vcores":1}}"#);
    assert_eq!(after(r#"{"op":"remove_queue","queue":"root.none","at":1000000000000}"#), 0);
    assert_eq!(after(r#"{"op":"snapshot","at":1767254400000}"#), 0);
    assert_eq!(after(r#"{"op":"remove_queue","queue":"root.none","at":1867254400000}"#), 0);
    assert_eq!(after(r#"{"op":"snapshot","at":1767254405000}"#), 5);
    assert_eq!(after(r#"{"op":"snapshot","at":1769932805000}"#), 5 + 31 * 24 * 3600);
}

#[test]
fn the_latest_time_that_a_clock_can_hold_does_not_freeze_the_figures() {
    let rig = Rig::new();
    rig.clock.set(UNIX_EPOCH + Duration::from_secs(i64::MAX as u64));
    rig.system.snapshot();
    rig.clock.set(UNIX_EPOCH);
    rig.queue("root").allocate_resources("ann", &small(1));
    rig.pass(3);
    assert_eq!(rig.counter("", CORES), 3);
}

#[test]
fn counters_go_on_rising_past_64_bits() {
    let rig = Rig::new();
    let app = rig.queue("root").track(App::new("app", "ann"));
    let disks = app.allocate(&Containers::each(1000, Resource::default().with("disk", 1_000_000_000_000)));
    let total = |name| get_double_counter(name, rig.source("QueueMetrics,q0=root,user=ann"));
    rig.pass(6 * 3600);
    assert_eq!(total("AggregateResourceSeconds.disk"), 2.16e19);
    rig.pass(3600);
    assert_eq!(total("AggregateResourceSeconds.disk"), 2.52e19);
    disks.preempt(7 * 60 * MINUTE);
    assert_eq!(total("AggregatePreemptedSeconds.disk"), 2.52e19);

    let snapshot = rig.system.snapshot();
    let samples = support::prometheus::parse(&metrics2::prometheus::encode(&snapshot));
    let of_disks = samples.iter().find(|it| it.name.contains("aggregate_resource_seconds"));
    assert_eq!(of_disks.unwrap().value, 2.52e19);
    let document: serde_json::Value = serde_json::from_str(&metrics2::jmx::encode(&snapshot)).unwrap();
    let bean = document["beans"].as_array().unwrap().iter().find(|bean| bean["tag.User"] == "ann");
    assert_eq!(bean.unwrap()["AggregateResourceSeconds.disk"], 2.52e19);
}

#[test]
fn so_do_those_of_memory_and_cores() {
    let rig = Rig::new();
    let app = rig.queue("root").track(App::new("app", "ann"));
    let huge = app.allocate(&Containers::each(1, Resource::new(1 << 42, 1 << 42)));
    rig.pass(1 << 23);
    huge.preempt(Duration::from_secs(1 << 23));
    for name in ["MemoryMBSeconds", "VcoreSeconds", "MemoryMBSecondsPreempted", "VcoreSecondsPreempted"] {
        let total = get_double_counter(&format!("Aggregate{name}"), rig.source("QueueMetrics,q0=root"));
        assert_eq!(total, (1_u128 << 65) as f64, "{name}");
    }
}

#[test]
fn a_tree_keeps_time_by_default() {
    let clock = ManualClock::new();
    let tree = QueueTree::builder().register(&MetricsSystem::with_clock("Test", clock.clone())).unwrap();
    let root = tree.queue("root").unwrap();
    root.allocate_resources("ann", &small(2));
    clock.advance(MINUTE);
    assert_eq!(root.resource_seconds().vcores(), 120);
}
