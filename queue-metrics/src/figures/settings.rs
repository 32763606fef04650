//! The figures of a queue that its scheduler sets outright. None of them rolls up.

use std::collections::BTreeMap;
use std::sync::Arc;

use metrics2::MutableRate;
use serde::{Deserialize, Serialize};

use crate::model::{DEFAULT_PARTITION, Limit, Resource};

/// A queue keeps only what its scheduler has set. A report has that, and a copy with the gaps filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// In the default partition.
    pub(crate) limits: Limits,
    labelled_limits: BTreeMap<Box<str>, Limits>,
    /// By partition, what Hadoop's gauges have in place of a queue file's amounts, where that differs.
    #[serde(skip)]
    gauge_amounts: Vec<(Arc<str>, GaugeAmounts)>,
    /// Whether `limits` are on all partitions together, as they are with a fair file unless a label has its own.
    #[serde(skip)]
    pub(crate) pools_partitions: bool,
    /// Not 0 for each type that a guarantee or maximum has ever had: YuniKorn shows those types in both.
    pub(crate) limited_types: Resource,
    pub(crate) max_apps: Option<MaxApps>,
    pub(crate) fair: FairShares,
    pub(crate) scheduling_policy: Option<Arc<str>>,
    pub(crate) ratios: Ratios,
    /// `None` until its first sample.
    #[serde(skip)]
    pub(crate) first_allocation_delay: Option<Arc<MutableRate>>,
}

/// What a queue is guaranteed in one partition, and what it may hold there. The fair scheduler calls them its minimum
/// and maximum share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) guaranteed: Option<Resource>,
    pub(crate) max: Option<Maximum>,
}

#[derive(Clone, Debug)]
struct GaugeAmounts {
    guaranteed: Option<Resource>,
    max: Option<Resource>,
}

/// A maximum as it was given. Hadoop's gauges repeat that, and each of these spells "no limit" in its own way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Maximum {
    /// From `set_max_resources`.
    ZeroLifts(Resource),
    /// From `set_limit`.
    ZeroBans(Resource),
    /// From a queue file. `shown` has the cluster's size for the types that have no limit.
    #[serde(skip)]
    Defined { shown: Resource, limit: Limit },
}

/// A scheduler can lift a queue file's limit, so to have none differs from being unset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum MaxApps {
    Unlimited,
    AtMost(i64),
}

impl Limits {
    /// The queue's own, whatever the queues above it allow.
    pub(crate) fn limit(&self) -> Limit {
        self.max.as_ref().map(Maximum::limit).unwrap_or_default()
    }

    pub(crate) fn shown_max(&self) -> Option<&Resource> {
        self.max.as_ref().map(Maximum::shown)
    }
}

impl Maximum {
    fn limit(&self) -> Limit {
        match self {
            Self::ZeroLifts(max) => Limit::unless_zero(max),
            Self::ZeroBans(max) => Limit::exactly(max),
            Self::Defined { limit, .. } => limit.clone(),
        }
    }

