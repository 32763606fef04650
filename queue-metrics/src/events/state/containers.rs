//! `set_container`

use std::sync::Arc;

use super::container::{Container, ContainerSpec};
use super::{Id, LiveHandles, Named, needed};
use crate::events::clock::LineTime;
use crate::events::error::{EventError, excerpt};
use crate::events::event::{ContainerStatus, ContainerUpdate};
use crate::model::SpareRoom;
use crate::tables::NodeRecord;

impl LiveHandles {
    pub(crate) fn set_container(
        &mut self,
        line: &ContainerUpdate<'_>,
        time: &mut LineTime<'_>,
    ) -> Result<(), EventError> {
        let known = self.containers.get(&*line.id).map(|named| named.thing.spec());
        if known.is_none() && self.is_container_over(line) {
            return Ok(());
        }
        let spec = time.begin_after(self.spec_after(line, known))?;
        match line.state {
            Some(ContainerStatus::Preempted) => {
                if let Some(container) = self.take_container(&line.id) {
                    container.preempt(&self.tree);
                }
            }
            Some(ContainerStatus::Finished) => drop(self.take_container(&line.id)),
            Some(_) | None => self.put_container(line, spec),
        }
        if let Some(app) = line.app.as_deref().and_then(|app| self.apps.get_mut(app)) {
            app.round = self.round;
        }
        if let Some(node) = line.node.as_deref().and_then(|node| self.nodes.get_mut(node)) {
            node.round = self.round;
        }
        Ok(())
    }

    /// For a container that is not known: whether the line is its end, or comes after its app's.
    pub(super) fn is_container_over(&self, line: &ContainerUpdate<'_>) -> bool {
        matches!(line.state, Some(ContainerStatus::Finished | ContainerStatus::Preempted))
            || match line.app.as_deref() {
                Some(app) => !self.apps.contains_key(app) && self.tree.tables().has_ended(app),
                None => self.ended_containers.has(&line.id),
            }
    }

    fn spec_after(
        &self,
        line: &ContainerUpdate<'_>,
        known: Option<&ContainerSpec>,
    ) -> Result<ContainerSpec, EventError> {
        let mut spec = match known {
            Some(spec) if line.app.as_deref().is_some_and(|app| app != &*spec.app) => {
                let (container, app) = (excerpt(&line.id), excerpt(&spec.app));
                return Err(EventError::refused(format!(
                    "the container `{container}` is of the app `{app}`, and a container's app never changes"
                )));
            }
            Some(spec) => spec.clone(),
            None => {
                let app = needed(line.app.as_deref(), "app", "container", &line.id)?;
                needed(line.resource.as_ref(), "resource", "container", &line.id)?;
                needed(line.state, "state", "container", &line.id)?;
                let (app, _) = self.apps.get_key_value(app).ok_or_else(|| unknown("app", app))?;
                ContainerSpec::new(Arc::clone(app))
            }
        };
        if let Some(node) = &line.node {
            spec.node = self.node_named(node, spec.node.take())?;
        }
        spec.update(line);
        if spec.size.amounts().any(|amount| amount.checked_mul(spec.count.cast_signed()).is_none()) {
            return Err(EventError::refused(format!(
                "`resource` times {} containers overflows 64 bits",
                spec.count
            )));
        }
        Ok(spec)
    }

    /// A container may outlast the tree's memory of its `own` node.
    fn node_named(
        &self,
        id: &str,
        own: Option<Arc<NodeRecord>>,
    ) -> Result<Option<Arc<NodeRecord>>, EventError> {
        if id.is_empty() {
            return Ok(None);
        }
        if let Some(live) = self.nodes.get(id) {
            return Ok(Some(Arc::clone(live.thing.record())));
        }
        let node = self.tree.tables().node(id).or(own.filter(|own| **own.id() == *id));
        node.map(Some).ok_or_else(|| unknown("node", id))
    }

    fn put_container(&mut self, line: &ContainerUpdate<'_>, spec: ContainerSpec) {
        let Some(Named { thing: app, round, .. }) = self.apps.get_mut(&spec.app) else { return };
        // Even if the line does not name the app, since that would take the container with it.
        *round = self.round;
        let reserved_on = spec.reserved_on().cloned();
        if let Some(Named { thing: container, round, .. }) = self.containers.get_mut(&*line.id) {
            if let Some(node) = container.spec().reserved_on() {
                self.reserved.remove(&(Arc::clone(node), Id::from(&*line.id)));
            }
            *round = self.round;
            container.change(spec, &app.handle);
        } else {
            let (id, container) =
                (Id::from(&*line.id), Box::new(Container::new(spec, &app.handle, line.since)));
            app.containers.insert(Arc::clone(&id));
            self.containers.insert(id, Named::new(container, self.round));
        }
        if let Some(node) = reserved_on {
            self.reserved.insert((node, Id::from(&*line.id)));
        }
    }

    /// Forgets a container. It is given back when the result is dropped.
    pub(super) fn take_container(&mut self, id: &str) -> Option<Box<Container>> {
        let (id, Named { thing: container, .. }) = self.containers.remove_entry(id)?;
        self.containers.free_spare_room();
        if let Some(Named { thing: app, .. }) = self.apps.get_mut(&container.spec().app) {
            app.containers.remove(&id);
            app.containers.free_spare_room();
        }
        if let Some(node) = container.spec().reserved_on() {
            self.reserved.remove(&(Arc::clone(node), id));
        }
        Some(container)
    }
}

fn unknown(kind: &str, id: &str) -> EventError {
    EventError::refused(format!("the {kind} `{}` is not known; state it with set_{kind} first", excerpt(id)))
}
