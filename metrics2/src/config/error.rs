use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// What is wrong with a configuration, and where: `file:line: key: cause`, as far as those are known.
#[derive(Debug)]
pub struct ConfigError {
    file: Option<PathBuf>,
    line: Option<usize>,
    key: Option<String>,
    cause: String,
    io_kind: Option<io::ErrorKind>,
}

impl ConfigError {
    /// An error with no place yet.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { file: None, line: None, key: None, cause: cause.into(), io_kind: None }
    }

    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// The key at fault.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Why the file could not be read, if that is the fault.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// An error for a file that cannot be read.
    pub fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self { file: Some(file.to_owned()), io_kind: Some(error.kind()), ..Self::new(error.to_string()) }
    }

    #[cfg(feature = "jmx-exporter")]
    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    /// Says where the fault is. Lines count from 1.
    #[must_use]
    pub fn at_line(self, file: &Path, line: usize) -> Self {
        Self { file: Some(file.to_owned()), line: Some(line), ..self }
    }

    /// Names the key at fault.
    #[must_use]
    pub fn for_key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(formatter, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(formatter, "{}: ", file.display())?,
            (None, Some(line)) => write!(formatter, "line {line}: ")?,
            (None, None) => {}
        }
        if let Some(key) = &self.key {
            write!(formatter, "{key}: ")?;
        }
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for ConfigError {}

/// What [`MetricsSystem::start`](crate::MetricsSystem::start) found wrong with a configuration. It reads as a slice.
#[derive(Debug)]
#[must_use = "a sink whose configuration has a problem gets no records; print these, or check `is_empty()`"]
pub struct Problems(pub(crate) Vec<ConfigError>);

impl Deref for Problems {
    type Target = [ConfigError];

    fn deref(&self) -> &[ConfigError] {
        &self.0
    }
}

impl IntoIterator for Problems {
    type Item = ConfigError;
    type IntoIter = std::vec::IntoIter<ConfigError>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Problems {
    type Item = &'a ConfigError;
    type IntoIter = std::slice::Iter<'a, ConfigError>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl From<Problems> for Vec<ConfigError> {
    fn from(problems: Problems) -> Self {
        problems.0
    }
}

/// A line of a file.
#[derive(Clone, Debug)]
pub(super) struct FileLine {
    pub(super) file: Arc<Path>,
    pub(super) line: usize,
}

impl FileLine {
    pub(super) fn error(&self, cause: impl Into<String>) -> ConfigError {
        ConfigError { file: Some(self.file.to_path_buf()), line: Some(self.line), ..ConfigError::new(cause) }
    }
}

/// An error for `key`, which was set at `place` or else in code.
pub(super) fn invalid(place: Option<&FileLine>, key: &str, cause: impl Into<String>) -> ConfigError {
    match place {
        Some(place) => place.error(cause).for_key(key),
        None => ConfigError::new(cause).for_key(key),
    }
}
