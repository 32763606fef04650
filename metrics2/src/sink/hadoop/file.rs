use std::io;
use std::path::PathBuf;

use super::lines::BatchWriter;
use crate::config::{ConfigError, SinkConfig, local_path};
use crate::record::MetricsRecord;
use crate::sink::MetricsSink;

/// Appends a line for each record: `<ms> <context>.<record>: Tag=value, Metric=value`.
///
/// The file is opened for each batch, so it can be rotated by moving it. A control character in a name or tag is
/// written as an escape, such as `\n`. If the disk fills up, the lines of the batch are taken back.
#[derive(Debug)]
pub struct FileSink {
    /// `None` is standard output.
    path: Option<PathBuf>,
    batch: Option<BatchWriter>,
}

impl FileSink {
    /// A sink that appends to the file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), batch: None }
    }

    /// A sink that writes to standard output.
    pub fn stdout() -> Self {
        Self { path: None, batch: None }
    }

    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let Some(path) = config.get("filename").map(local_path) else { return Ok(Self::stdout()) };
        BatchWriter::to_file(path.as_ref())
            .map_err(|error| config.invalid("filename", format!("cannot open {error}")))?;
        Ok(Self::new(path))
    }

    fn take_batch(&mut self) -> io::Result<BatchWriter> {
        match (self.batch.take(), &self.path) {
            (Some(batch), _) => Ok(batch),
            (None, Some(path)) => BatchWriter::to_file(path),
            (None, None) => Ok(BatchWriter::to_stdout()),
        }
    }
}

impl MetricsSink for FileSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        let mut batch = self.take_batch()?;
        batch.put(record)?;
        self.batch = Some(batch);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.take_batch()?.finish()
    }
}
