//! What is allocated, as counted on the test's own thread.

use std::time::Duration;

use allocation_counter::measure;
use metrics2::MetricsSystem;
use queue_metrics::events::Replay;
use queue_metrics::{App, Containers, FinalState, QueueTree};

use crate::{MINUTE, Rig, size, small};

#[test]
fn writes_and_getters_do_not_allocate_in_the_steady_state() {
    assert_steady_after(2, &Rig::untimed());
    assert_steady_after(3, &Rig::new());
}

/// Buffers grow until there have been `warm_up_reads` snapshots, and never after that.
fn assert_steady_after(warm_up_reads: u32, rig: &Rig) {
    let (root, leaf) = (rig.queue("root"), rig.queue("root.a.b.c"));
    let app = leaf.track(App::new("app", "bob"));
    let (gpu, mut request) = (Containers::each(2, size(1).with("gpu", 1)), app.request(1000, &size(1)));
    let mut round = || {
        for partition in [leaf.partition(""), leaf.partition("x")] {
            partition.incr_pending_resources("alice", &gpu);
            partition.allocate_resources("alice", &gpu);
            assert_eq!(root.allocated_mb() + root.partition("x").allocated_mb(), 2048);
            partition.release_resources("alice", &gpu);
        }
        drop((request.allocate(1), app.reserve(&size(1)), app.allocate(&small(1))));
    };
    for reads in 0..10 {
        let allocations = measure(|| (0..10).for_each(|_| round())).count_total;
        assert!(reads < warm_up_reads || allocations == 0, "{allocations} allocations after {reads} reads");
        rig.system.snapshot();
    }
}

#[test]
fn a_replay_does_not_allocate_for_names_that_it_knows() {
    let size = r#""containers":2,"each":{"memory-mb":512,"gpu":1,"fpga":1}"#;
    let line = |(op, rest)| format!(r#"{{"op":"{op}","at":5,"queue":"root.a","user":"ann",{rest}}}"#) + "\n";
    let app = r#""app":"a""#;
    let calls = [
        ("submit_app", app),
        ("submit_app_attempt", app),
        ("allocate_resources", size),
        ("release_resources", size),
        ("finish_app_attempt", app),
    ];
    let log = calls.map(line).concat().repeat(20);
    let tree = QueueTree::builder().user_metrics(true).resource_types(["gpu", "fpga"]);
    let mut replay = Replay::new(tree, &MetricsSystem::new("Test")).unwrap();
    let mut steps = replay.read(log.as_bytes());
    assert!(steps.by_ref().take(10).all(|step| step.is_ok()));
    assert_eq!(measure(move || assert_eq!(steps.flatten().count(), 90)).count_total, 0);
}

/// The bytes that stay allocated after `work`.
fn growth(work: impl FnOnce()) -> i64 {
    measure(work).bytes_current
}

#[test]
fn a_million_short_lived_users_leave_memory_flat() {
    for expiry in [None, Some(Duration::ZERO)] {
        let rig = Rig::with(|tree| {
            expiry.into_iter().fold(tree.max_users(100), |tree, idle| tree.user_expiry(idle))
        });
        let (queue, one) = (rig.queue("root.a"), small(1));
        let come_and_go = |users: std::ops::Range<u32>| {
            for number in users {
                let user = format!("user{number:07}");
                queue.allocate_resources(&user, &one);
                queue.release_resources(&user, &one);
                if number % 200 == 199 {
                    assert_eq!(rig.findings(), [""; 0]);
                }
            }
        };
        come_and_go(0..10_000);
        let bytes = growth(|| come_and_go(10_000..1_000_000));
        assert!(bytes < 32 << 10, "{bytes} bytes with expiry {expiry:?}");
        assert_eq!((queue.aggregate_containers_released(), queue.allocated_mb()), (1_000_000, 0));
    }
}

/// YARN-11152
#[test]
fn queues_that_come_and_go_leave_memory_flat() {
    let rig = Rig::new();
    let come_and_go = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            let (parent, leaf) = (format!("root.p{number:05}"), format!("root.p{number:05}.leaf"));
            rig.queue(&leaf).track(App::new("app", "alice")).finish(FinalState::Completed);
            for path in [leaf, parent] {
                rig.tree.remove_queue(&path).unwrap();
            }
        }
    };
    // Hash tables under churn grow once or twice before they settle.
    come_and_go(0..9000);
    let bytes = growth(|| come_and_go(9000..12_000));
    assert!(bytes < 4 << 10, "{bytes} bytes");
    assert_eq!(rig.counter(",user=alice", "AppsCompleted"), 12_000);
}

#[test]
fn a_dropped_tree_leaks_nothing() {
    let system = MetricsSystem::new("ResourceManager");
    let live_and_end = || {
        let tree = QueueTree::builder().user_metrics(true).register(&system).unwrap();
        let mut app = tree.queue("root.a.b").unwrap().track(App::new("app", "alice"));
        app.run_attempt();
        let _held = (app.request(2, &size(1).with("gpu", 1)), app.partition("x").allocate(&small(1)));
        assert!(system.snapshot().sources().count() > 10);
    };
    live_and_end();
    assert_eq!(growth(|| (0..20).for_each(|_| live_and_end())), 0);
}

#[test]
fn queues_that_are_removed_while_held_are_freed_with_their_handles() {
    let rig = Rig::new();
    // The table of ended apps is full beforehand, so that only queues are measured.
    for _ in 0..1000 {
        rig.queue("other").track(App::new("app", "bob")).finish(FinalState::Completed);
    }
    let mut handles = Vec::new();
    let made = growth(|| {
        handles.extend((0..20_000).map(|number| rig.queue(&format!("root.q{number}"))));
        for queue in &handles {
            queue.track(App::new("app", "alice")).finish(FinalState::Completed);
            rig.tree.remove_queue(queue.path()).unwrap();
        }
    });
    let left = made + growth(|| drop(handles));
    // The last thousand are remembered.
    assert!(left < made / 10, "{left} of {made} bytes");
    assert_eq!(rig.counter(",user=alice", "AppsCompleted"), 20_000);
}

#[test]
fn users_who_expire_leave_memory_flat_with_nobody_reading() {
    let rig = Rig::with(|tree| tree.user_expiry(MINUTE));
    let queue = rig.queue("root.a");
    let come_and_go = |users: std::ops::Range<u32>| {
        for user in users.map(|number| format!("user{number:07}")) {
            queue.allocate_resources(&user, &small(1));
            queue.release_resources(&user, &small(1));
            rig.clock.advance(Duration::from_secs(1));
        }
    };
    come_and_go(0..2000);
    let bytes = growth(|| come_and_go(2000..22_000));
    assert!(bytes < 8 << 10, "{bytes} bytes");
    assert_eq!(rig.counter("", "AggregateContainersReleased"), 22_000);
}
