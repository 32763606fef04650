//! Cuts a stream into lines of bounded length, and gets past what rotation and crashes leave between them.

use std::io::{self, BufRead, BufReader, Read};
use std::str::Utf8Error;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr2, memrchr_iter};

use crate::events::{Cause, Position};

const MAX_LINE_BYTES: usize = 1 << 20;

/// What has a longer line is no log, and may never end.
const MAX_SKIPPED_BYTES: u64 = 64 << 20;

/// More objects than an event holds. It bounds the search for the start of one.
const MAX_OBJECTS: usize = 16;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The start of a hole inside a line. One NUL alone is more likely UTF-16.
const HOLE: &[u8] = &[0, 0];

pub(super) struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    end: End,
    /// Whether a run of NUL bytes has been skipped since this was last asked.
    has_hole: bool,
    file: usize,
    number: u64,
    bytes_read: u64,
}

/// What ended the last line.
enum End {
    Newline,
    Input,
    /// A run of NUL bytes. It is left where a file was truncated under a writer that kept its place.
    Hole,
    Limit,
    Failure,
    /// The start of this event.
    Event(Vec<u8>),
}

impl<R: Read> Lines<R> {
    pub(super) fn new(log: R, start: Position) -> Self {
        // UTF-8 passes unchanged, so that a stray byte is an error and cannot make two names one.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(log);
        Self {
            reader: BufReader::with_capacity(1 << 16, text),
            line: Vec::new(),
            end: End::Newline,
            has_hole: false,
            file: start.file,
            number: start.line,
            bytes_read: start.offset,
        }
    }

    /// The end of the last line that was read.
    pub(super) fn position(&self) -> Position {
        let unread = if let End::Event(event) = &self.end { event.len() as u64 } else { 0 };
        Position { file: self.file, line: self.number, offset: self.bytes_read - unread }
    }

    pub(super) fn take_hole(&mut self) -> bool {
        std::mem::take(&mut self.has_hole)
    }

    /// Moves to the next line that is not blank. False if there is none.
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        loop {
            // An error in reading leaves this in place.
            match std::mem::replace(&mut self.end, End::Failure) {
                End::Input | End::Failure => return Ok(false),
                End::Event(event) => {
                    (self.line, self.end) = (event, End::Newline);
                    return Ok(true);
                }
                End::Hole => self.has_hole = true,
                End::Newline => self.number += 1,
                // The rest of a long line is skipped only now, so that its refusal does not wait for its end.
                End::Limit => {
                    let skipped = (&mut self.reader).take(MAX_SKIPPED_BYTES).skip_until(b'\n')? as u64;
                    self.bytes_read += skipped;
                    if skipped == MAX_SKIPPED_BYTES {
                        let cause = format!("the line has not ended after {} MiB", MAX_SKIPPED_BYTES >> 20);
                        return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
                    }
                    self.number += 1;
                }
            }
            self.end = self.read()?;
            // Dropped here and not by the decoder, so that it counts in the offset.
            if self.line.starts_with(BYTE_ORDER_MARK) {
                self.line.drain(..BYTE_ORDER_MARK.len());
            }
            if matches!(self.end, End::Limit) || !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    pub(super) fn text(&self) -> Result<&str, Cause> {
        if matches!(self.end, End::Limit) {
            return Err(format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20));
        }
        std::str::from_utf8(&self.line).map(str::trim_end).map_err(not_text)
    }

    /// If the line ends in an event that did not start it, makes that event the next line.
    ///
    /// That is what a writer leaves that died in the middle of a line, once its successor has written.
    pub(super) fn split_off(&mut self, is_event: impl Fn(&str) -> bool) -> bool {
        if !matches!(self.end, End::Newline | End::Input) || !self.line.trim_ascii_start().starts_with(b"{") {
            return false;
        }
        let first = self.line.len() - self.line.trim_ascii_start().len();
        let mut starts = memrchr_iter(b'{', &self.line).take(MAX_OBJECTS).filter(|&start| start > first);
        let found = starts.find(|&start| std::str::from_utf8(&self.line[start..]).is_ok_and(&is_event));
        if let Some(start) = found {
            self.end = End::Event(self.line.split_off(start));
        }
        found.is_some()
    }

    fn read(&mut self) -> io::Result<End> {
        self.line.clear();
        loop {
            let buffer = match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) => return Ok(End::Input),
                filled => filled?,
            };
            if self.line.is_empty() && buffer[0] == 0 {
                let hole = buffer.iter().take_while(|&&byte| byte == 0).count();
                self.reader.consume(hole);
                (self.bytes_read, self.has_hole) = (self.bytes_read + hole as u64, true);
                continue;
            }
            let fitting = &buffer[..buffer.len().min(MAX_LINE_BYTES + 1 - self.line.len())];
            let length = memchr2(b'\n', 0, fitting).map_or(fitting.len(), |last| last + 1);
            self.line.extend_from_slice(&fitting[..length]);
            self.reader.consume(length);
            self.bytes_read += length as u64;
            if self.line.ends_with(b"\n") {
                return Ok(End::Newline);
            } else if self.line.ends_with(HOLE) {
                self.line.truncate(self.line.len() - HOLE.len());
                return Ok(End::Hole);
            } else if self.line.len() > MAX_LINE_BYTES {
                return Ok(End::Limit);
            }
        }
    }
}

fn not_text(error: Utf8Error) -> Cause {
    match error.error_len() {
        None => "the line was cut short in the middle of a letter".to_owned(),
        Some(_) => format!(
            "byte {} is not UTF-8; unpack the log, or save it as UTF-8 or as UTF-16 with a BOM",
            error.valid_up_to() + 1
        ),
    }
}
