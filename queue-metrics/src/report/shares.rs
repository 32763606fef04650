//! What a tree's queue definitions come to in a cluster of one size.
//!
//! Nothing is worked out when a node joins or a queue is made. The first reader after such a change divides the cluster,
//! and later readers share the result.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::QueueReport;
use crate::definitions::capacity::{CapacityQueues, Share};
use crate::definitions::fair::FairQueues;
use crate::definitions::{Outline, QueueDefinitions, Queues, Sizes};
use crate::figures::{MaxApps, Maximum, Ratio, Settings, WrittenFlags};
use crate::ledger::Ledger;
use crate::model::{DEFAULT_PARTITION, Limit, Resource};

/// The division that was last asked for.
#[derive(Default)]
pub(super) struct SharesCache(Mutex<Option<Arc<DefinedShares>>>);

pub(crate) struct DefinedShares {
    definitions: QueueDefinitions,
    /// Empty while nothing has said how large the cluster is.
    sizes: Sizes,
    /// In the order of the outline.
    queues: OnceLock<Vec<Defined>>,
}

#[derive(Default)]
struct Defined {
    settings: Settings,
    /// By label.
    parts: Vec<(Arc<str>, Part)>,
}

/// A capacity queue's part of one partition.
pub(crate) struct Part {
    pub(crate) ratios: [(Ratio, f32); 4],
    pub(crate) normalized_weight: f32,
}

impl SharesCache {
    /// `None` for a tree without definitions.
    pub(super) fn defined_shares(&self, ledger: &Ledger, sizes: &Sizes) -> Option<Arc<DefinedShares>> {
        let (definitions, mut last) = (ledger.whole_definitions(sizes)?, self.0.lock());
        last.take_if(|last| !last.definitions.is(&definitions) || last.sizes != *sizes);
        let new =
            || Arc::new(DefinedShares { definitions, sizes: Arc::clone(sizes), queues: OnceLock::new() });
        Some(Arc::clone(last.get_or_insert_with(new)))
    }
}

impl DefinedShares {
    /// With those that have been made on demand.
    pub(crate) fn queues(&self) -> &Queues {
        self.definitions.queues()
    }

    fn size(&self, partition: &str) -> Resource {
        self.sizes.get(partition).cloned().unwrap_or_default()
    }

    pub(crate) fn part(&self, path: &str, partition: &str) -> Option<&Part> {
        let parts = &self.defined(path)?.parts;
        let position = parts.binary_search_by(|(label, _)| (**label).cmp(partition)).ok()?;
        Some(&parts[position].1)
    }

    /// Adds to what the scheduler has `set` for a queue whatever else its definition gives.
    pub(super) fn settings(&self, path: &str, mut set: Arc<Settings>) -> Arc<Settings> {
        if matches!(self.queues(), Queues::Fair(_)) && !set.has_labelled_limits() {
            Arc::make_mut(&mut set).pools_partitions = true;
        }
        if let Some(defined) = self.defined(path) {
            let ratios = self.part(path, DEFAULT_PARTITION).into_iter().flat_map(|part| part.ratios);
            let settings = Arc::make_mut(&mut set);
            settings.ratios = settings.ratios_with(DEFAULT_PARTITION, ratios);
            settings.fall_back_on(&defined.settings);
        }
        set
    }

    /// Fills in a queue of a report.
    pub(super) fn complete(&self, queue: &mut QueueReport) {
        let QueueReport { path, settings, rows, .. } = queue;
        *settings = self.settings(path, Arc::clone(settings));
        let parts = self.defined(path).into_iter().flat_map(|defined| &defined.parts);
        for (label, _) in parts.filter(|(label, _)| **label != *DEFAULT_PARTITION) {
            rows.open(label).figures.mark(WrittenFlags::SET_BELOW);
        }
    }

    fn defined(&self, path: &str) -> Option<&Defined> {
        let position = self.definitions.outline().find(path)?;
        let divide = || match self.queues() {
            Queues::Capacity(queues) => self.by_capacity(queues),
            Queues::Fair(queues) => self.fairly(queues),
        };
        self.queues.get_or_init(divide).get(position)
    }

    fn by_capacity(&self, queues: &CapacityQueues) -> Vec<Defined> {
        let mut all: Vec<_> = queues.queues.iter().map(|_| Defined::default()).collect();
        for (defined, queue) in all.iter_mut().zip(&queues.queues) {
            defined.settings.max_apps = queue.max_parallel_apps.map(|most| MaxApps::AtMost(most.into()));
        }
        for partition in &queues.partitions {
            let label = Arc::<str>::from(partition.as_str());
            for (position, share) in queues.shares(&label, &self.size(&label)).into_iter().enumerate() {
                // Most queues may use every label, and would otherwise each get a source for each.
                let is_named = position == Outline::ROOT || queues.queues[position].names(&label);
                if let Some(share) = share.filter(|_| is_named) {
                    let Defined { settings, parts } = &mut all[position];
                    parts.push((Arc::clone(&label), Part::of(&share)));
                    settings.set_guaranteed(&label, &share.guarantee);
                    let [guarantee, maximum] =
                        [&share.guarantee, &share.maximum].map(|it| queues.in_whole_containers(it));
                    settings.set_max(&label, self.maximum(share.maximum, share.limit));
                    settings.set_gauges(&label, guarantee, maximum);
                }
            }
        }
        all
    }

