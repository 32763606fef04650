//! The queue sources of one collection, kept as rolled-up rows. A record is made when a reader comes to it.

use foldhash::HashMap;
use metrics2::{DeferredSources, GroupCollector, Metric, MetricsCollector};

use super::name;
use super::record::{FIRST_DELAY, RecordWriter};
use super::source::{Listing, SourcePosition};

pub(super) struct Collected {
    listing: Listing,
    writer: RecordWriter,
    places: Vec<SourcePosition>,
    /// By the queue's position. These are not in the rows, and must be read while the collection lasts.
    first_delays: HashMap<usize, Vec<Metric>>,
}

impl Collected {
    /// Lists the sources of those queues that `collector` wants.
    pub(super) fn new(listing: Listing, collector: &GroupCollector<'_>) -> Self {
        let (mut places, mut first_delays) = (Vec::new(), HashMap::default());
        for (position, queue) in listing.report().queues.iter().enumerate() {
            if queue.live && name::is_path_wanted(&queue.path, collector) {
                places.extend(listing.places(position));
                if let Some(rate) = &queue.settings.first_allocation_delay {
                    first_delays.insert(position, collector.collect_metric(&FIRST_DELAY, rate));
                }
            }
        }
        Self { writer: RecordWriter::new(listing.report()), listing, places, first_delays }
    }
}

impl DeferredSources for Collected {
    fn count(&self) -> usize {
        self.places.len()
    }

    fn name(&self, index: usize) -> String {
        name::of(&self.listing.source(self.places[index]))
    }

    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector) {
        let place = self.places[index];
        let first_delay = self.first_delays.get(&place.queue()).map(Vec::as_slice);
        self.writer.write(&self.listing.source(place), first_delay, collector);
    }
}
