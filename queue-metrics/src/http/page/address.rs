//! What a page shows, as its query string says it, and the report that it needs. Every link is only a query, so it
//! works under any path.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::ops::Range;

use metrics2::http::{Request, query_parameter};

use super::history::span_key;
use super::period::{Period, field_value};
use super::words;
use crate::api::QueueTree;
use crate::figures::Span;
use crate::model::{AppState, FinalState, NodeState};
use crate::report::{AppFilter, AppInfo, NodeInfo, Pick, Query, QueueReport, Report, UserChoice};

/// The rows of a list on a page of its own, and of the queue tree anywhere.
pub(super) const PAGE_ROWS: usize = 200;

/// The rows of a list that shares its page with others.
const PREVIEW_ROWS: usize = 10;

const LIVE: [AppState; 3] = [AppState::New, AppState::Pending, AppState::Running];

const OUTCOMES: [AppState; 3] = [
    AppState::Ended(FinalState::Completed),
    AppState::Ended(FinalState::Failed),
    AppState::Ended(FinalState::Killed),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Starved,
    History,
    Queues,
    Users,
    Apps,
    Ended,
    Nodes,
    Usage,
}

impl Section {
    pub(super) const ALL: [Self; 8] = [
        Self::Starved,
        Self::History,
        Self::Queues,
        Self::Users,
        Self::Apps,
        Self::Ended,
        Self::Nodes,
        Self::Usage,
    ];

