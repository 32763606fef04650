//! One slot for each writing thread.
//!
//! A slot that only one thread writes needs no atomic read-modify-write: a relaxed load and store will do, at a
//! fraction of the cost. The first writer owns a slot inside the metric. Others are guests, and share a place that
//! they write atomically. Once two guests collide, or one writes many times in a row, padded slots are made. The first
//! writer moves to one too, so that no cache line is both written and shared. Readers add up all slots.
//!
//! A slot belongs to a thread *index*, and an index passes from an ended thread to a new one. The pool's release and
//! acquire order the old thread's last store before the new thread's first load.

#[cfg(all(test, loom))]
mod loom_tests;
mod sync;

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(super) use self::sync::{AtomicBool, AtomicU64, fence, yield_now};
use self::sync::{AtomicU32, OnceLock};

/// Values of `owner` that no thread index has.
const UNOWNED: u32 = INDICES as u32;
const OUTGROWN: u32 = UNOWNED + 1;

/// How many writes in a row make a guest worth the memory of the slots.
const BUSY_STREAK: u32 = if cfg!(all(test, loom)) { 2 } else { 64 };

/// Gives a value cache lines of its own. Processors fetch them in pairs.
#[repr(align(128))]
struct Padded<T>(T);

type SlotTable<T> = [OnceLock<Box<Padded<T>>>; INDICES];

pub(super) struct Slots<T> {
    owner: AtomicU32,
    /// The last guest's index times `BUSY_STREAK`, plus its writes in a row.
    last_guest: AtomicU32,
    first: T,
    table: OnceLock<Box<SlotTable<T>>>,
}

impl<T> Slots<T> {
    pub(super) const fn new(first: T) -> Self {
        Self { owner: AtomicU32::new(UNOWNED), last_guest: AtomicU32::new(0), first, table: OnceLock::new() }
    }

    /// The slot that `thread` already has.
    #[inline]
    pub(super) fn existing(&self, thread: ThreadIndex) -> Option<&T> {
        if self.owner.load(Relaxed) == thread.0 {
            return Some(&self.first);
        }
        Some(&self.table.get()?.get(thread.0 as usize)?.get()?.0)
    }

    /// The slot of `thread`, made by `make` if need be. `None` if the thread has no index, or stays a guest.
    pub(super) fn claim(&self, thread: ThreadIndex, make: impl FnOnce() -> T) -> Option<&T> {
        let index = thread.position()?;
        let take = |owner| (owner == UNOWNED).then_some(thread.0);
        match self.owner.fetch_update(Relaxed, Relaxed, take) {
            Err(OUTGROWN) => {}
            Err(owner) if owner != thread.0 && self.stays_guest(thread) => return None,
            Err(owner) if owner != thread.0 => {}
            _ => return Some(&self.first),
        }
        // The owner may write `first` once more before it sees this. Nobody else ever does, so nothing is lost.
        self.owner.store(OUTGROWN, Relaxed);
        let table = self.table.get_or_init(|| Box::new([const { OnceLock::new() }; INDICES]));
        Some(&table[index].get_or_init(|| Box::new(Padded(make()))).0)
    }

    /// Notes a guest's write. False if it ends a long streak, or has collided with another's.
    fn stays_guest(&self, thread: ThreadIndex) -> bool {
        let last = self.last_guest.load(Relaxed);
        let streak = if last / BUSY_STREAK == thread.0 { last % BUSY_STREAK + 1 } else { 1 };
        streak < BUSY_STREAK
            && self
                .last_guest
                .compare_exchange(last, thread.0 * BUSY_STREAK + streak, Relaxed, Relaxed)
                .is_ok()
    }

    #[inline]
    pub(super) fn first(&self) -> &T {
        &self.first
    }

    /// Every slot but the first.
    #[inline]
    pub(super) fn others(&self) -> impl Iterator<Item = &T> {
        let table: &[OnceLock<Box<Padded<T>>>] = self.table.get().map_or(&[], |table| &table[..]);
        table.iter().filter_map(|slot| Some(&slot.get()?.0))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.first).chain(self.others())
    }
}

