//! Makes the calls that an [`Event`] stands for. Whatever can refuse it is checked before anything changes.

use std::collections::{HashMap, HashSet};

use super::clock::LineTime;
use super::error::{Fault, excerpt};
use super::event::{Attempt, CapacityCall, Event, FairCall, QueueCall, ResourceCall};
use super::queues::Queues;
use super::state::LiveHandles;
use crate::api::{AppStep, CSQueueMetrics, Partition, QueueMetrics, QueueTree};
use crate::definitions::QueueDefinitions;
use crate::model::{Error, InUse, Resource, Scheduler};

const MAX_PARTITIONS: usize = 1000;

/// A tree, with what must be remembered to turn a log's events into its calls.
#[derive(Debug)]
pub(super) struct Applier {
    pub(super) tree: QueueTree,
    pub(super) handles: LiveHandles,
    queues: Queues,
    partitions: HashSet<String>,
    /// By queue, then user. A log sets these, where the API adds to them.
    am_used: HashMap<String, HashMap<String, Resource>>,
}

impl Applier {
    pub(super) fn new(tree: QueueTree) -> Self {
        Self {
            handles: LiveHandles::new(tree.clone()),
            queues: Queues::new(tree.clone()),
            tree,
            partitions: HashSet::new(),
            am_used: HashMap::new(),
        }
    }

    pub(super) fn apply(&mut self, event: &Event<'_>, time: &mut LineTime<'_>) -> Result<(), Fault> {
        let new_label = event.partition().filter(|&label| !self.partitions.contains(label));
        if new_label.is_some() && self.partitions.len() == MAX_PARTITIONS {
            return Err(Fault::refused(format!("a log may name at most {MAX_PARTITIONS} partitions")));
        }
        self.call(event, time)?;
        // For a call that does not depend on the time.
        time.begin();
        if let Some(label) = new_label {
            self.partitions.insert(label.to_owned());
        }
        Ok(())
    }

    fn call(&mut self, event: &Event<'_>, time: &mut LineTime<'_>) -> Result<(), Fault> {
        match event {
            Event::Queue(queue, call) => call_queue(time.begin_after(self.queues.open(queue))?, call),
            Event::Fair(queue, call) => {
                let queue = self.queue_of(Scheduler::Fair, queue, QueueMetrics::fair)?;
                match call {
                    FairCall::Set(set, amount) => set(&queue, amount),
                    FairCall::SetPolicy(policy) => queue.set_scheduling_policy(policy),
                }
            }
            Event::Capacity(queue, call) => {
                let queue = self.queue_of(Scheduler::Capacity, queue, QueueMetrics::capacity);
                self.call_capacity(&time.begin_after(queue)?, call);
            }
            Event::Resources { queue, partition, call } => {
                call_partition(time.begin_after(self.queues.open(queue))?.partition(partition), call);
            }
            Event::FinishAttempt(attempt) => time
                .begin_after(self.queue_with(attempt))?
                .count_app(attempt.app.key(), AppStep::FinishAttempt),
            Event::MoveApp { attempt, to } => {
                let from = self.queue_with(attempt)?.clone();
                from.move_attempt(attempt.app.key(), time.begin_after(self.queues.open(to))?)?;
            }
            Event::RemoveQueue(queue) => self.remove_queue(queue)?,
            Event::AddNode(state) => self.tree.cluster().add_node(*state),
            Event::MoveNode { from, to } => self.tree.cluster().move_node(*from, *to),
            Event::RemoveNode(state) => self.tree.cluster().remove_node(*state),
            Event::SetCluster(set, amount) => set(self.tree.cluster(), amount),
            Event::AddDelay(add, delay) => add(self.tree.cluster(), *delay),
            Event::AddLatency(of, time) => self.tree.cluster().add_latency(*of, *time),
            Event::State(statement) => self.handles.apply(statement, time)?,
            // It changes no figure. The replay publishes, since only that has the system.
            Event::Snapshot { .. } => {}
        }
        Ok(())
    }

