use std::sync::Arc;

/// An application: its id and its user. A cheap clone.
///
/// ```
/// let app = queue_metrics::App::new("application_1700000000_0001", "alice").unmanaged();
/// assert!(app.is_unmanaged());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct App {
    pub(crate) id: Arc<str>,
    pub(crate) user: Arc<str>,
    unmanaged: bool,
}

impl App {
    /// An app whose master the scheduler launches.
    pub fn new(id: impl Into<Arc<str>>, user: impl Into<Arc<str>>) -> Self {
        Self { id: id.into(), user: user.into(), unmanaged: false }
    }

    /// Marks an app whose master runs outside the cluster. It counts in the `UnmanagedApps*` metrics too.
    #[must_use]
    pub fn unmanaged(self) -> Self {
        Self { unmanaged: true, ..self }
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
}

/// How an app ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FinalState {
    /// It ran to its end.
    Completed,
    /// It failed.
    Failed,
    /// It was stopped from outside.
    Killed,
}
