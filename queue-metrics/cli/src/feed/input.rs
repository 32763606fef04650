//! Where a log comes from.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A file of this size takes long enough to be worth a progress bar.
const LONG_FILE_BYTES: u64 = 4 << 20;

pub(crate) struct Input {
    /// For messages.
    pub(crate) name: String,
    pub(crate) bytes: Box<dyn Read + Send>,
    /// Hidden until [`show_progress`](Self::show_progress).
    pub(crate) progress: ProgressBar,
}

impl Input {
    pub(crate) fn new(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.to_owned(), bytes: Box::new(bytes), progress: ProgressBar::hidden() }
    }

    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        if is_stdin(path) {
            return Ok(Self::new("<stdin>", io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| name.clone())?;
        ensure!(!file.metadata()?.is_dir(), "{name} is a folder; name the log's files in it");
        #[cfg(unix)]
        if std::os::unix::fs::FileTypeExt::is_char_device(&file.metadata()?.file_type()) {
            return Ok(Self::new(&name, Device(file)));
        }
        let progress = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
        progress.set_length(file.metadata()?.len());
        Ok(Self { name, bytes: unpacked(path, progress.wrap_read(file)), progress })
    }

    /// Shows a bar, if this is a long file and standard error is a terminal.
    pub(crate) fn show_progress(&self) -> anyhow::Result<()> {
        if self.progress.length().is_some_and(|bytes| bytes >= LONG_FILE_BYTES) {
            self.progress
                .set_style(ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?);
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
        }
        Ok(())
    }
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
}

pub(crate) fn unpacked<'a>(path: &Path, bytes: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
    if is_packed(path) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) }
}

/// A device has no holes. Its NUL bytes become spaces, so that the limit on a line's length holds for them.
#[cfg(unix)]
struct Device(File);

#[cfg(unix)]
impl Read for Device {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        for byte in buffer[..length].iter_mut().filter(|byte| **byte == 0) {
            *byte = b' ';
        }
        Ok(length)
    }
}
