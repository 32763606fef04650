//! The figures of a queue. A [`Figures`] is a total or a change to one.

mod accounts;
mod activity;
mod grain;
mod resource_metric;
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the page draws charts"))]
mod series;
mod settings;
mod sum;
mod timing;
mod usage;
mod wide;

use std::ops::BitOr;

use serde::{Deserialize, Serialize};

pub(crate) use self::accounts::{Account, Accounts, ByUser, NoUsage, Periods};
pub use self::accounts::{AccountEntry, Charges, UsageKey, UsageQuery};
pub(crate) use self::activity::{Activity, Apps, Losses, Preemption};
#[cfg(feature = "http")]
pub(crate) use self::grain::DAY;
pub(crate) use self::grain::{Grain, QUARTER};
pub(crate) use self::resource_metric::{ResourceGauge, ShownTypes, Spelling, TypeNames, WideCounter};
#[cfg(feature = "http")]
pub(crate) use self::series::Point;
pub(crate) use self::series::{Chart, Levels, Sample, Series, Span};
pub(crate) use self::settings::{FairShares, Limits, MaxApps, Maximum, Ratio, Ratios, Settings};
pub(crate) use self::sum::Sum;
use self::sum::{Latest, sum_of_fields};
pub(crate) use self::timing::{Starts, Timing, Waits};
pub(crate) use self::usage::{Counted, Holding, Shift, Usage};
pub use self::wide::ResourceSeconds;
pub(crate) use self::wide::TimedChanges;
use crate::model::{Containers, Moment, Resource};

/// The figures for one queue and partition, of one user or of all.
///
/// Only `usage` is written at every scheduling step, so the rest is boxed and made at first use. Whatever is not
/// about a partition is kept with the default one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub(crate) usage: Usage,
    flags: WrittenFlags,
    activity: Option<Box<Activity>>,
    preemption: Option<Box<Preemption>>,
    timing: Option<Box<Timing>>,
    local: Option<Box<Local>>,
}

/// The figures that do not roll up, to a parent or from a user to the queue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Local {
    pub(crate) active_users: i64,
    /// Apps between attempts: YuniKorn's state `new`.
    pub(crate) new_apps: i64,
    pub(crate) am_used: Resource,
    pub(crate) available: Latest,
    pub(crate) am_limit: Latest,
}

sum_of_fields!(Local: active_users, new_apps, am_used, available, am_limit);

/// Gives a boxed part a reader, which yields zeros if it was never made, and a writer, which marks it.
macro_rules! parts {
    ($($part:ident, $writer:ident: $kind:ty, $mark:ident;)*) => {$(
        pub(crate) fn $part(&self) -> &$kind {
            static ZERO: std::sync::LazyLock<$kind> = std::sync::LazyLock::new(<$kind>::default);
            self.$part.as_deref().unwrap_or_else(|| &ZERO)
        }

        #[inline]
        pub(crate) fn $writer(&mut self) -> &mut $kind {
            self.mark(WrittenFlags::$mark);
            self.$part.get_or_insert_with(new_part)
        }
    )*};
}

impl Figures {
    parts! {
        activity, activity_mut: Activity, ACTIVITY;
        preemption, preemption_mut: Preemption, PREEMPTION;
        timing, timing_mut: Timing, TIMING;
        local, local_mut: Local, LOCAL;
    }

    #[inline]
    pub(crate) fn mark(&mut self, flags: WrittenFlags) -> &mut Self {
        self.flags = self.flags | flags;
        self
    }

    #[inline]
    pub(crate) fn has(&self, flags: WrittenFlags) -> bool {
        self.flags.any(flags)
    }

    #[inline]
    pub(crate) fn is_written(&self) -> bool {
        self.flags != WrittenFlags::default()
    }

    /// Changes whenever a figure is written for the first time in a way that can make a source.
    pub(crate) fn written(&self) -> impl PartialEq + use<> {
        (self.flags, self.has_available())
    }

    /// Whether a queue with these figures has a source for their partition.
    pub(crate) fn uses_partition(&self) -> bool {
        self.has(WrittenFlags::USAGE | WrittenFlags::SET_BELOW)
    }

