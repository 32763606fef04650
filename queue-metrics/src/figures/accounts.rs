//! The accounts: what was used, by whom and when.
//!
//! They keep each change to what is held, times its date, in the period of that date. That is a sum, so the order of
//! the entries does not matter, and what is held for a year takes two entries however short the periods are.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::grain::Grain;
use super::sum::{Sum, sum_of_fields};
use super::timing::Waits;
use super::wide::TimedChanges;
use crate::model::{Moment, Resource};

/// Accounts with a [`Grain`] are made coarser once they have more entries than this, and [`ENTRIES_EACH`] for each.
const MAX_ENTRIES: usize = 100_000;
const ENTRIES_EACH: usize = 8;

/// Their entries are counted after so many openings.
const COUNTED_AFTER: u32 = 1 << 14;

/// Why a usage report cannot be made.
#[derive(Debug)]
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the page chooses its period afterwards"))]
pub(crate) enum NoUsage {
    NotTimed,
    /// A tree that a program drives has only sums since its start.
    NoPeriods,
    /// The replay's own query has left out something that is needed.
    OtherRows,
    /// The period begins or ends within these times, which are kept as one.
    Within(Range<Moment>),
}

/// What the rows of a usage report can be told apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UsageKey {
    /// The queue. A queue's rows include all below it.
    Queue,
    /// The user.
    User,
    /// The partition. Apps and their waits count in the default one, unless their events name a `billed_partition`.
    Partition,
    /// The app's id. The plain calls count under an empty one.
    App,
}

/// Which usage report a [`Replay`](crate::events::Replay) keeps. The default is all time, by queue and user.
#[derive(Clone)]
#[must_use]
pub struct UsageQuery {
    from: Option<Moment>,
    to: Option<Moment>,
    /// Whether it is by each [`UsageKey`].
    keys: [bool; 4],
    period_of: Option<Arc<dyn Fn(SystemTime) -> Range<SystemTime> + Send + Sync>>,
}

impl Default for UsageQuery {
    fn default() -> Self {
        Self { from: None, to: None, keys: [false; 4], period_of: None }.by([UsageKey::Queue, UsageKey::User])
    }
}

impl UsageQuery {
    /// Leaves out what came before `time`.
    pub fn from(self, time: SystemTime) -> Self {
        Self { from: Some(Moment::of(time)), ..self }
    }

    /// Leaves out what came at `time` or later.
    pub fn to(self, time: SystemTime) -> Self {
        Self { to: Some(Moment::of(time)), ..self }
    }

    /// Replaces what the rows are told apart by.
    pub fn by(self, keys: impl IntoIterator<Item = UsageKey>) -> Self {
        let mut asked = [false; 4];
        for key in keys {
            asked[key as usize] = true;
        }
        Self { keys: asked, ..self }
    }

    /// Gives each period rows of its own. `period_of` returns the period, such as the day, that a time falls in.
    pub fn in_periods(
        self,
        period_of: impl Fn(SystemTime) -> Range<SystemTime> + Send + Sync + 'static,
    ) -> Self {
        Self { period_of: Some(Arc::new(period_of)), ..self }
    }

    pub(crate) fn is_by(&self, key: UsageKey) -> bool {
        self.keys[key as usize]
    }

    pub(crate) fn has_periods(&self) -> bool {
        self.period_of.is_some()
    }

    pub(crate) fn is_all_time(&self) -> bool {
        self.from.is_none() && self.to.is_none() && !self.has_periods()
    }

    /// The same rows, for all time.
    pub(crate) fn for_all_time(&self) -> Self {
        Self { keys: self.keys, ..Self::default() }
    }

    /// The period that a date falls in, whatever `from` and `to` are. It always has that date in it.
    pub(crate) fn period(&self, date: Moment) -> Range<Moment> {
        let Some(period) = self.period_of.as_ref().map(|period_of| period_of(date.date())) else {
            return Moment::default()..Moment::LATEST;
        };
        Moment::of(period.start).min(date)..Moment::of(period.end).max(date.plus(Duration::from_millis(1)))
    }

    /// The part of a period that is asked for, and is no later than `now`.
    pub(crate) fn cut(&self, period: &Range<Moment>, now: Moment) -> Range<Moment> {
        period.start.max(self.from.unwrap_or_default())..period.end.min(self.to.unwrap_or(now)).min(now)
    }
}

impl fmt::Debug for UsageQuery {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, .. } = self;
        formatter.debug_struct("UsageQuery").field("from", from).field("to", to).finish_non_exhaustive()
    }
}

/// Who is charged. `T` is a name, borrowed or kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Account<T> {
    pub(crate) queue: T,
    pub(crate) user: T,
    pub(crate) partition: T,
    pub(crate) app: T,
}

