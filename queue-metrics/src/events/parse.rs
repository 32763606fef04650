//! Reads a line into an [`Event`]. Nothing here looks at the tree, so a bad line changes nothing.

use std::time::{Duration, SystemTime};

use super::error::{Cause, excerpt};
use super::event::{CapacityCall, Event, FairCall, LimitSetter, QueueCall, ResourceCall, Setter};
use super::line::{LOCALITIES, Line, NODE_STATES, Parsed};
use super::numbers::Range;
use super::statement::Statement;
use super::warning::Warning;
use super::words::{flag, name, one_of};
use super::{amounts, numbers, times, words};
use crate::api::{AppStep, CSQueueMetrics, FSQueueMetrics, QueueMetrics};
use crate::ledger::ClusterMetrics;
use crate::model::{Containers, FinalState, Latency};

type Op = for<'a> fn(&mut Line<'a, '_>) -> Parsed<'a>;

/// Every op, with how to read its fields. They are searched in order, so the most frequent come first.
const OPS: &[(&str, Op)] = &[
    ("allocate_resources", |line| line.allocate()),
    ("release_resources", |line| line.on_containers(ResourceCall::Release)),
    ("incr_pending_resources", |line| line.on_containers(ResourceCall::IncrPending)),
    ("decr_pending_resources", |line| line.on_containers(ResourceCall::DecrPending)),
    ("set_container", |line| line.set_container()),
    ("set_app", |line| line.set_app()),
    ("set_node", |line| line.set_node()),
    ("add_queue", |line| line.on_queue(|_| Ok(QueueCall::Add))),
    ("remove_queue", |line| line.queue().map(Event::RemoveQueue)),
    ("submit_app", |line| line.on_app(AppStep::Submit)),
    ("submit_app_attempt", |line| line.on_app(AppStep::SubmitAttempt)),
    ("run_app_attempt", |line| line.on_app(AppStep::RunAttempt)),
    ("finish_app_attempt", |line| line.attempt().map(Event::FinishAttempt)),
    ("finish_app", |line| line.finish_app()),
    ("reject_app", |line| line.on_app(AppStep::Reject)),
    ("move_app", |line| line.move_app()),
    ("activate_app", |line| line.on_queue(|line| Ok(QueueCall::ActivateApp { user: line.user()? }))),
    ("deactivate_app", |line| line.on_queue(|line| Ok(QueueCall::DeactivateApp { user: line.user()? }))),
    ("incr_active_users", |line| line.on_queue(|_| Ok(QueueCall::IncrActiveUsers))),
    ("decr_active_users", |line| line.on_queue(|_| Ok(QueueCall::DecrActiveUsers))),
    ("set_available_resources", |line| line.set_available()),
    ("reserve_resource", |line| line.on_reservation(ResourceCall::Reserve)),
    ("unreserve_resource", |line| line.on_reservation(ResourceCall::Unreserve)),
    ("preempt_container", |line| line.preempt()),
    ("add_first_allocation_delay", |line| line.first_allocation_delay()),
    ("set_resource", |line| line.set_resource()),
    ("set_ratio", |line| line.set_ratio()),
    ("set_scheduling_policy", |line| line.set_scheduling_policy()),
    ("set_max_apps", |line| line.set_max_apps()),
    ("move_node", |line| line.move_node()),
    ("set_cluster_resource", |line| line.set_cluster_resource()),
    ("set_limit", |line| line.set_limit()),
    ("add_latency", |line| line.add_latency()),
    ("begin_restate", |_| Ok(Event::State(Statement::BeginRestate))),
    ("end_restate", |_| Ok(Event::State(Statement::EndRestate))),
    ("snapshot", |line| Ok(Event::Snapshot { label: line.fields.optional("label", words::id)? })),
];

const FINAL_STATES: [(&str, FinalState); 3] =
    [("completed", FinalState::Completed), ("failed", FinalState::Failed), ("killed", FinalState::Killed)];

const CLUSTER_RESOURCES: [(&str, Setter<ClusterMetrics>); 2] =
    [("capability", ClusterMetrics::set_capability), ("utilized", ClusterMetrics::set_utilized)];

#[derive(Clone, Copy)]
enum ResourceKind {
    Limit(LimitSetter),
    Any(Setter<QueueMetrics>),
    Fair(Setter<FSQueueMetrics>),
    AmLimit,
    AmUsed,
}

