//! Scrapes a real tree through `queue-metrics serve`, and reads its memory and CPU time from `/proc`. Linux only.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::race::{at_least, at_most, median};

const LEAVES: usize = 400;
const USERS: usize = 2000;
const ROUNDS: usize = 7;
/// The headers of a request.
const PLAIN: &str = "";
const GZIP: &str = "Accept-Encoding: gzip\r\n";
pub(crate) const ROOT_BEAN: &str = "/jmx?qry=Hadoop:service=ResourceManager,name=QueueMetrics,q0=root";

const YARN_SITE: &str = r#"<configuration>
  <property name="yarn.resourcemanager.scheduler.class" value="FifoScheduler"/>
  <property name="yarn.scheduler.capacity.user-metrics.enable" value="true"/>
  <property name="yarn.resource-types" value="yarn.io/gpu"/>
</configuration>"#;

/// The command, and the folder with its input.
struct Rig {
    command: PathBuf,
    folder: tempfile::TempDir,
}

struct Serving {
    child: Child,
    address: SocketAddr,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cpu {
    user: Duration,
    kernel: Duration,
}

impl Cpu {
    pub(crate) fn all(self) -> Duration {
        self.user + self.kernel
    }
}

pub(crate) fn run() {
    let rig = Rig::new();
    let serving = rig.serve(&[]);
    let tree_bytes = serving.peak_bytes();
    let series = count_series(serving.address, "/prom");
    println!(
        "\nserve: {LEAVES} leaves, {USERS} users, {series} series, {:.1} MB before the first scrape",
        tree_bytes / 1e6
    );
    let added = |serving: &Serving| (serving.peak_bytes() - tree_bytes) / series as f64;
    at_most("added peak memory of one /prom, in bytes a series", added(&serving), 32.0);

    let mut peer = Peer::new();
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (scrape, bean) = (serving.cpu_for("/prom", PLAIN, 4), serving.cpu_for(ROOT_BEAN, PLAIN, 100));
        let packed = serving.cpu_for("/prom", GZIP, 4).all().as_secs_f64();
        let [encode, pack] =
            peer.scrape().map(|time| time.as_secs_f64() * series as f64 / Peer::SERIES as f64);
        let (own, all) = (scrape.user.as_secs_f64(), scrape.all().as_secs_f64());
        let share = 100.0 * bean.all().as_secs_f64() / all;
        rounds.push([
            own * 1e3,
            all * 1e3,
            packed * 1e3,
            encode / own,
            encode / all,
            (encode + pack) / packed,
            share,
        ]);
    }
    let [own, all, packed, own_lead, lead, packed_lead, share] =
        std::array::from_fn(|figure| median(rounds.iter().map(|round| round[figure]).collect()));
    println!("  a scrape takes {all:.0} ms of CPU, of which {own:.0} ms are outside the kernel");
    at_least("series a second of CPU, over prometheus-client's encoder", lead, 5.0);
    at_least("the same outside the kernel, since that encoder writes to no socket", own_lead, 5.0);
    let packed_bytes = answer_bytes(serving.address, "/prom", GZIP) as f64;
    println!("  with gzip it takes {packed:.0} ms, and has {:.2} MB", packed_bytes / 1e6);
    at_least(
        "series a second of CPU with gzip, over that encoder and flate2's fastest level",
        packed_lead,
        5.0,
    );
    at_most("bytes a series with gzip", packed_bytes / series as f64, 4.44);
    at_most("root's bean, in percent of a scrape's CPU", share, 2.0);

    let serving = rig.serve(&[]);
    let ask_and_wait = |_| {
        let reader = ask(serving.address, "/prom", PLAIN);
        // Apart, so that they cannot all share one collection.
        std::thread::sleep(Duration::from_millis(300));
        reader
    };
    let _stalled: Vec<TcpStream> = (0..12).map(ask_and_wait).collect();
    assert_eq!(count_series(serving.address, "/prom"), series, "the 13th reader's series");
    at_most("the same with 12 readers that never read", added(&serving), 128.0);

