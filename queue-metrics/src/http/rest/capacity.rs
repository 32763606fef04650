//! The capacity scheduler's queues in `/scheduler`. Figures outside a list of partitions are the default one's.

use std::collections::BTreeSet;

use super::nested::{Nested, Role, max_apps, path};
use super::writer::Writer;
use crate::definitions::capacity::{
    AppLimits, CapacityQueue, DEFAULT_MAX_APPLICATIONS, Mode, NodeLabels, QueueState,
};
use crate::figures::{Ratio, Ratios, Usage};
use crate::model::{DEFAULT_PARTITION, ROOT, Resource};
use crate::report::{QueueReport, Report};

pub(super) struct CapacityDocument {
    report: Report,
    /// In the order of the definitions.
    app_limits: Vec<Option<AppLimits>>,
}

impl CapacityDocument {
    pub(super) fn new(report: Report) -> Self {
        let app_limits =
            report.capacity_queues().map(|queues| queues.app_limits(|label| report.size_of(label)));
        Self { app_limits: app_limits.unwrap_or_default(), report }
    }

    /// Of a queue's users, the document needs only the first with a limit on application masters.
    pub(super) fn prune(queue: &mut QueueReport) {
        let mut users = std::mem::take(&mut queue.users).into_iter();
        queue.users.extend(users.find(|user| user.rows.plain().figures.local().am_limit.is_set()));
    }

    /// With its position among the definitions.
    fn defined(&self, queue: &QueueReport) -> Option<(usize, &CapacityQueue)> {
        let queues = self.report.capacity_queues()?;
        let position = queues.outline.position(&queue.path)?;
        Some((position, &queues.queues[position]))
    }

    fn ratios(&self, position: usize, partition: &str) -> Ratios {
        let mut ratios = self.report.ratios(position, partition);
        if self.report.queues[position].is_cluster() {
            ratios.set(Ratio::Used, ratios.get(Ratio::AbsoluteUsed).unwrap_or(0.0));
            ratios.set(Ratio::Guaranteed, 1.0);
            ratios.set(Ratio::AbsoluteGuaranteed, 1.0);
        }
        ratios
    }

    /// Root has the absolute ones only in its list of partitions.
    fn write_shares(&self, out: &mut Writer<'_>, position: usize, partition: &str, has_absolute: bool) {
        let queue = &self.report.queues[position];
        let ratios = self.ratios(position, partition);
        let percent = |ratio| ratios.get(ratio).unwrap_or(0.0) * 100.0;
        let max = Some(percent(Ratio::Max)).filter(|&max| max > 0.0 && max <= 100.0).unwrap_or(100.0);
        out.float("capacity", percent(Ratio::Guaranteed)).float("usedCapacity", percent(Ratio::Used));
        out.float("maxCapacity", max);
        if has_absolute {
            out.float("absoluteCapacity", percent(Ratio::AbsoluteGuaranteed).clamp(0.0, 100.0));
            out.float("absoluteMaxCapacity", percent(Ratio::AbsoluteMax).clamp(0.0, 100.0));
            out.float("absoluteUsedCapacity", percent(Ratio::AbsoluteUsed).clamp(0.0, 100.0));
        }
        let part = self
            .report
            .defined_shares
            .as_ref()
            .and_then(|defined_shares| defined_shares.part(&queue.path, partition));
        let weight = self.defined(queue).and_then(|(_, defined)| defined.weight(partition));
        out.float("weight", weight.unwrap_or(-1.0));
        out.float("normalizedWeight", part.map_or(0.0, |part| part.normalized_weight));
    }

    /// The guarantee, and the most that the queue can come to hold.
    fn write_amounts(&self, out: &mut Writer<'_>, position: usize, partition: &str, names: [&str; 2]) {
        let queue = &self.report.queues[position];
        let size = self.report.size_of(partition);
        let max = self.report.limit(position, partition).cut(&size);
        let unset = if *path(queue) == *ROOT { size } else { Resource::default() };
        out.resource(names[0], queue.settings.guaranteed_in(partition).unwrap_or(&unset), &self.report.types);
        out.resource(names[1], &max, &self.report.types);
    }

