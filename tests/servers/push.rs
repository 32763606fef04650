//! The servers that sinks send to, set up by a properties file.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use metrics2::MetricsSystem;
use metrics2::config::MetricsConfig;
use metrics2::testing::assert_counter_gt;
use queue_metrics::{Containers, QueueMetrics, QueueTree, Resource};
use support::{PATIENCE, eventually};

use crate::{AWKWARD_USER, free_port, listening, loopback, tool};

struct Publisher {
    system: MetricsSystem,
    queue: QueueMetrics,
}

impl Publisher {
    fn new(folder: &Path, options: &str) -> Self {
        let common = "period=3600 retry.count=0 record.filter.include=QueueMetrics metric.filter.include=*{ContainersAllocated,MB}";
        let lines: String = format!("{options} {common}")
            .split_whitespace()
            .map(|it| format!("resourcemanager.sink.s.{it}\n"))
            .collect();
        fs::write(folder.join("hadoop-metrics2.properties"), lines).unwrap();
        let system = MetricsSystem::new("ResourceManager");
        system.set_hostname("rm1.example");
        assert!(
            system.start(&MetricsConfig::find_in(system.prefix(), &[folder]).unwrap()).unwrap().is_empty()
        );
        let queue =
            QueueTree::builder().user_metrics(true).register(&system).unwrap().queue("root.a").unwrap();
        Self { system, queue }
    }

    /// Nothing was pending, so `PendingMB` goes below zero.
    fn allocate_and_publish(&self, containers: u64) {
        self.queue.allocate_resources(AWKWARD_USER, &Containers::each(containers, Resource::new(1024, 1)));
        self.system.publish_now();
        assert!(self.system.flush(PATIENCE));
    }
}

fn debians_python(script: &str) -> Command {
    let mut command = Command::new("/usr/bin/python3");
    command.arg(tool(script)).env("PYTHONPATH", tool("root/usr/lib/python3/dist-packages"));
    command
}

#[test]
#[ignore = "needs graphite-carbon"]
fn carbon_stores_our_values_also_after_a_restart() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let path = folder.path().display();
    let settings = format!(
        "[cache]\nSTORAGE_DIR={path}\nLOCAL_DATA_DIR={path}/whisper\nCONF_DIR={path}\nLOG_DIR={path}\nPID_DIR={path}\nUSER=\n\
         ENABLE_TAGS=False\nMAX_CREATES_PER_MINUTE=inf\nCARBON_METRIC_INTERVAL=0\nENABLE_UDP_LISTENER=False\n\
         LINE_RECEIVER_INTERFACE=127.0.0.1\nLINE_RECEIVER_PORT={port}\nPICKLE_RECEIVER_INTERFACE=127.0.0.1\nPICKLE_RECEIVER_PORT=0\n\
         CACHE_QUERY_INTERFACE=127.0.0.1\nCACHE_QUERY_PORT=0\n"
    );
    fs::write(folder.path().join("carbon.conf"), settings).unwrap();
    fs::write(folder.path().join("storage-schemas.conf"), "[all]\npattern=.*\nretentions=1s:10m\n").unwrap();
    let start = |pid_file: &str| {
        let options = [format!("--config={path}/carbon.conf"), format!("--pidfile={path}/{pid_file}")];
        listening(debians_python("root/usr/bin/carbon-cache").args(options).args(["--debug", "start"]), port)
    };
    let wait_for = |megabytes: u32| {
        let series = "prod/yarn/QueueMetrics/Queue=root_a/User=a%20b%22c/Context=yarn/Hostname=rm1_example/AllocatedMB.wsp";
        eventually("carbon to store the value", || {
            let stored = debians_python("root/usr/bin/whisper-fetch")
                .arg(format!("{path}/whisper/{series}"))
                .output()
                .unwrap();
            String::from_utf8_lossy(&stored.stdout).contains(&format!("\t{megabytes}.0")).then_some(())
        });
    };

    let carbon = start("first.pid");
    let sink = format!(
        "class=org.apache.hadoop.metrics2.sink.GraphiteSink server_host=127.0.0.1 server_port={port} metrics_prefix=prod"
    );
    let publisher = Publisher::new(folder.path(), &sink);
    publisher.allocate_and_publish(2);
    wait_for(2048);

    drop(carbon);
    (0..8).for_each(|_| publisher.allocate_and_publish(0));
    assert_counter_gt("Sink_sDropped", 6, publisher.system.snapshot());
    let _carbon = start("second.pid");
    publisher.allocate_and_publish(1);
    wait_for(3072);
}

