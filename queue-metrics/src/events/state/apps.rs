//! `set_app`

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;

use super::{Id, LiveHandles, Named, needed};
use crate::api::TrackedApp;
use crate::events::clock::LineTime;
use crate::events::error::{EventError, excerpt};
use crate::events::event::{AppStatus, AppUpdate};
use crate::model::{App, SpareRoom};

pub(super) struct LiveApp {
    pub(super) handle: TrackedApp,
    pub(super) containers: HashSet<Id>,
    phase: AppStatus,
}

impl LiveHandles {
    pub(crate) fn set_app(
        &mut self,
        line: &AppUpdate<'_>,
        time: &mut LineTime<'_>,
    ) -> Result<(), EventError> {
        if let Some(Named { thing: app, round, .. }) = self.apps.get_mut(&*line.id) {
            app.update(line, time)?;
            *round = self.round;
        } else if !self.is_app_over(line) {
            self.add_app(line, time)?;
        }
        if let Some(end @ (AppStatus::Ended(_) | AppStatus::Detached)) = line.state {
            self.end_app(&line.id, end);
        }
        Ok(())
    }

    /// For an app that is not live: whether the line lets go of it, or comes after its end.
    pub(super) fn is_app_over(&self, line: &AppUpdate<'_>) -> bool {
        line.state == Some(AppStatus::Detached) || self.tree.tables().has_ended(&line.id)
    }

    fn add_app(&mut self, line: &AppUpdate<'_>, time: &mut LineTime<'_>) -> Result<(), EventError> {
        let queue = needed(line.queue.as_deref(), "queue", "app", &line.id)?;
        let user = needed(line.user.as_deref(), "user", "app", &line.id)?;
        let phase = needed(line.state, "state", "app", &line.id)?;
        let queue = time.begin_after(self.tree.queue(queue))?;

        let app = described(App::new(&*line.id, user), line);
        let id = Arc::clone(&app.id);
        let handle = TrackedApp::new(&queue, app, line.since);
        let mut app = LiveApp { handle, containers: HashSet::default(), phase: AppStatus::New };
        app.set_remarks(line);
        app.enter(phase, line.since.map(|since| line.started.unwrap_or(since)));
        self.apps.insert(id, Named::new(app, self.round));
        Ok(())
    }

    pub(super) fn end_app(&mut self, id: &str, end: AppStatus) {
        let Some(Named { thing: LiveApp { handle, containers, .. }, .. }) = self.apps.remove(id) else {
            return;
        };
        self.apps.free_spare_room();
        // The app ends first and in one step, after which its containers' handles do nothing.
        match end {
            AppStatus::Ended(state) => handle.finish(state),
            _ => handle.detach(),
        }
        for container in &containers {
            self.take_container(container);
        }
        if end != AppStatus::Detached {
            self.ended_containers.add(containers);
        }
    }
}

impl LiveApp {
    fn update(&mut self, line: &AppUpdate<'_>, time: &mut LineTime<'_>) -> Result<(), EventError> {
        let user = self.handle.app().user();
        if line.user.as_deref().is_some_and(|other| other != user) {
            let (app, user) = (excerpt(&line.id), excerpt(user));
            return Err(EventError::refused(format!(
                "the app `{app}` is `{user}`'s, and an app's user never changes"
            )));
        }
        let (queue, path) = (self.handle.queue(), line.queue.as_deref());
        let target = path.filter(|&path| path != queue.path()).map(|path| queue.tree.queue(path));
        if let Some(target) = time.begin_after(target.transpose())? {
            self.handle.move_to(&target)?;
        }
        let app = described(self.handle.app().clone(), line);
        if app != *self.handle.app() {
            self.handle.set_app(app);
        }
        self.set_remarks(line);
        self.enter(line.state.unwrap_or(self.phase), None);
        Ok(())
    }

    fn set_remarks(&self, line: &AppUpdate<'_>) {
        if let Some(progress) = line.progress {
            self.handle.set_progress(progress);
        }
        if let Some(diagnostics) = &line.diagnostics {
            self.handle.set_diagnostics(diagnostics);
        }
        if let Some(url) = &line.url {
            self.handle.set_url(url);
        }
    }

    /// Takes the steps to `phase`, unless that is an end. An app that has been running `since` is recovered.
    fn enter(&mut self, phase: AppStatus, since: Option<SystemTime>) {
        match (std::mem::replace(&mut self.phase, phase), phase) {
            (before, now) if before == now => {}
            (_, AppStatus::New) => self.handle.finish_attempt(),
            (_, AppStatus::Pending) => self.handle.submit_attempt(),
            (before, AppStatus::Running) => {
                if before == AppStatus::New && since.is_none() {
                    self.handle.submit_attempt();
                }
                match since {
                    Some(since) => self.handle.recover_attempt(since),
                    None => self.handle.run_attempt(),
                }
            }
            (_, AppStatus::Ended(_) | AppStatus::Detached) => {}
        }
    }
}

fn described(mut app: App, line: &AppUpdate<'_>) -> App {
    if let Some(name) = &line.name {
        app = app.with_name(&**name);
    }
    if let Some(app_type) = &line.app_type {
        app = app.with_app_type(&**app_type);
    }
    if let Some(tags) = &line.tags {
        app = app.with_tags(tags);
    }
    if let Some(priority) = line.priority {
        app = app.with_priority(priority);
    }
    app.unmanaged = line.unmanaged.unwrap_or(app.unmanaged);
    app
}
