//! Makes the plain call that an event stands for. Whatever can refuse it is checked before anything changes.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::clock::EventTime;
use super::error::{EventError, excerpt};
use super::event::{AppCall, ClusterResourceKind, ContainersCall, LatencyKind, Op, RatioKind, ResourceKind};
use super::sums::Sum64;
use crate::api::{AppStep, CSQueueMetrics, FSQueueMetrics, Partition, QueueMetrics, QueueTree};
use crate::definitions::QueueDefinitions;
use crate::figures::{Account, Accounts};
use crate::model::{Containers, Error, InUse, Moment, Resource, Scheduler, Sign};

/// What must be remembered to turn events into plain calls.
#[derive(Debug)]
pub(super) struct PlainCalls {
    tree: QueueTree,
    /// The queues that have been named. Making a handle and dropping it costs more than the call that it is for.
    queues: HashMap<Box<str>, QueueMetrics>,
    /// The tree's, when every handle was last known to be that of a live queue.
    removals: u64,
    pub(super) sums: CallSums,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct CallSums {
    /// By queue, then user. An event sets these, where the API adds to them.
    am_used: HashMap<String, HashMap<String, Resource>>,
    pending: Sum64,
    reserved: Sum64,
}

impl PlainCalls {
    pub(super) fn new(tree: QueueTree) -> Self {
        Self { tree, queues: HashMap::default(), removals: 0, sums: CallSums::default() }
    }

    /// `held` is what is allocated in the whole cluster.
    pub(super) fn apply(
        &mut self,
        op: &Op<'_>,
        time: &mut EventTime<'_>,
        held: &mut Sum64,
    ) -> Result<(), EventError> {
        let part = op.containers_call().map(|call| (call.containers.multiplier, &call.containers.size));
        let (part, [to_held, to_pending, to_reserved]) = match op {
            Op::AllocateResources(call) => (part, [1, -i64::from(call.containers.lowers_pending), 0]),
            Op::ReleaseResources(_) => (part, [-1, 0, 0]),
            Op::IncrPendingResources(_) => (part, [0, 1, 0]),
            Op::DecrPendingResources(_) => (part, [0, -1, 0]),
            Op::ReserveResource { resource, .. } => (Some((1, resource)), [0, 0, 1]),
            Op::UnreserveResource { resource, .. } => (Some((1, resource)), [0, 0, -1]),
            _ => (None, [0; 3]),
        };
        for (sum, step) in
            [(&*held, to_held), (&self.sums.pending, to_pending), (&self.sums.reserved, to_reserved)]
        {
            part.filter(|_| step > 0).map_or(Ok(()), |part| sum.check(None, part))?;
        }
        self.call(op, time)?;
        if let Some((count, size)) = part {
            let sums = [
                (held, to_held),
                (&mut self.sums.pending, to_pending),
                (&mut self.sums.reserved, to_reserved),
            ];
            sums.into_iter()
                .filter(|&(_, step)| step != 0)
                .for_each(|(sum, step)| sum.add((count * step, size)));
        }
        charge(op, time.stamp.at.moment(), &mut time.history.accounts);
        Ok(())
    }

