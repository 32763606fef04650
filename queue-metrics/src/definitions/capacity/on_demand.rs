//! Queues that are made on demand, and the templates that give them their keys.

use foldhash::HashMap;

use super::portion::{Portion, Portions};
use super::{CapacityQueue, CapacityQueues, Creation, Mode, QueueKeys};
use crate::definitions::on_demand::{Families, Family, NewQueue};
use crate::model::{DEFAULT_PARTITION, Resource};

/// These follow a parent's path in a key.
pub(super) const FLEXIBLE: &str = "auto-queue-creation-v2";
const MANAGED_TEMPLATE: &str = "leaf-queue-template";

/// By how much of the partition a managed parent's children may pass its guarantee.
const SLACK: f64 = 0.001;

/// The keys of templates and of queues that are not listed, by what stands between the prefix and their last name.
pub(super) type Templates = HashMap<String, QueueKeys>;

impl CapacityQueues {
    /// How many levels of queues may be made below a listed one.
    pub(in crate::definitions) fn levels_on_demand(&self, queue: usize) -> usize {
        let has_weight = |&child: &usize| self.queues[child].mode() == Mode::Weight;
        match self.queues[queue].makes {
            Some(Creation::Managed) => 1,
            // Legacy mode has checked that siblings have one form, so the first speaks for all.
            Some(Creation::Flexible)
                if !self.is_legacy || self.outline.children(queue).first().is_none_or(has_weight) =>
            {
                self.queues[queue].max_depth
            }
            _ => 0,
        }
    }

    /// Whether a queue that is made on demand would differ from its siblings.
    pub(in crate::definitions) fn has_own_keys(&self, path: &str) -> bool {
        let parent = path.rsplit_once('.').and_then(|(parent, _)| self.outline.position(parent));
        self.templates.contains_key(path)
            && parent.is_none_or(|it| self.queues[it].makes != Some(Creation::Managed))
    }

    /// `size_of` gives the size of a partition by its name.
    pub(in crate::definitions) fn with_families(
        &self,
        families: Families<'_>,
        size_of: impl Fn(&str) -> Resource,
    ) -> Self {
        let (mut whole, mut managed) = (self.clone(), Vec::new());
        for (parent, family) in families.iter() {
            match whole.outline.position(parent) {
                Some(parent) if whole.queues[parent].makes == Some(Creation::Managed) => {
                    managed.push((parent, family))
                }
                Some(parent) => {
                    for new in families.members(family) {
                        whole.add(parent, &new, whole.flexible_keys(whole.outline.path(parent), &new));
                    }
                }
                None => {}
            }
        }
        // A managed parent's own share may depend on flexible queues, so these come last.
        let fitting = whole.count_fitting(&managed, size_of);
        for ((parent, family), fitting) in managed.into_iter().zip(fitting) {
            whole.add_managed(parent, family, &fitting);
        }
        whole
    }

    fn add(&mut self, parent: usize, new: &NewQueue<'_>, keys: QueueKeys) {
        if self.outline.add_on_demand(parent, new.path, new.count).is_some() {
            let parent = &self.queues[parent];
            let makes = (!new.is_leaf).then_some(Creation::Flexible);
            self.queues.push(CapacityQueue {
                made: parent.makes,
                makes,
                ..CapacityQueue::new(keys, Some(parent), &self.defaults)
            });
        }
    }

    fn flexible_keys(&self, parent: &str, new: &NewQueue<'_>) -> QueueKeys {
        let names: Vec<_> = parent.split('.').collect();
        // Root is never replaced.
        let patterns = || {
            (0..names.len().min(3))
                .map(|stars| [&names[..names.len() - stars], &["*"; 2][..stars]].concat().join("."))
        };
        let templates = [if new.is_leaf { "leaf-template" } else { "parent-template" }, "template"]
            .into_iter()
            .flat_map(|kind| patterns().map(move |pattern| format!("{pattern}.{FLEXIBLE}.{kind}")));
        let written =
            [new.path.to_owned()].into_iter().chain(templates).filter_map(|name| self.templates.get(&name));
        let mut keys = written.fold(QueueKeys::default(), QueueKeys::or);
        keys.capacities.entry(DEFAULT_PARTITION.to_owned()).or_insert(Portions::OfAll(Portion::Weight(1.0)));
        keys.user_limit_factor = keys.user_limit_factor.or(new.is_leaf.then_some(-1.0));
        keys
    }

    fn managed_template(&self, parent: usize) -> Option<&QueueKeys> {
        self.templates.get(&format!("{}.{MANAGED_TEMPLATE}", self.outline.path(parent)))
    }

    /// For each managed parent, the partitions that have no room for all its children, with how many do fit.
    fn count_fitting(
        &self,
        managed: &[(usize, &Family)],
        size_of: impl Fn(&str) -> Resource,
    ) -> Vec<Vec<(String, usize)>> {
        let mut fitting = vec![Vec::new(); managed.len()];
        for partition in self.partitions.iter().filter(|_| !managed.is_empty()) {
            let size = size_of(partition);
            let shares = self.shares(partition, &size);
            let part =
                |queue: usize| shares[queue].as_ref().map_or(0.0, |share| f64::from(share.absolute_capacity));
            for (&(parent, family), fitting) in managed.iter().zip(&mut fitting) {
                let each = match self.managed_template(parent).and_then(|keys| keys.capacities.get(partition))
                {
                    Some(Portions::OfAll(Portion::Percent(percent))) => part(parent) * percent / 100.0,
                    Some(by_type) => {
                        let amounts = by_type
                            .amounts()
                            .fold(Resource::default(), |all, (name, it)| all.with_exact_name(name, it));
                        self.calculator.ratio(&amounts, &size, &size)
                    }
                    None => 0.0,
                };
                let taken: f64 = self.outline.children(parent).iter().map(|&listed| part(listed)).sum();
                let room = (part(parent) - taken + SLACK) / each;
                if each > 0.0 && room < family.alike.len() as f64 {
                    fitting.push((partition.clone(), room as usize));
                }
            }
        }
        fitting
    }

    /// Those who fit where not all do are added one by one, and the next stands for the rest.
    fn add_managed(&mut self, parent: usize, family: &Family, fitting: &[(String, usize)]) {
        let template = self.managed_template(parent).cloned().unwrap_or_default();
        let last = fitting.iter().map(|&(_, count)| count).max().unwrap_or(0);
        for (rank, path) in family.alike.values().enumerate().take(last + 1) {
            let mut keys = template.clone();
            for (partition, _) in fitting.iter().filter(|&&(_, count)| rank >= count) {
                // It keeps its form, which decides the maximum that counts.
                if let Some(capacity) = keys.capacities.get_mut(partition) {
                    *capacity = capacity.emptied();
                }
            }
            let count = if rank == last { family.alike.len() - last } else { 1 };
            self.add(parent, &NewQueue { path, is_leaf: true, count }, keys);
        }
    }
}

impl QueueKeys {
    /// Takes from `other` each key that it lacks.
    fn or(self, other: &Self) -> Self {
        Self {
            state: self.state.or(other.state),
            labels: self.labels.or_else(|| other.labels.clone()),
            max_parallel_apps: self.max_parallel_apps.or(other.max_parallel_apps),
            user_limit: self.user_limit.or(other.user_limit),
            user_limit_factor: self.user_limit_factor.or(other.user_limit_factor),
            max_applications: self.max_applications.or(other.max_applications),
            capacities: other.capacities.clone().into_iter().chain(self.capacities).collect(),
            maximums: other.maximums.clone().into_iter().chain(self.maximums).collect(),
        }
    }
}
