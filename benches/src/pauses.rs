//! How long a scheduler waits while 100,000 sources are scraped in a loop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use metrics2::{MetricsSystem, Snapshot, prometheus};
use queue_metrics::{Containers, QueueMetrics, QueueTree, Resource};

use crate::race::{at_most, median};

const LEAVES: usize = 100;
const USERS: usize = 500;
const SCRAPES: usize = 21;

pub(crate) fn run() {
    let system = MetricsSystem::new("Bench");
    let tree: QueueTree = QueueTree::builder().user_metrics(true).register(&system).expect("a new system");
    let queue = |path: &str| tree.queue(path).expect("a legal path");
    let (root, leaves): (QueueMetrics, Vec<QueueMetrics>) =
        (queue("root"), (0..LEAVES).map(|it| queue(&format!("root.q{it}"))).collect());
    let users: Vec<String> = (0..USERS).map(|number| format!("user{number}")).collect();
    let container = Containers::each(1, Resource::new(1, 0));
    // Each call is for another queue, and all users of all queues change between two scrapes.
    let write = |number: usize| {
        leaves[number % LEAVES].allocate_resources(&users[number / LEAVES % USERS], &container)
    };
    let mut calls: usize = 0;
    for _ in 0..2 {
        (0..LEAVES * USERS).for_each(write);
        calls += LEAVES * USERS;
        system.snapshot();
    }

    let (scrape, started) = (AtomicUsize::new(0), Instant::now());
    let mut nanos: Histogram<u64> = Histogram::new_with_max(60_000_000_000, 2).expect("a sound range");
    let mut longest: [Duration; SCRAPES] = [Duration::ZERO; SCRAPES];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut text = String::new();
            while scrape.load(Relaxed) < SCRAPES {
                let snapshot: Snapshot = system.snapshot();
                assert!(snapshot.sources().count() > 100_000);
                text.clear();
                prometheus::Encoder::new().encode(snapshot, &mut text);
                scrape.fetch_add(1, Relaxed);
            }
        });
        while let Some(longest) = longest.get_mut(scrape.load(Relaxed)) {
            let before = Instant::now();
            write(calls);
            let total: i64 = root.allocated_mb();
            let took: Duration = before.elapsed();
            calls += 1;
            assert_eq!(total, calls as i64);
            nanos.saturating_record(took.as_nanos() as u64);
            *longest = took.max(*longest);
        }
    });

    let scrape_millis: u128 = started.elapsed().as_millis() / SCRAPES as u128;
    println!("\na write and root's getter beside {SCRAPES} scrapes of {scrape_millis} ms each");
    at_most("p99.9 in microseconds", nanos.value_at_quantile(0.999) as f64 / 1e3, 10.0);
    at_most(
        "the longest pause of the median scrape, in ms",
        median(longest.map(|it| it.as_secs_f64() * 1e3).into()),
        1.0,
    );
    println!(
        "  scrapes with a pause over 1 ms: {}",
        longest.iter().filter(|pause| pause.as_millis() >= 1).count()
    );
}
