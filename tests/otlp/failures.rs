//! Which failures are tried again, and when.

use std::net::TcpListener;
use std::time::Duration;

use metrics2::MetricsSystem;
use metrics2::sink::OtlpSink;
use metrics2::testing::get_counter;
use support::PATIENCE;
use support::collector::{Collector, answer};

use crate::{publish, send_one, sink_to, start, system_of};

fn pushing_to(collector: &Collector) -> MetricsSystem {
    let system = system_of(|into| _ = into.add_record("Disk").gauge("Free", 1));
    start(&system, sink_to(collector).build().unwrap());
    system
}

fn dropped(system: &MetricsSystem) -> u64 {
    get_counter("Sink_otlpDropped", system.snapshot())
}

#[test]
fn only_the_specified_failures_are_retried() {
    let elsewhere = Collector::playing([]);
    let redirect = format!("302 Found\r\nLocation: {}", elsewhere.url());
    let retried = ["429 A", "502 A", "503 A", "504 A"].map(|status| (answer(status, b""), 2, 0));
    let refused =
        ["400 A", "401 A", "404 A", "413 A", "500 A", &redirect].map(|status| (answer(status, b""), 1, 1));
    let others =
        [(Vec::new(), 2, 0), (answer("200 OK", b"\xff not protobuf"), 1, 0), (answer("202 A", b""), 1, 0)];
    for (answer, attempts, lost) in retried.into_iter().chain(refused).chain(others) {
        let collector = Collector::playing([answer.clone()]);
        let system = pushing_to(&collector);
        let requests = publish(&system, &collector);
        assert_eq!((requests.len(), dropped(&system)), (attempts, lost), "{}", answer.escape_ascii());
        assert!(requests.iter().all(|request| request.body == requests[0].body));
    }
    assert_eq!(elsewhere.received().len(), 0);
}

#[test]
fn a_batch_that_fails_every_retry_is_dropped_and_the_next_is_sent() {
    let collector = Collector::playing(vec![answer("503 A", b""); 3]);
    let system = pushing_to(&collector);
    assert_eq!((publish(&system, &collector).len(), dropped(&system)), (3, 1));
    assert_eq!((publish(&system, &collector).len(), dropped(&system)), (1, 1));
}

#[test]
fn retry_after_is_waited_out() {
    let collector = Collector::playing([answer("429 A\r\nRetry-After: 1", b"")]);
    let requests = publish(&pushing_to(&collector), &collector);
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

#[test]
fn a_stop_neither_waits_for_retry_after_nor_breaks_it() {
    let collector = Collector::playing([answer("503 A\r\nRetry-After: 299", b"")]);
    let system = pushing_to(&collector);
    system.publish_now();
    collector.requests.recv_timeout(PATIENCE).unwrap();
    assert!(!system.stop(PATIENCE));
    assert_eq!(collector.received().len(), 0);
}

#[test]
fn a_server_that_never_answers_costs_only_the_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let builder = OtlpSink::builder().endpoint(format!("http://{}", silent.local_addr().unwrap()));
    let error = send_one(&mut builder.timeout(Duration::from_millis(50)).build().unwrap()).unwrap_err();
    assert!(error.to_string().contains("timeout"), "{error}");
}
