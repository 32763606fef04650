//! `set_app`

use std::sync::Arc;

use super::{LiveHandles, Named, Naming};
use crate::api::{QueueMetrics, TrackedApp};
use crate::events::clock::EventTime;
use crate::events::error::EventError;
use crate::events::event::{AppStatus, AppUpdate};
use crate::events::history::{AppNow, Date, History, Key, keep_if_newest};
use crate::model::{App, SpareRoom};

pub(super) struct LiveApp {
    pub(super) handle: TrackedApp,
    pub(super) state: AppStatus,
    pub(super) eligible: Option<Date>,
    /// The times of its name, type, tags, priority, progress, diagnostics and address.
    pub(super) described_at: [Date; 7],
}

impl LiveHandles {
    pub(crate) fn set_app(
        &mut self,
        update: &AppUpdate<'_>,
        time: &mut EventTime<'_>,
    ) -> Result<(), EventError> {
        let mut plan = time.history.plan_app(update, time.stamp)?;
        if let Some(path) = update.queue.as_deref().filter(|_| plan.is_current) {
            self.tree.ledger().check_room_for(path)?;
        }
        if time.begin() {
            plan = time.history.plan_app(update, time.stamp)?;
        }
        let (key, naming) = (time.history.add_app(&update.id, plan), self.naming(time));
        self.catch_up(time.history, naming, Some((key, update)));
        Ok(())
    }

    pub(super) fn catch_up_app(
        &mut self,
        history: &mut History,
        key: Key,
        naming: Naming,
        update: Option<&AppUpdate<'_>>,
    ) {
        let Some(now) = history.app_now(key) else { return self.end_app(key, AppStatus::Detached, false) };
        let has_ended = matches!(now.state, AppStatus::Ended(_) | AppStatus::Detached);
        let live = match self.apps.get_mut(&key).filter(|live| live.thing.handle.app().user() == &**now.user)
        {
            Some(live) => {
                live.thing.follow(&now);
                live
            }
            None if has_ended && !now.lacks_submission && !now.lacks_end => {
                return self.end_app(key, AppStatus::Detached, false);
            }
            None => {
                self.end_app(key, AppStatus::Detached, false);
                let queue = if has_ended {
                    self.queue_of_the_past(now.queue)
                } else {
                    self.tree.queue(now.queue).ok()
                };
                let Some(app) = queue.map(|queue| LiveApp::open(&queue, &now, has_ended)) else { return };
                self.apps.entry(key).insert_entry(Named::new(app, naming)).into_mut()
            }
        };
        if let Some(update) = update {
            live.name(naming);
            live.thing.describe(update, naming.at);
        }
        if naming.at < history.now {
            live.thing.take_times(&now);
        }
        let (state, counts_outcome, lacks_submission, lacks_end) =
            (now.state, now.counts_outcome, now.lacks_submission, now.lacks_end);
        if has_ended {
            self.end_app(key, if lacks_end { state } else { AppStatus::Detached }, counts_outcome);
        }
        history.note_counted(key, lacks_submission, lacks_end);
    }

    /// A late line must not bring back a queue that has been removed since. What is written to one counts in its parent.
    pub(super) fn queue_of_the_past(&self, path: &str) -> Option<QueueMetrics> {
        self.tree.get_even_if_removed(path).or_else(|| self.tree.queue(path).ok())
    }

    fn end_app(&mut self, key: Key, end: AppStatus, counts_outcome: bool) {
        let Some(Named { thing: LiveApp { handle, .. }, .. }) = self.apps.remove(&key) else { return };
        self.apps.free_spare_room();
        match end {
            AppStatus::Ended(state) if counts_outcome => handle.finish(state),
            AppStatus::Ended(state) => handle.finish_uncounted(state),
            _ => handle.detach(),
        }
    }
}

