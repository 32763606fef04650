use crate::record::MetricsCollector;

/// Sources whose figures have been read, and whose records are made only as a reader comes to them.
///
/// A record takes about 32 bytes a metric, where the figures behind it often take a few. Each call must give the
/// same result every time, and must not block. A panic cuts the reader's answer or batch short.
pub trait DeferredSources: Send + Sync + 'static {
    /// How many sources there are.
    fn count(&self) -> usize;

    /// The name of the source at `index`, which is below the count.
    fn name(&self, index: usize) -> String;

    /// Adds that source's records.
    fn get_metrics(&self, index: usize, collector: &mut MetricsCollector);
}
