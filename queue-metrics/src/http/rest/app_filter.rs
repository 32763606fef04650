//! The parameters of `/apps`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::app::{FINAL_STATUSES, STATES};
use super::fault::Fault;
use super::parameters::{Parameters, not_among};
use super::{app, millis};
use crate::model::{ROOT, Scheduler};
use crate::report::{AppInfo, Report};

/// None of these fields is served, so naming one changes nothing.
const DESELECTS: [&str; 5] =
    ["resourceRequests", "timeouts", "appNodeLabelExpression", "amNodeLabelExpression", "resourceInfo"];

/// All but `queue`, which needs the tree. An empty list lets every app pass.
pub(super) struct AppFilter<'a> {
    states: Vec<&'static str>,
    final_status: Option<&'a str>,
    user: Option<&'a str>,
    name: Option<&'a str>,
    types: BTreeSet<String>,
    tags: BTreeSet<String>,
    started: RangeInclusive<i64>,
    finished: RangeInclusive<i64>,
    pub(super) limit: usize,
}

impl<'a> AppFilter<'a> {
    pub(super) fn new(parameters: &'a Parameters) -> Result<Self, Fault> {
        let words = |name, known| parameters.words(name, known).map_err(Fault::BadRequest);
        words("deSelects", &DESELECTS)?;
        let final_status = parameters.first("finalStatus");
        if let Some(other) = final_status.filter(|status| !FINAL_STATUSES.contains(status)) {
            return Err(Fault::IllegalArgument(not_among("finalStatus", other, &FINAL_STATUSES)));
        }
        Ok(Self {
            states: [words("states", &STATES)?, words("state", &STATES)?].concat(),
            final_status,
            user: parameters.first("user"),
            name: parameters.first("name"),
            types: parameters.list("applicationTypes"),
            tags: parameters.list("applicationTags"),
            started: period(parameters, "startedTimeBegin", "startedTimeEnd")?,
            finished: period(parameters, "finishedTimeBegin", "finishedTimeEnd")?,
            limit: number(parameters, "limit", 1)?
                .and_then(|limit| limit.try_into().ok())
                .unwrap_or(usize::MAX),
        })
    }

    pub(super) fn passes(&self, app: &AppInfo) -> bool {
        (self.states.is_empty() || self.states.contains(&app::state(app)))
            && self.final_status.is_none_or(|status| status == app::final_status(app))
            && self.user.is_none_or(|user| user == app.user())
            && self.name.is_none_or(|name| name == app::name(app))
            && (self.types.is_empty() || self.types.contains(&app::app_type(app).to_lowercase()))
            && (self.tags.is_empty() || app.app().tags().any(|tag| self.tags.contains(&tag.to_lowercase())))
            && self.started.contains(&millis(app.submitted_at()))
            && self.finished.contains(&app.finished_at().map_or(0, millis))
    }
}

/// The path that `queue` stands for: itself, or the only one that ends in it. Only the capacity scheduler refuses
/// any other.
pub(super) fn queue_path<'a>(queue: &'a str, report: &'a Report) -> Result<&'a str, Fault> {
    let paths = || report.live_queues().map(|own| &*own.path);
    if paths().any(|path| path == queue) {
        return Ok(queue);
    }
    let below_root = format!("{ROOT}.{queue}");
    let mut namesakes = paths().filter(|path| path.rsplit('.').next() == Some(queue));
    match (namesakes.next(), namesakes.next(), report.options.scheduler) {
        (Some(only), None, _) => Ok(only),
        (None, _, Scheduler::Capacity) => Err(Fault::BadRequest(format!("there is no queue {queue}"))),
        (_, _, Scheduler::Capacity) => {
            Err(Fault::BadRequest(format!("several queues are called {queue}; give the whole path")))
        }
        _ => Ok(paths().find(|&path| path == below_root).unwrap_or(queue)),
    }
}

fn period(parameters: &Parameters, begin: &str, end: &str) -> Result<RangeInclusive<i64>, Fault> {
    let period = number(parameters, begin, 0)?.unwrap_or(0)..=number(parameters, end, 0)?.unwrap_or(i64::MAX);
    if period.is_empty() {
        Err(Fault::BadRequest(format!("{end} must not be before {begin}")))
    } else {
        Ok(period)
    }
}

fn number(parameters: &Parameters, name: &str, least: i64) -> Result<Option<i64>, Fault> {
    let parse = |text: &str| {
        let fault =
            || Fault::BadRequest(format!("{name} must be a whole number from {least} up, not {text}"));
        text.parse().ok().filter(|&number| number >= least).ok_or_else(fault)
    };
    parameters.first(name).map(parse).transpose()
}
