//! Model checks of the slots. Run with `RUSTFLAGS="--cfg loom" cargo test -p metrics2 --lib loom`.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use loom::thread;

use super::Pool;
use super::{SlottedSum, ThreadIndex};

/// loom's atomics have no `const` constructor, so these make theirs at first use.
macro_rules! late_atomic {
    ($name:ident, $number:ty) => {
        pub(in crate::metric) struct $name($number, std::sync::OnceLock<loom::sync::atomic::$name>);

        impl $name {
            pub(in crate::metric) const fn new(value: $number) -> Self {
                Self(value, std::sync::OnceLock::new())
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self(Default::default(), loom::sync::atomic::$name::default().into())
            }
        }

        impl Deref for $name {
            type Target = loom::sync::atomic::$name;

            fn deref(&self) -> &Self::Target {
                self.1.get_or_init(|| loom::sync::atomic::$name::new(self.0))
            }
        }
    };
}

late_atomic!(AtomicBool, bool);
late_atomic!(AtomicU32, u32);
late_atomic!(AtomicU64, u64);

/// A `OnceLock` that tells loom of the ordering it gives.
pub(in crate::metric) struct OnceLock<T>(std::sync::OnceLock<T>);

loom::lazy_static! {
    static ref INITIALIZED: loom::sync::atomic::AtomicU32 = loom::sync::atomic::AtomicU32::new(0);
}

impl<T> OnceLock<T> {
    pub(super) const fn new() -> Self {
        Self(std::sync::OnceLock::new())
    }

    pub(super) fn get(&self) -> Option<&T> {
        let value = self.0.get()?;
        INITIALIZED.fetch_add(0, Acquire);
        Some(value)
    }

    pub(super) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if self.0.get().is_none() {
            let value = make();
            INITIALIZED.fetch_add(1, Release);
            let _ = self.0.set(value);
        }
        self.get().unwrap()
    }
}

fn model(check: impl Fn(Arc<(SlottedSum, Pool)>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let (counter, pool) = (SlottedSum::new(), Pool::new());
        // Makes every atomic before a thread starts.
        let _ = (counter.sum(), counter.slots.existing(ThreadIndex::NONE).is_some(), &*INITIALIZED);
        let _ = &*counter.slots.last_guest;
        pool.give_back(pool.take());
        check(Arc::new((counter, pool)));
    });
}

/// A thread's whole life: it takes an index, counts and gives the index back.
fn count(shared: &Arc<(SlottedSum, Pool)>, amounts: &'static [u64]) -> thread::JoinHandle<()> {
    let shared = Arc::clone(shared);
    thread::spawn(move || {
        let index = shared.1.take();
        for &amount in amounts {
            shared.0.add_as(index, || index, amount);
        }
        shared.1.give_back(index);
    })
}

#[test]
fn no_increment_is_lost_when_slots_grow_or_an_index_is_reused() {
    model(|shared| {
        for writer in [count(&shared, &[1, 2]), count(&shared, &[4, 8])] {
            writer.join().unwrap();
        }
        assert_eq!(shared.0.sum(), 15);
    });
}

#[test]
fn the_sum_never_falls_beside_a_thread_without_an_index() {
    model(|shared| {
        let writer = count(&shared, &[1, 2]);
        shared.0.add_as(ThreadIndex::NONE, || ThreadIndex::NONE, 4);
        let (earlier, later) = (shared.0.sum(), shared.0.sum());
        assert!(4 <= earlier && earlier <= later);
        writer.join().unwrap();
        assert_eq!(shared.0.sum(), 7);
    });
}
