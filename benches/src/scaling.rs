//! Memory, and how time grows with the input.

use allocation_counter::measure;
use metrics2::{MetricsSystem, MutableCounterLong};
use queue_metrics::{App, Containers, QueueTree, Resource};

use crate::race::{Race, at_most};
use crate::scrape;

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