    fn call(&mut self, op: &Op<'_>, time: &mut EventTime<'_>) -> Result<(), EventError> {
        match op {
            Op::AddQueue { queue } => _ = self.open(queue, time)?,
            Op::RemoveQueue { queue } => self.remove_queue(queue, time)?,
            Op::SubmitApp(app) => self.count_app(app, AppStep::Submit, time)?,
            Op::RejectApp(app) => self.count_app(app, AppStep::Reject, time)?,
            Op::SubmitAppAttempt(app) => self.count_app(app, AppStep::SubmitAttempt, time)?,
            Op::RunAppAttempt(app) => self.count_app(app, AppStep::RunAttempt, time)?,
            Op::FinishApp { app, state } => self.count_app(app, AppStep::Finish(*state), time)?,
            Op::FinishAppAttempt { app, pending } => {
                self.check_pending(app, *pending)?;
                self.count_app(app, AppStep::FinishAttempt, time)?;
            }
            Op::MoveApp { app, pending, to } => {
                self.check_pending(app, *pending)?;
                self.tree.queue(&app.queue)?.move_attempt(app.key(), self.open(to, time)?)?;
            }
            Op::ActivateApp { queue, user } => self.open(queue, time)?.activate_app(user),
            Op::DeactivateApp { queue, user } => self.open(queue, time)?.deactivate_app(user),
            Op::IncrActiveUsers { queue } => self.open(queue, time)?.incr_active_users(),
            Op::DecrActiveUsers { queue } => self.open(queue, time)?.decr_active_users(),
            Op::IncrPendingResources(call) => self.shift(call, Partition::incr_pending_resources, time)?,
            Op::DecrPendingResources(call) => self.shift(call, Partition::decr_pending_resources, time)?,
            Op::AllocateResources(call) => self.shift(call, Partition::allocate_resources, time)?,
            Op::ReleaseResources(call) => self.shift(call, Partition::release_resources, time)?,
            Op::ReserveResource { queue, partition, user, resource } => {
                self.open(queue, time)?.partition(partition).reserve_resource(user, resource);
            }
            Op::UnreserveResource { queue, partition, user, resource } => {
                self.open(queue, time)?.partition(partition).unreserve_resource(user, resource);
            }
            Op::SetAvailableResources { queue, partition, user, resource } => {
                let partition = self.open(queue, time)?.partition(partition);
                match user {
                    Some(user) => partition.set_available_resources_to_user(user, resource),
                    None => partition.set_available_resources(resource),
                }
            }
            Op::PreemptContainer { queue, resource, ran_for } => {
                self.open(queue, time)?.preempt_container(resource, *ran_for);
            }
            Op::AddFirstAllocationDelay { queue, delay } => {
                self.open(queue, time)?.add_app_attempt_first_container_allocation_delay(*delay);
            }
            Op::SetResource { queue, kind, partition, user, resource } => {
                self.set_resource(queue, *kind, partition, user.as_deref(), resource, time)?;
            }
            Op::SetLimit { queue, partition, resource } => {
                self.open(queue, time)?.partition(partition).set_limit(resource);
            }
            Op::SetRatio { queue, kind, value } => {
                let set = match kind {
                    RatioKind::UsedCapacity => CSQueueMetrics::set_used_capacity,
                    RatioKind::AbsoluteUsedCapacity => CSQueueMetrics::set_absolute_used_capacity,
                    RatioKind::GuaranteedCapacity => CSQueueMetrics::set_guaranteed_capacity,
                    RatioKind::GuaranteedAbsoluteCapacity => CSQueueMetrics::set_guaranteed_absolute_capacity,
                    RatioKind::MaxCapacity => CSQueueMetrics::set_max_capacity,
                    RatioKind::MaxAbsoluteCapacity => CSQueueMetrics::set_max_absolute_capacity,
                };
                set(&self.capacity(queue, time)?, *value);
            }
            Op::SetMaxApps { queue, value } => self.open(queue, time)?.set_max_apps(*value),
            Op::SetSchedulingPolicy { queue, policy } => {
                self.fair(queue, time)?.set_scheduling_policy(policy)
            }
            _ => self.call_cluster(op),
        }
        Ok(())
    }

    /// Does nothing for an op that is no call on the cluster.
    fn call_cluster(&self, op: &Op<'_>) {
        let cluster = self.tree.cluster();
        match *op {
            Op::MoveNode { from: Some(from), to: Some(to) } => cluster.move_node(from, to),
            Op::MoveNode { from: Some(from), to: None } => cluster.remove_node(from),
            Op::MoveNode { from: None, to: Some(to) } => cluster.add_node(to),
            Op::SetClusterResource { kind, ref resource } => match kind {
                ClusterResourceKind::Capability => cluster.set_capability(resource),
                ClusterResourceKind::Utilized => cluster.set_utilized(resource),
            },
            Op::AddLatency { kind, time } => match kind {
                LatencyKind::AmLaunch => cluster.add_am_launch_delay(time),
                LatencyKind::AmRegister => cluster.add_am_register_delay(time),
                LatencyKind::AmContainerAllocation => cluster.add_am_container_allocation_delay(time),
                LatencyKind::Scheduler(of) => cluster.add_latency(of, time),
            },
            _ => {}
        }
    }

    /// As [`QueueTree::queue`], which is an event's last check.
    fn open(&mut self, path: &str, time: &mut EventTime<'_>) -> Result<&QueueMetrics, Error> {
        // Whoever has the tree may remove a queue. Its handle would not bring it back, and would keep it from being freed.
        let removals = self.tree.ledger().removals();
        if removals != std::mem::replace(&mut self.removals, removals) {
            self.queues = HashMap::default();
        }
        if !self.queues.contains_key(path) {
            self.queues.insert(path.into(), self.tree.queue(path)?);
        }
        time.begin();
        Ok(&self.queues[path])
    }

    fn count_app(&mut self, app: &AppCall<'_>, step: AppStep, time: &mut EventTime<'_>) -> Result<(), Error> {
        self.open(&app.queue, time).map(|queue| queue.count_app(app.key(), step))
    }

    fn shift<'s>(
        &'s mut self,
        ContainersCall { queue, partition, user, containers }: &'s ContainersCall<'_>,
        call: impl FnOnce(&Partition<'s>, &str, &Containers),
        time: &mut EventTime<'_>,
    ) -> Result<(), Error> {
        self.open(queue, time).map(|queue| call(&queue.partition(partition), user, containers))
    }

