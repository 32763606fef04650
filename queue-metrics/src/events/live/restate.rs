//! The live state and the set limits, as the events that would give them to another replay.

use std::collections::BTreeSet;

use super::LiveHandles;
use crate::events::event::{AppUpdate, ContainerUpdate, NodeUpdate, Op, RatioKind, ResourceKind, Text};
use crate::events::history::{History, Key};
use crate::figures::{Limits, Maximum, Ratio, Settings};
use crate::model::Resource;
use crate::report::Query;

const RATIOS: [(Ratio, RatioKind); 6] = [
    (Ratio::Used, RatioKind::UsedCapacity),
    (Ratio::AbsoluteUsed, RatioKind::AbsoluteUsedCapacity),
    (Ratio::Guaranteed, RatioKind::GuaranteedCapacity),
    (Ratio::AbsoluteGuaranteed, RatioKind::GuaranteedAbsoluteCapacity),
    (Ratio::Max, RatioKind::MaxCapacity),
    (Ratio::AbsoluteMax, RatioKind::MaxAbsoluteCapacity),
];

impl LiveHandles {
    pub(crate) fn restate(&self, history: &History) -> Vec<Op<'static>> {
        let report = self.tree.report(Query::new().with_nodes());
        let mut ops: Vec<_> =
            report.live_queues().flat_map(|queue| settings(&queue.path, &queue.set)).collect();
        ops.push(Op::BeginRestate);
        ops.extend(report.nodes().iter().map(|info| {
            let mut node =
                NodeUpdate::new(owned(info.id())).state(info.state()).resource(info.capability().clone());
            (node.partition, node.utilized) = (Some(owned(info.partition())), info.utilized().cloned());
            (node.rack, node.report) = (info.rack().map(owned), info.health_report().map(owned));
            node.into()
        }));
        let sorted = |keys: &mut dyn Iterator<Item = &Key>| keys.copied().collect::<BTreeSet<Key>>();
        ops.extend(sorted(&mut self.apps.keys()).into_iter().filter_map(|key| self.app(history, key)));
        ops.extend(
            sorted(&mut self.containers.keys()).into_iter().filter_map(|key| self.container(history, key)),
        );
        ops.push(Op::EndRestate);
        ops
    }

    fn app(&self, history: &History, key: Key) -> Option<Op<'static>> {
        let (now, info) = (history.app_now(key)?, self.apps.get(&key)?.thing.handle.record().info()?);
        let mut app =
            AppUpdate::new(owned(now.id)).state(now.state).queue(owned(now.queue)).user(owned(now.user));
        (app.name, app.app_type) = (info.app().name().map(owned), info.app().app_type().map(owned));
        app.tags =
            Some(info.app().tags().map(String::from).collect::<Vec<_>>()).filter(|tags| !tags.is_empty());
        app.priority = Some(info.app().priority()).filter(|&priority| priority != 0);
        app.progress = Some(info.progress()).filter(|&progress| progress != 0.0);
        (app.diagnostics, app.url) = (info.diagnostics().map(owned), info.url().map(owned));
        (app.unmanaged, app.eligible) =
            (now.is_unmanaged.then_some(true), now.eligible.map(|date| date.time()));
        (app.since, app.started) = (Some(now.submitted.time()), now.started.map(|date| date.time()));
        app.billed_partition = history.billed_partition_of_app(key).map(owned);
        Some(app.into())
    }

    fn container(&self, history: &History, key: Key) -> Option<Op<'static>> {
        let (spec, app, _) = history.container_now(key)?;
        let mut it = ContainerUpdate::new(owned(history.container_id(key)))
            .state(spec.state)
            .resource(spec.size.clone());
        it.app = Some(owned(self.apps.get(&app)?.thing.handle.app().id()));
        it.node = spec.node.and_then(|node| self.node_record(history, node)).map(|node| owned(node.id()));
        (it.partition, it.locality) = (spec.partition.map(|label| owned(label)), spec.locality);
        (it.count, it.preempted) =
            ((spec.count != 1).then_some(spec.count), (spec.preempted != 0).then_some(spec.preempted));
        it.since = history.container_since(key).map(|date| date.time());
        it.billed_partition = spec.billed_partition.map(|label| owned(label));
        Some(it.into())
    }
}

/// Makes a queue, and sets what its scheduler has set.
fn settings(path: &str, set: &Settings) -> Vec<Op<'static>> {
    let resource = |kind, partition: &str, resource: &Resource| Op::SetResource {
        queue: owned(path),
        kind,
        partition: owned(partition),
        user: None,
        resource: resource.clone(),
    };
    let mut ops = vec![Op::AddQueue { queue: owned(path) }];
    for (partition, Limits { guaranteed, max }) in set.all_limits() {
        ops.extend(guaranteed.iter().map(|amounts| resource(ResourceKind::Guaranteed, partition, amounts)));
        ops.extend(match max {
            Some(Maximum::ZeroLifts(amounts)) => Some(resource(ResourceKind::Max, partition, amounts)),
            Some(Maximum::ZeroBans(amounts)) => Some(Op::SetLimit {
                queue: owned(path),
                partition: owned(partition),
                resource: amounts.clone(),
            }),
            Some(Maximum::Defined { .. }) | None => None,
        });
    }
    for (kind, share) in [
        (ResourceKind::FairShare, &set.fair.fair_share),
        (ResourceKind::SteadyFairShare, &set.fair.steady_fair_share),
        (ResourceKind::MaxAmShare, &set.fair.max_am_share),
        (ResourceKind::AmResourceUsage, &set.fair.am_resource_usage),
    ] {
        ops.extend(share.iter().map(|share| resource(kind, "", share)));
    }
    for (ratio, kind) in RATIOS {
        ops.extend(set.ratios.get(ratio).map(|value| Op::SetRatio { queue: owned(path), kind, value }));
    }
    ops.extend(
        set.max_apps.map(|_| Op::SetMaxApps { queue: owned(path), value: set.app_limit().unwrap_or(0) }),
    );
    let policy = set.scheduling_policy.as_deref().map(owned);
    ops.extend(policy.map(|policy| Op::SetSchedulingPolicy { queue: owned(path), policy }));
    ops
}

fn owned(text: &str) -> Text<'static> {
    text.to_owned().into()
}
