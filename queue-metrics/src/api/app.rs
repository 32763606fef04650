use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::containers::{Allocation, Request, Reservation};
use super::node::TrackedNode;
use super::queue::QueueMetrics;
use crate::model::{App, Containers, DEFAULT_PARTITION, Error, FinalState, Resource, Sign};
use crate::tables::{AppEnd, AppRecord, Site};

/// Of longer diagnostics, the end is kept, as in Hadoop.
const MAX_DIAGNOSTICS_BYTES: usize = 64 << 10;

/// An app from its submission to its end, from [`QueueMetrics::track`].
///
/// Its [`Request`]s, [`Reservation`]s and [`Allocation`]s are owned values that give back what they hold exactly
/// once: when they are dropped, or when the app ends, whichever comes first. The app counts as active while it has
/// containers pending, and its user as active in the queue while they have such an app there.
///
/// It is pending from its first request, and running from its first allocation. A scheduler that has attempts can say
/// so itself, with [`submit_attempt`](Self::submit_attempt) and its like. From the first such call, only they change
/// the app's state.
///
/// An app that is dropped without [`finish`](Self::finish) counts as killed, or as failed if its thread is panicking.
///
/// ```
/// use queue_metrics::{App, FinalState, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// let (adhoc, batch) = (tree.queue("root.adhoc")?, tree.queue("root.batch")?);
///
/// let mut app = adhoc.track(App::new("app_1", "alice"));
/// let mut request = app.request(4, &Resource::new(1024, 1));
/// let _container = request.allocate(1);
///
/// app.move_to(&batch)?;
/// assert_eq!((adhoc.pending_mb(), batch.pending_mb(), batch.allocated_mb()), (0, 3072, 1024));
///
/// app.finish(FinalState::Completed);
/// assert_eq!((batch.pending_mb(), batch.allocated_mb()), (0, 0));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[must_use = "the app counts as killed when this is dropped"]
pub struct TrackedApp {
    app: App,
    record: Arc<AppRecord>,
    queue: QueueMetrics,
}

/// A tracked app's resource calls for one node label or one node, or for what it had before a restart.
#[derive(Clone, Copy)]
pub struct AppPartition<'a> {
    app: &'a TrackedApp,
    site: Site<'a>,
    since: Option<SystemTime>,
}

impl TrackedApp {
    pub(crate) fn new(queue: &QueueMetrics, app: App, since: Option<SystemTime>) -> Self {
        let record = queue.tree.tables().open_app(&queue.queue_ref, app.clone(), since);
        Self { app, record, queue: queue.clone() }
    }

    /// The app's id and user.
    pub fn app(&self) -> &App {
        &self.app
    }

    /// The queue that the app is in.
    pub fn queue(&self) -> &QueueMetrics {
        &self.queue
    }

    /// Counts a new attempt as pending. An attempt that is under way ends.
    pub fn submit_attempt(&mut self) {
        self.record.enter(|write| write.submit_attempt());
    }

    /// Counts the attempt as running from now, whether or not it was submitted first. If it runs already, it runs on.
    pub fn run_attempt(&mut self) {
        self.record.enter(|write| write.run_attempt(None));
    }

    /// As [`run_attempt`](Self::run_attempt), for an attempt that began at `since`, before the scheduler restarted.
    /// The app does not count as having waited for it.
    pub fn recover_attempt(&mut self, since: SystemTime) {
        self.record.enter(|write| write.run_attempt(Some(since)));
    }

    /// Ends the attempt, if there is one. The app keeps what it holds, for the next attempt.
    pub fn finish_attempt(&mut self) {
        self.record.enter(|write| write.finish_attempt());
    }

    /// Asks for `count` containers of `size` each. They are pending until allocated or given up.
    pub fn request(&self, count: u64, size: &Resource) -> Request {
        self.partition(DEFAULT_PARTITION).request(count, size)
    }

