//! Makes records of another library's series, whose labels are named at run time.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::record::{Metric, MetricValue, MetricsCollector, MetricsInfo};

/// Each label's name and value.
pub(crate) type LabelPairs = Arc<[(Arc<str>, Arc<str>)]>;

/// Series with the same labels share a record, and those with none come first, where `/jmx` gives names no number.
#[derive(Default)]
pub(crate) struct ForeignRecords(BTreeMap<LabelPairs, Vec<Metric>>);

impl ForeignRecords {
    pub(crate) fn add(&mut self, info: &MetricsInfo, labels: LabelPairs, value: MetricValue) {
        self.0.entry(labels).or_default().push(Metric { info: info.clone(), value });
    }

    pub(crate) fn finish(self, record: &MetricsInfo, collector: &mut MetricsCollector) {
        let mut label_infos: HashMap<Arc<str>, MetricsInfo> = HashMap::default();
        for (labels, mut metrics) in self.0 {
            metrics.sort_by(|left, right| left.name().cmp(right.name()));
            // A record cannot have a name twice, as a counter and a gauge there may.
            for metrics in metrics.chunk_by(|left, right| left.name() != right.name()) {
                let mut record = collector.add_record(record);
                for (name, value) in labels.iter() {
                    let info = label_infos.entry(Arc::clone(name));
                    record.tag(&*info.or_insert_with(|| MetricsInfo::verbatim(name, name, None)), value);
                }
                record.copy_metrics(metrics);
            }
        }
    }
}
