//! What a tree works out from the cluster's size, where the scheduler has set nothing.

use std::sync::Arc;

use super::QueueReport;
use super::shares::DefinedShares;
use crate::definitions::Queues;
use crate::definitions::capacity::CapacityQueues;
use crate::figures::{Limits, Ratio, Ratios, Settings, Usage, WrittenFlags};
use crate::ledger::{QueueInfo, Sizes};
use crate::model::{DEFAULT_PARTITION, MEMORY_BYTES, ROOT, Resource, Scheduler};

pub(crate) struct DerivedFigures {
    sizes: Sizes,
    scheduler: Scheduler,
    defined_shares: Option<Arc<DefinedShares>>,
}

/// A queue's part of a partition. Ratios compare memory, as Hadoop's do by default.
#[derive(Clone, Copy)]
struct Bytes {
    guaranteed: i64,
    max: i64,
}

impl DerivedFigures {
    /// `None` for a tree that does not know how large its cluster is.
    pub(crate) fn new(sizes: Sizes, scheduler: Scheduler) -> Option<Self> {
        (!sizes.is_empty()).then_some(Self { sizes, scheduler, defined_shares: None })
    }

    pub(crate) fn with_division(self, defined_shares: Option<Arc<DefinedShares>>) -> Self {
        Self { defined_shares, ..self }
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = &Arc<str>> {
        self.sizes.keys()
    }

    pub(crate) fn size(&self, partition: &str) -> Resource {
        self.sizes.get(partition).cloned().unwrap_or_default()
    }

    /// What is left of a partition's nodes. It is below zero where they have shrunk or left under their containers.
    pub(crate) fn free(&self, partition: &str, usage: &Usage) -> Resource {
        self.size(partition) - self.used(usage)
    }

    /// `None` for a queue below `root` that has no guarantee in the partition. Root's needs no `settings`, which
    /// can cost a division of the cluster.
    pub(crate) fn available(
        &self,
        path: &str,
        settings: impl FnOnce() -> Arc<Settings>,
        partition: &str,
        usage: &Usage,
    ) -> Option<Resource> {
        if path == ROOT {
            return Some(self.free(partition, usage));
        }
        let settings = settings();
        let (guaranteed, used) = (settings.guaranteed_in(partition)?, self.used(usage));
        let left = |sum: Resource, (name, amount): (&str, i64)| {
            sum.with(name, amount.saturating_sub(used.get(name)).max(0))
        };
        Some(guaranteed.by_type().fold(Resource::default(), left))
    }

    /// The queue's ratios in a partition, with those that were neither set nor defined worked out.
    pub(crate) fn ratios(
        &self,
        queue: &QueueInfo,
        settings: &Settings,
        partition: &str,
        usage: &Usage,
    ) -> Ratios {
        let whole = self.size(partition);
        let (size, limits) = (whole.memory_bytes(), settings.limits_in(partition));
        let (own, parent) = self.bytes_of(queue, limits, partition, Bytes { guaranteed: size, max: size });
        // Root is the whole cluster and an unlimited queue may have all of it, even while that is nothing.
        let share = |part: i64, whole: i64, is_all: bool| {
            if is_all && part == whole { 1.0 } else { fraction(part, whole) }
        };
        let (is_root, is_unlimited) = (&**queue.path() == ROOT, memory_limit(limits).is_none());
        let (used, queues) = (self.used(usage), self.capacity_queues());
        // As in YARN, so that a busy queue with no guarantee does not show as idle.
        let least =
            queues.filter(|_| size > 0).map(|queues| queues.smallest_container.clone()).unwrap_or_default();
        let (of_guarantee, of_whole) = if queues.is_some_and(CapacityQueues::compares_dominant_types) {
            let due = settings.guaranteed_in(partition).map_or(0.0, |due| dominant_part(due, &whole));
            let (due, held) = (due.max(dominant_part(&least, &whole)), dominant_part(&used, &whole));
            (if due > 0.0 { held / due } else { 0.0 }, held)
        } else {
            let due = own.guaranteed.max(least.memory_bytes());
            (fraction(used.memory_bytes(), due), fraction(used.memory_bytes(), size))
        };

        let part = self
            .defined_shares
            .as_ref()
            .and_then(|defined_shares| defined_shares.part(queue.path(), partition));
        let mut ratios = settings.ratios_with(partition, part.into_iter().flat_map(|part| part.ratios));
        for (ratio, value) in [
            (Ratio::Used, of_guarantee),
            (Ratio::AbsoluteUsed, of_whole),
            (Ratio::Guaranteed, share(own.guaranteed, parent.guaranteed, is_root)),
            (Ratio::AbsoluteGuaranteed, share(own.guaranteed, size, is_root)),
            (Ratio::Max, share(own.max, parent.max, is_unlimited)),
            (Ratio::AbsoluteMax, share(own.max, size, is_unlimited)),
        ] {
            ratios.set_if_unset(ratio, value);
        }
        ratios
    }

    /// Fills in a queue of a report.
    pub(crate) fn complete(&self, queue: &mut QueueReport) {
        let QueueReport { info, settings, rows, .. } = queue;
        let is_root = &**info.path() == ROOT;
        if is_root || info.is_cluster() {
            for label in self.partitions() {
                rows.open(label).figures.mark(WrittenFlags::SET_BELOW);
            }
        }
        if info.is_cluster() {
            return;
        }
        rows.open(&Arc::default());
        for row in rows.iter_mut().filter(|row| !row.figures.has_available()) {
            if let Some(available) =
                self.available(info.path(), || Arc::clone(settings), &row.partition, &row.figures.usage)
            {
                row.figures.derive_available(&available);
            }
        }
        if self.scheduler == Scheduler::Capacity {
            Arc::make_mut(settings).ratios =
                self.ratios(info, settings, DEFAULT_PARTITION, &rows.plain().figures.usage);
        }
    }

    /// Only the capacity scheduler charges a queue for its reservations.
    fn used(&self, usage: &Usage) -> Resource {
        match self.scheduler {
            Scheduler::Capacity => &usage.allocated.resource + &usage.reserved.resource,
            Scheduler::Fifo | Scheduler::Fair => usage.allocated.resource.clone(),
        }
    }

    fn capacity_queues(&self) -> Option<&CapacityQueues> {
        match self.defined_shares.as_deref()?.queues() {
            Queues::Capacity(queues) => Some(queues),
            Queues::Fair(_) => None,
        }
    }

    /// A queue's part and its parent's. A top queue's parent is the `whole`.
    fn bytes_of(
        &self,
        queue: &QueueInfo,
        limits: Option<&Limits>,
        partition: &str,
        whole: Bytes,
    ) -> (Bytes, Bytes) {
        let parent = queue.parent_queue().map_or(whole, |parent| {
            let mut limits = parent.settings().limits_in(partition).cloned().unwrap_or_default();
            if let Some(defined) =
                self.defined_shares.as_ref().and_then(|it| it.limits(parent.path(), partition))
            {
                limits.fall_back_on(defined);
            }
            self.bytes_of(parent, Some(&limits), partition, whole).0
        });
        let unset = if &**queue.path() == ROOT { whole.guaranteed } else { 0 };
        let own = Bytes {
            guaranteed: limits
                .and_then(|limits| limits.guaranteed.as_ref())
                .map_or(unset, Resource::memory_bytes),
            max: memory_limit(limits).unwrap_or(i64::MAX).min(parent.max),
        };
        (own, parent)
    }
}

fn memory_limit(limits: Option<&Limits>) -> Option<i64> {
    limits?.limit.get(MEMORY_BYTES)
}

/// The largest fraction that `part` has of any type.
fn dominant_part(part: &Resource, whole: &Resource) -> f32 {
    part.by_type().map(|(name, amount)| fraction(amount, whole.get(name))).fold(0.0, f32::max)
}

/// 0 of an empty whole, so that a ratio is always finite.
fn fraction(part: i64, whole: i64) -> f32 {
    if whole > 0 { (part as f64 / whole as f64) as f32 } else { 0.0 }
}
