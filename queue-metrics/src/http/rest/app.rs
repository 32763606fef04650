//! One app, as `/apps` and `/apps/{id}` spell it.

use std::sync::Arc;

use foldhash::HashMap;

use super::writer::Writer;
use super::{millis, percent};
use crate::model::{AppState, FinalState, Resource, Scheduler};
use crate::report::{AppInfo, QueueReport, Report};

/// What an app's figures are measured against.
pub(super) struct AppContext {
    cluster_id: i64,
    now_millis: i64,
    cluster_bytes: i64,
    /// The memory that is due to each queue.
    queue_bytes: HashMap<Arc<str>, i64>,
}

impl AppContext {
    pub(super) fn new(report: &Report) -> Self {
        let cluster_bytes = report.cluster_size().memory_bytes();
        let due = |queue: &QueueReport| {
            let guarantees = queue.settings.all_limits().filter_map(|(_, limits)| limits.guaranteed.as_ref());
            let guaranteed = guarantees.map(Resource::memory_bytes).reduce(i64::saturating_add);
            match report.options.scheduler {
                Scheduler::Fair => queue.settings.fair.fair_share.as_ref().map_or(0, Resource::memory_bytes),
                Scheduler::Capacity => guaranteed.unwrap_or(0),
                Scheduler::Fifo => guaranteed.unwrap_or(cluster_bytes),
            }
        };
        Self {
            cluster_id: millis(report.registered_at),
            now_millis: millis(report.time()),
            cluster_bytes,
            queue_bytes: report.live_queues().map(|queue| (Arc::clone(&queue.path), due(queue))).collect(),
        }
    }

    pub(super) fn write(&self, out: &mut Writer<'_>, app: &AppInfo) {
        out.text("id", app.id()).text("user", app.user()).text("name", name(app)).text("queue", app.queue());
        out.text("state", state(app)).text("finalStatus", final_status(app));
        out.float("progress", app.progress() * 100.0);
        if let Some(url) = app.url() {
            out.text("trackingUrl", url);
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
            out.integer(name, if has_ended(app) { -1 } else { held });
        }
        let (seconds, bytes) = (app.resource_seconds(), app.allocated().memory_bytes());
        out.integer("memorySeconds", seconds.memory_mb()).integer("vcoreSeconds", seconds.vcores());
        let due = self.queue_bytes.get(app.queue()).copied().unwrap_or(0);
        out.float("queueUsagePercentage", percent(bytes, due));
        out.float("clusterUsagePercentage", percent(bytes, self.cluster_bytes));

        let lost = app.preempted().cloned().unwrap_or_default();
        out.integer("preemptedResourceMB", lost.amounts.memory_mb());
        out.integer("preemptedResourceVCores", lost.amounts.vcores());
        out.integer("numNonAMContainerPreempted", lost.containers).integer("numAMContainerPreempted", 0);
        out.integer("preemptedMemorySeconds", lost.work.memory_mb());
        out.integer("preemptedVcoreSeconds", lost.work.vcores());
        out.flag("unmanagedApplication", app.app().is_unmanaged());
    }
}

pub(super) const STATES: [&str; 8] =
    ["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"];

pub(super) const FINAL_STATUSES: [&str; 5] = ["UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"];

pub(super) fn state(app: &AppInfo) -> &'static str {
    match app.state() {
        AppState::New => "SUBMITTED",
        AppState::Pending => "ACCEPTED",
        AppState::Running => "RUNNING",
        AppState::Ended(FinalState::Completed) => "FINISHED",
        AppState::Ended(FinalState::Failed) => "FAILED",
        AppState::Ended(FinalState::Killed) => "KILLED",
    }
}

pub(super) fn final_status(app: &AppInfo) -> &'static str {
    match app.state() {
        AppState::New | AppState::Pending | AppState::Running => "UNDEFINED",
        AppState::Ended(FinalState::Completed) => "SUCCEEDED",
        AppState::Ended(FinalState::Failed) => "FAILED",
        AppState::Ended(FinalState::Killed) => "KILLED",
    }
}

pub(super) fn has_ended(app: &AppInfo) -> bool {
    matches!(app.state(), AppState::Ended(_))
}

pub(super) fn name(app: &AppInfo) -> &str {
    app.app().name().unwrap_or("N/A")
}

pub(super) fn app_type(app: &AppInfo) -> &str {
    app.app().app_type().unwrap_or("YARN")
}
