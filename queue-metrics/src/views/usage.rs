//! The usage report: what each queue, user, partition or app has used, and when.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::figures::{Account, Accounts, Charges, Periods, ResourceSeconds, Sum, UsageKey, UsageQuery};
use crate::model::{Moment, Resource, path};
use crate::report::Report;

/// A row of the usage report, from [`QueueTree::usage`](crate::QueueTree::usage).
///
/// By default each queue has a row for all its users and one for each, with all below it and over all partitions. A
/// [`UsageQuery`] asks a replay for other rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueueUsage {
    /// The queue's dotted path. It is empty in a report that is not by queue.
    pub queue: String,
    /// The user, or `None` for all users.
    pub user: Option<String>,
    /// The partition's label, or `None` for all partitions.
    pub partition: Option<String>,
    /// The app's id, or `None` for all apps.
    pub app: Option<String>,
    /// The period, in a report that has periods.
    pub period: Option<Range<SystemTime>>,
    /// Apps submitted.
    pub apps_submitted: u64,
    /// Allocated resources times the time for which they were.
    pub resource_seconds: ResourceSeconds,
    /// From an app's submission, or from when it became eligible, to its first run. `None` if no app began to run.
    pub mean_app_wait: Option<Duration>,
    /// From a request to a container's allocation. `None` if no container was allocated.
    pub mean_container_wait: Option<Duration>,
}

/// In the report's order, which has a parent before its children and a queue before its users.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    queue: Vec<&'a str>,
    user: Option<&'a str>,
    partition: Option<&'a str>,
    app: Option<&'a str>,
}

/// Each row's entries, and whether it is that of a live queue.
type Groups<'a> = BTreeMap<RowKey<'a>, (Periods, bool)>;

impl<'a> RowKey<'a> {
    fn of(queue: &'a str, user: Option<&'a str>) -> Self {
        Self { queue: queue.split('.').collect(), user, partition: None, app: None }
    }
}

impl Report {
    /// The usage report, which must have been [asked for](crate::Query::with_usage). Its rows are in the order of their
    /// periods, with parents before their children, and a queue before its users.
    pub fn usage(&self) -> Vec<QueueUsage> {
        let (mut groups, query, now) = match &self.accounts {
            Some(Ok((accounts, now))) => (grouped(accounts), accounts.query(), now),
            Some(Err(_)) => return Vec::new(),
            None => (self.grouped_figures(), &UsageQuery::default(), &self.counted_to),
        };
        // A queue that has used nothing has a row that says so.
        let shows_idle =
            query.is_by(UsageKey::Queue) && !query.is_by(UsageKey::Partition) && !query.is_by(UsageKey::App);
        for (_, queue) in self.asked_queues().filter(|_| shows_idle) {
            groups.entry(RowKey::of(&queue.path, None)).or_default().1 = true;
        }
        let mut rows = Vec::new();
        for (key, (periods, is_live)) in &groups {
            let before = rows.len();
            add_rows(key, periods, query, *now, &mut rows);
            if rows.len() == before && (query.is_all_time() || *is_live && !query.has_periods()) {
                rows.push(row(key, None, &Charges::default(), ResourceSeconds::default()));
            }
        }
        rows.retain(|row| row.queue.is_empty() || self.is_asked(&row.queue));
        rows.sort_by_key(|row| row.period.as_ref().map(|period| period.start));
        rows
    }

    /// The accounts of a tree that a program drives. They are rolled up already, and have one period.
    fn grouped_figures(&self) -> Groups<'_> {
        let mut groups = Groups::new();
        for queue in self.queues.iter().filter(|queue| !queue.is_cluster()) {
            let mut add = |user, charges: &Charges| {
                let (periods, _) = groups.entry(RowKey::of(&queue.path, user)).or_default();
                periods.entry(Moment::default()).or_default().add(charges);
            };
            for (user, rows) in
                queue.users.iter().map(|user| (Some(&*user.name), &user.rows)).chain([(None, &queue.rows)])
            {
                rows.iter().for_each(|row| add(user, &row.figures.charges()));
            }
            for (user, charges) in queue.used_before_removal.as_deref().into_iter().flatten() {
                add(user.as_deref(), charges);
            }
        }
        groups
    }
}

/// Adds each account to every row that it counts in. Releases may outrun allocations in an account, and not in its parent.
fn grouped(accounts: &Accounts) -> Groups<'_> {
    let query = accounts.query();
    let asked = |key, name| query.is_by(key).then_some(name);
    let has_totals =
        query.is_by(UsageKey::Queue) && query.is_by(UsageKey::User) && !query.is_by(UsageKey::App);
    let mut groups = Groups::new();
    for (Account { queue, user, partition, app }, periods) in accounts.iter() {
        let (partition, app) = (asked(UsageKey::Partition, partition), asked(UsageKey::App, app));
        for user in std::iter::once(asked(UsageKey::User, user)).chain(has_totals.then_some(None)) {
            for queue in path::lineage(queue) {
                let (sums, _) =
                    groups.entry(RowKey { partition, app, ..RowKey::of(queue, user) }).or_default();
                for (start, charges) in periods {
                    sums.entry(*start).or_default().add(charges);
                }
            }
        }
    }
    groups
}

/// Adds a row for each period in which something was held or counted.
fn add_rows(
    key: &RowKey<'_>,
    periods: &Periods,
    query: &UsageQuery,
    now: Moment,
    rows: &mut Vec<QueueUsage>,
) {
    let (mut held, mut next) = (Resource::default(), periods.keys().next().copied());
    while let Some(period) = next.map(|date| query.period(date)) {
        let asked = query.cut(&period, now);
        if asked.start > asked.end {
            return;
        }
        let mut charges = periods.get(&period.start).cloned().unwrap_or_default();
        charges.timed.note(&held, 1, asked.start);
        held += &charges.change;
        let used = charges.timed.integral(&held, asked.end);
        let waits = [&charges.app_waits, &charges.container_waits];
        if !used.is_zero()
            || charges.apps > 0
            || waits.iter().any(|it| it.mean().is_some())
            || query.is_all_time()
        {
            rows.push(row(
                key,
                query.has_periods().then(|| period.start.date()..period.end.date()),
                &charges,
                used,
            ));
        }
        let later = periods.range(period.end..).next().map(|(start, _)| *start);
        next = if held.is_zero() { later } else { Some(period.end).filter(|_| query.has_periods()) };
    }
}

fn row(
    key: &RowKey<'_>,
    period: Option<Range<SystemTime>>,
    charges: &Charges,
    used: ResourceSeconds,
) -> QueueUsage {
    QueueUsage {
        queue: key.queue.join("."),
        user: key.user.map(String::from),
        partition: key.partition.map(String::from),
        app: key.app.map(String::from),
        period,
        apps_submitted: charges.apps,
        resource_seconds: used,
        mean_app_wait: charges.app_waits.mean(),
        mean_container_wait: charges.container_waits.mean(),
    }
}
