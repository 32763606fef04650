//! An event's fields, by their names in a log, and the bounds on each. The checks and the printer both read them here.

use std::time::{Duration, SystemTime};

use super::error::{Cause, excerpt};
use super::event::{
    AppCall, AppStatus, AppUpdate, ClusterResourceKind, ContainerStatus, ContainerUpdate, ContainersCall,
    LatencyKind, NodeUpdate, Op, RatioKind, ResourceKind, Text,
};
use crate::model::{FinalState, Latency, Locality, MAX_NAME_BYTES, NodeState, Resource, path};

pub(crate) const MAX_TAGS: usize = 100;

/// For an app's address and a node's health report.
const MAX_REMARK_BYTES: usize = 4096;

/// A value that a log spells as one of a few words.
pub(crate) trait Word: Copy + PartialEq + 'static {
    const WORDS: &'static [(&'static str, Self)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, choice)| *choice == self).map_or("", |(word, _)| word)
    }
}

macro_rules! words {
    ($($kind:ty { $($word:literal => $choice:expr,)* })*) => {$(
        impl Word for $kind {
            const WORDS: &'static [(&'static str, Self)] = &[$(($word, $choice),)*];
        }
    )*};
}

words! {
    bool { "true" => true, "false" => false, }
    Locality { "node" => Self::Node, "rack" => Self::Rack, "off_switch" => Self::OffSwitch, }
    FinalState { "completed" => Self::Completed, "failed" => Self::Failed, "killed" => Self::Killed, }
    ClusterResourceKind { "capability" => Self::Capability, "utilized" => Self::Utilized, }
    NodeState {
        "active" => Self::Active, "decommissioning" => Self::Decommissioning, "decommissioned" => Self::Decommissioned,
        "lost" => Self::Lost, "unhealthy" => Self::Unhealthy, "rebooted" => Self::Rebooted, "shutdown" => Self::Shutdown,
    }
    AppStatus {
        "new" => Self::New, "pending" => Self::Pending, "running" => Self::Running,
        "completed" => Self::Ended(FinalState::Completed), "failed" => Self::Ended(FinalState::Failed),
        "killed" => Self::Ended(FinalState::Killed), "detached" => Self::Detached,
    }
    ContainerStatus {
        "pending" => Self::Pending, "reserved" => Self::Reserved, "running" => Self::Running,
        "finished" => Self::Finished, "preempted" => Self::Preempted,
    }
    ResourceKind {
        "guaranteed" => Self::Guaranteed, "max" => Self::Max, "preempting" => Self::Preempting,
        "fair_share" => Self::FairShare, "steady_fair_share" => Self::SteadyFairShare, "min_share" => Self::MinShare,
        "max_share" => Self::MaxShare, "max_am_share" => Self::MaxAmShare, "am_resource_usage" => Self::AmResourceUsage,
        "am_limit" => Self::AmLimit, "am_used" => Self::AmUsed,
    }
    RatioKind {
        "used_capacity" => Self::UsedCapacity, "absolute_used_capacity" => Self::AbsoluteUsedCapacity,
        "guaranteed_capacity" => Self::GuaranteedCapacity,
        "guaranteed_absolute_capacity" => Self::GuaranteedAbsoluteCapacity,
        "max_capacity" => Self::MaxCapacity, "max_absolute_capacity" => Self::MaxAbsoluteCapacity,
    }
    LatencyKind {
        "am_launch" => Self::AmLaunch, "am_register" => Self::AmRegister,
        "am_container_allocation" => Self::AmContainerAllocation,
        "scheduling" => Self::Scheduler(Latency::Scheduling),
        "scheduling_cycle" => Self::Scheduler(Latency::SchedulingCycle),
        "try_node" => Self::Scheduler(Latency::TryNode),
        "try_node_evaluation" => Self::Scheduler(Latency::TryNodeEvaluation),
        "try_preemption" => Self::Scheduler(Latency::TryPreemption),
        "sort_apps" => Self::Scheduler(Latency::SortApps), "sort_queues" => Self::Scheduler(Latency::SortQueues),
    }
}

/// The amounts that a resource can have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Range {
    /// 0 or more.
    Held,
    /// 0 or more, or unbounded.
    Limit,
    /// Also below zero, as when nodes are lost under their containers.
    Available,
}

impl ResourceKind {
    pub(crate) fn range(self) -> Range {
        match self {
            Self::Preempting | Self::AmResourceUsage | Self::AmUsed => Range::Held,
            _ => Range::Limit,
        }
    }

    pub(crate) fn takes_partition(self) -> bool {
        matches!(self, Self::Guaranteed | Self::Max)
    }
}

