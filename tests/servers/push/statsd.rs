use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use metrics2::Snapshot;
use metrics2::testing::assert_counter;
use support::eventually;
use support::process::Process;
use tempfile::TempDir;

use super::{FEW_METRICS, Publisher};
use crate::{free_port, listening, loopback, tool};

struct StatsD {
    folder: TempDir,
    port: u16,
}

impl StatsD {
    fn new() -> Self {
        Self::with("flushInterval: 3600000, backends: ['./backends/console']")
    }

    fn with(flushing: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let settings = format!(
            "{{address: '127.0.0.1', port: {port}, mgmt_address: '127.0.0.1', mgmt_port: {port}, {flushing}}}"
        );
        fs::write(folder.path().join("statsd.js"), settings).unwrap();
        Self { folder, port }
    }

    fn start(&self) -> Process {
        let mut command = Command::new("node");
        command.current_dir(&self.folder).arg(tool("node_modules/statsd/stats.js")).arg("statsd.js");
        listening(&mut command, self.port)
    }

    fn publisher(&self, filters: &str) -> Publisher {
        Publisher::new(&format!(
            "class=org.apache.hadoop.metrics2.sink.StatsDSink server.host=127.0.0.1 server.port={} \
             service.name=RM {filters}",
            self.port
        ))
    }

    /// Our `counters` or `gauges`, as its console lists them.
    fn list(&self, listing: &str) -> HashMap<String, f64> {
        let mut console = TcpStream::connect(loopback(self.port)).unwrap();
        writeln!(console, "{listing}").unwrap();
        let lines = BufReader::new(console).lines().map(Result::unwrap).take_while(|line| line != "END");
        let entry = |line: String| {
            let (name, value) = line.trim().strip_prefix("'rm1.RM.")?.split_once("': ")?;
            Some((name.to_owned(), value.trim_end_matches(',').parse().unwrap()))
        };
        lines.filter_map(entry).collect()
    }
}

#[test]
#[ignore = "needs statsd"]
fn statsd_arrives_at_our_totals_and_negative_gauges() {
    let statsd = StatsD::new();
    let publisher = statsd.publisher(FEW_METRICS);
    let _server = statsd.start();
    let wait_for = |listing: &str, metric: &str, value: i32| {
        let name = format!("yarn.QueueMetrics.Queue.root_a.User.a-20b-22c.{metric}");
        eventually(&name, || (statsd.list(listing).get(&name) == Some(&value.into())).then_some(()));
    };
    for (containers, total) in [(2, 2), (0, 2), (3, 5)] {
        publisher.allocate_and_publish(containers);
        wait_for("gauges", "PendingMB", -1024 * total);
        wait_for("counters", "AggregateContainersAllocated", total);
    }
    wait_for("gauges", "AllocatedMB", 5120);
}

/// How many counters a batch has, and their sum.
fn counters_of(batch: &Snapshot) -> (usize, f64) {
    let values = batch.records().iter().flat_map(|record| record.metrics()).map(|metric| metric.value());
    let totals: Vec<f64> = values.filter(|value| value.is_counter()).filter_map(|it| it.as_f64()).collect();
    (totals.len(), totals.iter().sum())
}

#[test]
#[ignore = "needs statsd"]
fn statsd_adds_up_every_counter_across_a_late_start_and_a_restart() {
    let statsd = StatsD::new();
    let publisher = statsd.publisher("");
    let mut at_earlier_server = 0.0;
    for round in 1..=2 {
        publisher.keep_cluster_busy();
        publisher.publish();
        let _server = statsd.start();
        publisher.keep_cluster_busy();
        let (count, sum) = counters_of(&publisher.publish());
        assert_counter("Sink_sDropped", round, publisher.system.snapshot());

        let counters = eventually(&format!("{count} counters that come to {sum}"), || {
            let is_all = |counters: &HashMap<_, f64>| {
                counters.len() == count && at_earlier_server + counters.values().sum::<f64>() == sum
            };
            Some(statsd.list("counters")).filter(is_all)
        });
        assert_eq!(counters["yarn.QueueMetrics.Queue.root.AppsSubmitted"], 1000.0);
        at_earlier_server = sum;
    }
}

/// While it flushes 50,000 metrics, StatsD reads nothing for some tenths of a second.
#[test]
#[ignore = "needs statsd"]
fn statsd_loses_no_rise_to_its_own_flushes() {
    const SUMMING_BACKEND: &str = "
        let sum = 0;
        exports.init = (_started, _config, events) => events.on('flush', (_time, { counters }) => {
            for (const name in counters) sum += name.startsWith('rm1.') ? counters[name] : 0;
            require('fs').writeFileSync(__dirname + '/sum', String(sum));
        });";
    // With no host, the Graphite backend does all of its work but the sending.
    let statsd =
        StatsD::with("flushInterval: 2000, backends: ['./backends/graphite', process.cwd() + '/sum.js']");
    fs::write(statsd.folder.path().join("sum.js"), SUMMING_BACKEND).unwrap();
    let publisher = statsd.publisher("");
    let _server = statsd.start();
    let mut sum = 0.0;
    for _ in 0..2 {
        publisher.keep_cluster_busy();
        (_, sum) = counters_of(&publisher.publish());
    }
    let flushed = || fs::read_to_string(statsd.folder.path().join("sum")).ok()?.parse().ok();
    eventually(&format!("rises that come to {sum}"), || (flushed() == Some(sum)).then_some(()));
}
