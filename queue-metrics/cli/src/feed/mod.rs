//! Where a log comes in: files, standard input, a named pipe or a followed file. Each yields steps with their place.

#[cfg(unix)]
mod fifo;
mod follow;
mod input;
mod sources;

use std::io::Read;

use anyhow::Result;
use indicatif::ProgressBar;
use queue_metrics::events::{LogError, Replay, Step};

use self::input::Input;
pub(crate) use self::sources::Sources;
use crate::settings::Log;

/// Hears what becomes of a log. An error ends the reading.
pub(crate) trait Listener {
    /// `place` is the file's name and the line's number.
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> Result<()>;

    /// The past has been read, and what follows is new.
    fn caught_up(&mut self) {}

    /// The input has ended, or a named pipe is between two writers.
    fn paused(&mut self) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    file: &'a str,
    line: u64,
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// Hands bytes to a replay, and its steps to a listener.
struct Reader<'a> {
    replay: &'a mut Replay,
    listener: &'a mut dyn Listener,
}

impl Reader<'_> {
    /// Reads `bytes` to their end. They come after `lines_before` lines of `file`.
    fn read(&mut self, file: &str, lines_before: u64, bytes: impl Read) -> Result<()> {
        self.replay.read(bytes).try_for_each(|outcome| {
            let line = lines_before + outcome.as_ref().map_or_else(LogError::line, Step::line);
            self.listener.line(Place { file, line }, outcome)
        })
    }
}

/// Reads each file to its end, opening one at a time. A long one shows on `progress`.
pub(crate) fn read_once(
    log: &Log,
    progress: &ProgressBar,
    replay: &mut Replay,
    listener: &mut dyn Listener,
) -> Result<()> {
    let mut reader = Reader { replay, listener };
    let mut read = |input: Input| reader.read(&input.name, 0, input.bytes);
    match log {
        Log::Demo => read(Input::demo()),
        Log::Files { paths, .. } => {
            paths.iter().try_for_each(|path| read(Input::open(path, Some(progress))?))
        }
    }
}
