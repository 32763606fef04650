use std::io;
use std::path::{Path, PathBuf};

use metrics2::config::ConfigError;

/// What is wrong with a definition of queues, and where: `file:line: key: cause`, as far as those are known.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct DefinitionError {
    message: String,
    file: Option<PathBuf>,
    line: Option<usize>,
    key: Option<String>,
    io_kind: Option<io::ErrorKind>,
}

impl DefinitionError {
    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// The key at fault. In `fair-scheduler.xml` that is a queue's path and an element, such as `root.etl.weight`.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Why the file could not be read, if that is the fault.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    pub(super) fn unreadable(file: &Path, error: &io::Error) -> Self {
        Self {
            message: format!("{}: {error}", file.display()),
            file: Some(file.to_owned()),
            line: None,
            key: None,
            io_kind: Some(error.kind()),
        }
    }

    pub(super) fn at(file: &Path, line: usize, key: Option<&str>, cause: &str) -> Self {
        let named = key.map(|key| format!("{key}: ")).unwrap_or_default();
        let message = format!("{}:{line}: {named}{cause}", file.display());
        Self {
            message,
            file: Some(file.to_owned()),
            line: Some(line),
            key: key.map(str::to_owned),
            io_kind: None,
        }
    }
}

impl From<ConfigError> for DefinitionError {
    fn from(error: ConfigError) -> Self {
        Self {
            message: error.to_string(),
            file: error.file().map(Path::to_owned),
            line: error.line(),
            key: error.key().map(str::to_owned),
            io_kind: error.io_kind(),
        }
    }
}

/// The cause for a value that is not of the `expected` form.
pub(super) fn unexpected(expected: &str, found: &str) -> String {
    format!("expected {expected}, found {:?}", found.chars().take(80).collect::<String>())
}
