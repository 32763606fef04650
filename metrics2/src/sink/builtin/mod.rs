//! The sinks that Hadoop has. Making one does no I/O: each connects or opens its file at the first batch.

mod file;
mod ganglia;
mod graphite;
mod net;
mod rolling;
mod spelling;
mod statsd;

pub use self::file::FileSink;
pub use self::ganglia::{GangliaSink, Slope};
pub use self::graphite::GraphiteSink;
pub use self::rolling::RollingFileSink;
pub use self::statsd::StatsDSink;
