use std::io;
use std::path::Path;

use metrics2::config::ConfigError;

/// What is wrong with a definition of queues, and where: `file:line: key: cause`, as far as those are known.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct DefinitionError(#[from] ConfigError);

impl DefinitionError {
    /// The file at fault.
    pub fn file(&self) -> Option<&Path> {
        self.0.file()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line()
    }

    /// The key at fault. In `fair-scheduler.xml` that is a queue's path and an element, such as `root.etl.weight`.
    pub fn key(&self) -> Option<&str> {
        self.0.key()
    }

    /// Why the file could not be read, if that is the fault.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind()
    }

    pub(super) fn at(file: &Path, line: usize, key: Option<&str>, cause: &str) -> Self {
        Self(key.into_iter().fold(ConfigError::new(cause).at_line(file, line), ConfigError::for_key))
    }
}

/// The cause for a value that is not of the `expected` form.
pub(super) fn unexpected(expected: &str, found: &str) -> String {
    format!("expected {expected}, found {:?}", found.chars().take(80).collect::<String>())
}
