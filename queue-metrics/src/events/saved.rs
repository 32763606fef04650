//! A replay as a value that can be stored, and the way back.
//!
//! Every type that is reached from [`Saved`] is part of a stored format, in which fields are known by their order. A new
//! field goes last, with `#[serde(default)]`. Any other change needs a new [`VERSION`], and a reader for the old one.

use foldhash::HashSet;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::calls::CallSums;
use super::clock::{Feed, LastDated};
use super::held::HeldLines;
use super::history::History;
use super::live::SavedHandles;
use super::options::UnitRule;
use super::replay::Replay;
use crate::figures::{AccountEntry, Grain};
use crate::ledger::SavedLedger;
use crate::model::Resource;
use crate::report::{Archive, Past};
use crate::tables::EndedApp;

const VERSION: u32 = 1;

/// `H` is the history of the events and `P` that of the charts, which are too large to be copied.
#[derive(Serialize, Deserialize)]
struct Saved<H, P> {
    version: Version,
    history: H,
    is_dated: bool,
    accounts: Vec<AccountEntry>,
    handles: SavedHandles,
    ledger: SavedLedger,
    feed: Feed,
    last_dated: Option<LastDated>,
    calls: CallSums,
    partitions: HashSet<String>,
    types: Resource,
    unit: UnitRule,
    held: HeldLines,
    #[serde(default)]
    grain: Option<Grain>,
    #[serde(default)]
    past: P,
    #[serde(default)]
    forgotten_apps: Option<Vec<EndedApp>>,
}

/// It is checked as it is read, so that a later format is refused as such.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Version(u32);

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            VERSION => Ok(Self(version)),
            _ => Err(format!("the saved replay has version {version}, and only {VERSION} is known")),
        }
    }
}

/// Stopping, and going on in another process.
impl Replay {
    /// Writes all that its events have made, from the counters to the history that late lines need. Readers of the tree
    /// go on meanwhile, but for those of its accounts and charts.
    ///
    /// The format must take 128-bit numbers and maps with any keys, as MessagePack does.
    ///
    /// # Errors
    ///
    /// Those of `serializer`.
    pub fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (history, past) = (self.history.lock(), self.tree.reporter().past.lock());
        let forgotten_apps = self.tree.tables().lock_apps().forgotten.clone();
        Saved {
            forgotten_apps,
            past: &*past,
            version: Version(VERSION),
            history: &*history,
            is_dated: history.is_dated(),
            accounts: history.accounts.entries(),
            handles: self.handles.save(),
            ledger: self.tree.ledger().save(),
            feed: self.clock.feed,
            last_dated: self.clock.last,
            calls: self.calls.sums.clone(),
            partitions: self.partitions.clone(),
            types: self.options.types.clone(),
            unit: self.options.unit,
            held: self.held.clone(),
            grain: history.accounts.grain.filter(|_| history.accounts.query().is_all_time()),
        }
        .serialize(serializer)
    }

    /// Goes on from where another replay was [saved](Self::save). This one must have had no event, and keeps its own
    /// settings, its queue definitions and its [`UsageQuery`](crate::UsageQuery).
    ///
    /// # Errors
    ///
    /// If that is not a saved replay of a known version, or if the tree has no room for its queues or has one of its
    /// nodes. After one of the last two, this replay must be dropped.
    pub fn restore<'de, D: Deserializer<'de>>(&mut self, deserializer: D) -> Result<(), D::Error> {
        let saved = Saved::<History, Past>::deserialize(deserializer)?;
        let mut history = self.history.lock();
        history.restore(saved.history, saved.is_dated);
        let keeps_periods = std::mem::replace(&mut history.accounts.grain, saved.grain).is_some();
        saved.accounts.iter().for_each(|entry| history.accounts.add(entry));
        if keeps_periods {
            let now = history.now.moment();
            history.accounts.keep_periods(now);
        }
        let restore_handles = || self.handles.restore(saved.handles, &history);
        self.tree.ledger().restore(saved.ledger, restore_handles).map_err(D::Error::custom)?;
        self.tree.reporter().past.lock().restore(saved.past);
        if saved.forgotten_apps.is_some() {
            self.tree.tables().lock_apps().forgotten = saved.forgotten_apps;
        }
        (self.clock.feed, self.clock.last) = (saved.feed, saved.last_dated);
        (self.calls.sums, self.partitions, self.held) = (saved.calls, saved.partitions, saved.held);
        self.options.types.include_types(&saved.types);
        if matches!(self.options.unit, UnitRule::Unknown) {
            self.options.unit = saved.unit;
        }
        Ok(())
    }

    /// Takes out the accounts of the plain calls, and of the apps and containers that are no longer remembered, for
    /// the caller to keep. [`QueueTree::usage`](crate::QueueTree::usage) lacks them until they are
    /// [added](Self::add_settled) again. There are none until the feed has a time, since that moves all that came before.
    pub fn take_settled(&mut self) -> Vec<AccountEntry> {
        let mut history = self.history.lock();
        // A time of 0 may yet turn out to stand for none.
        if self.time().is_none_or(|time| time == std::time::UNIX_EPOCH) {
            return Vec::new();
        }
        let empty = history.accounts.emptied(history.accounts.query().clone());
        std::mem::replace(&mut history.accounts, empty).entries()
    }

    /// Lets the status page read what the caller has taken and keeps. From now on, the ended apps that the tree no
    /// longer lists wait to be [taken](Self::take_forgotten_apps). A replay has one archive, and ignores a second.
    #[must_use]
    pub fn with_archive(mut self, archive: impl Archive + 'static) -> Self {
        self.tree.reporter().archive.get_or_init(|| Box::new(archive));
        self.add_forgotten_apps(Vec::new());
        self
    }

    /// Takes out the ended apps that the tree no longer lists, for its [archive](Self::with_archive).
    pub fn take_forgotten_apps(&mut self) -> Vec<EndedApp> {
        self.tree.tables().lock_apps().forgotten.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Gives back those that could not be stored.
    pub fn add_forgotten_apps(&mut self, apps: Vec<EndedApp>) {
        self.tree.tables().lock_apps().forgotten.get_or_insert_default().splice(..0, apps);
    }

    /// Adds an entry to the accounts. No period of this replay's query may begin or end within the entry's own.
    pub fn add_settled(&mut self, entry: &AccountEntry) {
        self.history.lock().accounts.add(entry);
    }
}
