//! The figures of a queue that its scheduler sets outright. None of them rolls up.

use std::collections::BTreeMap;
use std::sync::Arc;

use metrics2::MutableRate;

use super::limits::{Limit, Limits};
use super::usage::Usage;
use crate::model::Resource;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// In the default partition.
    pub(crate) limits: Limits,
    labelled_limits: BTreeMap<Box<str>, Limits>,
    /// Whether `limits` are on all partitions together, as they are with a fair file unless a label has its own.
    pub(crate) pools_partitions: bool,
    /// Not 0 for each type that a guarantee or maximum has ever had: YuniKorn shows those types in both.
    pub(crate) limited_types: Resource,
    pub(crate) max_apps: i64,
    /// Tells a limit that the scheduler has lifted from one that it has left to a queue file.
    pub(crate) is_max_apps_set: bool,
    pub(crate) fair: FairShares,
    pub(crate) scheduling_policy: Option<Arc<str>>,
    pub(crate) ratios: Ratios,
    /// `None` until its first sample.
    pub(crate) first_allocation_delay: Option<Arc<MutableRate>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FairShares {
    pub(crate) fair_share: Option<Resource>,
    pub(crate) steady_fair_share: Option<Resource>,
    pub(crate) max_am_share: Option<Resource>,
    pub(crate) am_resource_usage: Option<Resource>,
}

/// The capacity scheduler's six.
#[derive(Clone, Copy)]
pub(crate) enum Ratio {
    Used,
    AbsoluteUsed,
    Guaranteed,
    AbsoluteGuaranteed,
    Max,
    AbsoluteMax,
}

/// Each is `None` until set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ratios([Option<f32>; 6]);

impl Ratios {
    pub(crate) fn get(&self, ratio: Ratio) -> Option<f32> {
        self.0[ratio as usize]
    }

    pub(crate) fn set(&mut self, ratio: Ratio, value: f32) {
        self.0[ratio as usize] = Some(value);
    }

    pub(crate) fn set_if_unset(&mut self, ratio: Ratio, value: f32) {
        self.0[ratio as usize].get_or_insert(value);
    }
}

impl Settings {
    /// `None` for a label that has had neither a guarantee nor a maximum.
    pub(crate) fn limits_in(&self, partition: &str) -> Option<&Limits> {
        if partition.is_empty() { Some(&self.limits) } else { self.labelled_limits.get(partition) }
    }

    pub(crate) fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        std::iter::once(&self.limits).chain(self.labelled_limits.values())
    }

    pub(crate) fn has_labelled_limits(&self) -> bool {
        !self.labelled_limits.is_empty()
    }

    pub(crate) fn guaranteed_in(&self, partition: &str) -> Option<&Resource> {
        self.limits_in(partition)?.guaranteed.as_ref()
    }

    pub(crate) fn set_guaranteed(&mut self, partition: &str, guaranteed: &Resource) {
        self.note_types(guaranteed.by_type().filter(|&(_, amount)| amount != 0));
        self.limits_mut(partition).guaranteed = Some(guaranteed.clone());
    }

    pub(crate) fn set_max(&mut self, partition: &str, max: &Resource) {
        self.note_types(max.by_type().filter(|&(_, amount)| amount != 0));
        let limits = self.limits_mut(partition);
        (limits.max, limits.limit) = (Some(max.clone()), Limit::unless_zero(max));
    }

    pub(crate) fn set_limit(&mut self, partition: &str, max: &Resource) {
        let limit = Limit::exactly(max);
        self.note_types(limit.by_type());
        let limits = self.limits_mut(partition);
        (limits.max, limits.limit) = (Some(max.clone()), limit);
    }

    /// The limits of a queue file, where `max` has every type and `limit` only those that the file bounds.
    pub(crate) fn define(&mut self, partition: &str, guaranteed: Resource, max: Resource, limit: Limit) {
        let amounts = guaranteed.by_type().chain(max.by_type()).filter(|&(_, amount)| amount != 0);
        self.note_types(amounts.chain(limit.by_type()));
        *self.limits_mut(partition) =
            Limits { guaranteed: Some(guaranteed), max: Some(max), limit, ..Limits::default() };
    }

    /// Takes from a queue file whatever the scheduler has not set.
    pub(crate) fn fall_back_on(&mut self, defined: &Self) {
        self.limits.fall_back_on(&defined.limits);
        for (label, limits) in &defined.labelled_limits {
            self.limits_mut(label).fall_back_on(limits);
        }
        self.note_types(defined.limited_types.by_type().filter(|&(_, seen)| seen != 0));
        if !self.is_max_apps_set {
            self.max_apps = defined.max_apps;
        }
        if self.scheduling_policy.is_none() {
            self.scheduling_policy.clone_from(&defined.scheduling_policy);
        }
        if self.fair.steady_fair_share.is_none() {
            self.fair.steady_fair_share.clone_from(&defined.fair.steady_fair_share);
        }
    }

    /// The ratios that were set in a partition, and those of a queue file whose amounts the scheduler has left alone.
    pub(crate) fn ratios_with(
        &self,
        partition: &str,
        defined: impl IntoIterator<Item = (Ratio, f32)>,
    ) -> Ratios {
        let mut ratios = if partition.is_empty() { self.ratios.clone() } else { Ratios::default() };
        let holds = |ratio| {
            self.limits_in(partition).is_some_and(|limits| match ratio {
                Ratio::Max | Ratio::AbsoluteMax => limits.is_max_defined,
                _ => limits.is_guarantee_defined,
            })
        };
        for (ratio, value) in defined.into_iter().filter(|&(ratio, _)| holds(ratio)) {
            ratios.set_if_unset(ratio, value);
        }
        ratios
    }

    /// Whether `usage` waits for a type of which it holds less than the queue's guarantee or fair share. `None` if
    /// the queue has neither in the partition.
    pub(crate) fn starves(&self, partition: &str, usage: &Usage) -> Option<bool> {
        let share = self.fair.fair_share.as_ref().filter(|_| partition.is_empty());
        let lacks = |due: &Resource| {
            let mut wanted = usage.pending.resource.by_type().filter(|&(_, pending)| pending > 0);
            wanted.any(|(name, _)| usage.allocated.resource.get(name).max(0) < due.get(name))
        };
        [self.guaranteed_in(partition), share].into_iter().flatten().map(lacks).max()
    }

    fn limits_mut(&mut self, partition: &str) -> &mut Limits {
        if partition.is_empty() {
            &mut self.limits
        } else {
            self.labelled_limits.entry(partition.into()).or_default()
        }
    }

    fn note_types<'a>(&mut self, amounts: impl Iterator<Item = (&'a str, i64)>) {
        self.limited_types =
            amounts.fold(std::mem::take(&mut self.limited_types), |seen, (name, _)| seen.with(name, 1));
    }
}
