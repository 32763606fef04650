use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use metrics2::sink::{SinkOptions, StatsDSink};
use metrics2::testing::assert_counter;
use metrics2::{
    DeferredSources, Filter, GroupCollector, MetricsCollector, MetricsRegistry, MetricsSink, MetricsSource,
    MutableCounterLong, SourceGroup,
};
use support::PATIENCE;
use support::sinks::UdpListener;

use super::Running;

/// A batch with a record `R` for each counter.
fn send(sink: &mut StatsDSink, counters: &[(&str, u64)]) -> io::Result<()> {
    let mut collector = MetricsCollector::new();
    for &(name, total) in counters {
        collector.add_record("R").counter(name, total);
    }
    collector.records().iter().try_for_each(|record| sink.put_metrics(record))?;
    sink.flush()
}

fn running(port: u16, more: &[(&str, &str)]) -> Running {
    let port = port.to_string();
    let options = [
        ("class", "StatsDSink"),
        ("server.host", "127.0.0.1"),
        ("server.port", &port),
        ("metric.filter.include", "Calls"),
    ];
    Running::with(&[&options, more].concat())
}

#[test]
fn lines_fill_datagrams_and_a_negative_gauge_stays_with_its_zero() {
    let (server, mut collector) = (UdpListener::bind(), MetricsCollector::new());
    let mut sink = StatsDSink::new("127.0.0.1", server.port());
    for user in 100..400 {
        collector.add_record("R").tag("User", user.to_string()).gauge("Level", -1);
    }
    collector.add_record("R").gauge("L".repeat(2000), 1).gauge("Last", 1);
    for record in collector.records() {
        sink.put_metrics(record).unwrap();
    }
    sink.flush().unwrap();

    let datagrams = server.received_text();
    let [packed @ .., long, last] = &datagrams[..] else { panic!("{datagrams:?}") };
    let pair = |user| format!("default.R.User.{user}.Level:0|g\ndefault.R.User.{user}.Level:-1|g");
    let pairs: Vec<String> = (100..400).map(pair).collect();
    let in_a_datagram = (1432 + 1) / (pairs[0].len() + 1);
    assert_eq!(packed, pairs.chunks(in_a_datagram).map(|pairs| pairs.join("\n")).collect::<Vec<_>>());
    assert_eq!((long.len(), last.as_str()), (2014, "default.R.Last:1|g"));
}

#[test]
fn a_server_that_is_down_costs_counted_batches_and_no_rise() {
    let port = UdpListener::bind().port();
    let running = running(port, &[]);
    for round in 1..=2 {
        for _ in 0..3 {
            running.rpc.calls.incr_by(2);
            running.publish();
        }
        assert_counter("Sink_sDropped", round * 3, running.system.snapshot());
        let server = UdpListener::bind_to(port);
        running.publish();
        running.publish();
        assert_eq!(server.received_lines(), ["h.rpc.Rpc.Calls:6|c", "h.rpc.Rpc.Calls:0|c"]);
    }
}

#[test]
fn unsent_rises_outlast_a_source_that_goes_or_starts_again() {
    let port = UdpListener::bind().port();
    let mut sink = StatsDSink::new("127.0.0.1", port);
    send(&mut sink, &[("Gone", 4), ("Again", 5)]).unwrap_err();
    for _ in 0..40 {
        send(&mut sink, &[("Again", 2)]).unwrap_err();
    }
    let server = UdpListener::bind_to(port);
    send(&mut sink, &[("Again", 3)]).unwrap();
    send(&mut sink, &[("Again", 3)]).unwrap();
    assert_eq!(server.received_text(), ["default.R.Again:8|c\ndefault.R.Gone:4|c", "default.R.Again:0|c"]);
}

/// A group with one deferred source, which it fails to collect if it has been told to.
struct Flaky(Arc<AtomicBool>);

impl SourceGroup for Flaky {
    fn collect(&self, collector: &mut GroupCollector<'_>) {
        assert!(!self.0.load(Relaxed), "a bug in the group");
        collector.add_deferred(Self(Arc::clone(&self.0)));
    }

    fn source(self: Arc<Self>, _name: &str) -> Option<Arc<dyn MetricsSource>> {
        None
    }
}

impl DeferredSources for Flaky {
    fn count(&self) -> usize {
        1
    }

    fn name(&self, _index: usize) -> String {
        "Flaky".to_owned()
    }

    fn get_metrics(&self, _index: usize, collector: &mut MetricsCollector) {
        collector.add_record("Flaky").context("rpc").counter("Calls", 5_u64);
    }
}

#[test]
fn a_group_that_has_only_failed_for_a_while_does_not_count_again() {
    let (server, fails) = (UdpListener::bind(), Arc::new(AtomicBool::new(false)));
    let running = running(server.port(), &[]);
    let _group = running.system.register_group(&["Flaky"], Arc::new(Flaky(Arc::clone(&fails)))).unwrap();
    for is_failing in [false, true, false] {
        fails.store(is_failing, Relaxed);
        running.publish();
    }
    let mut lines = server.received_lines();
    lines.retain(|line| line.contains("Flaky"));
    assert_eq!(lines, ["h.rpc.Flaky.Calls:5|c", "h.rpc.Flaky.Calls:0|c"]);
}