    fn fairly(&self, queues: &FairQueues) -> Vec<Defined> {
        let whole = self.sizes.values().fold(Resource::default(), |sum, size| sum + size);
        let mut all = Vec::with_capacity(queues.queues.len());
        for (queue, share) in queues.queues.iter().zip(queues.shares(&whole)) {
            let mut settings = Settings::default();
            let max = share
                .limit
                .by_type()
                .fold(share.maximum, |max, (name, most)| max.with_exact_name(name, most));
            settings.set_guaranteed(DEFAULT_PARTITION, &share.minimum);
            settings.set_max(DEFAULT_PARTITION, self.maximum(max, share.limit));
            settings.set_gauges(DEFAULT_PARTITION, share.minimum, share.maximum_in_gauges);
            settings.max_apps = queue.max_apps.map(|most| MaxApps::AtMost(most.into()));
            settings.fair.steady_fair_share = Some(share.steady);
            settings.scheduling_policy = Some(queue.policy.name().into());
            all.push(Defined { settings, parts: Vec::new() });
        }
        all
    }

    /// A part of a cluster of unknown size comes to 0, which must not read as a ban.
    fn maximum(&self, shown: Resource, limit: Limit) -> Maximum {
        let limit = Limit::of(limit.by_type().filter(|&(_, most)| most > 0 || !self.sizes.is_empty()));
        Maximum::Defined { shown, limit }
    }
}

impl Part {
    fn of(share: &Share) -> Self {
        Self {
            ratios: [
                (Ratio::Guaranteed, share.capacity),
                (Ratio::AbsoluteGuaranteed, share.absolute_capacity),
                (Ratio::Max, share.max_capacity),
                (Ratio::AbsoluteMax, share.absolute_max_capacity),
            ],
            normalized_weight: share.normalized_weight,
        }
    }
}

#[cfg(test)]
mod tests {
    use metrics2::MetricsSystem;
    use metrics2::config::Configuration;

    use super::*;
    use crate::{Node, QueueTree};

    #[test]
    fn the_cluster_is_divided_only_for_a_reader_and_once_for_each_size() {
        let mut configuration = Configuration::new();
        configuration.set("yarn.scheduler.capacity.root.queues", "a");
        configuration.set("yarn.scheduler.capacity.root.a.capacity", "100");
        let definitions = QueueDefinitions::from_capacity_configuration(&configuration).unwrap();
        let tree = QueueTree::builder().definitions(definitions).register(&MetricsSystem::new("T")).unwrap();
        let last = || tree.reporter().shares.0.lock().clone();

        let mut nodes = Vec::new();
        for number in 1..=3 {
            nodes.push(tree.track_node(Node::new(number.to_string(), Resource::new(1024, 1))).unwrap());
            assert_eq!(tree.queue("root").unwrap().available_mb(), number * 1024);
            assert!(tree.audit().is_empty() && last().is_none_or(|last| last.queues.get().is_none()));
        }
        assert_eq!(tree.queue("root.a").unwrap().guaranteed_mb(), 3072);
        let divided = last().unwrap();
        drop(tree.track_node(Node::new("passing", Resource::new(1024, 1))));
        tree.snapshot();
        assert!(divided.queues.get().is_some() && Arc::ptr_eq(&divided, &last().unwrap()));
    }

    #[test]
    fn queues_on_demand_that_are_alike_are_divided_as_one() {
        let mut configuration = Configuration::new();
        configuration.set("yarn.scheduler.capacity.root.auto-queue-creation-v2.enabled", "true");
        let definitions = QueueDefinitions::from_capacity_configuration(&configuration).unwrap();
        let tree = QueueTree::builder().definitions(definitions).register(&MetricsSystem::new("T")).unwrap();
        tree.cluster().set_capability(&Resource::new(4096, 1));
        let queues: Vec<_> = (0..128).map(|number| tree.queue(&format!("root.q{number}")).unwrap()).collect();
        assert!(queues.iter().all(|queue| queue.guaranteed_mb() == 32));
        assert_eq!(tree.reporter().shares.0.lock().as_ref().unwrap().queues.get().unwrap().len(), 2);
    }
}
