use std::net::TcpListener;

use metrics2::testing::assert_counter_gt;

use super::Running;

#[test]
fn a_server_that_resets_each_connection_costs_counted_batches() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    let running =
        Running::with(&[("class", "GraphiteSink"), ("server_host", "127.0.0.1"), ("server_port", &port)]);
    // Closing a connection with unread bytes resets it.
    let reset_next = || server.accept().unwrap().0.peek(&mut [0]).unwrap();
    for _ in 0..6 {
        running.system.publish_now();
        reset_next();
        assert!(running.system.flush(support::PATIENCE));
    }
    // The first reset may come after its batch has ended. It is then only logged.
    assert_counter_gt("Sink_sDropped", 4, running.system.snapshot());
}
