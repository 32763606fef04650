use std::fs;
use std::process::Command;

use metrics2::testing::{assert_counter, assert_counter_gt};
use queue_metrics::App;
use support::eventually;
use support::process::Process;
use tempfile::TempDir;

use super::{FEW_METRICS, Publisher, QUEUES, USERS};
use crate::{free_port, listening, succeeds, tool};

struct Carbon {
    folder: TempDir,
    port: u16,
}

fn debians_python() -> Command {
    let mut command = Command::new("/usr/bin/python3");
    command.env("PYTHONPATH", tool("root/usr/lib/python3/dist-packages"));
    command
}

impl Carbon {
    fn new() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let path = folder.path().display();
        let settings = format!(
            "[cache]\nSTORAGE_DIR={path}\nLOCAL_DATA_DIR={path}/whisper\nCONF_DIR={path}\nLOG_DIR={path}\nPID_DIR={path}\nUSER=\n\
             ENABLE_TAGS=False\nMAX_CREATES_PER_MINUTE=inf\nMAX_UPDATES_PER_SECOND=inf\n\
             CARBON_METRIC_INTERVAL=0\nENABLE_UDP_LISTENER=False\n\
             LINE_RECEIVER_INTERFACE=127.0.0.1\nLINE_RECEIVER_PORT={port}\nPICKLE_RECEIVER_INTERFACE=127.0.0.1\nPICKLE_RECEIVER_PORT=0\n\
             CACHE_QUERY_INTERFACE=127.0.0.1\nCACHE_QUERY_PORT=0\n"
        );
        fs::write(folder.path().join("carbon.conf"), settings).unwrap();
        fs::write(folder.path().join("storage-schemas.conf"), "[all]\npattern=.*\nretentions=1s:10m\n")
            .unwrap();
        Self { folder, port }
    }

    fn start(&self, pid_file: &str) -> Process {
        let path = self.folder.path().display();
        let options = [format!("--config={path}/carbon.conf"), format!("--pidfile={path}/{pid_file}")];
        let mut command = debians_python();
        listening(
            command.arg(tool("root/usr/bin/carbon-cache")).args(options).args(["--debug", "start"]),
            self.port,
        )
    }

    fn publisher(&self, filters: &str) -> Publisher {
        Publisher::new(&format!(
            "class=org.apache.hadoop.metrics2.sink.GraphiteSink server_host=127.0.0.1 server_port={} \
             metrics_prefix=prod {filters}",
            self.port
        ))
    }

    /// Waits until so many series match the pattern, and their latest values come to `sum`.
    fn wait_for(&self, pattern: &str, series: usize, sum: u64) {
        // A file that carbon is still making cannot be read yet.
        const SCRIPT: &str = "
import glob, sys, whisper
def latest(file):
    try: return [value for value in whisper.fetch(file, 0)[1] if value is not None][-1:]
    except whisper.CorruptWhisperFile: return []
values = [value for file in glob.glob(sys.argv[1], recursive=True) for value in latest(file)]
print(len(values), int(sum(values)))";
        let pattern = self.folder.path().join("whisper/prod/yarn/QueueMetrics").join(pattern);
        eventually(&format!("{series} series that come to {sum}"), || {
            let stored = succeeds(debians_python().args(["-c", SCRIPT]).arg(&pattern));
            (stored.trim() == format!("{series} {sum}")).then_some(())
        });
    }
}

#[test]
#[ignore = "needs graphite-carbon"]
fn carbon_stores_our_values_also_after_a_restart() {
    let carbon = Carbon::new();
    let series = "Queue=root_a/User=a%20b%22c/Context=yarn/Hostname=rm1_example/AllocatedMB.wsp";
    let publisher = carbon.publisher(FEW_METRICS);
    let first = carbon.start("first.pid");
    publisher.allocate_and_publish(2);
    carbon.wait_for(series, 1, 2048);

    drop(first);
    for _ in 0..8 {
        publisher.allocate_and_publish(0);
    }
    assert_counter_gt("Sink_sDropped", 6, publisher.system.snapshot());
    let _second = carbon.start("second.pid");
    publisher.allocate_and_publish(1);
    carbon.wait_for(series, 1, 3072);
}

/// One metric of each source, since carbon makes a file for each series.
#[test]
#[ignore = "needs graphite-carbon"]
fn carbon_stores_every_queue_and_user_after_a_late_start_and_a_restart() {
    let carbon = Carbon::new();
    let publisher =
        carbon.publisher("record.filter.include=QueueMetrics metric.filter.include=AppsSubmitted");
    for ending in ["a", "b"] {
        publisher.tree.queue("root").unwrap().submit_app(&App::new(ending, "я".repeat(42) + ending));
    }
    for round in 1..=2 {
        publisher.keep_cluster_busy();
        publisher.publish();
        let _server = carbon.start(&format!("{round}.pid"));
        publisher.publish();
        assert_counter("Sink_sDropped", round, publisher.system.snapshot());
        // An app counts for its queue and its user, there and in root.
        carbon.wait_for("**/AppsSubmitted.wsp", 1 + QUEUES + 2 * USERS + 2, 4 * 500 * round + 2 * 2);
    }
}

/// A reset makes the sink wait for the server to end each connection, which a real one must then do.
#[test]
#[ignore = "needs graphite-carbon"]
fn carbon_confirms_that_it_has_read_a_batch() {
    let carbon = Carbon::new();
    let publisher = carbon.publisher(FEW_METRICS);
    let never_reading = std::net::TcpListener::bind(crate::loopback(carbon.port)).unwrap();
    publisher.allocate_and_publish(1);
    drop(never_reading);

    let _server = carbon.start("carbon.pid");
    publisher.allocate_and_publish(1);
    assert_counter("Sink_sDropped", 0, publisher.system.snapshot());
    carbon.wait_for("Queue=root_a/Context=yarn/*/AllocatedMB.wsp", 1, 2048);
}
