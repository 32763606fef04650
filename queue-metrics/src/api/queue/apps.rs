use std::time::Duration;

use super::{QueueMetrics, total_getters};
use crate::ledger::{Attempt, CellId, CellKey};
use crate::model::{App, AppKey, Error, FinalState, Sign};

/// A step in an app's life, in the plain calls.
#[derive(Clone, Copy)]
pub(crate) enum AppStep {
    Submit,
    Reject,
    SubmitAttempt,
    RunAttempt,
    FinishAttempt,
    Finish(FinalState),
}

/// The getters that a queue and a user both have.
macro_rules! app_getters {
    () => {
        total_getters! {
            /// Apps submitted so far.
            apps_submitted -> u64 = |figures| figures.activity().apps.submitted;
            /// Apps whose attempt waits to start.
            apps_pending -> i64 = |figures| figures.activity().apps.pending;
            /// Apps whose attempt is running.
            apps_running -> i64 = |figures| figures.activity().apps.running;
            /// Apps completed so far.
            apps_completed -> u64 = |figures| figures.activity().apps.completed;
            /// Apps failed so far.
            apps_failed -> u64 = |figures| figures.activity().apps.failed;
            /// Apps killed so far.
            apps_killed -> u64 = |figures| figures.activity().apps.killed;
            /// Unmanaged apps submitted so far.
            unmanaged_apps_submitted -> u64 = |figures| figures.activity().unmanaged_apps.submitted;
            /// Unmanaged apps whose attempt waits to start.
            unmanaged_apps_pending -> i64 = |figures| figures.activity().unmanaged_apps.pending;
            /// Unmanaged apps whose attempt is running.
            unmanaged_apps_running -> i64 = |figures| figures.activity().unmanaged_apps.running;
            /// Unmanaged apps completed so far.
            unmanaged_apps_completed -> u64 = |figures| figures.activity().unmanaged_apps.completed;
            /// Unmanaged apps failed so far.
            unmanaged_apps_failed -> u64 = |figures| figures.activity().unmanaged_apps.failed;
            /// Unmanaged apps killed so far.
            unmanaged_apps_killed -> u64 = |figures| figures.activity().unmanaged_apps.killed;
            /// Apps that are asking for resources.
            active_apps -> i64 = |figures| figures.activity().active_applications;
        }
    };
}

pub(super) use app_getters;

/// Apps and their attempts.
impl QueueMetrics {
    /// Counts an app as submitted.
    pub fn submit_app(&self, app: &App) {
        self.count_app(app.key(), AppStep::Submit);
    }

    /// Counts an app as rejected, in place of [`submit_app`](Self::submit_app). Only YuniKorn's series show this, and
    /// they have no users.
    pub fn reject_app(&self, app: &App) {
        self.count_app(app.key(), AppStep::Reject);
    }

    /// Counts a new attempt of the app as pending.
    pub fn submit_app_attempt(&self, app: &App) {
        self.count_app(app.key(), AppStep::SubmitAttempt);
    }

    /// Counts the app's pending attempt as running, from now.
    pub fn run_app_attempt(&self, app: &App) {
        self.count_app(app.key(), AppStep::RunAttempt);
    }

    /// Ends the app's attempt: the running one if an app with its id runs in this queue, else a pending one.
    pub fn finish_app_attempt(&self, app: &App) {
        self.count_app(app.key(), AppStep::FinishAttempt);
    }

    /// Counts the app as completed, failed or killed. Its attempt must be finished apart from this.
    pub fn finish_app(&self, app: &App, state: FinalState) {
        self.count_app(app.key(), AppStep::Finish(state));
    }

    /// Moves the app's attempt, with its start time, to `target`. As in Hadoop, its resources stay, and it
    /// must have an attempt: one that is not running here is taken to be pending.
    ///
    /// # Errors
    ///
    /// If `target` belongs to another tree.
    pub fn move_app(&self, app: &App, target: &QueueMetrics) -> Result<(), Error> {
        self.move_attempt(app.key(), target)
    }

    pub(crate) fn count_app(&self, app: AppKey<'_>, step: AppStep) {
        let key = [CellKey::user(app.user)];
        match step {
            AppStep::Submit => self.write(key, |changes, [cell]| changes.submit_app(cell, app)),
            AppStep::Reject => self.write([], |changes, []| {
                changes.apply(CellId::QUEUE, |figures| figures.activity_mut().rejected += 1)
            }),
            AppStep::SubmitAttempt => self.write(key, |changes, [cell]| {
                changes.shift_new_apps(Sign::Minus);
                changes.add_attempt(cell, app, Attempt::Pending);
                changes.count_accepted(cell);
            }),
            AppStep::RunAttempt => {
                let clock = &self.tree.ledger().clock;
                let running = Attempt::Running(clock.running_time(clock.date()));
                self.write(key, |changes, [cell]| {
                    changes.shift_attempt(cell, app, Attempt::Pending, Sign::Minus);
                    changes.add_attempt(cell, app, running);
                });
            }
            AppStep::FinishAttempt => self.write(key, |changes, [cell]| changes.finish_attempt(cell, app)),
            AppStep::Finish(state) => self.write(key, |changes, [cell]| changes.finish_app(cell, app, state)),
        }
    }

    pub(crate) fn move_attempt(&self, app: AppKey<'_>, target: &Self) -> Result<(), Error> {
        if self.can_move_to(target)? {
            self.tree.ledger().write_both(&self.queue_ref, &target.queue_ref, |queues| {
                let key = CellKey::user(app.user);
                let (old, new) = (queues.old_cell(key), queues.new_cell(key));
                queues.to.add_attempt(new, app, queues.from.take_attempt(old, app));
            });
        }
        Ok(())
    }

    /// Counts one more of the user's apps as asking for resources.
    pub fn activate_app(&self, user: &str) {
        self.write([CellKey::user(user)], |changes, [cell]| changes.shift_active_apps(cell, Sign::Plus));
    }

    /// Undoes [`activate_app`](Self::activate_app).
    pub fn deactivate_app(&self, user: &str) {
        self.write([CellKey::user(user)], |changes, [cell]| changes.shift_active_apps(cell, Sign::Minus));
    }

    /// Counts one more user as active, in this queue alone.
    pub fn incr_active_users(&self) {
        self.write([], |changes, []| changes.shift_active_users(Sign::Plus));
    }

    /// Undoes [`incr_active_users`](Self::incr_active_users).
    pub fn decr_active_users(&self) {
        self.write([], |changes, []| changes.shift_active_users(Sign::Minus));
    }

    /// Adds a sample, in this queue alone, of how long an attempt waited for its first container.
    ///
    /// Tracked apps add such samples themselves until this is first called for any queue of the tree.
    pub fn add_app_attempt_first_container_allocation_delay(&self, delay: Duration) {
        self.tree.ledger().report_first_allocation_delay(&self.queue_ref, delay);
    }

    pub(crate) fn is_running(&self, app: &str) -> bool {
        self.tree.ledger().peek(&self.queue_ref, |changes| changes.is_running(app))
    }

    app_getters!();

    total_getters! {
        /// Apps rejected so far.
        apps_rejected -> u64 = |figures| figures.activity().rejected;
        /// Active users of this queue alone.
        active_users -> i64 = |figures| figures.local().active_users;
    }
}
