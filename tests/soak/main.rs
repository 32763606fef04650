//! Everything goes wrong at once, for a bounded number of rounds. `SOAK_ROUNDS` asks for more.

use std::alloc::System;
use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use metrics2::config::MetricsConfig;
use metrics2::http::{Handler, Server};
use metrics2::sink::{FileSink, SinkOptions};
use metrics2::testing::{assert_counter, assert_counter_gt, assert_gauge, get_counter};
use metrics2::{MetricsCollector, MetricsRegistry, MetricsSource, MetricsSystem};
use queue_metrics::http::Routes;
use queue_metrics::{App, FinalState, QueueTree, Resource};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::{PATIENCE, http, prometheus};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const WRITERS: u64 = 3;
const APPS_A_WRITER: u64 = 1000;
const WARM_UP_ROUNDS: u64 = 4;

/// Registers and unregisters another source at each collection, and panics at every third.
struct Unruly(MetricsSystem, AtomicU64);

impl MetricsSource for Unruly {
    fn get_metrics(&self, collector: &mut MetricsCollector, _all: bool) {
        let number = self.1.fetch_add(1, Relaxed);
        self.0.register(format!("Guest{number}"), MetricsRegistry::new("Guest")).unwrap();
        self.0.unregister(format!("Guest{number}"));
        collector.add_record("Unruly");
        if number % 3 == 2 {
            // Unwinds without the panic hook, whose messages the test harness would keep in memory.
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

/// Each app has a new user, and every fourth a queue of its own.
fn write(tree: &QueueTree, first: u64) {
    let home = tree.queue("root.home").unwrap();
    for number in first..first + APPS_A_WRITER {
        let path =
            if number % 4 == 0 { format!("root.dynamic.q{number:08}") } else { "root.fixed".to_owned() };
        let mut app = tree.queue(&path).unwrap().track(App::new("app", format!("user{number:08}")));
        app.run_attempt();
        let held = app.request(3, &Resource::new(512, 1)).allocate(2);
        app.move_to(&home).unwrap();
        app.finish(FinalState::Completed);
        drop(held);
        if number % 4 == 0 {
            tree.remove_queue(&path).unwrap();
        }
    }
}

fn scrape(server: SocketAddr, done: &AtomicBool) {
    let slow = ["GET /pr", "GET /prom HTTP/1.1\r\n\r\n"].map(|request| {
        TcpStream::connect(server)
            .and_then(|mut client| client.write_all(request.as_bytes()).map(|()| client))
            .unwrap()
    });
    for path in
        ["/prom", "/jmx", "/ws/v1/metrics", "/cluster"].iter().cycle().take_while(|_| !done.load(Relaxed))
    {
        let (status, body) = http::get(server, path).unwrap();
        assert_eq!(status, 200);
        if *path == "/prom" {
            assert!(prometheus::parse(&body).iter().all(|sample| sample.value >= 0.0));
        }
    }
    drop(slow);
}

fn live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
}

#[test]
fn totals_stay_exact_memory_flat_and_shutdown_on_time() {
    let rounds: u64 = std::env::var("SOAK_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap());
    let system = MetricsSystem::new("ResourceManager");
    let tree = QueueTree::builder()
        .user_metrics(true)
        .max_users(8)
        .user_expiry(Duration::ZERO)
        .register(&system)
        .unwrap();
    system.register("Unruly", Unruly(system.clone(), 0.into())).unwrap();

    let often = SinkOptions::new().with_period(Duration::from_millis(50)).with_retry_count(0);
    let (_never, hang) = mpsc::channel::<()>();
    system
        .add_sink("hung", support::sinks::gated_probe(move || hang.recv().or(Ok(()))).0, often.clone())
        .unwrap();
    let full_disk = if cfg!(target_os = "linux") { "/dev/full" } else { "/no/such/folder" };
    system.add_sink("full", FileSink::new(full_disk), often.clone()).unwrap();
    let (healthy, batches) = support::sinks::probe();
    system.add_sink("healthy", healthy, often.with_context("metricssystem")).unwrap();
    assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
    let server = Server::builder().start(Routes::new(&tree).add_to(Handler::new(&system))).unwrap();

    let mut settled: Vec<usize> = Vec::with_capacity(rounds as usize);
    for round in 0..rounds {
        let (done, address) = (Arc::new(AtomicBool::new(false)), server.local_addr());
        std::thread::scope(|scope| {
            scope.spawn(|| scrape(address, &done));
            let tree = &tree;
            let writers: Vec<_> = (0..WRITERS)
                .map(|it| scope.spawn(move || write(tree, (round * WRITERS + it) * APPS_A_WRITER)))
                .collect();
            let outcomes: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
            done.store(true, Relaxed);
            assert!(outcomes.iter().all(Result::is_ok));
        });
        assert_eq!(tree.audit(), []);
        // The least of several looks, since a publish may be under way at any one.
        batches.try_iter().for_each(drop);
        settled.push(
            (0..4).map(|_| batches.recv_timeout(PATIENCE).map(|_| live_bytes()).unwrap()).min().unwrap(),
        );
    }
    let (warm, last) = (settled[WARM_UP_ROUNDS as usize], settled[settled.len() - 1]);
    assert!(last < warm + (512 << 10), "live bytes after each round: {settled:?}");

    let (snapshot, apps) = (system.snapshot(), rounds * WRITERS * APPS_A_WRITER);
    let root = snapshot.source("QueueMetrics,q0=root").unwrap();
    assert_counter("AppsCompleted", apps, root);
    // Two containers an app, counted again by its move.
    assert_eq!(
        ["AggregateContainersAllocated", "AggregateContainersReleased"].map(|name| get_counter(name, root)),
        [4 * apps; 2]
    );
    for name in ["AllocatedMB", "PendingMB", "AppsRunning"] {
        assert_gauge(name, 0, root);
    }
    for name in ["Sink_hungDropped", "Sink_fullDropped", "SourcePanics"] {
        assert_counter_gt(name, 0, &snapshot);
    }

    let _stuck = TcpStream::connect(server.local_addr()).unwrap();
    let (finished, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        finished
            .send((server.shutdown(Duration::from_millis(200)), system.shutdown(Duration::from_millis(200))))
    });
    assert!(!stopped.recv_timeout(PATIENCE).unwrap().1, "the hung sink is left behind");
}
