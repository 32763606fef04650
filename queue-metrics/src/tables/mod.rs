//! A tree's apps and nodes, beside its ledger.
//!
//! Locks are taken in the order listing, archive, apps, nodes, one app, gate, book, one node.

mod app_info;
mod app_record;
mod app_table;
mod app_write;
mod node_info;
mod nodes;

use std::sync::Arc;

pub use self::app_info::AppInfo;
pub(crate) use self::app_record::{Account, DEFAULT, End, Place, Site, past};
use self::app_table::AppTable;
pub(crate) use self::app_table::REMEMBERED_APPS;
pub(crate) use self::app_write::Entry;
pub use self::node_info::NodeInfo;
use self::nodes::NodeTable;
pub(crate) use self::nodes::{NodeRecord, Resident, Tenure};
use crate::ledger::{Cut, Ledger, Reading};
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
        let account = self.apps.lock().find(id)?;
        account.info()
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
        let (reading, (accounts, cut)) = self.ledger.read_at_cut(
            || (self.apps.lock(), self.nodes.lock()),
            |(apps, mut nodes), cut| {
                let accounts = apps.newest_first();
                drop(apps);
                nodes.list_at(cut).for_each(on_node);
                (accounts, cut)
            },
        );
        let now = reading.now();
        let read = read(reading);
        accounts.into_iter().filter_map(|account| account.info_at(cut, now)).for_each(on_app);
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

/// What a thing was at the last cut, kept only if it has been written since and the listing has not yet come to it.
///
/// A listing takes the copy of all that is in the tables, and at all other times a write only compares two numbers.
pub(super) struct Frozen<T> {
    /// The last cut that the thing has been kept or listed for, or was made after.
    cut: Cut,
    kept: Option<Box<T>>,
}

impl<T> Frozen<T> {
    pub(super) fn new(made_at: Cut) -> Self {
        Self { cut: made_at, kept: None }
    }

    /// To be called before each write, with that write's cut.
    #[inline]
    pub(super) fn keep(&mut self, cut: Cut, current: impl FnOnce() -> T) {
        if self.cut < cut {
            self.keep_now(cut, current);
        }
    }

    #[cold]
    fn keep_now(&mut self, cut: Cut, current: impl FnOnce() -> T) {
        (self.cut, self.kept) = (cut, Some(Box::new(current())));
    }

    pub(super) fn take(&mut self, cut: Cut, current: impl FnOnce() -> T) -> T {
        self.cut = cut;
        self.kept.take().map_or_else(current, |kept| *kept)
    }
}
