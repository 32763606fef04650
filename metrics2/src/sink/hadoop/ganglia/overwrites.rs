//! Warns when records overwrite each other, because the tags that tell them apart are not in their names.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use crate::record::MetricsRecord;

#[derive(Debug, Default)]
pub(super) struct Overwrites {
    /// For the records of this batch: a hash of the first metric's whole name, and one of all the tags.
    tags_by_name: HashMap<u64, u64>,
    hasher: RandomState,
    logged_contexts: HashSet<String>,
}

impl Overwrites {
    pub(super) fn check(&mut self, group: &str, record: &MetricsRecord) {
        let context = record.context();
        let Some(first) = record.metrics().first().filter(|_| !self.logged_contexts.contains(context)) else {
            return;
        };
        let mut hasher = self.hasher.build_hasher();
        for tag in record.tags() {
            (tag.name(), tag.value()).hash(&mut hasher);
        }
        let (name, tags) = (self.hasher.hash_one((group, first.name())), hasher.finish());
        if self.tags_by_name.insert(name, tags).is_some_and(|others| others != tags) {
            self.logged_contexts.insert(context.to_owned());
            log::warn!(
                "several records reach Ganglia as `{group}` and overwrite each other; \
                 set `tagsForPrefix.{context}=*` to put their tags into their names"
            );
        }
    }

    pub(super) fn end_batch(&mut self) {
        self.tags_by_name.clear();
    }
}
