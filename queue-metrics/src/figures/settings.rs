//! The figures of a queue that its scheduler sets outright. None of them rolls up.

use std::sync::Arc;

use metrics2::{Metrics, MutableRate};

use crate::Resource;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// The fair scheduler calls these two its minimum and maximum share. `None` until set.
    pub(crate) guaranteed: Option<Resource>,
    pub(crate) max: Option<Resource>,
    /// Not 0 for each type that either of them has ever had: YuniKorn shows those types in both.
    pub(crate) limited_types: Resource,
    pub(crate) max_apps: i64,
    pub(crate) fair: FairShares,
    pub(crate) scheduling_policy: Option<Arc<str>>,
    pub(crate) ratios: Ratios,
    /// `None` until its first sample.
    pub(crate) first_allocation_delay: Option<Arc<MutableRate>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FairShares {
    pub(crate) fair_share: Resource,
    pub(crate) steady_fair_share: Resource,
    pub(crate) max_am_share: Resource,
    pub(crate) am_resource_usage: Resource,
}

#[derive(Clone, Debug, Default, Metrics)]
pub(crate) struct Ratios {
    /// Resources in use, as a fraction of those guaranteed.
    #[metric(gauge)]
    pub(crate) used_capacity: f32,
    /// Resources in use, as a fraction of the cluster.
    #[metric(gauge)]
    pub(crate) absolute_used_capacity: f32,
    /// Guaranteed resources, as a fraction of the parent's.
    #[metric(gauge)]
    pub(crate) guaranteed_capacity: f32,
    /// Guaranteed resources, as a fraction of the cluster.
    #[metric(gauge)]
    pub(crate) guaranteed_absolute_capacity: f32,
    /// The limit, as a fraction of the parent's.
    #[metric(gauge)]
    pub(crate) max_capacity: f32,
    /// The limit, as a fraction of the cluster.
    #[metric(gauge)]
    pub(crate) max_absolute_capacity: f32,
}

impl Settings {
    pub(crate) fn set_guaranteed(&mut self, guaranteed: &Resource) {
        self.guaranteed = Some(guaranteed.clone());
        self.note_types(guaranteed);
    }

    pub(crate) fn set_max(&mut self, max: &Resource) {
        self.max = Some(max.clone());
        self.note_types(max);
    }

    fn note_types(&mut self, limit: &Resource) {
        let seen = &mut self.limited_types;
        let is_new = |seen: i64, amount: i64| i64::from(seen == 0 && amount != 0);
        *seen += &Resource::exact(
            is_new(seen.memory_bytes(), limit.memory_bytes()),
            is_new(seen.millicores(), limit.millicores()),
        );
        for (name, _) in limit.custom() {
            *seen = std::mem::take(seen).with(name, 1);
        }
    }
}
