//! What one page needs of a tree, as of one moment: every queue's sums, and only the users, apps and nodes that it shows.

use std::sync::Arc;

use super::address::{Address, Section};
use super::window::Window;
use super::{holders, words};
use crate::api::QueueTree;
use crate::ledger::{Ledger, Reading};
use crate::model::AppState;
use crate::report::{QueueReport, Report, UserScope};
use crate::tables::{AppInfo, NodeInfo};

pub(super) struct Contents<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) address: &'a Address,
    /// Of the whole tree. It has the page's users in the queues that head the page, and some users below zero.
    pub(super) report: Report,
    pub(super) users: Window<Arc<str>>,
    pub(super) apps: Window<AppInfo>,
    pub(super) nodes: Window<NodeInfo>,
}

impl<'a> Contents<'a> {
    /// `None` if the address names a queue that does not exist.
    pub(super) fn read(tree: &'a QueueTree, address: &'a Address) -> Option<Self> {
        let (mut apps, mut nodes) = (address.window(Section::Apps), address.window(Section::Nodes));
        let on_app = |app: AppInfo| {
            if address.shows(Section::Apps) && lists_app(address, &app) {
                apps.offer(app);
            }
        };
        let on_node = |node: NodeInfo| {
            if address.shows(Section::Nodes) && lists_node(address, &node) {
                nodes.offer(node);
            }
        };
        let (report, users) = if address.shows(Section::Apps) || address.shows(Section::Nodes) {
            tree.tables().visit(|reading| roll_up(reading, address), on_app, on_node)
        } else {
            roll_up(tree.ledger().read(), address)
        };
        let exists = address.queue.is_none() || report.live_queues().any(|queue| heads(address, queue));
        exists.then(|| Self { ledger: tree.ledger(), address, report, users, apps, nodes })
    }

    /// The live queues at and below the page's, with their positions in the report.
    pub(super) fn queues(&self) -> impl Iterator<Item = (usize, &QueueReport)> {
        let live = self.report.queues.iter().enumerate().filter(|(_, it)| it.live && !it.info.is_cluster());
        live.filter(|(_, queue)| self.address.covers_queue(queue.info.path()))
    }

    /// The page's queue, or else every top queue.
    pub(super) fn heads(&self) -> impl Iterator<Item = (usize, &QueueReport)> {
        self.queues().filter(|(_, queue)| heads(self.address, queue))
    }
}

fn heads(address: &Address, queue: &QueueReport) -> bool {
    let path = &**queue.info.path();
    address.queue.as_ref().map_or_else(|| !path.contains('.'), |top| top == path)
}

fn lists_app(address: &Address, app: &AppInfo) -> bool {
    !matches!(app.state(), AppState::Ended(_))
        && address.covers_queue(app.queue())
        && address.covers_user(app.user())
        && address.finds([app.id(), app.user(), app.queue()].into_iter().chain(app.app().name()))
}

fn lists_node(address: &Address, node: &NodeInfo) -> bool {
    address
        .finds([node.id(), node.partition(), words::node_state(node.state())].into_iter().chain(node.rack()))
}

fn roll_up(mut reading: Reading<'_>, address: &Address) -> (Report, Window<Arc<str>>) {
    let users = holders::ranked(&reading, address);
    let mut wanted = holders::below_zero(&mut reading);
    wanted.extend(users.rows.iter().cloned());
    let is_wanted = |user: &str| wanted.contains(user);
    let scope = if wanted.is_empty() { UserScope::Nobody } else { UserScope::Matching(&is_wanted) };
    let report = reading.whole(scope, |queue| {
        if !heads(address, queue) {
            queue.users.retain(|user| user.rows.iter().any(|row| row.figures.is_below_zero()));
            queue.users.shrink_to_fit();
        }
    });
    (report, users)
}
