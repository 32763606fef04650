//! Handles that keep the books.

mod account;
mod holdings;

use std::fmt;
use std::sync::Arc;

use self::account::{Account, DEFAULT, Scope};
pub use self::holdings::{Allocation, Request, Reservation};
use crate::ledger::Attempt;
use crate::{App, Containers, Error, FinalState, QueueMetrics, Resource};

/// An app from its submission to its end, from [`QueueMetrics::track`].
///
/// Its [`Request`]s, [`Reservation`]s and [`Allocation`]s are owned values that give back what they hold exactly
/// once: when they are dropped, or when the app ends, whichever comes first. The app counts as active while it has
/// containers pending, and its user as active in the queue while they have such an app there.
///
/// An app that is dropped without [`finish`](Self::finish) counts as killed.
///
/// ```
/// use queue_metrics::{App, FinalState, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// let (adhoc, batch) = (tree.queue("root.adhoc")?, tree.queue("root.batch")?);
///
/// let mut app = adhoc.track(App::new("app_1", "alice"));
/// app.run_attempt();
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
    account: Arc<Account>,
    queue: QueueMetrics,
}

/// A tracked app's resource calls for one node label.
#[derive(Clone, Copy, Debug)]
pub struct AppPartition<'a> {
    app: &'a TrackedApp,
    label: &'a str,
}

/// The calls that an app and its partitions both have. `$scope` yields the account and the partition in it.
macro_rules! resource_calls {
    (|$this:ident| $scope:expr) => {
        #[inline]
        fn scope(&self) -> Scope {
            let $this = self;
            let (account, partition) = $scope;
            Scope { account: Arc::clone(account), partition }
        }

        /// Asks for `count` containers of `size` each. They are pending until allocated or given up.
        pub fn request(&self, count: u64, size: &Resource) -> Request {
            Request::open(self.scope(), count, size)
        }

        /// Allocates containers that no [`Request`] asked for, so pending resources stay as they are.
        pub fn allocate(&self, containers: &Containers) -> Allocation {
            Allocation::open(self.scope(), containers)
        }

        /// Reserves one container of `size`.
        pub fn reserve(&self, size: &Resource) -> Reservation {
            Reservation::open(self.scope(), size)
        }
    };
}

impl TrackedApp {
    pub(crate) fn submit(queue: &QueueMetrics, app: App) -> Self {
        Self { account: Arc::new(Account::open(queue, app)), queue: queue.clone() }
    }

    /// The app's id and user.
    pub fn app(&self) -> &App {
        &self.account.app
    }

    /// The queue that the app is in.
    pub fn queue(&self) -> &QueueMetrics {
        &self.queue
    }

    /// Counts a new attempt as pending. An attempt that is under way ends.
    pub fn submit_attempt(&mut self) {
        self.account.change_attempt(|_| Some(Attempt::Pending));
    }

    /// Counts the attempt as running from now, whether or not it was submitted first. If it runs already, it runs on.
    pub fn run_attempt(&mut self) {
        let running = Attempt::Running(self.queue.tree.ledger().now_millis());
        self.account.change_attempt(|current| {
            current.filter(|&attempt| attempt != Attempt::Pending).or(Some(running))
        });
    }

    /// Ends the attempt, if there is one. The app keeps what it holds, for the next attempt.
    pub fn finish_attempt(&mut self) {
        self.account.change_attempt(|_| None);
    }

    resource_calls!(|app| (&app.account, DEFAULT));

    /// The resource calls for the nodes with this label. `""` is the default partition.
    pub fn partition<'a>(&'a self, label: &'a str) -> AppPartition<'a> {
        AppPartition { app: self, label }
    }

    /// Moves the app to `target` with all that it holds, in one step.
    ///
    /// As in Hadoop, its containers count as released in the old queue and as allocated in the new.
    ///
    /// # Errors
    ///
    /// If `target` belongs to another tree.
    pub fn move_to(&mut self, target: &QueueMetrics) -> Result<(), Error> {
        if self.queue.can_move_to(target)? {
            self.account.move_to(target);
            self.queue = target.clone();
        }
        Ok(())
    }

    /// Ends the app and its attempt, and gives back all that it still holds. Its remaining handles do nothing more.
    pub fn finish(self, state: FinalState) {
        self.account.close(state);
    }
}

impl AppPartition<'_> {
    resource_calls!(|partition| (&partition.app.account, partition.app.account.partition(partition.label)));
}

impl Drop for TrackedApp {
    fn drop(&mut self) {
        self.account.close(FinalState::Killed);
    }
}

impl fmt::Debug for TrackedApp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TrackedApp").field("app", self.app()).field("queue", &self.queue).finish()
    }
}
