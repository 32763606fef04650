//! Makes a report: reads the ledger and the tables at one moment, and adds each queue to those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::archive::{Archive, ArchiveError, ArchiveReading};
use super::past::Past;
use super::query::{Pick, Query, UserChoice, Window, rank_users, users_below_zero};
use super::shares::SharesCache;
use super::{QueueReport, Report, Rows, UserReport};
use crate::figures::{Accounts, Figures, NoUsage, Ratios, Settings, Usage, UsageQuery};
use crate::ledger::{
    Branch, CLUSTER, ClusterFigures, CreationOrder, Ledger, Origin, OwnFigures, QueueId, QueueInfo, Reading,
    StoredQueue,
};
use crate::model::{Moment, Resource};
use crate::tables::{AppInfo, Tables};

/// Makes a tree's reports, and works out the same figures for the getters of one queue.
pub(crate) struct Reporter {
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) tables: Arc<Tables>,
    pub(super) shares: SharesCache,
    registered_at: SystemTime,
    /// It is locked before all that a report locks.
    pub(crate) past: Mutex<Past>,
    /// Where a replay keeps the accounts. Those of any other tree are in its figures.
    accounts: OnceLock<Box<dyn AccountSource>>,
    pub(crate) archive: OnceLock<Box<dyn Archive>>,
}

pub(crate) trait AccountSource: Send + Sync {
    /// The accounts for `query`, or else for the source's own, with the date that they run to.
    fn read(&self, query: Option<&UsageQuery>) -> Result<(Accounts, Moment), NoUsage>;

    /// Lets the period of a report be chosen afterwards, from now on.
    fn keep_periods(&self);
}

impl Reporter {
    pub(crate) fn new(ledger: Arc<Ledger>, registered_at: SystemTime) -> Self {
        Self {
            tables: Arc::new(Tables::new(Arc::clone(&ledger))),
            ledger,
            shares: SharesCache::default(),
            registered_at,
            past: Mutex::default(),
            accounts: OnceLock::new(),
            archive: OnceLock::new(),
        }
    }

    pub(crate) fn take_accounts_from(&self, source: impl AccountSource + 'static) {
        self.accounts.get_or_init(|| Box::new(source));
    }

    /// Begins to keep what only the status page asks for. Returns whether that is new.
    pub(crate) fn keep_past(&self) -> bool {
        self.accounts.get().inspect(|source| source.keep_periods());
        let was_kept = std::mem::replace(&mut self.past.lock().is_kept, true);
        self.sample_by_clock();
        !was_kept
    }

    /// `None` if they are in the tree's figures.
    fn accounts(&self, query: Option<&UsageQuery>) -> Option<Result<(Accounts, Moment), NoUsage>> {
        match self.accounts.get() {
            Some(source) => Some(source.read(query)),
            None if !query?.is_all_time() => Some(Err(NoUsage::NoPeriods)),
            None => (!self.ledger.options.timing).then_some(Err(NoUsage::NotTimed)),
        }
    }

    pub(crate) fn report(&self, query: Query<'_>) -> Report {
        let archive = self.archive.get();
        // It is opened first, so that nothing moves there from memory meanwhile.
        let reading = archive.filter(|_| query.reads_archive).map(|archive| archive.open()).transpose();
        let (mut report, ended) = self.read_memory(query.clone());
        let outcome =
            reading.and_then(|reading| self.add_archived(&mut report, &query, ended, reading.as_deref()));
        let archive_failure = outcome.err().map(|error| error.to_string());
        Report { keeps_apps_for: archive.map(|archive| archive.keeps_apps_for()), archive_failure, ..report }
    }

    fn add_archived(
        &self,
        report: &mut Report,
        query: &Query<'_>,
        ended: Vec<AppInfo>,
        archive: Option<&dyn ArchiveReading>,
    ) -> Result<(), ArchiveError> {
        report.ended_apps = self.ended_apps(query, ended, archive)?;
        let Some(archive) = archive else { return Ok(()) };
        if let (Pick::One(id), 0) = (&query.apps, report.apps.total) {
            report.apps = Window::of(0..1, self.archived_app(id, archive)?);
        }
        match &mut report.accounts {
            Some(Ok((accounts, _))) => archive.accounts(&mut |entry| accounts.add(entry)),
            _ => Ok(()),
        }
    }

