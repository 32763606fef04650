//! The report for one page: every queue's sums, and only the users, apps and nodes that it shows.

use super::address::{Address, Section};
use super::words;
use crate::api::QueueTree;
use crate::model::AppState;
use crate::report::{AppInfo, NodeInfo, Pick, Query, QueueReport, Report, UserChoice};

pub(super) struct Contents<'a> {
    pub(super) address: &'a Address,
    pub(super) report: Report,
}

impl<'a> Contents<'a> {
    /// `None` if the address names a queue that does not exist.
    pub(super) fn read(tree: &QueueTree, address: &'a Address) -> Option<Self> {
        let lists_user = |user: &str| address.covers_user(user) && address.finds([user]);
        let lists_app = |app: &AppInfo| {
            !matches!(app.state(), AppState::Ended(_))
                && address.covers_user(app.user())
                && address.finds([app.id(), app.user(), app.queue()].into_iter().chain(app.app().name()))
        };
        let lists_node = |node: &NodeInfo| {
            address.finds(
                [node.id(), node.partition(), words::node_state(node.state())].into_iter().chain(node.rack()),
            )
        };
        let rows = |section| address.shows(section).then(|| address.rows(section));
        let report = tree.report(Query {
            below: address.queue.as_deref(),
            // Even with no rows, a ranking has the users whom the notices name.
            users: UserChoice::Ranked(&lists_user, rows(Section::Users).unwrap_or_default()),
            apps: rows(Section::Apps).map_or(Pick::Nothing, |rows| Pick::Matching(&lists_app, rows)),
            nodes: rows(Section::Nodes).map_or(Pick::Nothing, |rows| Pick::Matching(&lists_node, rows)),
            ..Query::new()
        });
        let contents = Self { address, report };
        (address.queue.is_none() || contents.heads().next().is_some()).then_some(contents)
    }

    /// The page's queue, or else every top queue, with their positions in the report.
    pub(super) fn heads(&self) -> impl Iterator<Item = (usize, &QueueReport)> {
        self.report.asked_queues().filter(|(_, queue)| queue.heads(self.address.queue.as_deref()))
    }
}
