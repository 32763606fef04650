//! The cost of a line of an event log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use allocation_counter::measure;
use metrics2::{ManualClock, MetricsSystem};
use queue_metrics::QueueTree;
use queue_metrics::events::Replay;

use crate::race::{Contestant, Race, at_most};

const SIZE: &str = r#"{"memory-mb":2048,"vcores":2}"#;
const NODES: usize = 100;
const CONTAINERS_AN_APP: usize = 4;

/// Whole lives of apps, each with an id of its own, in 10 queues and for 100 users.
struct Log {
    text: String,
    apps: usize,
    replays: AtomicU64,
}

pub(crate) fn run() {
    let (short, long, stated) = (Log::of_calls(5000), Log::of_calls(50_000), Log::of_states(25_000));
    let (late, many) = (stated.an_hour_late(), Log::of_states(250_000));
    let results = Race { threads: 1, calls: 1, rounds: 7 }.run(
        "replay",
        &[
            short.contestant("40,000 calls"),
            long.contestant("400,000 calls"),
            stated.contestant("state lines"),
            late.contestant("the same, an hour late"),
            many.contestant("ten times the state lines"),
        ],
    );
    let [call, state] = [("400,000 calls", &long), ("state lines", &stated)].map(|(name, log)| {
        let nanos = results.nanos(name) / log.lines();
        println!("  {name}: {nanos:.0} ns a line");
        nanos
    });
    // At 5451e9a it was 1.5, and the aim is to stay within a quarter of that.
    at_most("time of a state line over a call's", state / call, 1.5 * 1.25);
    at_most(
        "time for late lines over that for punctual ones",
        results.lead("state lines", "the same, an hour late"),
        2.0,
    );
    at_most(
        "time for ten times the state lines",
        results.lead("state lines", "ten times the state lines"),
        12.0,
    );
    let [enough, more] = [&Log::of_states(125_000), &many].map(|log| measure(|| log.replay()).bytes_max);
    at_most(
        &format!("peak memory for twice the ended apps, over {enough} bytes"),
        more as f64 / enough as f64,
        1.05,
    );
    at_most("time for ten times the log", results.lead("40,000 calls", "400,000 calls"), 12.0);

    let [short_use, long_use] = [&short, &long].map(|log| measure(|| log.replay()));
    let growth = long_use.bytes_max as f64 / short_use.bytes_max as f64;
    at_most(&format!("peak memory for ten times the log, over {} bytes", short_use.bytes_max), growth, 1.05);
    let added = (long_use.count_total - short_use.count_total) as f64 / (long.apps - short.apps) as f64;
    at_most("allocations for an app's eight calls, whose only new name is its id", added, 1.0);
}

impl Log {
    fn of_calls(apps: usize) -> Self {
        let size = format!(r#""containers":{CONTAINERS_AN_APP},"each":{SIZE}"#);
        let life = |number: usize| {
            let app = format!(r#""app":"app{number}""#);
            let calls: [(&str, &str); 8] = [
                ("submit_app", &app),
                ("submit_app_attempt", &app),
                ("incr_pending_resources", &size),
                ("run_app_attempt", &app),
                ("allocate_resources", &size),
                ("release_resources", &size),
                ("finish_app_attempt", &app),
                ("finish_app", r#""state":"completed""#),
            ];
            calls.map(|(op, rest)| line(op, number, &format!("{},{rest}", place(number)))).concat()
        };
        Self { text: (0..apps).map(life).collect(), apps, replays: AtomicU64::default() }
    }

    /// Each container is pending, runs on a node and finishes, with a line for each step.
    fn of_states(apps: usize) -> Self {
        let node = |number: usize| line("set_node", 0, &format!(r#""node":"n{number}","resource":{SIZE}"#));
        let life = |number: usize| {
            let app = |rest: &str| line("set_app", number, &format!(r#""app":"app{number}",{rest}"#));
            let containers = |rest: &str| -> String {
                let fields = |index: usize| format!(r#""container":"c{number}_{index}",{rest}"#);
                (0..CONTAINERS_AN_APP).map(|index| line("set_container", number, &fields(index))).collect()
            };
            [
                app(&format!(r#"{},"state":"pending""#, place(number))),
                containers(&format!(r#""app":"app{number}","state":"pending","resource":{SIZE}"#)),
                app(r#""state":"running""#),
                containers(&format!(r#""state":"running","node":"n{}""#, number % NODES)),
                containers(r#""state":"finished""#),
                app(r#""state":"completed""#),
            ]
            .concat()
        };
        let text = (0..NODES).map(node).chain((0..apps).map(life)).collect();
        Self { text, apps, replays: AtomicU64::default() }
    }

    /// The same lines, after one that sets the clock an hour past the last of them.
    fn an_hour_late(&self) -> Self {
        let text = line("add_queue", self.apps + 3_600_000, r#""queue":"root""#) + &self.text;
        Self { text, apps: self.apps, replays: AtomicU64::default() }
    }

    fn lines(&self) -> f64 {
        self.text.lines().count() as f64
    }

    fn contestant(&self, name: &'static str) -> Contestant<'_> {
        Contestant::new(name, |_, _| self.replay(), || self.replays.load(Relaxed))
    }

    fn replay(&self) {
        let system = MetricsSystem::with_clock("Bench", ManualClock::new());
        // As in the command.
        let tree = QueueTree::builder().user_metrics(true);
        let mut replay = Replay::new(tree, &system).expect("a new system");
        assert!(replay.read(self.text.as_bytes()).all(|step| step.is_ok()));
        let root = replay.tree().queue("root").expect("a legal path");
        let totals = (root.apps_completed(), root.aggregate_containers_released(), root.allocated_mb());
        assert_eq!(totals, (self.apps as u64, (self.apps * CONTAINERS_AN_APP) as u64, 0));
        self.replays.fetch_add(1, Relaxed);
    }
}

fn place(app: usize) -> String {
    format!(r#""queue":"root.q{}","user":"user{}""#, app % 10, app % 100)
}

fn line(op: &str, at: usize, fields: &str) -> String {
    format!("{{\"op\":\"{op}\",\"at\":{at},{fields}}}\n")
}
