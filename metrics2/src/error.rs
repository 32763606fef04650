use std::{fmt, io};

/// Why a call was refused.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// Another source has this name.
    DuplicateSource(String),
    /// Another sink has this name.
    DuplicateSink(String),
    /// The system has been started, and not stopped since.
    AlreadyRunning,
    /// The timer's or a sink's thread could not be started.
    Thread(io::Error),
    /// A filter's pattern is malformed or too large.
    #[non_exhaustive]
    InvalidPattern {
        /// The pattern, or its start if it is long.
        pattern: String,
        /// What is wrong with it.
        reason: String,
    },
    /// One record or registry has two metrics, or two tags, of this name.
    DuplicateMetric(String),
    /// A metric's name is empty or holds whitespace.
    InvalidName(String),
    /// A bean's name is not a JMX object name, or is a pattern.
    InvalidBeanName(String),
    /// The process has a global recorder for this version of the `metrics` crate already.
    RecorderInstalled(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DuplicateSource(name) => write!(formatter, "a source named `{name}` is already registered"),
            Self::DuplicateSink(name) => write!(formatter, "a sink named `{name}` is already there"),
            Self::AlreadyRunning => formatter.write_str("the system is running already"),
            Self::Thread(_) => formatter.write_str("cannot start a thread"),
            Self::InvalidPattern { pattern, reason } => write!(formatter, "the pattern {pattern:?} {reason}"),
            Self::DuplicateMetric(name) => write!(formatter, "the name `{name}` is used twice in one record"),
            Self::InvalidName(name) => {
                write!(formatter, "{name:?} cannot name a metric: it is empty or holds whitespace")
            }
            Self::InvalidBeanName(name) => write!(
                formatter,
                "{name:?} cannot name a bean: expected a name such as `domain:type=Cache`, with no wildcard"
            ),
            Self::RecorderInstalled(version) => write!(
                formatter,
                "another recorder is installed for version {version} of the `metrics` crate"
            ),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Thread(cause) => Some(cause),
            _ => None,
        }
    }
}
