//! The effective limit: how much a queue can come to hold, within its own limit, its parent's and the cluster's size.

use std::collections::BTreeSet;

use super::{Report, Row};
use crate::figures::{Limits, Ratio};
use crate::model::{BYTES_PER_MB, DEFAULT_PARTITION, Limit, MEMORY_BYTES, Resource};

struct EffectiveLimits<'a> {
    report: &'a Report,
    /// If false, all partitions count as the default one.
    is_by_label: bool,
}

impl Report {
    /// The effective limit of the queue at `position`, in one partition.
    pub(crate) fn limit(&self, position: usize, partition: &str) -> Limit {
        EffectiveLimits { report: self, is_by_label: true }.limit(position, partition)
    }

    /// The limit that was set or defined for this very queue, as amounts or as a ratio.
    pub(super) fn own_limit(&self, position: usize, partition: &str) -> Limit {
        let queue = &self.queues[position];
        if partition == DEFAULT_PARTITION
            && queue.set.ratios.limiting().is_some()
            && !self.cluster.sizes.is_empty()
        {
            return self.limit(position, partition);
        }
        let label = if queue.settings.pools_partitions { DEFAULT_PARTITION } else { partition };
        queue.settings.limits_in(label).map(Limits::limit).unwrap_or_default()
    }

    /// Gives the effective limit of the queue at a position, over all partitions together.
    pub(crate) fn limits_across_partitions(&self) -> impl Fn(usize) -> Limit {
        // A tree that knows nothing of its labels' sizes holds all partitions against the default one's limits.
        let is_pooled = self.live_queues().all(|queue| queue.settings.pools_partitions);
        let is_by_label = !self.cluster.sizes.is_empty() && !is_pooled
            || self.live_queues().any(|queue| queue.set.has_labelled_limits());
        move |position| {
            let (queue, limits) = (&self.queues[position], EffectiveLimits { report: self, is_by_label });
            let used = queue.rows.iter().map(|row| &*row.partition).filter(|_| is_by_label);
            let labels: BTreeSet<&str> = used.chain([DEFAULT_PARTITION]).collect();
            let each = labels.into_iter().map(|label| limits.limit(position, label));
            let sum = each.reduce(|sum, limit| sum.plus(&limit)).unwrap_or_default();
            if queue.settings.pools_partitions { sum.within(&queue.settings.limits.limit()) } else { sum }
        }
    }
}

impl EffectiveLimits<'_> {
    fn limit(&self, position: usize, label: &str) -> Limit {
        let queue = &self.report.queues[position];
        let Some(parent) = queue.parent else { return self.of_nodes(label) };
        let outer = self.limit(parent, label);
        let by_ratio = if label == DEFAULT_PARTITION { self.by_ratio(&outer, position) } else { None };
        let limits =
            queue.settings.limits_in(if queue.settings.pools_partitions { DEFAULT_PARTITION } else { label });
        let by_amount = limits.map(Limits::limit);
        let limit = outer.within(&Limit::of(by_ratio.iter().chain(&by_amount).flat_map(Limit::by_type)));
        if !self.report.cluster.sizes.is_empty() {
            return limit;
        }
        let rows = queue.rows.iter().filter(|row| !self.is_by_label || *row.partition == *label);
        Limit::of(reported_room(rows).by_type().chain(limit.by_type()))
    }

    /// No limit, if the tree does not know its size.
    fn of_nodes(&self, label: &str) -> Limit {
        let sizes = &self.report.cluster.sizes;
        if sizes.is_empty() {
            return Limit::default();
        }
        let counted = sizes.iter().filter(|(own, _)| !self.is_by_label || ***own == *label);
        Limit::exactly(&counted.fold(self.report.types.clone(), |sum, (_, size)| sum + size))
    }

    /// `None` unless the scheduler has set a ratio that limits the queue. A derived one follows from the limit.
    fn by_ratio(&self, outer: &Limit, position: usize) -> Option<Limit> {
        Some(match self.report.queues[position].set.ratios.limiting()? {
            (Ratio::AbsoluteMax, part) => part_of(&self.or_capability(&self.whole_above(position)), part),
            (_, part) => part_of(&self.or_capability(outer), part),
        })
    }

    /// What the nodes offer or, without tracked nodes, the limit of the top queue above.
    fn whole_above(&self, position: usize) -> Limit {
        let top =
            self.report.lineage(position).filter_map(|queue| queue.parent).filter(|&above| above != 0).last();
        self.limit(top.filter(|_| self.report.cluster.sizes.is_empty()).unwrap_or(0), DEFAULT_PARTITION)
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
