//! What a tree works out from its nodes, where the scheduler has set nothing.

use std::sync::Arc;

use super::DEFAULT_PARTITION;
use super::info::QueueInfo;
use super::report::QueueReport;
use crate::cluster::Sizes;
use crate::figures::{Marks, Ratio, Ratios, Settings, Usage};
use crate::path::ROOT;
use crate::resource::MEMORY_BYTES;
use crate::{Resource, Scheduler};

pub(crate) struct Deriver {
    sizes: Sizes,
    scheduler: Scheduler,
}

/// A queue's part of the default partition. Ratios compare memory, as Hadoop's do by default.
#[derive(Clone, Copy)]
struct Bytes {
    guaranteed: i64,
    max: i64,
}

impl Deriver {
    /// `None` for a tree that has never tracked a node.
    pub(crate) fn new(sizes: Sizes, scheduler: Scheduler) -> Option<Self> {
        (!sizes.is_empty()).then_some(Self { sizes, scheduler })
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

    /// `None` for a queue below `root` that has no guarantee in the partition.
    pub(crate) fn available(
        &self,
        path: &str,
        settings: &Settings,
        partition: &str,
        usage: &Usage,
    ) -> Option<Resource> {
        if path == ROOT {
            return Some(self.free(partition, usage));
        }
        let (guaranteed, used) = (settings.guaranteed_in(partition)?, self.used(usage));
        let left = |sum: Resource, (name, amount): (&str, i64)| {
            sum.with(name, amount.saturating_sub(used.get(name)).max(0))
        };
        Some(guaranteed.by_type().fold(Resource::default(), left))
    }

    /// The queue's ratios, with those that were not set worked out. `usage` is the default partition's.
    pub(crate) fn ratios(&self, queue: &QueueInfo, settings: &Settings, usage: &Usage) -> Ratios {
        let size = self.size(DEFAULT_PARTITION).memory_bytes();
        let (own, parent) = bytes_of(queue, settings, Bytes { guaranteed: size, max: size });
        let used = self.used(usage).memory_bytes();
        // Root is the whole cluster and an unlimited queue may have all of it, even while that is nothing.
        let share = |part: i64, whole: i64, is_all: bool| {
            if is_all && part == whole { 1.0 } else { fraction(part, whole) }
        };
        let (is_root, is_unlimited) =
            (&**queue.path() == ROOT, settings.limits.limit.get(MEMORY_BYTES).is_none());

        let mut ratios = settings.ratios.clone();
        for (ratio, value) in [
            (Ratio::Used, fraction(used, own.guaranteed)),
            (Ratio::AbsoluteUsed, fraction(used, size)),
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
    pub(super) fn complete(&self, queue: &mut QueueReport) {
        let QueueReport { info, settings, rows, .. } = queue;
        let is_root = &**info.path() == ROOT;
        if is_root || info.is_cluster() {
            for label in self.partitions() {
                rows.open(label).figures.mark(Marks::SET_BELOW);
            }
        }
        if info.is_cluster() {
            return;
        }
        rows.open(&Arc::default());
        for row in rows.iter_mut().filter(|row| !row.figures.has_available()) {
            if let Some(available) = self.available(info.path(), settings, &row.partition, &row.figures.usage)
            {
                row.figures.derive_available(&available);
            }
        }
        if self.scheduler == Scheduler::Capacity {
            Arc::make_mut(settings).ratios = self.ratios(info, settings, &rows.plain().figures.usage);
        }
    }

    /// Only the capacity scheduler charges a queue for its reservations.
    fn used(&self, usage: &Usage) -> Resource {
        match self.scheduler {
            Scheduler::Capacity => &usage.allocated.resource + &usage.reserved.resource,
            Scheduler::Fifo | Scheduler::Fair => usage.allocated.resource.clone(),
        }
    }
}

/// A queue's part and its parent's. A top queue's parent is the `whole`.
fn bytes_of(queue: &QueueInfo, settings: &Settings, whole: Bytes) -> (Bytes, Bytes) {
    let parent = queue.parent_queue().map_or(whole, |parent| bytes_of(parent, &parent.settings(), whole).0);
    let unset = if &**queue.path() == ROOT { whole.guaranteed } else { 0 };
    let own = Bytes {
        guaranteed: settings.limits.guaranteed.as_ref().map_or(unset, Resource::memory_bytes),
        max: settings.limits.limit.get(MEMORY_BYTES).unwrap_or(i64::MAX).min(parent.max),
    };
    (own, parent)
}

/// 0 of an empty whole, so that a ratio is always finite.
fn fraction(part: i64, whole: i64) -> f32 {
    if whole > 0 { (part as f64 / whole as f64) as f32 } else { 0.0 }
}
