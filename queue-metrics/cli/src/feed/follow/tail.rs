//! One open file, read in stretches of whole lines as it grows.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use same_file::Handle;

/// How much of what was read is compared, to tell a file that was truncated and has filled again.
const REMEMBERED_BYTES: usize = 4096;

const BLOCK_BYTES: u64 = 8192;

/// More than a line may have. So much without an end is handed on, to be refused.
const OVERLONG_BYTES: usize = 2 << 20;

/// It reads up to the end that was last measured. Half a line stays in the file until it is whole.
pub(super) struct Tail {
    /// While it is held, no other file can get its inode.
    file: Handle,
    unread: Range<u64>,
    last_bytes: Vec<u8>,
    lines_read: u64,
    failure: Option<io::Error>,
}

impl Tail {
    pub(super) fn new(file: Handle) -> Self {
        Self { file, unread: 0..0, last_bytes: Vec::new(), lines_read: 0, failure: None }
    }

    pub(super) fn is(&self, file: &Handle) -> bool {
        self.file == *file
    }

    pub(super) fn lines_read(&self) -> u64 {
        self.lines_read
    }

    pub(super) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Starts again at the beginning if what was read is no longer there, and says whether it did.
    pub(super) fn rewind_if_truncated(&mut self) -> io::Result<bool> {
        let is_truncated = self.next_bytes(0)?.is_none();
        if is_truncated {
            (self.unread, self.last_bytes, self.lines_read) = (0..0, Vec::new(), 0);
        }
        Ok(is_truncated)
    }

    /// Sets the end after the last whole line. It also gives the error that ended the last stretch, if one did.
    pub(super) fn measure(&mut self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.skip_first_hole();
        self.unread.end = self.end_of_last_line()?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Sets the end after the last byte, for a file that will get no more.
    pub(super) fn measure_all(&mut self) -> io::Result<()> {
        self.unread.end = self.length()?;
        Ok(())
    }

    /// A writer that keeps its place when the file is truncated leaves a hole as long as all that it ever wrote.
    #[cfg(target_os = "linux")]
    fn skip_first_hole(&mut self) {
        if self.last_bytes.is_empty() {
            let data = nix::unistd::lseek(self.file.as_file(), 0, nix::unistd::Whence::SeekData);
            self.unread.start = data.map_or(0, |offset| offset as u64);
        }
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file.as_file().metadata()?.len())
    }

    fn end_of_last_line(&self) -> io::Result<u64> {
        let length = self.length()?;
        let (mut end, mut unended) = (length, 0);
        while end > self.unread.start {
            let start = end.saturating_sub(BLOCK_BYTES).max(self.unread.start);
            let block = self.bytes_at(start..end)?;
            if let Some(newline) = block.iter().rposition(|&byte| byte == b'\n') {
                return Ok(start + newline as u64 + 1);
            }
            unended += block.iter().filter(|&&byte| byte != 0).count();
            if unended > OVERLONG_BYTES {
                return Ok(length);
            }
            end = start;
        }
        Ok(self.unread.start)
    }

    /// Up to `count` unread bytes, or `None` after a truncation. One read gets them with the bytes before them, so
    /// that no truncation can come between the check and the reading.
    fn next_bytes(&self, count: u64) -> io::Result<Option<Vec<u8>>> {
        let start = self.unread.start;
        let mut bytes = self.bytes_at(start - self.last_bytes.len() as u64..start + count)?;
        Ok(bytes.starts_with(&self.last_bytes).then(|| bytes.split_off(self.last_bytes.len())))
    }

    fn bytes_at(&self, place: Range<u64>) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file.as_file(), vec![0; (place.end - place.start) as usize]);
        file.seek(SeekFrom::Start(place.start))?;
        let length = file.read(&mut bytes)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}

/// A truncation or an error ends the stretch, and is found at the next look.
impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.unread.end.saturating_sub(self.unread.start).min(buffer.len() as u64);
        let bytes = self.next_bytes(wanted).unwrap_or_else(|error| {
            self.failure = Some(error);
            None
        });
        let bytes = bytes.unwrap_or_default();
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.unread.start += bytes.len() as u64;
        self.lines_read += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.last_bytes.extend_from_slice(&bytes);
        self.last_bytes.drain(..self.last_bytes.len().saturating_sub(REMEMBERED_BYTES));
        Ok(bytes.len())
    }
}
