//! What a queue is guaranteed in one partition, and what it may hold there.

use crate::model::Resource;

#[derive(Clone, Debug, Default)]
pub(crate) struct Limits {
    /// The fair scheduler calls these two its minimum and maximum share. `None` until set.
    pub(crate) guaranteed: Option<Resource>,
    pub(crate) max: Option<Resource>,
    /// What `max` means, which depends on the call that set it.
    pub(crate) limit: Limit,
    /// Whether each of the two comes from a queue file, because the scheduler has not set it.
    pub(super) is_guarantee_defined: bool,
    pub(super) is_max_defined: bool,
}

impl Limits {
    pub(crate) fn fall_back_on(&mut self, defined: &Self) {
        if self.guaranteed.is_none() {
            (self.guaranteed, self.is_guarantee_defined) = (defined.guaranteed.clone(), true);
        }
        if self.max.is_none() {
            (self.max, self.limit, self.is_max_defined) = (defined.max.clone(), defined.limit.clone(), true);
        }
    }
}

/// The most that may be held of each type, where 0 means none of it. A type that is unbounded, or is a custom type
/// without an entry, has no limit.
#[derive(Clone, Debug)]
pub(crate) struct Limit(Resource);

impl Default for Limit {
    fn default() -> Self {
        Self(Resource::exact(i64::MAX, i64::MAX))
    }
}

impl Limit {
    pub(crate) fn exactly(amounts: &Resource) -> Self {
        Self(amounts.clone())
    }

    /// For Hadoop's setters, to which 0 means no limit.
    pub(crate) fn unless_zero(max: &Resource) -> Self {
        Self::of(max.by_type().filter(|&(_, amount)| amount > 0))
    }

    pub(crate) fn of<'a>(amounts: impl IntoIterator<Item = (&'a str, i64)>) -> Self {
        Self(amounts.into_iter().fold(Self::default().0, |limit, (name, amount)| limit.with(name, amount)))
    }

    /// By the name that [`Resource::get`] knows the type by.
    pub(crate) fn get(&self, name: &str) -> Option<i64> {
        Some(self.0.get(name)).filter(|&amount| amount != i64::MAX && self.0.has_type(name))
    }

    /// The types that have a limit, in their finest unit.
    pub(crate) fn by_type(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.by_type().filter(|&(_, amount)| amount != i64::MAX)
    }

    /// `amounts`, with each type held to its limit.
    #[cfg(feature = "http")]
    pub(crate) fn cut(&self, amounts: &Resource) -> Resource {
        self.by_type().fold(amounts.clone(), |cut, (name, most)| cut.with(name, most.min(amounts.get(name))))
    }

    /// The lower of the two for each type.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        let lower = self.by_type().filter(|&(name, own)| outer.get(name).is_none_or(|outer| own < outer));
        Self::of(outer.by_type().chain(lower))
    }

    /// The limit on two partitions together.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self::of(self.by_type().filter_map(|(name, own)| Some((name, own.saturating_add(other.get(name)?)))))
    }
}

impl PartialEq for Limit {
    fn eq(&self, other: &Self) -> bool {
        self.by_type().eq(other.by_type())
    }
}

impl Eq for Limit {}
