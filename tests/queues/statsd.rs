//! A tree's counters as StatsD adds them up.

use metrics2::config::MetricsConfig;
use queue_metrics::{App, Scheduler};
use support::PATIENCE;
use support::sinks::UdpListener;

use crate::Rig;

/// Sends only `AppsSubmitted`, of the queues alone.
struct Pushing {
    rig: Rig,
    server: UdpListener,
}

impl Pushing {
    fn new(first_batch_is_baseline: bool) -> Self {
        let rig = Rig::with(|tree| tree.user_metrics(false).scheduler(Scheduler::Fair));
        let (server, mut config) = (UdpListener::bind(), MetricsConfig::new());
        for (option, value) in [
            ("class", "StatsDSink"),
            ("server.host", "127.0.0.1"),
            ("server.port", &server.port().to_string()),
            ("period", "3600"),
            ("source.filter.include", "QueueMetrics*"),
            ("metric.filter.include", "AppsSubmitted"),
            ("first_batch_is_baseline", &first_batch_is_baseline.to_string()),
        ] {
            config.set(&format!("resourcemanager.sink.s.{option}"), [value]);
        }
        assert!(rig.system.start(&config).unwrap().is_empty());
        Self { rig, server }
    }

    fn run_app(&self) {
        drop(self.rig.queue("root.a").track(App::new("app", "ann")));
    }

    /// What one batch sends for `root.a`.
    fn publish(&self) -> Option<String> {
        self.rig.system.publish_now();
        assert!(self.rig.system.flush(PATIENCE));
        let line = self.server.received_lines().into_iter().find(|line| line.contains("root_a"))?;
        line.rsplit(':').next().map(String::from)
    }
}

#[test]
fn a_queue_that_goes_and_comes_back_counts_from_nothing() {
    let pushing = Pushing::new(false);
    for _ in 0..3 {
        pushing.run_app();
        assert_eq!([pushing.publish().unwrap(), pushing.publish().unwrap()], ["1|c", "0|c"]);
        pushing.rig.tree.remove_queue("root.a").unwrap();
        assert_eq!(pushing.publish(), None);
    }
}

#[test]
fn a_queue_whose_policy_and_so_whose_name_changes_back_does_not_count_again() {
    let pushing = Pushing::new(false);
    pushing.run_app();
    let rises = ["fair", "drf", "fair"].map(|policy| {
        pushing.rig.queue("root.a").fair().unwrap().set_scheduling_policy(policy);
        pushing.publish().unwrap()
    });
    assert_eq!(rises, ["1|c", "1|c", "0|c"]);
}

#[test]
fn a_baseline_may_be_empty() {
    let pushing = Pushing::new(true);
    assert_eq!(pushing.publish(), None);
    pushing.run_app();
    assert_eq!(pushing.publish().unwrap(), "1|c");
}
