//! The queues of `fair-scheduler.xml`, and their steady fair shares: what each would get if all of them were busy.

mod document;
mod read;

use self::read::Resources;
use super::amounts::CustomTypes;
use super::on_demand::{Families, NewQueue};
use crate::definitions::amounts::TypeOrder;
use crate::definitions::outline::Outline;
use crate::model::{Limit, Resource, VCORES};

#[derive(Clone, Debug)]
pub(crate) struct FairQueues {
    pub(crate) outline: Outline,
    pub(crate) queues: Vec<FairQueue>,
    pub(super) types: CustomTypes,
    /// What a queue that is made on demand starts from.
    unlisted: FairQueue,
}

/// What holds for a queue in a cluster of any size.
#[derive(Clone, Debug)]
pub(crate) struct FairQueue {
    /// A parent may have no children yet.
    pub(crate) is_leaf: bool,
    pub(crate) weight: f32,
    pub(crate) policy: Policy,
    /// Running apps. `None` for no limit.
    pub(crate) max_apps: Option<u32>,
    minimum: Option<Resources>,
    maximum: Option<Resources>,
    /// The maximum of each child that is made on demand.
    child_maximum: Option<Resources>,
}

/// How a queue divides what it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Fair,
    DominantResource,
    Fifo,
}

impl FairQueue {
    /// Why YARN cannot make it as a child of `parent`, if it cannot.
    fn why_not_under(&self, parent: &Self) -> Option<&'static str> {
        match (parent.policy, self.policy) {
            (Policy::Fifo, _) => Some("a FIFO queue has no children"),
            (_, Policy::Fifo) if !self.is_leaf => Some("only a leaf may be FIFO"),
            (Policy::Fair, Policy::DominantResource) => {
                Some("a DRF queue cannot stand under a parent whose policy is fair")
            }
            _ => None,
        }
    }
}

impl Policy {
    /// As `/ws/v1/cluster/scheduler` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fair => "fair",
            Self::DominantResource => "DRF",
            Self::Fifo => "FIFO",
        }
    }
}

/// As many as YARN makes, so that the shares are rounded alike.
const BISECTIONS: usize = 25;

/// A queue's part of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FairShare {
    pub(crate) minimum: Resource,
    /// At least the minimum. It may be more than the parent's, or than the cluster has.
    pub(crate) limit: Limit,
    /// The limit, cut to the cluster.
    pub(crate) maximum: Resource,
    /// The limit as Hadoop's gauges spell it.
    pub(crate) maximum_in_gauges: Resource,
    pub(crate) steady: Resource,
}

/// A queue's claim on one type.
#[derive(Clone, Copy)]
struct Claim {
    weight: f64,
    minimum: i64,
    maximum: Option<i64>,
    /// How many queues have it.
    count: usize,
}

impl FairQueues {
    pub(super) fn makes_children(&self, queue: usize) -> bool {
        !self.queues[queue].is_leaf && self.unlisted.why_not_under(&self.queues[queue]).is_none()
    }

    pub(super) fn with_families(&self, families: Families<'_>) -> Self {
        let mut whole = self.clone();
        for (parent, family) in families.iter() {
            let Some(parent) = whole.outline.position(parent) else { continue };
            let maximum =
                whole.queues[parent].child_maximum.clone().or_else(|| self.unlisted.maximum.clone());
            for NewQueue { path, is_leaf, count } in families.members(family) {
                if whole.outline.add_on_demand(parent, path, count).is_some() {
                    whole.queues.push(FairQueue {
                        is_leaf,
                        maximum: maximum.clone(),
                        ..self.unlisted.clone()
                    });
                }
            }
        }
        whole
    }

    /// Each queue's share of a cluster of `size`.
    pub(crate) fn shares(&self, size: &Resource) -> Vec<FairShare> {
        let types = TypeOrder::new(&self.types, size);
        let cluster = types.amounts(size);
        let claims: Vec<Vec<_>> = (self.queues.iter().enumerate())
            .map(|(position, queue)| {
                let claim = |(name, &all)| {
                    let amount = |resources: &Option<Resources>| resources.as_ref()?.of(name, all);
                    let minimum = amount(&queue.minimum).unwrap_or(0);
                    let maximum = amount(&queue.maximum).map(|maximum| maximum.max(minimum));
                    Claim {
                        weight: queue.weight.into(),
                        minimum,
                        maximum,
                        count: self.outline.count(position),
                    }
                };
                types.names().zip(&cluster).map(claim).collect()
            })
            .collect();

        let mut steady = vec![vec![0; cluster.len()]; self.queues.len()];
        steady[Outline::ROOT].clone_from(&cluster);
        for (parent, children) in self.outline.families() {
            let is_dominant = self.queues[parent].policy == Policy::DominantResource;
            for kind in (0..cluster.len()).filter(|&kind| is_dominant || kind == TypeOrder::MEMORY) {
                let siblings: Vec<_> = children.iter().map(|&child| claims[child][kind]).collect();
                let rate = filling_rate(steady[parent][kind], &siblings);
                for (&child, claim) in children.iter().zip(siblings) {
                    steady[child][kind] = claim.at(rate);
                }
            }
        }

        let unbounded = |queue: &FairQueue, name, all| match name {
            _ if queue.maximum.as_ref().is_some_and(Resources::is_in_percent) => all,
            VCORES => i32::MAX.into(),
            _ => i64::MAX,
        };
        let share = |((queue, claims), steady): ((&FairQueue, &Vec<Claim>), Vec<i64>)| FairShare {
            maximum_in_gauges: types.resource(
                (claims.iter().zip(types.names().zip(&cluster))).map(|(claim, (name, &all))| {
                    claim.maximum.unwrap_or_else(|| unbounded(queue, name, all))
                }),
            ),
            minimum: types.resource(claims.iter().map(|claim| claim.minimum)),
            limit: types.limit(claims.iter().map(|claim| claim.maximum)),
            maximum: types.resource(claims.iter().zip(&cluster).map(|(claim, &all)| claim.most().min(all))),
            steady: types.resource(steady),
        };
        self.queues.iter().zip(&claims).zip(steady).map(share).collect()
    }
}

impl Claim {
    /// What it gets when a weight of 1 is worth `rate`.
    fn at(self, rate: f64) -> i64 {
        ((self.weight * rate) as i64).max(self.minimum).min(self.most())
    }

    fn most(self) -> i64 {
        self.maximum.unwrap_or(i64::MAX)
    }
}

/// The rate at which the claims fill `available`, or are all at their most.
fn filling_rate(available: i64, claims: &[Claim]) -> f64 {
    let taken_at =
        |rate| claims.iter().map(|claim| i128::from(claim.at(rate)) * claim.count as i128).sum::<i128>();
    let goal = taken_at(f64::MAX).min(available.into());
    let (mut low, mut high) = (0.0, 1.0);
    while taken_at(high) < goal {
        high *= 2.0;
    }
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        match taken_at(middle).cmp(&goal) {
            std::cmp::Ordering::Equal => return middle,
            std::cmp::Ordering::Less => low = middle,
            std::cmp::Ordering::Greater => high = middle,
        }
    }
    high
}
