//! Bounds how many large documents are alive at once.
//!
//! Requests for one document that are waiting when its collection starts share it, so each still sees every write
//! that came before it. When the limit is reached, the readers who have stalled make room for those who wait.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy)]
pub(super) struct SharingLimits {
    documents: usize,
    /// A document that nobody has read from for this long gives way to a request that waits.
    stall: Duration,
    /// After waiting this long, a request takes the place of the oldest document, however slowly that is being read.
    wait: Duration,
}

impl SharingLimits {
    pub(super) const USUAL: Self =
        Self { documents: 3, stall: Duration::from_secs(2), wait: Duration::from_secs(20) };
}

pub(super) struct SharedAnswers<T> {
    limits: SharingLimits,
    state: Mutex<SharingState<T>>,
    changed: Condvar,
}

struct SharingState<T> {
    /// Oldest first. Only the first is made, and only one at a time.
    queued: VecDeque<QueuedAnswer<T>>,
    is_making: bool,
    alive: Vec<QueuedAnswer<T>>,
}

struct QueuedAnswer<T> {
    key: String,
    entry: Arc<AnswerCell<T>>,
    readers: usize,
}

struct AnswerCell<T>(Mutex<AnswerStage<T>>);

enum AnswerStage<T> {
    Queued,
    Ready {
        document: Arc<T>,
        last_read: Instant,
    },
    /// Making it panicked, or its readers have been cut off.
    Gone,
}

/// One reader's claim on a document.
pub(super) struct AnswerReader<T> {
    answers: Arc<SharedAnswers<T>>,
    entry: Arc<AnswerCell<T>>,
}

impl<T> SharedAnswers<T> {
    pub(super) fn new(limits: SharingLimits) -> Arc<Self> {
        let state = SharingState { queued: VecDeque::new(), is_making: false, alive: Vec::new() };
        Arc::new(Self { limits, state: Mutex::new(state), changed: Condvar::new() })
    }

    /// Waits for a document that was begun after this call. Requests with one `key` must want the same document.
    pub(super) fn share(self: &Arc<Self>, key: &str, make: impl FnOnce() -> T) -> AnswerReader<T> {
        let (mut state, since) = (self.state.lock(), Instant::now());
        let reader = AnswerReader { answers: Arc::clone(self), entry: state.join_queue(key) };
        loop {
            if !matches!(*reader.entry.0.lock(), AnswerStage::Queued) {
                return reader;
            }
            if state.is_making
                || !state.queued.front().is_some_and(|first| Arc::ptr_eq(&first.entry, &reader.entry))
            {
                self.changed.wait(&mut state);
            } else if let Some(next_look) = state.make_room(self.limits, since) {
                self.changed.wait_until(&mut state, next_look);
            } else {
                break;
            }
        }
        if let Some(answer) = state.queued.pop_front() {
            state.alive.push(answer);
        }
        state.is_making = true;
        drop(state);

        let made = catch_unwind(AssertUnwindSafe(make));
        *reader.entry.0.lock() = made.map_or(AnswerStage::Gone, |made| AnswerStage::Ready {
            document: Arc::new(made),
            last_read: Instant::now(),
        });
        self.state.lock().is_making = false;
        self.changed.notify_all();
        reader
    }
}

impl<T> SharingState<T> {
    fn join_queue(&mut self, key: &str) -> Arc<AnswerCell<T>> {
        if let Some(answer) = self.queued.iter_mut().find(|answer| answer.key == key) {
            answer.readers += 1;
            return Arc::clone(&answer.entry);
        }
        let entry = Arc::new(AnswerCell(Mutex::new(AnswerStage::Queued)));
        self.queued.push_back(QueuedAnswer { key: key.to_owned(), entry: Arc::clone(&entry), readers: 1 });
        entry
    }