impl Account<Box<str>> {
    fn borrowed(&self) -> Account<&str> {
        Account { queue: &self.queue, user: &self.user, partition: &self.partition, app: &self.app }
    }
}

/// What was entered in one account in one period: apps, waits, and each change to what is held, with its time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Charges {
    /// By how much more is held at its end than at its start.
    pub(crate) change: Resource,
    pub(crate) timed: TimedChanges,
    pub(crate) apps: u64,
    pub(crate) app_waits: Waits,
    pub(crate) container_waits: Waits,
}

sum_of_fields!(Charges: change, timed, apps, app_waits, container_waits);

impl Charges {
    /// Adds those of another account in the same period.
    pub fn merge(&mut self, other: &Self) {
        self.add(other);
    }
}

/// A part of the accounts that no late line can change, from [`Replay::take_settled`](crate::events::Replay::take_settled).
///
/// It has the changes to what is held, so a report needs every entry up to its end. A name that the replay's
/// [`UsageQuery`] did not ask for is empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountEntry {
    /// The path of the very queue that was charged.
    pub queue: String,
    /// The user.
    pub user: String,
    /// The partition's label.
    pub partition: String,
    /// The app's id.
    pub app: String,
    /// The start of its period.
    pub period: SystemTime,
    /// What was entered.
    pub charges: Charges,
}

/// By the start of each period.
pub(crate) type Periods = BTreeMap<Moment, Charges>;

/// With `None` for all users.
pub(crate) type ByUser = BTreeMap<Option<Arc<str>>, Charges>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Accounts {
    query: UsageQuery,
    /// A name that the query does not ask for is empty, so that memory follows the report's rows.
    accounts: HashTable<(Account<Box<str>>, Periods)>,
    hasher: RandomState,
    /// With it, accounts for all time keep periods all the same, for reports that are chosen later.
    pub(crate) grain: Option<Grain>,
    openings: u32,
}

/// One account, open for entries.
pub(crate) struct Entries<'a> {
    query: &'a UsageQuery,
    grain: Option<Grain>,
    periods: &'a mut Periods,
}

impl Accounts {
    pub(crate) fn new(query: UsageQuery) -> Self {
        Self { query, ..Self::default() }
    }

    /// Empty accounts for `query`, which have a grain if these do.
    pub(crate) fn emptied(&self, query: UsageQuery) -> Self {
        Self { grain: self.grain.map(|_| Grain::default()), ..Self::new(query) }
    }

    /// Gives them a grain from `now` on, unless they have one.
    pub(crate) fn keep_periods(&mut self, now: Moment) {
        let is_new = self.iter().all(|(_, periods)| periods.is_empty());
        self.grain.get_or_insert(if is_new { Grain::default() } else { Grain::after(now) });
    }

    /// Whether they have all that a report by queue and user needs, for the period of `query`.
    pub(crate) fn check(&self, query: &UsageQuery) -> Result<(), NoUsage> {
        let own = &self.query;
        if own.from.or(own.to).is_some() || !own.is_by(UsageKey::Queue) || !own.is_by(UsageKey::User) {
            return Err(NoUsage::OtherRows);
        }
        for end in query.from.into_iter().chain(query.to) {
            let stretch = stretch(own, self.grain, end);
            if stretch.start != end && self.iter().any(|(_, periods)| periods.contains_key(&stretch.start)) {
                return Err(NoUsage::Within(stretch));
            }
        }
        Ok(())
    }

    /// The same entries, in the rows and periods of `query`.
    pub(crate) fn regrouped(&self, query: UsageQuery) -> Self {
        let (mut regrouped, from) = (Self::new(query), self.query.from.unwrap_or_default());
        for (account, periods) in self.iter() {
            let mut entries = regrouped.open(account);
            periods.iter().for_each(|(start, charges)| entries.add(from.max(*start), charges));
        }
        regrouped
    }

    /// Merges the older half of the entries into longer periods, for as long as there are too many.
    #[cold]
    fn thin(&mut self) {
        let Some(grain) = self.grain.as_mut().filter(|_| self.query.is_all_time()) else { return };
        let room = MAX_ENTRIES + ENTRIES_EACH * self.accounts.len();
        while self.accounts.iter().map(|(_, periods)| periods.len()).sum::<usize>() > room {
            let mut starts: Vec<_> =
                self.accounts.iter().flat_map(|(_, it)| it.keys().skip(1).copied()).collect();
            let middle = starts.len() / 2;
            grain.coarsen(*starts.select_nth_unstable(middle).1);
            for (_, periods) in &mut self.accounts {
                for (start, charges) in std::mem::take(periods) {
                    periods.entry(grain.stretch(start).start).or_default().add(&charges);
                }
            }
        }
    }

