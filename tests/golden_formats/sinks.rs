use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use metrics2::sink::{FileSink, GangliaSink, GraphiteSink, RollingFileSink, Slope, StatsDSink};
use metrics2::testing::get_metrics;
use metrics2::{MetricsRecord, MetricsSink};
use serde_json::Value;
use support::golden;
use support::sinks::UdpListener;

use crate::records::{Records, timed};
use crate::{items, text};

fn write(sink: &mut impl MetricsSink, records: impl IntoIterator<Item = MetricsRecord>) {
    records.into_iter().for_each(|record| sink.put_metrics(&record).unwrap());
    sink.flush().unwrap();
}

/// Hadoop's test rig left `Hostname` off two records, and a system does not.
fn with_hostnames(lines: &Value) -> String {
    text(lines)
        .replace("c\\d, ", "c\\d, Hostname=node1.example.com, ")
        .replace("Empty\n", "Empty: Hostname=node1.example.com\n")
}

#[test]
fn file_lines_are_hadoops_and_are_appended() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "older\n").unwrap();
    write(&mut FileSink::new(file.path()), (0..6).map(timed));
    let expected = with_hostnames(&golden("sink-file")["text"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("older\n{expected}"));
}

#[test]
fn rolling_files_are_hadoops() {
    let (golden, base) = (golden("sink-rolling"), tempfile::tempdir().unwrap());
    for file in items(&golden["files"]) {
        write(&mut RollingFileSink::new(base.path(), "rm"), (1..5).map(timed));
        let file = text(file).replace("yyyyMMddHH", "2023111422").replace("HOST", "node1.example.com");
        assert_eq!(fs::read_to_string(base.path().join(file)).unwrap(), with_hostnames(&golden["text"]));
    }
}

#[test]
fn graphite_lines_are_hadoops_with_each_segment_cleaned() {
    for case in items(&golden("sink-graphite")["cases"]) {
        for dots_as_levels in [true, false] {
            let server = TcpListener::bind("127.0.0.1:0").unwrap();
            let sink = GraphiteSink::new("127.0.0.1", server.local_addr().unwrap().port());
            let sink = sink.with_prefix(case["options"]["metrics_prefix"].as_str().unwrap_or_default());
            write(&mut if dots_as_levels { sink.with_dots_as_levels() } else { sink }, (0..6).map(timed));
            let mut sent = String::new();
            server.accept().unwrap().0.read_to_string(&mut sent).unwrap();

            let finite = text(&case["text"])
                .lines()
                .filter(|line| !line.contains(" NaN ") && !line.contains(" Infinity "));
            let mut expected: String =
                finite.map(|line| format!("{}\n", line.trim_start_matches('.'))).collect();
            expected = expected.replace(r#"a "b" c\d"#, "a%20%22b%22%20c%5Cd.Hostname=node1.example.com");
            if !dots_as_levels {
                expected =
                    expected.replace("=root.", "=root_").replace("node1.example.com", "node1_example_com");
            }
            assert_eq!(sent, expected);
        }
    }
}

#[test]
fn statsd_lines_are_hadoops_with_tags_and_true_figures() {
    for case in items(&golden("sink-statsd")["cases"]) {
        let (server, options) = (UdpListener::bind(), &case["options"]);
        let mut sink = StatsDSink::new("127.0.0.1", server.port());
        sink = options["service.name"].as_str().into_iter().fold(sink, StatsDSink::with_service_name);
        sink = match options["host.name"].as_str() {
            Some(host) => sink.with_hostname(host),
            None => sink.without_hostname(),
        };
        let tags = ["Queue.root_a.", "Queue.root_b.", "", "Note.a-20-22b-22-20c-5Cd.", "", "Queue.root_b."];
        for (number, hadoops) in items(&case["datagrams_per_record"]).iter().enumerate() {
            write(&mut sink, get_metrics(&Records::numbered([number])));
            let finite = hadoops
                .as_array()
                .unwrap()
                .iter()
                .map(text)
                .filter(|it| !it.contains("NaN") && !it.contains("Inf"));
            let expected = finite.map(|datagram| {
                let datagram = datagram.trim_start_matches("null.").replace(":6|c", ":1|c");
                let datagram = ["QueueMetrics.", "odd-record."]
                    .iter()
                    .fold(datagram, |it, record| it.replace(record, &format!("{record}{}", tags[number])));
                datagram
                    .strip_suffix(":-2|g")
                    .map_or(datagram.clone(), |name| format!("{name}:0|g\n{datagram}"))
            });
            assert_eq!(server.received_text().join("\n"), expected.collect::<Vec<_>>().join("\n"));
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn ganglia_datagrams_are_hadoops_with_longs_as_doubles() {
    let golden = golden("sink-ganglia");
    let cases: Vec<&Value> =
        items(&golden["cases"]).iter().filter(|case| case["sink"] == "GangliaSink31").collect();
    assert_eq!(cases.len(), 3);
    for case in cases {
        let server = UdpListener::bind();
        let mut sink = GangliaSink::new("127.0.0.1", server.port()).with_hostname("node1.example.com");
        if case["mode"] == "sparse" {
            sink = sink.sparse();
        }
        if case["options"].get("units").is_some() {
            let (nan, inf, seconds) =
                ("default.odd.record.Nan", "default.odd.record.Inf", Duration::from_secs);
            sink = sink
                .with_tags("yarn", ["Queue"])
                .with_tags("jvm", ["*"])
                .with_units(nan, "ms")
                .with_slope(inf, Slope::Zero);
            sink = sink.with_tmax(inf, seconds(70)).with_tmax(nan, seconds(80)).with_dmax(inf, seconds(90));
        }
        for (number, hadoops) in items(&case["datagrams_per_record"]).iter().enumerate() {
            write(&mut sink, get_metrics(&Records::numbered([number])));
            let as_double = |datagram: &Value| match number {
                2 => text(datagram).to_owned(),
                _ => text(datagram).replace(&hex(b"\0\0\0\x05float\0\0\0"), &hex(b"\0\0\0\x06double\0\0")),
            };
            let expected: Vec<String> = hadoops.as_array().unwrap().iter().map(as_double).collect();
            let sent: Vec<String> = server.received().iter().map(|datagram| hex(datagram)).collect();
            if case["mode"] == "sparse" {
                assert_eq!(sent, expected);
            } else {
                assert_eq!(
                    (sent.len(), sent.chunks(2).collect::<BTreeSet<_>>()),
                    (expected.len(), expected.chunks(2).collect())
                );
            }
        }
    }
}
