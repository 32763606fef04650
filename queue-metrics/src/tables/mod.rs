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

pub use self::app_info::AppInfo;
pub(crate) use self::app_record::{AppEnd, AppRecord, DEFAULT, HeldAt, Site};
use self::app_table::AppTable;
pub(crate) use self::app_table::REMEMBERED_APPS;
pub(crate) use self::app_write::AppWrite;
pub use self::node_info::NodeInfo;
use self::nodes::NodeTable;
pub(crate) use self::nodes::{NodeOwner, NodeRecord, Resident};
use crate::ledger::{Ledger, ListingId, Reading};
use crate::model::{Mutex, MutexGuard};

pub(crate) struct Tables {
    pub(crate) ledger: Arc<Ledger>,
    apps: Mutex<AppTable>,
    nodes: Mutex<NodeTable>,
    /// Listings take turns, so that an app never has to keep more than one past state.
    listing: Mutex<()>,
}

/// The tables, and what was read of the ledger at the same moment.
pub(crate) struct Listed<R> {
    pub(crate) read: R,
    pub(crate) apps: Vec<AppInfo>,
    pub(crate) nodes: Vec<NodeInfo>,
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

    pub(crate) fn app(&self, id: &str) -> Option<AppInfo> {
        let record = self.apps.lock().find(id)?;
        record.info()
    }

    /// Whether an app with this id has ended, and is remembered.
    pub(crate) fn has_ended(&self, id: &str) -> bool {
        self.apps.lock().has_ended(id)
    }

    pub(crate) fn node(&self, id: &str) -> Option<Arc<NodeRecord>> {
        self.nodes.lock().find(id)
    }

    pub(crate) fn nodes(&self) -> Vec<NodeInfo> {
        self.nodes.lock().list()
    }

    pub(crate) fn list<R>(&self, read: impl FnOnce(Reading<'_>) -> R) -> Listed<R> {
        let (mut apps, mut nodes) = (Vec::new(), Vec::new());
        let read = self.visit(read, |app| apps.push(app), |node| nodes.push(node));
        Listed { read, apps, nodes }
    }

    /// Hands over each app, newest first, and each node, by id, so that the caller can keep only a few.
    ///
    /// Only the beginning and end of an app, and a change to a node, wait while the tables are copied.
    pub(crate) fn visit<R>(
        &self,
        read: impl FnOnce(Reading<'_>) -> R,
        on_app: impl FnMut(AppInfo),
        on_node: impl FnMut(NodeInfo),
    ) -> R {
        let _turn = self.listing.lock();
        let (reading, (records, listing_id)) = self.ledger.read_for_listing(
            || (self.apps.lock(), self.nodes.lock()),
            |(apps, mut nodes), listing_id| {
                let records = apps.newest_first();
                drop(apps);
                nodes.list_at(listing_id).for_each(on_node);
                (records, listing_id)
            },
        );
        let now = reading.now();
        let read = read(reading);
        records.into_iter().filter_map(|record| record.info_at(listing_id, now)).for_each(on_app);
        read
    }
}

/// Tells apart things that may share an id. A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Serial(u64);

impl Serial {
    pub(super) const LAST: Self = Self(u64::MAX);

    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// What a thing was when the last listing began, kept only if it has been written since and the listing has not yet come to it.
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
    pub(super) fn keep(&mut self, listing_id: ListingId, current: impl FnOnce() -> T) {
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
