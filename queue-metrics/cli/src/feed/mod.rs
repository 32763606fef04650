//! Where a log comes in: files, standard input, a named pipe, a followed file or Slurm. Each yields steps with their place.

mod bookmark;
mod content;
mod entry;
#[cfg(unix)]
mod fifo;
mod follow;
mod input;
mod slurm;
mod sources;
mod tally;

use std::io::{self, Read};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use indicatif::ProgressBar;
use metrics2::Clock;
use queue_metrics::events::{Feed, LogError, Position, Replay, Step};

pub(crate) use self::bookmark::Bookmark;
pub(crate) use self::entry::{Delivery, Entry};
use self::input::Input;
pub(crate) use self::slurm::SlurmFeed;
pub(crate) use self::sources::{Sources, lasting_feed};
pub(crate) use self::tally::Tally;
use crate::messages::{MAX_SHOWN_REFUSALS, report};
use crate::settings::Log;

/// Hears what becomes of a log.
pub(crate) trait Listener {
    /// `place` is the file's name and the line's number. An error ends the reading.
    fn line(&mut self, place: Place<'_>, outcome: Result<Step, LogError>) -> Result<()>;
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
pub(crate) struct Reader {
    pub(crate) replay: Replay,
    /// The name of each file so far. A line can be applied after its file has ended.
    pub(crate) files: Vec<String>,
    pub(crate) tally: Tally,
    clock: Arc<dyn Clock>,
}

impl Reader {
    pub(crate) fn new(replay: Replay, clock: Arc<dyn Clock>) -> Self {
        Self { replay, files: Vec::new(), tally: Tally::default(), clock }
    }

    pub(crate) fn apply(&mut self, entry: &Entry, listener: &mut dyn Listener) -> Result<()> {
        match entry {
            Entry::Lines { file, lines_before, bytes } => {
                self.read(file, *lines_before, &bytes[..], listener)?;
            }
            Entry::Unreadable { file, lines_before, cause } => {
                self.read(file, *lines_before, Failure(cause), listener)?;
            }
            Entry::Recorded => self.replay.set_feed(Feed::Recorded),
            Entry::CatchingUp => self.replay.set_feed(Feed::CatchingUp),
            Entry::Live => {
                // No line may go on waiting for one that confirms its time.
                self.apply(&Entry::End, listener)?;
                self.replay.set_feed(Feed::Live);
            }
            Entry::Refused(rows) => self.tally.note_refused(rows),
            Entry::Break => self.replay.note_gap(),
            Entry::Loss => {
                self.replay.note_gap();
                self.tally.gaps += 1;
            }
            Entry::End => tell(
                self.replay.read(io::empty()),
                &self.files,
                (&mut self.tally, self.clock.now()),
                listener,
            )?,
        }
        Ok(())
    }

    /// Reads each file to its end, opening one at a time. A long one shows on `progress`.
    pub(crate) fn read_once(
        &mut self,
        log: &Log,
        progress: &ProgressBar,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let mut read = |input: Input| self.read(&input.name, 0, input.bytes, listener);
        match log {
            Log::Demo => read(Input::demo())?,
            Log::Slurm(slurm) => self.read_slurm(SlurmFeed::open(slurm, progress)?, progress, listener)?,
            Log::Files { paths, .. } => {
                paths.iter().try_for_each(|path| read(Input::open(path, Some(progress))?))?;
            }
        }
        self.apply(&Entry::End, listener)
    }

    /// Its events need not be stored, and so are never made lines. A row that was refused counts as a bad line.
    fn read_slurm(
        &mut self,
        feed: SlurmFeed,
        progress: &ProgressBar,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let SlurmFeed::Past(history) = feed else { anyhow::bail!("a live cluster has no end") };
        self.tally.note_refused(&history.refused);
        let mut line = 0;
        history.tell(progress, &mut |event| {
            line += 1;
            match self.replay.apply(event) {
                Ok(step) => return listener.line(Place { file: slurm::NAME, line }, Ok(step)),
                Err(error) if self.tally.bad_lines < MAX_SHOWN_REFUSALS => {
                    progress.suspend(|| {
                        report(format_args!(
                            "{}: {error}, in {event:.300}",
                            slurm::NAME,
                            event = event.to_string()
                        ))
                    });
                }
                Err(_) => {}
            }
            self.tally.bad_lines += 1;
            Ok(())
        })
    }

    /// Reads `bytes` to their end. They come after `lines_before` lines of the file `name`.
    fn read(
        &mut self,
        name: &str,
        lines_before: u64,
        bytes: impl Read,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let file = self.files.iter().rposition(|known| known == name).unwrap_or_else(|| {
            self.files.push(name.to_owned());
            self.files.len() - 1
        });
        let start = Position { file, line: lines_before, offset: 0 };
        tell(self.replay.read_part(bytes, start), &self.files, (&mut self.tally, self.clock.now()), listener)
    }
}

fn tell(
    mut steps: impl Iterator<Item = Result<Step, LogError>>,
    files: &[String],
    (tally, now): (&mut Tally, SystemTime),
    listener: &mut dyn Listener,
) -> Result<()> {
    steps.try_for_each(|outcome| {
        let Position { file, line, .. } = outcome.as_ref().map_or_else(LogError::position, Step::position);
        let place = Place { file: &files[file], line };
        tally.note(place, &outcome, now);
        listener.line(place, outcome)
    })
}

/// Fails as an input once did.
struct Failure<'a>(&'a str);

impl Read for Failure<'_> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(self.0))
    }
}