    /// The ledger knows better than the field `pending` whether an attempt runs.
    fn check_pending(&self, app: &AppCall<'_>, pending: Option<bool>) -> Result<(), EventError> {
        let is_running = || self.tree.get(&app.queue).is_some_and(|queue| queue.is_running(&app.id));
        match pending {
            Some(pending) if pending == is_running() => {
                let (app, state) = (excerpt(&app.id), if pending { "running" } else { "not running" });
                Err(EventError::refused(format!(
                    "`pending` is {pending}, but the app `{app}` is {state} in that queue"
                )))
            }
            _ => Ok(()),
        }
    }

    fn remove_queue(&mut self, path: &str, time: &mut EventTime<'_>) -> Result<(), Error> {
        match self.tree.remove_queue(path) {
            Ok(()) => _ = self.sums.am_used.remove(path),
            // A log need not know of the queue file, and so cannot be asked to remove the children that it made.
            Err(Error::QueueInUse { reason: InUse::Children, .. }) if self.is_defined_parent(path) => {
                let queue = self.open(path, time)?;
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

    fn set_resource(
        &mut self,
        path: &str,
        kind: ResourceKind,
        partition: &str,
        user: Option<&str>,
        resource: &Resource,
        time: &mut EventTime<'_>,
    ) -> Result<(), EventError> {
        use ResourceKind::*;
        match (kind, user) {
            (Guaranteed, _) => self.open(path, time)?.partition(partition).set_guaranteed_resources(resource),
            (Max, _) => self.open(path, time)?.partition(partition).set_max_resources(resource),
            (Preempting, _) => self.open(path, time)?.set_preempting_resources(resource),
            (FairShare, _) => self.fair(path, time)?.set_fair_share(resource),
            (SteadyFairShare, _) => self.fair(path, time)?.set_steady_fair_share(resource),
            (MinShare, _) => self.fair(path, time)?.set_min_share(resource),
            (MaxShare, _) => self.fair(path, time)?.set_max_share(resource),
            (MaxAmShare, _) => self.fair(path, time)?.set_max_am_share(resource),
            (AmResourceUsage, _) => self.fair(path, time)?.set_am_resource_usage(resource),
            (AmLimit, None) => self.capacity(path, time)?.set_am_resource_limit(resource),
            (AmLimit, Some(user)) => {
                self.capacity(path, time)?.set_am_resource_limit_for_user(user, resource)
            }
            (AmUsed, None) => self.capacity(path, time)?.set_used_am_resource(resource),
            (AmUsed, Some(user)) => {
                let queue = self.capacity(path, time)?;
                let users = self.sums.am_used.entry(path.to_owned()).or_default();
                queue.incr_am_used(user, &(resource - users.remove(user).unwrap_or_default()));
                if !resource.is_zero() {
                    users.insert(user.to_owned(), resource.clone());
                }
            }
        }
        Ok(())
    }

    fn fair(&mut self, path: &str, time: &mut EventTime<'_>) -> Result<FSQueueMetrics, EventError> {
        self.queue_of(Scheduler::Fair, path, QueueMetrics::fair, time)
    }

    fn capacity(&mut self, path: &str, time: &mut EventTime<'_>) -> Result<CSQueueMetrics, EventError> {
        self.queue_of(Scheduler::Capacity, path, QueueMetrics::capacity, time)
    }

    /// The queue as `scheduler` has it.
    fn queue_of<Q>(
        &mut self,
        scheduler: Scheduler,
        path: &str,
        view: fn(&QueueMetrics) -> Option<Q>,
        time: &mut EventTime<'_>,
    ) -> Result<Q, EventError> {
        let queue = if self.tree.scheduler() == scheduler { view(self.open(path, time)?) } else { None };
        queue.ok_or_else(|| {
            EventError::refused(format!(
                "this figure belongs to the {}Scheduler; select that with yarn.resourcemanager.scheduler.class in the XML configuration",
                scheduler.name()
            ))
        })
    }
}

/// Enters a call in the accounts. A user who has only asked for something has a row too.
fn charge(op: &Op<'_>, date: Moment, accounts: &mut Accounts) {
    if let Op::SubmitApp(AppCall { queue, user, .. }) = op
        && let Some(charges) = accounts.open(Account { queue, user, partition: "", app: "" }).at(date)
    {
        charges.apps += 1;
    } else if let Some(ContainersCall { queue, partition, user, containers }) = op.containers_call() {
        let mut entries = accounts.open(Account { queue, user, partition, app: "" });
        match op {
            Op::AllocateResources(_) => entries.shift(date, &containers.size, containers.times(Sign::Plus)),
            Op::ReleaseResources(_) => entries.shift(date, &containers.size, containers.times(Sign::Minus)),
            _ => {}
        }
    }
}