    fn remove_queue(&mut self, path: &str) -> Result<(), Error> {
        match self.tree.remove_queue(path) {
            Ok(()) => _ = self.am_used.remove(path),
            // A log need not know of the queue file, and so cannot be asked to remove the children that it made.
            Err(Error::QueueInUse { reason: InUse::Children, .. }) if self.is_defined_parent(path) => {
                let queue = self.queues.open(path)?;
                if !queue.preempting_resources().is_zero() {
                    queue.set_preempting_resources(&Resource::default());
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn is_defined_parent(&self, path: &str) -> bool {
        let outline = self.tree.ledger().options.definitions.as_ref().map(QueueDefinitions::outline);
        outline.is_some_and(|outline| {
            outline.position(path).is_some_and(|queue| !outline.children(queue).is_empty())
        })
    }

    /// The queue as `scheduler` has it.
    fn queue_of<Q>(
        &self,
        scheduler: Scheduler,
        path: &str,
        view: fn(&QueueMetrics) -> Option<Q>,
    ) -> Result<Q, Fault> {
        let queue = if self.tree.scheduler() == scheduler { view(&self.tree.queue(path)?) } else { None };
        queue.ok_or_else(|| {
            Fault::refused(format!(
                "this figure belongs to the {}Scheduler; select that with yarn.resourcemanager.scheduler.class in the XML configuration",
                scheduler.name()
            ))
        })
    }

    /// The attempt's queue, unless the ledger knows better than its `pending` field.
    fn queue_with(&mut self, attempt: &Attempt<'_>) -> Result<&QueueMetrics, Fault> {
        let Attempt { queue, app, pending } = attempt;
        if let Some(pending) = *pending
            && pending == self.tree.get(queue).is_some_and(|queue| queue.is_running(&app.id))
        {
            let state = if pending { "running" } else { "not running" };
            let app = excerpt(&app.id);
            return Err(Fault::refused(format!(
                "`pending` is {pending}, but the app `{app}` is {state} in that queue"
            )));
        }
        Ok(self.queues.open(queue)?)
    }

    fn call_capacity(&mut self, queue: &CSQueueMetrics, call: &CapacityCall<'_>) {
        match call {
            CapacityCall::AmLimit { user: None, limit } => queue.set_am_resource_limit(limit),
            CapacityCall::AmLimit { user: Some(user), limit } => {
                queue.set_am_resource_limit_for_user(user, limit)
            }
            CapacityCall::AmUsed { user: None, used } => queue.set_used_am_resource(used),
            CapacityCall::AmUsed { user: Some(user), used } => {
                let users = self.am_used.entry(queue.path().to_owned()).or_default();
                let mut change = used.clone();
                change -= &users.remove(&**user).unwrap_or_default();
                queue.incr_am_used(user, &change);
                if !used.is_zero() {
                    users.insert(user.to_string(), used.clone());
                }
            }
            CapacityCall::Ratio(set, ratio) => set(queue, *ratio),
        }
    }
}

fn call_queue(queue: &QueueMetrics, call: &QueueCall<'_>) {
    match call {
        QueueCall::Add => {}
        QueueCall::App(app, step) => queue.count_app(app.key(), *step),
        QueueCall::ActivateApp { user } => queue.activate_app(user),
        QueueCall::DeactivateApp { user } => queue.deactivate_app(user),
        QueueCall::IncrActiveUsers => queue.incr_active_users(),
        QueueCall::DecrActiveUsers => queue.decr_active_users(),
        QueueCall::Preempt { size, ran_for } => queue.preempt_container(size, *ran_for),
        QueueCall::AddFirstAllocationDelay(delay) => {
            queue.add_app_attempt_first_container_allocation_delay(*delay)
        }
        QueueCall::Set(set, amount) => set(queue, amount),
        QueueCall::SetMaxApps(max_apps) => queue.set_max_apps(*max_apps),
    }
}

fn call_partition(partition: Partition<'_>, call: &ResourceCall<'_>) {
    match call {
        ResourceCall::IncrPending(user, containers) => partition.incr_pending_resources(user, containers),
        ResourceCall::DecrPending(user, containers) => partition.decr_pending_resources(user, containers),
        ResourceCall::Allocate(user, containers) => partition.allocate_resources(user, containers),
        ResourceCall::Release(user, containers) => partition.release_resources(user, containers),
        ResourceCall::Reserve(user, size) => partition.reserve_resource(user, size),
        ResourceCall::Unreserve(user, size) => partition.unreserve_resource(user, size),
        ResourceCall::SetAvailable(Some(user), available) => {
            partition.set_available_resources_to_user(user, available)
        }
        ResourceCall::SetAvailable(None, available) => partition.set_available_resources(available),
        ResourceCall::SetLimit(set, amount) => set(partition, amount),
    }
}
