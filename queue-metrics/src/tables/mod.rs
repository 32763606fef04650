//! A tree's apps and nodes, beside its ledger.
//!
//! Locks are taken in the order listing, stored figures, apps, nodes, one app, the tree's state, one queue, one node.

mod app_info;
mod app_record;
mod app_table;
mod app_write;
mod node_info;
mod nodes;

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use self::app_info::{AppInfo, EndedApp};
pub(crate) use self::app_record::{AppEnd, AppRecord, DEFAULT, HeldAt, SavedApp, Site};
use self::app_table::AppTable;
#[cfg(feature = "http")]
pub(crate) use self::app_table::REMEMBERED_APPS;
pub(crate) use self::app_write::AppWrite;
pub(crate) use self::node_info::Hold;
pub use self::node_info::NodeInfo;
use self::nodes::NodeTable;
pub(crate) use self::nodes::{NodeOwner, NodeRecord, Resident};
use crate::figures::{Sum, TimedChanges};
use crate::ledger::{Ledger, ListingId, QueueRef, Reading};
use crate::model::{App, Mutex, MutexGuard, Node};

pub(crate) struct Tables {
    pub(crate) ledger: Arc<Ledger>,
    apps: Mutex<AppTable>,
    nodes: Mutex<NodeTable>,
    /// Listings take turns, so that an app never has to keep more than one past state.
    listing: Mutex<()>,
}

impl Tables {
    pub(crate) fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, apps: Mutex::default(), nodes: Mutex::default(), listing: Mutex::default() }
    }

    pub(crate) fn lock_apps(&self) -> MutexGuard<'_, AppTable> {
        self.apps.lock()
    }

    pub(crate) fn lock_nodes(&self) -> MutexGuard<'_, NodeTable> {
        self.nodes.lock()
    }

    /// An app that was submitted `since` is recovered, and not counted as submitted.
    pub(crate) fn open_app(&self, queue: &QueueRef, app: App, since: Option<SystemTime>) -> Arc<AppRecord> {
        // The table is locked meanwhile, so that a listing has every app that the ledger counts at its moment.
        let mut apps = self.apps.lock();
        let detached_at = since.and_then(|_| apps.take_detached(app.id()));
        apps.add(|serial| AppRecord::new(&self.ledger, serial, queue, app, since, detached_at))
    }

    /// Ends an app, unless it has ended.
    pub(crate) fn close_app(&self, record: &AppRecord, end: AppEnd) {
        if record.end(end) {
            self.apps.lock().end(record, end);
        }
    }

    pub(crate) fn app(&self, id: &str) -> Option<AppInfo> {
        let record = self.apps.lock().find(id)?;
        record.info()
    }

    /// Those that match, of the ended apps that have dropped out and are yet to be taken. The last comes first.
    pub(crate) fn forgotten_apps(&self, matches: impl FnMut(&AppInfo) -> bool) -> Vec<AppInfo> {
        self.apps.lock().forgotten.iter().flatten().rev().map(EndedApp::info).filter(matches).collect()
    }

    /// Adds to what the newest app with this id has used, and to its containers.
    pub(crate) fn add_work(&self, id: &str, work: &TimedChanges, containers: u64) {
        let Some(record) = self.apps.lock().find(id) else { return };
        record.change_details(|details| {
            details.containers.add(&containers);
            if self.ledger.options.timing {
                details.allocations.get_or_insert_default().add(work);
            }
        });
    }

    pub(crate) fn node(&self, id: &str) -> Option<Arc<NodeRecord>> {
        self.nodes.lock().find(id)
    }

    /// Hands over each app, newest first, and each node, by id, so that the caller can keep only a few.
    ///
    /// Only the beginning and end of an app, and a change to a node, wait while the tables are copied.
    pub(crate) fn visit<R>(
        &self,
        with_apps: bool,
        read: impl FnOnce(Reading<'_>) -> R,
        mut on_app: impl FnMut(&mut R, AppInfo),
        on_node: impl FnMut(NodeInfo),
    ) -> R {
        let _turn = self.listing.lock();
        let (reading, (records, listing_id)) = self.ledger.read_for_listing(
            with_apps,
            || (self.apps.lock(), self.nodes.lock()),
            |(apps, mut nodes), listings| {
                let records = if with_apps { apps.newest_first() } else { Vec::new() };
                drop(apps);
                nodes.list_at(listings.nodes).for_each(on_node);
                (records, listings.apps)
            },
        );
        let (now, silence) = (reading.now, self.ledger.clock.silence());
        let mut read = read(reading);
        for app in records.into_iter().filter_map(|record| record.info_at(listing_id, now, silence)) {
            on_app(&mut read, app);
        }
        read
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedTables {
    /// Each with when it was last heard from. Those that have left come last, in that order.
    pub(crate) nodes: Vec<(Node, SystemTime)>,
    /// Oldest first.
    pub(crate) apps: Vec<SavedApp>,
    pub(crate) ends: Vec<Serial>,
}

impl Tables {
    pub(crate) fn save(&self) -> SavedTables {
        let (records, ends) = {
            let apps = self.apps.lock();
            (apps.newest_first(), apps.ends().collect())
        };
        let nodes = self.nodes.lock().by_departure().map(|info| (info.node, info.heard_at)).collect();
        SavedTables { nodes, apps: records.iter().rev().map(|record| record.save()).collect(), ends }
    }

    /// Lists an app again that has ended, which `keep_as_ended` must then be told. Gives a live one back.
    pub(crate) fn restore_if_ended(&self, saved: SavedApp) -> Result<Arc<AppRecord>, Box<SavedApp>> {
        if saved.end.is_none() {
            return Err(saved.into());
        }
        Ok(self.apps.lock().add(|serial| AppRecord::ended(&self.ledger, serial, saved)))
    }
}

/// Tells apart things that may share an id. A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Serial(u64);

impl Serial {
    const LAST: Self = Self(u64::MAX);

    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// What a thing was when the last listing began. It is kept only if the thing is written before the listing comes to it.
///
/// A listing takes the copy of all that is in the tables, and at all other times a write only compares two numbers.
pub(super) struct CopyForListing<T> {
    /// The last listing that the thing has been kept or listed for, or was made after.
    listing_id: ListingId,
    kept: Option<Box<T>>,
}

impl<T> CopyForListing<T> {
    pub(super) fn new(made_at: ListingId) -> Self {
        Self { listing_id: made_at, kept: None }
    }

    /// To be called before each write, with that write's listing id.
    #[inline]
    fn keep(&mut self, listing_id: ListingId, current: impl FnOnce() -> T) {
        if self.listing_id < listing_id {
            self.keep_now(listing_id, current);
        }
    }

    #[cold]
    fn keep_now(&mut self, listing_id: ListingId, current: impl FnOnce() -> T) {
        (self.listing_id, self.kept) = (listing_id, Some(Box::new(current())));
    }

    pub(super) fn take(&mut self, listing_id: ListingId, current: impl FnOnce() -> T) -> T {
        self.listing_id = listing_id;
        self.kept.take().map_or_else(current, |kept| *kept)
    }
}