    fn shown(&self) -> &Resource {
        let (Self::ZeroLifts(shown) | Self::ZeroBans(shown) | Self::Defined { shown, .. }) = self;
        shown
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ratios([Option<f32>; 6]);

impl Ratios {
    pub(crate) fn get(&self, ratio: Ratio) -> Option<f32> {
        self.0[ratio as usize]
    }

    pub(crate) fn set(&mut self, ratio: Ratio, value: f32) {
        self.0[ratio as usize] = Some(value);
    }

    /// The maximum that limits a queue, with the absolute one first. A ratio of 0 or 1 limits nothing.
    pub(crate) fn limiting(&self) -> Option<(Ratio, f32)> {
        let is_part = |&part: &f32| part > 0.0 && part < 1.0;
        [Ratio::AbsoluteMax, Ratio::Max]
            .into_iter()
            .find_map(|ratio| Some((ratio, self.get(ratio).filter(is_part)?)))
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

    /// By partition.
    pub(crate) fn all_limits(&self) -> impl Iterator<Item = (&str, &Limits)> {
        let labelled = self.labelled_limits.iter().map(|(label, limits)| (&**label, limits));
        std::iter::once((DEFAULT_PARTITION, &self.limits)).chain(labelled)
    }

    /// The limit on running apps, if there is one.
    pub(crate) fn app_limit(&self) -> Option<i64> {
        match self.max_apps? {
            MaxApps::Unlimited => None,
            MaxApps::AtMost(most) => Some(most),
        }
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

    pub(crate) fn set_max(&mut self, partition: &str, max: Maximum) {
        // An unbounded type does not count as limited, unless Hadoop's setter or a file gave it.
        if !matches!(max, Maximum::ZeroBans(_)) {
            self.note_types(max.shown().by_type().filter(|&(_, amount)| amount != 0));
        }
        self.note_types(max.limit().by_type());
        self.limits_mut(partition).max = Some(max);
    }

    /// For a queue file, once it has given the guarantee and the maximum.
    pub(crate) fn set_gauges(&mut self, partition: &str, guaranteed: Resource, max: Resource) {
        if self.in_gauges(partition) != [Some(&guaranteed), Some(&max)] {
            self.gauge_amounts.reserve_exact(1);
            self.gauge_amounts
                .push((partition.into(), GaugeAmounts { guaranteed: Some(guaranteed), max: Some(max) }));
        }
    }

    /// The guarantee and the maximum, as Hadoop's gauges have them.
    pub(crate) fn in_gauges(&self, partition: &str) -> [Option<&Resource>; 2] {
        let shown =
            self.gauge_amounts.iter().find(|(label, _)| **label == *partition).map(|(_, shown)| shown);
        [
            shown.and_then(|shown| shown.guaranteed.as_ref()).or(self.guaranteed_in(partition)),
            shown.and_then(|shown| shown.max.as_ref()).or_else(|| self.limits_in(partition)?.shown_max()),
        ]
    }

    /// Takes from a queue file whatever the scheduler has not set.
    pub(crate) fn fall_back_on(&mut self, defined: &Self) {
        self.gauge_amounts.clone_from(&defined.gauge_amounts);
        for (partition, shown) in &mut self.gauge_amounts {
            let own = if partition.is_empty() {
                Some(&self.limits)
            } else {
                self.labelled_limits.get(&**partition)
            };
            shown.guaranteed.take_if(|_| own.is_some_and(|own| own.guaranteed.is_some()));
            shown.max.take_if(|_| own.is_some_and(|own| own.max.is_some()));
        }
        for (partition, defined) in defined.all_limits() {
            let Limits { guaranteed, max } = self.limits_mut(partition);
            *guaranteed = guaranteed.take().or_else(|| defined.guaranteed.clone());
            *max = max.take().or_else(|| defined.max.clone());
        }
        self.note_types(defined.limited_types.by_type().filter(|&(_, seen)| seen != 0));
        self.max_apps = self.max_apps.or(defined.max_apps);
        if self.scheduling_policy.is_none() {
            self.scheduling_policy.clone_from(&defined.scheduling_policy);
        }
        if self.fair.steady_fair_share.is_none() {
            self.fair.steady_fair_share.clone_from(&defined.fair.steady_fair_share);
        }
    }

    /// For what a scheduler has set: its ratios in a partition, and those of a queue file whose amounts it has left alone.
    pub(crate) fn ratios_with(
        &self,
        partition: &str,
        defined: impl IntoIterator<Item = (Ratio, f32)>,
    ) -> Ratios {
        let mut ratios = if partition.is_empty() { self.ratios.clone() } else { Ratios::default() };
        let holds = |ratio| {
            self.limits_in(partition).is_none_or(|limits| match ratio {
                Ratio::Max | Ratio::AbsoluteMax => limits.max.is_none(),
                _ => limits.guaranteed.is_none(),
            })
        };
        for (ratio, value) in defined.into_iter().filter(|&(ratio, _)| holds(ratio)) {
            ratios.set_if_unset(ratio, value);
        }
        ratios
    }

    fn limits_mut(&mut self, partition: &str) -> &mut Limits {
        if partition.is_empty() {
            &mut self.limits
        } else {
            self.labelled_limits.entry(partition.into()).or_default()
        }
    }

    fn note_types<'a>(&mut self, amounts: impl Iterator<Item = (&'a str, i64)>) {
        self.limited_types = amounts
            .fold(std::mem::take(&mut self.limited_types), |seen, (name, _)| seen.with_exact_name(name, 1));
    }
}
