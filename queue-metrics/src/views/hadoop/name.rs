//! Source names, such as `PartitionQueueMetrics,partition=x,q0=root,q1=a,user=alice`.

use std::sync::LazyLock;

use metrics2::{GroupCollector, SourceName};

use super::source::{PARTITION_KIND, QUEUE_KIND, Source};
use crate::model::MAX_DEPTH;

/// `q0`, `q1` and so on, and one more than a path can have.
static LEVEL_KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..=MAX_DEPTH).map(|level| format!("q{level}")).collect());

fn levels(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|name| !name.is_empty())
}

pub(super) fn source_name(source: &Source<'_>) -> String {
    let mut name = match source.partition {
        Some(label) => SourceName::new(PARTITION_KIND).with("partition", label),
        None => SourceName::new(QUEUE_KIND),
    };
    for (key, level) in LEVEL_KEYS.iter().zip(levels(&source.queue.path)) {
        name = name.with(key, level);
    }
    if let Some(user) = source.user {
        name = name.with("user", user);
    }
    name.into()
}

/// False if `collector` wants no source of the queue at `path`.
pub(super) fn is_path_wanted(path: &str, collector: &GroupCollector<'_>) -> bool {
    let values = levels(path).map(Some).chain([None]);
    LEVEL_KEYS.iter().zip(values).all(|(key, value)| collector.wants_key(key, value))
}

/// What a name would have to be about. Whether it is well formed is settled by making the name again.
#[derive(Default)]
pub(crate) struct SourceAddress {
    pub(crate) path: String,
    pub(crate) user: Option<String>,
    pub(super) partition: Option<String>,
}

impl SourceAddress {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (mut names, mut user, mut partition) = (Vec::<String>::new(), None, None);
        for (key, value) in SourceName::split(name)?.1 {
            match key {
                "user" => user = Some(value),
                "partition" => partition = Some(value),
                _ => names.push(value),
            }
        }
        Some(Self { path: names.join("."), user, partition })
    }
}
