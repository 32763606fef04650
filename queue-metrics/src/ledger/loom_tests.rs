//! Model checks of the hand-over from queues to readers.

use metrics2::Snapshot;
use metrics2::testing::get_gauge;

use crate::model::{App, Containers, Resource, model, spawn};

fn gauge(snapshot: &Snapshot, source: &str, name: &str) -> i64 {
    snapshot.source(&format!("QueueMetrics,q0=root{source}")).map_or(0, |records| get_gauge(name, records))
}

fn one_mb() -> Containers {
    Containers::each(1, Resource::new(1, 0)).leave_pending()
}

#[test]
fn no_write_is_lost_or_seen_out_of_order() {
    model(|system, tree, [a, b]| {
        let root = tree.queue("root").unwrap();
        let writer = spawn(move || [&a, &b, &a].map(|leaf| leaf.allocate_resources("alice", &one_mb())));
        let total = root.allocated_mb();
        let snapshot = system.snapshot();
        let seen = (gauge(&snapshot, ",q1=a", "AllocatedMB"), gauge(&snapshot, ",q1=b", "AllocatedMB"));
        assert!(
            [(0, 0), (1, 0), (1, 1), (2, 1)].contains(&seen) && total <= seen.0 + seen.1,
            "{total} {seen:?}"
        );
        writer.join().unwrap();
        assert_eq!((root.allocated_mb(), gauge(&system.snapshot(), ",user=alice", "AllocatedMB")), (3, 3));
    });
}

#[test]
fn a_getter_sees_one_moment_though_a_busy_queue_stays_open() {
    model(|_system, tree, [a, b]| {
        let root = tree.queue("root").unwrap();
        for _ in 0..2 {
            a.allocate_resources("alice", &one_mb());
            root.allocated_mb();
        }
        let writer = spawn(move || {
            for (leaf, mb) in [(&b, 10), (&a, 100), (&b, 1000)] {
                leaf.allocate_resources("alice", &Containers::each(1, Resource::new(mb, 0)));
            }
        });
        let total = root.allocated_mb();
        assert!([2, 12, 112, 1112].contains(&total), "{total}");
        writer.join().unwrap();
        assert_eq!(root.allocated_mb(), 1112);
    });
}

#[test]
fn no_reader_sees_half_a_move() {
    model(|system, tree, [a, b]| {
        let (root, app) = (tree.queue("root").unwrap(), App::new("app", "alice"));
        a.submit_app_attempt(&app);
        b.incr_active_users();
        let mover = spawn(move || a.move_app(&app, &b).unwrap());
        assert_eq!((gauge(&system.snapshot(), "", "AppsPending"), root.apps_pending()), (1, 1));
        mover.join().unwrap();
        assert_eq!(gauge(&system.snapshot(), ",q1=b", "AppsPending"), 1);
    });
}

#[test]
fn expiry_never_takes_a_user_who_has_just_written() {
    model(|system, _tree, [a, _]| {
        a.allocate_resources("alice", &one_mb());
        a.release_resources("alice", &one_mb());
        system.snapshot();
        let writer = spawn(move || a.allocate_resources("alice", &one_mb()));
        system.snapshot();
        writer.join().unwrap();
        assert_eq!(gauge(&system.snapshot(), ",q1=a,user=alice", "AllocatedMB"), 1);
    });
}

#[test]
fn removal_never_loses_a_write() {
    model(|system, tree, [a, _]| {
        let writer = spawn(move || a.allocate_resources("alice", &one_mb()));
        let _refused_or_done = tree.remove_queue("root.a");
        writer.join().unwrap();
        let root = tree.queue("root").unwrap();
        assert_eq!((root.allocated_mb(), gauge(&system.snapshot(), "", "AllocatedMB")), (1, 1));
    });
}
