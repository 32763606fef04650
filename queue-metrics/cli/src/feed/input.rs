//! Where a log comes from.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::settings::is_packed;

/// A file of this size takes long enough to be worth a progress bar.
const LONG_FILE_BYTES: u64 = 4 << 20;

pub(super) struct Input {
    /// For messages.
    pub(super) name: String,
    pub(super) bytes: Box<dyn Read + Send>,
}

impl Input {
    fn new(name: &str, bytes: impl Read + Send + 'static) -> Self {
        Self { name: name.to_owned(), bytes: Box::new(bytes) }
    }

    pub(super) fn demo() -> Self {
        Self::new("demo.jsonl", &include_bytes!("demo.jsonl")[..])
    }

    /// A long file shows on `progress`, if standard error is a terminal.
    pub(super) fn open(path: &Path, progress: Option<&ProgressBar>) -> anyhow::Result<Self> {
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
        let length = file.metadata()?.len();
        let Some(progress) = progress.filter(|_| length >= LONG_FILE_BYTES) else {
            return Ok(Self { name, bytes: unpacked(path, file) });
        };
        progress.reset();
        progress.set_length(length);
        progress.set_style(ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?);
        progress.set_draw_target(ProgressDrawTarget::stderr());
        Ok(Self { name, bytes: unpacked(path, progress.wrap_read(file)) })
    }
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn unpacked<'a>(path: &Path, bytes: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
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
