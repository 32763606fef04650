//! The queues of `capacity-scheduler.xml`.

mod on_demand;
mod portion;
mod read;
mod shares;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::on_demand::Templates;
use self::portion::{Portion, Portions};
pub(crate) use self::read::flag;
pub(crate) use self::shares::Share;
use super::amounts::CustomTypes;
use super::{Calculator, Outline};
use crate::model::{DEFAULT_PARTITION, MEMORY_MB, Resource};

/// Running and waiting apps of all queues together.
pub(crate) const DEFAULT_MAX_APPLICATIONS: u32 = 10_000;

#[derive(Clone, Debug)]
pub(crate) struct CapacityQueues {
    pub(crate) outline: Outline,
    pub(crate) queues: Vec<CapacityQueue>,
    /// The default partition, and every label for which some queue has a capacity or a maximum.
    pub(crate) partitions: BTreeSet<String>,
    pub(crate) smallest_container: Resource,
    pub(super) types: CustomTypes,
    is_legacy: bool,
    pub(crate) calculator: Calculator,
    max_applications: u32,
    queue_max_applications: Option<u32>,
    defaults: Defaults,
    templates: Arc<Templates>,
}

/// What holds for a queue in a cluster of any size.
#[derive(Clone, Debug)]
pub(crate) struct CapacityQueue {
    /// How it was made, if on demand.
    pub(crate) made: Option<Creation>,
    /// How it makes children on demand, if it does. That makes it a parent even while it has none.
    pub(crate) makes: Option<Creation>,
    /// How far below it a flexible queue may be.
    max_depth: usize,
    pub(crate) state: QueueState,
    pub(crate) labels: NodeLabels,
    /// Running apps. `None` for no limit.
    pub(crate) max_parallel_apps: Option<u32>,
    /// A percentage.
    pub(crate) user_limit: f32,
    /// -1 for no limit.
    pub(crate) user_limit_factor: f32,
    max_applications: Option<u32>,
    /// By partition, as far as they are written.
    capacities: BTreeMap<String, Portions>,
    maximums: BTreeMap<String, Portions>,
}

/// A queue's keys or a template's, as far as they are written.
#[derive(Clone, Debug, Default)]
struct QueueKeys {
    state: Option<QueueState>,
    labels: Option<NodeLabels>,
    /// `Some(None)` lifts the default.
    max_parallel_apps: Option<Option<u32>>,
    user_limit: Option<f32>,
    user_limit_factor: Option<f32>,
    max_applications: Option<u32>,
    capacities: BTreeMap<String, Portions>,
    maximums: BTreeMap<String, Portions>,
}

/// Read once for all queues, since variables can make a value costly to read.
#[derive(Clone, Debug)]
struct Defaults {
    max_parallel_apps: Option<u32>,
    user_limit: f32,
    user_limit_factor: f32,
    max_depth: usize,
}

/// YARN's two ways to make queues on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Creation {
    /// Version 1: leaves, which get their template's capacity for as long as it fits.
    Managed,
    /// Version 2: leaves and parents, which share by weight.
    Flexible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueueState {
    Running,
    Stopped,
}

/// The labelled nodes that a queue may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NodeLabels {
    Any,
    Only(Arc<BTreeSet<String>>),
}

/// The form in which a capacity is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Percentage,
    Weight,
    Absolute,
    Mixed,
}

/// Bounds on the apps of a leaf, running and waiting together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AppLimits {
    pub(crate) total: u32,
    pub(crate) per_user: u32,
}

impl QueueState {
    /// As `/ws/v1/cluster/scheduler` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Running => "RUNNING",
            Self::Stopped => "STOPPED",
        }
    }
}

impl Mode {
    /// As `/ws/v1/cluster/scheduler` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Percentage => "percentage",
            Self::Weight => "weight",
            Self::Absolute => "absolute",
            Self::Mixed => "mixed",
        }
    }
}

