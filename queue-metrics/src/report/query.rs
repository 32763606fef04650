//! What a report is to have. The less that is, the less time and memory it takes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::QueueReport;
use crate::figures::{Figures, Span, UsageQuery};
use crate::ledger::{Branch, CLUSTER, Reading};
use crate::model::AppState;
use crate::tables::{AppInfo, NodeInfo};

/// Past this number of users below zero, a ranking has no more of them.
const MAX_USERS_BELOW_ZERO: usize = 100;

/// What a [`Report`](crate::Report) is to have. A new query asks for the cluster and every queue, and for no users,
/// apps or nodes.
#[derive(Clone, Default)]
#[must_use]
pub struct Query<'a> {
    pub(crate) below: Option<&'a str>,
    pub(crate) users: UserChoice<'a>,
    pub(crate) apps: Pick<'a, AppInfo>,
    /// Some rows of the ended apps that match, the last to end first. `apps` then has only live ones.
    pub(crate) ended_apps: Option<(AppFilter<'a>, Range<usize>)>,
    pub(crate) nodes: Pick<'a, NodeInfo>,
    /// Some rows of the starved queues whose paths match, with their holders.
    pub(crate) starved: Option<(NameTest<'a>, Range<usize>)>,
    /// In lower case. The users, apps and nodes of just this name come before the others.
    pub(crate) first: Option<&'a str>,
    /// Gets each queue once its parent has its sums, and may drop the users that a view does not show.
    pub(crate) prune: Option<&'a dyn Fn(&mut QueueReport)>,
    /// Of the queue that it is `below`, or else of the cluster.
    pub(crate) chart: Option<Span>,
    /// Whether ended apps and usage are also looked for in the archive, if there is one.
    pub(crate) reads_archive: bool,
    pub(crate) has_usage: bool,
    /// By queue and user. Without it, a replay's accounts are those of its own query.
    pub(crate) usage: Option<UsageQuery>,
    /// For a view that shows no queue.
    pub(crate) skips_queues: bool,
    /// Whether a tree that knows no size for its partitions derives its figures from the cluster's size as a whole.
    /// YARN's clients need that. Metrics must not have it, since they would appear where Hadoop has none.
    pub(crate) infers_sizes: bool,
}

type NameTest<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Clone, Default)]
pub(crate) enum UserChoice<'a> {
    #[default]
    Nobody,
    Matching(NameTest<'a>),
    Only(&'a str),
    All,
    /// Some rows of the matching users, those who hold most first, in only the queues that head the report. Users who
    /// are below zero are there too, wherever they are.
    Ranked(NameTest<'a>, Range<usize>),
}

/// Which apps a reader looks for. An app must pass each part that is given.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct AppFilter<'a> {
    /// Its id.
    pub id: Option<&'a str>,
    /// The path of its queue, or of one above that.
    pub below: Option<&'a str>,
    /// Its user.
    pub user: Option<&'a str>,
    /// Its state.
    pub state: Option<AppState>,
    /// In lower case, a part of its id, name, user or queue.
    pub text: Option<&'a str>,
    /// Whether `text` is its whole id or name.
    pub is_exact: Option<bool>,
}

impl AppFilter<'_> {
    pub(crate) fn passes(&self, app: &AppInfo) -> bool {
        let mut names = app.own_names().chain([app.user(), app.queue()]);
        let is_named = || app.own_names().any(|name| Some(&*name.to_lowercase()) == self.text);
        self.id.is_none_or(|id| id == app.id())
            && self.is_exact.is_none_or(|is_exact| is_exact == is_named())
            && self.below.is_none_or(|top| app.is_in(top))
            && self.user.is_none_or(|user| user == app.user())
            && self.state.is_none_or(|state| state == app.state())
            && self.text.is_none_or(|text| names.any(|name| name.to_lowercase().contains(text)))
    }
}

/// Which apps or nodes to list.
#[derive(Clone, Default)]
pub(crate) enum Pick<'a, T> {
    #[default]
    Nothing,
    /// By its id. To spare a pass over the table, it is read just before the report's moment.
    One(&'a str),
    /// Some rows of those that match.
    Matching(&'a dyn Fn(&T) -> bool, Range<usize>),
}

impl<'a> Query<'a> {
    /// Asks for the cluster and every queue.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lists only the queue at `path` and those below it, with their apps. The cluster's figures stay whole.
    pub fn below(self, path: &'a str) -> Self {
        Self { below: Some(path), ..self }
    }

    /// Adds the figures of every user in every queue.
    pub fn with_users(self) -> Self {
        Self { users: UserChoice::All, ..self }
    }

    /// Adds the figures of this user, and of no other.
    pub fn with_user(self, user: &'a str) -> Self {
        Self { users: UserChoice::Only(user), ..self }
    }

    /// Adds every live app and the last 1,000 that ended.
    pub fn with_apps(self) -> Self {
        Self { apps: Pick::Matching(&|_| true, Window::ALL), ..self }
    }

    /// Adds every live node and the last 10,000 that left.
    pub fn with_nodes(self) -> Self {
        Self { nodes: Pick::Matching(&|_| true, Window::ALL), ..self }
    }

    /// Adds the accounts, for [`Report::usage`](crate::Report::usage).
    pub fn with_usage(self) -> Self {
        Self { has_usage: true, ..self }
    }

    pub(super) fn puts_first<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> bool {
        self.first.is_some_and(|first| names.into_iter().any(|name| name.to_lowercase() == first))
    }

    pub(crate) fn without_queues(self) -> Self {
        Self { skips_queues: true, ..self }
    }
}

impl fmt::Debug for Query<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Query").field("below", &self.below).finish_non_exhaustive()
    }
}

