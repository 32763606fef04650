//! The built-in sinks, against files and listeners on loopback.

mod files;
mod ganglia;
mod graphite;
mod statsd;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::{FileSink, GangliaSink, GraphiteSink, StatsDSink};
use metrics2::testing::assert_counter;
use metrics2::{
    ManualClock, MetricsCollector, MetricsRegistry, MetricsSink, MetricsSystem, MutableGaugeInt,
    MutableHistogram,
};
use proptest::prelude::*;
use support::sinks::UdpListener;
use support::{PATIENCE, awkward_name, seeded};

use crate::{Folder, Rpc};

struct Running {
    clock: ManualClock,
    system: MetricsSystem,
    config: MetricsConfig,
    rpc: Arc<Rpc>,
}

impl Running {
    /// A system with the sink `s`, which gets only the context `rpc`.
    fn with(options: &[(&str, &str)]) -> Self {
        let (clock, mut config) = (ManualClock::new(), MetricsConfig::new());
        clock.advance(Duration::from_millis(1_700_000_001_999));
        for (option, value) in
            options.iter().chain(&[("context", "rpc"), ("period", "3600"), ("retry.count", "0")])
        {
            config.set(&format!("test.sink.s.{option}"), value.split(','));
        }
        let system = MetricsSystem::with_clock("Test", clock.clone());
        system.set_hostname("h.example");
        let rpc = system.register("Rpc", Rpc::default()).unwrap();
        assert!(system.start(&config).unwrap().is_empty());
        Self { clock, system, config, rpc }
    }

    fn publish(&self) {
        support::sinks::publish_and_flush(&self.system);
    }
}

#[test]
fn a_file_gets_one_line_a_record_and_can_be_rotated() {
    let folder = Folder::new();
    let file = folder.write("out", "");
    let running = Running::with(&[
        ("class", "FileSink"),
        ("filename", file.to_str().unwrap()),
        ("record.filter.include", "Disk"),
    ]);
    let disk = running.system.register("Disk", MetricsRegistry::new("Disk")).unwrap();
    disk.set_context("rpc");
    disk.set_tag("User", "two\nlines");
    disk.insert("Read", MutableHistogram::new([0.5])).unwrap().add(2);
    for _ in 0..2 {
        running.publish();
        let line = r"1700000001999 rpc.Disk: Context=rpc, User=two\nlines, Hostname=h.example, ReadCount=1, ReadSum=2.0, ReadLe0_5=0";
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("{line}\n"));
        fs::remove_file(&file).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_costs_only_counted_batches() {
    let running = Running::with(&[("class", "FileSink"), ("filename", "/dev/full")]);
    running.publish();
    running.publish();
    assert_counter("Sink_sDropped", 2, running.system.snapshot());
}

#[test]
fn rolling_files_follow_the_systems_clock() {
    let folder = Folder::new();
    let old = folder.write("202311142210/rm-h.example.log", "older\n");
    let base = folder.0.path().to_str().unwrap();
    let options = [
        ("class", "RollingFileSystemSink"),
        ("basepath", base),
        ("source", "rm"),
        ("roll-interval", "5 Min"),
        ("allow-append", "true"),
    ];
    let running = Running::with(&options);
    for _ in 0..3 {
        running.publish();
        running.clock.advance(Duration::from_secs(60));
    }
    let lines = |file| fs::read_to_string(file).unwrap().lines().count();
    assert_eq!((lines(old), lines(folder.0.path().join("202311142215/rm-h.example.log"))), (3, 1));
}

/// HADOOP-11400, HADOOP-11182
#[test]
fn graphite_is_reached_again_however_long_it_was_down_and_gets_exact_seconds() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let running = Running::with(&[
        ("class", "GraphiteSink"),
        ("server_host", "127.0.0.1"),
        ("server_port", &address.port().to_string()),
    ]);
    for round in 1..=2 {
        (0..10).for_each(|_| running.publish());
        assert_counter("Sink_sDropped", round * 10, running.system.snapshot());
        let server = TcpListener::bind(address).unwrap();
        running.rpc.calls.incr();
        running.publish();
        let first = BufReader::new(server.accept().unwrap().0).lines().next().unwrap().unwrap();
        assert_eq!(first, format!("rpc.Rpc.Context=rpc.Hostname=h_example.Calls {round} 1700000001"));
    }
}

