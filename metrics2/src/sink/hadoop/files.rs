//! The two sinks that write a line for each record to a file.

use std::fmt::Write as _;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write as _};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::spelling::{DOTTED_VALUE, numbers, since_epoch};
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

/// Writes the lines of a [`FileSink`](super::FileSink) to `<base>/<yyyyMMddHHmm>/<source>-<host>.log`, on a local
/// file system. The folder is named after the start of the interval, in UTC and by the system's clock.
///
/// If the file is there already, it starts `.log.1`, `.log.2` and so on.
#[derive(Debug)]
#[must_use]
pub struct RollingFileSink {
    base: PathBuf,
    source: String,
    interval_minutes: u64,
    appends: bool,
    ignores_errors: bool,
    batch: WriteState,
    /// The file in use, and the start of its interval.
    current: Option<(u64, PathBuf)>,
}

#[derive(Debug, Default)]
enum WriteState {
    #[default]
    NotBegun,
    Writing(BatchWriter),
    /// An error was ignored, and so is the rest of the batch.
    GivenUp,
}

impl RollingFileSink {
    /// A sink that starts a folder in `base` every hour. `source` starts each file's name.
    pub fn new(base: impl Into<PathBuf>, source: impl Into<String>) -> Self {
        Self {
            base: base.into(),
            source: source.into(),
            interval_minutes: 60,
            appends: false,
            ignores_errors: false,
            batch: WriteState::NotBegun,
            current: None,
        }
    }

    /// Sets how often a folder is started, in whole minutes and at least one.
    pub fn with_interval(self, interval: Duration) -> Self {
        Self { interval_minutes: (interval.as_secs() / 60).max(1), ..self }
    }

    /// Appends to a file that is there already, and starts no numbered one.
    pub fn appending(self) -> Self {
        Self { appends: true, ..self }
    }

    /// Gives up silently on a batch that cannot be written: it is neither retried nor counted as dropped.
    pub fn ignoring_errors(self) -> Self {
        Self { ignores_errors: true, ..self }
    }

    pub(in crate::sink) fn from_config(config: &SinkConfig) -> Result<Self, ConfigError> {
        let base = base_folder(config)?;
        let interval = config.get("roll-interval").unwrap_or("1h");
        let refuse = || {
            config.invalid(
                "roll-interval",
                format!("expected minutes, hours or days, as in 5m, found {interval:?}"),
            )
        };
        Ok(Self {
            interval_minutes: minutes(interval).ok_or_else(refuse)?,
            appends: config.get_bool("allow-append")?.unwrap_or(false),
            ignores_errors: config.get_bool("ignore-error")?.unwrap_or(false),
            ..Self::new(base, config.get("source").unwrap_or("unknown"))
        })
    }

    /// The whole batch goes to the file for the time and host of its first record.
    fn begin_batch(&mut self, first: &MetricsRecord) -> io::Result<BatchWriter> {
        let start = since_epoch(first).as_secs() / 60 / self.interval_minutes * self.interval_minutes;
        let folder = self.base.join(folder_name(start)?);
        fs::create_dir_all(&folder).map_err(|error| blame(&folder, error))?;
        let file = match self.current.take() {
            Some((own_start, file)) if own_start == start => file,
            _ => self.claim_file(&folder, first.tag("Hostname").unwrap_or("unknown"))?,
        };
        BatchWriter::to_file(&self.current.insert((start, file)).1)
    }

    fn write(&mut self, record: &MetricsRecord) -> io::Result<WriteState> {
        let mut writer = match std::mem::take(&mut self.batch) {
            WriteState::NotBegun => self.begin_batch(record)?,
            WriteState::Writing(writer) => writer,
            WriteState::GivenUp => return Ok(WriteState::GivenUp),
        };
        writer.put(record)?;
        Ok(WriteState::Writing(writer))
    }

    fn claim_file(&self, folder: &Path, host: &str) -> io::Result<PathBuf> {
        let mut name = format!("{}-", self.source);
        DOTTED_VALUE.push(&mut name, host);
        let (mut file, mut number) = (folder.join(format!("{name}.log")), 0_u64);
        loop {
            match File::create_new(&file) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(_) if !self.appends => number += 1,
                _ => return Ok(file),
            }
            file = folder.join(format!("{name}.log.{number}"));
        }
    }
}

