//! The record of one of Hadoop's queue sources.

use std::sync::Arc;

use metrics2::{MetricValue, Metrics, MetricsCollector, MetricsInfo, MutableRate};

use super::source::{PARTITION_KIND, QUEUE_KIND, Source};
use crate::figures::{
    Activity, FairShares, Figures, GuaranteedGauge, MaxCapacityGauge, Preemption, Ratios, ResourceGauge,
    Settings, Usage,
};
use crate::ledger::Options;
use crate::{Resource, Scheduler};

/// What every queue, user and partition source has.
#[derive(Metrics)]
struct Common<'a> {
    #[metric(flatten)]
    activity: &'a Activity,
    /// Users of this very queue who are asking for resources.
    #[metric(gauge, int)]
    active_users: i64,
    #[metric(flatten)]
    usage: Usage,
    /// Free for use, as the scheduler last set it.
    #[metric(int)]
    available: ResourceGauge,
    #[metric(flatten)]
    preemption: &'a Preemption,
    /// How long attempts waited for their first container, in ms.
    #[metric]
    app_attempt_first_container_allocation_delay: &'a MutableRate,
}

/// What a queue of the fair scheduler adds.
#[derive(Metrics)]
struct Fair {
    /// How the queue orders its apps.
    #[metric(tag)]
    scheduling_policy: Option<Arc<str>>,
    #[metric(flatten)]
    shares: FairShares,
    /// Guaranteed to the queue.
    #[metric]
    min_share: ResourceGauge,
    /// The most that the queue may hold.
    #[metric]
    max_share: ResourceGauge,
    /// The most apps that may run at once.
    #[metric(gauge, int)]
    max_apps: i64,
}

/// What a queue of the capacity scheduler adds, and each of its users.
#[derive(Metrics)]
struct Capacity<'a> {
    /// The most that application masters may hold.
    #[metric(name = "AMResourceLimit")]
    am_limit: ResourceGauge,
    /// Held by application masters.
    #[metric(name = "UsedAMResource")]
    am_used: ResourceGauge,
    /// Guaranteed to the queue.
    #[metric(int)]
    guaranteed: GuaranteedGauge,
    /// The most that the queue may hold.
    #[metric(int)]
    max_capacity: MaxCapacityGauge,
    #[metric(flatten)]
    ratios: &'a Ratios,
}

/// Holds what the records of one collection have in common.
pub(super) struct RecordWriter<'a> {
    scheduler: Scheduler,
    types: &'a Resource,
    buckets: Vec<MetricsInfo>,
    names: Names,
    /// Zeros, for the figures that a kind of source has but never moves.
    unwritten: Figures,
    unset: Settings,
    no_preemption: Preemption,
    no_delay: MutableRate,
}

struct Names {
    queue_record: MetricsInfo,
    partition_record: MetricsInfo,
    partition: MetricsInfo,
    queue: MetricsInfo,
    user: MetricsInfo,
    unprefixed: MetricsInfo,
}

impl<'a> RecordWriter<'a> {
    pub(super) fn new(options: &Options, types: &'a Resource) -> Self {
        let starts = std::iter::once(&0).chain(&options.bucket_minutes);
        let ends =
            options.bucket_minutes.iter().map(|end| format!(" and under {end}")).chain([String::new()]);
        let bucket = |(start, end): (&u32, String)| {
            MetricsInfo::new(
                format!("running_{start}"),
                format!("Apps whose attempt has run at least {start}{end} minutes."),
            )
        };
        Self {
            scheduler: options.scheduler,
            types,
            buckets: starts.zip(ends).map(bucket).collect(),
            names: Names {
                queue_record: MetricsInfo::new(QUEUE_KIND, "The figures of a queue, or of a user in it"),
                partition_record: MetricsInfo::new(PARTITION_KIND, "The figures of the nodes with one label"),
                partition: MetricsInfo::new("Partition", "The node label"),
                queue: MetricsInfo::new("Queue", "The queue's path"),
                user: MetricsInfo::new("User", "The user's name"),
                unprefixed: "".into(),
            },
            unwritten: Figures::default(),
            unset: Settings::default(),
            no_delay: MutableRate::new(),
            no_preemption: Preemption::default().with_types(types),
        }
    }

    pub(super) fn write(&self, source: &Source<'_>, collector: &mut MetricsCollector) {
        let Names { queue_record, partition_record, unprefixed, .. } = &self.names;
        let mut record = collector.add_record(source.partition.map_or(queue_record, |_| partition_record));
        let path = Some(source.queue.info.path()).filter(|path| !path.is_empty());
        for (name, value) in [
            (&self.names.partition, source.partition),
            (&self.names.queue, path),
            (&self.names.user, source.user),
        ] {
            if let Some(value) = value {
                record.tag(name, value);
            }
        }
        record.context("yarn");

        // A partition's source moves only its resource figures, and only a queue's own has settings.
        let (plain, running): (&Figures, &[i64]) = match source.partition {
            None => (&source.row.figures, &source.row.running),
            Some(_) => (&self.unwritten, &[]),
        };
        let is_queue = source.partition.is_none() && source.user.is_none();
        let own = is_queue
            .then(|| (Settings::clone(&source.queue.settings), plain.preemption().with_types(self.types)));
        let (settings, preemption) =
            own.as_ref().map_or((&self.unset, &self.no_preemption), |own| (&own.0, &own.1));

        for (bucket, count) in self.buckets.iter().zip(running.iter().chain(std::iter::repeat(&0))) {
            record.value(bucket, MetricValue::GaugeInt(*count));
        }
        match self.scheduler {
            Scheduler::Fair if is_queue => _ = record.metric(unprefixed, &self.fair(settings), true),
            Scheduler::Capacity if source.partition.is_none() => {
                _ = record.metric(unprefixed, &self.capacity(plain, settings), true)
            }
            _ => {}
        }
        let common = Common {
            activity: plain.activity(),
            active_users: plain.local().active_users,
            usage: source.row.figures.usage.with_types(self.types),
            available: self.gauge(source.available),
            preemption,
            app_attempt_first_container_allocation_delay: settings
                .first_allocation_delay
                .as_deref()
                .unwrap_or(&self.no_delay),
        };
        record.metric(unprefixed, &common, true);
    }

    fn fair(&self, settings: &Settings) -> Fair {
        Fair {
            scheduling_policy: settings.scheduling_policy.clone(),
            shares: settings.fair.with_types(self.types),
            min_share: self.gauge(settings.guaranteed.as_ref()),
            max_share: self.gauge(settings.max.as_ref()),
            max_apps: settings.max_apps,
        }
    }

    fn capacity<'s>(&self, figures: &Figures, settings: &'s Settings) -> Capacity<'s> {
        Capacity {
            am_limit: self.gauge(Some(figures.local().am_limit.get())),
            am_used: self.gauge(Some(&figures.local().am_used)),
            guaranteed: self.gauge(settings.guaranteed.as_ref()),
            max_capacity: self.gauge(settings.max.as_ref()),
            ratios: &settings.ratios,
        }
    }

    fn gauge<S>(&self, resource: Option<&Resource>) -> ResourceGauge<S> {
        ResourceGauge::with_types(resource.unwrap_or(self.types), self.types)
    }
}
