//! The parts of a queue source's record, with Hadoop's names in Hadoop's order.
//!
//! Each takes its figures apart with a pattern that has no `..`, so a new figure must be named here to compile.

use metrics2::{MetricValue, Metrics, MetricsInfo, MutableMetric, RecordBuilder};

use crate::figures::{
    Activity, Apps, FairShares, Figures, Holding, Losses, Ratio, ResourceGauge, Settings, ShownTypes,
    Spelling, TypeNames, Usage, WideCounter, WrittenFlags,
};
use crate::model::{DEFAULT_PARTITION, Resource};

/// Turns figures into metrics. With [`ShownTypes::Written`] it leaves out whatever was never written.
#[derive(Clone, Copy)]
pub(super) struct SectionMaker<'a> {
    pub(super) names: &'a TypeNames,
    pub(super) types: ShownTypes,
}

pub(super) struct Number(pub(super) MetricValue);

impl MutableMetric for Number {
    #[inline]
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, _all: bool) {
        record.value(info, self.0.clone());
    }
}

/// Emits `<Name>Containers`, then its resources.
struct Held<'a> {
    containers: i64,
    resource: ResourceGauge<'a>,
}

impl MutableMetric for Held<'_> {
    fn snapshot(&self, info: &MetricsInfo, record: &mut RecordBuilder<'_>, all: bool) {
        record.value(info.part(&["Containers"], "containers"), MetricValue::GaugeInt(self.containers));
        self.resource.snapshot(info, record, all);
    }
}

#[derive(Metrics)]
struct ActivitySection {
    /// Apps
    #[metric]
    apps: AppsSection,
    /// Unmanaged apps
    #[metric]
    unmanaged_apps: AppsSection,
    /// Apps that are asking for resources.
    #[metric(int)]
    active_applications: Option<Number>,
    /// Containers placed on a node that holds their data, so far.
    #[metric]
    aggregate_node_local_containers_allocated: Option<Number>,
    /// Containers placed in a rack that holds their data, so far.
    #[metric]
    aggregate_rack_local_containers_allocated: Option<Number>,
    /// Containers placed away from their data, so far.
    #[metric]
    aggregate_off_switch_containers_allocated: Option<Number>,
    /// Users of this very queue who are asking for resources.
    #[metric(int)]
    active_users: Option<Number>,
}

#[derive(Metrics)]
struct AppsSection {
    /// submitted so far
    #[metric(int)]
    submitted: Option<Number>,
    /// waiting to start
    #[metric(int)]
    pending: Option<Number>,
    /// running now
    #[metric(int)]
    running: Option<Number>,
    /// completed so far
    #[metric(int)]
    completed: Option<Number>,
    /// failed so far
    #[metric(int)]
    failed: Option<Number>,
    /// killed so far
    #[metric(int)]
    killed: Option<Number>,
}

#[derive(Metrics)]
struct UsageSection<'a> {
    /// Held by running containers.
    #[metric(int)]
    allocated: Option<Held<'a>>,
    /// Asked for and not yet granted.
    #[metric(int)]
    pending: Option<Held<'a>>,
    /// Set aside on nodes for containers that do not fit yet.
    #[metric(int)]
    reserved: Option<Held<'a>>,
    /// Containers allocated so far.
    #[metric]
    aggregate_containers_allocated: Option<Number>,
    /// Containers released so far.
    #[metric]
    aggregate_containers_released: Option<Number>,
    /// Free for use, as the scheduler last set it, or else as worked out from the nodes.
    #[metric(int)]
    available: Option<ResourceGauge<'a>>,
}

#[derive(Metrics)]
struct LossesSection<Amounts, Work> {
    /// Containers preempted so far.
    #[metric(counter)]
    aggregate_containers_preempted: u64,
    /// Preempted so far.
    #[metric]
    aggregate_preempted_resource: Amounts,
    /// Work lost to preemption, in units times seconds.
    #[metric]
    aggregate_preempted_seconds: Work,
    /// Memory preempted so far, in MB.
    #[metric]
    aggregate_memory_mb_preempted: WideCounter,
    /// Virtual cores preempted so far.
    #[metric(name = "AggregateVcoresPreempted")]
    vcores: WideCounter,
    /// Work lost to preemption, in MB-seconds.
    #[metric]
    aggregate_memory_mb_seconds_preempted: WideCounter,
    /// Work lost to preemption, in vcore-seconds.
    #[metric]
    aggregate_vcore_seconds_preempted: WideCounter,
}

