//! The table of what is registered.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::error::Error;
use crate::record::{MetricsSource, kind_of};
use crate::sink::STATS_SOURCE;
use crate::snapshot::{SourceGroup, Wanted};

pub(super) enum Registered {
    Source(Arc<str>, Arc<dyn MetricsSource>),
    /// A source that reads another library's registry.
    Registry(Arc<str>, Arc<dyn MetricsSource>),
    /// With the kinds of source name that it owns.
    Group(Vec<Arc<str>>, Arc<dyn SourceGroup>),
}

impl Registered {
    /// `None` if a group cannot say.
    pub(super) fn source_count(&self) -> Option<usize> {
        match self {
            Self::Source(..) | Self::Registry(..) => Some(1),
            Self::Group(_, group) => catch_unwind(AssertUnwindSafe(|| group.source_count())).ok().flatten(),
        }
    }

    pub(super) fn is_wanted(&self, wanted: &dyn Wanted) -> bool {
        match self {
            Self::Source(name, _) => wanted.wants_source(name),
            Self::Registry(name, _) => wanted.wants_registries() && wanted.wants_source(name),
            Self::Group(..) => true,
        }
    }

    pub(super) fn names(&self) -> &[Arc<str>] {
        match self {
            Self::Source(name, _) | Self::Registry(name, _) => std::slice::from_ref(name),
            Self::Group(kinds, _) => kinds,
        }
    }
}

#[derive(Default)]
pub(super) struct Sources {
    /// By serial number, which is the order of registration.
    members: BTreeMap<u64, Arc<Registered>>,
    /// The serial number for each source's name and each group's kinds.
    serials: HashMap<Arc<str>, u64>,
    next_serial: u64,
}

impl Sources {
    pub(super) fn insert(&mut self, member: &Arc<Registered>) -> Result<u64, Error> {
        let taken = match &**member {
            Registered::Source(name, _) | Registered::Registry(name, _) => {
                (&**name == STATS_SOURCE || self.owner_of(name).is_some()).then_some(name)
            }
            Registered::Group(kinds, _) => {
                self.serials.keys().find(|name| kinds.iter().any(|kind| **kind == *kind_of(name)))
            }
        };
        if let Some(name) = taken {
            return Err(Error::DuplicateSource(name.to_string()));
        }
        let serial = self.next_serial;
        self.next_serial += 1;
        self.serials.extend(member.names().iter().map(|name| (Arc::clone(name), serial)));
        self.members.insert(serial, Arc::clone(member));
        Ok(serial)
    }

    pub(super) fn remove(&mut self, serial: u64) -> Option<Arc<Registered>> {
        let member = self.members.remove(&serial)?;
        for name in member.names() {
            self.serials.remove(name);
        }
        Some(member)
    }

    pub(super) fn remove_source(&mut self, name: &str) -> Option<Arc<Registered>> {
        let serial = *self.serials.get(name)?;
        matches!(**self.members.get(&serial)?, Registered::Source(..) | Registered::Registry(..))
            .then(|| self.remove(serial))?
    }

    /// The source of this name, or the group that owns its kind.
    pub(super) fn owner_of(&self, name: &str) -> Option<Arc<Registered>> {
        let member = |name: &str| self.members.get(self.serials.get(name)?);
        let group = || member(kind_of(name)).filter(|owner| matches!(***owner, Registered::Group(..)));
        member(name).or_else(group).cloned()
    }

    /// Empties the table. Serial numbers go on, so that an old `Registration` cannot remove a new member.
    pub(super) fn take_all(&mut self) -> Self {
        std::mem::replace(self, Self { next_serial: self.next_serial, ..Self::default() })
    }

    pub(super) fn members(&self) -> Vec<Arc<Registered>> {
        self.members.values().cloned().collect()
    }
}

/// What `offer_source!` leaves for `MetricsSystem::register_offered`.
#[doc(hidden)]
pub struct OfferedSource {
    pub name: &'static str,
    pub source: fn() -> &'static dyn MetricsSource,
}

impl std::fmt::Debug for OfferedSource {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("OfferedSource").field(&self.name).finish()
    }
}

inventory::collect!(OfferedSource);
