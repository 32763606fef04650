//! Knows a file by what was read of it, under any name, packed or not.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, SystemTime};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use super::entry::count_lines;
use super::input::unpacked;
use crate::settings::is_packed;

/// How much of the end of what was read is compared.
const REMEMBERED_BYTES: usize = 4096;

/// What the file system says of a file. While that is the same, the file need not be opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    inode: u64,
    /// Inodes are used again.
    created: Option<Duration>,
    pub(super) modified: Duration,
    pub(super) length: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let since_epoch =
            |time: io::Result<SystemTime>| time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok();
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self {
            inode,
            created: since_epoch(metadata.created()),
            modified: since_epoch(metadata.modified()).unwrap_or_default(),
            length: metadata.len(),
        }
    }

    pub(super) fn is_of_same_file(&self, other: &Self) -> bool {
        (self.inode, self.created) == (other.inode, other.created)
    }
}

/// Some bytes of a file's text, as their place and checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Window {
    start: u64,
    length: u64,
    checksum: u32,
}

impl Window {
    fn of(start: u64, bytes: &[u8]) -> Self {
        Self { start, length: bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }
}

/// A file's number among those that have been read, from 1. It is 0 until then.
pub(super) type Rank = u64;

/// How far a file has been read, with enough of its content to know it again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    first_line: Window,
    last_bytes: Window,
    lines: u64,
    pub(super) rank: Rank,
    /// Lines with times do not come again by chance, so another file that has them is a copy.
    pub(super) is_dated: bool,
    pub(super) stamp: Stamp,
}

impl Mark {
    pub(super) fn offset(&self) -> u64 {
        self.last_bytes.start + self.last_bytes.length
    }

    /// Never, for a file that has not been read.
    pub(super) fn has_rank(&self, rank: Rank) -> bool {
        self.rank == rank && rank != 0
    }

    /// For a file that was not found. If it comes back, it is not taken for one that was read to its end.
    pub(super) fn of_no_file(self) -> Self {
        Self { stamp: Stamp { modified: self.stamp.modified, ..Stamp::default() }, ..self }
    }
}

/// What has been read of a file that is open.
#[derive(Clone, Debug, Default)]
pub(super) struct Trail {
    first_line: Window,
    pub(super) last_bytes: Vec<u8>,
    pub(super) offset: u64,
    pub(super) lines: u64,
    pub(super) rank: Rank,
}

impl Trail {
    /// `bytes` are the file's next.
    pub(super) fn note(&mut self, bytes: &[u8]) {
        if self.last_bytes.is_empty() {
            let head = &bytes[..bytes.len().min(REMEMBERED_BYTES)];
            let line = head.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            self.first_line = Window::of(self.offset, line);
        }
        self.offset += bytes.len() as u64;
        self.lines += count_lines(bytes);
        self.last_bytes.extend_from_slice(&bytes[bytes.len().saturating_sub(REMEMBERED_BYTES)..]);
        self.last_bytes.drain(..self.last_bytes.len().saturating_sub(REMEMBERED_BYTES));
    }

    /// `None` if nothing has been read.
    pub(super) fn mark(&self, stamp: Stamp) -> Option<Mark> {
        (!self.last_bytes.is_empty()).then(|| Mark {
            first_line: self.first_line,
            last_bytes: Window::of(self.offset - self.last_bytes.len() as u64, &self.last_bytes),
            lines: self.lines,
            rank: self.rank,
            is_dated: memchr::memmem::find(&self.last_bytes, br#""at""#).is_some(),
            stamp,
        })
    }
}

/// The text of an open file, as UTF-8.
pub(super) struct Content<'a> {
    path: &'a Path,
    file: &'a File,
    /// Whether the text is the file's own bytes, so that it can be read from any place, and as it grows.
    pub(super) is_plain: bool,
    /// The start of the text, which is compared with every mark.
    head: Vec<u8>,
}

/// The part of a file that has not been read.
pub(super) struct Rest<'a> {
    pub(super) trail: Trail,
    pub(super) text: Box<dyn Read + 'a>,
}

impl<'a> Content<'a> {
    pub(super) fn new(path: &'a Path, mut file: &'a File) -> io::Result<Self> {
        let mut start = Vec::new();
        file.rewind()?;
        file.take(2).read_to_end(&mut start)?;
        let is_utf16 = encoding_rs::Encoding::for_bom(&start).is_some();
        let mut content = Self { path, file, is_plain: !is_packed(path) && !is_utf16, head: Vec::new() };
        // A fault in a packed file is reported when its lines are read.
        _ = content.text_from(0)?.take(REMEMBERED_BYTES as u64).read_to_end(&mut content.head);
        Ok(content)
    }

    pub(super) fn whole(&self) -> io::Result<Rest<'a>> {
        Ok(Rest { trail: Trail::default(), text: self.text_from(0)? })
    }

    /// `None` unless it has all that was read up to `mark`.
    pub(super) fn after(&self, mark: &Mark) -> Option<Rest<'a>> {
        self.begins_as(mark).then_some(())?;
        let (last_bytes, text) = self.at(mark.last_bytes)?;
        let trail = Trail {
            first_line: mark.first_line,
            last_bytes,
            offset: mark.offset(),
            lines: mark.lines,
            rank: mark.rank,
        };
        Some(Rest { trail, text })
    }

    pub(super) fn begins_as(&self, mark: &Mark) -> bool {
        match mark.first_line {
            line @ Window { start: 0, length, .. } => {
                self.head.get(..length as usize).is_some_and(|bytes| Window::of(0, bytes) == line)
            }
            after_a_hole => self.at(after_a_hole).is_some(),
        }
    }

    pub(super) fn starts_with(&self, other: &Content<'_>) -> io::Result<bool> {
        let mut own = BufReader::new(self.text_from(0)?).bytes();
        for byte in BufReader::new(other.text_from(0)?).bytes() {
            if own.next().transpose()? != Some(byte?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The mark that reading all of a plain file would give, but for the number of its lines.
    pub(super) fn mark_at_end(&self, stamp: Stamp) -> Option<Mark> {
        self.is_plain.then_some(())?;
        let mut trail = Trail::default();
        for start in [0, stamp.length.saturating_sub(REMEMBERED_BYTES as u64)] {
            let mut bytes = Vec::new();
            self.text_from(start).ok()?.take(REMEMBERED_BYTES as u64).read_to_end(&mut bytes).ok()?;
            trail.note(&bytes);
            (trail.offset, trail.last_bytes) = (start + bytes.len() as u64, bytes);
        }
        Trail { lines: 0, ..trail }.mark(stamp)
    }

    /// The window's bytes and all after them, if it has those. A packed file that breaks off earlier does not.
    fn at(&self, window: Window) -> Option<(Vec<u8>, Box<dyn Read + 'a>)> {
        let (mut text, mut bytes) = (self.text_from(window.start).ok()?, Vec::new());
        text.by_ref().take(window.length).read_to_end(&mut bytes).ok()?;
        (Window::of(window.start, &bytes) == window).then_some((bytes, text))
    }

    fn text_from(&self, offset: u64) -> io::Result<Box<dyn Read + 'a>> {
        let mut file = self.file;
        if self.is_plain {
            file.seek(SeekFrom::Start(offset))?;
            return Ok(Box::new(file));
        }
        file.rewind()?;
        let mut text = as_utf8(unpacked(self.path, file));
        io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        Ok(Box::new(text))
    }
}

/// UTF-8 passes unchanged, so that the replay finds a stray byte.
pub(super) fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes)
}