/// What a queue of the fair scheduler adds.
#[derive(Metrics)]
struct FairSection<'a> {
    /// How the queue orders its apps.
    #[metric(tag)]
    scheduling_policy: &'a Option<std::sync::Arc<str>>,
    /// The queue's share among the active queues.
    #[metric]
    fair_share: ResourceGauge<'a>,
    /// The queue's share among all queues.
    #[metric]
    steady_fair_share: ResourceGauge<'a>,
    /// The most that application masters may hold.
    #[metric(name = "MaxAMShare", int)]
    max_am_share: ResourceGauge<'a>,
    /// Held by application masters.
    #[metric(int)]
    am_resource_usage: ResourceGauge<'a>,
    /// Guaranteed to the queue.
    #[metric]
    min_share: ResourceGauge<'a>,
    /// The most that the queue may hold.
    #[metric]
    max_share: ResourceGauge<'a>,
    /// The most apps that may run at once.
    #[metric(gauge, int)]
    max_apps: i64,
}

/// What a queue of the capacity scheduler adds, and each of its users.
#[derive(Metrics)]
struct MastersSection<'a> {
    /// The most that application masters may hold.
    #[metric(name = "AMResourceLimit")]
    limit: Option<ResourceGauge<'a>>,
    /// Held by application masters.
    #[metric(name = "UsedAMResource")]
    used: Option<ResourceGauge<'a>>,
}

/// The rest of that. It is always 0 for a user.
#[derive(Metrics)]
struct CapacitySection<'a> {
    #[metric(flatten)]
    limits: LimitsSection<'a>,
    /// Resources in use, as a fraction of those guaranteed.
    #[metric(gauge)]
    used_capacity: f32,
    /// Resources in use, as a fraction of the cluster.
    #[metric(gauge)]
    absolute_used_capacity: f32,
    /// Guaranteed resources, as a fraction of the parent's.
    #[metric(gauge)]
    guaranteed_capacity: f32,
    /// Guaranteed resources, as a fraction of the cluster.
    #[metric(gauge)]
    guaranteed_absolute_capacity: f32,
    /// The limit, as a fraction of the parent's.
    #[metric(gauge)]
    max_capacity: f32,
    /// The limit, as a fraction of the cluster.
    #[metric(gauge)]
    max_absolute_capacity: f32,
}

/// A label's source has these too, under any scheduler, once either has been set for it.
#[derive(Metrics)]
pub(super) struct LimitsSection<'a> {
    /// Guaranteed to the queue.
    #[metric(int)]
    guaranteed: ResourceGauge<'a>,
    /// The most that the queue may hold.
    #[metric(int)]
    max_capacity: ResourceGauge<'a>,
}

impl<'a> SectionMaker<'a> {
    pub(super) fn activity(self, figures: &Figures) -> impl MutableMetric {
        let Activity {
            apps,
            unmanaged_apps,
            active_applications,
            aggregate_node_local_containers_allocated: node_local,
            aggregate_rack_local_containers_allocated: rack_local,
            aggregate_off_switch_containers_allocated: off_switch,
            accepted: _,
            rejected: _,
            tracked: _,
            recovered: _,
        } = figures.activity();
        let apps_of = |apps: &Apps, has_attempts: bool| {
            let Apps { submitted, pending, running, completed, failed, killed } = *apps;
            AppsSection {
                submitted: self.counter(submitted),
                pending: self.level(has_attempts && figures.has(WrittenFlags::APPS_PENDING), pending),
                running: self.level(has_attempts && figures.has(WrittenFlags::APPS_RUNNING), running),
                completed: self.counter(completed),
                failed: self.counter(failed),
                killed: self.counter(killed),
            }
        };
        ActivitySection {
            apps: apps_of(apps, true),
            unmanaged_apps: apps_of(unmanaged_apps, figures.has(WrittenFlags::UNMANAGED_ATTEMPTS)),
            active_applications: self.level(figures.has(WrittenFlags::APPS_ACTIVE), *active_applications),
            aggregate_node_local_containers_allocated: self.counter(*node_local),
            aggregate_rack_local_containers_allocated: self.counter(*rack_local),
            aggregate_off_switch_containers_allocated: self.counter(*off_switch),
            active_users: self.level(false, figures.local().active_users),
        }
    }

