//! The ops that set one of a scheduler's figures.

use super::fields::{self, Fields, name, one_of};
use super::ops::{Call, fallible, on_queue};
use super::{Cause, Replay};
use crate::{CSQueueMetrics, FSQueueMetrics, QueueMetrics, Resource, Scheduler};

#[derive(Clone, Copy)]
enum ResourceKind {
    Any(fn(&QueueMetrics, &Resource)),
    Fair(fn(&FSQueueMetrics, &Resource)),
    AmLimit,
    AmUsed,
}

const RESOURCES: [(&str, ResourceKind); 11] = [
    ("guaranteed", ResourceKind::Any(QueueMetrics::set_guaranteed_resources)),
    ("max", ResourceKind::Any(QueueMetrics::set_max_resources)),
    ("preempting", ResourceKind::Any(QueueMetrics::set_preempting_resources)),
    ("fair_share", ResourceKind::Fair(FSQueueMetrics::set_fair_share)),
    ("steady_fair_share", ResourceKind::Fair(FSQueueMetrics::set_steady_fair_share)),
    ("min_share", ResourceKind::Fair(FSQueueMetrics::set_min_share)),
    ("max_share", ResourceKind::Fair(FSQueueMetrics::set_max_share)),
    ("max_am_share", ResourceKind::Fair(FSQueueMetrics::set_max_am_share)),
    ("am_resource_usage", ResourceKind::Fair(FSQueueMetrics::set_am_resource_usage)),
    ("am_limit", ResourceKind::AmLimit),
    ("am_used", ResourceKind::AmUsed),
];

type RatioSetter = fn(&CSQueueMetrics, f32);

const RATIOS: [(&str, RatioSetter); 6] = [
    ("used_capacity", CSQueueMetrics::set_used_capacity),
    ("absolute_used_capacity", CSQueueMetrics::set_absolute_used_capacity),
    ("guaranteed_capacity", CSQueueMetrics::set_guaranteed_capacity),
    ("guaranteed_absolute_capacity", CSQueueMetrics::set_guaranteed_absolute_capacity),
    ("max_capacity", CSQueueMetrics::set_max_capacity),
    ("max_absolute_capacity", CSQueueMetrics::set_max_absolute_capacity),
];

impl Replay {
    pub(super) fn set_resource(&self, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        let (kind, amount) = (fields.required("kind", one_of(&RESOURCES))?, self.resource(fields)?);
        match (kind, fields.optional("user", name)?) {
            (ResourceKind::Any(set), None) => on_queue(fields, move |queue| set(queue, &amount)),
            (ResourceKind::Fair(set), None) => self.on_fair(fields, move |queue| set(queue, &amount)),
            (ResourceKind::AmLimit, None) => {
                self.on_capacity(fields, move |queue| queue.set_am_resource_limit(&amount))
            }
            (ResourceKind::AmLimit, Some(user)) => {
                self.on_capacity(fields, move |queue| queue.set_am_resource_limit_for_user(&user, &amount))
            }
            (ResourceKind::AmUsed, None) => {
                self.on_capacity(fields, move |queue| queue.set_used_am_resource(&amount))
            }
            (ResourceKind::AmUsed, Some(user)) => self.set_am_used_of_user(fields, user, amount),
            (_, Some(_)) => Err("only the kinds am_limit and am_used take a `user`".to_owned()),
        }
    }

    pub(super) fn set_ratio(&self, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        let (set, ratio) =
            (fields.required("kind", one_of(&RATIOS))?, fields.required("value", fields::ratio)?);
        self.on_capacity(fields, move |queue| set(queue, ratio))
    }

    pub(super) fn set_scheduling_policy(&self, fields: &mut Fields<'_>) -> Result<Call, Cause> {
        let policy = fields.required("policy", name)?;
        self.on_fair(fields, move |queue| queue.set_scheduling_policy(&policy))
    }

    fn set_am_used_of_user(
        &self,
        fields: &mut Fields<'_>,
        user: String,
        amount: Resource,
    ) -> Result<Call, Cause> {
        self.require(Scheduler::Capacity)?;
        let path = fields.required("queue", fields::path)?;
        Ok(fallible(move |replay| {
            let queue = replay.tree.queue(&path)?.capacity();
            let users = replay.am_used.entry(path).or_default();
            let mut change = amount.clone();
            change -= &users.remove(&user).unwrap_or_default();
            queue.inspect(|queue| queue.incr_am_used(&user, &change));
            users.extend((!amount.is_zero()).then_some((user, amount)));
            Ok(())
        }))
    }

    fn on_fair(
        &self,
        fields: &mut Fields<'_>,
        call: impl FnOnce(&FSQueueMetrics) + 'static,
    ) -> Result<Call, Cause> {
        self.require(Scheduler::Fair)?;
        on_queue(fields, |queue| _ = queue.fair().inspect(call))
    }

    fn on_capacity(
        &self,
        fields: &mut Fields<'_>,
        call: impl FnOnce(&CSQueueMetrics) + 'static,
    ) -> Result<Call, Cause> {
        self.require(Scheduler::Capacity)?;
        on_queue(fields, |queue| _ = queue.capacity().inspect(call))
    }

    fn require(&self, needed: Scheduler) -> Result<(), Cause> {
        if self.tree.scheduler() == needed {
            return Ok(());
        }
        Err(format!(
            "this figure belongs to the {}Scheduler; select that with yarn.resourcemanager.scheduler.class in the XML configuration",
            needed.name()
        ))
    }
}
