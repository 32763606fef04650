//! Bounds how many large documents are alive at once.
//!
//! Requests for one document that are waiting when its collection starts share it, so each still sees every write
//! that came before it. When the shelf is full, the readers who have stalled make room for those who wait.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy)]
pub(super) struct Limits {
    documents: usize,
    /// A document that nobody has read from for this long gives way to a request that waits.
    stall: Duration,
    /// After waiting this long, a request takes the place of the oldest document, however slowly that is being read.
    wait: Duration,
}

impl Limits {
    pub(super) const USUAL: Self =
        Self { documents: 3, stall: Duration::from_secs(2), wait: Duration::from_secs(20) };
}

pub(super) struct Shelf<T> {
    limits: Limits,
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    /// Oldest first. Only the first is made, and only one at a time.
    ordered: VecDeque<Order<T>>,
    is_making: bool,
    lent: Vec<Order<T>>,
}

struct Order<T> {
    key: String,
    entry: Arc<Entry<T>>,
    readers: usize,
}

struct Entry<T>(Mutex<Stage<T>>);

enum Stage<T> {
    Ordered,
    Ready {
        document: Arc<T>,
        last_read: Instant,
    },
    /// Making it panicked, or its readers have been cut off.
    Gone,
}

/// One reader's claim on a document.
pub(super) struct Loan<T> {
    shelf: Arc<Shelf<T>>,
    entry: Arc<Entry<T>>,
}

impl<T> Shelf<T> {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        let state = State { ordered: VecDeque::new(), is_making: false, lent: Vec::new() };
        Arc::new(Self { limits, state: Mutex::new(state), changed: Condvar::new() })
    }

    /// Waits for a document that was begun after this call. Requests with one `key` must want the same document.
    pub(super) fn borrow(self: &Arc<Self>, key: &str, make: impl FnOnce() -> T) -> Loan<T> {
        let (mut state, since) = (self.state.lock(), Instant::now());
        let loan = Loan { shelf: Arc::clone(self), entry: state.order(key) };
        loop {
            if !matches!(*loan.entry.0.lock(), Stage::Ordered) {
                return loan;
            }
            if state.is_making
                || !state.ordered.front().is_some_and(|first| Arc::ptr_eq(&first.entry, &loan.entry))
            {
                self.changed.wait(&mut state);
            } else if let Some(next_look) = state.make_room(self.limits, since) {
                self.changed.wait_until(&mut state, next_look);
            } else {
                break;
            }
        }
        if let Some(order) = state.ordered.pop_front() {
            state.lent.push(order);
        }
        state.is_making = true;
        drop(state);

        let made = catch_unwind(AssertUnwindSafe(make));
        *loan.entry.0.lock() = made
            .map_or(Stage::Gone, |made| Stage::Ready { document: Arc::new(made), last_read: Instant::now() });
        self.state.lock().is_making = false;
        self.changed.notify_all();
        loan
    }
}

impl<T> State<T> {
    fn order(&mut self, key: &str) -> Arc<Entry<T>> {
        if let Some(order) = self.ordered.iter_mut().find(|order| order.key == key) {
            order.readers += 1;
            return Arc::clone(&order.entry);
        }
        let entry = Arc::new(Entry(Mutex::new(Stage::Ordered)));
        self.ordered.push_back(Order { key: key.to_owned(), entry: Arc::clone(&entry), readers: 1 });
        entry
    }

