//! One app, as the table and all its handles share it: what it holds, and the way from there to its queue.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use slab::Slab;

use super::app_info::{AppDetails, AppInfo};
use super::app_write::AppWrite;
use super::node_info::Hold;
use super::nodes::NodeRecord;
use super::{CopyForListing, Serial};
use crate::figures::{Charges, Counted, Holding, Starts, Sum, Usage};
use crate::ledger::{Attempt, CellId, CellKey, Ledger, ListingId, QueueNode, QueueRef};
use crate::model::{App, AppState, Containers, DEFAULT_PARTITION, FinalState, Moment, Mutex, Sign};

pub(crate) struct AppRecord {
    pub(crate) id: Arc<str>,
    pub(crate) serial: Serial,
    pub(crate) ledger: Arc<Ledger>,
    guarded: Mutex<GuardedApp>,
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

impl AppRecord {
    /// Enters the app in its queue.
    pub(super) fn new(
        ledger: &Arc<Ledger>,
        serial: Serial,
        queue: &QueueRef,
        app: App,
        since: Option<SystemTime>,
        detached_at: Option<Moment>,
    ) -> Self {
        let (submitted_at, age) = ledger.clock.past(since);
        let (cell, listing_id, now) = ledger.write(queue, [CellKey::user(app.user())], |changes, [cell]| {
            match since {
                None => changes.submit_app(cell, app.key()),
                Some(_) => changes.shift_new_apps(Sign::Plus),
            }
            if since.is_some() && detached_at.is_none() {
                changes.charge_recovered(cell, &Charges { apps: 1, ..Charges::default() });
            }
            changes.shift_tracked(cell, Sign::Plus);
            (cell, changes.listings().apps, changes.now())
        });
        let (id, submitted) = (Arc::clone(&app.id), now.map(|now| now.minus(age)));
        let held = AppHoldings {
            partitions: vec![PartitionHoldings::new(DEFAULT_PARTITION, cell)],
            waits_since: submitted,
            pending_since: submitted.filter(|_| since.is_some()),
            is_counted: since.is_none(),
            charged_to: detached_at.unwrap_or(Moment::EARLIEST),
            first_container: submitted.map(|attempted| FirstContainer { attempted, requested: None }),
            ..AppHoldings::new(AppDetails::new(app, Arc::clone(queue.info().path()), submitted_at))
        };
        let guarded =
            GuardedApp { queue: Some(queue.node()), for_listing: CopyForListing::new(listing_id), held };
        Self { id, serial, ledger: Arc::clone(ledger), guarded: Mutex::new(guarded) }
    }

    /// `None` for an app that was let go of.
    pub(crate) fn info(&self) -> Option<AppInfo> {
        let guarded = self.guarded.lock();
        // The time is read under the lock, so that it is after every write that the app shows.
        Some(AppInfo {
            now: self.ledger.clock.now(),
            silence: self.ledger.clock.silence(),
            ..guarded.held.info()?
        })
    }

    pub(super) fn info_at(&self, listing_id: ListingId, now: Moment, silence: Duration) -> Option<AppInfo> {
        let GuardedApp { for_listing, held, .. } = &mut *self.guarded.lock();
        Some(AppInfo { now, silence, ..for_listing.take(listing_id, || held.info())? })
    }

    /// The place for containers that are in the partition of `site`, and on no node.
    #[inline]
    pub(crate) fn partition(&self, site: Site<'_>) -> HeldAt {
        match site {
            Site::Partition(DEFAULT_PARTITION) => HeldAt::Partition(DEFAULT),
            Site::Partition(label) => self.labelled(label),
            Site::Node(node) => self.labelled(&node.partition()),
        }
    }

    fn labelled(&self, label: &str) -> HeldAt {
        HeldAt::Partition(self.open_partition(&mut self.guarded.lock(), label).unwrap_or(DEFAULT))
    }

    /// The position of a partition among the app's. `None` if the app has ended.
    fn open_partition(&self, guarded: &mut GuardedApp, label: &str) -> Option<usize> {
        let (queue, held) = (guarded.queue.as_ref()?, &mut guarded.held);
        Some(held.find_partition(label).unwrap_or_else(|| {
            let key = CellKey { partition: label, user: Some(held.details.app.user()) };
            let cell = self.ledger.write(queue, [key], |_, [cell]| cell);
            held.partitions.push(PartitionHoldings::new(label, cell));
            held.partitions.len() - 1
        }))
    }

