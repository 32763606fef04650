//! What `serve`'s state costs for a large cluster: the start, the reading, a scrape's wait, and the disk. Linux only.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use support::process::Serving;

use crate::race::{at_least, at_most, median};
use crate::serve::{ROOT_BEAN, built_command, cpu_of};

const NODES: u64 = 10_000;
const APPS: u64 = 50_000;
const CONTAINERS_AN_APP: u64 = 10;
const USERS: u64 = 2000;
const LEAVES: u64 = 400;

/// Each app lives for a third of a day, and the cluster is restated as often.
const APPS_A_DAY: u64 = 3 * APPS;
const MILLIS_AN_APP: u64 = 86_400_000 / APPS_A_DAY;

/// 2026-01-01
const START: u64 = 1_767_225_600_000;

/// So many kills, each after so many more apps, meet the journal at all its lengths.
const KILLS: u64 = 10;
const APPS_A_KILL: u64 = APPS / 16;

/// A producer whose cluster stays the same size.
struct Cluster {
    /// The apps before this have been started, and the last [`APPS`] of them are running.
    next_app: u64,
    lines: u64,
}

pub(crate) fn run() {
    let (command, folder) = (built_command(), tempfile::tempdir().expect("a scratch folder"));
    // With the seconds until it was ready: on the wall, and of its CPU.
    let serve = |arguments: &str| {
        let started = Instant::now();
        let serving = Serving::spawn(
            Command::new(&command).arg("serve").args(arguments.split(' ')).current_dir(&folder),
        );
        while !serving.is_ready() {
            std::thread::sleep(Duration::from_millis(10));
        }
        ([started.elapsed(), cpu_of(serving.id()).all()].map(|it| it.as_secs_f64()), serving)
    };
    println!("\nstate: {NODES} nodes, {APPS} apps, {} containers", APPS * CONTAINERS_AN_APP);

    let mut cluster = Cluster { next_app: APPS, lines: 0 };
    let mut log = BufWriter::new(File::create(folder.path().join("log")).expect("a scratch file"));
    cluster.restate(&mut log);
    fs::copy(folder.path().join("log"), folder.path().join("restatement")).expect("a scratch file");
    let read_once = || serve("--follow restatement --no-state").0;
    let [wall, cpu] = read_once();
    println!("  one restatement, of {} lines, takes {wall:.2} s, and {cpu:.2} s of CPU", cluster.lines);
    // Each start is compared with a reading just before it, since the machine's speed drifts.
    let restart = |arguments: &str| {
        let (once, (cost, serving)) = (read_once(), serve(arguments));
        ([0, 1].map(|kind| cost[kind] / once[kind]), serving)
    };

    cluster.go_on_to(APPS + APPS_A_DAY, &mut log);
    let without = serve("--follow log --no-state").0;
    let (with, serving) = serve("--follow log --state state");
    println!(
        "  a day, of {} lines, takes {:.1} s without a state and {:.1} s with one",
        cluster.lines, without[0], with[0]
    );
    at_least("lines a second with a state, over those without", without[0] / with[0], 2.0 / 3.0);
    at_least("the same by CPU time", without[1] / with[1], 2.0 / 3.0);
    assert_eq!(serving.figure("EventLog", "BadLines"), Some(0));
    drop(serving);
    let (cost, mut serving) = restart("--follow log --state state");
    println!("  a kill while it reads at full speed makes the next start take {:.2} restatements", cost[0]);
    serving.signal("TERM");
    fs::remove_file(folder.path().join("log")).expect("a scratch file");

    let (mut sizes, mut longest_wait) = (Vec::new(), Duration::ZERO);
    let last_day = std::env::var("STATE_DAYS").map_or(10, |days| days.parse().expect("a number of days"));
    for days in [1, last_day] {
        let mut serving = serve("- --state state").1;
        cluster.feed(APPS + days * APPS_A_DAY, &serving);
        serving.signal("TERM");
        sizes.push((cluster.next_app, megabytes(&folder.path().join("state"))));

        let (mut costs, mut peak) = (Vec::new(), 0.0_f64);
        for _ in 0..KILLS {
            let (cost, serving) = restart("- --state state");
            costs.push(cost);
            let apps = cluster.next_app + APPS_A_KILL;
            longest_wait = longest_wait.max(longest_scrape(&serving, || cluster.feed(apps, &serving)));
            peak = peak.max(crate::serve::peak_bytes_of(serving.id()).expect("a running command"));
        }
        println!("  after day {days}, with at most {:.0} MB of memory:", peak / 1e6);
        for (kind, name) in ["time", "CPU time"].into_iter().enumerate() {
            let all = || costs.iter().map(|cost| cost[kind]);
            at_most(&format!("median {name} to be ready, in restatements"), median(all().collect()), 2.0);
            at_most("the same at worst", all().fold(0.0, f64::max), 2.0);
        }
    }
    at_most("the longest scrape of root's bean, through checkpoints, in s", longest_wait.as_secs_f64(), 1.0);

    let [(first_apps, first), (last_apps, last)] = sizes[..] else { unreachable!() };
    let a_day = (last - first) * APPS_A_DAY as f64 / (last_apps - first_apps) as f64;
    println!("  the database has {first:.0} MB after a day, and grows by {a_day:.1} MB a day");
    println!("  that makes {:.0} MB for 30 days", first + 29.0 * a_day);
    let started = Instant::now();
    let bill = Command::new(&command)
        .args(["replay", "--state", "state", "--format", "usage"])
        .current_dir(&folder)
        .output();
    assert!(bill.is_ok_and(|bill| bill.status.success()), "cannot print the bill");
    println!("  the bill of {last_day} days takes {:.1} s", started.elapsed().as_secs_f64());
}

