//! `set_node`

use std::sync::Arc;

use super::{LiveHandles, Named};
use crate::api::TrackedNode;
use crate::events::clock::EventTime;
use crate::events::error::EventError;
use crate::events::event::NodeUpdate;
use crate::events::history::{History, Key, needed, unknown};
use crate::model::{Error, Node, NodeState, Resource, SpareRoom};
use crate::tables::NodeRecord;

pub(super) struct LiveNode {
    pub(super) handle: TrackedNode,
    /// Its part of the sum that must not overflow.
    pub(super) largest: Resource,
}

impl LiveHandles {
    pub(crate) fn set_node(
        &mut self,
        update: &NodeUpdate<'_>,
        time: &mut EventTime<'_>,
    ) -> Result<(), EventError> {
        let known = self.tree.tables().node(&update.id).map(|record| record.node());
        let live = time.history.nodes.find(&update.id).and_then(|key| self.nodes.get(&key));
        match &known {
            None if update.state.is_none_or(NodeState::offers) => {
                needed(update.resource.as_ref(), "resource", "node", &update.id)?;
            }
            // The program has a handle to it.
            Some(node) if !node.state.has_left() && live.is_none() => {
                return Err(Error::NodeIsLive(node.id.to_string()).into());
            }
            _ => {}
        }
        let mut node = known.unwrap_or_else(|| Node::new(&*update.id, Resource::default()));
        let sizes = [
            update.resource.as_ref(),
            update.utilized.as_ref(),
            Some(&node.capability),
            node.utilized.as_ref(),
        ];
        self.offered.check(live.map(|live| (1, &live.thing.largest)), (1, &largest(sizes)))?;
        time.begin();

        let (key, news, is_back) = time.history.nodes.add(update, time.stamp);
        let old_partition = Arc::clone(&node.partition);
        take_news(&mut node, news, is_back);
        let (has_left, has_moved) = (node.state.has_left(), node.partition != old_partition);
        let (naming, largest) =
            (self.naming(time), largest([Some(&node.capability), node.utilized.as_ref()]));
        self.offered.add((1, &largest));
        if let Some(live) = self.nodes.get_mut(&key) {
            live.thing.handle.change(|old| *old = node);
            self.offered.add((-1, &std::mem::replace(&mut live.thing.largest, largest)));
            live.name(naming);
        } else {
            self.nodes
                .insert(key, Named::new(LiveNode { handle: self.tree.track_node(node)?, largest }, naming));
        }
        if has_moved {
            self.bring_reserved_along(key);
        }
        if has_left {
            self.take_node(key);
        }
        time.history.nodes.set_has_left(key, has_left);
        time.history.forget_overdue(super::REMEMBERED);
        Ok(())
    }

    /// The node that a container's event names. `""` is none.
    pub(super) fn node_named(&self, id: &str, time: &mut EventTime<'_>) -> Result<Option<Key>, EventError> {
        if id.is_empty() {
            return Ok(None);
        } else if let Some(key) = time.history.nodes.find(id) {
            return Ok(Some(key));
        }
        // The program tracks it.
        let partition = self.tree.tables().node(id).ok_or_else(|| unknown("node", id))?.partition();
        Ok(Some(time.history.nodes.add(&NodeUpdate::new(id).partition(&*partition), time.stamp).0))
    }

    /// `None` once the tree has forgotten it.
    pub(super) fn node_record(&self, history: &History, key: Key) -> Option<Arc<NodeRecord>> {
        let live = self.nodes.get(&key).map(|live| Arc::clone(live.thing.handle.record()));
        live.or_else(|| self.tree.tables().node(&history.nodes.get(key).id))
    }

    pub(super) fn presume_shut_down(&mut self, key: Key) {
        if let Some(node) = self.take_node(key) {
            node.change(|node| {
                node.stated_state = Some(std::mem::replace(&mut node.state, NodeState::Shutdown))
            });
        }
    }

    fn take_node(&mut self, key: Key) -> Option<TrackedNode> {
        let LiveNode { handle, largest } = self.nodes.remove(&key)?.thing;
        self.nodes.free_spare_room();
        self.offered.add((-1, &largest));
        Some(handle)
    }

    fn bring_reserved_along(&mut self, node: Key) {
        for (_, container) in self.reserved.range((node, Key::MIN)..=(node, Key::MAX)) {
            if let Some(container) = self.containers.get_mut(container) {
                container.thing.follow_node();
            }
        }
    }
}

/// The largest amount of each type.
fn largest<const N: usize>(sizes: [Option<&Resource>; N]) -> Resource {
    let mut sizes = sizes.into_iter().flatten();
    let first = sizes.next().cloned().unwrap_or_default();
    sizes.flat_map(Resource::by_type).fold(first, |most, (name, amount)| {
        if amount > most.get_exact_name(name) { most.with_exact_name(name, amount) } else { most }
    })
}

/// A node that a restatement has left out stays shut down, until an event says that it `is_back`.
fn take_news(node: &mut Node, news: NodeUpdate<'_>, is_back: bool) {
    if let Some(state) = node.stated_state.take_if(|_| is_back) {
        node.state = state;
    }
    if let Some(state) = news.state {
        *node.stated_state.as_mut().unwrap_or(&mut node.state) = state;
    }
    if let Some(resource) = news.resource {
        node.capability = resource;
    }
    if let Some(partition) = news.partition.filter(|label| **label != *node.partition) {
        node.partition = partition.into();
    }
    for (field, text) in [(&mut node.rack, news.rack), (&mut node.report, news.report)] {
        if let Some(text) = text {
            *field = (!text.is_empty()).then(|| text.into());
        }
    }
    node.utilized = news.utilized.or(node.utilized.take());
}