    /// The report, and apart from it the ended apps that pass the query's filter.
    fn read_memory(&self, mut query: Query<'_>) -> (Report, Vec<AppInfo>) {
        let accounts = query.has_usage.then(|| self.accounts(query.usage.as_ref())).flatten();
        if query.has_usage && accounts.is_none() {
            query.users = UserChoice::All;
        }
        let (query, path) = (&query, query.below.unwrap_or_default());
        let kept = query.chart.map(|span| (self.kept_series(path), span));
        let mut apps = query.apps.begin(query, |id| self.tables.app(id));
        let mut nodes = query.nodes.begin(query, |id| Some(self.tables.node(id)?.info()));
        let roll_up = |reading: Reading<'_>| self.roll_up(reading, CLUSTER, query);
        let needs_apps = query.apps.needs_listing() || query.starved.is_some() || query.ended_apps.is_some();
        let mut ended = Vec::new();
        let report = if needs_apps || query.nodes.needs_listing() {
            let on_app = |report: &mut Report, app: AppInfo| {
                report.offer_to_holders(&app);
                if let Some((filter, _)) = query.ended_apps.as_ref().filter(|_| app.has_ended()) {
                    ended.extend(Some(app).filter(|app| filter.passes(app)));
                } else if query.below.is_none_or(|top| app.is_in(top)) {
                    query.apps.offer(app, |app| query.puts_first(app.own_names()), &mut apps);
                }
            };
            self.tables.visit(needs_apps, roll_up, on_app, |node| {
                query.nodes.offer(node, |node| query.puts_first([node.id()]), &mut nodes)
            })
        } else {
            roll_up(self.ledger.read())
        };
        let silence = report.now.since(report.counted_to);
        let chart = kept.map(|(kept, span)| report.chart_of(path, kept, span, silence));
        (Report { apps: apps.finish(), chart, nodes: nodes.finish(), accounts, ..report }, ended)
    }

    /// The queue `top` and all below it, without apps or nodes. A queue's limit may need more than that, so only
    /// Hadoop's sources ask for a `top` below the cluster.
    pub(crate) fn roll_up(&self, mut reading: Reading<'_>, top: QueueId, query: &Query<'_>) -> Report {
        let (mut ranked_users, mut chosen) = (Window::default(), BTreeSet::new());
        if let UserChoice::Ranked(matches, rows) = &query.users {
            ranked_users = rank_users(&reading, query, matches, rows.clone());
            chosen = users_below_zero(&mut reading);
            chosen.extend(ranked_users.rows.iter().cloned());
        }
        let branch = (!query.skips_queues).then(|| reading.branch(top));
        let mut report = self.begin(reading.now, reading.cluster.clone());
        drop(reading);

        let is_chosen = |user: &str| chosen.contains(user);
        let prune = |queue: &mut QueueReport| {
            if !chosen.is_empty() && !queue.heads(query.below) {
                queue.users.retain(|user| user.rows.iter().any(|row| row.figures.is_below_zero()));
                queue.users.shrink_to_fit();
            }
            query.prune.inspect(|prune| prune(queue));
        };
        let roll_up = RollUp {
            users: if chosen.is_empty() { &query.users } else { &UserChoice::Matching(&is_chosen) },
            prune: &prune,
            bucket_minutes: &self.ledger.options.bucket_minutes,
            running_time: self.ledger.clock.running_time(report.date),
        };
        let mut stored = Vec::new();
        if let Some(branch) = branch {
            if query.starved.is_some() {
                flatten(&branch, &mut stored);
            }
            let info = Arc::clone(branch.stored.info());
            report.queues = ancestors(&info);
            report.top = report.queues.len();
            report.queues.reserve_exact(count_queues(&branch));
            roll_up.add_queue(branch, report.top.checked_sub(1), &mut report.queues);
            prune(&mut report.queues[report.top]);
            if top != CLUSTER && !report.cluster.sizes.is_empty() {
                let own = report.queues[report.top].rows.iter().map(|row| &row.partition);
                let partitions: BTreeSet<_> =
                    own.chain(report.cluster.sizes.keys()).cloned().chain([Arc::default()]).collect();
                self.add_outer_totals(&mut report, &info, &Vec::from_iter(partitions));
            }
        }
        report.complete(self, query.infers_sizes);
        report.below = query.below.map(Box::from);
        if let Some((matches, rows)) = &query.starved {
            report.list_starved(matches, rows.clone(), &stored);
        }
        Report { latencies: self.ledger.cluster.latencies.values(), ranked_users, ..report }
    }

