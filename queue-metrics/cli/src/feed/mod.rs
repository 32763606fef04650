//! Where a log comes in: files, standard input, a named pipe or a followed file. Each yields steps with their place.

#[cfg(unix)]
mod fifo;
mod follow;
mod input;
mod sources;

use std::io::Read;

use anyhow::Result;
use indicatif::ProgressBar;
use queue_metrics::events::{LogError, Position, Replay, Step};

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
    /// The name of each file so far. A line can be applied after its file has ended.
    files: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(replay: &'a mut Replay, listener: &'a mut dyn Listener) -> Self {
        Self { replay, listener, files: Vec::new() }
    }

    /// Reads `bytes` to their end. They come after `lines_before` lines of the file `name`.
    fn read(&mut self, name: &str, lines_before: u64, bytes: impl Read) -> Result<()> {
        let file = self.files.iter().rposition(|known| known == name).unwrap_or_else(|| {
            self.files.push(name.to_owned());
            self.files.len() - 1
        });
        let start = Position { file, line: lines_before, offset: 0 };
        tell(self.replay.read_part(bytes, start), &self.files, self.listener)
    }

    /// The whole log has ended.
    fn finish(&mut self) -> Result<()> {
        tell(self.replay.read(std::io::empty()), &self.files, self.listener)
    }
}

fn tell(
    mut steps: impl Iterator<Item = Result<Step, LogError>>,
    files: &[String],
    listener: &mut dyn Listener,
) -> Result<()> {
    steps.try_for_each(|outcome| {
        let Position { file, line, .. } = outcome.as_ref().map_or_else(LogError::position, Step::position);
        listener.line(Place { file: &files[file], line }, outcome)
    })
}

/// Reads each file to its end, opening one at a time. A long one shows on `progress`.
pub(crate) fn read_once(
    log: &Log,
    progress: &ProgressBar,
    replay: &mut Replay,
    listener: &mut dyn Listener,
) -> Result<()> {
    let mut reader = Reader::new(replay, listener);
    let mut read = |input: Input| reader.read(&input.name, 0, input.bytes);
    match log {
        Log::Demo => read(Input::demo())?,
        Log::Files { paths, .. } => {
            paths.iter().try_for_each(|path| read(Input::open(path, Some(progress))?))?;
        }
    }
    reader.finish()
}
