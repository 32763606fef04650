//! The files of `docs/service`, under the programs that they are for.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use support::eventually;
use support::http::get;
use support::process::{Serving, allocation};

use crate::{command, free_port, listening, loopback, succeeds, tool};

const UNIT: &str = include_str!("../../docs/service/queue-metrics.service");
const ROTATION: &str = include_str!("../../docs/service/logrotate.conf");
const JOB: &str = include_str!("../../docs/service/prometheus.yml");

/// A machine whose root is a temporary folder.
struct Machine {
    root: tempfile::TempDir,
    port: u16,
}

impl Machine {
    fn new() -> Self {
        let machine = Self { root: tempfile::tempdir().unwrap(), port: free_port() };
        fs::create_dir_all(machine.log().parent().unwrap()).unwrap();
        machine
    }

    fn log(&self) -> PathBuf {
        self.root.path().join("var/log/queue-metrics/events.jsonl")
    }

    /// The text of one of our files, with this machine's paths and port.
    fn localized(&self, text: &str) -> String {
        text.replace("/var/", &format!("{}/var/", self.root.path().display()))
            .replace("/usr/local/bin/queue-metrics", command().to_str().unwrap())
            .replace(":8088", &format!(":{}", self.port))
    }

    fn install(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::write(&path, self.localized(text)).unwrap();
        path
    }

    /// Runs the unit's own command line.
    fn start(&self) -> Serving {
        let line = self.localized(UNIT.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap());
        let (program, arguments) = line.split_once(' ').unwrap();
        let serving = Serving::spawn(Command::new(program).args(arguments.split(' ')));
        serving.wait_until_ready();
        serving
    }

    /// So many lines, each of which allocates one container, and has a time of its own.
    fn produce(&self, seconds: std::ops::Range<u64>) {
        let line = |second| {
            allocation("root.a", "ann", 1).replacen('{', &format!(r#"{{"at":{},"#, 1_772_323_200 + second), 1)
                + "\n"
        };
        let mut log = File::options().append(true).create(true).open(self.log()).unwrap();
        log.write_all(seconds.map(line).collect::<String>().as_bytes()).unwrap();
    }
}

/// A program that was only unpacked, with the libraries beside it.
fn unpacked(program: &str) -> Command {
    let folders = ["root/lib", "root/usr/lib"].map(|top| tool("root").with_file_name(top));
    let folders = folders.iter().flat_map(|top| top.read_dir().into_iter().flatten().flatten());
    let folders = folders.flat_map(|folder| [folder.path().join("systemd"), folder.path()]);
    let mut command = Command::new(tool(program));
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    command
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_finds_no_fault_in_the_unit() {
    let machine = Machine::new();
    let complaints = |unit: &str| {
        let mut verify = unpacked("root/usr/bin/systemd-analyze");
        let units = ["root/lib/systemd/system", "root/usr/lib/systemd/system"]
            .map(|it| tool("root").with_file_name(it));
        verify.env("SYSTEMD_UNIT_PATH", std::env::join_paths(units).unwrap());
        let output =
            verify.args(["verify", "--man=no"]).arg(machine.install("queue-metrics.service", unit)).output();
        let output = output.unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(complaints(UNIT), (true, String::new()));
    assert!(complaints(&UNIT.replace("StateDirectoryMode", "StateMode")).1.contains("StateMode"));
}

#[test]
#[ignore = "needs logrotate"]
fn logrotate_loses_no_line_while_the_service_runs_or_is_down() {
    let machine = Machine::new();
    let (rule, status) = (machine.install("rule", ROTATION), machine.root.path().join("status"));
    let mut lines = 0;
    let mut pass_days = |days| {
        for _ in 0..days {
            machine.produce(lines..lines + 10);
            lines += 10;
            succeeds(
                unpacked("root/usr/sbin/logrotate").arg("--force").arg("--state").args([&status, &rule]),
            );
        }
        lines.cast_signed()
    };
    machine.produce(0..0);
    for (days_up, days_down) in [(5, 3), (12, 13), (1, 0)] {
        let serving = machine.start();
        serving.wait_for("EventLog", "Events", pass_days(days_up));
        assert_eq!(["Gaps", "LateLines"].map(|name| serving.figure("EventLog", name)), [Some(0); 2]);
        drop(serving);
        pass_days(days_down);
    }
    assert!(machine.log().with_extension("jsonl.14.gz").exists());
    assert_eq!(machine.start().figure("QueueMetrics,q0=root", "AllocatedContainers"), Some(340));
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_through_restarts_and_sees_no_reset() {
    let (machine, port) = (Machine::new(), free_port());
    machine.install("alerts.yml", include_str!("../../docs/alerts.yml"));
    succeeds(
        Command::new(tool("root/usr/bin/promtool"))
            .args(["check", "config"])
            .arg(machine.install("job", JOB)),
    );
    machine.install("job", &JOB.replace("15s", "50ms"));
    let mut prometheus = Command::new(tool("root/usr/bin/prometheus"));
    prometheus.args(["--config.file=job", "--storage.tsdb.path=data"]).current_dir(machine.root.path());
    let _prometheus = listening(prometheus.arg(format!("--web.listen-address={}", loopback(port))), port);
    let ask = |query: &str| -> Option<f64> {
        let query: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let answer = get(loopback(port), &format!("/api/v1/query?query={query}")).ok()?.1;
        serde_json::from_str::<Value>(&answer).ok()?.pointer("/data/result/0/value/1")?.as_str()?.parse().ok()
    };
    let see =
        |query: &str, value: u64| eventually(query, || ask(query).filter(|&found| found == value as f64));

    let allocated = r#"queue_metrics_aggregate_containers_allocated_total{queue="root",user=""}"#;
    // Each part takes many scrapes to read.
    const LINES: u64 = 10_000;
    for (round, signal) in (0..).zip(["KILL", "TERM", "KILL"]) {
        machine.produce(round * LINES..(round + 1) * LINES);
        let mut serving = machine.start();
        see(allocated, (round + 1) * LINES);
        serving.signal(signal);
        see("up", 0);
        rotate_away(&machine.log());
    }
    for counter in [allocated, "queue_metrics_aggregate_memory_mb_seconds_total", "event_log_events_total"] {
        assert_eq!(ask(&format!("max(resets({counter}[1h]))")), Some(0.0), "{counter}");
        assert_eq!(ask(&format!("max(changes({counter}[1h]))")), Some(2.0), "{counter}");
    }
}

/// The file before it is lost.
fn rotate_away(log: &Path) {
    fs::rename(log, log.with_extension("jsonl.1")).unwrap();
}
