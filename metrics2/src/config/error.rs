use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The largest configuration file that is read.
const MAX_FILE_BYTES: u64 = 16 << 20;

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

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    pub(crate) fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(crate) fn for_key(self, key: &str) -> Self {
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

/// The text of a file in UTF-8 or, with a byte order mark, UTF-16. Other bytes become U+FFFD.
pub(crate) fn read_text(file: &Path) -> Result<String, ConfigError> {
    let mut bytes: Vec<u8> = Vec::new();
    File::open(file).and_then(|opened| opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            ConfigError { io_kind: Some(error.kind()), ..ConfigError::new(error.to_string()) }.in_file(file)
        },
    )?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(
            ConfigError::new(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)).in_file(file)
        );
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
