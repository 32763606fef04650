//! A tree's apps and nodes, beside its ledger.
//!
//! Locks are taken in the order listing, archive, apps, nodes, one app, gate, book, one node.

use std::sync::Arc;

use super::app_table::AppTable;
use super::node_record::NodeRecord;
use super::node_table::NodeTable;
use crate::ledger::{Ledger, Reading};
use crate::sync::{Mutex, MutexGuard};
use crate::{AppInfo, NodeInfo};

pub(crate) struct Tables {
    pub(super) ledger: Arc<Ledger>,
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

    pub(super) fn lock_apps(&self) -> MutexGuard<'_, AppTable> {
        self.apps.lock()
    }

    pub(super) fn lock_nodes(&self) -> MutexGuard<'_, NodeTable> {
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
