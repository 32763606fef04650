//! Memory, and how time grows with the input.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use allocation_counter::measure;
use metrics2::{ManualClock, MetricsSystem, MutableCounterLong};
use queue_metrics::events::Replay;
use queue_metrics::{App, Containers, QueueTree, Resource};

use crate::race::{Contestant, Race, at_most};
use crate::scrape;

const EVENTS_AN_APP: usize = 8;

pub(crate) fn run() {
    println!("\nmemory");
    at_most("bytes for a user in a queue, with all their sources", bytes_a_user(), 2048.0);
    at_most("bytes for an idle counter", size_of::<MutableCounterLong>() as f64, 48.0);

    let race = Race { threads: 1, calls: 1, rounds: 15 };
    let sizes = [("1,000 sources", 1000), ("10,000 sources", 10_000), ("100,000 sources", 100_000)];
    let results = race.run("collect and encode", &sizes.map(|(name, sources)| scrape::ours(name, sources)));
    for pair in sizes.windows(2) {
        at_most(
            &format!("time for {} over that for {}", pair[1].0, pair[0].0),
            results.lead(pair[0].0, pair[1].0),
            12.0,
        );
    }

    let logs = [5000, 50_000].map(log);
    let replays: [AtomicU64; 2] = Default::default();
    let contestant = |name: &'static str, index: usize| {
        let (log, replays) = (&logs[index], &replays[index]);
        Contestant::new(name, |_, _| _ = replays.fetch_add(replay(log), Relaxed), || replays.load(Relaxed))
    };
    let results = race.run("replay", &[contestant("40,000 events", 0), contestant("400,000 events", 1)]);
    at_most("time for ten times the log", results.lead("40,000 events", "400,000 events"), 12.0);
    let [short, long] = logs.each_ref().map(|log| measure(|| _ = replay(log)).bytes_max as f64);
    at_most(&format!("peak memory for ten times the log, over {short} bytes"), long / short, 1.05);
}

/// Each user has run an app and holds a container, and two collections have seen them change.
fn bytes_a_user() -> f64 {
    const USERS: u32 = 5000;
    let system = MetricsSystem::new("Bench");
    let tree = QueueTree::builder().user_metrics(true).register(&system).expect("a new system");
    let queue = tree.queue("root.a").expect("a legal path");
    let round = || {
        for app in (0..USERS).map(|number| App::new(format!("app{number}"), format!("user{number}"))) {
            queue.submit_app(&app);
            queue.submit_app_attempt(&app);
            queue.run_app_attempt(&app);
            queue.allocate_resources(app.user(), &Containers::each(1, Resource::new(1024, 1)));
            queue.finish_app_attempt(&app);
        }
        assert_eq!(
            system.snapshot().sources().filter(|(name, _)| name.contains(",user=")).count(),
            4 * USERS as usize
        );
    };
    measure(|| {
        round();
        round();
    })
    .bytes_current as f64
        / f64::from(USERS)
}

/// Whole lives of apps, each with an id of its own, in 10 queues and for 100 users.
fn log(apps: usize) -> String {
    let size: &str = r#""containers":4,"each":{"memory-mb":2048,"vcores":2}"#;
    let life = |number: usize| {
        let app = format!(r#""app":"app{number}""#);
        let events: [(&str, &str); EVENTS_AN_APP] = [
            ("submit_app", &app),
            ("submit_app_attempt", &app),
            ("incr_pending_resources", size),
            ("run_app_attempt", &app),
            ("allocate_resources", size),
            ("release_resources", size),
            ("finish_app_attempt", &app),
            ("finish_app", r#""state":"completed""#),
        ];
        let place = format!(r#""at":{number},"queue":"root.q{}","user":"user{}""#, number % 10, number % 100);
        events.map(|(op, rest)| format!("{{\"op\":\"{op}\",{place},{rest}}}\n")).concat()
    };
    (0..apps).map(life).collect()
}

/// 1, once the totals have been checked.
fn replay(log: &str) -> u64 {
    let system = MetricsSystem::with_clock("Bench", ManualClock::new());
    let mut replay = Replay::new(QueueTree::builder().user_metrics(true), &system).expect("a new system");
    let events = replay.read(log.as_bytes()).inspect(|step| assert!(step.is_ok())).count();
    let root = replay.tree().queue("root").expect("a legal path");
    u64::from(root.apps_completed() == (events / EVENTS_AN_APP) as u64 && root.allocated_mb() == 0)
}
