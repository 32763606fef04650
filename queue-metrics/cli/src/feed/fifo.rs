//! A named pipe, read from one writer after another.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::entry::STRETCH_BYTES;

/// It stays open between writers, since one that came while it was closed would get SIGPIPE or lose what it wrote.
pub(super) struct Fifo {
    path: PathBuf,
    pipe: BufReader<File>,
}

/// A shell's `<(command)` is a pipe too, but has no name in any folder, and so gets no second writer.
pub(super) fn is_fifo(path: &Path) -> bool {
    fs::canonicalize(path).and_then(fs::metadata).is_ok_and(|found| found.file_type().is_fifo())
}

impl Fifo {
    /// Does not wait for a writer.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let pipe = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
        // Taking all that the pipe holds cuts no line that was written at once.
        Ok(Self { path: path.to_owned(), pipe: BufReader::with_capacity(STRETCH_BYTES, pipe) })
    }

    /// What the next writer writes, up to its leaving. `None` while there is no writer.
    pub(super) fn next_writer(&mut self) -> io::Result<Option<impl BufRead>> {
        let is_replaced = self.is_replaced()?;
        if !self.pipe.fill_buf()?.is_empty() {
            return Ok(Some(&mut self.pipe));
        }
        // If the new one cannot be opened yet, the next call tries again.
        if is_replaced && let Ok(new) = Self::open(&self.path) {
            *self = new;
        }
        Ok(None)
    }

    fn is_replaced(&self) -> io::Result<bool> {
        let own = self.pipe.get_ref().metadata()?;
        let is_other = |named: fs::Metadata| {
            named.file_type().is_fifo() && (named.dev(), named.ino()) != (own.dev(), own.ino())
        };
        Ok(fs::metadata(&self.path).is_ok_and(is_other))
    }
}