impl CapacityQueue {
    fn new(keys: QueueKeys, parent: Option<&Self>, defaults: &Defaults) -> Self {
        Self {
            made: None,
            makes: None,
            max_depth: defaults.max_depth,
            state: keys.state.or(parent.map(|parent| parent.state)).unwrap_or(QueueState::Running),
            labels: parent
                .map_or(NodeLabels::Any, |parent| keys.labels.unwrap_or_else(|| parent.labels.clone())),
            max_parallel_apps: keys.max_parallel_apps.unwrap_or(defaults.max_parallel_apps),
            user_limit: keys.user_limit.unwrap_or(defaults.user_limit),
            user_limit_factor: keys.user_limit_factor.unwrap_or(defaults.user_limit_factor),
            max_applications: keys.max_applications,
            capacities: keys.capacities,
            maximums: keys.maximums,
        }
    }

    /// In the default partition.
    pub(crate) fn mode(&self) -> Mode {
        self.capacities.get(DEFAULT_PARTITION).map_or(Mode::Percentage, Portions::mode)
    }

    /// `None` unless its capacity in `partition` is made of weights.
    pub(crate) fn weight(&self, partition: &str) -> Option<f32> {
        let portions = self.capacities.get(partition).filter(|portions| portions.mode() == Mode::Weight)?;
        match portions.of(MEMORY_MB)? {
            Portion::Weight(weight) => Some(weight as f32),
            _ => None,
        }
    }

    /// Whether the file gives it a capacity or a maximum in `partition`. Every queue has both in the default one.
    pub(crate) fn names(&self, partition: &str) -> bool {
        partition == DEFAULT_PARTITION
            || self.capacities.contains_key(partition)
            || self.maximums.contains_key(partition)
    }

    /// In any partition.
    fn has_amounts(&self) -> bool {
        self.capacities.values().any(|portions| matches!(portions, Portions::ByType(_)))
    }

    fn is_in(&self, partition: &str) -> bool {
        partition == DEFAULT_PARTITION
            || self.capacities.contains_key(partition)
            || match &self.labels {
                NodeLabels::Any => true,
                NodeLabels::Only(labels) => labels.contains(partition),
            }
    }
}

impl CapacityQueues {
    /// `amounts` as Hadoop's gauges have them: rounded down to whole containers, in the types that are compared.
    pub(crate) fn in_whole_containers(&self, amounts: &Resource) -> Resource {
        let compared = if self.calculator == Calculator::Memory { 1 } else { usize::MAX };
        let steps = self
            .smallest_container
            .by_type()
            .take(compared)
            .filter(|&(name, step)| step > 0 && amounts.get_exact_name(name) > 0);
        steps.fold(amounts.clone(), |rounded, (name, step)| {
            rounded.with_exact_name(name, amounts.get_exact_name(name) / step * step)
        })
    }

    fn is_leaf(&self, queue: usize) -> bool {
        self.outline.children(queue).is_empty() && self.queues[queue].makes.is_none()
    }

    /// For each queue, and `None` for a parent. `size_of` gives the size of a partition by its name.
    pub(crate) fn app_limits(&self, size_of: impl Fn(&str) -> Resource) -> Vec<Option<AppLimits>> {
        let mut largest = vec![0.0_f32; self.queues.len()];
        for partition in &self.partitions {
            for (largest, share) in largest.iter_mut().zip(self.shares(partition, &size_of(partition))) {
                *largest = largest.max(share.map_or(0.0, |share| share.absolute_capacity));
            }
        }
        let limits =
            |(position, (queue, largest))| self.is_leaf(position).then(|| self.leaf_limits(queue, largest));
        self.queues.iter().zip(largest).enumerate().map(limits).collect()
    }

    fn leaf_limits(&self, queue: &CapacityQueue, absolute_capacity: f32) -> AppLimits {
        let part_of = |all: u32| ((all as f32 * absolute_capacity) as u32).min(all);
        let total = queue.max_applications.unwrap_or(
            match self.queue_max_applications.map(|each| each.min(self.max_applications)) {
                Some(each) if queue.mode() == Mode::Absolute => part_of(each),
                Some(each) => each,
                None => part_of(self.max_applications),
            },
        );
        let per_user = match queue.user_limit_factor {
            -1.0 => total,
            factor => total.min((total as f32 * (queue.user_limit / 100.0) * factor) as u32),
        };
        AppLimits { total, per_user }
    }
}
