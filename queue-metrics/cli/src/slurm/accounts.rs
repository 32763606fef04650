//! The tree of accounts, from `sacctmgr`: each one's queue, limits and share.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use queue_metrics::Resource;
use queue_metrics::events::{Op, ResourceKind};

use super::table::{Column, Row};
use super::values::Tres;

const ROOT: &str = "root";

/// One less than a queue's path may have. It also ends a circle of parents.
const MAX_DEPTH: usize = 63;

/// A longer path is refused, so no more of it is spelled out.
const MAX_PATH_BYTES: usize = 4096;

/// A row of `sacctmgr show assoc`.
pub(super) struct Association {
    pub(super) cluster: String,
    account: String,
    /// `None` for `parent`.
    share: Option<u32>,
    /// `None` for a user's row.
    own: Option<Account>,
}

#[derive(Clone, Debug, PartialEq)]
struct Account {
    parent: String,
    limit: Resource,
    max_jobs: Option<i64>,
}

/// Reads the rows of one table, which may show the parents by indentation.
#[derive(Default)]
pub(super) struct AssociationReader {
    /// The account at each depth, on the way to the last one.
    lineage: Vec<String>,
}

impl AssociationReader {
    pub(super) fn read(&mut self, row: &Row<'_>) -> Result<Association> {
        let account = row.text(Column::Account)?.to_lowercase();
        let is_user = !row.text(Column::User)?.is_empty();
        let mut parent = row.text(Column::Parent)?.to_lowercase();
        if !row.header.has(Column::Parent) && !is_user {
            let depth = row.raw(Column::Account).len() - row.raw(Column::Account).trim_start().len();
            ensure!(depth <= self.lineage.len() && (depth == 0) == (account == ROOT), NoParents);
            self.lineage.truncate(depth);
            parent = self.lineage.last().cloned().unwrap_or_default();
            self.lineage.push(account.clone());
        }
        let share = row.read(Column::Share, |text| match text {
            "" => Ok(Some(1)),
            _ if text.eq_ignore_ascii_case("parent") => Ok(None),
            _ => text.parse().map(Some).ok().context("expected a whole number, or parent"),
        })?;
        let limit = row.read(Column::GrpTres, |text| Tres::parse(text, unlimited()))?.resource;
        let max_jobs = row.read(Column::GrpJobs, |text| {
            (!text.is_empty()).then(|| text.parse().ok().context("expected a whole number")).transpose()
        })?;
        let own = (!is_user).then_some(Account { parent, limit, max_jobs });
        Ok(Association { cluster: row.text(Column::Cluster)?.to_owned(), account, share, own })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it lacks the column ParentName")]
pub(super) struct NoParents;

fn unlimited() -> Resource {
    Resource::new(i64::MAX, i64::MAX)
}

#[derive(Default)]
pub(crate) struct Accounts {
    /// Each with its share.
    current: BTreeMap<String, (Account, Option<u32>)>,
    /// The parents of accounts that have been deleted, and so have no share.
    deleted: BTreeMap<String, String>,
    user_shares: BTreeMap<String, u64>,
    paths: HashMap<String, String>,
}

impl PartialEq for Accounts {
    fn eq(&self, other: &Self) -> bool {
        (&self.current, &self.deleted, &self.user_shares)
            == (&other.current, &other.deleted, &other.user_shares)
    }
}

impl Accounts {
    /// Returns whether an account has been given another parent than it had.
    pub(super) fn add(&mut self, Association { account, share, own, .. }: Association) -> bool {
        let Some(own) = own else {
            *self.user_shares.entry(account).or_default() += u64::from(share.unwrap_or(0));
            return false;
        };
        let parent = own.parent.clone();
        self.current.insert(account, (own, share)).is_some_and(|(old, _)| old.parent != parent)
    }

    pub(super) fn add_deleted(&mut self, Association { account, own, .. }: Association) {
        self.deleted.extend(own.map(|own| (account, own.parent)));
    }

    pub(super) fn has(&self, account: &str) -> bool {
        account.is_empty() || self.parent(account).is_some()
    }

    fn parent(&self, account: &str) -> Option<&str> {
        let current = self.current.get(account).map(|(own, _)| &own.parent);
        current.or_else(|| self.deleted.get(account)).map(String::as_str)
    }

    /// The account's queue. One that is not known stands directly below the root.
    pub(super) fn path(&mut self, account: &str) -> &str {
        if !self.paths.contains_key(account) {
            // A dot would begin another level. YARN spells it so in a queue that is named after a user.
            let path = self.lineage(account).fold(String::new(), |below, name| {
                if below.len() > MAX_PATH_BYTES {
                    below
                } else {
                    format!(".{}{below}", name.replace('.', "_dot_"))
                }
            });
            self.paths.insert(account.to_owned(), format!("{ROOT}{path}"));
        }
        &self.paths[account]
    }

    /// The account and those above it, without the root.
    fn lineage<'a>(&'a self, account: &'a str) -> impl Iterator<Item = &'a str> {
        let lineage = std::iter::successors(Some(account), |account| self.parent(account));
        lineage.take_while(|&name| !name.is_empty() && name != ROOT).take(MAX_DEPTH)
    }

    /// By path, what makes each queue and gives it its limits. It gets a guarantee if the cluster has a `size`.
    pub(super) fn settings(&mut self, size: Option<&Resource>) -> BTreeMap<String, Vec<Op<'static>>> {
        let (fractions, mut settings) = (self.fractions(), BTreeMap::new());
        for (name, (account, _)) in self.current.clone() {
            let guarantee = size.filter(|_| name != ROOT).map(|size| part_of(size, fractions[&name]));
            let path = self.path(&name).to_owned();
            settings.insert(path.clone(), settings_of(path, account.limit, account.max_jobs, guarantee));
        }
        settings
    }

    /// Each account's part of the cluster: the product, from the root down, of each share over that of all siblings.
    fn fractions(&self) -> HashMap<String, f64> {
        // What competes within each account. An account whose share is `parent` weighs as much as that.
        let mut pools = HashMap::<&str, u64>::default();
        let of_users = self.user_shares.iter().map(|(account, &sum)| (&**account, sum));
        let of_accounts = self.current.iter().filter(|(name, _)| *name != ROOT);
        let of_accounts =
            of_accounts.filter_map(|(_, (own, share))| Some((&*own.parent, u64::from((*share)?))));
        let share_of = |name: &str| self.current.get(name).map_or(Some(0), |&(_, share)| share);
        for (account, share) in of_users.chain(of_accounts) {
            let competing = self
                .lineage(account)
                .position(|name| share_of(name).is_some())
                .map_or(MAX_DEPTH + 1, |it| it + 1);
            for name in self.lineage(account).chain([ROOT]).take(competing) {
                *pools.entry(name).or_default() += share;
            }
        }
        let pool = |name: &str| pools.get(name).copied().unwrap_or(0) as f64;
        let of_parent = |name: &str| {
            let siblings = pool(self.parent(name).filter(|it| !it.is_empty()).unwrap_or(ROOT));
            if siblings > 0.0 { share_of(name).map_or(pool(name), f64::from) / siblings } else { 0.0 }
        };
        self.current.keys().map(|name| (name.clone(), self.lineage(name).map(of_parent).product())).collect()
    }
}

/// For the queue of an account that has gone.
pub(super) fn no_settings(path: String) -> Vec<Op<'static>> {
    settings_of(path, unlimited(), None, Some(Resource::default()))
}

fn settings_of(
    path: String,
    limit: Resource,
    max_jobs: Option<i64>,
    guarantee: Option<Resource>,
) -> Vec<Op<'static>> {
    let queue = || path.clone().into();
    let mut ops = vec![
        Op::SetLimit { queue: queue(), partition: "".into(), resource: limit },
        Op::SetMaxApps { queue: queue(), value: max_jobs.unwrap_or(0) },
    ];
    let kind = ResourceKind::Guaranteed;
    ops.extend(guarantee.map(|resource| Op::SetResource {
        queue: queue(),
        kind,
        partition: "".into(),
        user: None,
        resource,
    }));
    ops
}

/// Rounded down to whole megabytes, millicores and things.
fn part_of(size: &Resource, fraction: f64) -> Resource {
    // The small term keeps a third of 3 from being 0.
    let part = |amount: i64| (amount as f64 * fraction + 1e-6) as i64;
    let built_in = Resource::exact(part(size.memory_mb()) << 20, part(size.millicores()));
    size.custom().fold(built_in, |all, (name, amount)| all.with_exact_name(name, part(amount)))
}
