//! The way from a handle to its app's record and books: locks, cells and the app's place in the table.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use slab::Slab;

use super::app_info::Story;
use super::app_record::{
    AppRecord, DEFAULT, End, FirstContainer, Held, Holdings, Place, Placement, Standing,
};
use super::entry::{Counted, Entry};
use super::frozen::Frozen;
use super::node_info::NodeLoad;
use super::node_record::{NodeRecord, Resident};
use super::serial::Serial;
use super::tables::Tables;
use crate::App;
use crate::figures::Sign;
use crate::ledger::{CellKey, DEFAULT_PARTITION, Lease, Ledger, QueueNode};

/// The table holds the record and not this, so there is no cycle.
pub(super) struct Account {
    pub(super) tables: Arc<Tables>,
    pub(super) record: Arc<AppRecord>,
}

/// Where containers are to count.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Partition(&'a str),
    Node(&'a Arc<NodeRecord>),
}

impl PartialEq for Site<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Partition(own), Self::Partition(other)) => own == other,
            (Self::Node(own), Self::Node(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

impl Account {
    /// An app that was submitted `since` is recovered, and not counted as submitted.
    pub(super) fn open(tables: &Arc<Tables>, queue: &Lease, app: App, since: Option<SystemTime>) -> Self {
        let ledger = &tables.ledger;
        let (submitted_at, age) = past(ledger, since);
        // The table is locked meanwhile, so that a listing has every app that the books of its moment count.
        let record = tables.lock_apps().add(|serial| {
            let (cell, cut, now) = ledger.write(queue, [CellKey::user(app.user())], |book, [cell]| {
                match since {
                    None => book.submit_app(cell, &app),
                    Some(_) => book.shift_new_apps(Sign::Plus),
                }
                book.apply(cell, |figures| figures.activity_mut().tracked += 1);
                (cell, book.cut(), book.now())
            });
            let (id, submitted) = (Arc::clone(&app.id), now.map(|now| now.minus(age)));
            let held = Held {
                story: Story::new(app, Arc::clone(queue.info().path()), submitted_at),
                attempt: None,
                end: None,
                asking: false,
                partitions: vec![Holdings::new(DEFAULT_PARTITION, cell)],
                placements: Slab::new(),
                waits_since: submitted,
                first_container: submitted.map(|attempted| FirstContainer { attempted, requested: None }),
            };
            let standing = Standing { queue: Some(queue.node()), frozen: Frozen::new(cut), held };
            AppRecord { id, serial, standing: Mutex::new(standing) }
        });
        Self { tables: Arc::clone(tables), record }
    }

    pub(super) fn find(tables: &Arc<Tables>, serial: Serial) -> Option<Self> {
        Some(Self { record: tables.lock_apps().get(serial)?, tables: Arc::clone(tables) })
    }

    #[inline]
    pub(super) fn ledger(&self) -> &Ledger {
        &self.tables.ledger
    }

    /// The place for containers at `site`. One on a node must be given at least one container next.
    #[inline]
    pub(super) fn place(&self, site: Site<'_>) -> Place {
        match site {
            Site::Partition(DEFAULT_PARTITION) => Place::Partition(DEFAULT),
            _ => self.open_place(site).unwrap_or(Place::Partition(DEFAULT)),
        }
    }

    /// The place for containers that are in the partition of `site`, and on no node.
    #[inline]
    pub(super) fn partition(&self, site: Site<'_>) -> Place {
        match site {
            Site::Partition(_) => self.place(site),
            Site::Node(node) => self.place(Site::Partition(&node.partition())),
        }
    }

    /// `None` if the app has ended.
    fn open_place(&self, site: Site<'_>) -> Option<Place> {
        let Standing { queue, held, .. } = &mut *self.record.standing.lock();
        let queue = queue.as_ref()?;
        Some(match site {
            Site::Partition(label) => Place::Partition(self.open_partition(queue, held, label)),
            Site::Node(node) => {
                let placement = held.placements.vacant_key();
                let (resident, label) = node.admit(Resident { app: self.record.serial, placement });
                let partition = self.open_partition(queue, held, &label);
                let (node, load) = (Arc::clone(node), NodeLoad::default());
                Place::Node(held.placements.insert(Placement { node, resident, partition, load }))
            }
        })
    }

    fn open_partition(&self, queue: &QueueNode, held: &mut Held, label: &str) -> usize {
        held.partitions.iter().position(|holdings| *holdings.label == *label).unwrap_or_else(|| {
            let key = CellKey { partition: label, user: Some(held.story.app.user()) };
            let cell = self.ledger().write(queue, [key], |_, [cell]| cell);
            held.partitions.push(Holdings::new(label, cell));
            held.partitions.len() - 1
        })
    }

    /// Makes one write. False, with nothing done, if the app has ended.
    #[inline]
    pub(super) fn enter(&self, change: impl FnOnce(&mut Entry<'_>)) -> bool {
        self.write(&mut self.record.standing.lock(), change)
    }

    #[inline]
    fn write(&self, standing: &mut Standing, change: impl FnOnce(&mut Entry<'_>)) -> bool {
        let Standing { queue: Some(queue), frozen, held } = standing else {
            return false;
        };
        let ledger = self.ledger();
        ledger.write(queue, [], |book, []| {
            frozen.keep(book.cut(), || held.info());
            change(&mut Entry { ledger, queue, held, now: book.now(), book });
        });
        true
    }

    /// Changes what no book counts.
    pub(super) fn change_story(&self, change: impl FnOnce(&mut Story)) {
        change(&mut self.record.standing.lock().held.story);
    }

    /// Brings a placement, if it still exists, into the partition that its node is in now.
    pub(super) fn follow_node(&self, placement: usize) {
        let standing = &mut *self.record.standing.lock();
        if let Some((queue, Placement { node, partition, .. })) =
            standing.queue.as_ref().zip(standing.held.placements.get(placement))
        {
            let (label, from) = (node.partition(), *partition);
            let to = self.open_partition(queue, &mut standing.held, &label);
            if to != from {
                self.write(standing, |entry| entry.move_placement(placement, to));
            }
        }
    }

    pub(super) fn move_to(&self, target: &Lease) {
        let Standing { queue: Some(queue), frozen, held } = &mut *self.record.standing.lock() else {
            return;
        };
        let ledger = self.ledger();
        ledger.write_both(queue, target, |books| {
            frozen.keep(books.from.cut(), || held.info());
            let now = books.from.now();
            Entry { ledger, queue, held, book: books.from, now }.shift_all(Sign::Minus, Counted::Yes);
            for holdings in &mut held.partitions {
                holdings.cell =
                    books.new_cell(CellKey { partition: &holdings.label, user: Some(held.story.app.user()) });
            }
            Entry { ledger, queue: target, held, book: books.to, now }.shift_all(Sign::Plus, Counted::Yes);
        });
        (*queue, held.story.queue) = (target.node(), Arc::clone(target.info().path()));
    }

    /// Ends the app, unless it has ended.
    pub(super) fn close(&self, end: End) {
        // The lock is held throughout, so that whoever finds the app ended also finds its holdings given back.
        let mut standing = self.record.standing.lock();
        if self.write(&mut standing, |entry| entry.close(end)) {
            (standing.queue, standing.held.story.finished_at) =
                (None, Some(self.ledger().options.clock.now()));
            drop(standing);
            self.tables.lock_apps().end(&self.record, end);
        }
    }

    /// Leaves the app as it is for good, with all that it holds.
    pub(super) fn abandon(&self) {
        self.record.standing.lock().queue = None;
    }
}

/// A time that has passed, and how long ago. None, and one in the future, is now.
pub(crate) fn past(ledger: &Ledger, time: Option<SystemTime>) -> (SystemTime, Duration) {
    let now = ledger.options.clock.now();
    time.and_then(|time| Some((time, now.duration_since(time).ok()?))).unwrap_or((now, Duration::ZERO))
}