    /// Makes one write. False, with nothing done, if the app has ended.
    #[inline(always)]
    pub(crate) fn enter(&self, change: impl FnOnce(&mut AppWrite<'_>)) -> bool {
        self.write(&mut self.guarded.lock(), change).is_some()
    }

    /// Makes one write that brings at least one container to `site`, and returns their place. It puts them on the node,
    /// if there is one, and `change` must enter them in the partition that it is given. `None`, with nothing done, if
    /// the app has ended.
    #[inline(always)]
    pub(crate) fn enter_at(
        &self,
        site: Site<'_>,
        containers: &Containers,
        hold: Hold,
        mut change: impl FnMut(&mut AppWrite<'_>, HeldAt),
    ) -> Option<HeldAt> {
        let guarded = &mut *self.guarded.lock();
        let node = match site {
            Site::Node(node) => node,
            Site::Partition(label) => {
                let place = HeldAt::Partition(self.open_partition(guarded, label)?);
                return self.write(guarded, |write| change(write, place)).and(Some(place));
            }
        };
        loop {
            let placed = self.write(
                guarded,
                #[inline(always)]
                |write| {
                    let (placement, partition) = write.place_on(node, self.serial, containers, hold)?;
                    change(write, HeldAt::Partition(partition));
                    Some(placement)
                },
            )?;
            match placed {
                Some(placement) => return Some(HeldAt::Node(placement)),
                // The app's first container in a partition needs a cell, which cannot be made during a write.
                None => self.open_partition(guarded, &node.partition())?,
            };
        }
    }

    /// `None`, with nothing done, if the app has ended.
    #[inline(always)]
    fn write<R>(&self, guarded: &mut GuardedApp, change: impl FnOnce(&mut AppWrite<'_>) -> R) -> Option<R> {
        let GuardedApp { queue, for_listing, held } = guarded;
        let (ledger, queue) = (&*self.ledger, queue.as_deref()?);
        Some(ledger.write(
            queue,
            [],
            #[inline(always)]
            |changes, []| {
                for_listing.keep(changes.listings().apps, || held.info());
                change(&mut AppWrite { ledger, queue, held, now: changes.now(), changes })
            },
        ))
    }

    /// Changes what the ledger does not count.
    pub(crate) fn change_details(&self, change: impl FnOnce(&mut AppDetails)) {
        change(&mut self.guarded.lock().held.details);
    }

    /// Brings a placement, if it still exists, into the partition that its node is in now.
    pub(crate) fn follow_node(&self, placement: usize) {
        let guarded = &mut *self.guarded.lock();
        if let Some(Placement { node, partition, .. }) = guarded.held.placements.get(placement) {
            let (label, from) = (node.partition(), *partition);
            if let Some(to) = self.open_partition(guarded, &label).filter(|&to| to != from) {
                self.write(guarded, |write| write.move_placement(placement, to));
            }
        }
    }

    pub(crate) fn move_to(&self, target: &QueueRef) {
        let GuardedApp { queue: Some(queue), for_listing, held } = &mut *self.guarded.lock() else {
            return;
        };
        let ledger = &*self.ledger;
        ledger.write_both(queue, target, |queues| {
            for_listing.keep(queues.from.listings().apps, || held.info());
            let now = queues.from.now();
            AppWrite { ledger, queue, held, changes: queues.from, now }.shift_all(Sign::Minus, Counted::Yes);
            for holdings in &mut held.partitions {
                holdings.cell = queues
                    .new_cell(CellKey { partition: &holdings.label, user: Some(held.details.app.user()) });
            }
            AppWrite { ledger, queue: target, held, changes: queues.to, now }
                .shift_all(Sign::Plus, Counted::Yes);
        });
        (*queue, held.details.queue) = (target.node(), Arc::clone(target.info().path()));
    }

    /// Gives back all that the app holds. False if it had ended.
    pub(super) fn end(&self, end: AppEnd) -> bool {
        // The lock is held throughout, so that whoever finds the app ended also finds its holdings given back.
        let mut guarded = self.guarded.lock();
        let was_live = self.write(&mut guarded, |write| write.close(end)).is_some();
        if was_live {
            guarded.queue = None;
            guarded.held.details.finished_at.get_or_insert_with(|| self.ledger.clock.date());
        }
        was_live
    }

    /// Leaves the app as it is for good, with all that it holds.
    pub(crate) fn abandon(&self) {
        self.guarded.lock().queue = None;
    }
}

/// What an app's handles cannot tell its record again.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedApp {
    pub(crate) serial: Serial,
    pub(crate) details: AppDetails,
    pub(super) end: Option<AppEnd>,
    attempt: Option<Attempt>,
    waits_since: Option<Moment>,
    pending_since: Option<Moment>,
    own_wait: Option<Moment>,
    eligible: Moment,
    is_counted: bool,
    charged_to: Moment,
    first_container: Option<FirstContainer>,
    /// By partition.
    waiting: Vec<(Box<str>, Starts<Moment>)>,
}

impl AppRecord {
    pub(super) fn save(&self) -> SavedApp {
        let held = &self.guarded.lock().held;
        let waiting = held.partitions.iter().filter(|it| it.waiting.earliest().is_some());
        SavedApp {
            serial: self.serial,
            details: held.details.clone(),
            end: held.end,
            attempt: held.attempt,
            waits_since: held.waits_since,
            pending_since: held.pending_since,
            own_wait: held.own_wait,
            eligible: held.eligible,
            is_counted: held.is_counted,
            charged_to: held.charged_to,
            first_container: held.first_container,
            waiting: waiting.map(|it| (it.label.clone(), it.waiting.clone())).collect(),
        }
    }

    /// A record that is in no queue, for an app that has ended.
    pub(super) fn ended(ledger: &Arc<Ledger>, serial: Serial, saved: SavedApp) -> Self {
        let held = AppHoldings { end: saved.end, ..AppHoldings::new(saved.details) };
        let guarded =
            GuardedApp { queue: None, for_listing: CopyForListing::new(ListingId::default()), held };
        let id = Arc::clone(&guarded.held.details.app.id);
        Self { id, serial, ledger: Arc::clone(ledger), guarded: Mutex::new(guarded) }
    }

    /// For a live app whose handles have been made again. The ledger is not told.
    pub(crate) fn restore(&self, mut saved: SavedApp) {
        let held = &mut self.guarded.lock().held;
        for holdings in &mut held.partitions {
            let found = saved.waiting.iter_mut().find(|(label, _)| *label == holdings.label);
            holdings.waiting = found.map(|(_, waiting)| std::mem::take(waiting)).unwrap_or_default();
        }
        (held.details, held.attempt, held.first_container) =
            (saved.details, saved.attempt, saved.first_container);
        (held.waits_since, held.pending_since, held.own_wait) =
            (saved.waits_since, saved.pending_since, saved.own_wait);
        (held.eligible, held.is_counted, held.charged_to) =
            (saved.eligible, saved.is_counted, saved.charged_to);
    }
}

/// The position of the default partition among an app's.
pub(crate) const DEFAULT: usize = 0;

/// Here and in [`AppHoldings`], what every write needs comes first, so that it shares a cache line with the lock.
#[repr(C)]
struct GuardedApp {
    /// `None` once nothing more may be written. Until then the app counts as tracked there, which keeps the queue.
    queue: Option<Arc<QueueNode>>,
    for_listing: CopyForListing<Option<AppInfo>>,
    held: AppHoldings,
}

#[repr(C)]
pub(crate) struct AppHoldings {
    pub(crate) partitions: Vec<PartitionHoldings>,
    /// Whether the app counts as active.
    pub(crate) asking: bool,
    /// Whether its next request or allocation may change its state: until it runs, or is first told of an attempt.
    pub(crate) follows_containers: bool,
    pub(super) placements: Slab<Placement>,
    pub(crate) details: AppDetails,
    pub(crate) attempt: Option<Attempt>,
    pub(crate) end: Option<AppEnd>,
    /// With timing, when it was submitted, until it first runs.
    pub(crate) waits_since: Option<Moment>,
    /// With timing, when its attempt became pending, until that has a container.
    pub(crate) pending_since: Option<Moment>,
    /// That moment, while it stands among the default partition's requests because the app has none.
    pub(super) own_wait: Option<Moment>,
    /// Until then it is held, and nothing of it waits.
    pub(super) eligible: Moment,
    /// Whether this tree has counted it as submitted.
    pub(crate) is_counted: bool,
    /// The accounts have what it used until then, from before it was let go of.
    pub(super) charged_to: Moment,
    /// With timing, until the attempt has a container.
    pub(crate) first_container: Option<FirstContainer>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum AppEnd {
    Finished(FinalState),
    /// Finished before this tree heard of it, so whoever saw that has counted it.
    Reported(FinalState),
    /// Let go of, for another scheduler to recover.
    Detached,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FirstContainer {
    pub(super) attempted: Moment,
    pub(super) requested: Option<Moment>,
}

/// What an app has in one partition.
pub(crate) struct PartitionHoldings {
    pub(crate) label: Box<str>,
    pub(crate) cell: CellId,
    pub(crate) usage: Usage,
    /// By when they were asked for. The queue has them from when the app is eligible.
    pub(crate) waiting: Starts<Moment>,
}

/// The containers of one allocation or reservation on a node. They also count in their partition's holdings.
pub(crate) struct Placement {
    pub(crate) node: Arc<NodeRecord>,
    /// Its place in the node's list.
    pub(super) resident: usize,
    pub(crate) partition: usize,
    pub(super) hold: Hold,
    pub(super) held: Holding,
}

/// Where containers count, as a position in their app's partitions or placements.
#[derive(Clone, Copy)]
pub(crate) enum HeldAt {
    Partition(usize),
    Node(usize),
}

impl AppHoldings {
    fn new(details: AppDetails) -> Self {
        Self {
            partitions: Vec::new(),
            asking: false,
            follows_containers: true,
            placements: Slab::new(),
            details,
            attempt: None,
            end: None,
            waits_since: None,
            pending_since: None,
            own_wait: None,
            eligible: Moment::EARLIEST,
            is_counted: false,
            charged_to: Moment::EARLIEST,
            first_container: None,
        }
    }

    /// `None` for an app that was let go of. Its times are yet to be filled in.
    pub(crate) fn info(&self) -> Option<AppInfo> {
        let state = match (self.end, self.attempt) {
            (Some(AppEnd::Detached), _) => return None,
            (Some(AppEnd::Finished(state) | AppEnd::Reported(state)), _) => AppState::Ended(state),
            (None, None) => AppState::New,
            (None, Some(Attempt::Pending)) => AppState::Pending,
            (None, Some(Attempt::Running(_))) => AppState::Running,
        };
        let mut usage = Usage::default();
        for holdings in &self.partitions {
            usage.add(&holdings.usage);
        }
        let oldest_pending = self.partitions.iter().filter_map(|holdings| holdings.waiting.earliest()).min();
        let oldest_pending = oldest_pending.map(|since| since.max(self.eligible));
        let labelled = self.partitions.iter().skip(DEFAULT + 1).filter(|it| !it.usage.allocated.is_zero());
        Some(AppInfo {
            details: self.details.clone(),
            state,
            usage,
            labelled: labelled.map(|it| (it.label.clone(), it.usage.allocated.resource.clone())).collect(),
            oldest_pending,
            now: Moment::default(),
            silence: Duration::ZERO,
        })
    }

    /// The position of a partition in which the app has had anything.
    #[inline]
    pub(super) fn find_partition(&self, label: &str) -> Option<usize> {
        if label.is_empty() {
            return Some(DEFAULT);
        }
        self.partitions.iter().position(|holdings| *holdings.label == *label)
    }

    #[inline]
    pub(super) fn partition_of(&self, place: HeldAt) -> usize {
        match place {
            HeldAt::Partition(partition) => partition,
            HeldAt::Node(placement) => self.placements[placement].partition,
        }
    }

    /// The app's cell for what is not about a partition.
    #[inline]
    pub(crate) fn plain_cell(&self) -> CellId {
        self.partitions[DEFAULT].cell
    }
}

impl PartitionHoldings {
    pub(crate) fn new(label: &str, cell: CellId) -> Self {
        Self { label: label.into(), cell, usage: Usage::default(), waiting: Starts::default() }
    }
}