    /// Whether there has been an app or a container. Counters are published from then on, so that a monitoring server
    /// sees their first rise from 0.
    pub(crate) fn has_had_work(&self) -> bool {
        self.has(WrittenFlags::USAGE | WrittenFlags::ACTIVITY)
    }

    /// Whether a user with these figures has a source in each queue above.
    pub(crate) fn reaches_ancestors(&self) -> bool {
        self.has_had_work()
    }

    /// Whether a user with these figures has a source for their partition.
    pub(crate) fn user_uses_partition(&self) -> bool {
        self.has(WrittenFlags::USAGE) || self.has_available()
    }

    pub(crate) fn has_available(&self) -> bool {
        self.local().available.is_set()
    }

    /// `None` unless it has been set or derived.
    pub(crate) fn available(&self) -> Option<&Resource> {
        self.has_available().then(|| self.local().available.get())
    }

    pub(crate) fn set_available(&mut self, available: &Resource) {
        self.mark(WrittenFlags::SET_BELOW).local_mut().available.set(available);
    }

    /// For a report, where the scheduler has set none. Unlike a setting, it makes no source.
    pub(crate) fn derive_available(&mut self, available: &Resource) {
        self.local_mut().available.set(available);
    }

    pub(crate) fn set_am_limit(&mut self, limit: &Resource) {
        self.local_mut().am_limit.set(limit);
    }

    /// All of a shift but its custom types, which are for [`Usage::shift_custom`].
    #[inline(always)]
    pub(crate) fn shift_built_in(&mut self, containers: &Containers, shift: Shift) {
        self.mark(shift.flags()).usage.shift_built_in(containers, shift);
    }

    /// Whether it has nothing but containers, memory and CPU, as most changes do.
    #[inline]
    pub(crate) fn is_built_in_usage(&self) -> bool {
        self.flags | WrittenFlags::USAGE == WrittenFlags::USAGE && !self.usage.has_custom()
    }

    /// Adds a change that [is built-in usage](Self::is_built_in_usage).
    #[inline(always)]
    pub(crate) fn add_built_in_usage(&mut self, change: &Self) {
        self.mark(change.flags).usage.add_built_in(&change.usage);
    }

    /// Of the figures that pass to ancestors.
    pub(crate) fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.add_rolling(part));
        sum
    }

    /// Adds the figures of `other` that pass to ancestors.
    #[inline]
    pub(crate) fn add_rolling(&mut self, other: &Self) {
        self.mark(other.flags.rolling()).usage.add(&other.usage);
        if other.has(WrittenFlags::ACTIVITY | WrittenFlags::PREEMPTION | WrittenFlags::TIMING) {
            self.add_rolling_parts(other);
        }
    }

    /// Out of line, so that the common change, which has only `usage`, stays short.
    #[inline(never)]
    fn add_rolling_parts(&mut self, other: &Self) {
        let Self { usage: _, flags, activity, preemption, timing, local: _ } = other;
        if flags.any(WrittenFlags::ACTIVITY) {
            self.activity.add(activity);
        }
        if flags.any(WrittenFlags::PREEMPTION) {
            self.preemption.add(preemption);
        }
        if flags.any(WrittenFlags::TIMING) {
            self.timing.add(timing);
        }
    }

    /// Applies the figures of `other` that stay where they were written.
    #[inline]
    pub(crate) fn add_local(&mut self, other: &Self) {
        if other.has(WrittenFlags::LOCAL) {
            self.mark(other.flags.local()).local.add(&other.local);
        }
    }

    /// Adds all of `change`, which is of no use afterwards.
    ///
    /// Figures that have no timing yet take its own, so that a user who writes no more is not kept twice.
    pub(crate) fn absorb(&mut self, change: &mut Self) {
        let first_timing =
            change.timing.take_if(|_| self.timing.is_none() && change.flags.any(WrittenFlags::TIMING));
        self.add_rolling(change);
        self.add_local(change);
        self.timing = self.timing.take().or(first_timing);
    }

    /// Back to unwritten, keeping every allocation for the next change.
    #[inline]
    pub(crate) fn clear(&mut self) {
        let Self { usage, flags, activity, preemption, timing, local } = self;
        usage.clear();
        let written = std::mem::take(flags);
        if written.any(
            WrittenFlags::ACTIVITY | WrittenFlags::PREEMPTION | WrittenFlags::TIMING | WrittenFlags::LOCAL,
        ) {
            activity.clear();
            preemption.clear();
            timing.clear();
            local.clear();
        }
    }

    pub(crate) fn resource_seconds(&self, now: Moment) -> ResourceSeconds {
        if !self.has(WrittenFlags::TIMING) {
            return ResourceSeconds::default();
        }
        self.timing().allocations.integral(&self.usage.allocated.resource, now)
    }

    /// Their entries in the accounts, which also have what was recovered.
    pub(crate) fn charges(&self) -> Charges {
        let (timing, activity) = (self.timing(), self.activity());
        let mut charges = Charges {
            change: if self.has(WrittenFlags::TIMING) {
                self.usage.allocated.resource.clone()
            } else {
                Resource::default()
            },
            timed: timing.allocations.clone(),
            apps: activity.apps.submitted,
            app_waits: timing.app_waits.clone(),
            container_waits: timing.container_waits.clone(),
        };
        activity.recovered.iter().for_each(|recovered| charges.add(recovered));
        charges
    }

    /// Every resource in the figures.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        let (local, preemption) = (self.local(), self.preemption());
        let held = self.usage.holdings().map(|(_, holding)| &holding.resource);
        held.into_iter().chain([
            local.available.get(),
            &local.am_used,
            local.am_limit.get(),
            &preemption.preempting,
        ])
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