    let serving = rig.serve(&[]);
    for when in ["as the first reading of the log", "once it has been read before"] {
        for _ in 0..20 {
            drop(ask(serving.address, "/prom", PLAIN));
        }
        let asked = Instant::now();
        count_series(serving.address, "/ws/v1/cluster/metrics");
        let millis = asked.elapsed().as_secs_f64() * 1e3;
        at_most(&format!("ms for the cluster document after 20 readers hang up, {when}"), millis, 20.0);
        serving.wait_until_idle();
    }

    let serving = rig.serve(&["--metrics-config", "ticks.properties"]);
    std::thread::sleep(Duration::from_millis(3500));
    at_most("peak memory after three idle ticks, over the tree's", serving.peak_bytes() / tree_bytes, 1.2);

    let lean = count_series(rig.serve(&["--lean"]).address, "/prom");
    at_most(
        &format!("the {lean} series of --lean, in percent"),
        100.0 * lean as f64 / series as f64,
        100.0 / 6.0,
    );
}

/// Builds the command, unless `QUEUE_METRICS` names one.
pub(crate) fn built_command() -> PathBuf {
    std::env::var_os("QUEUE_METRICS").map(PathBuf::from).unwrap_or_else(|| {
        let built = Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--release", "-p", "queue-metrics-cli"])
            .status();
        assert!(built.is_ok_and(|status| status.success()), "cannot build the command");
        std::env::current_exe().expect("this program has a path").with_file_name("queue-metrics")
    })
}

impl Rig {
    fn new() -> Self {
        let command = built_command();
        let folder = tempfile::tempdir().expect("a scratch folder");
        for (name, text) in
            [("log", &*log()), ("yarn-site.xml", YARN_SITE), ("ticks.properties", "*.period=1")]
        {
            std::fs::write(folder.path().join(name), text).expect("a scratch file");
        }
        Self { command, folder }
    }

    /// Returns once the log has been applied, without having asked the command anything.
    fn serve(&self, arguments: &[&str]) -> Serving {
        let mut command = Command::new(&self.command);
        command.current_dir(&self.folder).args(["serve", "log", "--conf", "yarn-site.xml", "--listen", "0"]);
        let mut child =
            command.args(arguments).stderr(Stdio::piped()).spawn().expect("cannot run the command");
        let mut messages = BufReader::new(child.stderr.take().expect("a pipe")).lines().map_while(Result::ok);
        let address = messages.next().and_then(|first| first.split('/').nth(2)?.parse().ok());
        let serving = Serving { child, address: address.expect("the command names its address first") };
        serving.wait_until_idle();
        serving
    }
}

