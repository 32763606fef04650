//! One queue's figures in YuniKorn's terms. A level appears at its first write, as there. Counts of events
//! start at 0 with the first app or container, so that `increase()` sees their first rise.

use std::collections::BTreeMap;

use crate::figures::{Activity, Sum, WrittenFlags};
use crate::model::Resource;
use crate::report::QueueReport;

pub(super) const PODS: &str = "pods";

pub(super) struct Sample {
    pub(super) resource: Option<String>,
    pub(super) state: &'static str,
    pub(super) value: i128,
}

#[derive(Default)]
pub(super) struct Series {
    pub(super) apps: Vec<Sample>,
    pub(super) app_totals: Vec<Sample>,
    pub(super) resources: Vec<Sample>,
    pub(super) containers: Vec<Sample>,
}

impl Series {
    pub(super) fn of(queue: &QueueReport, types: &Resource, renames: &BTreeMap<String, String>) -> Self {
        let present_life = queue.own.has_had_work().then(|| queue.own.activity());
        let app_totals = ended(queue.before_removal.as_deref().into_iter().chain(present_life));
        if !queue.live {
            return Self { app_totals, ..Self::default() };
        }
        let usage = &queue.own.usage;
        let containers = [
            ("allocated", usage.aggregate_containers_allocated),
            ("released", usage.aggregate_containers_released),
        ];
        Self {
            apps: apps(queue).chain(ended(present_life)).collect(),
            app_totals,
            resources: resources(queue, types, renames),
            containers: if present_life.is_some() { counted(containers) } else { Vec::new() },
        }
    }
}

fn counted<const N: usize>(counts: [(&'static str, u64); N]) -> Vec<Sample> {
    counts.map(|(state, count)| Sample { resource: None, state, value: count.into() }).into()
}

/// To YuniKorn a killed app has failed. A queue that has had no work in any life has no samples.
fn ended<'a>(lives: impl IntoIterator<Item = &'a Activity>) -> Vec<Sample> {
    let mut sum: Option<Activity> = None;
    for activity in lives {
        sum.get_or_insert_default().add(activity);
    }
    let Some(Activity { apps, rejected, .. }) = sum else { return Vec::new() };
    counted([("completed", apps.completed), ("failed", apps.failed + apps.killed), ("rejected", rejected)])
}

fn apps(queue: &QueueReport) -> impl Iterator<Item = Sample> {
    let (own, plain) = (&queue.own, &queue.rows.plain().figures);
    let states = [
        ("new", plain.has(WrittenFlags::APPS_NEW), plain.local().new_apps),
        ("accepted", own.has(WrittenFlags::APPS_PENDING), own.activity().apps.pending),
        ("running", own.has(WrittenFlags::APPS_RUNNING), own.activity().apps.running),
    ];
    let written = states.into_iter().filter(|&(_, written, _)| written);
    written.map(|(state, _, count)| Sample { resource: None, state, value: count.into() })
}

fn resources(queue: &QueueReport, types: &Resource, renames: &BTreeMap<String, String>) -> Vec<Sample> {
    // Keyed, so that a custom type under one of YuniKorn's own names adds to it and is not written twice.
    let mut sums = BTreeMap::new();
    let settings = queue.settings.as_ref();
    let figures = queue.rows.across_partitions();
    let renamed = |name| renames.get(name).map_or(name, String::as_str);
    let mut add = |state: &'static str, name, amount: i64| {
        let sum: &mut i128 = sums.entry((state, name)).or_default();
        *sum += i128::from(amount);
        // That much means no bound.
        if matches!(state, "guaranteed" | "max") {
            *sum = (*sum).min(i64::MAX.into());
        }
    };

    // Summed over partitions, as what is allocated is.
    let limits = settings
        .all_limits()
        .flat_map(|(_, limits)| [("guaranteed", limits.guaranteed.as_ref()), ("max", limits.shown_max())]);
    for (state, limit) in limits {
        if let Some(limit) = limit {
            for (name, _) in amounts(&settings.limited_types).filter(|&(_, seen)| seen != 0) {
                add(
                    state,
                    renamed(name),
                    amounts(limit).find(|&(own, _)| own == name).map_or(0, |(_, amount)| amount),
                );
            }
        }
    }
    let counts_pods = types.entries().iter().all(|(name, _)| renamed(name) != PODS);
    let usage = &figures.usage;
    for (state, flag, resource, containers) in [
        ("allocated", WrittenFlags::ALLOCATED, &usage.allocated.resource, Some(usage.allocated.containers)),
        ("pending", WrittenFlags::PENDING, &usage.pending.resource, Some(usage.pending.containers)),
        ("preempting", WrittenFlags::PREEMPTING, &figures.preemption().preempting, None),
    ] {
        if figures.has(flag) {
            for (name, amount) in amounts(resource) {
                add(state, renamed(name), amount);
            }
            if counts_pods && let Some(pods) = containers {
                add(state, PODS, pods);
            }
        }
    }
    // To YuniKorn 0 is no limit, and it has no way to allow no app.
    add("maxRunningApps", "apps", settings.app_limit().unwrap_or(0));
    sums.into_iter()
        .map(|((state, name), value)| Sample { resource: Some(name.to_owned()), state, value })
        .collect()
}

pub(super) fn amounts(resource: &Resource) -> impl Iterator<Item = (&str, i64)> {
    let custom = resource.entries().iter().map(|(name, amount)| (&**name, *amount));
    [("memory", resource.memory_bytes()), ("vcore", resource.millicores())].into_iter().chain(custom)
}