/// A sum that only rises, and saturates.
pub(super) struct SlottedSum {
    slots: Slots<AtomicU64>,
    /// For threads without a slot.
    shared: AtomicU64,
}

impl SlottedSum {
    pub(super) const fn new() -> Self {
        Self { slots: Slots::new(AtomicU64::new(0)), shared: AtomicU64::new(0) }
    }

    #[inline]
    pub(super) fn add(&self, amount: u64) {
        self.add_as(ThreadIndex::cached(), ThreadIndex::assign, amount);
    }

    #[inline]
    fn add_as(&self, cached: ThreadIndex, assign: impl FnOnce() -> ThreadIndex, amount: u64) {
        match self.slots.existing(cached) {
            Some(slot) => add_alone(slot, amount),
            None => self.add_without_slot(assign, amount),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_without_slot(&self, assign: impl FnOnce() -> ThreadIndex, amount: u64) {
        match self.slots.claim(assign(), AtomicU64::default) {
            Some(slot) => add_alone(slot, amount),
            None => _ = self.shared.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(amount))),
        }
    }

    #[inline]
    pub(super) fn sum(&self) -> u64 {
        let inline = self.slots.first().load(Relaxed).saturating_add(self.shared.load(Relaxed));
        self.slots.others().fold(inline, |sum, slot| sum.saturating_add(slot.load(Relaxed)))
    }
}

/// Adds to a number that no other thread writes.
#[inline]
pub(super) fn add_alone(slot: &AtomicU64, amount: u64) {
    // A branch, since `saturating_add` would put a conditional move between each load and its store.
    match slot.load(Relaxed).checked_add(amount) {
        Some(sum) => slot.store(sum, Relaxed),
        None => saturate(slot),
    }
}

#[cold]
#[inline(never)]
fn saturate(slot: &AtomicU64) {
    slot.store(u64::MAX, Relaxed);
}

/// A fraction that one thread writes and any thread reads.
#[derive(Default)]
pub(super) struct Float(AtomicU64);

impl Float {
    pub(super) const fn zero() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub(super) fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    #[inline]
    pub(super) fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

/// How many threads can have an index at once: the bits of the pool.
const INDICES: usize = u64::BITS as usize;

/// A number below [`INDICES`] that no other live thread has, or [`ThreadIndex::NONE`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::metric) struct ThreadIndex(u32);

/// One bit for each index in use.
struct Pool(AtomicU64);

static POOL: Pool = Pool::new();

thread_local! {
    /// Has no destructor, so reading it is a single load.
    static CACHED: Cell<ThreadIndex> = const { Cell::new(ThreadIndex::NONE) };
    static RETURNER: Returner = const { Returner };
}

struct Returner;

impl Drop for Returner {
    fn drop(&mut self) {
        // Cleared first: later destructors of this thread may still count, and must not use a returned index.
        POOL.give_back(CACHED.replace(ThreadIndex::NONE));
    }
}

impl ThreadIndex {
    const NONE: Self = Self(u32::MAX);

    /// This thread's index, if it has been assigned one.
    #[inline]
    pub(in crate::metric) fn cached() -> Self {
        CACHED.get()
    }

    /// This thread's index, taken from the pool if need be. None if the pool is empty or the thread is ending.
    pub(in crate::metric) fn assign() -> Self {
        if CACHED.get() == Self::NONE && RETURNER.try_with(|_| ()).is_ok() {
            CACHED.set(POOL.take());
        }
        CACHED.get()
    }

    fn position(self) -> Option<usize> {
        (self != Self::NONE).then_some(self.0 as usize)
    }
}

impl Pool {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn take(&self) -> ThreadIndex {
        let with_lowest_free = |used: u64| (used != u64::MAX).then(|| used | 1 << used.trailing_ones());
        let before = self.0.fetch_update(Acquire, Relaxed, with_lowest_free);
        before.map_or(ThreadIndex::NONE, |used| ThreadIndex(used.trailing_ones()))
    }

    fn give_back(&self, thread: ThreadIndex) {
        if let Some(index) = thread.position() {
            self.0.fetch_and(!(1 << index), Release);
        }
    }
}
