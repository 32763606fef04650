//! Divides a partition among the queues, top down.

use super::portion::{Portion, Portions};
use super::{CapacityQueue, CapacityQueues};
use crate::definitions::amounts::{TypeOrder, percent_of};
use crate::definitions::calculator::fraction;
use crate::definitions::outline::Outline;
use crate::model::{Limit, Resource};

/// A queue's part of one partition. Ratios run from 0 to 1, and are 0 where they would be 0 / 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Share {
    pub(crate) guarantee: Resource,
    /// Never more than the partition has.
    pub(crate) maximum: Resource,
    /// The same amounts, for only those types that the file bounds here or above.
    pub(crate) limit: Limit,
    /// Of the parent's. In legacy mode it is 0 for a queue with a weight.
    pub(crate) capacity: f32,
    pub(crate) absolute_capacity: f32,
    pub(crate) max_capacity: f32,
    pub(crate) absolute_max_capacity: f32,
    /// Its part of its siblings' weights in legacy mode, else 0.
    pub(crate) normalized_weight: f32,
}

/// A guarantee or a maximum, while it is worked out.
#[derive(Clone, Default)]
struct Level {
    amounts: Vec<i64>,
    of_parent: f32,
    of_partition: f32,
    /// Whether the amounts follow from the ratio, as in legacy mode, and not the other way round.
    is_by_ratio: bool,
}

#[derive(Clone, Default)]
struct QueueLevels {
    guarantee: Level,
    maximum: Level,
    is_bounded: Vec<bool>,
    normalized_weight: Option<f32>,
}

/// A child, once its maximum is known.
struct Sibling<'a> {
    capacity: Option<&'a Portions>,
    /// How many queues it stands for.
    count: i64,
    maximum: Level,
    is_bounded: Vec<bool>,
}

/// A sibling's claim on one type.
struct Claim {
    portion: Portion,
    most: i64,
    count: i64,
}

impl CapacityQueues {
    /// Each queue's share of `partition`, which has `size`. `None` for a queue that may not use it.
    pub(crate) fn shares(&self, partition: &str, size: &Resource) -> Vec<Option<Share>> {
        let types = TypeOrder::new(&self.types, size);
        let division =
            PartitionDivision { queues: self, partition, size: types.amounts(size), types: &types };
        let share = |(position, row): (usize, QueueLevels)| {
            let QueueLevels { guarantee, maximum, is_bounded, normalized_weight } = row;
            // Root's is not cut to whole megabytes and cores.
            let resource =
                |amounts| if position == Outline::ROOT { size.clone() } else { types.resource(amounts) };
            self.queues[position].is_in(partition).then(|| Share {
                limit: types
                    .limit(is_bounded.iter().zip(&maximum.amounts).map(|(is, most)| is.then_some(*most))),
                guarantee: resource(guarantee.amounts),
                maximum: resource(maximum.amounts),
                capacity: if normalized_weight.is_some() { 0.0 } else { guarantee.of_parent },
                absolute_capacity: guarantee.of_partition,
                max_capacity: maximum.of_parent,
                absolute_max_capacity: maximum.of_partition,
                normalized_weight: normalized_weight.unwrap_or(0.0),
            })
        };
        division.rows().into_iter().enumerate().map(share).collect()
    }
}

struct PartitionDivision<'a> {
    queues: &'a CapacityQueues,
    partition: &'a str,
    types: &'a TypeOrder,
    size: Vec<i64>,
}

