//! The queue sources of one collection, kept as rolled-up rows. A record is made when a reader comes to it.

use foldhash::HashMap;
use metrics2::{DeferredSources, GroupCollector, Metric, MetricsCollector};

use super::name;
use super::record::{FIRST_DELAY, RecordWriter};
use super::source::{SourceList, SourcePosition};

pub(super) struct DeferredList {
    list: SourceList,
    writer: RecordWriter,
    positions: Vec<SourcePosition>,
    /// By the queue's position. These are not in the rows, and must be read while the collection lasts.
    first_delays: HashMap<usize, Vec<Metric>>,
}

impl DeferredList {
    /// Lists the sources of those queues that `collector` wants.
    pub(super) fn new(list: SourceList, collector: &GroupCollector<'_>) -> Self {
        let (mut positions, mut first_delays) = (Vec::new(), HashMap::default());
        for (position, queue) in list.report().queues.iter().enumerate() {
            if queue.live && name::is_path_wanted(&queue.path, collector) {
                positions.extend(list.positions(position));
                if let Some(rate) = &queue.settings.first_allocation_delay {
                    first_delays.insert(position, collector.collect_metric(&FIRST_DELAY, rate));
                }
            }
        }
        Self { writer: RecordWriter::new(list.report()), list, positions, first_delays }
    }
}

impl DeferredSources for DeferredList {
    fn count(&self) -> usize {
        self.positions.len()
    }

    fn name(&self, index: usize) -> String {
        name::source_name(&self.list.source(self.positions[index]))
    }

    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector) {
        let at = self.positions[index];
        let first_delay = self.first_delays.get(&at.queue()).map(Vec::as_slice);
        self.writer.write(&self.list.source(at), first_delay, collector);
    }
}
