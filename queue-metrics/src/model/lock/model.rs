//! Runs a check under every order of its threads' locking that loom tries.
//! Run with `RUSTFLAGS="--cfg loom" cargo test -p queue-metrics --lib loom`.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use loom::thread;
use metrics2::{ManualClock, MetricsSystem};

use crate::api::{QueueMetrics, QueueTree, QueueTreeBuilder};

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
    pub(crate) fn new(value: T) -> Self {
        Self {
            is_held: loom::sync::Mutex::new(false),
            released: loom::sync::Condvar::new(),
            value: value.into(),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let mut is_held = self.is_held.lock().unwrap();
        while std::mem::replace(&mut *is_held, true) {
            is_held = self.released.wait(is_held).unwrap();
        }
        self.guard()
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let was_held = std::mem::replace(&mut *self.is_held.lock().unwrap(), true);
        (!was_held).then(|| self.guard())
    }

    fn guard(&self) -> MutexGuard<'_, T> {
        MutexGuard { value: self.value.try_lock().unwrap(), _hold: Hold(self) }
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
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

/// A writer locks the tree's state in one way if users expire, and in another if they don't.
pub(crate) fn model(check: Check) {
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
pub(crate) fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 18).spawn(work).unwrap()
}