    /// A report with the cluster's figures, and no queue's.
    fn begin(&self, now: Moment, cluster: ClusterFigures) -> Report {
        let silence = self.ledger.clock.silence();
        Report {
            options: Arc::clone(&self.ledger.options),
            now: now.plus(silence),
            counted_to: now,
            date: self.ledger.clock.date() + silence,
            registered_at: self.registered_at,
            queues: vec![QueueReport::default()],
            top: 0,
            below: None,
            types: self.ledger.types.get(),
            cluster,
            cluster_size: Resource::default(),
            room_corrections: Default::default(),
            latencies: Default::default(),
            defined_shares: None,
            ranked_users: Window::default(),
            starved: Window::default(),
            apps: Window::default(),
            ended_apps: Window::default(),
            nodes: Window::default(),
            keeps_apps_for: None,
            archive_failure: None,
            chart: None,
            accounts: None,
        }
    }

    /// What the scheduler has set for a queue, and whatever else its definition gives.
    pub(crate) fn settings(&self, queue: &QueueInfo) -> Arc<Settings> {
        let sizes = self.ledger.has_definitions().then(|| self.ledger.sizes());
        match sizes.and_then(|sizes| self.shares.defined_shares(&self.ledger, &sizes)) {
            Some(shares) => shares.settings(queue.path(), queue.settings()),
            None => queue.settings(),
        }
    }

    /// The ratios that a report would have for a queue with this usage in the default partition.
    pub(crate) fn ratios(&self, queue: &QueueInfo, usage: Usage) -> Ratios {
        let mut report = self.of_lineage(queue, &Arc::default(), usage);
        report.complete(self, false);
        report.queues[report.top].settings.ratios.clone()
    }

    /// A report of a queue and those above it, with no figures but its usage in one partition.
    pub(super) fn of_lineage(&self, queue: &QueueInfo, partition: &Arc<str>, usage: Usage) -> Report {
        let mut report = self.begin(Moment::default(), self.ledger.cluster_figures());
        report.queues = ancestors(queue);
        report.top = report.queues.len();
        let mut own = without_figures(queue, report.top.checked_sub(1));
        own.rows.open(partition).figures.usage = usage;
        report.queues.push(own);
        report
    }
}

fn count_queues(branch: &Branch) -> usize {
    1 + branch.children.iter().map(count_queues).sum::<usize>()
}

/// In the order of a report.
fn flatten(branch: &Branch, queues: &mut Vec<Arc<StoredQueue>>) {
    queues.push(Arc::clone(&branch.stored));
    branch.children.iter().for_each(|child| flatten(child, queues));
}

/// From the cluster down to the queue's parent.
fn ancestors(queue: &QueueInfo) -> Vec<QueueReport> {
    let above: Vec<_> = queue.ancestors().collect();
    above
        .into_iter()
        .rev()
        .enumerate()
        .map(|(position, queue)| without_figures(queue, position.checked_sub(1)))
        .collect()
}

fn without_figures(queue: &QueueInfo, parent: Option<usize>) -> QueueReport {
    let set = queue.settings();
    QueueReport {
        path: Arc::clone(queue.path()),
        live: true,
        order: CreationOrder::default(),
        parent,
        settings: Arc::clone(&set),
        set,
        rows: Rows::default(),
        users: Vec::new(),
        own: Figures::default(),
        used_before_removal: None,
        before_removal: None,
    }
}

