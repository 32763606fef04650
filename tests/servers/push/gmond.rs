use std::net::TcpStream;
use std::process::Command;
use std::{fs, io};

use metrics2::testing::assert_counter;
use support::eventually;
use support::process::Process;
use tempfile::TempDir;

use super::{FEW_METRICS, Publisher};
use crate::{free_port, listening, loopback, tool};

struct Gmond {
    folder: TempDir,
    port: u16,
}

impl Gmond {
    fn new() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let settings = format!(
            "globals {{\n daemonize = no\n setuid = no\n mute = yes\n}}\ncluster {{\n name = \"test\"\n}}\n\
             udp_recv_channel {{\n bind = 127.0.0.1\n port = {port}\n}}\ntcp_accept_channel {{\n bind = 127.0.0.1\n port = {port}\n}}\n"
        );
        fs::write(folder.path().join("gmond.conf"), settings).unwrap();
        Self { folder, port }
    }

    fn start(&self) -> Process {
        let libraries = ["lib", "usr/lib"]
            .map(|folder| tool("root").join(format!("{folder}/{}-linux-gnu", std::env::consts::ARCH)));
        let libraries = std::env::join_paths(libraries).unwrap();
        let mut command = Command::new(tool("root/usr/sbin/gmond"));
        command
            .env("LD_LIBRARY_PATH", libraries)
            .args(["-f", "-c"])
            .arg(self.folder.path().join("gmond.conf"));
        listening(&mut command, self.port)
    }

    fn publisher(&self, options: &str) -> Publisher {
        let class = "org.apache.hadoop.metrics2.sink.ganglia.GangliaSink31";
        Publisher::new(&format!("class={class} servers=127.0.0.1:{} {options}", self.port))
    }

    fn xml(&self) -> String {
        io::read_to_string(TcpStream::connect(loopback(self.port)).unwrap()).unwrap()
    }
}

#[test]
#[ignore = "needs gmond"]
fn gmond_shows_our_values_in_well_formed_xml_under_the_senders_address() {
    let gmond = Gmond::new();
    let publisher =
        gmond.publisher(&format!("tagsForPrefix.yarn=Queue,User slave.host.name=chosen {FEW_METRICS}"));
    let _server = gmond.start();
    publisher.allocate_and_publish(2);
    let wanted =
        r#"NAME="yarn.QueueMetrics.Queue=root.a.User=a%20b%22c.AllocatedMB" VAL="2048" TYPE="double""#;
    let xml = eventually("gmond to show the value", || Some(gmond.xml()).filter(|xml| xml.contains(wanted)));
    assert!(xml.contains(r#"IP="127.0.0.1""#) && !xml.contains("chosen"));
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
#[ignore = "needs gmond"]
fn gmond_takes_the_longest_datagram_that_we_send() {
    let gmond = Gmond::new();
    // These units make the description 1,472 bytes long.
    let units = format!("units=yarn.QueueMetrics.AllocatedMB={}", "u".repeat(1308));
    let publisher = gmond.publisher(&format!("{units} {FEW_METRICS}"));
    let _server = gmond.start();
    publisher.allocate_and_publish(1);
    eventually("gmond to show the metric", || gmond.xml().contains("QueueMetrics.AllocatedMB").then_some(()));
}

#[test]
#[ignore = "needs gmond"]
fn gmond_gets_every_metric_of_one_batch_after_a_late_start_and_a_restart() {
    let gmond = Gmond::new();
    let publisher = gmond.publisher("tagsForPrefix.yarn=* context=yarn");
    for round in 1..=2 {
        publisher.keep_cluster_busy();
        publisher.publish();
        let _server = gmond.start();
        let batch = publisher.publish();
        assert_counter("Sink_sDropped", round, publisher.system.snapshot());

        let sent = batch.records().iter().filter(|record| record.context() == "yarn");
        let sent: usize = sent.map(|record| record.metrics().len()).sum();
        let total = format!(r#"NAME="yarn.QueueMetrics.Queue=root.AppsSubmitted" VAL="{}""#, 500 * round);
        eventually(&format!("gmond to show {sent} metrics"), || {
            let xml = gmond.xml();
            (xml.matches("<METRIC ").count() == sent && xml.contains(&total)).then_some(())
        });
    }
}
