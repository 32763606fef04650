//! The figures of a queue, each declared once. A [`Figures`] is a total or a change to one.

mod activity;
mod gauge;
mod preemption;
mod settings;
mod usage;

use std::ops::BitOr;

pub(crate) use self::activity::Activity;
pub(crate) use self::gauge::{CapabilityGauge, GuaranteedGauge, MaxCapacityGauge, ResourceGauge};
pub(crate) use self::preemption::Preemption;
pub(crate) use self::settings::{FairShares, Ratios, Settings};
pub(crate) use self::usage::Usage;
use crate::Resource;

/// Which figures have been written. That decides which sources and series exist, and what a sum may skip.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Marks(u16);

impl Marks {
    pub(crate) const ALLOCATED: Self = Self(1);
    pub(crate) const PENDING: Self = Self(1 << 1);
    pub(crate) const RESERVED: Self = Self(1 << 2);
    const ACTIVITY: Self = Self(1 << 3);
    const PREEMPTION: Self = Self(1 << 4);
    pub(crate) const PREEMPTING: Self = Self(1 << 5);
    pub(crate) const APPS_PENDING: Self = Self(1 << 6);
    pub(crate) const APPS_RUNNING: Self = Self(1 << 7);
    /// Available resources were set here or below, which makes the partition's source for each queue above.
    const AVAILABLE_BELOW: Self = Self(1 << 8);

    const LOCAL: Self = Self(1 << 9);
    const AVAILABLE: Self = Self(1 << 10);
    const AM_LIMIT: Self = Self(1 << 11);
    pub(crate) const APPS_NEW: Self = Self(1 << 12);

    /// The marks below `LOCAL` pass to ancestors.
    const ROLLING: Self = Self(Self::LOCAL.0 - 1);
    pub(crate) const USAGE: Self = Self(Self::ALLOCATED.0 | Self::PENDING.0 | Self::RESERVED.0);

    #[inline]
    pub(crate) fn any(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The figures for one queue and partition, of one user or of all.
///
/// Only `usage` is written at every scheduling step, so the rest is boxed and made at first use. Whatever is not
/// about a partition is kept with the default one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Figures {
    pub(crate) usage: Usage,
    marks: Marks,
    activity: Option<Box<Activity>>,
    preemption: Option<Box<Preemption>>,
    local: Option<Box<Local>>,
}

/// The figures that do not roll up, to a parent or from a user to the queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct Local {
    pub(crate) active_users: i64,
    /// Apps between attempts: YuniKorn's state `new`.
    pub(crate) new_apps: i64,
    pub(crate) am_used: Resource,
    /// These two are replaced, not added to.
    pub(crate) available: Resource,
    pub(crate) am_limit: Resource,
}

/// Gives a boxed part a reader, which yields zeros if it was never made, and a writer, which marks it.
macro_rules! parts {
    ($($part:ident, $writer:ident: $kind:ty, $mark:ident;)*) => {$(
        pub(crate) fn $part(&self) -> &$kind {
            static ZERO: std::sync::LazyLock<$kind> = std::sync::LazyLock::new(<$kind>::default);
            self.$part.as_deref().unwrap_or_else(|| &ZERO)
        }

        pub(crate) fn $writer(&mut self) -> &mut $kind {
            self.mark(Marks::$mark);
            self.$part.get_or_insert_default()
        }
    )*};
}

impl Figures {
    parts! {
        activity, activity_mut: Activity, ACTIVITY;
        preemption, preemption_mut: Preemption, PREEMPTION;
        local, local_mut: Local, LOCAL;
    }

    #[inline]
    pub(crate) fn mark(&mut self, marks: Marks) -> &mut Self {
        self.marks = self.marks | marks;
        self
    }

    #[inline]
    pub(crate) fn has(&self, marks: Marks) -> bool {
        self.marks.any(marks)
    }

    #[inline]
    pub(crate) fn is_written(&self) -> bool {
        self.marks != Marks::default()
    }

    /// Whether a queue with these figures has a source for their partition.
    pub(crate) fn uses_partition(&self) -> bool {
        self.has(Marks::USAGE | Marks::AVAILABLE_BELOW)
    }

    /// Whether a user with these figures has a source in each queue above.
    pub(crate) fn reaches_ancestors(&self) -> bool {
        self.has(Marks::USAGE | Marks::ACTIVITY)
    }

