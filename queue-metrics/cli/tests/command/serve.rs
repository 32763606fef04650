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
    assert!(serving.next_message().starts_with("queue-metrics: <stdin>:2: expected a JSON object"));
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
        assert!(serving.next_message().contains(":4: resourcemanager.sink.x.class: unknown class"));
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
    assert!(serving.get("/cluster?app=past_14").contains("it used 17.2 GB"));
    assert!(!serving.get("/cluster?view=history").contains(">not known</td>"));
}

#[test]
fn check_reports_the_first_line_below_zero_and_goes_on() {
    let mut serving = Serving::start(COMMAND, &["serve", "--check"]);
    (0..2).for_each(|_| serving.send(r#"{"op":"decr_active_users","queue":"root"}"#));
    serving.wait_for("QueueMetrics,q0=root", "ActiveUsers", -2);
    assert!(serving.signal("TERM").success());
    assert_eq!(
        serving.messages.map(Result::unwrap).collect::<Vec<_>>(),
        ["queue-metrics: <stdin>:1: queue root: ActiveUsers is -1"]
    );
}

#[test]
fn likely_mistakes_in_the_properties_are_pointed_out() {
    for (lines, message) in [
        ("namenode.sink.s.class=FileSink", "no key starts with `resourcemanager.sink.`"),
        (
            "resourcemanager.sink.s.class=FileSink\nresourcemanager.sink.s.file_name=x",
            ":2: resourcemanager.sink.s.file_name: ignored",
        ),
        (
            "resourcemanager.sink.s.class=FileSink\n*.filename=no/such/folder",
            ":2: *.filename: cannot open no/such/folder",
        ),
    ] {
        let config = tempfile::NamedTempFile::new().unwrap();
        fs::write(&config, format!("{lines}\n*.context=none")).unwrap();
        let mut serving =
            Serving::start(COMMAND, &["serve", "--metrics-config", config.path().to_str().unwrap()]);
        let first = serving.next_message();
        assert!(first.contains(message), "{first}");
    }
}
