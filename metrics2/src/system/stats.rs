use crate::{Metrics, MutableCounterLong};

pub(super) const STATS_SOURCE: &str = "MetricsSystem,sub=Stats";

/// The system's account of itself.
#[derive(Default, Metrics)]
#[metrics(name = "MetricsSystem", context = "metricssystem")]
pub(super) struct SystemStats {
    /// Collections in which a source panicked.
    #[metric]
    pub(super) source_panics: MutableCounterLong,
}
