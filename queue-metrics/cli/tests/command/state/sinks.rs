//! Sinks go on from where they were.

use support::eventually;
use support::sinks::UdpListener;

use super::*;

const WITH_SINKS: &str = "--follow log --state state --metrics-config sinks";

/// It gets one counter, at the start and the end, and for each `snapshot`.
fn statsd_at(port: u16, more: &str) -> String {
    let options = format!(
        "class=StatsDSink server.host=127.0.0.1 server.port={port} period=3600 queue.capacity=8 \
         source.filter.include=QueueMetrics*root metric.filter.include=AggregateContainersAllocated {more}"
    );
    options.split_whitespace().map(|option| format!("resourcemanager.sink.s.{option}\n")).collect()
}

/// The sum of the rises in the next batch.
fn next_rise(statsd: &UdpListener) -> u64 {
    let lines = eventually("a batch", || Some(statsd.received_lines()).filter(|lines| !lines.is_empty()));
    lines
        .iter()
        .map(|line| line.rsplit(':').next().unwrap().trim_end_matches("|c").parse::<u64>().unwrap())
        .sum()
}

#[test]
fn statsd_gets_each_rise_once_through_kills_stops_and_reloads() {
    let (host, statsd) = (Host::new(), UdpListener::bind());
    host.write("sinks", &statsd_at(statsd.port(), ""));
    host.append("log", &dated(1));
    let serving = host.serve(WITH_SINKS);
    assert_eq!(next_rise(&statsd), 0, "the first start is a baseline");
    host.append("log", &(dated(2) + "{\"op\":\"snapshot\"}\n"));
    assert_eq!(next_rise(&statsd), 2);
    host.append("log", &dated(4));
    serving.wait_for(ROOT, "AllocatedContainers", 7);
    drop(serving);

    host.append("log", &dated(8));
    let mut serving = host.serve(WITH_SINKS);
    assert_eq!(next_rise(&statsd), 4 + 8);
    host.append("log", &dated(16));
    serving.wait_for(ROOT, "AllocatedContainers", 31);
    host.write("sinks", &statsd_at(statsd.port(), "retry.count=3"));
    serving.raise("HUP");
    assert!(serving.next_message().contains("has been read again"));
    assert!(serving.signal("TERM").success());
    assert_eq!(next_rise(&statsd), 16);

    host.append("log", &dated(32));
    assert!(host.serve(WITH_SINKS).signal("TERM").success());
    assert_eq!(next_rise(&statsd), 32);

    host.write("sinks", &statsd_at(statsd.port(), "service.name=other"));
    assert!(host.serve(WITH_SINKS).signal("TERM").success());
    assert_eq!(next_rise(&statsd), 0, "new names start from a baseline");
}