impl<T> Pick<'_, T> {
    pub(super) fn needs_listing(&self) -> bool {
        matches!(self, Self::Matching(..))
    }

    /// It is yet to be filled, unless one thing is asked for.
    pub(super) fn begin(&self, query: &Query<'_>, find: impl FnOnce(&str) -> Option<T>) -> Picked<T> {
        let (rows, found) = match self {
            Self::Nothing => (0..0, None),
            Self::One(id) => (0..1, find(id)),
            Self::Matching(_, rows) => (rows.clone(), None),
        };
        // Any row before the page may be pushed onto it by those that come first.
        let kept_from = if query.first.is_some() { 0 } else { rows.start };
        Picked { first: Window::of(0..rows.end, None), others: Window::of(kept_from..rows.end, found), rows }
    }

    pub(super) fn offer(&self, row: T, is_first: impl FnOnce(&T) -> bool, picked: &mut Picked<T>) {
        if matches!(self, Self::Matching(matches, _) if matches(&row)) {
            if is_first(&row) { &mut picked.first } else { &mut picked.others }.offer(row);
        }
    }
}

/// The rows so far that may come to be on a page.
pub(super) struct Picked<T> {
    rows: Range<usize>,
    first: Window<T>,
    others: Window<T>,
}

impl<T> Picked<T> {
    pub(super) fn finish(self) -> Window<T> {
        let Self { rows: range, first, others: Window { range: kept, total, mut rows } } = self;
        rows.splice(..0, first.rows);
        rows.drain(..rows.len().min(range.start - kept.start));
        rows.truncate(range.len());
        rows.shrink_to_fit();
        Window { range, total: first.total + total, rows }
    }
}

/// One page of a list. It counts every row that it is offered, and keeps only its own.
pub(crate) struct Window<T> {
    /// The numbers of its rows in the whole list.
    pub(crate) range: Range<usize>,
    pub(crate) total: usize,
    pub(crate) rows: Vec<T>,
}

impl Window<()> {
    pub(crate) const ALL: Range<usize> = 0..usize::MAX;
}

impl<T> Window<T> {
    pub(crate) fn of(range: Range<usize>, rows: impl IntoIterator<Item = T>) -> Self {
        let mut window = Self { range, total: 0, rows: Vec::new() };
        rows.into_iter().for_each(|row| window.offer(row));
        window
    }

    pub(super) fn map<U>(self, convert: impl FnMut(T) -> U) -> Window<U> {
        Window { range: self.range, total: self.total, rows: self.rows.into_iter().map(convert).collect() }
    }

    pub(super) fn offer(&mut self, row: T) {
        if self.range.contains(&self.total) {
            self.rows.push(row);
        }
        self.total += 1;
    }
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self::of(0..0, None)
    }
}

/// The users in the query's queue, by the memory that they hold, then CPU, then the memory that they wait for.
pub(super) fn rank_users(
    reading: &Reading<'_>,
    query: &Query<'_>,
    matches: &dyn Fn(&str) -> bool,
    rows: Range<usize>,
) -> Window<Arc<str>> {
    let mut weights: HashMap<Arc<str>, [i64; 3]> = HashMap::default();
    if let Some(top) =
        query.below.map_or(Some(CLUSTER), |path| reading.find(path)).filter(|_| !rows.is_empty())
    {
        visit_users(reading.branch(top), |user, figures| {
            if matches(user) {
                let (held, pending) = (&figures.usage.allocated.resource, &figures.usage.pending.resource);
                let amounts = [held.memory_bytes(), held.millicores(), pending.memory_bytes()];
                for (sum, amount) in weights.entry(Arc::clone(user)).or_default().iter_mut().zip(amounts) {
                    *sum = sum.wrapping_add(amount);
                }
            }
        });
    }
    let mut ranks: Vec<_> = weights
        .into_iter()
        .map(|(user, weight)| (Reverse((query.puts_first([&*user]), weight)), user))
        .collect();
    ranks.sort_unstable();
    Window::of(rows, ranks.into_iter().map(|(_, user)| user))
}

/// The first users by name, anywhere in the tree, who may have a figure below zero.
pub(super) fn users_below_zero(reading: &mut Reading<'_>) -> BTreeSet<Arc<str>> {
    let mut users = BTreeSet::new();
    if reading.may_have_row_below_zero() {
        visit_users(reading.branch(CLUSTER), |user, figures| {
            if figures.is_below_zero() && users.insert(Arc::clone(user)) && users.len() > MAX_USERS_BELOW_ZERO
            {
                users.pop_last();
            }
        });
    }
    users
}

/// Shows what each user has entered in each partition of each queue, and copies none of it.
fn visit_users(top: Branch, mut visit: impl FnMut(&Arc<str>, &Figures)) {
    let mut branches = vec![top];
    while let Some(Branch { stored, children }) = branches.pop() {
        for (user, list) in stored.users() {
            list.iter().for_each(|own| visit(user, &own.figures));
        }
        branches.extend(children);
    }
}