fn megabytes(folder: &Path) -> f64 {
    let files = folder.read_dir().expect("the state's folder").flatten();
    files.map(|file| file.metadata().map_or(0, |it| it.len())).sum::<u64>() as f64 / 1e6
}

fn longest_scrape(serving: &Serving, meanwhile: impl FnOnce()) -> Duration {
    let (is_over, address) = (AtomicBool::new(false), serving.address);
    std::thread::scope(|scope| {
        let scraper = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            while !is_over.load(Relaxed) {
                let asked = Instant::now();
                assert_eq!(support::http::get(address, ROOT_BEAN).expect("an answer").0, 200);
                longest = longest.max(asked.elapsed());
                std::thread::sleep(Duration::from_millis(20));
            }
            longest
        });
        meanwhile();
        is_over.store(true, Relaxed);
        scraper.join().expect("every scrape succeeds")
    })
}

impl Cluster {
    /// Returns once the command has applied the lines.
    fn feed(&mut self, apps: u64, serving: &Serving) {
        self.go_on_to(apps, &mut BufWriter::with_capacity(1 << 16, serving.input()));
        serving.wait_for("EventLog", "Events", self.lines.cast_signed());
    }

    fn go_on_to(&mut self, apps: u64, out: &mut impl Write) {
        while self.next_app < apps {
            let (old, new) = (self.next_app - APPS, self.next_app);
            self.next_app += 1;
            for container in old * CONTAINERS_AN_APP..(old + 1) * CONTAINERS_AN_APP {
                self.line(
                    out,
                    format_args!(r#""set_container","container":"container_{container}","state":"finished""#),
                );
            }
            self.line(out, format_args!(r#""set_app","app":"application_{old}","state":"completed""#));
            self.state_app(new, out);
            if self.next_app.is_multiple_of(APPS) {
                self.restate(out);
            }
        }
        out.flush().expect("the log takes lines");
    }

    fn restate(&mut self, out: &mut impl Write) {
        self.line(out, format_args!(r#""begin_restate""#));
        for node in 0..NODES {
            self.line(
                out,
                format_args!(
                    r#""set_node","node":"node{node}:8041","resource":{{"memory-mb":262144,"vcores":64}}"#
                ),
            );
        }
        (self.next_app - APPS..self.next_app).for_each(|app| self.state_app(app, out));
        self.line(out, format_args!(r#""end_restate""#));
        out.flush().expect("the log takes lines");
    }

    fn state_app(&mut self, app: u64, out: &mut impl Write) {
        let (user, leaf) = (app % USERS, (app % USERS * 7 + app / USERS % 3) % LEAVES);
        let place = format!(r#""queue":"root.d{}.q{leaf}","user":"user{user}""#, leaf / 20);
        self.line(out, format_args!(r#""set_app","app":"application_{app}",{place},"state":"running""#));
        for container in app * CONTAINERS_AN_APP..(app + 1) * CONTAINERS_AN_APP {
            let (node, size) = (container % NODES, r#"{"memory-mb":2048,"vcores":1}"#);
            self.line(out, format_args!(
                r#""set_container","container":"container_{container}","app":"application_{app}","resource":{size},"state":"running","node":"node{node}:8041""#
            ));
        }
    }

    fn line(&mut self, out: &mut impl Write, rest: std::fmt::Arguments<'_>) {
        self.lines += 1;
        let at = START + self.next_app * MILLIS_AN_APP;
        writeln!(out, r#"{{"op":{rest},"at":{at}}}"#).expect("the log takes lines");
    }
}
