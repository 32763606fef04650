//! One app, as the table and all its handles share it, and the way from there to its books.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use slab::Slab;

use super::app_info::{AppInfo, Story};
use super::app_record::{DEFAULT, End, FirstContainer, Held, Holdings, Place, Placement, Standing};
use super::entry::Entry;
use super::frozen::Frozen;
use super::node_info::NodeLoad;
use super::node_record::{NodeRecord, Resident};
use super::serial::Serial;
use super::tables::Tables;
use crate::App;
use crate::figures::{Counted, Sign};
use crate::ledger::{CellKey, Cut, DEFAULT_PARTITION, Lease, Ledger, QueueNode};
use crate::sync::Mutex;
use crate::timeline::Moment;

pub(super) struct Account {
    pub(super) id: Arc<str>,
    pub(super) serial: Serial,
    pub(super) ledger: Arc<Ledger>,
    standing: Mutex<Standing>,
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
    pub(super) fn open(tables: &Tables, queue: &Lease, app: App, since: Option<SystemTime>) -> Arc<Self> {
        let ledger = &tables.ledger;
        let (submitted_at, age) = past(ledger, since);
        // The table is locked meanwhile, so that a listing has every app that the books of its moment count.
        tables.lock_apps().add(|serial| {
            let (cell, cut, now) = ledger.write(queue, [CellKey::user(app.user())], |book, [cell]| {
                match since {
                    None => book.submit_app(cell, app.key()),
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
            Self { id, serial, ledger: Arc::clone(ledger), standing: Mutex::new(standing) }
        })
    }

    /// `None` for an app that was let go of.
    pub(super) fn info(&self) -> Option<AppInfo> {
        let standing = self.standing.lock();
        // The time is read under the lock, so that it is after every write that the app shows.
        Some(AppInfo { now: self.ledger.timeline.now(), ..standing.held.info()? })
    }

    pub(super) fn info_at(&self, cut: Cut, now: Moment) -> Option<AppInfo> {
        let Standing { frozen, held, .. } = &mut *self.standing.lock();
        Some(AppInfo { now, ..frozen.take(cut, || held.info())? })
    }

    /// The place for containers that are in the partition of `site`, and on no node.
    #[inline]
    pub(super) fn partition(&self, site: Site<'_>) -> Place {
        match site {
            Site::Partition(DEFAULT_PARTITION) => Place::Partition(DEFAULT),
            Site::Partition(label) => self.labelled(label),
            Site::Node(node) => self.labelled(&node.partition()),
        }
    }

    fn labelled(&self, label: &str) -> Place {
        let Standing { queue, held, .. } = &mut *self.standing.lock();
        Place::Partition(queue.as_ref().map_or(DEFAULT, |queue| self.open_partition(queue, held, label)))
    }

    /// A new place on `node`.
    #[inline]
    fn open_placement(&self, queue: &QueueNode, held: &mut Held, node: &Arc<NodeRecord>) -> Place {
        let resident = Resident { app: self.serial, placement: held.placements.vacant_key() };
        let (resident, found) =
            node.admit(resident, |label| held.find_partition(label).ok_or_else(|| Arc::clone(label)));
        let partition = found.unwrap_or_else(|label| self.open_partition(queue, held, &label));
        let (node, load) = (Arc::clone(node), NodeLoad::default());
        Place::Node(held.placements.insert(Placement { node, resident, partition, load }))
    }

    fn open_partition(&self, queue: &QueueNode, held: &mut Held, label: &str) -> usize {
        held.find_partition(label).unwrap_or_else(|| {
            let key = CellKey { partition: label, user: Some(held.story.app.user()) };
            let cell = self.ledger.write(queue, [key], |_, [cell]| cell);
            held.partitions.push(Holdings::new(label, cell));
            held.partitions.len() - 1
        })
    }

    /// Makes one write. False, with nothing done, if the app has ended.
    #[inline(always)]
    pub(super) fn enter(&self, change: impl FnOnce(&mut Entry<'_>)) -> bool {
        self.write(&mut self.standing.lock(), change)
    }

    /// Makes one write, which must bring at least one container to the place at `site`, and returns that place. `None`,
    /// with nothing done, if the app has ended.
    #[inline(always)]
    pub(super) fn enter_at(
        &self,
        site: Site<'_>,
        change: impl FnOnce(&mut Entry<'_>, Place),
    ) -> Option<Place> {
        let standing = &mut *self.standing.lock();
        let (queue, held) = (standing.queue.as_ref()?, &mut standing.held);
        let place = match site {
            Site::Partition(label) => Place::Partition(self.open_partition(queue, held, label)),
            Site::Node(node) => self.open_placement(queue, held, node),
        };
        self.write(
            standing,
            #[inline(always)]
            |entry| change(entry, place),
        );
        Some(place)
    }

    #[inline(always)]
    fn write(&self, standing: &mut Standing, change: impl FnOnce(&mut Entry<'_>)) -> bool {
        let Standing { queue: Some(queue), frozen, held } = standing else {
            return false;
        };
        let ledger = &*self.ledger;
        ledger.write(
            queue,
            [],
            #[inline(always)]
            |book, []| {
                frozen.keep(book.cut(), || held.info());
                change(&mut Entry { ledger, queue, held, now: book.now(), book });
            },
        );
        true
    }

    /// Changes what no book counts.
    pub(super) fn change_story(&self, change: impl FnOnce(&mut Story)) {
        change(&mut self.standing.lock().held.story);
    }

    /// Brings a placement, if it still exists, into the partition that its node is in now.
    pub(super) fn follow_node(&self, placement: usize) {
        let standing = &mut *self.standing.lock();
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
        let Standing { queue: Some(queue), frozen, held } = &mut *self.standing.lock() else {
            return;
        };
        let ledger = &*self.ledger;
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
    pub(super) fn close(&self, end: End, tables: &Tables) {
        // The lock is held throughout, so that whoever finds the app ended also finds its holdings given back.
        let mut standing = self.standing.lock();
        if self.write(&mut standing, |entry| entry.close(end)) {
            (standing.queue, standing.held.story.finished_at) = (None, Some(self.ledger.options.clock.now()));
            drop(standing);
            tables.lock_apps().end(self, end);
        }
    }

    /// Leaves the app as it is for good, with all that it holds.
    pub(super) fn abandon(&self) {
        self.standing.lock().queue = None;
    }
}

/// A time that has passed, and how long ago. None, and one in the future, is now.
pub(crate) fn past(ledger: &Ledger, time: Option<SystemTime>) -> (SystemTime, Duration) {
    let now = ledger.options.clock.now();
    time.and_then(|time| Some((time, now.duration_since(time).ok()?))).unwrap_or((now, Duration::ZERO))
}
