//! What a report is to have. The less that is, the less time and memory it takes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::QueueReport;
use crate::figures::Figures;
use crate::ledger::{Branch, CLUSTER, Reading};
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
    pub(crate) nodes: Pick<'a, NodeInfo>,
    /// Gets each queue once its parent has its sums, and may drop the users that a view does not show.
    pub(crate) prune: Option<&'a dyn Fn(&mut QueueReport)>,
    pub(crate) has_usage: bool,
    /// For a view that shows no queue.
    pub(crate) skips_queues: bool,
    /// Whether a tree that knows no size for its partitions derives its figures from the cluster's size as a whole.
    /// YARN's clients need that. Metrics must not have it, since they would appear where Hadoop has none.
    pub(crate) infers_sizes: bool,
}

#[derive(Clone, Default)]
pub(crate) enum UserChoice<'a> {
    #[default]
    Nobody,
    Matching(&'a dyn Fn(&str) -> bool),
    Only(&'a str),
    All,
    /// Some rows of the matching users, those who hold most first, in only the queues that head the report. Users who
    /// are below zero are there too, wherever they are.
    Ranked(&'a dyn Fn(&str) -> bool, Range<usize>),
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
    pub(super) fn window(&self, find: impl FnOnce(&str) -> Option<T>) -> Window<T> {
        match self {
            Self::Nothing => Window::default(),
            Self::One(id) => Window::of(0..1, find(id)),
            Self::Matching(_, rows) => Window::of(rows.clone(), None),
        }
    }

    pub(super) fn offer(&self, row: T, window: &mut Window<T>) {
        if matches!(self, Self::Matching(matches, _) if matches(&row)) {
            window.offer(row);
        }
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

    fn offer(&mut self, row: T) {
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

/// The users at and below `top`, by the memory that they hold, then CPU, then the memory that they wait for.
pub(super) fn rank_users(
    reading: &Reading<'_>,
    top: Option<&str>,
    matches: &dyn Fn(&str) -> bool,
    rows: Range<usize>,
) -> Window<Arc<str>> {
    let mut weights: HashMap<Arc<str>, [i64; 3]> = HashMap::default();
    if let Some(top) = top.map_or(Some(CLUSTER), |path| reading.find(path)).filter(|_| !rows.is_empty()) {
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
    let mut ranks: Vec<_> = weights.into_iter().map(|(user, weight)| (Reverse(weight), user)).collect();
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
