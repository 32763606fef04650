use std::collections::BTreeSet;
use std::net::TcpListener;

use metrics2::sink::GraphiteSink;
use metrics2::testing::assert_counter_gt;
use metrics2::{MetricsCollector, MetricsSink};

use super::Running;

#[test]
fn a_server_that_resets_each_connection_costs_counted_batches() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    let running =
        Running::with(&[("class", "GraphiteSink"), ("server_host", "127.0.0.1"), ("server_port", &port)]);
    // Closing a connection with unread bytes resets it.
    let reset_next = || server.accept().unwrap().0.peek(&mut [0]).unwrap();
    let is_delivered = |_: &i32| {
        running.system.publish_now();
        reset_next();
        running.system.flush(support::PATIENCE)
    };
    assert!((0..6).filter(is_delivered).count() <= 1);
    // The first reset may come after its batch has ended. It is then only logged.
    assert_counter_gt("Sink_sDropped", 4, running.system.snapshot());
}

#[test]
fn levels_fit_a_file_name_and_stay_distinct() {
    let (server, mut collector) = (TcpListener::bind("127.0.0.1:0").unwrap(), MetricsCollector::new());
    let (long, longest_kept) = ("я".repeat(42), "u".repeat(250));
    for user in [&long, &format!("{long}a"), &format!("{long}b"), &longest_kept] {
        collector.add_record("R").tag("User", user).gauge("M".repeat(251), 1).gauge("M".repeat(252), 1);
    }
    let mut sink = GraphiteSink::new("127.0.0.1", server.local_addr().unwrap().port());
    for record in collector.records() {
        sink.put_metrics(record).unwrap();
    }
    sink.flush().unwrap();
    drop(sink);

    let lines = std::io::read_to_string(server.accept().unwrap().0).unwrap();
    let paths: BTreeSet<&str> = lines.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(paths.len(), 8);
    for path in &paths {
        assert!((path.replace('.', "/") + ".wsp").split('/').all(|file| file.len() <= 255), "{path}");
    }
    assert!(paths.contains(&*format!("default.R.User={longest_kept}.{}", "M".repeat(251))));
}
