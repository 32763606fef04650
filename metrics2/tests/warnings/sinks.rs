//! What a sink leaves out is logged once, and not with each batch.

use std::net::{TcpListener, UdpSocket};

use metrics2::config::MetricsConfig;
use metrics2::sink::{GangliaSink, GraphiteSink, StatsDSink};
use metrics2::{MetricsCollector, MetricsSink, MetricsSystem};

use crate::assert_warns;

fn udp_server() -> (UdpSocket, u16) {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    (server, port)
}

fn send_thrice(sink: &mut impl MetricsSink, batch: &MetricsCollector) {
    for _ in 0..3 {
        for record in batch.records() {
            sink.put_metrics(record).unwrap();
        }
        sink.flush().unwrap();
    }
}

#[test]
fn statsd_names_what_it_cannot_send() {
    let ((_server, port), mut batch) = (udp_server(), MetricsCollector::new());
    batch.add_record("R").gauge("Ratio", f64::NAN).counter("L".repeat(70_000), 1_u64).gauge("Fine", 1);
    let mut sink = StatsDSink::new("127.0.0.1", port);
    assert_warns(&["default.R.Ratio", "too long"], || send_thrice(&mut sink, &batch));
}

#[test]
fn very_many_metrics_that_are_left_out_do_not_flood_the_log() {
    let ((_server, port), mut batch) = (udp_server(), MetricsCollector::new());
    for user in 0..1000 {
        batch.add_record("R").tag("User", user.to_string()).gauge("Ratio", f64::NAN);
    }
    let expected = [&["not finite"; 100][..], &["no more"]].concat();
    assert_warns(&expected, || send_thrice(&mut StatsDSink::new("127.0.0.1", port), &batch));
}

#[test]
fn ganglia_names_a_server_that_is_down_once_for_each_outage() {
    let ((_up, up_port), (down, down_port)) = (udp_server(), udp_server());
    let mut batch = MetricsCollector::new();
    batch.add_record("A").gauge("Level", 1);
    batch.add_record("B").gauge("Level", 1);
    let mut sink = GangliaSink::new("127.0.0.1", down_port).with_server("127.0.0.1", up_port);
    drop(down);
    for _ in 0..2 {
        assert_warns(&[&format!("127.0.0.1:{down_port}")], || send_thrice(&mut sink, &batch));
        let _back = UdpSocket::bind(("127.0.0.1", down_port)).unwrap();
        assert_warns(&[], || send_thrice(&mut sink, &batch));
    }
}

#[test]
fn any_sink_takes_the_option_for_a_baseline() {
    let (file, mut config) = (tempfile::NamedTempFile::new().unwrap(), MetricsConfig::new());
    config.set("p.sink.s.class", ["FileSink"]);
    config.set("p.sink.s.filename", file.path().to_str());
    config.set("p.sink.s.first_batch_is_baseline", ["true"]);
    config.set("p.sink.*.first_batch_is_baseline", ["true"]);
    assert!(assert_warns(&[], || MetricsSystem::new("p").start(&config)).unwrap().is_empty());
}

#[test]
fn ganglia_names_what_is_too_long() {
    let ((_server, port), mut batch) = (udp_server(), MetricsCollector::new());
    batch.add_record("R").gauge("L".repeat(800), 1);
    assert_warns(&["too long"], || send_thrice(&mut GangliaSink::new("127.0.0.1", port), &batch));
}

#[test]
fn graphite_names_what_it_cannot_send() {
    let (server, mut batch) = (TcpListener::bind("127.0.0.1:0").unwrap(), MetricsCollector::new());
    batch.add_record("R").gauge("Ratio", f64::INFINITY).gauge("level.".repeat(700), 1);
    let mut sink = GraphiteSink::new("127.0.0.1", server.local_addr().unwrap().port());
    assert_warns(&["default.R.Ratio", "too long"], || send_thrice(&mut sink, &batch));
}
