//! Model checks of the hand-over from books to readers.
//! Run with `RUSTFLAGS="--cfg loom" cargo test -p queue-metrics --lib loom`.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use loom::thread;
use metrics2::testing::get_gauge;
use metrics2::{ManualClock, MetricsSystem, Snapshot};

use crate::{App, Containers, QueueMetrics, QueueTree, QueueTreeBuilder, Resource};

/// A mutex with parking_lot's signature. loom's own blocks a thread in `try_lock`, and then reports a false deadlock.
pub(crate) struct Mutex<T> {
    is_held: loom::sync::Mutex<bool>,
    released: loom::sync::Condvar,
    /// Never contended.
    value: std::sync::Mutex<T>,
}

pub(crate) struct MutexGuard<'a, T> {
    value: std::sync::MutexGuard<'a, T>,
    /// After `value`, so that it is dropped last.
    _hold: Hold<'a, T>,
}

struct Hold<'a, T>(&'a Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            is_held: loom::sync::Mutex::new(false),
            released: loom::sync::Condvar::new(),
            value: value.into(),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        let mut is_held = self.is_held.lock().unwrap();
        while std::mem::replace(&mut *is_held, true) {
            is_held = self.released.wait(is_held).unwrap();
        }
        self.guard()
    }

    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let was_held = std::mem::replace(&mut *self.is_held.lock().unwrap(), true);
        (!was_held).then(|| self.guard())
    }

    fn guard(&self) -> MutexGuard<'_, T> {
        MutexGuard { value: self.value.try_lock().unwrap(), _hold: Hold(self) }
    }
}

impl<T> Drop for Hold<'_, T> {
    fn drop(&mut self) {
        *self.0.is_held.lock().unwrap() = false;
        self.0.released.notify_all();
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

type Check = fn(MetricsSystem, QueueTree, [QueueMetrics; 2]);

/// A writer takes the gate in one way if users expire, and in another if they don't.
fn model(check: Check) {
    model_of(|| QueueTree::builder().user_expiry(Duration::ZERO), check);
    model_of(QueueTree::builder, check);
}

fn model_of(tree: fn() -> QueueTreeBuilder, check: Check) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        spawn(move || {
            let system = MetricsSystem::with_clock("Test", ManualClock::new());
            let tree = tree().user_metrics(true).register(&system).unwrap();
            let leaves = ["root.a", "root.b"].map(|path| tree.queue(path).unwrap());
            check(system, tree, leaves);
        })
        .join()
        .unwrap();
    });
}

/// loom's default stack is too small for a collection.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 18).spawn(work).unwrap()
}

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
fn a_getter_sees_one_moment_though_a_busy_book_stays_open() {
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
