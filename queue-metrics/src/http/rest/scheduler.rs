//! `/scheduler`, whose shape depends on the scheduler.

use std::collections::BTreeSet;

use metrics2::http::Parts;

use super::nested::{INFO, Nested, Role, SCHEDULER, max_apps, nested, path};
use super::writer::Writer;
use super::{Call, Fault, percent};
use crate::definitions::Queues;
use crate::definitions::capacity::{
    AppLimits, CapacityQueue, Creation, DEFAULT_MAX_APPLICATIONS, Mode, NodeLabels, QueueState,
};
use crate::figures::{FairShares, Ratio, Ratios, Usage};
use crate::http::Format;
use crate::model::{DEFAULT_PARTITION, ROOT, Resource, Scheduler};
use crate::report::{Query, QueueReport, Report};
use crate::views::ClusterMetricsInfo;

pub(super) fn document(call: &Call<'_>) -> Result<Parts, Fault> {
    let (tree, format) = (&call.tree, call.format);
    let query = Query { infers_sizes: true, ..Query::new() };
    Ok(match tree.scheduler() {
        Scheduler::Capacity => {
            let query = Query { prune: Some(&CapacityDocument::prune), ..query.with_users() };
            nested(format, CapacityDocument::new(tree.report(query)))
        }
        Scheduler::Fair => nested(format, FairDocument(tree.report(query))),
        Scheduler::Fifo => fifo(format, &ClusterMetricsInfo::new(tree)).into(),
    })
}

/// It has no queues, and its ratios are fractions.
fn fifo(format: Format, cluster: &ClusterMetricsInfo) -> Vec<u8> {
    Writer::whole(format, SCHEDULER, |out| {
        out.open_as(INFO, "fifoScheduler").float("capacity", 1.0);
        out.float("usedCapacity", percent(cluster.allocated_mb, cluster.total_mb) / 100.0);
        out.text("qstate", "RUNNING");
        out.integer("numNodes", cluster.active_nodes + cluster.decommissioning_nodes);
        out.integer("usedNodeCapacity", cluster.allocated_mb)
            .integer("availNodeCapacity", cluster.available_mb);
        out.integer("totalNodeCapacity", cluster.total_mb);
        out.integer("numContainers", cluster.containers_allocated).close(INFO);
    })
}

/// The capacity scheduler's queues. Figures outside a list of partitions are the default one's.
struct CapacityDocument {
    report: Report,
    /// In the order of the definitions.
    app_limits: Vec<Option<AppLimits>>,
}

impl CapacityDocument {
    fn new(report: Report) -> Self {
        let app_limits =
            report.capacity_queues().map(|queues| queues.app_limits(|label| report.size_of(label)));
        Self { app_limits: app_limits.unwrap_or_default(), report }
    }

    /// Of a queue's users, the document needs only the first with a limit on application masters.
    fn prune(queue: &mut QueueReport) {
        let mut users = std::mem::take(&mut queue.users).into_iter();
        queue.users.extend(users.find(|user| user.rows.plain().figures.local().am_limit.is_set()));
    }

    /// With its position among the definitions.
    fn defined(&self, queue: &QueueReport) -> Option<(usize, &CapacityQueue)> {
        let queues = self.report.capacity_queues()?;
        let position = queues.outline.find(&queue.path)?;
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
        let nearest = self.report.nearest_capacity_queue(position);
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

    fn is_leaf(&self, queue: &QueueReport) -> bool {
        self.defined(queue).is_none_or(|(_, defined)| defined.makes.is_none())
    }

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role) {
        let queue = &self.report.queues[position];
        let (path, defined) = (path(queue), self.defined(queue).map(|(_, defined)| defined));
        out.text("queueName", path.rsplit('.').next().unwrap_or_default()).text("queuePath", &path);
        self.write_shares(out, position, DEFAULT_PARTITION, role != Role::Root);
        out.integer("maxParallelApps", max_apps(queue));
        out.text("mode", defined.map_or(Mode::Percentage, CapacityQueue::mode).name());
        out.text("queueType", if role == Role::Leaf { "leaf" } else { "parent" });
        let method = match defined.and_then(|defined| defined.made) {
            None => "static",
            Some(Creation::Managed) => "dynamicLegacy",
            Some(Creation::Flexible) => "dynamicFlexible",
        };
        out.text("creationMethod", method);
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

/// The fair scheduler's queues. It knows no partitions, so figures are summed over them.
struct FairDocument(Report);

impl Nested for FairDocument {
    const KIND: &str = "fairScheduler";
    const LEAF_KIND: &str = "fairSchedulerLeafQueueInfo";
    const ROOT_FIELD: Option<&str> = Some("rootQueue");
    const CHILDREN_FIELD: &str = "childQueues";

    fn report(&self) -> &Report {
        &self.0
    }

    fn is_leaf(&self, queue: &QueueReport) -> bool {
        let Some(Queues::Fair(defined)) = self.0.defined_shares.as_ref().map(|shares| shares.queues()) else {
            return true;
        };
        defined.outline.find(&queue.path).is_none_or(|position| defined.queues[position].is_leaf)
    }

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role) {
        let (queue, cluster) = (&self.0.queues[position], self.0.cluster_size());
        let (settings, figures, none) =
            (&queue.settings, queue.rows.across_partitions(), Resource::default());
        // YARN shows a queue's own maximum share here, even where its parent allows less.
        let (Usage { allocated, pending, reserved, .. }, limit) = (&figures.usage, settings.limits.limit());
        let FairShares { fair_share, steady_fair_share, max_am_share, am_resource_usage } = &settings.fair;
        let unset_share = if role == Role::Root { cluster } else { &none };

        out.integer("maxApps", max_apps(queue));
        for (name, resource) in [
            ("minResources", settings.limits.guaranteed.as_ref().unwrap_or(&none)),
            ("maxResources", &limit.cut(cluster)),
            ("usedResources", &allocated.resource),
            ("amUsedResources", am_resource_usage.as_ref().unwrap_or(&none)),
            ("amMaxResources", max_am_share.as_ref().unwrap_or(&none)),
            ("demandResources", &limit.cut(&(&allocated.resource + &pending.resource))),
            ("steadyFairResources", steady_fair_share.as_ref().unwrap_or(unset_share)),
            ("fairResources", fair_share.as_ref().unwrap_or(unset_share)),
            ("clusterResources", cluster),
            ("reservedResources", &reserved.resource),
        ] {
            out.resource(name, resource, &self.0.types);
        }
        out.integer("pendingContainers", pending.containers)
            .integer("allocatedContainers", allocated.containers);
        out.integer("reservedContainers", reserved.containers).text("queueName", &path(queue));
        out.text("schedulingPolicy", settings.scheduling_policy.as_deref().unwrap_or("fair"));
        if role == Role::Leaf {
            let apps = &figures.activity().apps;
            out.integer("numPendingApps", apps.pending).integer("numActiveApps", apps.running);
        }
    }
}