impl PartitionDivision<'_> {
    fn rows(&self) -> Vec<QueueLevels> {
        let mut rows = vec![QueueLevels::default(); self.queues.queues.len()];
        let is_by_ratio = self.queues.is_legacy;
        let whole = Level { amounts: self.size.clone(), of_parent: 1.0, of_partition: 1.0, is_by_ratio };
        let is_bounded = vec![false; self.size.len()];
        rows[Outline::ROOT] =
            QueueLevels { guarantee: whole.clone(), maximum: whole, is_bounded, normalized_weight: None };
        for (parent, children) in self.queues.outline.families() {
            let above = rows[parent].clone();
            let sibling = |&child: &usize| {
                let queue = &self.queues.queues[child];
                let (maximum, is_bounded) = match self.capped_root(&above, parent, queue) {
                    Some(root) => self.maximum(&root, queue),
                    None => self.maximum(&above, queue),
                };
                Sibling {
                    capacity: queue.capacities.get(self.partition),
                    count: self.queues.outline.count(child) as i64,
                    maximum,
                    is_bounded,
                }
            };
            let siblings: Vec<_> = children.iter().map(sibling).collect();
            let guarantees = if self.queues.is_legacy {
                self.legacy_guarantees(&above.guarantee, &siblings)
            } else {
                self.guarantees(&above.guarantee, &siblings)
            };
            for ((&child, sibling), (guarantee, normalized_weight)) in
                children.iter().zip(siblings).zip(guarantees)
            {
                let Sibling { maximum, is_bounded, .. } = sibling;
                rows[child] = QueueLevels { guarantee, maximum, is_bounded, normalized_weight };
            }
        }
        rows
    }

    /// Those of siblings outside legacy mode, where none has a normalized weight.
    fn guarantees(&self, parent: &Level, siblings: &[Sibling<'_>]) -> Vec<(Level, Option<f32>)> {
        let mut amounts = vec![Vec::new(); siblings.len()];
        for (kind, (name, &available)) in self.types.names().zip(&parent.amounts).enumerate() {
            let claim = |(own, so_far): (&Sibling<'_>, &Vec<i64>)| {
                let portion = own.capacity?.of(name).filter(|_| so_far.get(TypeOrder::MEMORY) != Some(&0))?;
                Some(Claim { portion, most: own.maximum.amounts[kind], count: own.count })
            };
            let claims: Vec<_> = siblings.iter().zip(&amounts).map(claim).collect();
            for (own, amount) in amounts.iter_mut().zip(divide(available, &claims)) {
                own.push(amount);
            }
        }
        amounts.into_iter().map(|amounts| (self.by_amounts(parent, amounts), None)).collect()
    }

    /// Those of siblings, each with its normalized weight. Each follows its own form.
    fn legacy_guarantees(&self, parent: &Level, siblings: &[Sibling<'_>]) -> Vec<(Level, Option<f32>)> {
        let weight = |own: &Sibling<'_>| match own.capacity {
            Some(Portions::OfAll(Portion::Weight(weight))) => Some(*weight as f32),
            _ => None,
        };
        let weights: f32 = siblings.iter().filter_map(|own| Some(weight(own)? * own.count as f32)).sum();
        let asked = |name| -> i128 {
            siblings
                .iter()
                .filter_map(|own| Some(i128::from(own.capacity?.amount(name)) * i128::from(own.count)))
                .sum()
        };
        let asked: Vec<_> = self.types.names().map(asked).collect();
        let shrinks = self.queues.calculator.is_less(
            &self.types.resource(parent.amounts.iter().copied()),
            &self.types.resource(asked.iter().map(|&sum| sum.try_into().unwrap_or(i64::MAX))),
            &self.types.resource(self.size.iter().copied()),
        );

        let of_amounts = |own: &Portions| {
            let amount = |((name, &available), &asked)| {
                if shrinks { shrunk(own.amount(name), asked, available) } else { own.amount(name) }
            };
            let amounts: Vec<_> = self.types.names().zip(&parent.amounts).zip(&asked).map(amount).collect();
            if amounts[TypeOrder::MEMORY] == 0 { vec![0; amounts.len()] } else { amounts }
        };
        let guarantee = |own: &Sibling<'_>| {
            let normalized = weight(own).map(|weight| if weights > 0.0 { weight / weights } else { 0.0 });
            let level = match own.capacity {
                Some(amounts @ Portions::ByType(_)) => self.by_amounts(parent, of_amounts(amounts)),
                Some(Portions::OfAll(Portion::Percent(percent))) => {
                    self.by_ratio(parent, *percent as f32 / 100.0)
                }
                _ => self.by_ratio(parent, normalized.unwrap_or(0.0)),
            };
            (level, normalized)
        };
        siblings.iter().map(guarantee).collect()
    }

    /// In legacy mode root keeps the whole partition, but its own percentage holds for each child without amounts.
    fn capped_root(&self, above: &QueueLevels, parent: usize, child: &CapacityQueue) -> Option<QueueLevels> {
        let applies = parent == Outline::ROOT && self.queues.is_legacy && !child.has_amounts();
        applies.then(|| {
            let (maximum, is_bounded) = self.maximum(above, &self.queues.queues[parent]);
            QueueLevels { maximum, is_bounded, ..QueueLevels::default() }
        })
    }

    fn maximum(&self, parent: &QueueLevels, queue: &CapacityQueue) -> (Level, Vec<bool>) {
        let is_legacy = self.queues.is_legacy;
        let written =
            queue.maximums.get(self.partition).filter(|own| !is_legacy || queue.why_ignored(own).is_none());
        let is_bound = |portion: &Portion| match *portion {
            Portion::Percent(100.0) => false,
            Portion::Percent(0.0) | Portion::Amount(0) => is_legacy,
            _ => true,
        };
        let bounds = || self.types.names().map(|name| written?.of(name).filter(is_bound));
        let is_bounded =
            bounds().zip(&parent.is_bounded).map(|(own, &above)| above || own.is_some()).collect();
        let level = match written {
            None if parent.maximum.is_by_ratio => self.by_ratio(&parent.maximum, 1.0),
            Some(Portions::OfAll(Portion::Percent(percent))) if parent.maximum.is_by_ratio => {
                self.by_ratio(&parent.maximum, *percent as f32 / 100.0)
            }
            _ => {
                let amounts = bounds().zip(&parent.maximum.amounts).map(|(bound, &above)| match bound {
                    Some(Portion::Amount(amount)) => amount.min(above),
                    Some(Portion::Percent(percent)) => percent_of(above, percent),
                    Some(Portion::Weight(_)) | None => above,
                });
                self.by_amounts(&parent.maximum, amounts.collect())
            }
        };
        (level, is_bounded)
    }

    /// The ratio has 32 bits, as in YARN, so that 90% of 100 cores is 89 here too.
    fn by_ratio(&self, parent: &Level, of_parent: f32) -> Level {
        let of_partition = parent.of_partition * of_parent;
        let amounts = self.size.iter().map(|&all| (all as f64 * f64::from(of_partition)) as i64).collect();
        Level { amounts, of_parent, of_partition, is_by_ratio: true }
    }

    fn by_amounts(&self, parent: &Level, amounts: Vec<i64>) -> Level {
        let measure = |amounts: &[i64]| {
            self.queues.calculator.measure(amounts.iter().copied().zip(self.size.iter().copied()))
        };
        let of_parent = fraction(measure(&amounts), measure(&parent.amounts)) as f32;
        Level { amounts, of_parent, of_partition: parent.of_partition * of_parent, is_by_ratio: false }
    }
}

