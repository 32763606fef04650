//! One open file, read in stretches of whole lines as it grows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use same_file::Handle;

use crate::feed::content::{Mark, Stamp, Trail};
use crate::feed::entry::{ENDLESS_LINE_BYTES, STRETCH_BYTES, end_of_lines};

const BLOCK_BYTES: u64 = 8192;

/// More than a line may have. So much without an end is handed on, to be refused.
const OVERLONG_BYTES: usize = 2 << 20;

/// It reads up to the end that was last measured. Half a line stays in the file until it is whole.
pub(super) struct Tail {
    /// While it is held, no other file can get its inode.
    file: Handle,
    pub(super) trail: Trail,
    end: u64,
    /// As of the last measuring.
    pub(super) stamp: Stamp,
    failure: Option<io::Error>,
}

impl Tail {
    pub(super) fn new(file: Handle, trail: Trail) -> io::Result<Self> {
        let stamp = Stamp::of(&file.as_file().metadata()?);
        Ok(Self { file, trail, end: 0, stamp, failure: None })
    }

    pub(super) fn file(&self) -> &File {
        self.file.as_file()
    }

    pub(super) fn is(&self, file: &Handle) -> bool {
        self.file == *file
    }

    /// Whether it has no name any more.
    pub(super) fn is_deleted(&self) -> bool {
        #[cfg(unix)]
        return self.file().metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::nlink(&it) == 0);
        #[cfg(not(unix))]
        false
    }

    /// Whether it was made after `deleted` had gone, and so is no copy of that. Where the file system's times are too
    /// coarse to tell, only a longer file is taken for a copy.
    pub(super) fn was_begun_after(&self, deleted: &Self) -> bool {
        let (Ok(own), Ok(other)) = (self.file().metadata(), deleted.file().metadata()) else { return false };
        #[cfg(unix)]
        if let Some(made) =
            own.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
        {
            use std::os::unix::fs::MetadataExt;

            let gone = std::time::Duration::new(other.ctime().cast_unsigned(), other.ctime_nsec() as u32);
            if made != gone {
                return made > gone;
            }
        }
        own.len() <= other.len()
    }

    pub(super) fn mark(&self) -> Option<Mark> {
        self.trail.mark(self.stamp)
    }

    pub(super) fn has_unread(&self) -> bool {
        self.trail.offset < self.end
    }

    /// If what was read is no longer there, starts again at the beginning, and returns how far it had come.
    pub(super) fn rewind_if_truncated(&mut self) -> io::Result<Option<Mark>> {
        if self.next_bytes(0)?.is_some() {
            return Ok(None);
        }
        self.end = 0;
        Ok(std::mem::take(&mut self.trail).mark(self.stamp))
    }

    /// Sets the end after the last whole line. It also gives the error that ended the last stretch, if one did.
    pub(super) fn measure(&mut self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        self.skip_first_hole();
        self.stamp = Stamp::of(&self.file().metadata()?);
        self.end = self.end_of_last_line()?;
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Sets the end after the last byte that was measured, for a file that will get no more.
    pub(super) fn include_unended_line(&mut self) {
        self.end = self.stamp.length;
    }

    /// The next lines before the end. A truncation or an error gives none, and is found at the next look.
    pub(super) fn next_stretch(&mut self) -> Option<Vec<u8>> {
        let unread = self.has_unread().then(|| self.end - self.trail.offset)?;
        let mut most = STRETCH_BYTES;
        loop {
            let wanted = unread.min(most as u64);
            let mut bytes = self.next_bytes(wanted).map_err(|error| self.failure = Some(error)).ok()??;
            let is_all = bytes.len() as u64 == unread || bytes.len() > ENDLESS_LINE_BYTES;
            if let Some(end) = if is_all { Some(bytes.len()) } else { end_of_lines(&bytes) } {
                bytes.truncate(end);
                self.trail.note(&bytes);
                return Some(bytes);
            } else if (bytes.len() as u64) < wanted {
                return None;
            }
            most *= 2;
        }
    }

    /// A writer that keeps its place when the file is truncated leaves a hole as long as all that it ever wrote.
    #[cfg(target_os = "linux")]
    fn skip_first_hole(&mut self) {
        if self.trail.last_bytes.is_empty() {
            let data = nix::unistd::lseek(self.file(), 0, nix::unistd::Whence::SeekData);
            self.trail.offset = data.map_or(0, |offset| offset as u64);
        }
    }

    fn end_of_last_line(&self) -> io::Result<u64> {
        let (mut end, mut unended) = (self.stamp.length, 0);
        while end > self.trail.offset {
            let start = end.saturating_sub(BLOCK_BYTES).max(self.trail.offset);
            let block = self.bytes_at(start..end)?;
            if let Some(newline) = block.iter().rposition(|&byte| byte == b'\n') {
                return Ok(start + newline as u64 + 1);
            }
            unended += block.iter().filter(|&&byte| byte != 0).count();
            if unended > OVERLONG_BYTES {
                return Ok(self.stamp.length);
            }
            end = start;
        }
        Ok(self.trail.offset)
    }

    /// Up to `count` unread bytes, or `None` after a truncation. One read gets them with the bytes before them, so
    /// that no truncation can come between the check and the reading.
    fn next_bytes(&self, count: u64) -> io::Result<Option<Vec<u8>>> {
        let Trail { offset, last_bytes, .. } = &self.trail;
        let mut bytes = self.bytes_at(offset - last_bytes.len() as u64..offset + count)?;
        Ok(bytes.starts_with(last_bytes).then(|| bytes.split_off(last_bytes.len())))
    }

    fn bytes_at(&self, place: Range<u64>) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file(), vec![0; (place.end - place.start) as usize]);
        file.seek(SeekFrom::Start(place.start))?;
        let length = file.read(&mut bytes)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}
