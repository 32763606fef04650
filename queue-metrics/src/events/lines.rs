//! Cuts a stream into lines of bounded length.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::error::Fault;

const MAX_LINE_BYTES: usize = 1 << 20;

pub(super) struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    has_failed: bool,
    line: Vec<u8>,
    number: u64,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(log: R) -> Self {
        // UTF-8 passes unchanged, so that a stray byte is an error and cannot make two names one.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
        Self {
            reader: BufReader::with_capacity(1 << 16, text),
            has_failed: false,
            line: Vec::new(),
            number: 0,
        }
    }

    /// The number of the last line that was read.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// The next line that is not blank.
    pub(super) fn next_line(&mut self) -> Option<Result<&str, Fault>> {
        if self.has_failed {
            return None;
        }
        loop {
            match self.read() {
                Err(error) => {
                    self.has_failed = true;
                    return Some(Err(error.into()));
                }
                Ok(0) => return None,
                Ok(_) if self.is_cut_short() => {
                    return Some(Err(Fault::malformed(format!(
                        "the line is longer than {} MiB",
                        MAX_LINE_BYTES >> 20
                    ))));
                }
                Ok(_) if self.line.trim_ascii().is_empty() => {}
                Ok(_) => break,
            }
        }
        let not_text = |error: std::str::Utf8Error| {
            format!(
                "byte {} is not UTF-8; unpack the log, or save it as UTF-8 or as UTF-16 with a BOM",
                error.valid_up_to() + 1
            )
        };
        Some(std::str::from_utf8(&self.line).map(str::trim_end).map_err(not_text).map_err(Fault::malformed))
    }

    fn read(&mut self) -> io::Result<usize> {
        // The rest of a long line is skipped only now, so that its refusal does not wait for its end.
        if self.is_cut_short() {
            self.reader.skip_until(b'\n')?;
        }
        self.line.clear();
        self.number += 1;
        self.reader.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut self.line)
    }

    fn is_cut_short(&self) -> bool {
        self.line.len() > MAX_LINE_BYTES && !self.line.ends_with(b"\n")
    }
}