struct RollUp<'a> {
    /// A ranking has been turned into a choice of users by now, or has chosen nobody.
    users: &'a UserChoice<'a>,
    prune: &'a dyn Fn(&mut QueueReport),
    /// Where the running-time buckets after the first begin.
    bucket_minutes: &'a [u32],
    running_time: Moment,
}

type UsersByName = BTreeMap<Arc<str>, UserReport>;

impl RollUp<'_> {
    fn add_queue(&self, branch: Branch, parent: Option<usize>, queues: &mut Vec<QueueReport>) {
        let (Branch { stored, children }, position) = (branch, queues.len());
        queues.push(self.own_report(&stored, parent));
        // The cluster has no sources for users.
        let has_users = !stored.info().is_cluster();
        let mut users = if has_users { self.own_users(&stored) } else { UsersByName::new() };
        drop(stored);

        for child in children {
            let child_position = queues.len();
            self.add_queue(child, Some(position), queues);
            let (above, below) = queues.split_at_mut(child_position);
            for row in below[0].rows.iter() {
                above[position].rows.add(row);
            }
            for user in below[0].users.iter().filter(|_| has_users) {
                for row in user.rows.iter().filter(|row| row.figures.reaches_ancestors()) {
                    open_user(&mut users, &user.name).rows.add(row);
                }
            }
            (self.prune)(&mut below[0]);
        }
        queues[position].users = users.into_values().collect();
    }

    fn own_report(&self, stored: &StoredQueue, parent: Option<usize>) -> QueueReport {
        let (mut rows, mut written_here) = (Rows::default(), Figures::default());
        for own in stored.own().iter() {
            self.add_own(&mut rows, own);
            if own.origin == Origin::WrittenHere {
                written_here.add_rolling(&own.figures);
            }
        }
        QueueReport {
            live: stored.is_live(),
            order: stored.order(),
            rows,
            own: written_here,
            used_before_removal: stored.used_before_removal().cloned(),
            before_removal: stored.before_removal().cloned(),
            ..without_figures(stored.info(), parent)
        }
    }

    fn own_users(&self, stored: &StoredQueue) -> UsersByName {
        let mut users = UsersByName::new();
        let wanted: Vec<_> = match *self.users {
            UserChoice::Nobody | UserChoice::Ranked(..) => return users,
            UserChoice::Only(name) => stored.users().get_key_value(name).into_iter().collect(),
            UserChoice::Matching(is_wanted) => {
                stored.users().iter().filter(|(name, _)| is_wanted(name)).collect()
            }
            UserChoice::All => stored.users().iter().collect(),
        };
        for (name, list) in wanted {
            for own in
                list.iter().filter(|own| own.origin == Origin::WrittenHere || own.figures.reaches_ancestors())
            {
                let user = open_user(&mut users, name);
                user.wrote_here |= own.origin == Origin::WrittenHere;
                self.add_own(&mut user.rows, own);
            }
        }
        users
    }

    fn add_own(&self, rows: &mut Rows, own: &OwnFigures) {
        let mut running = Vec::new();
        for (since, count) in own.starts.iter() {
            let ran_minutes = self.running_time.since(since).as_secs() / 60;
            running.resize(self.bucket_minutes.len() + 1, 0);
            running[self.bucket_minutes.partition_point(|&start| u64::from(start) <= ran_minutes)] += count;
        }
        let row = rows.open(&own.partition);
        row.add(&own.figures, &running, own.waiting.earliest());
        row.figures.add_local(&own.figures);
    }
}

fn open_user<'a>(users: &'a mut UsersByName, name: &Arc<str>) -> &'a mut UserReport {
    users.entry(Arc::clone(name)).or_insert_with(|| UserReport {
        name: Arc::clone(name),
        rows: Rows::default(),
        wrote_here: false,
    })
}
