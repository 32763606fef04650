//! `set_node`

use std::sync::Arc;

use super::{Id, LiveHandles, Named, needed};
use crate::events::clock::LineTime;
use crate::events::error::EventError;
use crate::events::event::NodeUpdate;
use crate::model::{Error, Node, NodeState, Resource, SpareRoom};

impl LiveHandles {
    pub(crate) fn set_node(
        &mut self,
        line: &NodeUpdate<'_>,
        time: &mut LineTime<'_>,
    ) -> Result<(), EventError> {
        let known = self.tree.tables().node(&line.id).map(|record| record.node());
        let old_partition = known.as_ref().map(|node| Arc::clone(&node.partition));
        match &known {
            None if line.state.is_none_or(NodeState::offers) => {
                needed(line.resource.as_ref(), "resource", "node", &line.id)?;
            }
            // The program has a handle to it.
            Some(node) if !node.state.has_left() && !self.nodes.contains_key(&node.id) => {
                return Err(Error::NodeIsLive(node.id.to_string()).into());
            }
            _ => {}
        }
        time.begin();
        let mut node = known.unwrap_or_else(|| Node::new(&*line.id, Resource::default()));
        update(&mut node, line);
        let (id, has_left) = (Arc::clone(&node.id), node.state.has_left());
        let has_moved = old_partition.is_some_and(|old| old != node.partition);

        if let Some(Named { thing: handle, round, .. }) = self.nodes.get_mut(&id) {
            handle.change(|old| *old = node);
            *round = self.round;
        } else {
            self.nodes.insert(Arc::clone(&id), Named::new(self.tree.track_node(node)?, self.round));
        }
        if has_moved {
            self.bring_reserved_along(&id);
        }
        if has_left {
            self.nodes.remove(&id);
            self.nodes.free_spare_room();
        }
        Ok(())
    }

    pub(super) fn presume_shut_down(&mut self, id: &str) {
        if let Some(node) = self.nodes.remove(id) {
            node.thing.change(|node| {
                node.stated_state = Some(std::mem::replace(&mut node.state, NodeState::Shutdown))
            });
        }
        self.nodes.free_spare_room();
    }

    fn bring_reserved_along(&mut self, node: &Id) {
        let reserved =
            self.reserved.range((Arc::clone(node), Id::default())..).take_while(|(on, _)| on == node);
        for (_, id) in reserved {
            if let Some(container) = self.containers.get_mut(id) {
                container.thing.follow_node();
            }
        }
    }
}

fn update(node: &mut Node, line: &NodeUpdate<'_>) {
    let NodeUpdate { id: _, state, resource, partition, rack, report, utilized } = line;
    node.state = state.or(node.stated_state.take()).unwrap_or(node.state);
    if let Some(resource) = resource {
        node.capability = resource.clone();
    }
    if let Some(partition) = partition {
        node.partition = partition.as_ref().into();
    }
    for (field, text) in [(&mut node.rack, rack), (&mut node.report, report)] {
        if let Some(text) = text {
            *field = (!text.is_empty()).then(|| text.as_ref().into());
        }
    }
    if utilized.is_some() {
        node.utilized.clone_from(utilized);
    }
}
