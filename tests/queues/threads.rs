//! Random handle operations from several threads, with a reader that checks every snapshot.

use std::time::Duration;

use fastrand::Rng;
use metrics2::Snapshot;
use metrics2::testing::get_gauge;
use parking_lot::Mutex;
use proptest::prelude::*;
use queue_metrics::{Allocation, App, FinalState, QueueMetrics, Request, Reservation, TrackedApp};
use support::seeded;

use crate::{Rig, size, small};

const LEAVES: [&str; 4] = ["root.a.x", "root.a.y", "root.b", "root.c"];
const HOLDINGS: [&str; 9] = [
    "AllocatedMB",
    "AllocatedContainers",
    "PendingMB",
    "PendingContainers",
    "ReservedVCores",
    "AppsPending",
    "AppsRunning",
    "running_0",
    "ActiveApplications",
];

/// Handles pass between threads through here.
#[derive(Default)]
struct Pool {
    apps: Mutex<Vec<TrackedApp>>,
    requests: Mutex<Vec<Request>>,
    allocations: Mutex<Vec<Allocation>>,
    reservations: Mutex<Vec<Reservation>>,
}

fn put<T>(into: &Mutex<Vec<T>>, item: T) {
    into.lock().push(item);
}

fn take<T>(from: &Mutex<Vec<T>>, rng: &mut Rng) -> Option<T> {
    let mut items = from.lock();
    (0..items.len()).nth(rng.usize(..=items.len())).map(|index| items.swap_remove(index))
}

fn act(pool: &Pool, leaves: &[QueueMetrics], rng: &mut Rng) -> Option<()> {
    let (leaf, amount) = (&leaves[rng.usize(..leaves.len())], size(rng.i64(1..5)));
    match rng.u8(..14) {
        0 | 1 => put(&pool.apps, leaf.track(App::new("app", format!("user{}", rng.u8(..6))))),
        2 => take(&pool.apps, rng)?.finish(FinalState::Completed),
        3 => drop((take(&pool.requests, rng), take(&pool.reservations, rng), take(&pool.allocations, rng))),
        4 => take(&pool.allocations, rng)?.preempt(Duration::from_secs(1)),
        5 => {
            let mut allocation = take(&pool.allocations, rng)?;
            allocation.resize(&amount);
            pool.allocations.lock().push(allocation);
        }
        6 | 7 => {
            let mut request = take(&pool.requests, rng)?;
            let granted = request.allocate(rng.u64(1..3));
            request.cancel(rng.u64(..2));
            pool.allocations.lock().extend(granted);
            pool.requests.lock().push(request);
        }
        other => {
            let mut app = take(&pool.apps, rng)?;
            let partition = app.partition(if rng.bool() { "" } else { "gpu" });
            match other {
                8 | 9 => put(&pool.requests, partition.request(rng.u64(1..6), &amount)),
                10 => put(&pool.reservations, partition.reserve(&amount)),
                11 => [TrackedApp::submit_attempt, TrackedApp::run_attempt, TrackedApp::finish_attempt]
                    [rng.usize(..3)](&mut app),
                _ => app.move_to(leaf).unwrap(),
            }
            pool.apps.lock().push(app);
        }
    }
    Some(())
}

