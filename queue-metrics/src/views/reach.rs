//! How much each queue can come to hold: its own limit, within its parent's and the cluster's.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Resource;
use crate::figures::Limit;
use crate::ledger::{DEFAULT_PARTITION, Deriver, Ledger, Report, Row};

/// A queue's limit in the default partition, and in each other that it has used or has limits in.
pub(super) struct Reach<'a>(BTreeMap<&'a str, Limit>);

/// That of each queue of a whole tree, in the report's order.
pub(super) fn reaches<'a>(ledger: &Ledger, report: &'a Report) -> Vec<Reach<'a>> {
    let deriver = Deriver::new(Arc::clone(&report.cluster.sizes), ledger.options.scheduler);
    // A tree that knows nothing of its labels' sizes holds all partitions against the default one's limits.
    let is_by_label =
        deriver.is_some() || report.live_queues().any(|queue| queue.settings.has_labelled_limits());
    let mut reaches: Vec<Reach<'a>> = Vec::with_capacity(report.queues.len());
    for queue in &report.queues {
        let limit_in = |label: &str| match (queue.parent, &deriver) {
            (None, Some(deriver)) => Limit::exactly(&(deriver.size(label) + &report.types)),
            (None, None) => Limit::default(),
            (Some(parent), _) => {
                let own =
                    queue.settings.limits_in(label).map(|limits| limits.limit.clone()).unwrap_or_default();
                let set = own.within(&reaches[parent].in_partition(label));
                let reported =
                    reported_room(queue.rows.iter().filter(|row| !is_by_label || *row.partition == *label));
                Limit::of(reported.by_type().chain(set.by_type()))
            }
        };
        let labels = queue.rows.iter().map(|row| &*row.partition).filter(|_| is_by_label);
        let reach = labels.chain([DEFAULT_PARTITION]).map(|label| (label, limit_in(label))).collect();
        reaches.push(Reach(reach));
    }
    reaches
}

impl Reach<'_> {
    pub(super) fn in_partition(&self, label: &str) -> Limit {
        self.0.get(label).cloned().unwrap_or_default()
    }

    pub(super) fn across_partitions(&self) -> Limit {
        self.0.values().cloned().reduce(|sum, limit| sum.plus(&limit)).unwrap_or_default()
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
