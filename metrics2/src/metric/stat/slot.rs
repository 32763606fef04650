//! One thread's samples of a stat.
//!
//! The thread writes without a lock, and a version number lets a reader see whole samples only. A reader never
//! resets the slot. It notes what it has taken and closes it; the thread's next sample then takes the stat's lock,
//! hands over any sample that slipped in meanwhile, and starts afresh.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;

use super::SampleStat;
use crate::metric::slots::{AtomicBool, AtomicU64, Float, fence, yield_now};

pub(super) struct Slot {
    open: AtomicBool,
    /// Twice the number of samples, plus one while a sample is being written.
    version: AtomicU64,
    /// The first sample. Sums are of distances from it, which keeps large, close samples exact.
    origin: Float,
    sum: Float,
    squares: Float,
    min: Float,
    max: Float,
    /// Only touched under the stat's lock.
    taken: Mutex<Sums>,
}

#[derive(Clone, Copy)]
struct Sums {
    count: u64,
    sum: f64,
    squares: f64,
}

impl Sums {
    const ZERO: Self = Self { count: 0, sum: 0.0, squares: 0.0 };
}

impl Slot {
    pub(super) const fn new() -> Self {
        Self {
            open: AtomicBool::new(false),
            version: AtomicU64::new(0),
            origin: Float::zero(),
            sum: Float::zero(),
            squares: Float::zero(),
            min: Float::zero(),
            max: Float::zero(),
            taken: Mutex::new(Sums::ZERO),
        }
    }

    /// For the slot's own thread. False, with nothing added, if a reader has closed the slot.
    #[inline]
    pub(super) fn try_add(&self, sample: f64) -> bool {
        if !self.open.load(Relaxed) {
            return false;
        }
        let version = self.version.load(Relaxed);
        self.version.store(version + 1, Relaxed);
        fence(Release);
        let distance = sample - self.origin.get();
        self.sum.set(self.sum.get() + distance);
        self.squares.set(self.squares.get() + distance * distance);
        if sample < self.min.get() {
            self.min.set(sample);
        }
        if sample > self.max.get() {
            self.max.set(sample);
        }
        self.version.store(version + 2, Release);
        true
    }

    /// For the slot's own thread, under the stat's lock and after [`take`](Self::take).
    pub(super) fn reopen(&self, first_sample: f64) {
        *self.taken.lock() = Sums::ZERO;
        self.version.store(2, Relaxed);
        self.sum.set(0.0);
        self.squares.set(0.0);
        for figure in [&self.origin, &self.min, &self.max] {
            figure.set(first_sample);
        }
        self.open.store(true, Relaxed);
    }

    /// Closes the slot and returns the samples not yet taken. Under the stat's lock.
    pub(super) fn take(&self) -> SampleStat {
        self.open.store(false, Relaxed);
        let (now, min, max) = self.read();
        let before: Sums = std::mem::replace(&mut self.taken.lock(), now);
        let count = now.count - before.count;
        if count == 0 {
            return SampleStat::new();
        }
        let (sum, squares) = (now.sum - before.sum, now.squares - before.squares);
        let mean = self.origin.get() + sum / count as f64;
        // A lone sample that slipped in after the last take is its own range.
        let range = if count == 1 && before.count > 0 { (mean, mean) } else { (min, max) };
        SampleStat {
            count,
            total: self.origin.get() * count as f64 + sum,
            mean,
            spread: (squares - sum * sum / count as f64).max(0.0),
            range: Some(range),
        }
    }

    fn read(&self) -> (Sums, f64, f64) {
        loop {
            let version = self.version.load(Acquire);
            let sums = Sums { count: version / 2, sum: self.sum.get(), squares: self.squares.get() };
            let (min, max) = (self.min.get(), self.max.get());
            fence(Acquire);
            if version.is_multiple_of(2) && version == self.version.load(Relaxed) {
                return (sums, min, max);
            }
            // The slot is closed, so its thread stops after the sample in hand.
            yield_now();
        }
    }
}

/// Run with `RUSTFLAGS="--cfg loom" cargo test -p metrics2 --lib loom`.

#[cfg(all(test, loom))]
mod loom_tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_reader_takes_each_sample_once_and_whole() {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(|| {
            let (slot, stat) = (Arc::new(Slot::new()), Arc::new(loom::sync::Mutex::new(SampleStat::new())));
            // This also makes every atomic before a thread starts.
            slot.reopen(1.0);
            let (own_slot, own_stat) = (Arc::clone(&slot), Arc::clone(&stat));
            let writer = loom::thread::spawn(move || {
                for sample in [3.0, 8.0] {
                    if !own_slot.try_add(sample) {
                        let mut stat = own_stat.lock().unwrap();
                        stat.merge(&own_slot.take());
                        own_slot.reopen(sample);
                    }
                }
            });
            let read = || {
                let mut stat = stat.lock().unwrap();
                stat.merge(&slot.take());
                (stat.count, stat.mean, (stat.min(), stat.max()))
            };
            let seen = read();
            assert!(
                [(1, 1.0, (1.0, 1.0)), (2, 2.0, (1.0, 3.0)), (3, 4.0, (1.0, 8.0))].contains(&seen),
                "{seen:?}"
            );
            writer.join().unwrap();
            assert_eq!(read(), (3, 4.0, (1.0, 8.0)));
        });
    }
}