    /// Allocates containers that no [`Request`] asked for, so pending resources stay as they are.
    pub fn allocate(&self, containers: &Containers) -> Allocation {
        self.partition(DEFAULT_PARTITION).allocate(containers)
    }

    /// Reserves one container of `size`.
    pub fn reserve(&self, size: &Resource) -> Reservation {
        self.partition(DEFAULT_PARTITION).reserve(size)
    }

    /// The resource calls for the nodes with this label. `""` is the default partition.
    #[inline]
    pub fn partition<'a>(&'a self, label: &'a str) -> AppPartition<'a> {
        self.at(Site::Partition(label), None)
    }

    /// The resource calls for one node, and so for its partition. A request is for the whole of that partition, and
    /// a node of another tree is ignored.
    pub fn on<'a>(&'a self, node: &'a TrackedNode) -> AppPartition<'a> {
        let is_ours = Arc::ptr_eq(&node.tables.ledger, &self.record.ledger);
        self.at(if is_ours { Site::Node(node.record()) } else { Site::Partition(DEFAULT_PARTITION) }, None)
    }

    /// See [`AppPartition::recovered`].
    pub fn recovered(&self, since: SystemTime) -> AppPartition<'_> {
        self.partition(DEFAULT_PARTITION).recovered(since)
    }

    #[inline]
    pub(crate) fn at<'a>(&'a self, site: Site<'a>, since: Option<SystemTime>) -> AppPartition<'a> {
        AppPartition { app: self, site, since }
    }

    /// Replaces how far the app has come, from 0 to 1.
    pub fn set_progress(&self, progress: f32) {
        let progress = if progress.is_nan() { 0.0 } else { progress.clamp(0.0, 1.0) };
        self.record.change_details(|details| details.progress = progress);
    }

    /// Replaces what the app says about itself, such as why it failed. The last 64 KiB are kept.
    pub fn set_diagnostics(&self, text: &str) {
        let earliest = text.len().saturating_sub(MAX_DIAGNOSTICS_BYTES);
        let kept = (earliest..text.len()).find_map(|start| text.get(start..)).map(Arc::from);
        self.record.change_details(|details| details.diagnostics = kept);
    }

    /// Replaces the address of the app's own status page.
    pub fn set_url(&self, url: &str) {
        self.record.change_details(|details| details.url = (!url.is_empty()).then(|| url.into()));
    }

    /// Replaces the app's priority. That is part of [`app`](Self::app), which then compares and hashes differently.
    pub fn set_priority(&mut self, priority: i32) {
        self.set_app(self.app.clone().with_priority(priority));
    }

    /// Replaces the app's name, type, tags and priority with those of `app`. Its id and user stay. An app can turn out to
    /// be unmanaged, and then stays so.
    pub fn set_app(&mut self, mut app: App) {
        let turns_unmanaged = app.unmanaged && !self.app.unmanaged;
        (app.id, app.user) = (Arc::clone(&self.app.id), Arc::clone(&self.app.user));
        app.unmanaged |= self.app.unmanaged;
        self.app = app.clone();
        self.record.enter(|write| {
            if turns_unmanaged && write.held.is_counted {
                write.changes.count_unmanaged(write.held.plain_cell());
            }
            write.shift_attempt(Sign::Minus);
            write.held.details.app = app;
            write.shift_attempt(Sign::Plus);
        });
    }

    /// Holds the app until `time`, as for a job that may not start earlier or that depends on another. Neither it nor
    /// its requests count as waiting before then.
    pub fn set_eligible(&self, time: SystemTime) {
        let eligible = self.record.ledger.clock.moment_of(time);
        self.record.enter(|write| write.set_eligible(time, eligible));
    }

    /// Moves the app to `target` with all that it holds, in one step.
    ///
    /// As in Hadoop, its containers count as released in the old queue and as allocated in the new. Its requests go
    /// on waiting from when they were made, and its past resource-seconds stay with the old queue.
    ///
    /// # Errors
    ///
    /// If `target` belongs to another tree.
    pub fn move_to(&mut self, target: &QueueMetrics) -> Result<(), Error> {
        if self.queue.can_move_to(target)? {
            self.record.move_to(&target.queue_ref);
            self.queue = target.clone();
        }
        Ok(())
    }

    /// Ends the app and its attempt, and gives back all that it still holds. Its remaining handles do nothing more.
    pub fn finish(self, state: FinalState) {
        self.close(AppEnd::Finished(state));
    }

    /// Lets go of an app that runs on, as a scheduler does before it steps down, and forgets it.
    ///
    /// All that it holds is given back, but it counts no outcome and no release. So nothing counts twice when it is
    /// [recovered](QueueMetrics::recover).
    pub fn detach(self) {
        self.close(AppEnd::Detached);
    }

    /// For an app whose end somebody else has counted. It stays in the table.
    pub(crate) fn finish_uncounted(self, state: FinalState) {
        self.close(AppEnd::Reported(state));
    }

    /// Counts a recovered app as submitted after all.
    pub(crate) fn count_submission(&self) {
        self.record.enter(|write| {
            write.held.is_counted = true;
            write.changes.submit_app(write.held.plain_cell(), write.held.details.app.key());
            write.changes.shift_new_apps(Sign::Minus);
        });
    }

    pub(crate) fn record(&self) -> &AppRecord {
        &self.record
    }

    fn close(&self, end: AppEnd) {
        self.queue.tree.tables().close_app(&self.record, end);
    }

    /// For an app whose every state is stated, so that its containers change none.
    pub(crate) fn with_stated_states(self) -> Self {
        self.record.enter(|write| write.held.follows_containers = false);
        self
    }

    /// Leaves the app and all that it holds as they are, whatever becomes of their handles.
    pub(crate) fn abandon(&self) {
        self.record.abandon();
    }
}

