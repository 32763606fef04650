//! How long a scheduler waits while 100,000 sources are scraped, or 50,000 apps are listed, in a loop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use metrics2::http::{Handler, Request};
use metrics2::{MetricsSystem, prometheus};
use queue_metrics::http::Routes;
use queue_metrics::{App, Containers, FinalState, Node, QueueMetrics, QueueTree, Resource};

use crate::race::at_most;

const LEAVES: usize = 100;
const USERS: usize = 500;
const APPS: usize = 50_000;
const NODES: usize = 1000;
const READS: usize = 21;

struct Cluster {
    system: MetricsSystem,
    root: QueueMetrics,
    leaves: Vec<QueueMetrics>,
    users: Vec<String>,
}

struct Waits {
    p99_9: Duration,
    /// The median over the reads of the longest in each.
    longest: Duration,
}

struct Stopwatch {
    nanos: Histogram<u64>,
    /// In the read that is under way.
    longest: Duration,
}

impl Stopwatch {
    fn new() -> Self {
        Self {
            nanos: Histogram::new_with_max(60_000_000_000, 2).expect("a sound range"),
            longest: Duration::ZERO,
        }
    }

    fn time<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let before = Instant::now();
        let result = call();
        let took = before.elapsed();
        self.nanos.saturating_record(took.as_nanos() as u64);
        self.longest = took.max(self.longest);
        result
    }
}

pub(crate) fn run() {
    let (scraped, other) = (Cluster::new(), Cluster::new());
    let Waits { p99_9, longest } = write_beside_scrapes(&scraped, &scraped.system);
    at_most("p99.9 in microseconds", p99_9.as_secs_f64() * 1e6, 10.0);
    at_most("the longest pause in the median scrape, in ms", longest.as_secs_f64() * 1e3, 1.0);
    println!("  For comparison, writes to a tree that nobody scrapes, which only the machine can pause:");
    write_beside_scrapes(&other, &scraped.system);
    at_most("p99.9 in microseconds", write_beside_listings().p99_9.as_secs_f64() * 1e6, 10.0);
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

fn write_beside_scrapes(written: &Cluster, scraped: &MetricsSystem) -> Waits {
    let mut expected = written.root.allocated_mb();
    let write = |watch: &mut Stopwatch| {
        let total = watch.time(|| {
            written.write(expected as usize);
            written.root.allocated_mb()
        });
        expected += 1;
        assert_eq!(total, expected);
    };
    let scrape = || {
        let text = prometheus::Encoder::new().text(&scraped.snapshot());
        text.write_to(std::io::sink()).expect("a sink takes anything");
    };
    waits("a write and root's getter, beside /prom", write, scrape)
}

/// Each app in turn gets a container on a node and gives it back, and every tenth is replaced instead.
fn write_beside_listings() -> Waits {
    let system = MetricsSystem::new("Bench");
    let tree = QueueTree::builder().user_metrics(true).register(&system).expect("a new system");
    let size = Resource::new(1024, 1);
    let node = |number| tree.track_node(Node::new(format!("n{number}"), size.clone())).expect("a new id");
    let nodes: Vec<_> = (0..NODES).map(node).collect();
    let leaves: Vec<_> =
        (0..LEAVES).map(|number| tree.queue(&format!("root.q{number}")).expect("a legal path")).collect();
    let start = |number: usize, watch: &mut Stopwatch| {
        let app = App::new(format!("app{number}"), format!("user{}", number % USERS));
        let mut app = watch.time(|| leaves[number % LEAVES].track(app));
        watch.time(|| app.run_attempt());
        (watch.time(|| app.request(1 << 30, &size)), app)
    };
    let (mut unread, mut number) = (Stopwatch::new(), APPS);
    let mut apps: Vec<_> = (0..APPS).map(|number| start(number, &mut unread)).collect();
    let write = |watch: &mut Stopwatch| {
        let place = &mut apps[number % APPS];
        if number.is_multiple_of(10) {
            let (request, app) = std::mem::replace(place, start(number, watch));
            watch.time(|| drop(request));
            watch.time(|| app.finish(FinalState::Completed));
        } else {
            let held = watch.time(|| place.0.allocate_on(&nodes[number % NODES], 1)).expect("a live request");
            watch.time(|| drop(held));
        }
        number += 1;
    };
    let handler = Routes::new(&tree).add_to(Handler::new(&system));
    let list = || {
        let request = Request::get("/ws/v1/cluster/apps").body(()).expect("a legal address");
        let bytes: usize =
            handler.stream(&request).into_body().map(|piece| piece.expect("a whole answer").len()).sum();
        assert!(bytes > 500 * APPS, "{bytes} bytes");
    };
    waits("a call on a handle, beside /ws/v1/cluster/apps", write, list)
}

/// Writes for as long as another thread takes for its reads.
fn waits(title: &str, mut write: impl FnMut(&mut Stopwatch), read: impl Fn() + Sync) -> Waits {
    let (reads, started) = (AtomicUsize::new(0), Instant::now());
    let mut watch = Stopwatch::new();
    let mut longest = [Duration::ZERO; READS];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while reads.load(Relaxed) < READS {
                read();
                reads.fetch_add(1, Relaxed);
            }
        });
        while let Some(longest) = longest.get_mut(reads.load(Relaxed)) {
            write(&mut watch);
            *longest = std::mem::take(&mut watch.longest).max(*longest);
        }
    });

    let millis = started.elapsed().as_millis() / READS as u128;
    let paused = longest.iter().filter(|pause| pause.as_millis() >= 1).count();
    longest.sort_unstable();
    let longest = longest[READS / 2];
    println!(
        "\n{title}: a pause over 1 ms in {paused} of {READS} reads of {millis} ms, and of {longest:.1?} in the median one"
    );
    Waits { p99_9: Duration::from_nanos(watch.nanos.value_at_quantile(0.999)), longest }
}
