//! What a page shows, as its query string says it, and the report that it needs. Every link is only a query, so it
//! works under any path.

use std::num::NonZeroUsize;
use std::ops::Range;

use metrics2::http::{Request, query_parameter};

use super::words;
use crate::api::QueueTree;
use crate::model::AppState;
use crate::report::{AppInfo, NodeInfo, Pick, Query, QueueReport, Report, UserChoice};

/// The rows of a list on a page of its own, and of the queue tree anywhere.
pub(super) const PAGE_ROWS: usize = 200;

/// The rows of a list that shares its page with others.
const PREVIEW_ROWS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Starved,
    Queues,
    Users,
    Apps,
    Nodes,
}

impl Section {
    pub(super) const ALL: [Self; 5] = [Self::Starved, Self::Queues, Self::Users, Self::Apps, Self::Nodes];

    /// Its value of `view`, and its id in the page.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Starved => "starved",
            Self::Queues => "queues",
            Self::Users => "users",
            Self::Apps => "apps",
            Self::Nodes => "nodes",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Starved => "Starved",
            Self::Queues => "Queues",
            Self::Users => "Users",
            Self::Apps => "Live apps",
            Self::Nodes => "Nodes",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Address {
    pub(super) queue: Option<String>,
    pub(super) user: Option<String>,
    /// In lower case.
    pub(super) search: Option<String>,
    /// `None` for the start of every section.
    pub(super) view: Option<Section>,
    /// Counted from 0, though the query counts from 1.
    pub(super) page: usize,
}

impl Address {
    pub(super) fn parse(request: &Request<()>) -> Result<Self, &'static str> {
        let given = |name| query_parameter(request, name).filter(|value| !value.trim().is_empty());
        let view = given("view").map(|key| {
            let section = Section::ALL.into_iter().find(|section| section.key() == key);
            section.ok_or("The view must be starved, queues, users, apps or nodes.")
        });
        let page =
            given("page").map(|page| page.parse().or(Err("The page must be a whole number from 1 up.")));
        let address = Self {
            queue: given("queue"),
            // A user's name can be empty.
            user: query_parameter(request, "user"),
            search: given("q").map(|text| text.trim().to_lowercase()),
            view: view.transpose()?,
            page: page.transpose()?.map_or(0, |page: NonZeroUsize| page.get() - 1),
        };
        match address.view {
            None if address.page > 0 => Err("A page number needs a view, such as view=queues."),
            Some(view) if !address.has(view) => Err("This view cannot be limited to that queue or user."),
            _ => Ok(address),
        }
    }

    pub(super) fn of_queue(path: &str) -> Self {
        Self { queue: Some(path.to_owned()), ..Self::default() }
    }

    pub(super) fn searching(text: &str) -> Self {
        Self { search: Some(text.trim().to_lowercase()), ..Self::default() }
    }

    /// One user, in the same queue.
    pub(super) fn of_user(&self, user: &str) -> Self {
        Self { queue: self.queue.clone(), user: Some(user.to_owned()), ..Self::default() }
    }

    pub(super) fn section(&self, section: Section) -> Self {
        Self { view: Some(section), page: 0, ..self.clone() }
    }

    pub(super) fn href(&self) -> String {
        let page = (self.page > 0).then(|| self.page.saturating_add(1).to_string());
        let pairs = [
            ("queue", self.queue.as_deref()),
            ("user", self.user.as_deref()),
            ("q", self.search.as_deref()),
            ("view", self.view.map(Section::key)),
            ("page", page.as_deref()),
        ];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        format!("?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
    }

    pub(super) fn is_front(&self) -> bool {
        self.queue.is_none() && self.user.is_none() && self.search.is_none() && self.view.is_none()
    }

    /// Whether the section means anything for this queue and user.
    pub(super) fn has(&self, section: Section) -> bool {
        match section {
            Section::Users | Section::Apps => true,
            Section::Starved | Section::Queues => self.user.is_none(),
            Section::Nodes => self.user.is_none() && self.queue.is_none(),
        }
    }

    pub(super) fn shows(&self, section: Section) -> bool {
        self.has(section) && self.view.is_none_or(|view| view == section)
    }

    fn covers_user(&self, user: &str) -> bool {
        self.user.as_ref().is_none_or(|only| only == user)
    }

    /// Whether the search, if there is one, is a part of one of the names.
    pub(super) fn finds<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        self.search
            .as_ref()
            .is_none_or(|part| names.into_iter().any(|name| name.to_lowercase().contains(part)))
    }

    /// The numbers of the section's rows that are on this page.
    pub(super) fn rows(&self, section: Section) -> Range<usize> {
        let is_full = self.view.is_some() || self.user.is_some() || section == Section::Queues;
        let size = if is_full { PAGE_ROWS } else { PREVIEW_ROWS };
        // No list reaches a later page, and its rows' numbers would not fit.
        let first = self.page.min(usize::MAX / size - 1) * size;
        first..first + size
    }
}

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
