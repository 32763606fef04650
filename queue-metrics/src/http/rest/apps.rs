//! `/apps`, `/apps/{id}` and `/appstatistics`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use metrics2::http::Parts;

use super::writer::Writer;
use super::{Call, Fault, Parameters, list_of, millis, not_among};
use crate::definitions::Calculator;
use crate::model::{AppState, DEFAULT_PARTITION, FinalState, ROOT, Resource, Scheduler};
use crate::report::{AppInfo, Pick, Query, Report, Window};

/// Newest first, and cut to `limit` last, because clients take the answer for the latest apps.
pub(super) fn list(call: &Call<'_>) -> Result<Parts, Fault> {
    let filter = AppFilter::new(&call.parameters)?;
    let (passes, queue) = (|app: &AppInfo| filter.passes(app), call.parameters.first("queue"));
    // Only the report can say which path a queue's name stands for.
    let rows = if queue.is_some() { Window::ALL } else { 0..filter.limit };
    let mut report =
        call.tree.report(Query { apps: Pick::Matching(&passes, rows), infers_sizes: true, ..Query::new() });
    let mut apps = std::mem::take(&mut report.apps.rows);
    let queue = queue.map(|queue| queue_path(queue, &report)).transpose()?;
    let is_in = |app: &AppInfo, path| if app.has_ended() { app.queue() == path } else { app.is_in(path) };
    apps.retain(|app| queue.is_none_or(|path| is_in(app, path)));
    apps.truncate(filter.limit);
    apps.shrink_to_fit();
    let context = AppContext::new(&report);
    Ok(list_of(call.format, ["apps", "app"], apps, move |out, app| context.write(out, app)))
}

pub(super) fn one(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let ((id, part), format) = (call.id(), call.format);
    let query =
        Query { apps: Pick::One(&id), skips_queues: !part.is_empty(), infers_sizes: true, ..Query::new() };
    let report = call.tree.report(query);
    let app = report.apps().first().ok_or_else(|| Fault::NotFound(format!("app with id: {id} not found")))?;
    Ok(match part {
        "" => Writer::whole(format, "app", |out| AppContext::new(&report).write(out, app)),
        "state" => Writer::bare(format, "appstate", |out| _ = out.text("state", state(app))),
        "queue" => Writer::bare(format, "appqueue", |out| _ = out.text("queue", app.queue())),
        "priority" => Writer::bare(format, "applicationpriority", |out| {
            _ = out.integer("priority", app.app().priority())
        }),
        _ => return Err(Fault::no_such_path()),
    })
}

pub(super) fn statistics(call: &Call<'_>) -> Result<Vec<u8>, Fault> {
    let asked = call.parameters.words("states", &STATES).map_err(Fault::BadRequest)?;
    let states = if asked.is_empty() { &STATES[..] } else { &asked };
    let types = call.parameters.list("applicationTypes");
    if types.len() > 1 {
        return Err(Fault::BadRequest("applicationTypes may name only one type".to_owned()));
    }
    let kind = types.first().map_or("*", String::as_str);
    let report = call.tree.report(Query::new().without_queues().with_apps());
    let of_kind = report.apps().iter().filter(|app| kind == "*" || app_type(app).to_lowercase() == kind);
    let found: Vec<_> = of_kind.map(state).collect();
    Ok(Writer::whole(call.format, "appStatInfo", |out| {
        out.open_list("statItem");
        for state in states {
            let count = found.iter().filter(|own| *own == state).count();
            out.open_item("statItem").text("state", state).text("type", kind);
            out.integer("count", count as u64).close("statItem");
        }
        out.close_list();
    }))
}

/// None of these fields is served, so naming one changes nothing.
const DESELECTS: [&str; 5] =
    ["resourceRequests", "timeouts", "appNodeLabelExpression", "amNodeLabelExpression", "resourceInfo"];

/// The parameters of `/apps` but `queue`, which needs the report. An empty list lets every app pass.
struct AppFilter<'a> {
    states: Vec<&'static str>,
    final_status: Option<&'a str>,
    user: Option<&'a str>,
    name: Option<&'a str>,
    types: BTreeSet<String>,
    tags: BTreeSet<String>,
    started: RangeInclusive<i64>,
    finished: RangeInclusive<i64>,
    limit: usize,
}

