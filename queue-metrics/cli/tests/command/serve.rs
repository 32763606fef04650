use std::fs;

use support::process::{Serving, allocation};

use crate::COMMAND;

#[test]
fn events_apply_as_they_arrive_and_a_bad_line_is_counted() {
    let mut serving = Serving::start(COMMAND, &["serve", "--yunikorn-legacy"]);
    serving.send(&allocation("root.a", "alice", 1));
    serving.wait_for("QueueMetrics,q0=root", "AllocatedMB", 1024);
    serving.send("not JSON");
    serving.send(&allocation("root.a", "alice", 2));
    serving.end_input();
    assert!(
        serving
            .messages
            .next()
            .unwrap()
            .unwrap()
            .starts_with("queue-metrics: <stdin>:2: expected a JSON object")
    );
    serving.wait_for("EventLog", "BadLines", 1);
    for (path, part) in [
        ("/prom", "queue_metrics_aggregate_containers_allocated{"),
        ("/metrics", "event_log_events_total{"),
        ("/ws/v1/cluster/metrics", r#""allocatedMB":3072"#),
        ("/ws/v1/metrics", "yunikorn_root_a_queue_resource"),
        ("/cluster", "alice"),
    ] {
        assert!(serving.get(path).contains(part), "{path}");
    }
}

#[test]
fn a_signal_makes_a_last_publish_even_while_input_is_open() {
    for signal in ["INT", "TERM"] {
        let folder = tempfile::tempdir().unwrap();
        let (config, out) = (folder.path().join("metrics.properties"), folder.path().join("out"));
        let lines = format!(
            "*.period=3600\n*.sink.file.class=FileSink\nresourcemanager.sink.file.filename={}\nresourcemanager.sink.x.class=None",
            out.display()
        );
        fs::write(&config, lines).unwrap();
        let mut serving =
            Serving::start(COMMAND, &["serve", "-", "--metrics-config", config.to_str().unwrap()]);
        assert!(
            serving
                .messages
                .next()
                .unwrap()
                .unwrap()
                .contains(":4: resourcemanager.sink.x.class: unknown class")
        );
        serving.send(&allocation("root", "alice", 7));
        serving.wait_for("EventLog", "Events", 1);
        assert!(serving.signal(signal).success());
        assert!(fs::read_to_string(out).unwrap().contains("AllocatedMB=7168"));
    }
}

#[test]
fn the_demo_can_be_served() {
    let serving = Serving::start(COMMAND, &["demo"]);
    serving.wait_for("QueueMetrics,q0=root", "AppsRunning", 7);
    assert!(serving.get("/cluster").contains("notebooks"));
}