impl AppPartition<'_> {
    /// The same calls, for what the app has had since a time before the scheduler restarted.
    ///
    /// A recovered request has waited from `since`. Recovered containers count in the gauges, but not again as
    /// allocated or waited for, and their queue's counters of resource-seconds run from now. The
    /// [accounts](crate::QueueTree::usage) have the time from `since`, once. A time in the future is now.
    #[must_use]
    pub fn recovered(self, since: SystemTime) -> Self {
        Self { since: Some(since), ..self }
    }

    /// Asks for `count` containers of `size` each. They are pending until allocated or given up.
    pub fn request(&self, count: u64, size: &Resource) -> Request {
        Request::open(&self.app.record, self.site, count, size, self.age().unwrap_or_default())
    }

    /// Allocates containers that no [`Request`] asked for, so pending resources stay as they are.
    #[inline]
    pub fn allocate(&self, containers: &Containers) -> Allocation {
        Allocation::open(&self.app.record, self.site, containers, self.age())
    }

    /// Reserves one container of `size`.
    pub fn reserve(&self, size: &Resource) -> Reservation {
        self.reserve_many(1, size)
    }

    pub(crate) fn reserve_many(&self, count: u64, size: &Resource) -> Reservation {
        Reservation::open(&self.app.record, self.site, Containers::each(count, size.clone()))
    }

    #[inline]
    fn age(&self) -> Option<Duration> {
        self.since.map(|since| self.app.record.ledger.clock.past(Some(since)).1)
    }
}

impl Drop for TrackedApp {
    fn drop(&mut self) {
        let state = if std::thread::panicking() { FinalState::Failed } else { FinalState::Killed };
        self.close(AppEnd::Finished(state));
    }
}

impl fmt::Debug for TrackedApp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TrackedApp").field("app", self.app()).field("queue", &self.queue).finish()
    }
}

impl fmt::Debug for AppPartition<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match self.site {
            Site::Partition(label) => ("label", label),
            Site::Node(node) => ("node", &*node.id),
        };
        formatter
            .debug_struct("AppPartition")
            .field("app", self.app)
            .field(kind, &name)
            .finish_non_exhaustive()
    }
}
