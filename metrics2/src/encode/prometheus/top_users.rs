//! The NameNode's top-user record names its metrics `op=list.user=alice.count`. Hadoop makes labels of those keys.

use crate::record::{Metric, MetricsInfo, MetricsRecord, MetricsTag};

const RECORD_PREFIX: &str = "NNTopUserOpCounts";

/// A record for each metric, if this is the top-user record.
pub(super) fn with_labels(record: &MetricsRecord) -> Option<impl Iterator<Item = MetricsRecord>> {
    record
        .name()
        .starts_with(RECORD_PREFIX)
        .then(|| record.metrics.iter().map(|metric| labelled(record, metric)))
}

fn labelled(record: &MetricsRecord, metric: &Metric) -> MetricsRecord {
    let (mut tags, mut metric) = (record.tags.clone(), metric.clone());
    if let Some((keys, figure)) = metric.name().strip_prefix("op=").and_then(|rest| rest.rsplit_once('.')) {
        let (op, user) = keys.split_once(".user=").map_or((keys, None), |(op, user)| (op, Some(user)));
        tags.push(MetricsTag { info: "op".into(), value: Some(op.into()) });
        tags.push(MetricsTag { info: "user".into(), value: user.map(Into::into) });
        metric.info = MetricsInfo::new(figure, metric.info.description());
    }
    MetricsRecord { info: record.info.clone(), timestamp: record.timestamp, tags, metrics: vec![metric] }
}
