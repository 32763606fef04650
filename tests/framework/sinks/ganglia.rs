use metrics2::testing::assert_counter;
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