/// Each user holds memory and a GPU in three leaves, in the default partition and in one more.
fn log() -> String {
    let mut log = String::new();
    for (user, turn) in (0..USERS).flat_map(|user| (0..3).map(move |turn| (user, turn))) {
        let leaf = (user * 7 + turn * 6) % LEAVES;
        let place = format!(
            r#""queue":"root.d{}.t{}.q{}","user":"user{user}""#,
            leaf / 100,
            leaf / 10 % 10,
            leaf % 10
        );
        let held =
            r#""containers":1,"each":{"memory-mb":2048,"vcores":1,"yarn.io/gpu":1},"decr_pending":false"#;
        for partition in ["", "gpu"] {
            _ = writeln!(log, r#"{{"op":"allocate_resources",{place},"partition":"{partition}",{held}}}"#);
        }
    }
    log
}

fn proc_file(process: u32, name: &str) -> String {
    std::fs::read_to_string(Path::new("/proc").join(process.to_string()).join(name)).expect("Linux")
}

/// `None` once it has ended.
pub(crate) fn peak_bytes_of(process: u32) -> Option<f64> {
    let status = proc_file(process, "status");
    Some(1024.0 * status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()?)
}

/// Linux gives it in hundredths of a second.
pub(crate) fn cpu_of(process: u32) -> Cpu {
    let stat = proc_file(process, "stat");
    let ticks = |field| stat.split_whitespace().nth(field).and_then(|ticks| ticks.parse::<u64>().ok());
    let [user, kernel] = [13, 14].map(|field| Duration::from_millis(10 * ticks(field).expect("a number")));
    Cpu { user, kernel }
}

impl Serving {
    fn wait_until_idle(&self) {
        let mut cpu = None;
        while cpu.replace(self.cpu()) != cpu {
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    fn peak_bytes(&self) -> f64 {
        peak_bytes_of(self.child.id()).expect("a running command")
    }

    fn cpu(&self) -> Cpu {
        cpu_of(self.child.id())
    }

    /// The mean over several requests, since one may take less than a tick.
    fn cpu_for(&self, path: &str, headers: &str, requests: u32) -> Cpu {
        let before = self.cpu();
        for _ in 0..requests {
            answer_bytes(self.address, path, headers);
        }
        let after = self.cpu();
        Cpu { user: (after.user - before.user) / requests, kernel: (after.kernel - before.kernel) / requests }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn ask(address: SocketAddr, path: &str, headers: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).expect("the command listens");
    stream.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).expect("the command reads");
    stream
}

fn answer_bytes(address: SocketAddr, path: &str, headers: &str) -> u64 {
    let mut answer = BufReader::with_capacity(1 << 20, ask(address, path, headers));
    std::io::copy(&mut answer, &mut std::io::sink()).expect("a whole answer")
}

fn count_series(address: SocketAddr, path: &str) -> usize {
    let lines = BufReader::with_capacity(1 << 20, ask(address, path, PLAIN))
        .split(b'\n')
        .map(|line| line.expect("a whole answer"));
    lines.skip_while(|line| line != b"\r").skip(1).filter(|line| !line.starts_with(b"#")).count()
}

/// prometheus-client, with series that have four labels like ours, and buffers that it keeps.
struct Peer {
    registry: Registry,
    text: String,
    packed: Vec<u8>,
}

impl Peer {
    const FAMILIES: usize = 47;
    const SETS: usize = 10_000;
    const SERIES: usize = Self::FAMILIES * Self::SETS;

    fn new() -> Self {
        let mut registry = Registry::default();
        let sets: Vec<[(&str, &str); 4]> = (0..Self::SETS)
            .map(|number| {
                let user = &*format!("user{}", number % 2003).leak();
                let queue =
                    format!("root.d{}.t{}.q{}", number / 100 % 4, number / 10 % 10, number % 10).leak();
                [("queue", &*queue), ("user", user), ("context", "yarn"), ("hostname", "node1")]
            })
            .collect();
        for number in 0..Self::FAMILIES {
            let family = Family::<[(&str, &str); 4], Gauge>::default();
            for labels in &sets {
                family.get_or_create(labels).set(if number % 10 == 0 { 2048 } else { 0 });
            }
            registry.register(format!("queue_metrics_aggregate_figure_number_{number}"), "A figure", family);
        }
        let mut peer = Self { registry, text: String::new(), packed: Vec::new() };
        peer.scrape();
        peer
    }

    /// The time that it takes to encode its series, and the time that flate2 then takes to pack them.
    fn scrape(&mut self) -> [Duration; 2] {
        self.text.clear();
        self.packed.clear();
        let started = Instant::now();
        prometheus_client::encoding::text::encode(&mut self.text, &self.registry)
            .expect("a string takes any text");
        let encoded = Instant::now();
        let mut gzip = GzEncoder::new(&mut self.packed, Compression::fast());
        gzip.write_all(self.text.as_bytes())
            .and_then(|()| gzip.try_finish())
            .expect("memory takes any bytes");
        [encoded - started, encoded.elapsed()]
    }
}
