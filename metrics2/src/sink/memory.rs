//! What a sink has sent, kept for the next process.

use std::fmt::Debug;
use std::io;

/// A place where one sink notes what it has sent, for a program whose counters outlast its process.
///
/// With one, StatsD's rises and OTLP's deltas and start times go on after a restart. See
/// [`MetricsSystem::set_sink_memory`](crate::MetricsSystem::set_sink_memory).
pub trait SinkMemory: Debug + Send {
    /// Whether the counters in records of this context outlast the process. Nothing is noted of others.
    fn keeps(&self, context: &str) -> bool;

    /// The last text that was stored.
    fn load(&mut self) -> Option<String>;

    /// Replaces the text, durably and all at once. It is called on the sink's own thread.
    ///
    /// # Errors
    ///
    /// If the old text stays.
    fn store(&mut self, text: &str) -> io::Result<()>;
}
