//! The NameNode's top-user record names its metrics `op=list.user=alice.count`. Hadoop makes labels of those keys.

use std::borrow::Cow;

use crate::{Metric, MetricsInfo, MetricsRecord, MetricsTag};

const RECORD_PREFIX: &str = "NNTopUserOpCounts";

pub(super) fn with_labels(records: &[MetricsRecord]) -> Cow<'_, [MetricsRecord]> {
    let is_top_users = |record: &MetricsRecord| record.name().starts_with(RECORD_PREFIX);
    if !records.iter().any(is_top_users) {
        return Cow::Borrowed(records);
    }
    let mut rewritten = Vec::new();
    for record in records {
        if is_top_users(record) {
            rewritten.extend(record.metrics.iter().map(|metric| labelled(record, metric)));
        } else {
            rewritten.push(record.clone());
        }
    }
    Cow::Owned(rewritten)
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
