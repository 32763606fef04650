//! What a tree works out from the cluster's size, where the scheduler has set nothing.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Report, Reporter};
use crate::definitions::capacity::{CapacityQueue, CapacityQueues};
use crate::definitions::{Calculator, Queues, Sizes};
use crate::figures::{Ratio, Ratios, Usage, WrittenFlags};
use crate::model::{DEFAULT_PARTITION, MEMORY_BYTES, Resource, Scheduler};

impl Report {
    /// Fills in what is defined or derived, once the queues are rolled up.
    pub(super) fn complete(&mut self, reporter: &Reporter, infers_sizes: bool) {
        self.room_corrections = reporter.tables.lock_nodes().room_corrections(&reporter.ledger);
        self.cluster_size = Some(self.cluster.capability())
            .filter(|size| !size.is_zero())
            .unwrap_or_else(|| Resource::new(self.total(Resource::memory_mb), self.total(Resource::vcores)));
        let mut to_divide = Arc::clone(&self.cluster.sizes);
        if infers_sizes && to_divide.is_empty() {
            self.cluster.sizes = Sizes::new([(Arc::default(), self.cluster_size.clone())].into());
            // The definitions must not take an unknown size for one of 0.
            if !self.cluster_size.is_zero() {
                to_divide = Arc::clone(&self.cluster.sizes);
            }
        }
        if self.queues.len() > 1 {
            self.defined_shares = reporter.shares.defined_shares(&reporter.ledger, &to_divide);
        }
        for position in 0..self.queues.len() {
            if !self.queues[position].live {
                continue;
            }
            if let Some(defined_shares) = &self.defined_shares {
                defined_shares.complete(&mut self.queues[position]);
            }
            if position >= self.top && !self.cluster.sizes.is_empty() {
                self.derive(position);
            }
            self.judge_starvation(position);
        }
    }

    /// The queues above must have their definitions.
    fn derive(&mut self, position: usize) {
        let queue = &mut self.queues[position];
        let is_cluster = queue.is_cluster();
        if queue.is_root() || is_cluster {
            for label in self.cluster.sizes.keys() {
                queue.rows.open(label).figures.mark(WrittenFlags::SET_BELOW);
            }
        }
        if !is_cluster {
            queue.rows.open(&Arc::default());
        }
        let rows = self.queues[position].rows.iter();
        let amounts: SmallVec<[_; 2]> = rows.map(|row| self.available_to(position, &row.partition)).collect();
        for (row, available) in self.queues[position].rows.iter_mut().zip(amounts) {
            row.derives_available = !row.figures.has_available();
            row.figures.derive_available(&available);
        }
        if self.options.scheduler == Scheduler::Capacity && !is_cluster {
            Arc::make_mut(&mut self.queues[position].settings).ratios =
                self.ratios(position, DEFAULT_PARTITION);
        }
    }

    pub(super) fn used_by(&self, position: usize, partition: &str) -> Resource {
        let row = self.queues[position].rows.get(partition);
        row.map(|row| used(self.options.scheduler, &row.figures.usage)).unwrap_or_default()
    }

    pub(crate) fn size_of(&self, partition: &str) -> Resource {
        self.cluster.sizes.get(partition).cloned().unwrap_or_default()
    }

    /// How the capacity scheduler compares a queue's resources. Hadoop's default is by memory, which says nothing where
    /// the partition has none. Without a file that asks for it, the same goes for a guarantee that has none.
    pub(crate) fn calculator(&self, position: usize, partition: &str) -> Calculator {
        let lacks_memory = |resource: &Resource| resource.memory_bytes() == 0 && !resource.is_zero();
        let guarantee = self.queues[position].settings.guaranteed_in(partition);
        match self.capacity_queues() {
            _ if self.cluster.sizes.get(partition).is_some_and(lacks_memory) => Calculator::Dominant,
            Some(queues) => queues.calculator,
            None if guarantee.is_some_and(lacks_memory) => Calculator::Dominant,
            None => Calculator::Memory,
        }
    }

