//! What one tracked app holds, and where. Its lock is taken before any of the ledger's.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::figures::{Sign, Usage};
use crate::ledger::{Attempt, Book, CellId, CellKey, DEFAULT_PARTITION};
use crate::{App, Containers, FinalState, Locality, QueueMetrics, Resource};

/// The position of the default partition in an account.
pub(super) const DEFAULT: usize = 0;

pub(super) struct Account {
    pub(super) app: App,
    /// `None` once the app has ended.
    open: Mutex<Option<Open>>,
}

/// One partition of one app.
#[derive(Clone)]
pub(super) struct Scope {
    pub(super) account: Arc<Account>,
    /// Its position in the account.
    pub(super) partition: usize,
}

struct Open {
    queue: QueueMetrics,
    held: Held,
}

struct Held {
    attempt: Option<Attempt>,
    /// Whether the app counts as active.
    asking: bool,
    partitions: Vec<Holdings>,
}

struct Holdings {
    label: Box<str>,
    cell: CellId,
    usage: Usage,
}

/// An app's holdings in one partition and its queue's book, which every change goes to alike.
pub(super) struct Entry<'a> {
    app: &'a App,
    held: &'a mut Held,
    partition: usize,
    book: &'a mut Book,
}

impl Account {
    pub(super) fn open(queue: &QueueMetrics, app: App) -> Self {
        let cell = queue.write([CellKey::user(app.user())], |book, [cell]| {
            book.submit_app(cell, &app);
            book.apply(cell, |figures| figures.activity_mut().tracked += 1);
            cell
        });
        let partitions = vec![Holdings { label: DEFAULT_PARTITION.into(), cell, usage: Usage::default() }];
        let held = Held { attempt: None, asking: false, partitions };
        Self { app, open: Mutex::new(Some(Open { queue: queue.clone(), held })) }
    }

    /// The position of a partition, which is added if it is new.
    pub(super) fn partition(&self, label: &str) -> usize {
        let Some(Open { queue, held }) = &mut *self.open.lock() else {
            return DEFAULT;
        };
        held.partitions.iter().position(|holdings| *holdings.label == *label).unwrap_or_else(|| {
            let cell =
                queue.write([CellKey { partition: label, user: Some(self.app.user()) }], |_, [cell]| cell);
            held.partitions.push(Holdings { label: label.into(), cell, usage: Usage::default() });
            held.partitions.len() - 1
        })
    }

    /// Makes one change to a partition's holdings. False, with nothing done, if the app has ended.
    #[inline]
    pub(super) fn enter(&self, partition: usize, change: impl FnOnce(&mut Entry<'_>)) -> bool {
        let Some(Open { queue, held }) = &mut *self.open.lock() else {
            return false;
        };
        queue.write([], |book, []| change(&mut Entry { app: &self.app, held, partition, book }));
        true
    }

    pub(super) fn change_attempt(&self, next: impl FnOnce(Option<Attempt>) -> Option<Attempt>) {
        self.enter(DEFAULT, |Entry { app, held, book, .. }| {
            held.shift_attempt(book, app, Sign::Minus);
            held.attempt = next(held.attempt);
            held.shift_attempt(book, app, Sign::Plus);
        });
    }

    pub(super) fn move_to(&self, target: &QueueMetrics) {
        let Some(Open { queue, held }) = &mut *self.open.lock() else {
            return;
        };
        queue.tree.ledger().write_both(&queue.lease, &target.lease, |books| {
            held.shift_attempt(books.from, &self.app, Sign::Minus);
            held.shift_holdings(books.from, &self.app, Sign::Minus);
            for holdings in &mut held.partitions {
                holdings.cell =
                    books.new_cell(CellKey { partition: &holdings.label, user: Some(self.app.user()) });
            }
            held.shift_attempt(books.to, &self.app, Sign::Plus);
            held.shift_holdings(books.to, &self.app, Sign::Plus);
        });
        *queue = target.clone();
    }

    /// Ends the app, unless it has ended.
    pub(super) fn close(&self, state: FinalState) {
        // The lock is held to the end, so that whoever finds the app ended also finds its holdings given back.
        let mut open = self.open.lock();
        if let Some(Open { queue, held }) = open.take() {
            queue.write([], |book, []| {
                held.shift_attempt(book, &self.app, Sign::Minus);
                held.shift_holdings(book, &self.app, Sign::Minus);
                // An app ends from between attempts.
                book.shift_new_apps(Sign::Plus);
                book.finish_app(held.partitions[DEFAULT].cell, &self.app, state);
            });
        }
    }
}

impl Held {
    fn shift_attempt(&self, book: &mut Book, app: &App, sign: Sign) {
        match self.attempt {
            Some(attempt) => book.shift_attempt(self.partitions[DEFAULT].cell, app, attempt, sign),
            None => book.shift_new_apps(sign),
        }
    }