    pub(super) fn usage(self, figures: &'a Figures, available: Option<&'a Resource>) -> impl MutableMetric {
        let Usage {
            allocated,
            pending,
            reserved,
            aggregate_containers_allocated,
            aggregate_containers_released,
        } = &figures.usage;
        let held = |flag: WrittenFlags, Holding { containers, resource }: &'a Holding| {
            self.shows(figures.has(flag))
                .then(|| Held { containers: *containers, resource: self.gauge(Some(resource)) })
        };
        UsageSection {
            allocated: held(WrittenFlags::ALLOCATED, allocated),
            pending: held(WrittenFlags::PENDING, pending),
            reserved: held(WrittenFlags::RESERVED, reserved),
            aggregate_containers_allocated: self.counter(*aggregate_containers_allocated),
            aggregate_containers_released: self.counter(*aggregate_containers_released),
            available: self.shows(available.is_some()).then(|| self.gauge(available)),
        }
    }

    pub(super) fn losses(self, losses: &'a Losses) -> impl MutableMetric {
        let Losses { containers, amounts, work } = losses;
        LossesSection {
            aggregate_containers_preempted: *containers,
            aggregate_preempted_resource: self.names.counters(self.types, |name| amounts.wide_custom(name)),
            aggregate_preempted_seconds: self.names.counters(self.types, |name| work.wide_custom(name)),
            aggregate_memory_mb_preempted: WideCounter(amounts.wide_memory_mb()),
            vcores: WideCounter(amounts.wide_vcores()),
            aggregate_memory_mb_seconds_preempted: WideCounter(work.wide_memory_mb()),
            aggregate_vcore_seconds_preempted: WideCounter(work.wide_vcores()),
        }
    }

    /// `no_app_limit` stands for none.
    pub(super) fn fair(self, settings: &'a Settings, no_app_limit: i64) -> impl MutableMetric {
        let FairShares { fair_share, steady_fair_share, max_am_share, am_resource_usage } = &settings.fair;
        let [min_share, max_share] = settings.in_gauges(DEFAULT_PARTITION);
        FairSection {
            scheduling_policy: &settings.scheduling_policy,
            fair_share: self.gauge(fair_share.as_ref()),
            steady_fair_share: self.gauge(steady_fair_share.as_ref()),
            max_am_share: self.gauge(max_am_share.as_ref()),
            am_resource_usage: self.gauge(am_resource_usage.as_ref()),
            min_share: self.gauge(min_share),
            max_share: self.gauge(max_share),
            max_apps: settings.app_limit().unwrap_or(no_app_limit),
        }
    }

    pub(super) fn masters(self, figures: &'a Figures) -> impl MutableMetric {
        let local = figures.local();
        MastersSection {
            limit: self.shows(local.am_limit.is_set()).then(|| self.gauge(Some(local.am_limit.get()))),
            used: self.shows(figures.has(WrittenFlags::AM_USED)).then(|| self.gauge(Some(&local.am_used))),
        }
    }

    pub(super) fn capacity(self, settings: &'a Settings) -> impl MutableMetric {
        let ratio = |ratio: Ratio| settings.ratios.get(ratio).unwrap_or(0.0);
        CapacitySection {
            limits: self.limits(settings, DEFAULT_PARTITION),
            used_capacity: ratio(Ratio::Used),
            absolute_used_capacity: ratio(Ratio::AbsoluteUsed),
            guaranteed_capacity: ratio(Ratio::Guaranteed),
            guaranteed_absolute_capacity: ratio(Ratio::AbsoluteGuaranteed),
            max_capacity: ratio(Ratio::Max),
            max_absolute_capacity: ratio(Ratio::AbsoluteMax),
        }
    }

    pub(super) fn limits(self, settings: &'a Settings, partition: &str) -> LimitsSection<'a> {
        let [guaranteed, max] = settings.in_gauges(partition);
        LimitsSection {
            guaranteed: self.gauge(guaranteed).spelled(Spelling::GUARANTEED),
            max_capacity: self.gauge(max).spelled(Spelling::BARE),
        }
    }

    pub(super) fn shows(self, was_written: bool) -> bool {
        was_written || self.types == ShownTypes::All
    }

    fn gauge(self, resource: Option<&'a Resource>) -> ResourceGauge<'a> {
        self.names.gauge(resource, self.types)
    }

    /// A counter that has been written is above 0.
    fn counter(self, total: u64) -> Option<Number> {
        self.shows(total > 0).then_some(Number(MetricValue::CounterLong(total)))
    }

    fn level(self, was_written: bool, level: i64) -> Option<Number> {
        self.shows(was_written).then_some(Number(MetricValue::GaugeLong(level)))
    }
}