const RESOURCES: [(&str, (ResourceKind, Range)); 11] = [
    ("guaranteed", (ResourceKind::Limit(|queue, it| queue.set_guaranteed_resources(it)), Range::Limit)),
    ("max", (ResourceKind::Limit(|queue, it| queue.set_max_resources(it)), Range::Limit)),
    ("preempting", (ResourceKind::Any(QueueMetrics::set_preempting_resources), Range::Held)),
    ("fair_share", (ResourceKind::Fair(FSQueueMetrics::set_fair_share), Range::Limit)),
    ("steady_fair_share", (ResourceKind::Fair(FSQueueMetrics::set_steady_fair_share), Range::Limit)),
    ("min_share", (ResourceKind::Fair(FSQueueMetrics::set_min_share), Range::Limit)),
    ("max_share", (ResourceKind::Fair(FSQueueMetrics::set_max_share), Range::Limit)),
    ("max_am_share", (ResourceKind::Fair(FSQueueMetrics::set_max_am_share), Range::Limit)),
    ("am_resource_usage", (ResourceKind::Fair(FSQueueMetrics::set_am_resource_usage), Range::Held)),
    ("am_limit", (ResourceKind::AmLimit, Range::Limit)),
    ("am_used", (ResourceKind::AmUsed, Range::Held)),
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

#[derive(Clone, Copy)]
enum Timer {
    Hadoop(fn(&ClusterMetrics, Duration)),
    YuniKorn(Latency),
}

const TIMERS: [(&str, Timer); 10] = [
    ("am_launch", Timer::Hadoop(ClusterMetrics::add_am_launch_delay)),
    ("am_register", Timer::Hadoop(ClusterMetrics::add_am_register_delay)),
    ("am_container_allocation", Timer::Hadoop(ClusterMetrics::add_am_container_allocation_delay)),
    ("scheduling", Timer::YuniKorn(Latency::Scheduling)),
    ("scheduling_cycle", Timer::YuniKorn(Latency::SchedulingCycle)),
    ("try_node", Timer::YuniKorn(Latency::TryNode)),
    ("try_node_evaluation", Timer::YuniKorn(Latency::TryNodeEvaluation)),
    ("try_preemption", Timer::YuniKorn(Latency::TryPreemption)),
    ("sort_apps", Timer::YuniKorn(Latency::SortApps)),
    ("sort_queues", Timer::YuniKorn(Latency::SortQueues)),
];

/// The optional fields that change a figure without an error if they are misspelled and ignored.
const EASILY_MISSED: [&str; 6] = ["partition", "decr_pending", "locality", "unmanaged", "count", "since"];

/// The event with its time, if it has one. What is suspect about its spelling is added to the line's warnings.
#[inline]
pub(super) fn parse<'a>(line: &mut Line<'a, '_>) -> Result<(Event<'a>, Option<SystemTime>), Cause> {
    let op = line.fields.required("op", words::text)?;
    let at = line.fields.optional("at", |json| times::time(json, line.options.time_unit))?;
    let (op, read) = words::find(OPS, &op).ok_or_else(|| unknown_op(&op))?;
    let event = read(line)?;
    check_rest(line, op)?;
    Ok((event, at))
}

/// Refuses the fields that `op` has left, or warns of those that it had better not ignore.
fn check_rest(line: &mut Line<'_, '_>, op: &str) -> Result<(), Cause> {
    for (name, _) in line.fields.left() {
        if !line.options.ignores_unknown_fields {
            let remedy = match line.fields.meant_by(name) {
                Some(meant) => format!("the nearest is `{meant}`"),
                None => "to skip such fields, use --ignore-unknown-fields".to_owned(),
            };
            return Err(format!("`{op}` has no field `{}`; {remedy}", excerpt(name)));
        }
        if let Some(meant) = EASILY_MISSED.into_iter().find(|known| is_misspelling(name, known)) {
            line.warnings.push(Warning::IgnoredField { name: name.to_owned(), meant });
        }
    }
    Ok(())
}

/// The lengths and first letters are compared first, since a shipper adds its fields to every line.
fn is_misspelling(name: &str, known: &str) -> bool {
    name.len().abs_diff(known.len()) <= 1
        && name.as_bytes()[0].eq_ignore_ascii_case(&known.as_bytes()[0])
        && strsim::osa_distance(&name.to_ascii_lowercase(), known) == 1
}

fn unknown_op(op: &str) -> Cause {
    let shown = excerpt(&op.trim().to_ascii_lowercase());
    let nearest =
        OPS.iter().map(|&(known, _)| known).min_by_key(|known| strsim::damerau_levenshtein(known, &shown));
    format!("unknown op `{shown}`; the nearest is `{}`", nearest.unwrap_or_default())
}

