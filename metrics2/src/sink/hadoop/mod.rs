//! The five sinks that Hadoop has. None connects before its first batch, so a server may be down at the start.

mod datagrams;
mod file;
mod ganglia;
mod graphite;
mod left_out;
mod lines;
mod net;
mod pace;
mod rolling;
mod spelling;
mod statsd;

pub use self::file::FileSink;
pub use self::ganglia::{GangliaSink, Slope};
pub use self::graphite::GraphiteSink;
pub use self::rolling::RollingFileSink;
pub use self::statsd::StatsDSink;
