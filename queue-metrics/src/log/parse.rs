//! Reads a line into an [`Event`]. Nothing here looks at the tree, so a bad line changes nothing.

use std::time::SystemTime;

use super::object::Object;
use super::resources;
use super::values::{self, flag, name, word};
use crate::events::{
    AppCall, AppUpdate, Cause, ContainerUpdate, ContainersCall, Event, KnownSizes, LogOptions, NodeUpdate,
    Op, Range, ResourceKind, Text, UnitRule, Warning, excerpt,
};
use crate::model::{Containers, Resource};

type Parsed<'a> = Result<Op<'a>, Cause>;

type ReadOp = for<'a> fn(&mut Line<'a, '_>) -> Parsed<'a>;

/// Every op, with how to read its fields. They are searched in order, so the most frequent come first.
const OPS: &[(&str, ReadOp)] = &[
    ("allocate_resources", |line| line.allocate()),
    ("release_resources", |line| line.containers_call().map(Op::ReleaseResources)),
    ("incr_pending_resources", |line| line.containers_call().map(Op::IncrPendingResources)),
    ("decr_pending_resources", |line| line.containers_call().map(Op::DecrPendingResources)),
    ("set_container", |line| line.set_container()),
    ("set_app", |line| line.set_app()),
    ("set_node", |line| line.set_node()),
    ("add_queue", |line| Ok(Op::AddQueue { queue: line.queue()? })),
    ("remove_queue", |line| Ok(Op::RemoveQueue { queue: line.queue()? })),
    ("submit_app", |line| line.any_app().map(Op::SubmitApp)),
    ("submit_app_attempt", |line| line.any_app().map(Op::SubmitAppAttempt)),
    ("run_app_attempt", |line| line.named_app().map(Op::RunAppAttempt)),
    ("finish_app_attempt", |line| {
        Ok(Op::FinishAppAttempt { app: line.named_app()?, pending: line.pending()? })
    }),
    ("finish_app", |line| {
        Ok(Op::FinishApp { state: line.fields.required("state", word)?, app: line.any_app()? })
    }),
    ("reject_app", |line| line.any_app().map(Op::RejectApp)),
    ("move_app", |line| {
        Ok(Op::MoveApp {
            app: line.named_app()?,
            pending: line.pending()?,
            to: line.fields.required("to", name)?,
        })
    }),
    ("activate_app", |line| Ok(Op::ActivateApp { user: line.user()?, queue: line.queue()? })),
    ("deactivate_app", |line| Ok(Op::DeactivateApp { user: line.user()?, queue: line.queue()? })),
    ("incr_active_users", |line| Ok(Op::IncrActiveUsers { queue: line.queue()? })),
    ("decr_active_users", |line| Ok(Op::DecrActiveUsers { queue: line.queue()? })),
    ("set_available_resources", |line| {
        let (user, resource) = (line.fields.optional("user", name)?, line.resource(Range::Available)?);
        Ok(Op::SetAvailableResources { queue: line.queue()?, partition: line.partition()?, user, resource })
    }),
    ("reserve_resource", |line| {
        let (user, resource) = (line.user()?, line.resource(Range::Held)?);
        Ok(Op::ReserveResource { queue: line.queue()?, partition: line.partition()?, user, resource })
    }),
    ("unreserve_resource", |line| {
        let (user, resource) = (line.user()?, line.resource(Range::Held)?);
        Ok(Op::UnreserveResource { queue: line.queue()?, partition: line.partition()?, user, resource })
    }),
    ("preempt_container", |line| {
        let (resource, ran_for) =
            (line.resource(Range::Held)?, line.fields.required("seconds", values::seconds)?);
        Ok(Op::PreemptContainer { queue: line.queue()?, resource, ran_for })
    }),
    ("add_first_allocation_delay", |line| {
        let delay = line.fields.required("millis", values::millis)?;
        Ok(Op::AddFirstAllocationDelay { queue: line.queue()?, delay })
    }),
    ("set_resource", |line| line.set_resource()),
    ("set_ratio", |line| {
        let (kind, value) =
            (line.fields.required("kind", word)?, line.fields.required("value", values::ratio)?);
        Ok(Op::SetRatio { queue: line.queue()?, kind, value })
    }),
    ("set_scheduling_policy", |line| {
        Ok(Op::SetSchedulingPolicy { policy: line.fields.required("policy", name)?, queue: line.queue()? })
    }),
    ("set_max_apps", |line| {
        Ok(Op::SetMaxApps { value: line.fields.required("value", values::count)?, queue: line.queue()? })
    }),
    ("move_node", |line| {
        Ok(Op::MoveNode { from: line.fields.optional("from", word)?, to: line.fields.optional("to", word)? })
    }),
    ("set_cluster_resource", |line| {
        let kind = line.fields.required("kind", word)?;
        Ok(Op::SetClusterResource { kind, resource: line.resource(Range::Held)? })
    }),
    ("set_limit", |line| {
        let read = |json| resources::limit(json, &line.options.types, line.warnings);
        let resource = line.fields.required("resource", read)?;
        Ok(Op::SetLimit { queue: line.queue()?, partition: line.partition()?, resource })
    }),
    ("add_latency", |line| {
        let kind = line.fields.required("kind", word)?;
        Ok(Op::AddLatency { kind, time: line.fields.required("millis", values::millis)? })
    }),
    ("begin_restate", |_| Ok(Op::BeginRestate)),
    ("end_restate", |_| Ok(Op::EndRestate)),
    ("snapshot", |line| Ok(Op::Snapshot { label: line.fields.optional("label", name)? })),
];

