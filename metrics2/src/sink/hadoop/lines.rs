//! Writes one batch as lines of text, a piece at a time.

use std::fmt::Write as _;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::spelling::{numbers, since_epoch};
use crate::record::MetricsRecord;

/// Lines are written once this many bytes of them wait.
const PIECE_BYTES: usize = 64 << 10;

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