    fn shift_holdings(&self, book: &mut Book, app: &App, sign: Sign) {
        book.apply(self.partitions[DEFAULT].cell, |figures| figures.activity_mut().tracked += sign.step());
        if self.asking {
            book.shift_asking(self.partitions[DEFAULT].cell, app, sign);
        }
        // Only what is held is written, so that a move makes no source for a partition that the app has left.
        for Holdings { cell, usage, .. } in &self.partitions {
            if !usage.pending.is_zero() {
                book.shift_pending(*cell, &usage.pending.to_containers(), sign);
            }
            if !usage.reserved.is_zero() {
                book.shift_reserved(*cell, &usage.reserved.to_containers(), sign);
            }
            if !usage.allocated.is_zero() {
                book.shift_allocated(*cell, &usage.allocated.to_containers(), sign, book.now());
            }
        }
    }
}

impl Entry<'_> {
    #[inline]
    pub(super) fn shift_pending(&mut self, containers: &Containers, sign: Sign) {
        let Holdings { cell, usage, .. } = &mut self.held.partitions[self.partition];
        usage.pending.shift(containers, sign);
        self.book.shift_pending(*cell, containers, sign);

        let asking = self.held.partitions.iter().any(|holdings| holdings.usage.pending.containers != 0);
        if asking != std::mem::replace(&mut self.held.asking, asking) {
            self.book.shift_asking(
                self.held.partitions[DEFAULT].cell,
                self.app,
                if asking { Sign::Plus } else { Sign::Minus },
            );
        }
    }

    pub(super) fn shift_reserved(&mut self, containers: &Containers, sign: Sign) {
        let Holdings { cell, usage, .. } = &mut self.held.partitions[self.partition];
        usage.reserved.shift(containers, sign);
        self.book.shift_reserved(*cell, containers, sign);
    }

    #[inline]
    pub(super) fn shift_allocated(&mut self, containers: &Containers, sign: Sign) {
        let Holdings { cell, usage, .. } = &mut self.held.partitions[self.partition];
        usage.allocated.shift(containers, sign);
        self.book.shift_allocated(*cell, containers, sign, self.book.now());
    }

    #[inline]
    pub(super) fn count_locality(&mut self, locality: Option<Locality>, containers: u64) {
        if let Some(locality) = locality {
            self.book.count_locality(self.held.partitions[DEFAULT].cell, locality, containers);
        }
    }

    pub(super) fn count_preempted(&mut self, containers: &Containers, ran_for: Duration) {
        let (cell_in, total) =
            (|partition: usize| self.held.partitions[partition].cell, containers.total_resources());
        self.book.count_preempted(cell_in(DEFAULT), containers.count, &total, ran_for);
        self.book.count_preempted_in_partition(cell_in(self.partition), containers.count, &total, ran_for);
    }

    pub(super) fn resize(&mut self, from: &Resource, to: &Resource) {
        let Holdings { cell, usage, .. } = &mut self.held.partitions[self.partition];
        usage.allocated.resource -= from;
        usage.allocated.resource += to;
        self.book.resize(*cell, from, to, self.book.now());
    }
}
