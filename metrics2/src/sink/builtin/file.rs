use std::fmt::Write as _;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::spelling::{numbers, since_epoch};
use crate::config::{ConfigError, SinkConfig};
use crate::{MetricsRecord, MetricsSink};

/// Appends a line for each record: `<ms> <context>.<record>: Tag=value, Metric=value`.
///
/// The file is opened for each batch, so it can be rotated by moving it. A control character in a name or tag is
/// written as an escape, such as `\n`.
#[derive(Debug)]
pub struct FileSink {
    /// `None` is standard output.
    path: Option<PathBuf>,
    lines: String,
}

impl FileSink {
    /// A sink that appends to the file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), lines: String::new() }
    }

    /// A sink that writes to standard output.
    pub fn stdout() -> Self {
        Self { path: None, lines: String::new() }
    }

    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let Some(path) = config.get("filename") else { return Ok(Self::stdout()) };
        append(path.as_ref(), "")
            .map_err(|error| config.invalid("filename", format!("cannot open {error}")))?;
        Ok(Self::new(path))
    }
}

impl MetricsSink for FileSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        push_line(&mut self.lines, record);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.lines);
        match &self.path {
            Some(path) => append(path, &lines),
            None => io::stdout().write_all(lines.as_bytes()),
        }
    }
}

/// Appends all of `lines` or, if the disk fills up, none of them.
pub(super) fn append(path: &Path, lines: &str) -> io::Result<()> {
    let write = |mut file: File| {
        let length = file.metadata()?.len();
        file.write_all(lines.as_bytes()).inspect_err(|_| _ = file.set_len(length))
    };
    let opened = OpenOptions::new().create(true).append(true).open(path);
    opened
        .and_then(write)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

pub(super) fn push_line(lines: &mut String, record: &MetricsRecord) {
    let mut line = format!("{} {}.{}", since_epoch(record).as_millis(), record.context(), record.name());
    let mut separator = ": ";
    let mut push = |name: &str, value: &dyn std::fmt::Display| {
        _ = write!(line, "{}{name}={value}", std::mem::replace(&mut separator, ", "));
    };
    for tag in record.tags().iter() {
        push(tag.name(), &tag.value().unwrap_or("null"));
    }
    for (name, value) in numbers(record).iter() {
        push(name, value);
    }

    for letter in line.chars() {
        if letter.is_control() { lines.extend(letter.escape_default()) } else { lines.push(letter) }
    }
    lines.push('\n');
}
