//! Divides a partition among the queues, top down.

use super::portion::{Portion, Portions};
use super::{Calculator, CapacityQueues};
use crate::definitions::amounts::{TypeOrder, percent_of};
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
            let written: Vec<_> = children
                .iter()
                .map(|&child| self.queues.queues[child].capacities.get(self.partition))
                .collect();
            let guarantees = self.guarantees(&above.guarantee, &written);
            for (&child, (guarantee, normalized_weight)) in children.iter().zip(guarantees) {
                let (maximum, is_bounded) =
                    self.maximum(&above, self.queues.queues[child].maximums.get(self.partition));
                rows[child] = QueueLevels { guarantee, maximum, is_bounded, normalized_weight };
            }
        }
        rows
    }

    /// Those of siblings, each with its normalized weight.
    fn guarantees(&self, parent: &Level, written: &[Option<&Portions>]) -> Vec<(Level, Option<f32>)> {
        if parent.is_by_ratio && !written.iter().any(|own| matches!(own, Some(Portions::ByType(_)))) {
            return self.guarantees_by_ratio(parent, written);
        }
        let mut amounts = vec![Vec::new(); written.len()];
        for (name, &available) in self.types.names().zip(&parent.amounts) {
            let portion = |(own, so_far): (&Option<&Portions>, &Vec<i64>)| {
                own.and_then(|own| own.of(name)).filter(|_| so_far.get(TypeOrder::MEMORY) != Some(&0))
            };
            let portions: Vec<_> = written.iter().zip(&amounts).map(portion).collect();
            for (own, amount) in amounts.iter_mut().zip(divide(available, &portions)) {
                own.push(amount);
            }
        }
        amounts.into_iter().map(|amounts| (self.by_amounts(parent, amounts), None)).collect()
    }

    fn guarantees_by_ratio(
        &self,
        parent: &Level,
        written: &[Option<&Portions>],
    ) -> Vec<(Level, Option<f32>)> {
        let weight = |own: &Option<&Portions>| match own {
            Some(Portions::OfAll(Portion::Weight(weight))) => Some(*weight as f32),
            _ => None,
        };
        let weights: f32 = written.iter().filter_map(weight).sum();
        let guarantee = |own: &Option<&Portions>| {
            let normalized = weight(own).map(|weight| ratio(weight, weights));
            let of_parent = match own {
                Some(Portions::OfAll(Portion::Percent(percent))) => *percent as f32 / 100.0,
                _ => normalized.unwrap_or(0.0),
            };
            (self.by_ratio(parent, of_parent), normalized)
        };
        written.iter().map(guarantee).collect()
    }

    fn maximum(&self, parent: &QueueLevels, written: Option<&Portions>) -> (Level, Vec<bool>) {
        let bounds = || {
            let bound = |name| written?.of(name).filter(|&portion| portion != Portion::Percent(100.0));
            self.types.names().map(bound)
        };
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
        let of_parent = ratio(self.magnitude(&amounts), self.magnitude(&parent.amounts));
        Level { amounts, of_parent, of_partition: parent.of_partition * of_parent, is_by_ratio: false }
    }

    fn magnitude(&self, amounts: &[i64]) -> f32 {
        match self.queues.calculator {
            Calculator::Memory => amounts[TypeOrder::MEMORY] as f32,
            Calculator::Dominant => amounts
                .iter()
                .zip(&self.size)
                .map(|(&own, &all)| ratio(own as f32, all as f32))
                .fold(0.0, f32::max),
        }
    }
}

fn ratio(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Divides one type among siblings: amounts first, then percentages of the rest, then weights. Once all is given
/// out, those who come later get none.
fn divide(available: i64, portions: &[Option<Portion>]) -> Vec<i64> {
    let (mut asked, mut weights) = (0, 0.0);
    for portion in portions.iter().flatten() {
        match *portion {
            Portion::Amount(amount) => asked += i128::from(amount),
            Portion::Weight(weight) => weights += weight,
            Portion::Percent(_) => {}
        }
    }
    let of_amount = |portion, base: i64| match portion {
        Portion::Amount(amount) if asked > base.into() => {
            Some((i128::from(amount) * i128::from(base) / asked) as i64)
        }
        Portion::Amount(amount) => Some(amount),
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
    let (mut given, mut left) = (vec![0; portions.len()], available);
    for step in [&of_amount as &dyn Fn(Portion, i64) -> Option<i64>, &of_percent, &of_weight] {
        let base = left;
        for (given, portion) in given.iter_mut().zip(portions) {
            if let Some(amount) = portion.and_then(|portion| step(portion, base)) {
                *given = amount.min(left);
                left -= *given;
            }
        }
    }
    given
}
