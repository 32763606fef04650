use std::time::Duration;

use super::{QueueMetrics, resource_getters, total_getters};
use crate::figures::{Figures, Losses, ResourceSeconds, Shift};
use crate::ledger::{CellId, CellKey};
use crate::model::{Containers, DEFAULT_PARTITION, Locality, Resource, Sign};

/// A queue's resource calls and getters for one node label.
///
/// As in Hadoop, labelled resources show only in the `PartitionQueueMetrics` sources.
///
/// ```
/// # use queue_metrics::{Containers, QueueTree, Resource};
/// # let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("Test"))?;
/// let leaf = tree.queue("root.ml")?;
/// leaf.partition("gpu").incr_pending_resources("alice", &Containers::each(2, Resource::new(1024, 1)));
/// assert_eq!((leaf.partition("gpu").pending_mb(), leaf.pending_mb()), (2048, 0));
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Partition<'a> {
    pub(super) queue: &'a QueueMetrics,
    pub(super) label: &'a str,
}

impl<'a> Partition<'a> {
    #[inline]
    pub(super) fn new(queue: &'a QueueMetrics, label: &'a str) -> Self {
        Self { queue, label }
    }

    #[inline]
    fn total<R: Default>(&self, read: impl FnOnce(&Figures) -> R) -> R {
        self.queue.tree.ledger().total(&self.queue.queue_ref, self.label, read)
    }
}

/// Writes `<name>_mb` and `<name>_vcores`. A scheduler calls these at every step, so they copy no resource.
macro_rules! held_getters {
    ($($name:ident),*) => {paste::paste! {total_getters! {$(
        #[doc = "The memory in [`" $name "_resources`](Self::" $name "_resources), in MB."]
        [<$name _mb>] -> i64 = |figures| figures.usage.$name.resource.memory_mb();
        #[doc = "The virtual cores in [`" $name "_resources`](Self::" $name "_resources)."]
        [<$name _vcores>] -> i64 = |figures| figures.usage.$name.resource.vcores();
    )*}}};
}

/// The getters that a queue, a partition and a user all have.
macro_rules! usage_getters {
    () => {
        total_getters! {
            /// Resources in allocated containers.
            allocated_resources -> Resource = |figures| figures.usage.allocated.resource.clone();
            /// Resources asked for and not yet allocated.
            pending_resources -> Resource = |figures| figures.usage.pending.resource.clone();
            /// Resources in reserved containers.
            reserved_resources -> Resource = |figures| figures.usage.reserved.resource.clone();
            /// Containers that are allocated.
            allocated_containers -> i64 = |figures| figures.usage.allocated.containers;
            /// Containers that are pending.
            pending_containers -> i64 = |figures| figures.usage.pending.containers;
            /// Containers that are reserved.
            reserved_containers -> i64 = |figures| figures.usage.reserved.containers;
            /// Containers allocated so far.
            aggregate_containers_allocated -> u64 = |figures| figures.usage.aggregate_containers_allocated;
            /// Containers released so far.
            aggregate_containers_released -> u64 = |figures| figures.usage.aggregate_containers_released;
        }

        /// Allocated resources times the seconds for which they were, live containers included. It takes time for
        /// each queue below this one.
        pub fn resource_seconds(&self) -> ResourceSeconds {
            let (queue, key) = self.cell();
            let (figures, now) = queue.tree.ledger().read().sum(&queue.queue_ref, key);
            figures.resource_seconds(now)
        }

        held_getters!(allocated, pending, reserved);
    };
}

macro_rules! locality_getters {
    () => {
        total_getters! {
            /// Containers placed on a node with their data, so far and in any partition.
            aggregate_node_local_containers_allocated -> u64 =
                |figures| figures.activity().aggregate_node_local_containers_allocated;
            /// Containers placed in a rack with their data, so far and in any partition.
            aggregate_rack_local_containers_allocated -> u64 =
                |figures| figures.activity().aggregate_rack_local_containers_allocated;
            /// Containers placed away from their data, so far and in any partition.
            aggregate_off_switch_containers_allocated -> u64 =
                |figures| figures.activity().aggregate_off_switch_containers_allocated;
        }
    };
}

pub(super) use {held_getters, locality_getters, usage_getters};

