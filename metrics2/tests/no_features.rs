//! What needs no feature. Run it with `cargo test -p metrics2 --no-default-features --test no_features`.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::sink::SinkOptions;
use metrics2::testing::{assert_counter, assert_gauge, get_metrics};
use metrics2::{
    Metrics, MetricsCollector, MetricsRecord, MetricsSink, MetricsSource, MetricsSystem, MutableCounterLong,
};

#[derive(Default, Metrics)]
struct Disk {
    /// Blocks read.
    #[metric]
    reads: MutableCounterLong,
}

fn disk_with(reads: u64) -> Disk {
    let disk = Disk::default();
    disk.reads.incr_by(reads);
    disk
}

#[test]
fn a_derived_source_is_collected_asserted_on_and_written_as_prometheus_text() {
    assert_counter("Reads", 3, get_metrics(&disk_with(3)));

    let mut collector = MetricsCollector::new();
    disk_with(3).get_metrics(&mut collector, true);
    collector.add_record("Pool").gauge("Idle", 2);
    assert_gauge("Idle", 2, &collector);
    assert_eq!(
        metrics2::prometheus::encode(&collector),
        "# HELP disk_reads Blocks read.\n# TYPE disk_reads counter\ndisk_reads 3\n\
         # HELP pool_idle Idle\n# TYPE pool_idle gauge\npool_idle 2\n"
    );
}

struct Forward(Sender<MetricsRecord>);

impl MetricsSink for Forward {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.0.send(record.clone()).map_err(io::Error::other)
    }
}

#[test]
fn a_sink_of_ones_own_follows_a_configuration_that_is_set_in_code() {
    let (system, mut config, (sender, records)) =
        (MetricsSystem::new("Node"), MetricsConfig::new(), mpsc::channel());
    config.set("node.sink.own.record.filter.include", ["Disk"]);
    system.register("Disk", disk_with(7)).unwrap();
    system.add_sink("own", Forward(sender), SinkOptions::new().with_period(Duration::MAX)).unwrap();
    assert!(system.start(&config).unwrap().is_empty());
    assert!(system.stop(Duration::from_secs(60)));

    let records: Vec<_> = records.try_iter().collect();
    assert_eq!(records.len(), 1);
    assert_counter("Reads", 7, records);
}

#[cfg(not(feature = "sinks"))]
#[test]
fn the_class_of_a_hadoop_sink_names_the_feature_that_it_needs() {
    let mut config = MetricsConfig::new();
    config.set("node.sink.file.class", ["FileSink"]);
    let problems = MetricsSystem::new("Node").start(&config).unwrap();
    assert!(problems[0].to_string().ends_with("need the `sinks` feature of metrics2"), "{problems:?}");
}
