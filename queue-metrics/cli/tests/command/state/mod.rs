//! What `serve` keeps over a restart.

mod bill;
mod files;
mod kills;
mod readiness;
mod refusals;
mod reload;
mod sinks;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use support::process::Serving;
use tempfile::TempDir;

use crate::COMMAND;
use crate::producers::{ROOT, append};

/// 2026-03-01T00:00Z, in milliseconds.
const START: u64 = 1_772_323_200_000;

const FOLLOW: &str = "--follow log --state state";

/// A folder in which the command runs, and which is its home too.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn append(&self, name: &str, text: &str) {
        append(&self.path(name), text);
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// As gzip does. Other packers do not keep the file's time.
    fn pack(&self, name: &str, keeps_time: bool) {
        let packed = fs::File::create(self.path(&format!("{name}.gz"))).unwrap();
        let mut packer = GzEncoder::new(packed, Compression::fast());
        packer.write_all(&fs::read(self.path(name)).unwrap()).unwrap();
        let packed = packer.finish().unwrap();
        if keeps_time {
            packed.set_modified(self.path(name).metadata().unwrap().modified().unwrap()).unwrap();
        }
        self.remove(name);
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(COMMAND);
        command.args(arguments.split(' ')).current_dir(&self.0).env("TZ", "UTC").env("HOME", self.0.path());
        command.env_remove("XDG_STATE_HOME").env_remove("STATE_DIRECTORY");
        command
    }

    fn spawn(&self, arguments: &str) -> Serving {
        Serving::spawn(&mut self.command(&format!("serve {arguments}")))
    }

    #[track_caller]
    fn serve(&self, arguments: &str) -> Serving {
        let serving = self.spawn(arguments);
        serving.wait_until_ready();
        serving
    }

    /// The status, output and messages.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// `source` is a log, or `--state` and a folder.
    #[track_caller]
    fn bill(&self, source: &str, options: &str) -> String {
        let (_, bill, messages) =
            self.run(format!("replay {source} --format usage-csv {options}").trim_end());
        assert!(bill.lines().count() > 1, "{messages}");
        bill
    }

    /// The contents of the database and its log.
    fn stored(&self) -> [Vec<u8>; 2] {
        ["state/state.db", "state/state.db-wal"].map(|name| fs::read(self.path(name)).unwrap_or_default())
    }
}

/// A line that allocates so many containers, so many minutes after the start. Reading it twice would show.
fn dated(containers: u64) -> String {
    plain("allocate_resources", "root.a", "ann", containers, START + containers * 60_000).to_string() + "\n"
}

fn plain(op: &str, queue: &str, user: &str, containers: u64, at: u64) -> Value {
    let mut line = json!({"op": op, "queue": queue, "user": user, "containers": containers, "at": at});
    line["each"] = json!({"memory-mb": 1024, "vcores": 1});
    if op == "allocate_resources" {
        line["decr_pending"] = false.into();
    }
    line
}

/// The lines about one app, which begin ten minutes after those of the last. Some are late, and a few are bad.
fn episode(number: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(number);
    let (queue, user) = (format!("root.q{}", rng.u8(..2)), format!("u{}", rng.u8(..2)));
    let (app, node, at) = (format!("a{number}"), format!("n{}", number % 3), START + number * 600_000);
    let partition = if number.is_multiple_of(3) { "x" } else { "" };
    let (container, size) =
        (format!("c{number}"), json!({"memory-mb": 512 * rng.u32(1..9), "gpu": rng.u8(..3)}));
    let end = ["completed", "failed", "killed"][rng.usize(..3)];
    let lines = [
        json!({"op": "set_node", "node": node, "partition": partition, "resource": {"memory-mb": 65536}, "at": at}),
        json!({"op": "set_app", "app": app, "queue": queue, "user": user, "state": "running", "at": at}),
        json!({"op": "set_container", "container": container, "app": app, "resource": size, "state": "pending",
            "partition": partition, "at": at + 1}),
        json!({"op": "set_container", "container": container, "state": "running", "node": node,
            "at": at + rng.u64(2..60_000)}),
        plain("allocate_resources", &queue, &user, 2, at + 70_000),
        json!({"op": "set_limit", "queue": queue, "resource": {"vcores": 100_000 + number}, "at": at + 80_000}),
        plain("release_resources", &queue, &user, 1, at + rng.u64(90_000..500_000)),
        json!({"op": "set_app", "app": format!("a{}", number.wrapping_sub(4)), "state": end,
            "at": at - rng.u64(..900_000)}),
    ];
    let lines = lines[..if number < 4 { 7 } else { 8 }].iter().map(|line| format!("{line}\n"));
    lines.chain((rng.u8(..20) == 0).then(|| "bad\n".to_owned())).collect()
}

fn episodes(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(episode).collect()
}

/// The series of `/metrics` that follow from the log alone.
fn figures(text: &str) -> BTreeMap<String, f64> {
    let ages =
        ["oldest_pending", "_running_", "per_second", "avg_time", "dropped_messages", "event_log_ended"];
    let lines = text.lines().filter(|line| line.contains(r#"context="yarn""#));
    let series =
        lines.filter(|line| !ages.iter().any(|age| line.contains(age))).filter_map(|it| it.rsplit_once(' '));
    series.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[track_caller]
fn assert_same_figures(found: &Serving, wanted: &Serving) {
    let [found, wanted] = [found, wanted].map(|serving| figures(&serving.get("/metrics")));
    let names = wanted.keys().chain(found.keys());
    let differences = names.filter(|&name| found.get(name) != wanted.get(name));
    let differences: Vec<_> =
        differences.map(|name| (name, found.get(name), wanted.get(name))).take(9).collect();
    assert!(differences.is_empty() && wanted.len() > 50, "{differences:#?}");
}

/// The containers that were ever allocated, and the gaps in the log.
fn counted(serving: &Serving) -> (i64, i64) {
    (
        serving.figure(ROOT, "AggregateContainersAllocated").unwrap(),
        serving.figure("EventLog", "Gaps").unwrap(),
    )
}

fn wait_for_lines(serving: &Serving, log: &str) {
    let bad = log.lines().filter(|&line| line == "bad").count();
    serving.wait_for("EventLog", "Events", (log.lines().count() - bad) as i64);
    serving.wait_for("EventLog", "BadLines", bad as i64);
}