impl LiveApp {
    fn open(queue: &QueueMetrics, now: &AppNow<'_>, has_ended: bool) -> Self {
        let mut app = App::new(Arc::clone(now.id), Arc::clone(now.user));
        app.unmanaged = now.is_unmanaged;
        // One that has ended was never seen alive, and its times are only for the table.
        let is_new = now.lacks_submission && !has_ended;
        let handle =
            TrackedApp::new(queue, app, (!is_new).then(|| now.submitted.time())).with_stated_states();
        let mut live =
            Self { handle, state: AppStatus::New, eligible: None, described_at: Default::default() };
        let has_run = has_ended || now.state == AppStatus::Running && now.was_running;
        if let Some(started) = now.started.filter(|_| has_run) {
            live.handle.recover_attempt(started.time());
            live.state = AppStatus::Running;
        } else if now.state == AppStatus::New {
            // So that it is not taken to have been pending since it was submitted.
            live.handle.finish_attempt();
        }
        live.follow(&AppNow {
            lacks_submission: now.lacks_submission && !is_new,
            queue: queue.path(),
            ..*now
        });
        live
    }

    /// Takes every step but an end.
    fn follow(&mut self, now: &AppNow<'_>) {
        let handle = &mut self.handle;
        if handle.queue().path() != now.queue
            && let Ok(target) = handle.queue().tree.queue(now.queue)
        {
            // Both queues are of one tree.
            _ = handle.move_to(&target);
        }
        if now.is_unmanaged && !handle.app().is_unmanaged() {
            handle.set_app(handle.app().clone().unmanaged());
        }
        if now.lacks_submission {
            handle.count_submission();
        }
        if let Some(eligible) = now.eligible.filter(|&date| self.eligible.replace(date) != Some(date)) {
            handle.set_eligible(eligible.time());
        }
        match (std::mem::replace(&mut self.state, now.state), now.state) {
            (before, after) if before == after => {}
            (_, AppStatus::New) => handle.finish_attempt(),
            (_, AppStatus::Pending) => handle.submit_attempt(),
            (before, AppStatus::Running) => {
                if before == AppStatus::New {
                    handle.submit_attempt();
                }
                handle.run_attempt();
            }
            (_, AppStatus::Ended(_) | AppStatus::Detached) => {}
        }
    }

    /// A late event takes effect now, but the table shows when things really happened.
    fn take_times(&self, now: &AppNow<'_>) {
        self.handle.record().change_details(|details| {
            details.submitted_at = now.submitted.time();
            details.started_at = details.started_at.into_iter().chain(now.started.map(Date::time)).min();
            details.finished_at = now.ended.map(Date::time);
        });
    }

    /// Takes the fields that only the table shows, unless a newer event has given them.
    fn describe(&mut self, update: &AppUpdate<'_>, at: Date) {
        fn newest<T>(mut field: Option<T>, newest: &mut Date, at: Date) -> Option<T> {
            keep_if_newest(&mut field, newest, at);
            field
        }
        let [name, app_type, tags, priority, progress, diagnostics, url] = &mut self.described_at;
        let (name, app_type) =
            (newest(update.name.as_deref(), name, at), newest(update.app_type.as_deref(), app_type, at));
        let (tags, priority) =
            (newest(update.tags.as_ref(), tags, at), newest(update.priority, priority, at));
        if name.is_some() || app_type.is_some() || tags.is_some() || priority.is_some() {
            let app = name.into_iter().fold(self.handle.app().clone(), App::with_name);
            let app =
                tags.into_iter().fold(app_type.into_iter().fold(app, App::with_app_type), App::with_tags);
            self.handle.set_app(priority.into_iter().fold(app, App::with_priority));
        }
        if let Some(progress) = newest(update.progress, progress, at) {
            self.handle.set_progress(progress);
        }
        if let Some(diagnostics) = newest(update.diagnostics.as_deref(), diagnostics, at) {
            self.handle.set_diagnostics(diagnostics);
        }
        if let Some(url) = newest(update.url.as_deref(), url, at) {
            self.handle.set_url(url);
        }
    }
}
