//! Source names, such as `PartitionQueueMetrics,partition=x,q0=root,q1=a,user=alice`.

use std::sync::Arc;

use metrics2::SourceName;

use super::source::{PARTITION_KIND, QUEUE_KIND, Source};

/// `,q0=root,q1=a` for `root.a`, which all of a queue's sources share.
pub(super) fn path_keys(path: &str) -> String {
    let names = path.split('.').filter(|name| !name.is_empty()).enumerate();
    names.fold(SourceName::new(""), |keys, (level, name)| keys.with(&format!("q{level}"), name)).into()
}

pub(super) fn of(source: &Source<'_>, path_keys: &str) -> String {
    let mut name = match source.partition {
        Some(label) => SourceName::new(PARTITION_KIND).with("partition", label).into(),
        None => QUEUE_KIND.to_owned(),
    };
    name.push_str(path_keys);
    match source.user {
        Some(user) => SourceName::new(&name).with("user", user).into(),
        None => name,
    }
}

/// What a name would have to be about. Whether it is well formed is settled by making the name again.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub(super) path: String,
    pub(super) user: Option<String>,
    pub(super) partition: Option<String>,
}

impl Address {
    pub(super) fn of(source: &Source<'_>) -> Self {
        let text = |name: &Arc<str>| name.to_string();
        Self {
            path: text(source.queue.info.path()),
            user: source.user.map(text),
            partition: source.partition.map(text),
        }
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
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