    /// Whether a user with these figures has a source for their partition.
    pub(crate) fn user_uses_partition(&self) -> bool {
        self.has(Marks::USAGE | Marks::AVAILABLE)
    }

    pub(crate) fn has_available(&self) -> bool {
        self.has(Marks::AVAILABLE)
    }

    pub(crate) fn set_available(&mut self, available: &Resource) {
        self.mark(Marks::AVAILABLE | Marks::AVAILABLE_BELOW).local_mut().available.assign(available);
    }

    pub(crate) fn set_am_limit(&mut self, limit: &Resource) {
        self.mark(Marks::AM_LIMIT).local_mut().am_limit.assign(limit);
    }

    /// Adds the figures of `other` that pass to ancestors.
    #[inline]
    pub(crate) fn add_rolling(&mut self, other: &Self) {
        self.mark(Marks(other.marks.0 & Marks::ROLLING.0));
        self.usage.add(&other.usage);
        if other.has(Marks::ACTIVITY | Marks::PREEMPTION) {
            self.add_boxed(other);
        }
    }

    fn add_boxed(&mut self, other: &Self) {
        if other.has(Marks::ACTIVITY) {
            self.activity_mut().add(other.activity());
        }
        if other.has(Marks::PREEMPTION) {
            self.preemption_mut().add(other.preemption());
        }
    }

    /// Applies the figures of `other` that stay where they were written.
    #[inline]
    pub(crate) fn add_local(&mut self, other: &Self) {
        if other.has(Marks::LOCAL) {
            self.mark(Marks(other.marks.0 & !Marks::ROLLING.0));
            let (own, change) = (self.local_mut(), other.local());
            own.active_users = own.active_users.wrapping_add(change.active_users);
            own.new_apps += change.new_apps;
            own.am_used += &change.am_used;
            if other.has(Marks::AVAILABLE) {
                own.available.assign(&change.available);
            }
            if other.has(Marks::AM_LIMIT) {
                own.am_limit.assign(&change.am_limit);
            }
        }
    }

    /// Back to unwritten, keeping every allocation for the next change.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.usage.clear();
        if self.has(Marks::ACTIVITY) {
            *self.activity_mut() = Activity::default();
        }
        if self.has(Marks::PREEMPTION) {
            self.preemption_mut().clear();
        }
        if self.has(Marks::LOCAL) {
            let local = self.local_mut();
            (local.active_users, local.new_apps) = (0, 0);
            local.am_used.clear();
        }
        self.marks = Marks::default();
    }

    /// Every resource in the figures.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        let (local, preemption) = (self.local(), self.preemption());
        let held = self.usage.holdings().map(|(_, holding)| &holding.resource);
        held.into_iter().chain([&local.available, &local.am_used, &local.am_limit, &preemption.preempting])
    }

    /// Every gauge that is raised and lowered in pairs, by Hadoop's name, and so should end at 0.
    pub(crate) fn counts(&self) -> [(&'static str, i64); 9] {
        let Activity { apps, unmanaged_apps, active_applications, .. } = self.activity();
        [
            ("AllocatedContainers", self.usage.allocated.containers),
            ("PendingContainers", self.usage.pending.containers),
            ("ReservedContainers", self.usage.reserved.containers),
            ("AppsPending", apps.pending),
            ("AppsRunning", apps.running),
            ("UnmanagedAppsPending", unmanaged_apps.pending),
            ("UnmanagedAppsRunning", unmanaged_apps.running),
            ("ActiveApplications", *active_applications),
            ("ActiveUsers", self.local().active_users),
        ]
    }

    /// Every resource that is raised and lowered in pairs, by the start of its metrics' names.
    pub(crate) fn paired_resources(&self) -> impl Iterator<Item = (&'static str, &Resource)> {
        let held = self.usage.holdings().map(|(name, holding)| (name, &holding.resource));
        held.into_iter().chain([("UsedAMResource", &self.local().am_used)])
    }

    fn paired_amounts(&self) -> impl Iterator<Item = i64> {
        let counts = self.counts().map(|(_, count)| count);
        counts.into_iter().chain(self.paired_resources().flat_map(|(_, resource)| resource.amounts()))
    }

    pub(crate) fn holds_nothing(&self) -> bool {
        self.activity().tracked == 0 && self.paired_amounts().all(|amount| amount == 0)
    }

    pub(crate) fn is_below_zero(&self) -> bool {
        self.paired_amounts().any(i64::is_negative)
    }
}