#[test]
fn statsd_gets_each_rise_once_even_across_a_restart() {
    let server = UdpListener::bind();
    let port = server.port().to_string();
    let options = [
        ("class", "StatsDSink"),
        ("server.host", "127.0.0.1"),
        ("server.port", &port),
        ("service.name", "RM"),
        ("metric.filter.include", "Calls"),
    ];
    let running = Running::with(&options);
    running.rpc.calls.incr_by(5);
    running.publish();
    running.rpc.calls.incr();
    assert!(running.system.stop(PATIENCE) && running.system.start(&running.config).unwrap().is_empty());
    running.publish();
    assert_eq!(server.received_text(), [5, 1, 0].map(|rise| format!("h.RM.rpc.Rpc.Calls:{rise}|c")));
}

#[test]
fn ganglia_takes_hadoops_options_and_skips_only_a_name_that_is_too_long() {
    let servers = [UdpListener::bind(), UdpListener::bind()];
    let running = Running::with(&[
        ("class", "GangliaSink31"),
        ("servers", &format!("127.0.0.1:{} 127.0.0.1:{}", servers[0].port(), servers[1].port())),
        ("supportsparse", "TRUE"),
        ("metric.filter.include", "L*"),
        ("tagsForPrefix.rpc", "Queue"),
        ("dmax", "rpc.Q.Queue=root.a.Level=90"),
        ("units", "rpc.Q.Queue=root.a.Level=MB"),
    ]);
    let queue = running.system.register("Q", MetricsRegistry::new("Q")).unwrap();
    queue.set_context("rpc");
    queue.set_tag("Queue", "root.a");
    queue.insert("L".repeat(800), MutableGaugeInt::new()).unwrap();
    let level = queue.insert("Level", MutableGaugeInt::new()).unwrap();
    (0..2).for_each(|_| level.incr_by(i32::MAX));
    running.publish();
    for datagrams in servers.map(|server| server.received()) {
        let [metadata, value] = &datagrams[..] else { panic!("{datagrams:?}") };
        let has = |part: &[u8]| metadata.windows(part.len()).any(|window| window == part);
        assert!(has(b"h.example") && has(b"double") && has(b"MB\0\0\0\0\0\x03\0\0\0\x3c\0\0\0\x5a"));
        assert!(value.ends_with(b"4294967294\0\0"));
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn no_tenants_name_breaks_a_protocol_or_meets_another(users in prop::collection::btree_set(awkward_name(), 1..6), dots: bool) {
        let mut collector = MetricsCollector::new();
        users.iter().for_each(|user| _ = collector.add_record("R").tag("User", user).gauge("M", 1));
        let write = |mut sink: Box<dyn MetricsSink>| {
            collector.records().iter().for_each(|record| sink.put_metrics(record).unwrap());
            sink.flush().unwrap();
        };
        let (tcp, udp, file) = (TcpListener::bind("127.0.0.1:0")?, UdpListener::bind(), tempfile::NamedTempFile::new()?);

        let graphite = GraphiteSink::new("127.0.0.1", tcp.local_addr()?.port());
        write(Box::new(if dots { graphite.with_dots_as_levels() } else { graphite }));
        let mut lines = String::new();
        tcp.accept()?.0.read_to_string(&mut lines)?;
        let paths: BTreeSet<&str> = lines.lines().filter_map(|line| line.split_once(" 1 ")).map(|(path, _)| path).collect();
        prop_assert!(paths.iter().all(|path| path.bytes().all(|it| it.is_ascii_graphic() && !b";/".contains(&it)) && (dots || path.split('.').count() == 4)));
        prop_assert_eq!((paths.len(), lines.lines().count()), (users.len(), users.len()));

        write(Box::new(StatsDSink::new("127.0.0.1", udp.port())));
        let keys: BTreeSet<String> = udp.received_lines().iter().map(|it| it.strip_suffix(":1|g").unwrap().to_owned()).collect();
        prop_assert!(keys.iter().all(|key| key.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it)) && !key.contains("..")));
        prop_assert_eq!(keys.len(), users.len());

        write(Box::new(GangliaSink::new("127.0.0.1", udp.port()).with_tags("default", ["*"])));
        prop_assert_eq!(udp.received().into_iter().collect::<BTreeSet<_>>().len(), 2 * users.len());

        write(Box::new(FileSink::new(file.path())));
        prop_assert_eq!(fs::read_to_string(&file)?.lines().count(), users.len());
    }
}