/// The ops with fields of their own.
impl<'a> Line<'a, '_> {
    fn finish_app(&mut self) -> Parsed<'a> {
        let state = self.fields.required("state", one_of(&FINAL_STATES))?;
        self.on_app(AppStep::Finish(state))
    }

    fn move_app(&mut self) -> Parsed<'a> {
        Ok(Event::MoveApp { attempt: self.attempt()?, to: self.fields.required("to", words::path)? })
    }

    fn set_available(&mut self) -> Parsed<'a> {
        let call =
            ResourceCall::SetAvailable(self.fields.optional("user", name)?, self.resource(Range::Available)?);
        self.on_partition(call)
    }

    fn allocate(&mut self) -> Parsed<'a> {
        let lowers_pending = self.fields.optional("decr_pending", flag)?.unwrap_or(true);
        let locality = self.fields.optional("locality", one_of(&LOCALITIES))?;
        self.on_containers(|user, containers| {
            ResourceCall::Allocate(user, Containers { lowers_pending, locality, ..containers })
        })
    }

    fn preempt(&mut self) -> Parsed<'a> {
        let (size, ran_for) = (self.resource(Range::Held)?, self.fields.required("seconds", times::seconds)?);
        Ok(Event::Queue(self.queue()?, QueueCall::Preempt { size, ran_for }))
    }

    fn first_allocation_delay(&mut self) -> Parsed<'a> {
        let delay = self.fields.required("millis", times::millis)?;
        Ok(Event::Queue(self.queue()?, QueueCall::AddFirstAllocationDelay(delay)))
    }

    fn set_resource(&mut self) -> Parsed<'a> {
        let (kind, range) = self.fields.required("kind", one_of(&RESOURCES))?;
        let amount = self.resource(range)?;
        let user = self.fields.optional("user", name)?;
        if let (ResourceKind::Limit(set), None) = (kind, &user) {
            return self.on_partition(ResourceCall::SetLimit(set, amount));
        }
        let queue = self.queue()?;
        Ok(match (kind, user) {
            (ResourceKind::Any(set), None) => Event::Queue(queue, QueueCall::Set(set, amount)),
            (ResourceKind::Fair(set), None) => Event::Fair(queue, FairCall::Set(set, amount)),
            (ResourceKind::AmLimit, user) => {
                Event::Capacity(queue, CapacityCall::AmLimit { user, limit: amount })
            }
            (ResourceKind::AmUsed, user) => {
                Event::Capacity(queue, CapacityCall::AmUsed { user, used: amount })
            }
            _ => return Err("only the kinds am_limit and am_used take a `user`".to_owned()),
        })
    }

    fn set_limit(&mut self) -> Parsed<'a> {
        let limit = self
            .fields
            .required("resource", |json| amounts::limit(json, &self.options.types, self.warnings))?;
        self.on_partition(ResourceCall::SetLimit(|queue, it| queue.set_limit(it), limit))
    }

    fn add_latency(&mut self) -> Parsed<'a> {
        let timer = self.fields.required("kind", one_of(&TIMERS))?;
        let time = self.fields.required("millis", times::millis)?;
        Ok(match timer {
            Timer::Hadoop(add) => Event::AddDelay(add, time),
            Timer::YuniKorn(latency) => Event::AddLatency(latency, time),
        })
    }

    fn set_ratio(&mut self) -> Parsed<'a> {
        let set = self.fields.required("kind", one_of(&RATIOS))?;
        let ratio = self.fields.required("value", numbers::ratio)?;
        Ok(Event::Capacity(self.queue()?, CapacityCall::Ratio(set, ratio)))
    }

    fn set_scheduling_policy(&mut self) -> Parsed<'a> {
        let policy = self.fields.required("policy", name)?;
        Ok(Event::Fair(self.queue()?, FairCall::SetPolicy(policy)))
    }

    fn set_max_apps(&mut self) -> Parsed<'a> {
        let max_apps = self.fields.required("value", numbers::count)?;
        Ok(Event::Queue(self.queue()?, QueueCall::SetMaxApps(max_apps)))
    }

    fn move_node(&mut self) -> Parsed<'a> {
        let from = self.fields.optional("from", one_of(&NODE_STATES))?;
        match (from, self.fields.optional("to", one_of(&NODE_STATES))?) {
            (Some(from), Some(to)) => Ok(Event::MoveNode { from, to }),
            (Some(from), None) => Ok(Event::RemoveNode(from)),
            (None, Some(to)) => Ok(Event::AddNode(to)),
            (None, None) => Err("`from` or `to` is missing".to_owned()),
        }
    }

    fn set_cluster_resource(&mut self) -> Parsed<'a> {
        Ok(Event::SetCluster(
            self.fields.required("kind", one_of(&CLUSTER_RESOURCES))?,
            self.resource(Range::Held)?,
        ))
    }
}
