//! How much each queue can come to hold: its own limit, within its parent's and the cluster's.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::derived::DerivedFigures;
use super::{Report, Row};
use crate::figures::{Limit, Ratio, Settings};
use crate::ledger::Ledger;
use crate::model::{BYTES_PER_MB, DEFAULT_PARTITION, MEMORY_BYTES, Resource};

/// A queue's limit in the default partition, and in each other that it has used or has limits in.
pub(crate) struct Reach<'a>(BTreeMap<&'a str, Limit>);

/// Works out the limits of a whole tree's queues, which it knows by their positions in the report.
pub(crate) struct EffectiveLimits<'a> {
    report: &'a Report,
    derived: Option<DerivedFigures>,
    /// If false, what all partitions have available counts as the default one's.
    is_by_label: bool,
}

/// That of each queue of a whole tree, in the report's order.
pub(crate) fn reaches<'a>(ledger: &Ledger, report: &'a Report) -> Vec<Reach<'a>> {
    let mut limits = EffectiveLimits::new(ledger, report);
    // A tree that knows nothing of its labels' sizes holds all partitions against the default one's limits.
    let is_pooled = report.live_queues().all(|queue| queue.settings.pools_partitions);
    limits.is_by_label = limits.derived.is_some() && !is_pooled
        || report.live_queues().any(|queue| queue.info.settings().has_labelled_limits());
    let mut reaches: Vec<Reach<'a>> = Vec::with_capacity(report.queues.len());
    for (position, queue) in report.queues.iter().enumerate() {
        let limit_in = |label: &str| match queue.parent {
            None => limits.of_nodes(label),
            Some(parent) => match reaches[parent].0.get(label) {
                Some(outer) => limits.within(outer, position, label),
                None => limits.limit(position, label),
            },
        };
        let labels = queue.rows.iter().map(|row| &*row.partition).filter(|_| limits.is_by_label);
        let reach = labels.chain([DEFAULT_PARTITION]).map(|label| (label, limit_in(label))).collect();
        reaches.push(Reach(reach));
    }
    reaches
}

impl<'a> EffectiveLimits<'a> {
    pub(crate) fn new(ledger: &Ledger, report: &'a Report) -> Self {
        let derived = DerivedFigures::new(Arc::clone(&report.cluster.sizes), ledger.options.scheduler);
        Self { report, derived, is_by_label: true }
    }

    /// One queue's limit in one partition, without the cost of the others.
    pub(crate) fn limit(&self, position: usize, label: &str) -> Limit {
        match self.report.queues[position].parent {
            None => self.of_nodes(label),
            Some(parent) => self.within(&self.limit(parent, label), position, label),
        }
    }

    fn of_nodes(&self, label: &str) -> Limit {
        let offered = self.derived.as_ref().map(|derived| {
            let labels = derived.partitions().filter(|own| !self.is_by_label || ***own == *label);
            labels.fold(self.report.types.clone(), |sum, label| sum + &derived.size(label))
        });
        offered.as_ref().map(Limit::exactly).unwrap_or_default()
    }

    /// A queue's limit, given its parent's.
    fn within(&self, outer: &Limit, position: usize, label: &str) -> Limit {
        let queue = &self.report.queues[position];
        let by_ratio = if label == DEFAULT_PARTITION { self.by_ratio(outer, position) } else { None };
        let limits =
            queue.settings.limits_in(if queue.settings.pools_partitions { DEFAULT_PARTITION } else { label });
        let by_amount = limits.map(|limits| &limits.limit);
        let set = Limit::of(by_ratio.iter().chain(by_amount).flat_map(Limit::by_type)).within(outer);
        let reported =
            reported_room(queue.rows.iter().filter(|row| !self.is_by_label || *row.partition == *label));
        Limit::of(reported.by_type().chain(set.by_type()))
    }

    /// `None` unless the scheduler has set a ratio that limits the queue.
    fn by_ratio(&self, outer: &Limit, position: usize) -> Option<Limit> {
        // The report's copy also has derived ratios, which say nothing about any type but memory.
        let settings = self.report.queues[position].info.settings();
        let set = |ratio| settings.ratios.get(ratio).filter(|&part| part > 0.0 && part < 1.0);
        match set(Ratio::AbsoluteMax) {
            Some(part) => Some(part_of(&self.or_capability(&self.whole_above(position)), part)),
            None => {
                let part = set(Ratio::Max)?;
                Some(part_of(&self.or_capability(outer), part))
            }
        }
    }

    /// What the nodes offer or, without tracked nodes, the limit of the top queue above.
    fn whole_above(&self, position: usize) -> Limit {
        let queues = &self.report.queues;
        let above = std::iter::successors(queues[position].parent, |&above| queues[above].parent);
        match above.filter(|&above| !queues[above].info.is_cluster()).last() {
            Some(top) if self.derived.is_none() => self.limit(top, DEFAULT_PARTITION),
            _ => self.of_nodes(DEFAULT_PARTITION),
        }
    }

    /// The cluster's capability stands in for an unknown limit, unless it covers several partitions.
    fn or_capability(&self, limit: &Limit) -> Limit {
        if self.report.queues[0].rows.iter().any(|row| *row.partition != *DEFAULT_PARTITION) {
            return limit.clone();
        }
        Limit::of(Limit::unless_zero(&self.report.cluster.capability()).by_type().chain(limit.by_type()))
    }
}

/// Rounded down, and memory to whole MB.
fn part_of(whole: &Limit, ratio: f32) -> Limit {
    // 0.7 as an `f32` is a little less than 0.7, and must still give 7 of 10.
    let ratio = f64::from(ratio) * (1.0 + f64::from(f32::EPSILON));
    Limit::of(whole.by_type().map(|(name, amount)| {
        let step = if name == MEMORY_BYTES { BYTES_PER_MB } else { 1 };
        (name, (amount as f64 * ratio) as i64 / step * step)
    }))
}

impl Reach<'_> {
    pub(crate) fn across_partitions(&self, settings: &Settings) -> Limit {
        let sum = self.0.values().cloned().reduce(|sum, limit| sum.plus(&limit)).unwrap_or_default();
        if settings.pools_partitions { sum.within(&settings.limits.limit) } else { sum }
    }
}

/// What is available, allocated and reserved, if the first is known.
fn reported_room<'a>(rows: impl Iterator<Item = &'a Row>) -> Limit {
    let (mut room, mut is_known) = (Resource::default(), false);
    for Row { figures, .. } in rows {
        is_known |= figures.has_available();
        room = room
            + figures.local().available.get()
            + &figures.usage.allocated.resource
            + &figures.usage.reserved.resource;
    }
    if is_known { Limit::unless_zero(&room) } else { Limit::default() }
}
