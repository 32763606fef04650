use std::ops::BitOr;

/// Which figures have been written. That decides which sources and series exist, and what a sum may skip.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Marks(u16);

impl Marks {
    pub(crate) const ALLOCATED: Self = Self(1);
    pub(crate) const PENDING: Self = Self(1 << 1);
    pub(crate) const RESERVED: Self = Self(1 << 2);
    pub(crate) const ACTIVITY: Self = Self(1 << 3);
    pub(super) const PREEMPTION: Self = Self(1 << 4);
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
    pub(super) const TIMING: Self = Self(1 << 14);
    /// A request has been timed.
    pub(crate) const WAITING: Self = Self(1 << 15);

    pub(crate) const USAGE: Self = Self::all_of(&[Self::ALLOCATED, Self::PENDING, Self::RESERVED]);

    /// The marks that pass to ancestors.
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
    ]);

    const fn all_of(members: &[Self]) -> Self {
        match members {
            [] => Self(0),
            [first, rest @ ..] => Self(first.0 | Self::all_of(rest).0),
        }
    }

    #[inline]
    pub(crate) fn any(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    /// Those of them that pass to ancestors.
    #[inline]
    pub(super) fn rolling(self) -> Self {
        Self(self.0 & Self::ROLLING.0)
    }

    /// Those of them that stay where they were written.
    #[inline]
    pub(super) fn local(self) -> Self {
        Self(self.0 & !Self::ROLLING.0)
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
