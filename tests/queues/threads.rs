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
