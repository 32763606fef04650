use std::error::Error;
use std::io;
use std::time::Duration;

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

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct ErrorWithRetry {
    retry: Retry,
    cause: Box<dyn Error + Send + Sync>,
}

impl Retry {
    /// The error for a sink to return. `cause` is a text or another error.
    pub fn because(self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
        io::Error::other(ErrorWithRetry { retry: self, cause: cause.into() })
    }

    pub(super) fn of(error: &io::Error) -> Option<Self> {
        Some(error.get_ref()?.downcast_ref::<ErrorWithRetry>()?.retry)
    }
}