/// The value of a field. Its variant decides its bounds.
#[derive(Clone, Copy)]
pub(crate) enum Value<'v> {
    /// A name that is not empty.
    Id(&'v str),
    Name(&'v str),
    Path(&'v str),
    Remark(&'v str),
    /// Of any length.
    Prose(&'v str),
    Word(&'static str),
    Tags(&'v [String]),
    Flag(bool),
    Count(i128),
    Integer(i32),
    Ratio(f32),
    Progress(f32),
    Amounts(&'v Resource, Range),
    Time(SystemTime),
    Span(Duration),
}

impl Value<'_> {
    #[inline]
    fn check(self) -> Result<(), Cause> {
        let within = |text: &str, most: usize| {
            if text.len() <= most { Ok(()) } else { Err(format!("longer than {most} bytes")) }
        };
        match self {
            Self::Id("") => Err(r#"expected an id, found """#.to_owned()),
            Self::Id(name) | Self::Name(name) => within(name, MAX_NAME_BYTES),
            Self::Remark(text) => within(text, MAX_REMARK_BYTES),
            Self::Path(queue) => path::check(queue).map_err(|error| error.to_string()),
            Self::Tags(tags) if tags.len() > MAX_TAGS => Err(format!("more than {MAX_TAGS} tags")),
            Self::Tags(tags) => tags.iter().try_for_each(|tag| within(tag, MAX_NAME_BYTES)),
            Self::Count(count) if count < 0 => Err(format!("expected 0 or more, found {count}")),
            Self::Count(count) if count > i64::MAX.into() => Err(format!("{count} overflows 64 bits")),
            Self::Ratio(ratio) if !ratio.is_finite() => {
                Err(format!("expected a 32-bit number, found {ratio}"))
            }
            Self::Progress(done) if !(0.0..=1.0).contains(&done) => {
                Err(format!("expected a fraction from 0 to 1, found {done}"))
            }
            Self::Amounts(resource, Range::Held | Range::Limit) => {
                resource.by_type().find(|&(_, amount)| amount < 0).map_or(Ok(()), |(name, amount)| {
                    Err(format!("`{}`: expected 0 or more, found {amount}", excerpt(name)))
                })
            }
            Self::Time(time) if time < SystemTime::UNIX_EPOCH => Err("expected a time since 1970".to_owned()),
            _ => Ok(()),
        }
    }
}

impl Op<'_> {
    /// Refuses what no tree could take. `check_types` is asked about each resource.
    pub(super) fn check(
        &self,
        mut check_types: impl FnMut(&Resource) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut outcome = Ok(());
        self.describe(|name, value| {
            let checked = match value {
                Value::Amounts(resource, _) => value.check().and_then(|()| check_types(resource)),
                _ => value.check(),
            };
            if let (Ok(()), Err(cause)) = (&outcome, checked) {
                outcome = Err(format!("`{name}`: {cause}"));
            }
        });
        outcome?;
        match self {
            Self::MoveNode { from: None, to: None } => Err("`from` or `to` is missing".to_owned()),
            Self::SetResource { kind, user: Some(_), .. }
                if !matches!(kind, ResourceKind::AmLimit | ResourceKind::AmUsed) =>
            {
                Err("only the kinds am_limit and am_used take a `user`".to_owned())
            }
            Self::SetResource { kind, partition, .. } if !partition.is_empty() && !kind.takes_partition() => {
                Err("only the kinds guaranteed and max take a `partition`".to_owned())
            }
            _ => match self.containers_call().map(|call| &call.containers) {
                Some(it) if it.size.amounts().any(|amount| amount.checked_mul(it.multiplier).is_none()) => {
                    Err(format!("`each` times {} containers overflows 64 bits", it.count))
                }
                _ => Ok(()),
            },
        }
    }

    pub(super) fn containers_call(&self) -> Option<&ContainersCall<'_>> {
        match self {
            Self::IncrPendingResources(call)
            | Self::DecrPendingResources(call)
            | Self::AllocateResources(call)
            | Self::ReleaseResources(call) => Some(call),
            _ => None,
        }
    }

    /// The label that it names, unless that is the default partition's.
    pub(super) fn partition(&self) -> Option<&str> {
        let label = match self {
            Self::SetNode(NodeUpdate { partition, .. })
            | Self::SetContainer(ContainerUpdate { partition, .. }) => partition.as_ref()?,
            Self::ReserveResource { partition, .. }
            | Self::UnreserveResource { partition, .. }
            | Self::SetAvailableResources { partition, .. }
            | Self::SetResource { partition, .. }
            | Self::SetLimit { partition, .. } => partition,
            _ => &self.containers_call()?.partition,
        };
        (!label.is_empty()).then_some(label)
    }

    /// Shows `visit` the field `op`, and then each other field that it has.
    #[inline]
    pub(crate) fn describe<'v>(&'v self, visit: impl FnMut(&'static str, Value<'v>)) {
        let it = &mut Visitor(visit);
        match self {
            Self::SetNode(node) => it.op("set_node").node(node),
            Self::SetApp(app) => it.op("set_app").app(app),
            Self::SetContainer(container) => it.op("set_container").container(container),
            Self::BeginRestate => it.op("begin_restate"),
            Self::EndRestate => it.op("end_restate"),
            Self::AddQueue { queue } => it.op("add_queue").queue(queue),
            Self::RemoveQueue { queue } => it.op("remove_queue").queue(queue),
            Self::SubmitApp(app) => it.op("submit_app").app_call(app),
            Self::RejectApp(app) => it.op("reject_app").app_call(app),
            Self::SubmitAppAttempt(app) => it.op("submit_app_attempt").app_call(app),
            Self::RunAppAttempt(app) => it.op("run_app_attempt").app_call(app),
            Self::FinishAppAttempt { app, pending } => {
                it.op("finish_app_attempt").app_call(app).optional("pending", pending.map(Value::Flag))
            }
            Self::MoveApp { app, pending, to } => {
                it.op("move_app").app_call(app).optional("pending", pending.map(Value::Flag));
                it.field("to", Value::Path(to))
            }
            Self::FinishApp { app, state } => it.op("finish_app").app_call(app).word("state", Some(*state)),
            Self::ActivateApp { queue, user } => it.op("activate_app").queue(queue).user(user),
            Self::DeactivateApp { queue, user } => it.op("deactivate_app").queue(queue).user(user),
            Self::IncrActiveUsers { queue } => it.op("incr_active_users").queue(queue),
            Self::DecrActiveUsers { queue } => it.op("decr_active_users").queue(queue),
            Self::IncrPendingResources(call) => it.op("incr_pending_resources").containers_call(call),
            Self::DecrPendingResources(call) => it.op("decr_pending_resources").containers_call(call),
            Self::ReleaseResources(call) => it.op("release_resources").containers_call(call),
            Self::AllocateResources(call) => {
                it.op("allocate_resources").containers_call(call).word("locality", call.containers.locality);
                it.optional("decr_pending", (!call.containers.lowers_pending).then_some(Value::Flag(false)))
            }
            Self::ReserveResource { queue, partition, user, resource } => {
                it.op("reserve_resource").queue(queue).partition(partition).user(user);
                it.resource(resource, Range::Held)
            }
            Self::UnreserveResource { queue, partition, user, resource } => {
                it.op("unreserve_resource").queue(queue).partition(partition).user(user);
                it.resource(resource, Range::Held)
            }
            Self::SetAvailableResources { queue, partition, user, resource } => {
                it.op("set_available_resources").queue(queue).partition(partition).name("user", user);
                it.resource(resource, Range::Available)
            }
            Self::PreemptContainer { queue, resource, ran_for } => {
                it.op("preempt_container").queue(queue).resource(resource, Range::Held);
                it.field("seconds", Value::Span(*ran_for))
            }
            Self::AddFirstAllocationDelay { queue, delay } => {
                it.op("add_first_allocation_delay").queue(queue).field("millis", Value::Span(*delay))
            }
            Self::SetResource { queue, kind, partition, user, resource } => {
                it.op("set_resource").queue(queue).word("kind", Some(*kind)).partition(partition);
                it.name("user", user).resource(resource, kind.range())
            }
            Self::SetLimit { queue, partition, resource } => {
                it.op("set_limit").queue(queue).partition(partition).resource(resource, Range::Limit)
            }
            Self::SetRatio { queue, kind, value } => {
                it.op("set_ratio").queue(queue).word("kind", Some(*kind)).field("value", Value::Ratio(*value))
            }
            Self::SetMaxApps { queue, value } => {
                it.op("set_max_apps").queue(queue).field("value", Value::Count((*value).into()))
            }
            Self::SetSchedulingPolicy { queue, policy } => {
                it.op("set_scheduling_policy").queue(queue).field("policy", Value::Name(policy))
            }
            Self::MoveNode { from, to } => it.op("move_node").word("from", *from).word("to", *to),
            Self::SetClusterResource { kind, resource } => {
                it.op("set_cluster_resource").word("kind", Some(*kind)).resource(resource, Range::Held)
            }
            Self::AddLatency { kind, time } => {
                it.op("add_latency").word("kind", Some(*kind)).field("millis", Value::Span(*time))
            }
            Self::Snapshot { label } => {
                it.op("snapshot").optional("label", label.as_deref().map(Value::Prose))
            }
        };
    }
}

struct Visitor<F>(F);

impl<'v, F: FnMut(&'static str, Value<'v>)> Visitor<F> {
    #[inline]
    fn field(&mut self, name: &'static str, value: Value<'v>) -> &mut Self {
        (self.0)(name, value);
        self
    }

    #[inline]
    fn optional(&mut self, name: &'static str, value: Option<Value<'v>>) -> &mut Self {
        match value {
            Some(value) => self.field(name, value),
            None => self,
        }
    }

    fn op(&mut self, op: &'static str) -> &mut Self {
        self.field("op", Value::Word(op))
    }

    fn word(&mut self, name: &'static str, choice: Option<impl Word>) -> &mut Self {
        self.optional(name, choice.map(|choice| Value::Word(choice.word())))
    }

    fn name(&mut self, name: &'static str, text: &'v Option<Text<'_>>) -> &mut Self {
        self.optional(name, text.as_deref().map(Value::Name))
    }

    fn queue(&mut self, queue: &'v str) -> &mut Self {
        self.field("queue", Value::Path(queue))
    }

    fn user(&mut self, user: &'v str) -> &mut Self {
        self.field("user", Value::Name(user))
    }

    fn partition(&mut self, label: &'v str) -> &mut Self {
        self.optional("partition", (!label.is_empty()).then_some(Value::Name(label)))
    }

    fn resource(&mut self, resource: &'v Resource, range: Range) -> &mut Self {
        self.field("resource", Value::Amounts(resource, range))
    }

    fn held(&mut self, name: &'static str, resource: &'v Option<Resource>) -> &mut Self {
        self.optional(name, resource.as_ref().map(|resource| Value::Amounts(resource, Range::Held)))
    }

    fn app_call(&mut self, AppCall { queue, user, id, unmanaged }: &'v AppCall<'_>) -> &mut Self {
        self.queue(queue).user(user).field("app", Value::Name(id));
        self.optional("unmanaged", unmanaged.then_some(Value::Flag(true)))
    }

    fn containers_call(&mut self, call: &'v ContainersCall<'_>) -> &mut Self {
        let ContainersCall { queue, partition, user, containers } = call;
        let name = if containers.multiplier == containers.count.cast_signed() { "each" } else { "total" };
        self.queue(queue).partition(partition).user(user);
        self.field("containers", Value::Count(containers.count.into()));
        self.field(name, Value::Amounts(&containers.size, Range::Held))
    }

    fn node(&mut self, node: &'v NodeUpdate<'_>) -> &mut Self {
        let NodeUpdate { id, state, resource, partition, rack, report, utilized } = node;
        self.field("node", Value::Id(id)).word("state", *state).held("resource", resource);
        self.name("partition", partition).name("rack", rack);
        self.optional("report", report.as_deref().map(Value::Remark)).held("utilized", utilized)
    }

    fn app(&mut self, app: &'v AppUpdate<'_>) -> &mut Self {
        let AppUpdate { id, state, queue, user, name, app_type, tags, priority, .. } = app;
        self.field("app", Value::Id(id))
            .word("state", *state)
            .optional("queue", queue.as_deref().map(Value::Path));
        self.name("user", user).name("name", name).name("type", app_type);
        self.optional("tags", tags.as_deref().map(Value::Tags))
            .optional("priority", priority.map(Value::Integer));
        self.optional("progress", app.progress.map(Value::Progress));
        self.optional("diagnostics", app.diagnostics.as_deref().map(Value::Prose));
        self.optional("url", app.url.as_deref().map(Value::Remark));
        self.optional("unmanaged", app.unmanaged.map(Value::Flag));
        self.optional("since", app.since.map(Value::Time)).optional("started", app.started.map(Value::Time));
        self.optional("eligible", app.eligible.map(Value::Time))
            .name("billed_partition", &app.billed_partition)
    }

    fn container(&mut self, container: &'v ContainerUpdate<'_>) -> &mut Self {
        let ContainerUpdate {
            id,
            state,
            app,
            resource,
            node,
            partition,
            count,
            preempted,
            locality,
            since,
            billed_partition,
        } = container;
        self.field("container", Value::Id(id))
            .word("state", *state)
            .optional("app", app.as_deref().map(Value::Id));
        self.held("resource", resource).name("node", node).name("partition", partition);
        self.optional("count", count.map(|count| Value::Count(count.into())));
        self.optional("preempted", preempted.map(|count| Value::Count(count.into())));
        self.name("billed_partition", billed_partition);
        self.word("locality", *locality).optional("since", since.map(Value::Time))
    }
}