/// Each parent is the sum of its children, each queue the sum of its users, and nothing is below zero.
fn assert_adds_up(snapshot: &Snapshot) {
    for (name, records) in
        snapshot.sources().filter(|(name, _)| name.contains(",q0=") && !name.contains(",user="))
    {
        let below = |key: &str| {
            let is_part = |other: &str| {
                other
                    .strip_prefix(name)
                    .and_then(|rest| rest.strip_prefix(key))
                    .is_some_and(|it| !it.contains(','))
            };
            snapshot
                .sources()
                .filter(|(other, _)| is_part(other))
                .map(|(_, records)| records)
                .collect::<Vec<_>>()
        };
        let (children, users) = (below(",q"), below(",user="));
        for metric in HOLDINGS {
            let (own, sum) = (get_gauge(metric, records), |parts: &[_]| {
                parts.iter().map(|it| get_gauge(metric, it)).sum::<i64>()
            });
            assert!(
                own >= 0 && own == sum(&users) && (children.is_empty() || own == sum(&children)),
                "{name}: {metric}"
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn every_snapshot_adds_up_and_all_ends_at_zero(seed: u64) {
        let rig = Rig::with(|tree| tree.max_users(4));
        let (pool, leaves) = (Pool::default(), LEAVES.map(|path| rig.queue(path)));
        // It moves all the time, so half a move would show in the figures of its partition.
        let mut witness = leaves[0].track(App::new("witness", "user0"));
        let held = witness.partition("witness").allocate(&small(7));
        let done = std::sync::atomic::AtomicBool::new(false);

        std::thread::scope(|scope| {
            let is_done = || done.load(std::sync::atomic::Ordering::Relaxed);
            for thread in 0..3 {
                let (pool, leaves, mut rng) = (&pool, &leaves, Rng::with_seed(seed ^ thread));
                scope.spawn(move || (0..20_000).take_while(|_| !is_done()).for_each(|_| _ = act(pool, leaves, &mut rng)));
            }
            let (witness, leaves) = (&mut witness, &leaves);
            scope.spawn(move || leaves.iter().cycle().take_while(|_| !is_done()).for_each(|leaf| witness.move_to(leaf).unwrap()));
            let reader = scope.spawn(|| for _ in 0..25 {
                let snapshot = rig.system.snapshot();
                assert_adds_up(&snapshot);
                assert_eq!(get_gauge("AllocatedContainers", snapshot.source("PartitionQueueMetrics,partition=witness").unwrap()), 7);
                assert_eq!(rig.queue("root").partition("witness").allocated_containers(), 7);
                assert_eq!(rig.findings(), [""; 0]);
            });
            let outcome = reader.join();
            done.store(true, std::sync::atomic::Ordering::Relaxed);
            outcome.unwrap();
        });

        drop((pool, witness, held));
        let snapshot = rig.system.snapshot();
        for (name, records) in snapshot.sources().skip(1) {
            for metric in HOLDINGS.into_iter().chain(["ActiveUsers"]) {
                assert_eq!(get_gauge(metric, records), 0, "{name}: {metric}");
            }
        }
        let root = rig.queue("root");
        assert!(root.apps_submitted() > 1);
        assert_eq!(root.apps_submitted(), root.apps_completed() + root.apps_killed());
        assert_eq!(root.aggregate_containers_allocated(), root.aggregate_containers_released());
    }
}

#[test]
fn no_counter_falls_while_threads_write_and_scrape() {
    use std::collections::HashMap;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::time::Duration;

    use metrics2::{Clock, MetricValue};

    let rig = crate::Rig::new();
    let (queues, node) = (["root.a", "root.b"].map(|path| rig.queue(path)), rig.node("n", "", 64));
    let (is_done, one) = (AtomicBool::new(false), crate::size(1).with("gpu", 1));
    let write = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        while !is_done.load(Relaxed) {
            let mut app = queues[random.usize(..2)].track(queue_metrics::App::new("app", "ann"));
            let _held = app.request(3, &one).allocate_on(&node, 2);
            queues[0].allocate_resources("bob", &crate::small(50));
            // Mostly forward, and back by both a little and a lot.
            rig.clock.advance(Duration::from_secs(200));
            rig.clock.set(rig.clock.now() - Duration::from_secs(random.u64(..=1) * random.u64(..200)));
            app.run_attempt();
            app.move_to(&queues[random.usize(..2)]).unwrap();
            queues[0].release_resources("bob", &crate::small(50));
        }
    };
    let scrape = || {
        let (mut last, mut rises) = (HashMap::new(), 0);
        while rises < 100 {
            for (source, records) in rig.system.snapshot().sources() {
                for metric in records[0].metrics() {
                    let total = match metric.value() {
                        MetricValue::CounterLong(total) => *total as f64,
                        MetricValue::Histogram(waits) => waits.sum(),
                        _ => continue,
                    };
                    let before =
                        last.insert((source.to_owned(), metric.name().to_owned()), total).unwrap_or(0.0);
                    if total < before {
                        return Some(format!("{} of {source} fell from {before} to {total}", metric.name()));
                    }
                    rises += usize::from(
                        total > before
                            && (source, metric.name()) == ("QueueMetrics,q0=root", "AggregateVcoreSeconds"),
                    );
                }
            }
        }
        None
    };
    rig.pass(1_000_000);
    let falls = std::thread::scope(|scope| {
        for seed in 0..3 {
            scope.spawn(move || write(seed));
        }
        let falls = [scope.spawn(scrape), scope.spawn(scrape)].map(|scraper| scraper.join());
        is_done.store(true, Relaxed);
        falls.map(Result::unwrap)
    });
    assert_eq!(falls, [None, None]);
}
