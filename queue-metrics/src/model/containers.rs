use serde::{Deserialize, Serialize};

use super::resource::Resource;

/// A number of containers and their size. Zero containers have no size.
///
/// ```
/// use queue_metrics::{Containers, GB, Locality, Resource};
///
/// let three = Containers::each(3, Resource::new(2 * GB, 1)).with_locality(Locality::Node);
/// assert_eq!(three.total_resources(), Resource::new(6 * GB, 3));
/// ```
#[derive(Clone, Debug)]
pub struct Containers {
    pub(crate) count: u64,
    /// All of them come to `size` times `multiplier`. It is left unmultiplied because that could allocate.
    pub(crate) size: Resource,
    pub(crate) multiplier: i64,
    pub(crate) locality: Option<Locality>,
    pub(crate) lowers_pending: bool,
}

impl Containers {
    /// `count` containers of `size` each.
    #[inline]
    pub fn each(count: u64, size: Resource) -> Self {
        Self { count, size, multiplier: count.cast_signed(), locality: None, lowers_pending: true }
    }

    /// `count` containers that together come to `total`.
    #[inline]
    pub fn total(count: u64, total: Resource) -> Self {
        Self { multiplier: (count > 0).into(), ..Self::each(count, total) }
    }

    /// For an allocation: also counts each container as placed this near its data.
    #[must_use]
    #[inline]
    pub fn with_locality(self, locality: Locality) -> Self {
        Self { locality: Some(locality), ..self }
    }

    /// For an allocation: leaves pending resources as they are, where by default they fall by as much.
    #[must_use]
    #[inline]
    pub fn leave_pending(self) -> Self {
        Self { lowers_pending: false, ..self }
    }

    /// The number of containers.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// What they come to.
    #[inline]
    pub fn total_resources(&self) -> Resource {
        self.size.times(self.multiplier)
    }

    /// By how many times `size` a sum changes when they enter or leave it.
    #[inline]
    pub(crate) fn times(&self, sign: Sign) -> i64 {
        self.multiplier.wrapping_mul(sign.step())
    }
}

impl PartialEq for Containers {
    fn eq(&self, other: &Self) -> bool {
        let parts = |it: &Self| (it.count, it.total_resources(), it.locality, it.lowers_pending);
        parts(self) == parts(other)
    }
}

/// How near its data a container was placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Locality {
    /// On a node that holds it.
    Node,
    /// In a rack that holds it.
    Rack,
    /// Anywhere else.
    OffSwitch,
}

/// Whether something enters the ledger or leaves it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sign {
    Plus = 1,
    Minus = -1,
}

impl Sign {
    /// 1 or -1.
    #[inline]
    pub(crate) fn step(self) -> i64 {
        self as i64
    }
}