/// An amount's part of what is `available`, if siblings have `asked` for more together.
fn shrunk(amount: i64, asked: i128, available: i64) -> i64 {
    if asked > available.into() {
        (i128::from(amount) * i128::from(available) / asked) as i64
    } else {
        amount
    }
}

/// Divides one type among siblings: amounts first, then percentages of the rest, then weights. Once all is given
/// out, those who come later get none.
fn divide(available: i64, claims: &[Option<Claim>]) -> Vec<i64> {
    let (mut asked, mut weights) = (0, 0.0);
    for claim in claims.iter().flatten() {
        match claim.portion {
            Portion::Amount(amount) => asked += i128::from(amount) * i128::from(claim.count),
            Portion::Weight(weight) => weights += weight * claim.count as f64,
            Portion::Percent(_) => {}
        }
    }
    let of_amount = |portion, base| match portion {
        Portion::Amount(amount) => Some(shrunk(amount, asked, base)),
        _ => None,
    };
    let of_percent = |portion, base| match portion {
        Portion::Percent(percent) => Some(percent_of(base, percent)),
        _ => None,
    };
    let of_weight = |portion, base| match portion {
        Portion::Weight(weight) if weight > 0.0 => Some((base as f64 * weight / weights).round() as i64),
        _ => None,
    };
    let (mut given, mut left) = (vec![0; claims.len()], available);
    for step in [&of_amount as &dyn Fn(Portion, i64) -> Option<i64>, &of_percent, &of_weight] {
        let base = left;
        for (given, claim) in given.iter_mut().zip(claims) {
            if let Some(claim) = claim
                && let Some(amount) = step(claim.portion, base)
            {
                *given = amount.min(claim.most).min(left / claim.count);
                left -= *given * claim.count;
            }
        }
    }
    given
}