/// The optional fields that change a figure without an error if they are misspelled and ignored.
const EASILY_MISSED: [&str; 8] =
    ["partition", "decr_pending", "locality", "unmanaged", "count", "since", "eligible", "preempted"];

/// The fields of a line that have not been taken yet.
pub(super) struct Line<'a, 't> {
    pub(super) fields: &'t mut Object<'a>,
    pub(super) options: &'t LogOptions,
    pub(super) sizes: &'t mut KnownSizes,
    /// As it stands after the fields that have been taken.
    pub(super) unit: UnitRule,
    /// Gets what is suspect about the line's spelling.
    pub(super) warnings: &'t mut Vec<Warning>,
}

impl<'a> Line<'a, '_> {
    #[inline]
    pub(super) fn event(&mut self) -> Result<Event<'a>, Cause> {
        let (op, at) = (self.fields.required("op", values::text)?, self.time("at")?);
        let (name, read) = values::find(OPS, &op).ok_or_else(|| unknown_op(&op))?;
        let op = read(self)?;
        self.check_rest(name)?;
        Ok(Event { at, op })
    }

    /// Refuses the fields that `op` has left, or warns of those that it had better not ignore.
    fn check_rest(&mut self, op: &str) -> Result<(), Cause> {
        for (name, _) in self.fields.left() {
            if !self.options.ignores_unknown_fields {
                let remedy = match self.fields.meant_by(name) {
                    Some(meant) => format!("the nearest is `{meant}`"),
                    None => "to skip such fields, use --ignore-unknown-fields".to_owned(),
                };
                return Err(format!("`{op}` has no field `{}`; {remedy}", excerpt(name)));
            }
            if let Some(meant) = EASILY_MISSED.into_iter().find(|known| is_misspelling(name, known)) {
                self.warnings.push(Warning::IgnoredField { name: name.to_owned(), meant });
            }
        }
        Ok(())
    }

    fn set_node(&mut self) -> Parsed<'a> {
        Ok(Op::SetNode(NodeUpdate {
            id: self.fields.required("node", name)?,
            state: self.fields.optional("state", word)?,
            resource: self.amounts("resource")?,
            partition: self.fields.optional("partition", name)?,
            rack: self.fields.optional("rack", name)?,
            report: self.fields.optional("report", name)?,
            utilized: self.amounts("utilized")?,
        }))
    }

    fn set_app(&mut self) -> Parsed<'a> {
        Ok(Op::SetApp(AppUpdate {
            id: self.fields.required("app", name)?,
            state: self.fields.optional("state", word)?,
            queue: self.fields.optional("queue", name)?,
            user: self.fields.optional("user", name)?,
            name: self.fields.optional("name", name)?,
            app_type: self.fields.optional("type", name)?,
            tags: self.fields.optional("tags", values::tags)?,
            priority: self.fields.optional("priority", values::priority)?,
            progress: self.fields.optional("progress", values::ratio)?,
            diagnostics: self.fields.optional("diagnostics", name)?,
            url: self.fields.optional("url", name)?,
            unmanaged: self.fields.optional("unmanaged", flag)?,
            since: self.time("since")?,
            started: self.time("started")?,
            eligible: self.time("eligible")?,
            billed_partition: self.fields.optional("billed_partition", name)?,
        }))
    }

    fn set_container(&mut self) -> Parsed<'a> {
        Ok(Op::SetContainer(ContainerUpdate {
            id: self.fields.required("container", name)?,
            state: self.fields.optional("state", word)?,
            app: self.fields.optional("app", name)?,
            resource: self.amounts("resource")?,
            node: self.fields.optional("node", name)?,
            partition: self.fields.optional("partition", name)?,
            count: self.fields.optional("count", values::count)?.map(i64::cast_unsigned),
            preempted: self.fields.optional("preempted", values::count)?.map(i64::cast_unsigned),
            locality: self.fields.optional("locality", word)?,
            since: self.time("since")?,
            billed_partition: self.fields.optional("billed_partition", name)?,
        }))
    }

    fn allocate(&mut self) -> Parsed<'a> {
        let lowers_pending = self.fields.optional("decr_pending", flag)?.unwrap_or(true);
        let locality = self.fields.optional("locality", word)?;
        let mut call = self.containers_call()?;
        (call.containers.lowers_pending, call.containers.locality) = (lowers_pending, locality);
        Ok(Op::AllocateResources(call))
    }

    fn set_resource(&mut self) -> Parsed<'a> {
        let kind: ResourceKind = self.fields.required("kind", word)?;
        let (resource, user) = (self.resource(kind.range())?, self.fields.optional("user", name)?);
        let partition = if kind.takes_partition() { self.partition()? } else { Text::default() };
        Ok(Op::SetResource { queue: self.queue()?, kind, partition, user, resource })
    }

    fn containers_call(&mut self) -> Result<ContainersCall<'a>, Cause> {
        let (user, count) =
            (self.user()?, self.fields.required("containers", values::count)?.cast_unsigned());
        let containers = match (self.amounts("each")?, self.amounts("total")?) {
            (Some(each), None) => Containers::each(count, each),
            (None, Some(total)) => Containers::total(count, total),
            (None, None) => return Err("`each` or `total` is missing".to_owned()),
            (Some(_), Some(_)) => return Err("give `each` or `total`, not both".to_owned()),
        };
        Ok(ContainersCall { queue: self.queue()?, partition: self.partition()?, user, containers })
    }

    fn named_app(&mut self) -> Result<AppCall<'a>, Cause> {
        self.fields.required("app", name).and_then(|id| self.app(id))
    }

    fn any_app(&mut self) -> Result<AppCall<'a>, Cause> {
        self.fields.optional("app", name).and_then(|id| self.app(id.unwrap_or_default()))
    }

    fn app(&mut self, id: Text<'a>) -> Result<AppCall<'a>, Cause> {
        let (user, unmanaged) = (self.user()?, self.fields.optional("unmanaged", flag)? == Some(true));
        Ok(AppCall { queue: self.queue()?, user, id, unmanaged })
    }

    fn queue(&mut self) -> Result<Text<'a>, Cause> {
        self.fields.required("queue", name)
    }

    fn user(&mut self) -> Result<Text<'a>, Cause> {
        self.fields.required("user", name)
    }

    fn partition(&mut self) -> Result<Text<'a>, Cause> {
        self.fields.optional("partition", name).map(Option::unwrap_or_default)
    }

    fn pending(&mut self) -> Result<Option<bool>, Cause> {
        self.fields.optional("pending", flag)
    }

    fn resource(&mut self, range: Range) -> Result<Resource, Cause> {
        self.fields
            .required("resource", |json| resources::read(json, &self.options.types, range, self.warnings))
    }

    fn amounts(&mut self, field: &'static str) -> Result<Option<Resource>, Cause> {
        self.fields
            .optional(field, |json| resources::size(json, &self.options.types, self.sizes, self.warnings))
    }

    fn time(&mut self, field: &'static str) -> Result<Option<SystemTime>, Cause> {
        self.fields.optional(field, |json| values::time(json, &mut self.unit))
    }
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
