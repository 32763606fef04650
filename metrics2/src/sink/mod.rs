//! Where a running system sends its records.
//!
//! Each sink has a thread and a bounded queue of its own, so one that stalls or panics delays no writer and no other
//! sink. Add one in code with [`MetricsSystem::add_sink`](crate::MetricsSystem::add_sink), or name its class in a
//! [`MetricsConfig`](crate::config::MetricsConfig).

mod batch;
pub(crate) mod classes;
#[cfg(feature = "sinks")]
mod hadoop;
mod memory;
mod options;
#[cfg(feature = "otlp")]
mod otlp;
mod worker;

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

pub use self::batch::BatchInfo;
pub(crate) use self::classes::build;
#[cfg(feature = "sinks")]
pub use self::hadoop::{FileSink, GangliaSink, GraphiteSink, RollingFileSink, Slope, StatsDSink};
pub use self::memory::SinkMemory;
pub use self::options::SinkOptions;
#[cfg(feature = "otlp")]
pub use self::otlp::{OtlpSink, OtlpSinkBuilder, Temporality};
pub(crate) use self::worker::{DueSinks, NamedSink, STATS_SOURCE, Worker};
use crate::record::MetricsRecord;

/// Receives records, one batch for each publish.
///
/// For each batch a system calls [`begin`](Self::begin). For each source it then calls
/// [`begin_source`](Self::begin_source), and [`put_metrics`](Self::put_metrics) with each of its records. Last it calls
/// [`flush`](Self::flush). A sink that wraps another should pass on all of these, and the other methods.
///
/// After an error or a panic the whole batch is offered again, so a record may arrive twice. An error from
/// [`Retry`] can forbid or delay that.
///
/// ```
/// use std::{io, sync::mpsc, time::Duration};
/// use metrics2::sink::SinkOptions;
/// use metrics2::{MetricsRecord, MetricsSink, MetricsSystem, config::MetricsConfig};
///
/// struct Names(mpsc::Sender<String>);
///
/// impl MetricsSink for Names {
///     fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
///         self.0.send(record.name().to_owned()).map_err(io::Error::other)
///     }
/// }
///
/// let (sender, names) = mpsc::channel();
/// let system = MetricsSystem::new("NameNode");
/// system.add_sink("names", Names(sender), SinkOptions::new())?;
/// assert!(system.start(&MetricsConfig::new()).unwrap().is_empty());
/// assert!(system.stop(Duration::from_secs(10)));
/// assert_eq!(names.recv()?, "MetricsSystem");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait MetricsSink: Send {
    /// How often it wants a batch if neither its options nor the configuration say. With `None` that is 10 seconds.
    fn default_period(&self) -> Option<Duration> {
        None
    }

    /// Goes on from what `memory` holds, and keeps it up to date from now on. It comes before the first batch.
    ///
    /// Returns whether it has found something to go on from. A sink that sends only totals needs no memory.
    fn resume(&mut self, _memory: Box<dyn SinkMemory>) -> bool {
        false
    }

    /// Starts an attempt at a batch, even one that has no record for this sink.
    ///
    /// # Errors
    ///
    /// Any error ends this attempt at the batch.
    fn begin(&mut self, _batch: &BatchInfo) -> io::Result<()> {
        Ok(())
    }

    /// Says that the next records are those of the source `name`. The sink's filters may leave none of them.
    fn begin_source(&mut self, _name: &str) {}

    /// Takes one record of a batch.
    ///
    /// # Errors
    ///
    /// Any error ends this attempt at the batch.
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()>;

    /// Ends a batch that had at least one record for this sink.
    ///
    /// # Errors
    ///
    /// Any error makes this attempt at the batch a failed one.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Lets go of connections and files, because the system stops. If it starts again, more records follow.
    ///
    /// # Errors
    ///
    /// Any error is logged.
    fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a sink can say about a batch that has failed. After any other error, the sink's options decide.
///
/// ```
/// let error: std::io::Error = metrics2::sink::Retry::Never.because("the server refuses our key");
/// assert_eq!(error.to_string(), "the server refuses our key");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// Trying again cannot help, so the batch is dropped at once.
    Never,
    /// If a retry is left, it waits at least this long, unless the system stops.
    After(Duration),
}

#[derive(Debug)]
struct ErrorWithRetry {
    retry: Retry,
    cause: Box<dyn Error + Send + Sync>,
}

impl fmt::Display for ErrorWithRetry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, formatter)
    }
}

impl Error for ErrorWithRetry {}

impl Retry {
    /// The error for a sink to return. `cause` is a text or another error.
    pub fn because(self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
        io::Error::other(ErrorWithRetry { retry: self, cause: cause.into() })
    }

    fn of(error: &io::Error) -> Option<Self> {
        Some(error.get_ref()?.downcast_ref::<ErrorWithRetry>()?.retry)
    }
}
