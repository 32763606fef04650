//! What the state events have said, in the order of their times. It knows nothing of the tree.
//!
//! Everything else follows from it: what each thing now is, and what it is charged. A life is entered in the accounts
//! only when it is forgotten, or for a report, so a late line needs no correction. It only takes its place.

mod apps;
mod containers;
mod lives;
mod nodes;

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub(super) use self::apps::AppNow;
use self::apps::{AppFacts, AppLine};
use self::containers::{ContainerFacts, ContainerLine};
pub(super) use self::containers::{ContainerSpec, Counts, Missed};
pub(super) use self::lives::Key;
use self::lives::{Life, Line, Lives};
use self::nodes::Nodes;
pub(super) use self::nodes::keep_if_newest;
use super::error::{EventError, excerpt};
use crate::figures::{Accounts, UsageQuery};
use crate::model::{Moment, is_real_date};

/// A thing keeps so many of its latest lines even if they say nothing new, since a late line may yet come before them.
const RECENT_LINES: usize = 32;
const FIRST_THINNING: u32 = 2 * RECENT_LINES as u32;

const REMEMBERED_RESTATEMENTS: usize = 10_000;

/// Microseconds since the epoch. Lines are ordered by these, and charged by the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Date(u64);

impl Date {
    pub(super) fn of(time: SystemTime) -> Self {
        let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(since.as_secs().saturating_mul(1_000_000).saturating_add(since.subsec_micros().into()))
    }

    pub(super) fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.0)
    }

    pub(super) fn moment(self) -> Moment {
        Moment::from_millis(self.0 / 1000)
    }

    /// Moves it by as much as lies between two dates.
    pub(super) fn shift(&mut self, from: Self, to: Self) {
        self.0 = self.0.saturating_add(to.0).saturating_sub(from.0);
    }
}

/// When a line says that it happened.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) at: Date,
    pub(super) origin: Origin,
    /// Whether it is part of a restatement.
    pub(super) is_restated: bool,
}

