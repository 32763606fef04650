//! The fair scheduler's queues in `/scheduler`. It knows no partitions, so figures are summed over them.

use super::scheduler::{Nested, Role, cluster_size, max_apps, path, sizes_and_division};
use super::writer::Writer;
use crate::definitions::fair::FairQueue;
use crate::definitions::{QueueDefinitions, Queues};
use crate::figures::{FairShares, Usage};
use crate::ledger::Ledger;
use crate::model::Resource;
use crate::report::{QueueReport, Report, UserScope};
use crate::views::ClusterMetricsInfo;

pub(super) struct FairDocument {
    report: Report,
    cluster: Resource,
    definitions: Option<QueueDefinitions>,
}

impl FairDocument {
    pub(super) fn new(ledger: &Ledger) -> Self {
        let mut report = ledger.report(UserScope::Nobody);
        sizes_and_division(ledger, &mut report);
        let cluster = cluster_size(&report, || ClusterMetricsInfo::of(ledger, &report));
        Self { report, cluster, definitions: ledger.options.definitions.clone() }
    }

    fn defined(&self, queue: &QueueReport) -> Option<&FairQueue> {
        let Queues::Fair(queues) = self.definitions.as_ref()?.queues() else { return None };
        queues.queues.get(queues.outline.position(queue.info.path())?)
    }
}

impl Nested for FairDocument {
    const KIND: &str = "fairScheduler";
    const LEAF_KIND: &str = "fairSchedulerLeafQueueInfo";
    const ROOT_FIELD: Option<&str> = Some("rootQueue");
    const CHILDREN_FIELD: &str = "childQueues";

    fn report(&self) -> &Report {
        &self.report
    }

    fn is_leaf(&self, queue: &QueueReport) -> bool {
        self.defined(queue).is_none_or(|defined| defined.is_leaf)
    }

    fn write(&self, out: &mut Writer<'_>, position: usize, role: Role) {
        let queue = &self.report.queues[position];
        let (settings, figures, none) =
            (&queue.settings, queue.rows.across_partitions(), Resource::default());
        let (Usage { allocated, pending, reserved, .. }, limit) = (&figures.usage, &settings.limits.limit);
        let FairShares { fair_share, steady_fair_share, max_am_share, am_resource_usage } = &settings.fair;
        let unset_share = if role == Role::Root { &self.cluster } else { &none };

        out.integer("maxApps", max_apps(queue, self.defined(queue).and_then(|defined| defined.max_apps)));
        for (name, resource) in [
            ("minResources", settings.limits.guaranteed.as_ref().unwrap_or(&none)),
            ("maxResources", &limit.cut(&self.cluster)),
            ("usedResources", &allocated.resource),
            ("amUsedResources", am_resource_usage.as_ref().unwrap_or(&none)),
            ("amMaxResources", max_am_share.as_ref().unwrap_or(&none)),
            ("demandResources", &limit.cut(&(&allocated.resource + &pending.resource))),
            ("steadyFairResources", steady_fair_share.as_ref().unwrap_or(unset_share)),
            ("fairResources", fair_share.as_ref().unwrap_or(unset_share)),
            ("clusterResources", &self.cluster),
            ("reservedResources", &reserved.resource),
        ] {
            out.resource(name, resource, &self.report.types);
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
