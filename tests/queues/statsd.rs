//! A tree's counters as StatsD adds them up.

use std::time::Duration;

use metrics2::Filter;
use metrics2::config::MetricsConfig;
use metrics2::sink::{SinkOptions, StatsDSink};
use queue_metrics::App;
use support::PATIENCE;
use support::sinks::UdpListener;

use crate::Rig;

#[test]
fn a_queue_that_goes_and_comes_back_counts_from_nothing() {
    let (rig, server) = (Rig::with(|tree| tree.user_metrics(false)), UdpListener::bind());
    let only_submitted = Filter::glob().include("AppsSubmitted").unwrap();
    let options = SinkOptions::new().with_period(Duration::MAX).with_metric_filter(only_submitted);
    rig.system.add_sink("statsd", StatsDSink::new("127.0.0.1", server.port()), options).unwrap();
    assert!(rig.system.start(&MetricsConfig::new()).unwrap().is_empty());
    let publish = || {
        rig.system.publish_now();
        assert!(rig.system.flush(PATIENCE));
    };
    for _ in 0..3 {
        drop(rig.queue("root.a").track(App::new("app", "ann")));
        publish();
        publish();
        rig.tree.remove_queue("root.a").unwrap();
        publish();
    }
    let mut lines = server.received_lines();
    lines.retain(|line| line.contains("root_a"));
    let rises: Vec<_> = lines.iter().filter_map(|line| line.rsplit(':').next()).collect();
    assert_eq!(rises, ["1|c", "0|c"].repeat(3));
}
