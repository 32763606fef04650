//! What the reader of a collection can use, so that the rest need not be collected.

/// An answer of false means that the reader surely has no use for it.
pub(crate) trait Wanted: Sync {
    fn wants_source(&self, _name: &str) -> bool {
        true
    }

    /// False if another library's registry asks. Its owner may hold a lock on it, which reading it would wait for.
    fn wants_registries(&self) -> bool {
        true
    }

    /// See [`GroupCollector::wants_key`](crate::GroupCollector::wants_key).
    fn wants_key(&self, _key: &str, _value: Option<&str>) -> bool {
        true
    }

    /// See [`GroupCollector::wants_tag`](crate::GroupCollector::wants_tag).
    fn wants_tag(&self, _tag: &str, _value: &str) -> bool {
        true
    }
}

pub(crate) struct Everything;

impl Wanted for Everything {}