    /// `None` once there is room for a request that has waited `since` then; else when to look again.
    fn make_room(&mut self, limits: SharingLimits, since: Instant) -> Option<Instant> {
        if self.alive.len() < limits.documents {
            return None;
        }
        let now = Instant::now();
        let last_read = |answer: &QueuedAnswer<T>| match *answer.entry.0.lock() {
            AnswerStage::Ready { last_read, .. } => last_read,
            _ => now,
        };
        let (stalest, last_read) =
            self.alive.iter().map(last_read).enumerate().min_by_key(|&(_, time)| time)?;
        let position = match (last_read + limits.stall, since + limits.wait) {
            (stalled, _) if stalled <= now => stalest,
            (_, waited) if waited <= now => 0,
            (stalled, waited) => return Some(stalled.min(waited)),
        };
        let cut = self.alive.remove(position);
        *cut.entry.0.lock() = AnswerStage::Gone;
        log::warn!(
            "{} slow reader(s) of {} were cut off, to make room for others",
            cut.readers,
            cut.key.escape_debug()
        );
        None
    }
}

impl<T> AnswerReader<T> {
    /// The document, to be held only while a piece of it is written. `None` if it has gone.
    pub(super) fn read(&self) -> Option<Arc<T>> {
        let AnswerStage::Ready { document, last_read } = &mut *self.entry.0.lock() else { return None };
        *last_read = Instant::now();
        Some(Arc::clone(document))
    }
}

impl<T> Drop for AnswerReader<T> {
    fn drop(&mut self) {
        self.answers.state.lock().alive.retain_mut(|alive| {
            alive.readers -= usize::from(Arc::ptr_eq(&alive.entry, &self.entry));
            alive.readers > 0
        });
        self.answers.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);

    fn wait_for_readers<T>(answers: &SharedAnswers<T>, readers: usize) {
        while answers.state.lock().queued.iter().map(|answer| answer.readers).sum::<usize>() < readers {
            std::thread::yield_now();
        }
    }

    #[test]
    fn those_who_wait_share_the_next_document_and_never_one_that_was_begun_before() {
        let answers = &SharedAnswers::new(SharingLimits { documents: 3, stall: NEVER, wait: NEVER });
        let ((begun, has_begun), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
        std::thread::scope(|scope| {
            let first = scope.spawn(move || {
                answers.share("/prom", || (begun.send(()), may_go_on.recv().unwrap()).1).read()
            });
            has_begun.recv().unwrap();
            let later = [("/prom", 2), ("/prom", 3), ("/other", 4)]
                .map(|(key, number)| scope.spawn(move || answers.share(key, || number).read()));
            wait_for_readers(answers, 3);
            go_on.send(1).unwrap();
            let [second, third, other] = later.map(|reader| reader.join().unwrap().unwrap());
            assert_eq!((*first.join().unwrap().unwrap(), *other), (1, 4));
            assert!(Arc::ptr_eq(&second, &third) && *second > 1);
        });
    }

    #[test]
    fn at_the_limit_a_request_waits_for_a_reader_to_finish() {
        let answers = &SharedAnswers::new(SharingLimits { documents: 1, stall: NEVER, wait: NEVER });
        let first = answers.share("/prom", || 1);
        std::thread::scope(|scope| {
            let second = scope.spawn(|| answers.share("/prom", || 2).read());
            wait_for_readers(answers, 1);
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
            let answers = SharedAnswers::new(SharingLimits { documents: 2, stall, wait });
            let readers = [1, 2].map(|number| answers.share("/prom", || number));
            let begun = Instant::now();
            while Instant::now() == begun {}
            readers[0].read();
            assert!(answers.share("/prom", || 3).read().is_some());
            assert_eq!(readers.map(|reader| reader.read().is_some()), left);
        }
    }

    #[test]
    fn a_panic_loses_only_its_own_document() {
        let answers = SharedAnswers::new(SharingLimits { documents: 1, stall: NEVER, wait: NEVER });
        assert_eq!(answers.share("/prom", || panic!("a bug")).read(), None);
        assert_eq!(answers.share("/prom", || 2).read().as_deref(), Some(&2));
    }
}
