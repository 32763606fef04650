//! The custom types in a resource.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The name of a custom type. It is one word wide, since every user's figures have room for several.
#[derive(Clone, Eq, Serialize, Deserialize)]
pub(crate) struct TypeName(Arc<Box<str>>);

/// A type and its amount.
pub(super) type CustomAmount = (TypeName, i64);

/// Sorted by name. A type stays when it falls to 0, so that its gauge stays and a sum allocates only once.
#[derive(Clone)]
pub(super) enum Custom {
    /// Most clusters have one type, a GPU. In place, it is added to with no check of who else shares it.
    One(CustomAmount),
    /// None, or several.
    Shared(Option<Arc<Vec<CustomAmount>>>),
}

impl Custom {
    pub(super) const NONE: Self = Self::Shared(None);

    #[inline]
    pub(super) fn entries(&self) -> &[CustomAmount] {
        match self {
            Self::One(entry) => std::slice::from_ref(entry),
            Self::Shared(entries) => entries.as_ref().map_or(&[], |entries| entries),
        }
    }

    #[inline]
    pub(super) fn add_times(&mut self, other: &Self, multiplier: i64) {
        match (self, other) {
            (_, Self::Shared(None)) => {}
            (Self::One((own, sum)), Self::One((name, amount))) if own == name => {
                *sum = sum.wrapping_add(amount.wrapping_mul(multiplier));
            }
            (own, other) => own.add_entries(other.entries(), multiplier),
        }
    }

    #[inline(never)]
    fn add_entries(&mut self, other: &[CustomAmount], multiplier: i64) {
        // A sum mostly has the very types of what is added to it, and then none needs to be looked for.
        let own = self.entries_mut();
        let alike = own.iter().zip(other).take_while(|(own, other)| own.0 == other.0).count();
        for ((_, sum), (_, amount)) in own.iter_mut().zip(&other[..alike]) {
            *sum = sum.wrapping_add(amount.wrapping_mul(multiplier));
        }
        for (name, amount) in &other[alike..] {
            let sum = self.open(name, || name.clone());
            *sum = sum.wrapping_add(amount.wrapping_mul(multiplier));
        }
    }

    /// The amount of a type, which is added at 0 if need be.
    pub(super) fn open(&mut self, name: &str, own_name: impl FnOnce() -> TypeName) -> &mut i64 {
        let position =
            self.entries().binary_search_by(|(own, _)| (**own).cmp(name)).unwrap_or_else(|position| {
                self.insert(position, (own_name(), 0));
                position
            });
        &mut self.entries_mut()[position].1
    }

    fn insert(&mut self, position: usize, entry: CustomAmount) {
        let mut entries = match std::mem::replace(self, Self::NONE) {
            Self::Shared(None) => return *self = Self::One(entry),
            Self::Shared(Some(entries)) => entries,
            Self::One(first) => Arc::new(vec![first]),
        };
        Arc::make_mut(&mut entries).insert(position, entry);
        *self = Self::Shared(Some(entries));
    }

    /// Sets every amount to 0, and keeps the types.
    #[inline]
    pub(super) fn clear(&mut self) {
        for (_, amount) in self.entries_mut() {
            *amount = 0;
        }
    }

    #[inline]
    fn entries_mut(&mut self) -> &mut [CustomAmount] {
        match self {
            Self::One(entry) => std::slice::from_mut(entry),
            Self::Shared(entries) => {
                entries.as_mut().map_or(&mut [], |entries| Arc::make_mut(entries).as_mut_slice())
            }
        }
    }
}

impl Default for Custom {
    fn default() -> Self {
        Self::NONE
    }
}

impl TypeName {
    /// Whether one is a clone of the other. Equal names need not be.
    #[inline]
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl From<&str> for TypeName {
    fn from(name: &str) -> Self {
        Self(Arc::new(name.into()))
    }
}

impl Deref for TypeName {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq for TypeName {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is(other) || self.0 == other.0
    }
}

impl Ord for TypeName {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.is(other) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for TypeName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for TypeName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::Resource;

    /// Every pair of sets out of three types, so sums go from none to one to several, with names shared or only equal.
    #[test]
    fn sums_agree_with_a_map_and_leave_clones_alone() {
        let types = |set: usize| {
            ["a", "gpu", "z"].into_iter().zip(1_i64..).filter(move |(_, bit)| set >> (bit - 1) & 1 == 1)
        };
        let resource =
            |set| types(set).fold(Resource::default(), |all, (name, amount)| all.with(name, amount));
        for (left, right) in (0..8).flat_map(|left| (0..8).map(move |right| (left, right))) {
            let (before, added) = (resource(left), resource(right));
            let mut expected: BTreeMap<_, _> = types(left).collect();
            let mut sum = before.clone();
            for _ in 0..2 {
                sum.add_times(&added, 10);
                for (name, amount) in types(right) {
                    *expected.entry(name).or_default() += 10 * amount;
                }
            }
            assert!(sum.custom().eq(expected), "{sum:?}");
            sum.clear();
            assert!(sum.is_zero() && sum.entries().len() == types(left | right).count());
            assert_eq!((before, added), (resource(left), resource(right)));
        }
    }
}
