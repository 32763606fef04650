//! Keeps a handle for each live thing that state events have made, and brings it up to date with its history.
//!
//! Whatever can refuse an event is checked before anything changes.

mod apps;
mod containers;
mod nodes;
mod restate;
mod saved;

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::apps::LiveApp;
use self::containers::LiveContainer;
use self::nodes::LiveNode;
pub(super) use self::saved::SavedHandles;
use super::clock::EventTime;
use super::error::EventError;
use super::event::AppUpdate;
use super::history::{Date, History, Key, Restatement};
use super::sums::Sum64;
use crate::api::QueueTree;

/// How many ended lives of each kind a late line can still correct.
const REMEMBERED: usize = 100_000;

/// For events that come in order. So few stay in the processor's cache.
const REMEMBERED_IN_ORDER: usize = 100;

pub(super) struct LiveHandles {
    tree: QueueTree,
    /// Whether apps and containers get no handles, because only the accounts are wanted.
    pub(super) is_for_accounts: bool,
    /// Those that have not left. The tree remembers the others.
    nodes: HashMap<Key, Named<LiveNode>>,
    apps: HashMap<Key, Named<LiveApp>>,
    /// Boxed, since they are many and large, and a table keeps spare room.
    containers: HashMap<Key, Named<Box<LiveContainer>>>,
    /// Each reserved container after its node. Its request follows the node into another partition.
    reserved: BTreeSet<(Key, Key)>,
    /// What all containers hold or wait for, those of the plain calls too.
    pub(super) held: Sum64,
    /// What all nodes offer and measure as in use.
    offered: Sum64,
    round: Round,
    restating: Option<Restating>,
}

/// Counts the events `begin_restate`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Round(u64);

#[derive(Clone, Serialize, Deserialize)]
struct Restating {
    from: Date,
    is_late: bool,
    /// Whether a line of it was refused or lost, so that what it leaves out may be there after all.
    is_damaged: bool,
}

/// A thing, and when an event last named it.
#[derive(Serialize, Deserialize)]
struct Named<T> {
    thing: T,
    round: Round,
    latest: Date,
}

/// The event in hand, as it names things.
#[derive(Clone, Copy)]
struct Naming {
    round: Round,
    at: Date,
}

impl<T> Named<T> {
    fn new(thing: T, naming: Naming) -> Self {
        Self { thing, round: naming.round, latest: naming.at }
    }

    /// Another thing, that was named when this was.
    fn with<U>(&self, thing: U) -> Named<U> {
        Named { thing, round: self.round, latest: self.latest }
    }

    fn name(&mut self, naming: Naming) {
        (self.round, self.latest) = (naming.round, self.latest.max(naming.at));
    }
}

impl LiveHandles {
    pub(super) fn new(tree: QueueTree) -> Self {
        Self {
            tree,
            is_for_accounts: false,
            nodes: HashMap::default(),
            apps: HashMap::default(),
            containers: HashMap::default(),
            reserved: BTreeSet::new(),
            held: Sum64::default(),
            offered: Sum64::default(),
            round: Round::default(),
            restating: None,
        }
    }

    pub(super) fn is_restating(&self) -> bool {
        self.restating.is_some()
    }

    pub(super) fn note_gap(&mut self) {
        if let Some(restating) = &mut self.restating {
            restating.is_damaged = true;
        }
    }

    pub(super) fn begin_restate(&mut self, time: &mut EventTime<'_>) {
        time.begin();
        self.round.0 += 1;
        self.restating =
            Some(Restating { from: time.rank(), is_late: !time.lateness().is_zero(), is_damaged: false });
    }

    pub(super) fn end_restate(&mut self, time: &mut EventTime<'_>) -> Result<(), EventError> {
        let Some(Restating { from, is_late, is_damaged }) = self.restating.take() else {
            return Err(EventError::refused("`end_restate` has no `begin_restate` before it".to_owned()));
        };
        time.begin();
        if is_damaged {
            return Ok(());
        }
        let (naming, restatement) = (self.naming(time), Restatement { from, to: time.stamp.at.max(from) });
        // A thing that was heard of after the beginning is no less there for the restatement's being late.
        let is_gone = |round: Round, latest: Date| {
            round != naming.round && (latest < from || latest == from && !is_late)
        };
        // Apps first, since the containers of one that is let go of do not count as released.
        for app in unnamed(&self.apps, is_gone) {
            time.history.sweep_app(app, restatement);
        }
        self.catch_up(time.history, naming, None);
        for container in unnamed(&self.containers, is_gone) {
            time.history.sweep_container(container, restatement);
        }
        self.catch_up(time.history, naming, None);
        for node in unnamed(&self.nodes, is_gone) {
            time.history.nodes.sweep(node, from);
            self.presume_shut_down(node);
        }
        if from != Date::default() {
            time.history.note_restatement(restatement);
        }
        if !time.lateness().is_zero() {
            let live = [
                unnamed(&self.apps, |round, _| round != naming.round),
                unnamed(&self.containers, |round, _| round != naming.round),
            ];
            time.history.sweep_late(restatement, live.map(Vec::from_iter));
            self.catch_up(time.history, naming, None);
        }
        Ok(())
    }

    fn naming(&self, time: &EventTime<'_>) -> Naming {
        Naming { round: self.round, at: time.rank() }
    }

    /// Makes the calls that bring each touched life up to date. `update` is the event in hand, if that is about an app.
    fn catch_up(&mut self, history: &mut History, naming: Naming, update: Option<(Key, &AppUpdate<'_>)>) {
        if self.is_for_accounts {
            history.touched.apps.clear();
            history.touched.containers.clear();
            return history.forget_overdue(REMEMBERED_IN_ORDER);
        }
        let mut touched = std::mem::take(&mut history.touched);
        // An app that ends does so first and in one step, after which its containers' handles do nothing.
        for key in touched.apps.drain(..) {
            self.catch_up_app(
                history,
                key,
                naming,
                update.filter(|&(own, _)| own == key).map(|(_, update)| update),
            );
        }
        for (key, is_out_of_order) in touched.containers.drain(..) {
            self.catch_up_container(history, key, naming, is_out_of_order);
        }
        history.touched = touched;
        history.forget_overdue(REMEMBERED);
    }
}

/// In order, so that a replay gives the same figures each time.
fn unnamed<T>(things: &HashMap<Key, Named<T>>, is_gone: impl Fn(Round, Date) -> bool) -> BTreeSet<Key> {
    things.iter().filter(|(_, named)| is_gone(named.round, named.latest)).map(|(key, _)| *key).collect()
}

/// The end of a log ends nothing, so the tree keeps what was last stated.
impl Drop for LiveHandles {
    fn drop(&mut self) {
        for app in self.apps.values() {
            app.thing.handle.abandon();
        }
        for node in self.nodes.values() {
            node.thing.handle.abandon();
        }
    }
}

impl fmt::Debug for LiveHandles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, apps, containers) = (self.nodes.len(), self.apps.len(), self.containers.len());
        write!(formatter, "{nodes} nodes, {apps} apps and {containers} containers")
    }
}