    /// `None` once there is room for a request that has waited `since` then; else when to look again.
    fn make_room(&mut self, limits: Limits, since: Instant) -> Option<Instant> {
        if self.lent.len() < limits.documents {
            return None;
        }
        let now = Instant::now();
        let last_read = |order: &Order<T>| match *order.entry.0.lock() {
            Stage::Ready { last_read, .. } => last_read,
            _ => now,
        };
        let (stalest, last_read) =
            self.lent.iter().map(last_read).enumerate().min_by_key(|&(_, time)| time)?;
        let position = match (last_read + limits.stall, since + limits.wait) {
            (stalled, _) if stalled <= now => stalest,
            (_, waited) if waited <= now => 0,
            (stalled, waited) => return Some(stalled.min(waited)),
        };
        let cut = self.lent.remove(position);
        *cut.entry.0.lock() = Stage::Gone;
        log::warn!(
            "{} slow reader(s) of {} were cut off, to make room for others",
            cut.readers,
            cut.key.escape_debug()
        );
        None
    }
}

impl<T> Loan<T> {
    /// The document, to be held only while a piece of it is written. `None` if it has gone.
    pub(super) fn read(&self) -> Option<Arc<T>> {
        let Stage::Ready { document, last_read } = &mut *self.entry.0.lock() else { return None };
        *last_read = Instant::now();
        Some(Arc::clone(document))
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        self.shelf.state.lock().lent.retain_mut(|lent| {
            lent.readers -= usize::from(Arc::ptr_eq(&lent.entry, &self.entry));
            lent.readers > 0
        });
        self.shelf.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);

    fn wait_for_readers<T>(shelf: &Shelf<T>, readers: usize) {
        while shelf.state.lock().ordered.iter().map(|order| order.readers).sum::<usize>() < readers {
            std::thread::yield_now();
        }
    }

    #[test]
    fn those_who_wait_share_the_next_document_and_never_one_that_was_begun_before() {
        let shelf = &Shelf::new(Limits { documents: 3, stall: NEVER, wait: NEVER });
        let ((begun, has_begun), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
        std::thread::scope(|scope| {
            let first = scope.spawn(move || {
                shelf.borrow("/prom", || (begun.send(()), may_go_on.recv().unwrap()).1).read()
            });
            has_begun.recv().unwrap();
            let later = [("/prom", 2), ("/prom", 3), ("/other", 4)]
                .map(|(key, number)| scope.spawn(move || shelf.borrow(key, || number).read()));
            wait_for_readers(shelf, 3);
            go_on.send(1).unwrap();
            let [second, third, other] = later.map(|reader| reader.join().unwrap().unwrap());
            assert_eq!((*first.join().unwrap().unwrap(), *other), (1, 4));
            assert!(Arc::ptr_eq(&second, &third) && *second > 1);
        });
    }

    #[test]
    fn a_full_shelf_waits_for_a_reader_to_finish() {
        let shelf = &Shelf::new(Limits { documents: 1, stall: NEVER, wait: NEVER });
        let first = shelf.borrow("/prom", || 1);
        std::thread::scope(|scope| {
            let second = scope.spawn(|| shelf.borrow("/prom", || 2).read());
            wait_for_readers(shelf, 1);
            assert_eq!(first.read().as_deref(), Some(&1));
            drop(first);
            assert_eq!(second.join().unwrap().as_deref(), Some(&2));
        });
    }

    #[test]
    fn the_stalest_reader_gives_way_or_else_in_the_end_the_oldest() {
        for (stall, wait, left) in
            [(Duration::ZERO, NEVER, [true, false]), (NEVER, Duration::ZERO, [false, true])]
        {
            let shelf = Shelf::new(Limits { documents: 2, stall, wait });
            let loans = [1, 2].map(|number| shelf.borrow("/prom", || number));
            let begun = Instant::now();
            while Instant::now() == begun {}
            loans[0].read();
            assert!(shelf.borrow("/prom", || 3).read().is_some());
            assert_eq!(loans.map(|loan| loan.read().is_some()), left);
        }
    }

    #[test]
    fn a_panic_loses_only_its_own_document() {
        let shelf = Shelf::new(Limits { documents: 1, stall: NEVER, wait: NEVER });
        assert_eq!(shelf.borrow("/prom", || panic!("a bug")).read(), None);
        assert_eq!(shelf.borrow("/prom", || 2).read().as_deref(), Some(&2));
    }
}
