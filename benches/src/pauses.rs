//! How long a scheduler waits while 100,000 sources are scraped in a loop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use metrics2::{MetricsSystem, prometheus};
use queue_metrics::{Containers, QueueMetrics, QueueTree, Resource};

use crate::race::{at_most, median};

const LEAVES: usize = 100;
const USERS: usize = 500;
const SCRAPES: usize = 21;

struct Cluster {
    system: MetricsSystem,
    root: QueueMetrics,
    leaves: Vec<QueueMetrics>,
    users: Vec<String>,
}

pub(crate) fn run() {
    let (scraped, other) = (Cluster::new(), Cluster::new());
    let (nanos, longest) = write_beside_scrapes(&scraped, &scraped.system);
    at_most("p99.9 in microseconds", nanos / 1e3, 10.0);
    at_most("the longest pause in the median scrape, in ms", longest, 1.0);
    println!("  For comparison, writes to a tree that nobody scrapes, which only the machine can pause:");
    write_beside_scrapes(&other, &scraped.system);
}

impl Cluster {
    fn new() -> Self {
        let system = MetricsSystem::new("Bench");
        let tree = QueueTree::builder().user_metrics(true).register(&system).expect("a new system");
        let queue = |path: &str| tree.queue(path).expect("a legal path");
        let cluster = Self {
            system,
            root: queue("root"),
            leaves: (0..LEAVES).map(|number| queue(&format!("root.q{number}"))).collect(),
            users: (0..USERS).map(|number| format!("user{number}")).collect(),
        };
        for _ in 0..2 {
            for number in 0..LEAVES * USERS {
                cluster.write(number);
            }
            cluster.system.snapshot();
        }
        assert!(cluster.system.snapshot().sources().count() > 100_000);
        cluster
    }

    /// Each call is for another queue, so all users of all queues change between two scrapes.
    fn write(&self, number: usize) {
        let container = Containers::each(1, Resource::new(1, 0));
        self.leaves[number % LEAVES].allocate_resources(&self.users[number / LEAVES % USERS], &container);
    }
}

/// The p99.9 of a write and a read in nanoseconds, and the median over scrapes of the longest in milliseconds.
fn write_beside_scrapes(written: &Cluster, scraped: &MetricsSystem) -> (f64, f64) {
    let (scrape, started) = (AtomicUsize::new(0), Instant::now());
    let mut nanos: Histogram<u64> = Histogram::new_with_max(60_000_000_000, 2).expect("a sound range");
    let mut longest = [Duration::ZERO; SCRAPES];
    let mut expected = written.root.allocated_mb();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while scrape.load(Relaxed) < SCRAPES {
                prometheus::Encoder::new()
                    .text(&scraped.snapshot())
                    .write_to(std::io::sink())
                    .expect("a sink takes anything");
                scrape.fetch_add(1, Relaxed);
            }
        });
        while let Some(longest) = longest.get_mut(scrape.load(Relaxed)) {
            let before = Instant::now();
            written.write(expected as usize);
            let total = written.root.allocated_mb();
            let took = before.elapsed();
            expected += 1;
            assert_eq!(total, expected);
            nanos.saturating_record(took.as_nanos() as u64);
            *longest = took.max(*longest);
        }
    });

    let scrape_millis = started.elapsed().as_millis() / SCRAPES as u128;
    let paused = longest.iter().filter(|pause| pause.as_millis() >= 1).count();
    println!(
        "\na write and root's getter: a pause over 1 ms in {paused} of {SCRAPES} scrapes of {scrape_millis} ms"
    );
    (nanos.value_at_quantile(0.999) as f64, median(longest.map(|it| it.as_secs_f64() * 1e3).into()))
}