/// The calls that a queue and a partition both have. `$scope` yields the queue and the label.
macro_rules! resource_calls {
    (|$this:ident| $scope:expr) => {
        #[inline]
        fn cell_of<'u>(&'u self, user: Option<&'u str>) -> (&'u QueueMetrics, [CellKey<'u>; 1]) {
            let $this = self;
            let (queue, partition) = $scope;
            (queue, [CellKey { partition, user }])
        }

        fn cell(&self) -> (&QueueMetrics, CellKey<'_>) {
            let (queue, [key]) = self.cell_of(None);
            (queue, key)
        }

        /// Adds to what the user is waiting for.
        pub fn incr_pending_resources(&self, user: &str, containers: &Containers) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| {
                changes.shift(cell, containers, Shift::pending(Sign::Plus), None)
            });
        }

        /// Subtracts from what the user is waiting for.
        pub fn decr_pending_resources(&self, user: &str, containers: &Containers) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| {
                changes.shift(cell, containers, Shift::pending(Sign::Minus), None)
            });
        }

        /// Counts containers as allocated and, unless they are to [leave it](Containers::leave_pending), as no longer
        /// pending.
        pub fn allocate_resources(&self, user: &str, containers: &Containers) {
            let (queue, [key]) = self.cell_of(Some(user));
            match containers.locality {
                None => queue.write([key], |changes, [cell]| changes.allocate(cell, containers)),
                Some(locality) => queue.allocate_with_locality(key.partition, user, containers, locality),
            }
        }

        /// Moves an amount from pending to allocated, and counts no container, as when a running one is granted more.
        pub fn allocate_amount(&self, user: &str, amount: &Resource) {
            let (queue, key) = self.cell_of(Some(user));
            let amount = Containers { count: 0, ..Containers::each(1, amount.clone()) };
            queue.write(key, |changes, [cell]| changes.allocate(cell, &amount));
        }

        /// Counts containers as released.
        pub fn release_resources(&self, user: &str, containers: &Containers) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| changes.release(cell, containers));
        }

        /// Changes the size of an allocated container. Release it at its new size.
        pub fn resize_container(&self, user: &str, from: &Resource, to: &Resource) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| changes.resize(cell, from, to));
        }

        /// Counts one container of this size as reserved.
        pub fn reserve_resource(&self, user: &str, size: &Resource) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| {
                changes.shift(cell, &Containers::each(1, size.clone()), Shift::reserved(Sign::Plus), None)
            });
        }

        /// Undoes [`reserve_resource`](Self::reserve_resource).
        pub fn unreserve_resource(&self, user: &str, size: &Resource) {
            let (queue, key) = self.cell_of(Some(user));
            queue.write(key, |changes, [cell]| {
                changes.shift(cell, &Containers::each(1, size.clone()), Shift::reserved(Sign::Minus), None)
            });
        }

        /// Replaces what is available to this queue. It does not roll up.
        pub fn set_available_resources(&self, available: &Resource) {
            let (queue, key) = self.cell_of(None);
            queue.write(key, |changes, [cell]| {
                changes.apply(cell, |figures| figures.set_available(available))
            });
        }

        /// Replaces what is available to the user in this queue. It does not roll up.
        pub fn set_available_resources_to_user(&self, user: &str, available: &Resource) {
            let (queue, key) = self.cell_of(Some(user));
            // As in Hadoop, it makes the partition's sources only where users have sources.
            let makes_sources = queue.tree.ledger().options.user_metrics;
            queue.write(key, |changes, [cell]| {
                changes.apply_to_cell(cell, |figures| match makes_sources {
                    true => figures.set_available(available),
                    false => figures.local_mut().available.set(available),
                })
            });
        }

        usage_getters!();

        /// Resources available to this queue, as last set, or else as worked out from the
        /// [tree's nodes](crate::QueueTree::track_node).
        pub fn available_resources(&self) -> Resource {
            let (queue, key) = self.cell();
            queue.available_in(key.partition)
        }

        resource_getters!(available, available_resources);
    };
}

impl Partition<'_> {
    resource_calls!(|partition| (partition.queue, partition.label));
}

/// Resources, in the default partition.
impl QueueMetrics {
    resource_calls!(|queue| (queue, DEFAULT_PARTITION));

    /// Counts one container, in any partition, as placed this near its data, and changes nothing else.
    /// [`Containers::with_locality`] does so as part of an allocation.
    pub fn incr_node_type_aggregations(&self, user: &str, locality: Locality) {
        self.write([CellKey::user(user)], |changes, [cell]| changes.count_locality(cell, locality, 1));
    }

    locality_getters!();

    #[inline(never)]
    fn allocate_with_locality(
        &self,
        partition: &str,
        user: &str,
        containers: &Containers,
        locality: Locality,
    ) {
        self.write(
            [CellKey { partition, user: Some(user) }, CellKey::user(user)],
            |changes, [cell, plain_cell]| {
                changes.allocate(cell, containers);
                changes.count_locality(plain_cell, locality, containers.count);
            },
        );
    }

    pub(super) fn available_in(&self, partition: &str) -> Resource {
        let ledger = self.tree.ledger();
        let (set, usage) = ledger.total(&self.queue_ref, partition, |figures| {
            (figures.available().cloned(), figures.usage.clone())
        });
        set.or_else(|| self.tree.reporter().available(&self.queue_ref, partition, usage)).unwrap_or_default()
    }
}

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
        let losses = Losses::of(&Containers::each(1, size.clone()), ran_for);
        self.write([], |changes, []| changes.count_preempted(CellId::QUEUE, None, &losses));
    }

    /// Replaces this queue's own resources that are marked for preemption. Only YuniKorn's series show them.
    pub fn set_preempting_resources(&self, preempting: &Resource) {
        self.write([], |changes, []| changes.set_preempting(preempting));
    }

    preemption_getters!();

    total_getters! {
        /// Resources marked for preemption, here and below.
        preempting_resources -> Resource = |figures| figures.preemption().preempting.clone();
    }
}
