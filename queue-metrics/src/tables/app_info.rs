use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::figures::{Losses, ResourceSeconds, TimedChanges, Usage};
use crate::model::{App, AppState, FinalState, Moment, Resource, path};

/// A tracked app as it stood at one moment, from [`QueueTree::app`](crate::QueueTree::app).
///
/// Resources are summed over all partitions. An app that has ended holds nothing.
#[derive(Clone, Debug)]
pub struct AppInfo {
    pub(crate) details: AppDetails,
    pub(crate) state: AppState,
    pub(crate) usage: Usage,
    /// What is allocated in each partition but the default one.
    pub(crate) labelled: Vec<(Box<str>, Resource)>,
    pub(crate) oldest_pending: Option<Moment>,
    pub(crate) now: Moment,
    /// How much further ages have run.
    pub(crate) silence: Duration,
}

/// What is known of an app apart from what it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AppDetails {
    pub(crate) app: App,
    pub(crate) queue: Arc<str>,
    pub(crate) submitted_at: SystemTime,
    pub(crate) started_at: Option<SystemTime>,
    pub(crate) finished_at: Option<SystemTime>,
    pub(crate) progress: f32,
    pub(crate) diagnostics: Option<Arc<str>>,
    pub(crate) url: Option<Arc<str>>,
    /// Made at the first allocation, with timing.
    pub(crate) allocations: Option<Box<TimedChanges>>,
    /// Made at the first preemption.
    pub(crate) preempted: Option<Box<Losses>>,
    /// How many it has been given, or has recovered.
    #[serde(default)]
    pub(crate) containers: u64,
    #[serde(default)]
    pub(crate) eligible_at: Option<SystemTime>,
}

/// An app that has ended, in a form that can be stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndedApp {
    pub(super) details: AppDetails,
    pub(super) outcome: FinalState,
}

impl EndedApp {
    /// The app as it ended.
    pub fn info(&self) -> AppInfo {
        AppInfo {
            details: self.details.clone(),
            state: AppState::Ended(self.outcome),
            usage: Usage::default(),
            labelled: Vec::new(),
            oldest_pending: None,
            now: Moment::default(),
            silence: Duration::ZERO,
        }
    }
}

impl AppDetails {
    pub(crate) fn new(app: App, queue: Arc<str>, submitted_at: SystemTime) -> Self {
        Self {
            app,
            queue,
            submitted_at,
            started_at: None,
            finished_at: None,
            progress: 0.0,
            diagnostics: None,
            url: None,
            allocations: None,
            preempted: None,
            containers: 0,
            eligible_at: None,
        }
    }
}

impl AppInfo {
    /// The app as it was submitted, with its name, type, tags and priority.
    pub fn app(&self) -> &App {
        &self.details.app
    }

    /// The app's id.
    pub fn id(&self) -> &str {
        self.app().id()
    }

    /// Its id, and its name if it has one.
    pub(crate) fn own_names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.id()).chain(self.app().name())
    }

    /// The user who submitted it.
    pub fn user(&self) -> &str {
        self.app().user()
    }

    /// The path of the queue that it is in, or ended in.
    pub fn queue(&self) -> &str {
        &self.details.queue
    }

    /// Whether it is in the queue at `path`, or in one below that.
    pub fn is_in(&self, path: &str) -> bool {
        path::is_within(self.queue(), path)
    }

    /// Where it is in its life.
    pub fn state(&self) -> AppState {
        self.state
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.state, AppState::Ended(_))
    }

    /// Resources in its allocated containers.
    pub fn allocated(&self) -> &Resource {
        &self.usage.allocated.resource
    }

    pub(crate) fn allocated_in(&self, partition: &str) -> Resource {
        let mut labelled = self.labelled.iter();
        if partition.is_empty() {
            return labelled.fold(self.allocated().clone(), |rest, (_, held)| rest - held);
        }
        labelled.find(|(label, _)| **label == *partition).map(|(_, held)| held.clone()).unwrap_or_default()
    }

    /// Resources that it has asked for and not yet been given.
    pub fn pending(&self) -> &Resource {
        &self.usage.pending.resource
    }

    /// Resources in its reserved containers.
    pub fn reserved(&self) -> &Resource {
        &self.usage.reserved.resource
    }

    /// Containers that are allocated.
    pub fn allocated_containers(&self) -> i64 {
        self.usage.allocated.containers
    }

    /// Containers that are pending.
    pub fn pending_containers(&self) -> i64 {
        self.usage.pending.containers
    }

    /// Containers that are reserved.
    pub fn reserved_containers(&self) -> i64 {
        self.usage.reserved.containers
    }

    /// Containers that it has had so far, with those that were recovered.
    pub fn containers_in_all(&self) -> u64 {
        self.details.containers
    }

    /// What it has used in all its queues, also before it was recovered.
    pub fn resource_seconds(&self) -> ResourceSeconds {
        self.details
            .allocations
            .as_ref()
            .map(|changes| changes.integral(self.allocated(), self.now))
            .unwrap_or_default()
    }

    #[cfg(feature = "http")]
    pub(crate) fn preempted(&self) -> Option<&Losses> {
        self.details.preempted.as_deref()
    }

    /// For how long its oldest request has been pending, or the app itself if it is pending and has none. `None` while
    /// it is held.
    pub fn oldest_pending(&self) -> Option<Duration> {
        let now = self.now.plus(self.silence);
        now.checked_since(self.oldest_pending?)
    }

    /// When it was submitted.
    pub fn submitted_at(&self) -> SystemTime {
        self.details.submitted_at
    }

    /// The time before which it is held, and does not wait.
    pub fn eligible_at(&self) -> Option<SystemTime> {
        self.details.eligible_at
    }

    /// When it first ran.
    pub fn started_at(&self) -> Option<SystemTime> {
        self.details.started_at
    }

    /// When it ended.
    pub fn finished_at(&self) -> Option<SystemTime> {
        self.details.finished_at
    }

    /// How far it has come, from 0 to 1.
    pub fn progress(&self) -> f32 {
        self.details.progress
    }

    /// What it last said about itself, such as why it failed.
    pub fn diagnostics(&self) -> Option<&str> {
        self.details.diagnostics.as_deref()
    }

    /// The address of its own status page.
    pub fn url(&self) -> Option<&str> {
        self.details.url.as_deref()
    }
}