    /// A queue's ratios in a partition: as set, or else as defined, or else worked out by the calculator.
    pub(crate) fn ratios(&self, position: usize, partition: &str) -> Ratios {
        let (queue, size, none) = (&self.queues[position], &self.size_of(partition), &Resource::default());
        let parent = queue.parent.unwrap_or(0);
        let [own_due, parents_due] = [position, parent].map(|position| {
            let queue = &self.queues[position];
            let unset = if queue.is_root() || queue.is_cluster() { size } else { none };
            queue.settings.guaranteed_in(partition).unwrap_or(unset)
        });
        let [own_max, parents_max] =
            [position, parent].map(|position| self.limit(position, partition).cut(size));
        let is_unlimited = queue
            .settings
            .limits_in(partition)
            .is_none_or(|limits| limits.limit().get(MEMORY_BYTES).is_none());

        let calculator = self.calculator(position, partition);
        let fraction = |part: &Resource, whole: &Resource| calculator.ratio(part, whole, size) as f32;
        // Root is the whole cluster and an unlimited queue may have all of it, even while that is nothing.
        let share =
            |part, whole, is_all: bool| if is_all && part == whole { 1.0 } else { fraction(part, whole) };

        let used = self.used_by(position, partition);
        // As in YARN, so that a busy queue with no guarantee does not show as idle.
        let least =
            self.capacity_queues().filter(|_| !size.is_zero()).map(|queues| &queues.smallest_container);
        let due = least.filter(|least| calculator.is_less(own_due, least, size)).unwrap_or(own_due);

        let mut ratios = queue.set.ratios_with(partition, self.defined_ratios(position, partition));
        for (ratio, value) in [
            (Ratio::Used, fraction(&used, due)),
            (Ratio::AbsoluteUsed, fraction(&used, size)),
            (Ratio::Guaranteed, share(own_due, parents_due, queue.is_root())),
            (Ratio::AbsoluteGuaranteed, share(own_due, size, queue.is_root())),
            (Ratio::Max, share(&own_max, &parents_max, is_unlimited)),
            (Ratio::AbsoluteMax, share(&own_max, size, is_unlimited)),
        ] {
            ratios.set_if_unset(ratio, value);
        }
        ratios
    }

    /// A file's maximums no longer hold at or below a queue that the scheduler has limited by a ratio.
    fn defined_ratios(&self, position: usize, partition: &str) -> impl Iterator<Item = (Ratio, f32)> {
        let is_capped = partition == DEFAULT_PARTITION
            && self.lineage(position).any(|queue| queue.set.ratios.limiting().is_some());
        let path = &self.queues[position].path;
        let part = self.defined_shares.as_ref().and_then(|shares| shares.part(path, partition));
        let ratios = part.into_iter().flat_map(|part| part.ratios);
        ratios.filter(move |(ratio, _)| !(is_capped && matches!(ratio, Ratio::Max | Ratio::AbsoluteMax)))
    }

    /// A queue that no file names takes after the nearest one above it that does.
    pub(crate) fn nearest_capacity_queue(&self, position: usize) -> Option<&CapacityQueue> {
        let queues = self.capacity_queues()?;
        self.lineage(position).find_map(|queue| queues.queues.get(queues.outline.find(&queue.path)?))
    }

    pub(crate) fn capacity_queues(&self) -> Option<&CapacityQueues> {
        match self.defined_shares.as_ref()?.queues() {
            Queues::Capacity(queues) => Some(queues),
            Queues::Fair(_) => None,
        }
    }
}

/// Only the capacity scheduler charges a queue for its reservations.
pub(super) fn used(scheduler: Scheduler, usage: &Usage) -> Resource {
    match scheduler {
        Scheduler::Capacity => &usage.allocated.resource + &usage.reserved.resource,
        Scheduler::Fifo | Scheduler::Fair => usage.allocated.resource.clone(),
    }
}
