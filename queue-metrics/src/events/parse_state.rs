//! Reads the fields of the state lines.

use std::borrow::Cow;
use std::time::SystemTime;

use serde_json::value::RawValue;

use super::error::{Cause, expected};
use super::event::Event;
use super::line::{LOCALITIES, Line, NODE_STATES, Parsed};
use super::numbers::Range;
use super::statement::{
    AppLine, AppPhase, ContainerLine, ContainerPhase, ContainerState, NodeLine, Statement,
};
use super::words::{flag, name, one_of};
use super::{numbers, times, words};
use crate::model::{FinalState, Resource};

const MAX_TAGS: usize = 100;

/// For an app's address and a node's health report.
const MAX_REMARK_BYTES: usize = 4096;

const APP_STATES: [(&str, AppPhase); 7] = [
    ("new", AppPhase::New),
    ("pending", AppPhase::Pending),
    ("running", AppPhase::Running),
    ("completed", AppPhase::Ended(FinalState::Completed)),
    ("failed", AppPhase::Ended(FinalState::Failed)),
    ("killed", AppPhase::Ended(FinalState::Killed)),
    ("detached", AppPhase::Detached),
];

const CONTAINER_STATES: [(&str, ContainerState); 5] = [
    ("pending", ContainerState::Live(ContainerPhase::Pending)),
    ("reserved", ContainerState::Live(ContainerPhase::Reserved)),
    ("running", ContainerState::Live(ContainerPhase::Running)),
    ("finished", ContainerState::Finished),
    ("preempted", ContainerState::Preempted),
];

impl<'a> Line<'a, '_> {
    pub(super) fn set_node(&mut self) -> Parsed<'a> {
        Ok(Event::State(Statement::Node(NodeLine {
            id: self.fields.required("node", id)?,
            state: self.fields.optional("state", one_of(&NODE_STATES))?,
            resource: self.amounts("resource")?,
            partition: self.fields.optional("partition", name)?,
            rack: self.fields.optional("rack", name)?,
            report: self.fields.optional("report", remark)?,
            utilized: self.amounts("utilized")?,
        })))
    }

    pub(super) fn set_app(&mut self) -> Parsed<'a> {
        Ok(Event::State(Statement::App(AppLine {
            id: self.fields.required("app", id)?,
            state: self.fields.optional("state", one_of(&APP_STATES))?,
            queue: self.fields.optional("queue", words::path)?,
            user: self.fields.optional("user", name)?,
            name: self.fields.optional("name", name)?,
            app_type: self.fields.optional("type", name)?,
            tags: self.fields.optional("tags", tags)?,
            priority: self.fields.optional("priority", priority)?,
            progress: self.fields.optional("progress", progress)?,
            diagnostics: self.fields.optional("diagnostics", words::id)?,
            url: self.fields.optional("url", remark)?,
            unmanaged: self.fields.optional("unmanaged", flag)?,
            since: self.since()?,
        })))
    }

    pub(super) fn set_container(&mut self) -> Parsed<'a> {
        Ok(Event::State(Statement::Container(ContainerLine {
            id: self.fields.required("container", id)?,
            state: self.fields.optional("state", one_of(&CONTAINER_STATES))?,
            app: self.fields.optional("app", id)?,
            resource: self.amounts("resource")?,
            node: self.fields.optional("node", name)?,
            partition: self.fields.optional("partition", name)?,
            count: self.fields.optional("count", numbers::count)?.map(i64::cast_unsigned),
            locality: self.fields.optional("locality", one_of(&LOCALITIES))?,
            since: self.since()?,
        })))
    }

    fn amounts(&mut self, field: &'static str) -> Result<Option<Resource>, Cause> {
        self.fields.optional(field, |json| self.sizes.read(json, &self.options.types, self.warnings))
    }

    fn since(&mut self) -> Result<Option<SystemTime>, Cause> {
        self.fields.optional("since", |json| times::time(json, self.options.time_unit))
    }
}

fn id(json: &str) -> Result<Cow<'_, str>, Cause> {
    Some(name(json)?).filter(|id| !id.is_empty()).ok_or_else(|| expected("an id", json))
}

fn remark(json: &str) -> Result<Cow<'_, str>, Cause> {
    Some(words::id(json)?)
        .filter(|text| text.len() <= MAX_REMARK_BYTES)
        .ok_or_else(|| format!("longer than {MAX_REMARK_BYTES} bytes"))
}

/// A list, or one string with commas, as YARN writes them.
fn tags(json: &str) -> Result<Vec<String>, Cause> {
    let tags: Vec<String> = match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(list) => list
            .into_iter()
            .take(MAX_TAGS + 1)
            .map(|tag| name(tag.get()).map(String::from))
            .collect::<Result<_, _>>()?,
        Err(_) => {
            name(json)?.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
        }
    };
    if tags.len() > MAX_TAGS { Err(format!("more than {MAX_TAGS} tags")) } else { Ok(tags) }
}

fn priority(json: &str) -> Result<i32, Cause> {
    Range::Available.whole(json, String::new)?.try_into().map_err(|_| expected("a 32-bit whole number", json))
}

fn progress(json: &str) -> Result<f32, Cause> {
    Some(numbers::ratio(json)?)
        .filter(|done| (0.0..=1.0).contains(done))
        .ok_or_else(|| expected("a fraction from 0 to 1", json))
}
