//! Keeps a handle for each thing that state lines have made, and turns a line into the calls that bring it up to date.
//!
//! Whatever can refuse a line is checked before anything changes.

mod apps;
mod container;
mod containers;
mod nodes;
mod orphans;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use self::apps::LiveApp;
use self::container::Container;
use self::orphans::EndedContainers;
use super::clock::LineTime;
use super::error::{EventError, excerpt};
use super::event::{AppStatus, Op};
use crate::api::{QueueTree, TrackedNode};
use crate::model::NodeState;

type Id = Arc<str>;

pub(super) struct LiveHandles {
    tree: QueueTree,
    /// Those that have not left. The tree remembers the others.
    nodes: HashMap<Id, Named<TrackedNode>>,
    apps: HashMap<Id, Named<LiveApp>>,
    /// Boxed, since they are many and large, and a table keeps spare room.
    containers: HashMap<Id, Named<Box<Container>>>,
    /// Each reserved container after its node. Its request follows the node into another partition.
    reserved: BTreeSet<(Id, Id)>,
    ended_containers: EndedContainers,
    round: Round,
    is_restating: bool,
}

/// Counts the lines `begin_restate`.
#[derive(Clone, Copy, Default, PartialEq)]
struct Round(u64);

/// A thing, and the last round in which a line named it.
struct Named<T> {
    thing: T,
    round: Round,
    /// The `at` of its latest line.
    at: Option<SystemTime>,
}

impl<T> Named<T> {
    fn new(thing: T, round: Round) -> Self {
        Self { thing, round, at: None }
    }
}

impl LiveHandles {
    pub(super) fn new(tree: QueueTree) -> Self {
        Self {
            tree,
            nodes: HashMap::default(),
            apps: HashMap::default(),
            containers: HashMap::default(),
            reserved: BTreeSet::new(),
            ended_containers: EndedContainers::default(),
            round: Round::default(),
            is_restating: false,
        }
    }

    pub(super) fn begin_restate(&mut self) {
        (self.round, self.is_restating) = (Round(self.round.0 + 1), true);
    }

    /// Notes the time of a line that has been applied.
    pub(super) fn note_time(&mut self, op: &Op<'_>, at: SystemTime) {
        if let Some(latest) = self.latest_time(op) {
            *latest = Some(at);
        }
    }

    /// Whether the line is its thing's latest once more, or is about a thing that is gone.
    pub(super) fn is_repeat(&mut self, op: &Op<'_>, at: SystemTime) -> bool {
        if let Some(latest) = self.latest_time(op) {
            return *latest == Some(at);
        }
        let tables = self.tree.tables();
        match op {
            Op::SetNode(line) => {
                line.state.is_none_or(NodeState::has_left) && tables.node(&line.id).is_some()
            }
            Op::SetApp(line) => self.is_app_over(line),
            Op::SetContainer(line) => self.is_container_over(line),
            _ => false,
        }
    }

    /// `None` unless the statement is about a live thing.
    fn latest_time(&mut self, op: &Op<'_>) -> Option<&mut Option<SystemTime>> {
        match op {
            Op::SetNode(line) => Some(&mut self.nodes.get_mut(&*line.id)?.at),
            Op::SetApp(line) => Some(&mut self.apps.get_mut(&*line.id)?.at),
            Op::SetContainer(line) => Some(&mut self.containers.get_mut(&*line.id)?.at),
            _ => None,
        }
    }

    pub(super) fn end_restate(&mut self, time: &mut LineTime<'_>) -> Result<(), EventError> {
        if !std::mem::take(&mut self.is_restating) {
            return Err(EventError::refused("`end_restate` has no `begin_restate` before it".to_owned()));
        }
        time.begin();
        // Apps first, since the containers of one that is let go of do not count as released.
        for app in unnamed(&self.apps, self.round) {
            self.end_app(&app, AppStatus::Detached);
        }
        for container in unnamed(&self.containers, self.round) {
            self.take_container(&container);
        }
        for node in unnamed(&self.nodes, self.round) {
            self.presume_shut_down(&node);
        }
        Ok(())
    }
}

/// In order, so that a replay gives the same figures each time.
fn unnamed<T>(things: &HashMap<Id, Named<T>>, round: Round) -> BTreeSet<Id> {
    things.iter().filter(|(_, named)| named.round != round).map(|(id, _)| Arc::clone(id)).collect()
}

/// The field's value, which the first line about a thing must have.
fn needed<T>(value: Option<T>, field: &str, kind: &str, id: &str) -> Result<T, EventError> {
    value.ok_or_else(|| {
        EventError::refused(format!(
            "the {kind} `{}` is not known, and its first line needs `{field}`",
            excerpt(id)
        ))
    })
}

/// The end of a log ends nothing, so the tree keeps what was last stated.
impl Drop for LiveHandles {
    fn drop(&mut self) {
        for app in self.apps.values() {
            app.thing.handle.abandon();
        }
        for node in self.nodes.values() {
            node.thing.abandon();
        }
    }
}

impl fmt::Debug for LiveHandles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, apps, containers) = (self.nodes.len(), self.apps.len(), self.containers.len());
        write!(formatter, "{nodes} nodes, {apps} apps and {containers} containers")
    }
}
