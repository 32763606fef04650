use metrics2::sink::GangliaSink;
use metrics2::testing::assert_counter;
use metrics2::{MetricsCollector, MetricsSink};
use support::sinks::UdpListener;

use super::Running;

#[test]
fn a_batch_that_no_server_takes_is_counted() {
    let ports = [UdpListener::bind(), UdpListener::bind()].map(|server| server.port());
    let running = Running::with(&[
        ("class", "GangliaSink31"),
        ("servers", &format!("127.0.0.1:{},127.0.0.1:{}", ports[0], ports[1])),
        ("metric.filter.include", "Calls"),
    ]);
    running.publish();
    let second = UdpListener::bind_to(ports[1]);
    running.publish();
    assert_eq!(second.received().len(), 2);
    assert_counter("Sink_sDropped", 1, running.system.snapshot());
}

#[test]
fn no_datagram_is_longer_than_gmond_reads() {
    let (server, mut collector) = (UdpListener::bind(), MetricsCollector::new());
    // The group is in a description three times, and the units make up the rest four bytes at a time.
    let (record, name) = ("R".repeat(400), format!("default.{}.M", "R".repeat(400)));
    collector.add_record(record).gauge("M", 1);
    let mut longest = 0;
    for units in (100..220).step_by(4) {
        let mut sink = GangliaSink::new("127.0.0.1", server.port()).with_units(&name, "u".repeat(units));
        sink.put_metrics(&collector.records()[0]).unwrap();
        sink.flush().unwrap();
        longest = server.received().iter().map(Vec::len).fold(longest, usize::max);
    }
    assert_eq!(longest, 1472);
}
