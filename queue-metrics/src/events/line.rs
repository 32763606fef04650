//! A line that is being read, and the fields that several ops have.

use super::amounts::{containers, resource};
use super::error::Cause;
use super::event::{AppName, Attempt, Event, Name, QueueCall, ResourceCall};
use super::fields::Fields;
use super::numbers::Range;
use super::sizes::Sizes;
use super::times::TimeUnit;
use super::warning::Warning;
use super::words;
use super::words::{flag, name};
use crate::api::AppStep;
use crate::model::{Containers, Locality, NodeState, Resource};

pub(super) type Parsed<'a> = Result<Event<'a>, Cause>;

pub(super) const LOCALITIES: [(&str, Locality); 3] =
    [("node", Locality::Node), ("rack", Locality::Rack), ("off_switch", Locality::OffSwitch)];

pub(super) const NODE_STATES: [(&str, NodeState); 7] = [
    ("active", NodeState::Active),
    ("decommissioning", NodeState::Decommissioning),
    ("decommissioned", NodeState::Decommissioned),
    ("lost", NodeState::Lost),
    ("unhealthy", NodeState::Unhealthy),
    ("rebooted", NodeState::Rebooted),
    ("shutdown", NodeState::Shutdown),
];

/// How one log is written.
#[derive(Debug, Default)]
pub(super) struct LogOptions {
    /// The custom resource types that it may use.
    pub(super) types: Resource,
    pub(super) time_unit: TimeUnit,
    pub(super) ignores_unknown_fields: bool,
}

/// The fields of a line that have not been taken yet.
pub(super) struct Line<'a, 't> {
    pub(super) fields: &'t mut Fields<'a>,
    pub(super) options: &'t LogOptions,
    pub(super) sizes: &'t mut Sizes,
    pub(super) warnings: &'t mut Vec<Warning>,
}

impl<'a> Line<'a, '_> {
    pub(super) fn queue(&mut self) -> Result<Name<'a>, Cause> {
        self.fields.required("queue", words::path)
    }

    pub(super) fn user(&mut self) -> Result<Name<'a>, Cause> {
        self.fields.required("user", name)
    }

    pub(super) fn resource(&mut self, range: Range) -> Result<Resource, Cause> {
        self.fields.required("resource", |json| match range {
            Range::Held => self.sizes.read(json, &self.options.types, self.warnings),
            _ => resource(json, &self.options.types, range, self.warnings),
        })
    }

    fn named_app(&mut self) -> Result<AppName<'a>, Cause> {
        let id = self.fields.required("app", name)?;
        self.app(id)
    }

    fn app(&mut self, id: Name<'a>) -> Result<AppName<'a>, Cause> {
        Ok(AppName {
            id,
            user: self.user()?,
            unmanaged: self.fields.optional("unmanaged", flag)? == Some(true),
        })
    }

    /// Every such op accepts an app's id, and only a run needs it.
    pub(super) fn on_app(&mut self, step: AppStep) -> Parsed<'a> {
        let app = match step {
            AppStep::RunAttempt => self.named_app()?,
            _ => self.fields.optional("app", name).and_then(|id| self.app(id.unwrap_or_default()))?,
        };
        Ok(Event::Queue(self.queue()?, QueueCall::App(app, step)))
    }

    pub(super) fn attempt(&mut self) -> Result<Attempt<'a>, Cause> {
        Ok(Attempt {
            queue: self.queue()?,
            app: self.named_app()?,
            pending: self.fields.optional("pending", flag)?,
        })
    }

    pub(super) fn on_queue(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<QueueCall<'a>, Cause>,
    ) -> Parsed<'a> {
        let call = read(self)?;
        Ok(Event::Queue(self.queue()?, call))
    }

    pub(super) fn on_partition(&mut self, call: ResourceCall<'a>) -> Parsed<'a> {
        let queue = self.queue()?;
        Ok(Event::Resources {
            queue,
            partition: self.fields.optional("partition", name)?.unwrap_or_default(),
            call,
        })
    }

    pub(super) fn on_containers(
        &mut self,
        call: impl FnOnce(Name<'a>, Containers) -> ResourceCall<'a>,
    ) -> Parsed<'a> {
        let user = self.user()?;
        let call = call(
            user,
            containers(self.fields, |json| self.sizes.read(json, &self.options.types, self.warnings))?,
        );
        self.on_partition(call)
    }

    pub(super) fn on_reservation(&mut self, call: fn(Name<'a>, Resource) -> ResourceCall<'a>) -> Parsed<'a> {
        let call = call(self.user()?, self.resource(Range::Held)?);
        self.on_partition(call)
    }
}
