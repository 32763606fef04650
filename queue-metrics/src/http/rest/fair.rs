//! The fair scheduler's queues in `/scheduler`. It knows no partitions, so figures are summed over them.

use super::nested::{Nested, Role, max_apps, path};
use super::writer::Writer;
use crate::definitions::{QueueDefinitions, Queues};
use crate::figures::{FairShares, Usage};
use crate::model::Resource;
use crate::report::{QueueReport, Report};

pub(super) struct FairDocument(pub(super) Report);

impl Nested for FairDocument {
    const KIND: &str = "fairScheduler";
    const LEAF_KIND: &str = "fairSchedulerLeafQueueInfo";
    const ROOT_FIELD: Option<&str> = Some("rootQueue");
    const CHILDREN_FIELD: &str = "childQueues";

    fn report(&self) -> &Report {
        &self.0
    }

    fn is_leaf(&self, queue: &QueueReport) -> bool {
        let Some(Queues::Fair(defined)) = self.0.options.definitions.as_ref().map(QueueDefinitions::queues)
        else {
            return true;
        };
        defined.outline.position(&queue.path).is_none_or(|position| defined.queues[position].is_leaf)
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