#[test]
fn a_large_batch_sends_its_later_rises_last_and_once() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut sink = StatsDSink::new("127.0.0.1", server.local_addr().unwrap().port());
    // Each of these fills a datagram.
    let idle: Vec<String> = (0..85).map(|number| format!("{number:01415}")).collect();
    let mut counters: Vec<_> = idle.iter().map(|name| (name.as_str(), 0)).collect();
    counters.insert(82, ("Late", 2));
    counters.insert(0, ("Early", 1));
    std::thread::scope(|scope| {
        scope.spawn(|| send(&mut sink, &counters).unwrap());
        let mut buffer = [0; 1500];
        let mut next = || server.recv(&mut buffer).map(|length| buffer[..length].to_vec()).unwrap();
        assert_eq!(next(), b"default.R.Early:1|c");
        assert!(idle.iter().all(|_| next().ends_with(b":0|c")));
        assert_eq!(next(), b"default.R.Late:2|c");
    });
}

#[test]
fn counters_of_one_name_add_up() {
    let server = UdpListener::bind();
    let mut sink = StatsDSink::new("127.0.0.1", server.port());
    for totals in [[5, 3], [5, 3], [6, 7]] {
        send(&mut sink, &totals.map(|total| ("Calls", total))).unwrap();
    }
    assert_eq!(server.received_lines(), [5, 3, 0, 0, 1, 4].map(|rise| format!("default.R.Calls:{rise}|c")));
}

#[test]
fn a_baseline_is_remembered_and_not_sent_even_if_the_server_is_down() {
    for starts_late in [false, true] {
        let early = UdpListener::bind();
        let port = early.port();
        let early = (!starts_late).then_some(early);
        let running = running(port, &[("first_batch_is_baseline", "true")]);
        running.rpc.calls.incr_by(500);
        running.publish();

        let server = early.unwrap_or_else(|| UdpListener::bind_to(port));
        running.rpc.calls.incr_by(2);
        let later = running.system.register("Later", MetricsRegistry::new("Later")).unwrap();
        later.set_context("rpc");
        later.insert("Calls", MutableCounterLong::new()).unwrap().incr_by(7);
        running.publish();
        let mut rises = server.received_lines();
        rises.retain(|line| !line.ends_with(":0|c"));
        assert_eq!(rises, ["h.rpc.Rpc.Calls:2|c", "h.rpc.Later.Calls:7|c"]);
    }
}

#[test]
fn a_sink_added_in_code_takes_its_baseline_from_the_configuration() {
    let (server, running) = (UdpListener::bind(), Running::with(&[("first_batch_is_baseline", "true")]));
    let sink = StatsDSink::new("127.0.0.1", server.port());
    let options = SinkOptions::new().with_metric_filter(Filter::glob().include("Calls").unwrap());
    running.system.add_sink("s", sink, options).unwrap();
    for rise in [500, 2] {
        running.rpc.calls.incr_by(rise);
        running.publish();
    }
    assert_eq!(server.received_lines(), ["h.rpc.Rpc.Calls:0|c", "h.rpc.Rpc.Calls:2|c"]);
}

#[test]
fn a_source_that_is_registered_again_does_not_count_again() {
    let server = UdpListener::bind();
    let running = running(server.port(), &[]);
    running.rpc.calls.incr_by(5);
    running.publish();
    running.system.unregister("Rpc");
    running.publish();
    running.system.register("Rpc", Arc::clone(&running.rpc)).unwrap().calls.incr();
    running.publish();
    assert_eq!(server.received_lines(), ["h.rpc.Rpc.Calls:5|c", "h.rpc.Rpc.Calls:1|c"]);
}

#[test]
fn a_group_that_comes_after_another_counts_from_zero() {
    // The first batch after a drop has the old group's last figures, and the next is empty.
    for batches_between in [1, 2] {
        let server = UdpListener::bind();
        let running = running(server.port(), &[("record.filter.include", "Flaky")]);
        for _ in 0..2 {
            let group = running.system.register_group(&["Flaky"], Arc::new(Flaky(Arc::default()))).unwrap();
            running.publish();
            drop(group);
            (0..batches_between).for_each(|_| running.publish());
        }
        assert_eq!(server.received_lines(), ["h.rpc.Flaky.Calls:5|c", "h.rpc.Flaky.Calls:0|c"].repeat(2));
    }
}

#[test]
fn with_a_memory_a_new_sink_sends_each_rise_once_whatever_failed_before() {
    let (memory, early) = (support::sinks::Memory::default(), UdpListener::bind());
    let port = early.port();
    let restart = || {
        let mut sink = StatsDSink::new("127.0.0.1", port);
        (sink.resume(Box::new(memory.clone())), sink)
    };
    let (has_resumed, mut sink) = restart();
    send(&mut sink, &[("Calls", 5)]).unwrap();
    assert_eq!((has_resumed, early.received_lines()), (false, vec!["default.R.Calls:5|c".to_owned()]));

    memory.is_full.store(true, Relaxed);
    assert!(send(&mut sink, &[("Calls", 6)]).is_err() && early.received().is_empty());
    memory.is_full.store(false, Relaxed);
    drop(early);
    assert!(send(&mut restart().1, &[("Calls", 8)]).is_err());

    let (server, (has_resumed, mut sink)) = (UdpListener::bind_to(port), restart());
    send(&mut sink, &[("Calls", 12)]).unwrap();
    send(&mut restart().1, &[("Calls", 12)]).unwrap();
    assert!(has_resumed);
    assert_eq!(server.received_lines(), ["default.R.Calls:7|c", "default.R.Calls:0|c"]);
}