    pub(crate) fn query(&self) -> &UsageQuery {
        &self.query
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Account<&str>, &Periods)> {
        self.accounts.iter().map(|(account, periods)| (account.borrowed(), periods))
    }

    /// An account without an entry has an empty one, so that it keeps its row.
    pub(crate) fn entries(&self) -> Vec<AccountEntry> {
        let (mut entries, empty) = (Vec::new(), Periods::from([Default::default()]));
        for (Account { queue, user, partition, app }, periods) in self.iter() {
            entries.extend((if periods.is_empty() { &empty } else { periods }).iter().map(
                |(start, charges)| AccountEntry {
                    queue: queue.to_owned(),
                    user: user.to_owned(),
                    partition: partition.to_owned(),
                    app: app.to_owned(),
                    period: start.date(),
                    charges: charges.clone(),
                },
            ));
        }
        entries
    }

    pub(crate) fn add(
        &mut self,
        AccountEntry { queue, user, partition, app, period, charges }: &AccountEntry,
    ) {
        self.open(Account { queue, user, partition, app }).add(Moment::of(*period), charges);
    }

    pub(crate) fn open(&mut self, Account { queue, user, partition, app }: Account<&str>) -> Entries<'_> {
        self.openings = self.openings.wrapping_add(1);
        if self.openings.is_multiple_of(COUNTED_AFTER) {
            self.thin();
        }
        let Self { query, accounts, hasher, grain, .. } = self;
        let asked = |key, name| if query.is_by(key) { name } else { "" };
        let account = Account {
            queue: asked(UsageKey::Queue, queue),
            user: asked(UsageKey::User, user),
            partition: asked(UsageKey::Partition, partition),
            app: asked(UsageKey::App, app),
        };
        let entry = accounts.entry(
            hasher.hash_one(account),
            |(own, _)| own.borrowed() == account,
            |(own, _)| hasher.hash_one(own.borrowed()),
        );
        let Account { queue, user, partition, app } = account;
        let kept = || Account {
            queue: queue.into(),
            user: user.into(),
            partition: partition.into(),
            app: app.into(),
        };
        Entries {
            query,
            grain: *grain,
            periods: &mut entry.or_insert_with(|| (kept(), Periods::new())).into_mut().1,
        }
    }

    /// Adds accounts of one period, as if all that they have up to `then` had happened up to `now`.
    pub(crate) fn add_as_of(&mut self, other: &Self, then: Moment, now: Moment) {
        for (account, periods) in other.iter() {
            let mut entries = self.open(account);
            for mut charges in periods.values().cloned() {
                charges.timed.note(&charges.change, -1, then);
                charges.timed.note(&charges.change, 1, now);
                entries.add(now, &charges);
            }
        }
    }

    /// Follows a step of the date in which no time has passed, so that what is held is not charged for it.
    pub(crate) fn skip(&mut self, from: Moment, to: Moment) {
        for (_, periods) in &mut self.accounts {
            let held = periods.values().fold(Resource::default(), |held, charges| held + &charges.change);
            let mut entries = Entries { query: &self.query, grain: self.grain, periods };
            entries.shift(from, &held, -1);
            entries.shift(to, &held, 1);
        }
    }
}

impl Entries<'_> {
    /// From `date` on, `size` times `multiplier` more is held.
    pub(crate) fn shift(&mut self, date: Moment, size: &Resource, multiplier: i64) {
        let date = date.max(self.query.from.unwrap_or_default());
        if let Some(charges) = self.at(date) {
            charges.change.add_times(size, multiplier);
            charges.timed.note(size, multiplier, date);
        }
    }

    /// Adds what happened in a stretch that begins at `date`, and in which no period or query begins or ends.
    pub(crate) fn add(&mut self, date: Moment, charges: &Charges) {
        match self.at(date) {
            Some(own) => own.add(charges),
            None => self.shift(date, &charges.change, 1),
        }
    }

    /// For what is counted at a date. `None` if the query leaves that out.
    pub(crate) fn at(&mut self, date: Moment) -> Option<&mut Charges> {
        let is_asked =
            self.query.from.is_none_or(|from| from <= date) && self.query.to.is_none_or(|to| date < to);
        is_asked.then(|| self.periods.entry(stretch(self.query, self.grain, date).start).or_default())
    }
}

/// The times whose entries are kept together with those of `date`.
fn stretch(query: &UsageQuery, grain: Option<Grain>, date: Moment) -> Range<Moment> {
    grain.filter(|_| query.is_all_time()).map_or_else(|| query.period(date), |grain| grain.stretch(date))
}