#[cold]
fn new_part<P: Default>() -> Box<P> {
    Box::default()
}

/// Which figures have been written. That decides which sources and series exist, and what a sum may skip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WrittenFlags(u32);

impl WrittenFlags {
    pub(crate) const ALLOCATED: Self = Self(1);
    pub(crate) const PENDING: Self = Self(1 << 1);
    pub(crate) const RESERVED: Self = Self(1 << 2);
    pub(crate) const ACTIVITY: Self = Self(1 << 3);
    const PREEMPTION: Self = Self(1 << 4);
    pub(crate) const PREEMPTING: Self = Self(1 << 5);
    pub(crate) const APPS_PENDING: Self = Self(1 << 6);
    pub(crate) const APPS_RUNNING: Self = Self(1 << 7);
    /// Available resources or a label's limits were set here or below, which makes the partition's source.
    pub(crate) const SET_BELOW: Self = Self(1 << 8);
    pub(crate) const LOCAL: Self = Self(1 << 9);
    pub(crate) const APPS_NEW: Self = Self(1 << 10);
    pub(crate) const APPS_ACTIVE: Self = Self(1 << 11);
    pub(crate) const UNMANAGED_ATTEMPTS: Self = Self(1 << 12);
    pub(crate) const AM_USED: Self = Self(1 << 13);
    const TIMING: Self = Self(1 << 14);
    /// A request has been timed.
    pub(crate) const WAITING: Self = Self(1 << 15);
    /// An app has had a handle, so its waits can be measured.
    pub(crate) const TRACKED: Self = Self(1 << 16);

    pub(crate) const USAGE: Self = Self::all_of(&[Self::ALLOCATED, Self::PENDING, Self::RESERVED]);

    /// The flags that pass to ancestors.
    const ROLLING: Self = Self::all_of(&[
        Self::USAGE,
        Self::ACTIVITY,
        Self::PREEMPTION,
        Self::PREEMPTING,
        Self::APPS_PENDING,
        Self::APPS_RUNNING,
        Self::APPS_ACTIVE,
        Self::UNMANAGED_ATTEMPTS,
        Self::SET_BELOW,
        Self::TIMING,
        Self::WAITING,
        Self::TRACKED,
    ]);

    const fn all_of(members: &[Self]) -> Self {
        match members {
            [] => Self(0),
            [first, rest @ ..] => Self(first.0 | Self::all_of(rest).0),
        }
    }

    #[inline]
    pub(crate) fn any(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// Those of them that pass to ancestors.
    #[inline]
    fn rolling(self) -> Self {
        Self(self.0 & Self::ROLLING.0)
    }

    /// Those of them that stay where they were written.
    #[inline]
    pub(super) fn local(self) -> Self {
        Self(self.0 & !Self::ROLLING.0)
    }
}

impl BitOr for WrittenFlags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