impl Stamp {
    /// Another time in the line. Beside a real date, one such as 0 only says that the producer does not know.
    fn believe(self, time: SystemTime) -> Date {
        if is_real_date(self.at.time()) && !is_real_date(time) { self.at } else { Date::of(time) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Origin {
    Dated,
    /// A line without `at`, which has the time of the line before it.
    Undated,
    /// The end of what a restatement left out.
    Sweep,
    /// It stands for earlier lines, which have been charged.
    Summary,
}

/// A whole restatement's two times.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Restatement {
    pub(super) from: Date,
    pub(super) to: Date,
}

impl Restatement {
    fn stamp(self) -> Stamp {
        Stamp { at: self.to, origin: Origin::Sweep, is_restated: false }
    }
}

/// The lives whose present state a line may have changed.
#[derive(Default)]
pub(super) struct Touched {
    /// Earlier lives first.
    pub(super) apps: Vec<Key>,
    /// Each with whether the change is out of order.
    pub(super) containers: Vec<(Key, bool)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct History {
    apps: Lives<AppLine, AppFacts>,
    containers: Lives<ContainerLine, ContainerFacts>,
    pub(super) nodes: Nodes,
    /// Oldest first.
    restatements: VecDeque<Restatement>,
    /// What has been forgotten, and the plain calls. Until the first date they cannot have a period.
    #[serde(skip)]
    pub(super) accounts: Accounts,
    /// The query, while there is no date to apply it to.
    #[serde(skip)]
    undated_query: Option<UsageQuery>,
    /// The highest time so far.
    pub(super) now: Date,
    #[serde(skip)]
    pub(super) touched: Touched,
}

impl History {
    pub(super) fn new(query: UsageQuery) -> Self {
        Self {
            apps: Lives::default(),
            containers: Lives::default(),
            nodes: Nodes::default(),
            restatements: VecDeque::new(),
            accounts: Accounts::new(query.for_all_time()),
            undated_query: Some(query),
            now: Date::default(),
            touched: Touched::default(),
        }
    }

    /// For a history that has had no line.
    pub(super) fn set_query(&mut self, query: UsageQuery) {
        *self =
            Self { now: self.now, accounts: self.accounts.emptied(query.for_all_time()), ..Self::new(query) };
    }

    /// Whether its accounts can have periods yet.
    pub(super) fn is_dated(&self) -> bool {
        self.undated_query.is_none()
    }

    /// Takes the lives of one that was saved, and keeps its own query.
    pub(super) fn restore(&mut self, mut saved: Self, is_dated: bool) {
        saved.apps.index(|app| app.is_unlinked);
        saved.containers.index(|_| false);
        saved.nodes.index();
        let query = self.undated_query.take().unwrap_or_else(|| self.accounts.query().clone());
        saved.accounts = self.accounts.emptied(if is_dated { query.clone() } else { query.for_all_time() });
        saved.undated_query = (!is_dated).then_some(query);
        *self = saved;
    }

    /// The accounts with every life, up to `now`.
    pub(super) fn accounts(&self, now: Date) -> Accounts {
        let accounts = self.accounts_for(self.accounts.query().clone(), now);
        let Some(query) = &self.undated_query else { return accounts };
        let mut dated = Accounts::new(query.clone());
        dated.add_as_of(&accounts, now.moment(), now.moment());
        dated
    }

    /// The same, in the rows and periods of another query.
    pub(super) fn accounts_for(&self, query: UsageQuery, now: Date) -> Accounts {
        let mut accounts = self.accounts.regrouped(query);
        for (key, _) in self.apps.iter() {
            self.charge_app(key, &mut accounts);
        }
        for (key, _) in self.containers.iter() {
            self.charge_container(key, now, &mut accounts);
        }
        accounts
    }

    /// Follows a step of the clock in which no time passes: all that has happened moves with it.
    pub(super) fn redate(&mut self, from: Date, to: Date) {
        let shift = |date: &mut Date| date.shift(from, to);
        self.apps.redate(shift);
        self.containers.redate(shift);
        self.nodes.redate(shift);
        self.restatements.clear();
        self.now = to;
        match self.undated_query.take() {
            Some(query) => {
                let dated = self.accounts.emptied(query);
                let undated = std::mem::replace(&mut self.accounts, dated);
                self.accounts.add_as_of(&undated, from.moment(), to.moment());
            }
            None => self.accounts.skip(from.moment(), to.moment()),
        }
    }

    /// Sweeps all that a late restatement has left out, of the things that are `live` or have ended since.
    pub(super) fn sweep_late(&mut self, round: Restatement, [apps, containers]: [Vec<Key>; 2]) {
        for key in apps.into_iter().chain(self.apps.ended_after(round.to)) {
            if self.apps[key].is_left_out(round, self.app_end(key)) {
                self.sweep_app(key, round);
            }
        }
        for key in containers.into_iter().chain(self.containers.ended_after(round.to)) {
            if self.containers[key].is_left_out(round, self.container_end(key)) {
                self.sweep_container(key, round);
            }
        }
    }

    pub(super) fn note_restatement(&mut self, round: Restatement) {
        let position = self.restatements.partition_point(|other| other.from < round.from);
        if self.restatements.get(position).is_none_or(|next| next.from != round.from) {
            self.restatements.insert(position, round);
        }
        if self.restatements.len() > REMEMBERED_RESTATEMENTS {
            self.restatements.pop_front();
        }
    }

    /// The restatement that would have swept a life, had its first line, which is `at` that time, been known then.
    fn missed_sweep<L: Line, T>(
        &self,
        life: &Life<L, T>,
        at: Date,
        end: Option<Date>,
    ) -> Option<Restatement> {
        let next = self.restatements.get(self.restatements.partition_point(|round| round.from <= at));
        next.copied().filter(|&round| life.has_one_line_before(at, round) && life.is_left_out(round, end))
    }

    /// Charges and forgets the ended lives past the number of each kind that are `remembered`. None may be touched.
    pub(super) fn forget_overdue(&mut self, remembered: usize) {
        while let Some(key) = self.containers.pop_overdue(remembered) {
            self.forget_container(key);
        }
        while let Some(key) = self.apps.pop_overdue(remembered) {
            self.forget_app(key);
        }
        if self.nodes.is_crowded() {
            self.nodes.forget_unused(self.containers.iter().flat_map(|(_, life)| life.nodes()));
        }
    }

    /// Runs `charge` on the accounts, while it reads the rest.
    fn settle(&mut self, charge: impl FnOnce(&Self, &mut Accounts)) {
        let mut accounts = std::mem::take(&mut self.accounts);
        charge(self, &mut accounts);
        self.accounts = accounts;
    }
}

/// Drops the lines that are `repeats`, unless they are recent. Of those from restatements, which are many and come on
/// time, only the last line is recent. Returns the number of lines at which to do this again.
fn thin<L>(lines: &mut Vec<L>, repeats: &[bool], stamp: impl Fn(&L) -> Stamp) -> u32 {
    let mut later = lines.len();
    let mut repeats = repeats.iter();
    lines.retain(|line| {
        later -= 1;
        let is_recent = later < if stamp(line).is_restated { 1 } else { RECENT_LINES };
        repeats.next() != Some(&true) || is_recent
    });
    FIRST_THINNING.max(2 * lines.len() as u32)
}

/// The field's value, which the first line about a thing must have.
pub(super) fn needed<T>(value: Option<T>, field: &str, kind: &str, id: &str) -> Result<T, EventError> {
    value.ok_or_else(|| {
        EventError::refused(format!(
            "the {kind} `{}` is not known, and its first line needs `{field}`",
            excerpt(id)
        ))
    })
}

pub(super) fn unknown(kind: &str, id: &str) -> EventError {
    EventError::refused(format!("the {kind} `{}` is not known; state it with set_{kind} first", excerpt(id)))
}
