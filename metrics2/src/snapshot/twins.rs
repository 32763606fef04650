//! Tells apart the sources whose records are alike, such as two instances of one struct.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use super::{SnapshotPart, SourceList, names_a_host};
use crate::record::{Described, MetricsRecord, MetricsTag, Options};

const DESCRIPTION: &str = "The name of the source, since another has the same record and tags";
static SOURCE: Described = Described::new("Source", DESCRIPTION, Options::DEFAULT);
/// For a record that has a `source` of its own.
static METRICS_SOURCE: Described = Described::new("MetricsSource", DESCRIPTION, Options::DEFAULT);

/// The names of the sources that have repeated an earlier one's record. They keep their tag while they are
/// registered, so that their series do not change when the earlier one goes.
#[derive(Default)]
pub(crate) struct Twins(HashSet<Arc<str>>);

impl Twins {
    pub(crate) fn forget(&mut self, source: &str) {
        self.0.remove(source);
    }

    pub(super) fn tag(&mut self, sources: &mut SourceList) {
        self.find(sources);
        let mut end = sources.records.len();
        for part in sources.parts.iter().rev() {
            let SnapshotPart::Source { name, first_record } = part else { continue };
            let own = *first_record..std::mem::replace(&mut end, *first_record);
            if self.0.contains(name) {
                sources.records[own].iter_mut().for_each(|record| add_tag(record, name));
            }
        }
    }

    fn find(&mut self, sources: &SourceList) {
        let all = || (0..sources.parts.len()).filter_map(|position| sources.source_at(position));
        // Most record names belong to one source, and then its tags need not be read.
        let mut only_source: HashMap<&str, Option<&str>> = HashMap::default();
        for (source, records) in all() {
            for record in records {
                only_source.entry(record.name()).or_insert(Some(source)).take_if(|own| *own != source);
            }
        }
        let hasher = RandomState::default();
        // The metrics of a record are read only once another has its name and tags.
        let (mut first, mut owners) = (HashMap::default(), HashMap::default());
        for (source, records) in all() {
            for record in records.iter().filter(|record| only_source[record.name()].is_none()) {
                if self.0.contains(source) {
                    break;
                }
                let key = fingerprint(record, &hasher);
                match first.entry(key) {
                    Entry::Vacant(place) => _ = place.insert(Some((source, record))),
                    Entry::Occupied(mut earlier) => {
                        if let Some((source, record)) = earlier.get_mut().take() {
                            owners.extend(metric_names(record).map(|name| ((key, name), source)));
                        }
                        if metric_names(record)
                            .any(|name| *owners.entry((key, name)).or_insert(source) != source)
                        {
                            self.0.insert(source.into());
                        }
                    }
                }
            }
        }
    }
}

/// Of the name and the tags, as Prometheus compares them: in any order and letter case, and without the empty ones.
fn fingerprint(record: &MetricsRecord, hasher: &RandomState) -> u64 {
    let hash = |tag: &MetricsTag| {
        let value = tag.value().filter(|value| !value.is_empty())?;
        Some(hasher.hash_one((tag.name().to_ascii_lowercase(), value)))
    };
    record.tags.iter().filter_map(hash).fold(hasher.hash_one(record.name()), u64::wrapping_add)
}

/// A derived struct that has only families, whose series may come later, counts as having one without a name.
fn metric_names(record: &MetricsRecord) -> impl Iterator<Item = &str> {
    let has_only_families = record.metrics.is_empty() && record.info.is_static();
    record.metrics.iter().map(|metric| metric.name()).chain(has_only_families.then_some(""))
}

fn add_tag(record: &mut MetricsRecord, source: &Arc<str>) {
    let is_taken = record.tags.iter().any(|tag| tag.name().eq_ignore_ascii_case("source"));
    let info = if is_taken { &METRICS_SOURCE } else { &SOURCE }.info();
    let position = record.tags.iter().position(names_a_host).unwrap_or(record.tags.len());
    record.tags.insert(position, MetricsTag { info, value: Some(Arc::clone(source)) });
}
