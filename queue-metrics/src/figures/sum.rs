//! How figures add up.

use serde::{Deserialize, Serialize};

use crate::model::Resource;

/// A total, or a change to one.
pub(crate) trait Sum {
    fn add(&mut self, change: &Self);

    /// Back to no change, keeping every allocation for the next one.
    fn clear(&mut self);
}

/// Makes a struct a [`Sum`] of its fields. A field that is left out does not compile: "pattern requires `..`".
macro_rules! sum_of_fields {
    ($name:ty: $($field:ident),+ $(,)?) => {
        impl $crate::figures::Sum for $name {
            #[inline]
            fn add(&mut self, change: &Self) {
                let Self { $($field),+ } = self;
                $($crate::figures::Sum::add($field, &change.$field);)+
            }

            #[inline]
            fn clear(&mut self) {
                let Self { $($field),+ } = self;
                $($crate::figures::Sum::clear($field);)+
            }
        }
    };
}

pub(super) use sum_of_fields;

macro_rules! numbers {
    ($($(#[$doc:meta])* $number:ty => $add:ident;)*) => {$(
        $(#[$doc])*
        impl Sum for $number {
            #[inline]
            fn add(&mut self, change: &Self) {
                *self = self.$add(*change);
            }

            #[inline]
            fn clear(&mut self) {
                *self = 0;
            }
        }
    )*};
}

numbers! {
    /// A gauge wraps, so that a release always undoes its allocation.
    i64 => wrapping_add;
    i128 => wrapping_add;
    /// A counter stops at its maximum, so that it never falls.
    u64 => saturating_add;
    u128 => saturating_add;
}

impl Sum for Resource {
    #[inline]
    fn add(&mut self, change: &Self) {
        *self += change;
    }

    #[inline]
    fn clear(&mut self) {
        Resource::clear(self);
    }
}

/// A part that is made at first use.
impl<P: Sum + Default> Sum for Option<Box<P>> {
    #[inline(never)]
    fn add(&mut self, change: &Self) {
        if let Some(change) = change {
            self.get_or_insert_default().add(change);
        }
    }

    #[inline(never)]
    fn clear(&mut self) {
        if let Some(part) = self {
            part.clear();
        }
    }
}

/// A resource that each write replaces.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Latest {
    is_set: bool,
    resource: Resource,
}

impl Latest {
    pub(crate) fn set(&mut self, resource: &Resource) {
        self.is_set = true;
        self.resource.assign(resource);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.is_set
    }

    /// Nothing, until it is set.
    pub(crate) fn get(&self) -> &Resource {
        &self.resource
    }
}

impl Sum for Latest {
    fn add(&mut self, change: &Self) {
        if change.is_set {
            self.set(&change.resource);
        }
    }

    fn clear(&mut self) {
        self.is_set = false;
        self.resource.clear();
    }
}
