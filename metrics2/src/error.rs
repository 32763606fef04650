/// Why a call was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another source has this name.
    #[error("a source named `{0}` is already registered")]
    DuplicateSource(String),
    /// Another sink has this name.
    #[error("a sink named `{0}` is already there")]
    DuplicateSink(String),
    /// The system has been started, and not stopped since.
    #[error("the system is running already")]
    AlreadyRunning,
    /// The timer's or a sink's thread could not be started.
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
    /// A filter's pattern is malformed or too large.
    #[error("the pattern {pattern:?} {reason}")]
    #[non_exhaustive]
    InvalidPattern {
        /// The pattern, or its start if it is long.
        pattern: String,
        /// What is wrong with it.
        reason: String,
    },
    /// One record or registry has two metrics, or two tags, of this name.
    #[error("the name `{0}` is used twice in one record")]
    DuplicateMetric(String),
    /// A metric's name is empty or holds whitespace.
    #[error("{0:?} cannot name a metric: it is empty or holds whitespace")]
    InvalidName(String),
    /// A bean's name is not a JMX object name, or is a pattern.
    #[error("{0:?} cannot name a bean: expected a name such as `domain:type=Cache`, with no wildcard")]
    InvalidBeanName(String),
    /// The process has a global recorder for this version of the `metrics` crate already.
    #[error("another recorder is installed for version {0} of the `metrics` crate")]
    RecorderInstalled(&'static str),
}
