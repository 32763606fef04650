//! What is available to the cluster and to each queue, where the scheduler has not set it.

use std::sync::Arc;

use super::derived::used;
use super::{Report, Reporter};
use crate::definitions::Sizes;
use crate::figures::{Sum, Usage};
use crate::ledger::{QueueInfo, QueueRef, RoomCorrections};
use crate::model::{DEFAULT_PARTITION, ROOT, Resource, Scheduler};

impl Report {
    /// As set or, in a tree that knows its size, as worked out. The queue and those above it must have their definitions.
    pub(super) fn available_to(&self, position: usize, partition: &str) -> Resource {
        let queue = &self.queues[position];
        if let Some(set) = queue.rows.get(partition).and_then(|row| row.figures.available()) {
            return set.clone();
        }
        let Some(parent) = queue.parent.filter(|_| !queue.is_root()) else {
            return free_room(
                &self.cluster.sizes,
                &self.room_corrections,
                partition,
                &self.used_by(0, partition),
            );
        };
        let scheduler = self.options.scheduler;
        let held = if queue.settings.pools_partitions {
            used(scheduler, &queue.rows.across_partitions().usage)
        } else {
            self.used_by(position, partition)
        };
        let left_of = |name: &str, most: i64| most.saturating_sub(held.get_exact_name(name));
        match queue.settings.guaranteed_in(partition).filter(|_| scheduler == Scheduler::Capacity) {
            Some(due)
                if self.calculator(position, partition).is_less(&held, due, &self.size_of(partition)) =>
            {
                at_least_zero(due, left_of)
            }
            Some(due) => at_least_zero(due, |_, _| 0),
            None => {
                let limit = self.own_limit(position, partition);
                let within_limit = |name: &str, free: i64| {
                    limit.get_exact_name(name).map_or(free, |most| free.min(left_of(name, most)))
                };
                at_least_zero(&self.available_to(parent, partition), within_limit)
            }
        }
    }

    /// What is available in the whole cluster: what was set for `root`, or else what the nodes have left. Without a
    /// size, it is the sum of what the top queues were given.
    pub(crate) fn available_in(&self, partition: &str) -> Resource {
        if self.cluster.sizes.is_empty() {
            let rows = self.top_queues().filter_map(|top| top.rows.get(partition));
            return rows.fold(Resource::default(), |sum, row| sum + row.figures.local().available.get());
        }
        self.available_to(self.root().unwrap_or(0), partition)
    }

    /// What the cluster has available and in use in the default partition. As in Hadoop, each part is rounded before the
    /// sum.
    pub(crate) fn total(&self, amount: fn(&Resource) -> i64) -> i64 {
        let usage = &self.queues[0].rows.plain().figures.usage;
        let is_capacity = self.options.scheduler == Scheduler::Capacity;
        let reserved = &usage.reserved.resource - self.over_reserved(DEFAULT_PARTITION);
        let reserved = if is_capacity { amount(&reserved) } else { 0 };
        let available = amount(&self.available_in(DEFAULT_PARTITION));
        available.saturating_add(amount(&usage.allocated.resource)).saturating_add(reserved)
    }

    /// What is reserved beyond the room that its nodes have, and so is no part of the cluster's total.
    pub(crate) fn over_reserved(&self, partition: &str) -> Resource {
        let root = self.root().and_then(|root| self.queues[root].rows.get(partition));
        let is_set = root.is_some_and(|row| row.figures.has_available() && !row.derives_available);
        let correction = self.room_corrections.get(partition).filter(|_| !is_set);
        correction.map(|correction| correction.over_reserved.clone()).unwrap_or_default()
    }

    fn root(&self) -> Option<usize> {
        self.queues.iter().position(|queue| queue.live && queue.is_root())
    }
}

impl Reporter {
    /// What a report would derive as available to a queue with this usage. `None` if the tree does not know its size.
    pub(crate) fn available(&self, queue_ref: &QueueRef, partition: &str, usage: Usage) -> Option<Resource> {
        let sizes = Some(self.ledger.sizes()).filter(|sizes| !sizes.is_empty())?;
        let corrections = self.tables.lock_nodes().room_corrections(&self.ledger);
        let (queue, label) = (queue_ref.info(), sizes.get_key_value(partition));
        let label = label.map_or_else(|| partition.into(), |(label, _)| Arc::clone(label));
        // Root's needs no report, and no definition that could cost a division of the cluster.
        if **queue.path() == *ROOT {
            let mut usage = usage;
            self.ledger.visit_outer_totals(queue, &[label], |_, _, figures| usage.add(&figures.usage));
            return Some(free_room(
                &sizes,
                &corrections,
                partition,
                &used(self.ledger.options.scheduler, &usage),
            ));
        }

        let mut report = Report { room_corrections: corrections, ..self.of_lineage(queue, &label, usage) };
        report.defined_shares = self.shares.defined_shares(&self.ledger, &sizes);
        if let Some(shares) = &report.defined_shares {
            report.queues.iter_mut().skip(1).for_each(|queue| shares.complete(queue));
        }
        let mut partitions = vec![label];
        if report.queues.iter().any(|queue| queue.settings.pools_partitions) {
            for label in sizes.keys().filter(|label| ***label != *partition) {
                let usage = self.ledger.total(queue_ref, label, |figures| figures.usage.clone());
                report.queues[report.top].rows.open(label).figures.usage = usage;
                partitions.push(Arc::clone(label));
            }
        }
        self.add_outer_totals(&mut report, queue, &partitions);
        Some(report.available_to(report.top, partition))
    }

    /// For a report that is rolled up only from `top`: gives the queues above that what they use and were set as
    /// available in `partitions`.
    pub(super) fn add_outer_totals(&self, report: &mut Report, top: &QueueInfo, partitions: &[Arc<str>]) {
        let queues = &mut report.queues[..=report.top];
        self.ledger.visit_outer_totals(top, partitions, |level, partition, figures| {
            let row = &mut queues[level].rows.open(partition).figures;
            row.usage.add(&figures.usage);
            if let Some(set) = figures.available().filter(|_| level > 0) {
                row.derive_available(set);
            }
        });
        // Taken from the report, so that root's figures are all of one moment.
        if let [cluster, own_top, ..] = queues {
            for row in own_top.rows.iter() {
                cluster.rows.open(&row.partition).figures.usage.add(&row.figures.usage);
            }
        }
    }
}

/// What each active node has left, less what is used on no node. Only that can take it below zero.
fn free_room(sizes: &Sizes, corrections: &RoomCorrections, partition: &str, used: &Resource) -> Resource {
    let room = sizes.get(partition).cloned().unwrap_or_default() - used;
    corrections.get(partition).into_iter().fold(room, |room, correction| room + &correction.room)
}

fn at_least_zero(resource: &Resource, change: impl Fn(&str, i64) -> i64) -> Resource {
    resource
        .by_type()
        .fold(resource.clone(), |all, (name, amount)| all.with_exact_name(name, change(name, amount).max(0)))
}