    fn write_partitions(&self, out: &mut Writer<'_>, position: usize, role: Role) {
        let queue = &self.report.queues[position];
        let labels: BTreeSet<_> =
            queue.rows.iter().map(|row| &*row.partition).chain([DEFAULT_PARTITION]).collect();
        let name = "queueCapacitiesByPartition";
        out.open("capacities").open_list(name);
        for label in &labels {
            self.write_shares(out.open_item(name).text("partitionName", label), position, label, true);
            self.write_amounts(out, position, label, ["effectiveMinResource", "effectiveMaxResource"]);
            out.close(name);
        }
        out.close_list().close("capacities");
        if role == Role::Root {
            return;
        }
        let (name, types) = ("resourceUsagesByPartition", &self.report.types);
        out.open("resources").open_list(name);
        for label in &labels {
            let Usage { allocated, pending, reserved, .. } = usage(queue, label);
            out.open_item(name).text("partitionName", label);
            out.resource("used", &(allocated.resource + &reserved.resource), types);
            out.resource("reserved", &reserved.resource, types).resource("pending", &pending.resource, types);
            out.close(name);
        }
        out.close_list().close("resources");
    }

    fn write_below_root(&self, out: &mut Writer<'_>, position: usize) {
        let queue = &self.report.queues[position];
        // A queue that no file names takes after the nearest one above it that does.
        let nearest = self.report.lineage(position).find_map(|queue| Some(self.defined(queue)?.1));
        out.text("state", nearest.map_or(QueueState::Running, |defined| defined.state).name());
        let labels = match nearest.map(|defined| &defined.labels) {
            Some(NodeLabels::Only(labels)) => labels.iter().map(String::as_str).collect(),
            Some(NodeLabels::Any) | None => vec!["*"],
        };
        let figures = &queue.rows.plain().figures;
        let (Usage { allocated, pending, reserved, .. }, apps) = (&figures.usage, &figures.activity().apps);
        out.texts("nodeLabels", &labels).integer("numApplications", apps.pending + apps.running);
        out.resource("resourcesUsed", &(&allocated.resource + &reserved.resource), &self.report.types);
        out.integer("allocatedContainers", allocated.containers);
        out.integer("reservedContainers", reserved.containers)
            .integer("pendingContainers", pending.containers);
        self.write_amounts(
            out,
            position,
            DEFAULT_PARTITION,
            ["minEffectiveCapacity", "maxEffectiveCapacity"],
        );
    }

    fn write_leaf(&self, out: &mut Writer<'_>, position: usize) {
        let queue = &self.report.queues[position];
        let (figures, defined) = (&queue.rows.plain().figures, self.defined(queue));
        let (usage, apps, local) = (&figures.usage, &figures.activity().apps, figures.local());
        out.integer("numActiveApplications", apps.running).integer("numPendingApplications", apps.pending);
        out.integer("numContainers", usage.allocated.containers.saturating_add(usage.reserved.containers));

        let limits = defined.and_then(|(position, _)| *self.app_limits.get(position)?).unwrap_or_else(|| {
            let part = self.ratios(position, DEFAULT_PARTITION).get(Ratio::AbsoluteGuaranteed).unwrap_or(0.0);
            let total = (DEFAULT_MAX_APPLICATIONS as f32 * part.min(1.0)) as u32;
            AppLimits { total, per_user: total }
        });
        out.integer("maxApplications", limits.total).integer("maxApplicationsPerUser", limits.per_user);
        out.float("userLimit", defined.map_or(100.0, |(_, defined)| defined.user_limit));
        out.float("userLimitFactor", defined.map_or(1.0, |(_, defined)| defined.user_limit_factor));

        let of_user = queue.users.first().map_or(local, |user| user.rows.plain().figures.local());
        for (name, resource) in [
            ("AMResourceLimit", local.am_limit.get()),
            ("usedAMResource", &local.am_used),
            ("userAMResourceLimit", of_user.am_limit.get()),
        ] {
            out.resource(name, resource, &self.report.types);
        }
    }
}

impl Nested for CapacityDocument {
    const KIND: &str = "capacityScheduler";
    const LEAF_KIND: &str = "capacitySchedulerLeafQueueInfo";
    const ROOT_FIELD: Option<&str> = None;
    const CHILDREN_FIELD: &str = "queues";

    fn report(&self) -> &Report {
        &self.report
    }

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role) {
        let queue = &self.report.queues[position];
        let (path, defined) = (path(queue), self.defined(queue).map(|(_, defined)| defined));
        out.text("queueName", path.rsplit('.').next().unwrap_or_default()).text("queuePath", &path);
        self.write_shares(out, position, DEFAULT_PARTITION, role != Role::Root);
        out.integer("maxParallelApps", max_apps(queue));
        out.text("mode", defined.map_or(Mode::Percentage, CapacityQueue::mode).name());
        if role != Role::Root {
            self.write_below_root(out, position);
        }
        self.write_partitions(out, position, role);
        if role == Role::Leaf {
            self.write_leaf(out, position);
        }
    }
}

fn usage(queue: &QueueReport, partition: &str) -> Usage {
    queue.rows.get(partition).map(|row| row.figures.usage.clone()).unwrap_or_default()
}
