use std::time::Duration;

use super::total_getters;
use crate::ledger::CellId;
use crate::{QueueMetrics, Resource};

/// The getters that a queue and a user both have.
macro_rules! preemption_getters {
    () => {
        total_getters! {
            /// Containers preempted so far.
            aggregate_containers_preempted -> u64 = |figures| figures.preemption().anywhere.containers;
            /// Memory preempted so far, in MB.
            aggregate_memory_mb_preempted -> u64 = |figures| figures.preemption().anywhere.amounts.memory_mb();
            /// Virtual cores preempted so far.
            aggregate_vcores_preempted -> u64 = |figures| figures.preemption().anywhere.amounts.vcores();
            /// Each preempted container's MB times the seconds that it had run, summed.
            aggregate_memory_mb_seconds_preempted -> u64 =
                |figures| figures.preemption().anywhere.work.memory_mb();
            /// Each preempted container's virtual cores times the seconds that it had run, summed.
            aggregate_vcore_seconds_preempted -> u64 = |figures| figures.preemption().anywhere.work.vcores();
        }
    };
}

pub(super) use preemption_getters;

/// Preemption, in any partition. These calls reach ancestors, but no user's or partition's figures.
impl QueueMetrics {
    /// Counts a container of `size` as preempted after it `ran_for` so long. It must be released apart from this.
    pub fn preempt_container(&self, size: &Resource, ran_for: Duration) {
        self.tree.ledger().types.declare(size);
        self.write([], |book, []| book.count_preempted(CellId::QUEUE, 1, size, ran_for));
    }

    /// Replaces this queue's own resources that are marked for preemption. Only YuniKorn's series show them.
    pub fn set_preempting_resources(&self, preempting: &Resource) {
        self.write([], |book, []| book.set_preempting(preempting));
    }

    preemption_getters!();

    total_getters! {
        /// Resources marked for preemption, here and below.
        preempting_resources -> Resource = |figures| figures.preemption().preempting.clone();
    }
}