    /// Its value of `view`, and its id in the page.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Starved => "starved",
            Self::Queues => "queues",
            Self::Users => "users",
            Self::Apps => "apps",
            Self::Ended => "ended",
            Self::Nodes => "nodes",
            Self::History => "history",
            Self::Usage => "usage",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Starved => "Starved",
            Self::Queues => "Queues",
            Self::Users => "Users",
            Self::Apps => "Live apps",
            Self::Ended => "Ended apps",
            Self::Nodes => "Nodes",
            Self::History => "History",
            Self::Usage => "Usage",
        }
    }

    /// The states that its rows can be in.
    fn states(self) -> Vec<&'static str> {
        match self {
            Self::Apps => LIVE.map(words::app_state).into(),
            Self::Ended => OUTCOMES.map(words::app_state).into(),
            Self::Nodes => NodeState::ALL.map(words::node_state).into(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Address {
    /// An id. The page then has that app and nothing else.
    pub(super) app: Option<String>,
    pub(super) queue: Option<String>,
    pub(super) user: Option<String>,
    /// In lower case.
    pub(super) search: Option<String>,
    /// The one state that the view's apps or nodes are in.
    pub(super) state: Option<&'static str>,
    /// `None` for the start of every section.
    pub(super) view: Option<Section>,
    /// Of the charts.
    pub(super) span: Option<Span>,
    /// Of the usage report.
    pub(super) period: Period,
    pub(super) is_csv: bool,
    /// Counted from 0, though the query counts from 1.
    pub(super) page: usize,
}

impl Address {
    pub(super) fn parse(request: &Request<()>) -> Result<Self, String> {
        let given = |name| query_parameter(request, name).filter(|value| !value.trim().is_empty());
        let view = given("view").map(|key| one_of("view", &key, &Section::ALL, Section::key)).transpose()?;
        let state = given("state").map(|state| match view.map(Section::states).unwrap_or_default() {
            states if states.is_empty() => {
                Err("A state needs a view of apps or nodes, such as view=apps.".into())
            }
            states => one_of("state", &state, &states, |state| state),
        });
        let page =
            given("page").map(|page| page.parse().or(Err("The page must be a whole number from 1 up.")));
        let address = Self {
            queue: given("queue"),
            // An app's id and a user's name can be empty.
            app: query_parameter(request, "app"),
            user: query_parameter(request, "user"),
            search: given("q").map(|text| text.trim().to_lowercase()),
            state: state.transpose()?,
            view,
            span: given("span").map(|key| one_of("span", &key, &Span::ALL, span_key)).transpose()?,
            period: Period::parse(given("from").as_deref(), given("to").as_deref())?,
            is_csv: given("format")
                .map(|key| one_of("format", &key, &["csv"], |key| key))
                .transpose()?
                .is_some(),
            page: page.transpose()?.map_or(0, |page: NonZeroUsize| page.get() - 1),
        };
        match address.view {
            _ if address.app.is_some() && !(Self { app: None, ..address.clone() }).is_front() => {
                Err("An app is shown alone, without a queue, a user, a search or a view.".into())
            }
            view if view != Some(Section::Usage)
                && (address.is_csv || address.period != Period::default()) =>
            {
                Err("A period and a format need view=usage.".into())
            }
            view if view != Some(Section::History) && address.span.is_some() => {
                Err("A span needs view=history.".into())
            }
            None if address.page > 0 => Err("A page number needs a view, such as view=queues.".into()),
            Some(view) if !address.has(view) => {
                Err("This view cannot be limited to that queue, user or search.".into())
            }
            _ => Ok(address),
        }
    }

    pub(super) fn of_queue(path: &str) -> Self {
        Self { queue: Some(path.to_owned()), ..Self::default() }
    }

    pub(super) fn of_app(id: &str) -> Self {
        Self { app: Some(id.to_owned()), ..Self::default() }
    }

    pub(super) fn searching(text: &str) -> Self {
        Self { search: Some(text.trim().to_lowercase()), ..Self::default() }
    }

    /// One user, in the same queue.
    pub(super) fn of_user(&self, user: &str) -> Self {
        Self { queue: self.queue.clone(), user: Some(user.to_owned()), ..Self::default() }
    }

    pub(super) fn overview(&self) -> Self {
        let Self { queue, user, search, .. } = self.clone();
        Self { queue, user, search, ..Self::default() }
    }

    /// The first page of a section. What was chosen within another section is dropped.
    pub(super) fn section(&self, section: Section) -> Self {
        let kept = if self.view == Some(section) { self.clone() } else { self.overview() };
        Self { view: Some(section), page: 0, ..kept }
    }

    /// The apps of its queue and user that are in one state.
    pub(super) fn apps_in(&self, state: AppState) -> Self {
        let section = if LIVE.contains(&state) { Section::Apps } else { Section::Ended };
        Self { state: Some(words::app_state(state)), search: None, ..self.section(section) }
    }

    pub(super) fn nodes_in(state: NodeState) -> Self {
        Self { view: Some(Section::Nodes), state: Some(words::node_state(state)), ..Self::default() }
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = (&'static str, Cow<'_, str>)> + use<'_> {
        let all = [
            ("app", self.app.as_deref().map(Cow::from)),
            ("queue", self.queue.as_deref().map(Cow::from)),
            ("user", self.user.as_deref().map(Cow::from)),
            ("q", self.search.as_deref().map(Cow::from)),
            ("view", self.view.map(|view| view.key().into())),
            ("state", self.state.map(Cow::from)),
            ("span", self.span.map(|span| span_key(span).into())),
            ("from", self.period.from.map(|time| field_value(time).into())),
            ("to", self.period.to.map(|time| field_value(time).into())),
            ("format", self.is_csv.then_some("csv".into())),
            ("page", (self.page > 0).then(|| self.page.saturating_add(1).to_string().into())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    pub(super) fn href(&self) -> String {
        format!(
            "?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(self.parameters()).finish()
        )
    }

    pub(super) fn is_front(&self) -> bool {
        [&self.app, &self.queue, &self.user, &self.search].into_iter().all(Option::is_none)
            && self.view.is_none()
    }

    /// Whether the section means anything for this queue and user.
    pub(super) fn has(&self, section: Section) -> bool {
        match section {
            Section::Users | Section::Apps | Section::Ended | Section::Usage => true,
            Section::Starved | Section::Queues => self.user.is_none(),
            Section::History => self.user.is_none() && self.search.is_none(),
            Section::Nodes => self.user.is_none() && self.queue.is_none(),
        }
    }

    pub(super) fn shows(&self, section: Section) -> bool {
        let is_on_overview = self.app.is_none() && section != Section::Usage;
        self.has(section) && self.view.map_or(is_on_overview, |view| view == section)
    }

    /// An overview has only the last few, which are in memory.
    pub(super) fn searches_ended_apps(&self) -> bool {
        self.shows(Section::Ended) && (self.view.is_some() || self.search.is_some())
    }

    fn covers_user(&self, user: &str) -> bool {
        self.user.as_ref().is_none_or(|only| only == user)
    }

    fn covers_state(&self, state: &str) -> bool {
        self.state.is_none_or(|only| only == state)
    }

    fn app_filter(&self) -> AppFilter<'_> {
        AppFilter {
            below: self.queue.as_deref(),
            user: self.user.as_deref(),
            state: LIVE
                .into_iter()
                .chain(OUTCOMES)
                .find(|&state| Some(words::app_state(state)) == self.state),
            text: self.search.as_deref(),
            ..AppFilter::default()
        }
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

/// The choice with this key, or else a sentence that lists them all.
fn one_of<T: Copy>(what: &str, key: &str, choices: &[T], key_of: fn(T) -> &'static str) -> Result<T, String> {
    choices.iter().copied().find(|&choice| key_of(choice).eq_ignore_ascii_case(key.trim())).ok_or_else(|| {
        let keys: Vec<_> = choices.iter().copied().map(key_of).collect();
        format!("The {what} must be one of these: {}.", keys.join(", "))
    })
}

pub(super) struct Contents<'a> {
    pub(super) address: &'a Address,
    pub(super) report: Report,
}

impl<'a> Contents<'a> {
    pub(super) fn read(tree: &QueueTree, address: &'a Address) -> Self {
        let lists_user = |user: &str| address.covers_user(user) && address.finds([user]);
        let filter = address.app_filter();
        let lists_app = |app: &AppInfo| !app.has_ended() && filter.passes(app);
        let lists_node = |node: &NodeInfo| {
            let state = words::node_state(node.state());
            address.covers_state(state)
                && address.finds([node.id(), node.partition(), state].into_iter().chain(node.rack()))
        };
        let lists_queue = |path: &str| address.finds([path]);
        let rows = |section| address.shows(section).then(|| address.rows(section));
        let report = tree.report(Query {
            below: address.queue.as_deref(),
            first: address.search.as_deref(),
            starved: rows(Section::Starved).map(|rows| (&lists_queue as _, rows)),
            // Even with no rows, a ranking has the users whom the notices name.
            users: UserChoice::Ranked(&lists_user, rows(Section::Users).unwrap_or_default()),
            apps: match &address.app {
                Some(id) => Pick::One(id),
                None => rows(Section::Apps).map_or(Pick::Nothing, |rows| Pick::Matching(&lists_app, rows)),
            },
            ended_apps: rows(Section::Ended).map(|rows| (filter, rows)),
            nodes: rows(Section::Nodes).map_or(Pick::Nothing, |rows| Pick::Matching(&lists_node, rows)),
            chart: address.shows(Section::History).then(|| address.span.unwrap_or_default()),
            reads_archive: address.app.is_some()
                || address.searches_ended_apps()
                || address.shows(Section::Usage),
            has_usage: address.shows(Section::Usage),
            usage: Some(address.period.query()),
            ..Query::new()
        });
        Self { address, report }
    }

    /// The page's queue, or else every top queue, with their positions in the report.
    pub(super) fn heads(&self) -> impl Iterator<Item = (usize, &QueueReport)> {
        self.report.asked_queues().filter(|(_, queue)| queue.heads(self.address.queue.as_deref()))
    }
}