#[test]
#[ignore = "needs gmond"]
fn gmond_shows_our_values_in_well_formed_xml() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let settings = format!(
        "globals {{\n daemonize = no\n setuid = no\n mute = yes\n}}\ncluster {{\n name = \"test\"\n}}\n\
         udp_recv_channel {{\n bind = 127.0.0.1\n port = {port}\n}}\ntcp_accept_channel {{\n bind = 127.0.0.1\n port = {port}\n}}\n"
    );
    fs::write(folder.path().join("gmond.conf"), settings).unwrap();
    let libraries = ["lib", "usr/lib"]
        .map(|folder| tool("root").join(format!("{folder}/{}-linux-gnu", std::env::consts::ARCH)));
    let libraries = std::env::join_paths(libraries).unwrap();
    let mut command = Command::new(tool("root/usr/sbin/gmond"));
    let _gmond = listening(
        command.env("LD_LIBRARY_PATH", libraries).args(["-f", "-c"]).arg(folder.path().join("gmond.conf")),
        port,
    );

    let sink = format!(
        "class=org.apache.hadoop.metrics2.sink.ganglia.GangliaSink31 servers=127.0.0.1:{port} tagsForPrefix.yarn=Queue,User"
    );
    let publisher = Publisher::new(folder.path(), &sink);
    publisher.allocate_and_publish(2);
    let xml = eventually("gmond to show the value", || {
        publisher.allocate_and_publish(0);
        let mut xml = String::new();
        TcpStream::connect(loopback(port)).unwrap().read_to_string(&mut xml).unwrap();
        xml.contains(
            r#"NAME="yarn.QueueMetrics.Queue=root.a.User=a%20b%22c.AllocatedMB" VAL="2048" TYPE="double""#,
        )
        .then_some(xml)
    });
    let mut reader = quick_xml::Reader::from_str(&xml);
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(element) => assert!(element.attributes().all(|it| it.is_ok())),
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs statsd"]
fn statsd_arrives_at_our_totals_and_negative_gauges() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let settings = format!(
        "{{address: '127.0.0.1', port: {port}, mgmt_address: '127.0.0.1', mgmt_port: {port}, flushInterval: 3600000, backends: ['./backends/console']}}"
    );
    fs::write(folder.path().join("statsd.js"), settings).unwrap();
    let _statsd = listening(
        Command::new("node").arg(tool("node_modules/statsd/stats.js")).arg(folder.path().join("statsd.js")),
        port,
    );
    let wait_for = |listing: &str, metric: &str, value: i64| {
        let wanted = format!("'rm1.RM.yarn.QueueMetrics.Queue.root_a.User.a-20b-22c.{metric}': {value}");
        eventually(&wanted, || {
            let mut console = TcpStream::connect(loopback(port)).unwrap();
            writeln!(console, "{listing}").unwrap();
            let mut lines =
                BufReader::new(console).lines().map(Result::unwrap).take_while(|line| line != "END");
            lines.any(|line| line.trim().trim_end_matches(',') == wanted).then_some(())
        });
    };

    let sink = format!(
        "class=org.apache.hadoop.metrics2.sink.StatsDSink server.host=127.0.0.1 server.port={port} service.name=RM"
    );
    let publisher = Publisher::new(folder.path(), &sink);
    for (containers, total) in [(2, 2), (0, 2), (3, 5)] {
        publisher.allocate_and_publish(containers);
        wait_for("gauges", "PendingMB", -1024 * total);
        wait_for("counters", "AggregateContainersAllocated", total);
    }
    wait_for("gauges", "AllocatedMB", 5120);
}
