//! The five sinks that Hadoop has. None connects before its first batch, so a server may be down at the start.

mod files;
mod ganglia;
mod graphite;
mod net;
mod spelling;
mod statsd;

pub use self::files::{FileSink, RollingFileSink};
pub use self::ganglia::{GangliaSink, Slope};
pub use self::graphite::GraphiteSink;
pub use self::statsd::StatsDSink;
