//! The most that may be held of each resource type.

use std::collections::BTreeMap;

use super::resource::{
    BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, Resource, VCORES,
    built_in_type_like,
};

/// The most that may be held of each resource type. A type has a limit or has none, and a limit of 0 allows none of it.
///
/// ```
/// use queue_metrics::{GB, Query, QueueTree, Resource};
///
/// let tree = QueueTree::builder().register(&metrics2::MetricsSystem::new("ResourceManager"))?;
/// tree.queue("root")?.set_max_resources(&Resource::new(8 * GB, 0));
/// tree.queue("root.batch")?.set_limit(&Resource::new(i64::MAX, i64::MAX).with("gpu", 0));
///
/// let batch = &tree.report(Query::new()).queues()[1].effective_limit;
/// assert_eq!(["memory-mb", "vcores", "gpu"].map(|name| batch.get(name)), [Some(8 * GB), None, Some(0)]);
/// # Ok::<(), queue_metrics::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limit {
    bytes: Option<i64>,
    millicores: Option<i64>,
    custom: BTreeMap<Box<str>, i64>,
}

impl Limit {
    /// The limit on a type, by the name that [`Resource::get`] knows it by.
    pub fn get(&self, name: &str) -> Option<i64> {
        self.get_exact_name(
            built_in_type_like(name).filter(|_| !self.custom.contains_key(name)).unwrap_or(name),
        )
    }

    pub(crate) fn get_exact_name(&self, name: &str) -> Option<i64> {
        match name {
            MEMORY_MB => Some(self.bytes? / BYTES_PER_MB),
            VCORES => Some(self.millicores? / MILLICORES_PER_VCORE),
            MEMORY_BYTES => self.bytes,
            MILLICORES => self.millicores,
            _ => self.custom.get(name).copied(),
        }
    }

    /// The types that have a limit: `memory-bytes`, `millicores`, and then the custom ones by name.
    pub fn by_type(&self) -> impl Iterator<Item = (&str, i64)> {
        let built_in = [(MEMORY_BYTES, self.bytes), (MILLICORES, self.millicores)];
        let custom = self.custom.iter().map(|(name, most)| (&**name, *most));
        built_in.into_iter().filter_map(|(name, most)| Some((name, most?))).chain(custom)
    }

    /// Of two amounts for one type, the later counts.
    pub(crate) fn of<'a>(amounts: impl IntoIterator<Item = (&'a str, i64)>) -> Self {
        amounts.into_iter().fold(Self::default(), |limit, (name, most)| limit.with(name, most))
    }

    pub(crate) fn exactly(amounts: &Resource) -> Self {
        Self::of(amounts.by_type())
    }

    /// For Hadoop's setters, to which 0 means no limit.
    pub(crate) fn unless_zero(max: &Resource) -> Self {
        Self::of(max.by_type().filter(|&(_, amount)| amount > 0))
    }

    /// `i64::MAX` is no limit, and so is an amount that is too large to hold in its finest unit.
    fn with(mut self, name: &str, most: i64) -> Self {
        let in_unit = |unit: i64| Some(most.saturating_mul(unit)).filter(|&most| most != i64::MAX);
        match name {
            MEMORY_MB => self.bytes = in_unit(BYTES_PER_MB),
            VCORES => self.millicores = in_unit(MILLICORES_PER_VCORE),
            MEMORY_BYTES => self.bytes = in_unit(1),
            MILLICORES => self.millicores = in_unit(1),
            _ if most == i64::MAX => _ = self.custom.remove(name),
            _ => _ = self.custom.insert(name.into(), most),
        }
        self
    }

    /// `amounts`, with each type held to its limit.
    pub(crate) fn cut(&self, amounts: &Resource) -> Resource {
        self.by_type().fold(amounts.clone(), |cut, (name, most)| {
            cut.with_exact_name(name, most.min(amounts.get_exact_name(name)))
        })
    }

    /// The lower of the two for each type.
    pub(crate) fn within(self, other: &Self) -> Self {
        other.by_type().fold(self, |limit, (name, most)| {
            if limit.get_exact_name(name).is_none_or(|own| most < own) {
                limit.with(name, most)
            } else {
                limit
            }
        })
    }

    /// The limit on two partitions together.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self::of(
            self.by_type()
                .filter_map(|(name, own)| Some((name, own.saturating_add(other.get_exact_name(name)?)))),
        )
    }
}
