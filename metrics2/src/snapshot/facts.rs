//! What a system does to each record that it collects, at once or when a deferred one is made.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use crate::config::SourceFilters;
use crate::record::{Collection, Described, MetricsCollector, MetricsRecord, MetricsTag, Options};

static HOSTNAME: Described =
    Described::new("Hostname", "The host that the process runs on", Options::DEFAULT);

#[derive(Clone)]
pub(crate) struct CollectionFacts {
    /// From when the system was made until this collection.
    pub(super) lifetime: Range<SystemTime>,
    pub(crate) is_whole: bool,
    tags: Arc<[MetricsTag]>,
    hostname: MetricsTag,
    filters: Option<Arc<SourceFilters>>,
}

impl CollectionFacts {
    pub(crate) fn new(
        lifetime: Range<SystemTime>,
        tags: Arc<[MetricsTag]>,
        hostname: Arc<str>,
        filters: Option<&Arc<SourceFilters>>,
    ) -> Self {
        let hostname = MetricsTag { info: HOSTNAME.info(), value: Some(hostname) };
        Self {
            lifetime,
            is_whole: true,
            tags,
            hostname,
            filters: filters.filter(|filters| filters.filters_records()).cloned(),
        }
    }

    /// If not, [`apply`](Self::apply) does not look at the source's name.
    pub(super) fn filters_records(&self) -> bool {
        self.filters.is_some()
    }

    /// For deferred records, which carry the time of the collection and end no interval.
    pub(super) fn collector(&self) -> MetricsCollector {
        MetricsCollector::of(Collection { now: self.lifetime.end, clock: None, publish: None })
    }

    /// Tags and filters the records of `source`, which are those from `first` on.
    pub(crate) fn apply(&self, source: &str, records: &mut Vec<MetricsRecord>, first: usize) {
        for record in &mut records[first..] {
            for tag in self.tags.iter() {
                // Prometheus spells both in lower case, and would have to leave one out.
                if !record.tags.iter().any(|own| own.name().eq_ignore_ascii_case(tag.name())) {
                    record.tags.push(tag.clone());
                }
            }
            if !record.tags.iter().any(names_a_host) {
                record.tags.push(self.hostname.clone());
            }
        }
        if let Some(filters) = &self.filters {
            let (filters, own) = (filters.of(source), records.split_off(first));
            records.extend(own.iter().filter_map(|record| Some(filters.apply(record)?.into_owned())));
        }
    }
}

/// Another library's label `hostname` is what our tag would be in Prometheus.
fn names_a_host(tag: &MetricsTag) -> bool {
    tag.name() == "Hostname" || tag.name() == "hostname" && tag.info.options().verbatim
}
