//! What a scrape, or one sink, shows in place of the figure in a record.
//!
//! A record has Hadoop's figures, such as the mean since the last publish. A scraper and a slow sink have not seen that
//! publish, and need a figure that covers their own stretch of time.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Metric, MetricValue, MetricsRecord};

#[derive(Debug, Default)]
pub(crate) struct Readings {
    /// For Prometheus. Without it `/metrics` leaves the figure out, and `/prom` shows the record's.
    pub(crate) scraped: Option<MetricValue>,
    /// A further series for `/metrics`. A histogram without bounds stands for a summary.
    pub(crate) conventional: Option<Metric>,
    /// By the name of each sink that has missed a publish with samples.
    pub(crate) by_sink: Vec<(Arc<str>, MetricValue)>,
}

/// One publish of a system.
#[derive(Debug)]
pub(crate) struct Publish {
    /// The names of the sinks that get it.
    pub(crate) due: Vec<Arc<str>>,
    /// Those of the other running sinks.
    pub(crate) waiting: Vec<Arc<str>>,
    /// No publish will follow, so a window that is open would never be shown.
    #[cfg_attr(not(feature = "quantiles"), expect(dead_code))]
    pub(crate) is_last: bool,
}

impl MetricsRecord {
    /// The record with the figures of this sink's own interval.
    pub(crate) fn for_sink(&self, sink: &str) -> Cow<'_, Self> {
        let mut record = Cow::Borrowed(self);
        for (position, metric) in self.metrics.iter().enumerate() {
            if let Some(readings) = metric.info.readings()
                && let Some((_, value)) = readings.by_sink.iter().find(|(name, _)| **name == *sink)
            {
                let (scraped, conventional) = (Some(value.clone()), readings.conventional.clone());
                let info = metric.info.with_readings(Readings { scraped, conventional, by_sink: Vec::new() });
                record.to_mut().metrics[position] = Metric { info, value: value.clone() };
            }
        }
        record
    }
}