impl<'a> AppFilter<'a> {
    fn new(parameters: &'a Parameters) -> Result<Self, Fault> {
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

    fn passes(&self, app: &AppInfo) -> bool {
        (self.states.is_empty() || self.states.contains(&state(app)))
            && self.final_status.is_none_or(|status| status == final_status(app))
            && self.user.is_none_or(|user| user == app.user())
            && self.name.is_none_or(|wanted| wanted == name(app))
            && (self.types.is_empty() || self.types.contains(&app_type(app).to_lowercase()))
            && (self.tags.is_empty() || app.app().tags().any(|tag| self.tags.contains(&tag.to_lowercase())))
            && self.started.contains(&millis(app.submitted_at()))
            && self.finished.contains(&app.finished_at().map_or(0, millis))
    }
}

/// The path that `queue` stands for: itself, or the only one that ends in it. Only the capacity scheduler refuses
/// any other.
fn queue_path<'a>(queue: &'a str, report: &'a Report) -> Result<&'a str, Fault> {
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

/// What an app's figures are measured against.
struct AppContext {
    cluster_id: i64,
    now_millis: i64,
    cluster: Yardstick,
    /// What is due to each queue, in each partition in which it holds containers.
    queues: HashMap<Arc<str>, Vec<(Arc<str>, Yardstick)>>,
}

/// What counts as 100 percent.
struct Yardstick {
    whole: Resource,
    size: Resource,
    calculator: Calculator,
}

impl Yardstick {
    /// For the queue at `position`, or the cluster. Only the capacity scheduler has a calculator.
    fn new(report: &Report, position: usize, partition: &str, [whole, size]: [Resource; 2]) -> Self {
        let is_capacity = report.options.scheduler == Scheduler::Capacity;
        let calculator =
            if is_capacity { report.calculator(position, partition) } else { Calculator::Memory };
        Self { whole, size, calculator }
    }

    fn percent(&self, app: &AppInfo) -> f32 {
        (self.calculator.ratio(app.allocated(), &self.whole, &self.size) * 100.0) as f32
    }
}

impl AppContext {
    fn new(report: &Report) -> Self {
        let cluster = report.cluster_size();
        let mut queues = HashMap::<_, Vec<_>>::default();
        for (position, queue) in report.asked_queues() {
            for row in queue.rows.iter().filter(|row| !row.figures.usage.allocated.is_zero()) {
                let (partition, guarantee) = (&row.partition, queue.settings.guaranteed_in(&row.partition));
                let due = match report.options.scheduler {
                    Scheduler::Fair => queue.settings.fair.fair_share.as_ref(),
                    Scheduler::Capacity => guarantee,
                    Scheduler::Fifo => guarantee.or(Some(cluster)),
                };
                let sizes = [due.cloned().unwrap_or_default(), report.size_of(partition)];
                let yardstick = Yardstick::new(report, position, partition, sizes);
                queues.entry(Arc::clone(&queue.path)).or_default().push((Arc::clone(partition), yardstick));
            }
        }
        Self {
            cluster_id: millis(report.registered_at),
            now_millis: millis(report.time()),
            cluster: Yardstick::new(report, 0, DEFAULT_PARTITION, [cluster.clone(), cluster.clone()]),
            queues,
        }
    }

    fn write(&self, out: &mut Writer<'_>, app: &AppInfo) {
        out.text("id", app.id()).text("user", app.user()).text("name", name(app)).text("queue", app.queue());
        out.text("state", state(app)).text("finalStatus", final_status(app));
        out.float("progress", app.progress() * 100.0);
        let url = app.url().filter(|_| !matches!(app.state(), AppState::New | AppState::Pending));
        let owner = if app.has_ended() { "History" } else { "ApplicationMaster" };
        out.text("trackingUI", url.map_or("UNASSIGNED", |_| owner));
        if let Some(url) = url {
            out.text("trackingUrl", &[if url.contains("://") { "" } else { "http://" }, url].concat());
        }
        out.text("diagnostics", app.diagnostics().unwrap_or_default()).integer("clusterId", self.cluster_id);
        let tags: Vec<_> = app.app().tags().map(str::to_lowercase).collect();
        out.text("applicationType", app_type(app)).text("applicationTags", &tags.join(","));
        out.integer("priority", app.app().priority());

        let (started, finished) = (millis(app.submitted_at()), app.finished_at().map(millis));
        out.integer("startedTime", started).integer("launchTime", app.started_at().map_or(0, millis));
        out.integer("finishedTime", finished.unwrap_or(0));
        out.integer("elapsedTime", (finished.unwrap_or(self.now_millis) - started).max(0));

        for (name, held) in [
            ("allocatedMB", app.allocated().memory_mb()),
            ("allocatedVCores", app.allocated().vcores()),
            ("reservedMB", app.reserved().memory_mb()),
            ("reservedVCores", app.reserved().vcores()),
            ("runningContainers", app.allocated_containers()),
        ] {
            out.integer(name, if app.has_ended() { -1 } else { held });
        }
        let seconds = app.resource_seconds();
        out.integer("memorySeconds", seconds.memory_mb()).integer("vcoreSeconds", seconds.vcores());
        let due = self.queues.get(app.queue()).and_then(|partitions| partitions.first());
        out.float("queueUsagePercentage", due.map_or(0.0, |(_, due)| due.percent(app)));
        out.float("clusterUsagePercentage", self.cluster.percent(app));

        let lost = app.preempted().cloned().unwrap_or_default();
        out.integer("preemptedResourceMB", lost.amounts.memory_mb());
        out.integer("preemptedResourceVCores", lost.amounts.vcores());
        out.integer("numNonAMContainerPreempted", lost.containers).integer("numAMContainerPreempted", 0);
        out.integer("preemptedMemorySeconds", lost.work.memory_mb());
        out.integer("preemptedVcoreSeconds", lost.work.vcores());
        out.flag("unmanagedApplication", app.app().is_unmanaged());
    }
}

const STATES: [&str; 8] =
    ["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"];

const FINAL_STATUSES: [&str; 5] = ["UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"];

fn state(app: &AppInfo) -> &'static str {
    match app.state() {
        AppState::New => "SUBMITTED",
        AppState::Pending => "ACCEPTED",
        AppState::Running => "RUNNING",
        AppState::Ended(FinalState::Completed) => "FINISHED",
        AppState::Ended(FinalState::Failed) => "FAILED",
        AppState::Ended(FinalState::Killed) => "KILLED",
    }
}

fn final_status(app: &AppInfo) -> &'static str {
    match app.state() {
        AppState::New | AppState::Pending | AppState::Running => "UNDEFINED",
        AppState::Ended(FinalState::Completed) => "SUCCEEDED",
        AppState::Ended(FinalState::Failed) => "FAILED",
        AppState::Ended(FinalState::Killed) => "KILLED",
    }
}

fn name(app: &AppInfo) -> &str {
    app.app().name().unwrap_or("N/A")
}

fn app_type(app: &AppInfo) -> &str {
    app.app().app_type().unwrap_or("YARN")
}