impl MetricsSink for RollingFileSink {
    fn put_metrics(&mut self, record: &MetricsRecord) -> io::Result<()> {
        self.batch = match self.write(record) {
            Err(_) if self.ignores_errors => WriteState::GivenUp,
            outcome => outcome?,
        };
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let WriteState::Writing(writer) = std::mem::take(&mut self.batch) else { return Ok(()) };
        let written = writer.finish();
        if self.ignores_errors { Ok(()) } else { written }
    }
}

fn base_folder(config: &SinkConfig) -> Result<&str, ConfigError> {
    let written = local_path(config.get("basepath").unwrap_or("/tmp"));
    let base = written.trim_start_matches("file://");
    if base.contains("://") {
        return Err(config.invalid("basepath", format!("only a local folder can be written, not {base:?}")));
    }
    // As in `hdfs:/logs` or `file://host/logs`.
    if written.contains(":/") && Path::new(base).is_relative() {
        let cause =
            format!("not a local URI, so it is taken for the folder {base:?} in the working directory");
        log::warn!("{}", config.invalid("basepath", cause));
    }
    Ok(base)
}

/// `5m`, `2 hours`, `1 day`. A bare number is hours.
fn minutes(interval: &str) -> Option<u64> {
    let (count, unit) =
        interval.split_at(interval.find(|it: char| !it.is_ascii_digit()).unwrap_or(interval.len()));
    let unit_minutes = match unit.trim().to_ascii_lowercase().as_str() {
        "m" | "min" | "minute" | "minutes" => 1,
        "" | "h" | "hr" | "hour" | "hours" => 60,
        "d" | "day" | "days" => 24 * 60,
        _ => return None,
    };
    count.parse::<u64>().ok()?.checked_mul(unit_minutes).filter(|&minutes| minutes > 0)
}

fn folder_name(minutes_since_epoch: u64) -> io::Result<String> {
    let mut time = String::new();
    write!(
        time,
        "{}",
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(minutes_since_epoch * 60))
    )
    .map_err(|_| io::Error::other("the clock is past the year 9999"))?;
    Ok(time.chars().filter(char::is_ascii_digit).take("yyyyMMddHHmm".len()).collect())
}

/// Lines are written once this many bytes of them wait.
const PIECE_BYTES: usize = 64 << 10;

/// Writes one batch as lines of text, a piece at a time.
///
/// After an error it is of no more use.
#[derive(Debug)]
pub(super) struct BatchWriter {
    /// `None` is standard output.
    file: Option<Appending>,
    lines: String,
}

#[derive(Debug)]
struct Appending {
    path: PathBuf,
    file: File,
    /// The bytes at the file's end that are this batch's.
    own: Range<u64>,
}

impl BatchWriter {
    pub(super) fn to_stdout() -> Self {
        Self { file: None, lines: String::new() }
    }

    pub(super) fn to_file(path: &Path) -> io::Result<Self> {
        let file =
            OpenOptions::new().create(true).append(true).open(path).map_err(|error| blame(path, error))?;
        Ok(Self { file: Some(Appending { path: path.to_owned(), file, own: 0..0 }), lines: String::new() })
    }

    pub(super) fn put(&mut self, record: &MetricsRecord) -> io::Result<()> {
        push_line(&mut self.lines, record);
        if self.lines.len() < PIECE_BYTES { Ok(()) } else { self.write_piece() }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.write_piece()
    }

    fn write_piece(&mut self) -> io::Result<()> {
        match &mut self.file {
            Some(file) => file.append(&self.lines).map_err(|error| blame(&file.path, error))?,
            None => io::stdout().write_all(self.lines.as_bytes())?,
        }
        self.lines.clear();
        Ok(())
    }
}

impl Appending {
    /// If the disk fills up, the batch is taken back, so that a retry repeats no line.
    fn append(&mut self, lines: &str) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        // What another writer has put after our earlier pieces must not be cut off with them.
        if length != self.own.end {
            self.own = length..length;
        }
        if let Err(error) = self.file.write_all(lines.as_bytes()) {
            _ = self.file.set_len(self.own.start);
            return Err(error);
        }
        self.own.end += lines.len() as u64;
        Ok(())
    }
}

pub(super) fn blame(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn push_line(lines: &mut String, record: &MetricsRecord) {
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
