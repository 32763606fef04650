use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An application: its id, its user, and what people know it by. A cheap clone.
///
/// ```
/// let app = queue_metrics::App::new("application_1700000000_0001", "alice").unmanaged();
/// assert!(app.is_unmanaged());
/// assert_eq!(app.clone().with_priority(0), app);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct App {
    pub(crate) id: Arc<str>,
    pub(crate) user: Arc<str>,
    pub(crate) unmanaged: bool,
    labels: Option<Arc<Labels>>,
}

/// What the ledger needs of an app. A line of a log can lend it, where an [`App`] would allocate.
#[derive(Clone, Copy)]
pub(crate) struct AppKey<'a> {
    pub(crate) id: &'a str,
    /// The same id, if it can be kept without a copy.
    pub(crate) shared_id: Option<&'a Arc<str>>,
    pub(crate) user: &'a str,
    pub(crate) unmanaged: bool,
}

/// What only the table of apps shows. A caller of the plain calls makes an [`App`] for each, so it is kept apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Labels {
    name: Option<String>,
    app_type: Option<String>,
    tags: Vec<String>,
    priority: i32,
}

impl App {
    /// An app whose master the scheduler launches.
    pub fn new(id: impl Into<Arc<str>>, user: impl Into<Arc<str>>) -> Self {
        Self { id: id.into(), user: user.into(), unmanaged: false, labels: None }
    }

    /// Marks an app whose master runs outside the cluster. It counts in the `UnmanagedApps*` metrics too.
    #[must_use]
    pub fn unmanaged(self) -> Self {
        Self { unmanaged: true, ..self }
    }

    /// Gives it a name for people to read.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        self.labelled(|labels| labels.name = Some(name.into()))
    }

    /// Says what kind of program it is, such as `SPARK`.
    #[must_use]
    pub fn with_app_type(self, app_type: impl Into<String>) -> Self {
        self.labelled(|labels| labels.app_type = Some(app_type.into()))
    }

    /// Replaces its tags.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.labelled(|labels| labels.tags = tags.into_iter().map(Into::into).collect())
    }

    /// Sets its priority; the default is 0.
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        self.labelled(|labels| labels.priority = priority)
    }

    #[inline]
    pub(crate) fn key(&self) -> AppKey<'_> {
        AppKey { id: &self.id, shared_id: Some(&self.id), user: &self.user, unmanaged: self.unmanaged }
    }

    fn labelled(mut self, change: impl FnOnce(&mut Labels)) -> Self {
        change(Arc::make_mut(self.labels.get_or_insert_default()));
        // So that apps whose getters agree are equal.
        self.labels.take_if(|labels| **labels == Labels::default());
        self
    }

    /// The app's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The user who submitted it.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// Whether it is [unmanaged](Self::unmanaged).
    pub fn is_unmanaged(&self) -> bool {
        self.unmanaged
    }

    /// Its [name](Self::with_name).
    pub fn name(&self) -> Option<&str> {
        self.labels.as_ref()?.name.as_deref()
    }

    /// Its [type](Self::with_app_type).
    pub fn app_type(&self) -> Option<&str> {
        self.labels.as_ref()?.app_type.as_deref()
    }

    /// Its [tags](Self::with_tags).
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().flat_map(|labels| &labels.tags).map(String::as_str)
    }

    /// Its [priority](Self::with_priority).
    pub fn priority(&self) -> i32 {
        self.labels.as_ref().map_or(0, |labels| labels.priority)
    }
}

/// Where a tracked app is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AppState {
    /// It has been submitted, and has no attempt under way.
    New,
    /// Its attempt waits to start.
    Pending,
    /// Its attempt is running.
    Running,
    /// It has ended.
    Ended(FinalState),
}

/// How an app ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FinalState {
    /// It ran to its end.
    Completed,
    /// It failed.
    Failed,
    /// It was stopped from outside.
    Killed,
}
