//! Series and figures that time must neither take away nor leave behind.

use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::testing::{assert_gauge, get_gauge, with_tag};
use metrics2::*;
use queue_metrics::{App, Containers, QueueTree, Resource};

use crate::Rpc;

const MINUTE: Duration = Duration::from_secs(60);

/// metrics-rs/metrics#704. Only a queue's users have an idle timeout.
#[test]
fn a_held_handle_still_counts_after_the_idle_timeout() {
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let tree = QueueTree::builder().user_metrics(true).user_expiry(MINUTE).register(&system).unwrap();
    let root = tree.queue("root").unwrap();
    let container = Containers::each(1, Resource::new(1024, 1)).leave_pending();
    root.allocate_resources("idle", &container);
    root.release_resources("idle", &container);
    let held = root.track(App::new("held", "alice"));
    system.publish_now();
    clock.advance(10 * MINUTE);
    assert!(system.publish_now().records().iter().all(|record| record.tag("User") != Some("idle")));

    let _request = held.request(1, &Resource::new(1024, 1));
    let snapshot = system.snapshot();
    assert_gauge("PendingMB", 1024, snapshot.source("QueueMetrics,q0=root,user=alice").unwrap());
}

#[test]
fn a_familys_series_is_never_evicted() {
    #[derive(Labels)]
    struct Disk {
        disk: u8,
    }
    #[derive(Default, Metrics)]
    struct Disks {
        #[metric]
        open: Family<Disk, MutableGaugeLong>,
    }
    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let held = system.register("Disks", Disks::default()).unwrap().open.get_or_create(&Disk { disk: 1 });
    clock.advance(365 * 24 * 60 * MINUTE);
    system.publish_now();
    held.incr();
    assert_gauge("Open", 1, with_tag("disk", "1", system.snapshot()));
}

/// HADOOP-17804
#[test]
fn a_series_whose_tag_has_changed_does_not_linger() {
    let system = MetricsSystem::new("Test");
    let node = system.register("Node", MetricsRegistry::new("Node")).unwrap();
    node.insert("Up", MutableGaugeInt::new()).unwrap();
    let encoder = prometheus::Encoder::new();
    for state in ["standby", "active"] {
        node.set_tag("State", state);
        let mut text = String::new();
        encoder.encode(system.publish_now(), &mut text);
        let series: Vec<&str> = text.lines().filter(|line| line.starts_with("node_up{")).collect();
        assert!(matches!(series[..], [only] if only.contains(state)), "{series:?}");
    }
}

/// HADOOP-12348, where the period reached the cache of `/jmx` in the wrong unit.
#[test]
fn periods_and_windows_keep_their_units_and_jmx_is_never_stale() {
    #[derive(Default, Metrics)]
    struct Server {
        #[metric(flatten)]
        rpc: Rpc,
        #[metric(interval = 60)]
        read: MutableQuantiles,
    }
    let mut config = MetricsConfig::new();
    config.set("fast.periodMillis", ["3600"]);
    config.set("*.period", ["3600"]);
    let periods = ["fast", "test"].map(|prefix| config.period(prefix).unwrap());
    assert_eq!(periods, [Duration::from_millis(3600), 60 * MINUTE]);

    let clock = ManualClock::new();
    let system = MetricsSystem::with_clock("Test", clock.clone());
    let server = system.register("Server", Server::default()).unwrap();
    assert!(system.start(&config).unwrap().is_empty());
    for calls in 1..=2 {
        server.rpc.calls.incr();
        let beans: serde_json::Value =
            serde_json::from_str(jmx::query(&system.snapshot(), "Hadoop:service=Test,name=Server").body())
                .unwrap();
        assert_eq!(beans["beans"][0]["Calls"], calls);
    }

    server.read.add(1);
    let samples_after = |wait| {
        clock.advance(wait);
        get_gauge("ReadNumOps", system.snapshot())
    };
    assert_eq!([MINUTE - Duration::from_millis(1), Duration::from_millis(1)].map(samples_after), [0, 1]);
}
