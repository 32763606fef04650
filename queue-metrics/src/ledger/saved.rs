//! The ledger as a value that can be stored, and the way back.
//!
//! Handles are restored by making their calls again. What those write is then thrown away, and the saved figures are
//! put in its place, so nothing counts twice.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use metrics2::MutableRate;
use serde::{Deserialize, Serialize};

use super::cluster::SavedCluster;
use super::entries::{Run, SavedCalls};
use super::stored::SavedFigures;
use super::users::SavedUsers;
use super::{CLUSTER, CellKey, Ledger, QueueNode};
use crate::figures::Settings;
use crate::model::{DEFAULT_PARTITION, Error, Resource, SavedClock};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedLedger {
    clock: SavedClock,
    types: Resource,
    cluster: SavedCluster,
    reports_first_allocation_delay: bool,
    users: SavedUsers,
    /// Those that were made on demand in that order, and then the others with parents first.
    queues: Vec<SavedQueue>,
}

#[derive(Serialize, Deserialize)]
struct SavedQueue {
    path: Arc<str>,
    is_live: bool,
    settings: Arc<Settings>,
    first_allocation_delay: Option<SavedRate>,
    figures: SavedFigures,
    calls: SavedCalls,
}

/// The number of samples, and their sum.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedRate(u64, f64);

impl SavedRate {
    pub(super) fn of(rate: &MutableRate) -> Self {
        let samples = rate.all_samples();
        Self(samples.count(), samples.total())
    }

    pub(super) fn add_to(&self, rate: &MutableRate) {
        rate.add_many(self.0, self.1);
    }
}

impl Ledger {
    /// Nobody may write meanwhile. Readers go on.
    pub(crate) fn save(&self) -> SavedLedger {
        let (mut branches, mut queues) = (self.read().branch(CLUSTER).children, Vec::new());
        while let Some(branch) = branches.pop() {
            let (info, stored) = (branch.stored.info(), &branch.stored);
            let Some(queue) = self.find_even_if_removed(info.path()) else { continue };
            let (settings, calls) = (info.settings(), queue.changes().save_calls());
            self.release_queue(&queue);
            queues.push(SavedQueue {
                path: Arc::clone(info.path()),
                is_live: stored.is_live(),
                first_allocation_delay: settings.first_allocation_delay.as_deref().map(SavedRate::of),
                settings,
                figures: stored.save(),
                calls,
            });
            branches.extend(branch.children);
        }
        if let Some(definitions) = &*self.definitions.lock() {
            queues.sort_by_key(|queue| definitions.serial(&queue.path).unwrap_or(u64::MAX));
        }
        SavedLedger {
            users: self.tree_state.lock().users.save(),
            clock: self.clock.save(),
            types: self.types.get(),
            cluster: self.cluster.save(),
            reports_first_allocation_delay: self.reports_first_allocation_delay.load(Relaxed),
            queues,
        }
    }

    /// For a ledger that nothing has been written to. `restore_handles` runs once the queues are there.
    pub(crate) fn restore(
        &self,
        saved: SavedLedger,
        restore_handles: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.clock.restore(saved.clock);
        self.types.declare(&saved.types);
        self.tree_state.lock().users.restore(&saved.users);
        let mut queues = Vec::with_capacity(saved.queues.len());
        for queue in &saved.queues {
            queues.push(self.open_queue(&queue.path)?);
        }
        restore_handles()?;

        let mut reading = self.read();
        for queue in reading.stored.forget_figures() {
            self.tree_state.lock().forget_figures(queue);
        }
        drop(reading);
        for queue in saved.queues.iter().rev().filter(|queue| !queue.is_live) {
            // It stays if a queue file has given it a child since.
            _ = self.remove_queue(&queue.path);
        }
        for (queue, saved) in queues.iter().zip(saved.queues) {
            self.restore_queue(queue, saved);
        }
        queues.iter().for_each(|queue| self.release_queue(queue));
        drop(self.read());
        self.cluster.restore(saved.cluster);
        self.reports_first_allocation_delay.store(saved.reports_first_allocation_delay, Relaxed);
        // Again, since it may have followed the system's meanwhile.
        self.clock.restore(saved.clock);
        Ok(())
    }

    fn restore_queue(&self, queue: &QueueNode, saved: SavedQueue) {
        let SavedQueue { settings, first_allocation_delay, mut figures, mut calls, .. } = saved;
        queue.info().replace_settings(settings);
        if let Some(saved) = first_allocation_delay {
            queue
                .info()
                .change_settings(|it| saved.add_to(it.first_allocation_delay.insert(self.rates.add())));
        }
        let (mut stored, mut tree_state) = (self.stored.lock(), self.tree_state.lock());
        let (id, mut changes) = (queue.info().id(), tree_state.enter(queue));
        for (user, list) in &mut figures.users {
            *user = tree_state.users.admit(user);
            for own in list.iter() {
                let cell = tree_state.cell(
                    id,
                    &mut changes,
                    CellKey { partition: &own.partition, user: Some(user) },
                );
                changes.note_held(cell, own);
            }
        }
        for (app, user, since) in calls.running.drain(..) {
            let cell = tree_state.cell(
                id,
                &mut changes,
                CellKey { partition: DEFAULT_PARTITION, user: user.as_deref() },
            );
            changes.open_apps_mut().start(app, Run { since, cell });
        }
        changes.restore_calls(calls);
        figures.own.iter().for_each(|own| tree_state.add_to_totals(id, own));
        stored.restore(id, figures);
    }
}
