//! The files that `serve` reads, and for how long it reads each.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::bookmark::Bookmark;
use super::content::{Stamp, as_utf8};
use super::entry::{Delivery, Entry, Outlet, Stretches, count_lines};
#[cfg(unix)]
use super::fifo::{Fifo, is_fifo};
use super::follow::{Follower, rotations_since};
use super::input::{Input, is_stdin};
use crate::settings::{Log, is_packed};

/// The pause between two looks at a file, or at a FIFO that has no writer.
const POLL_PERIOD: Duration = Duration::from_millis(25);

/// If reading what there was took longer, the figures are not current before what came meanwhile has been read.
const CURRENT_ENOUGH: Duration = Duration::from_secs(1);

pub(crate) struct Sources {
    earlier: Vec<Source>,
    last: Last,
    /// Of the plain files among them, as they were at the start.
    stamps: HashSet<Stamp>,
    /// A follower has its own.
    bookmark: Bookmark,
    is_resumed: bool,
}

enum Last {
    Followed(Box<Follower>),
    Other(Source),
}

enum Source {
    /// It is opened when its turn comes.
    File(PathBuf),
    Demo,
    Stream(Stream),
}

/// Its lines come as they are written.
enum Stream {
    Once(Input),
    #[cfg(unix)]
    Fifo {
        name: String,
        fifo: Fifo,
    },
}

/// The path of a feed that outlasts the command, and so has a state of its own.
pub(crate) fn lasting_feed(log: &Log) -> Option<&Path> {
    let Log::Files { paths, follows } = log else { return None };
    let last = paths.last()?;
    #[cfg(unix)]
    if !is_stdin(last) && is_fifo(last) {
        return Some(last);
    }
    (*follows && can_follow(last)).then_some(last)
}

impl Sources {
    /// Goes on from `bookmark`, if an earlier process has left one. It waits for nothing.
    pub(crate) fn open(log: &Log, bookmark: Option<Bookmark>) -> Result<Self> {
        let is_resumed = bookmark.is_some();
        let Log::Files { paths, follows } = log else {
            let (earlier, stamps, bookmark) = Default::default();
            return Ok(Self { earlier, last: Last::Other(Source::Demo), stamps, bookmark, is_resumed });
        };
        let (last, earlier) = paths.split_last().context("no file to read")?;
        // The same command line must still work when rotation has taken a file away.
        let earlier = earlier.iter().filter(|path| !is_resumed || is_stdin(path) || path.exists());
        let mut earlier: Vec<Source> = earlier.map(|path| Source::open(path)).collect::<Result<_>>()?;
        let stamps = paths.iter().filter_map(|path| Some(Stamp::of(&path.metadata().ok()?))).collect();
        let last = if *follows && can_follow(last) {
            let named = earlier.iter().filter_map(Source::path).map(Path::to_owned).collect();
            // The follower reads the files after the last stream, since it can keep up with their rotation.
            earlier.truncate(earlier.iter().rposition(|it| it.path().is_none()).map_or(0, |index| index + 1));
            Last::Followed(Box::new(Follower::new(last, named, bookmark.clone(), Instant::now())))
        } else {
            if let Some(bookmark) = bookmark.as_ref().filter(|_| can_follow(last)) {
                earlier.splice(..0, rotations_since(last, bookmark).into_iter().map(Source::File));
            }
            Last::Other(Source::open(last)?)
        };
        Ok(Self { earlier, last, stamps, bookmark: bookmark.unwrap_or_default(), is_resumed })
    }

    /// Whether there is something to read before the figures are current.
    pub(crate) fn has_past(&self) -> bool {
        !self.earlier.is_empty() || !matches!(self.last, Last::Other(Source::Stream(_)))
    }

    /// Reads for as long as there can be more.
    pub(crate) fn read(mut self, outlet: Outlet<'_>) {
        let is_live = matches!(self.last, Last::Followed(_) | Last::Other(Source::Stream(_)));
        outlet(Delivery::Entry(if is_live { Entry::CatchingUp } else { Entry::Recorded }));
        let bookmark = match &mut self.last {
            Last::Followed(follower) => &mut follower.bookmark,
            Last::Other(_) => &mut self.bookmark,
        };
        read_past(self.earlier, bookmark, &self.stamps, outlet);
        match self.last {
            Last::Followed(follower) => follow(*follower, outlet),
            Last::Other(Source::Stream(stream)) => {
                outlet(Delivery::Placed(self.is_resumed.then_some(Entry::Break), self.bookmark));
                outlet(Delivery::Entry(Entry::Live));
                outlet(Delivery::CaughtUp);
                stream.read_all(outlet);
            }
            Last::Other(recording) => {
                let name = recording.path().map_or(Input::demo().name, |path| path.display().to_string());
                let could_follow = recording.path().is_some_and(can_follow);
                read_past(vec![recording], &mut self.bookmark, &self.stamps, outlet);
                end(&name, could_follow, outlet);
                outlet(Delivery::Paused);
                return outlet(Delivery::CaughtUp);
            }
        }
        outlet(Delivery::Paused);
    }
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        #[cfg(unix)]
        if !is_stdin(path) && is_fifo(path) {
            let name = path.display().to_string();
            return Ok(Self::Stream(Stream::Fifo {
                fifo: Fifo::open(path).with_context(|| name.clone())?,
                name,
            }));
        }
        let input = Input::open(path, None)?;
        let is_file = !is_stdin(path) && path.is_file();
        Ok(if is_file { Self::File(path.to_owned()) } else { Self::Stream(Stream::Once(input)) })
    }

    fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

impl Stream {
    fn read_all(mut self, outlet: Outlet<'_>) {
        while self.read_writer(&mut |entry| outlet(Delivery::Entry(entry))) {
            outlet(Delivery::Paused);
        }
        if let Self::Once(input) = self {
            end(&input.name, false, outlet);
        }
    }

    /// Waits for a writer, and reads until it leaves. False if no other can come.
    fn read_writer(&mut self, take: &mut dyn FnMut(Entry)) -> bool {
        match self {
            Self::Once(Input { name, bytes }) => cut(name, bytes, take),
            #[cfg(unix)]
            Self::Fifo { name, fifo } => loop {
                match fifo.next_writer() {
                    Ok(None) => sleep(POLL_PERIOD),
                    Ok(Some(bytes)) => {
                        cut(name, super::input::unpacked(Path::new(name), bytes), take);
                        return true;
                    }
                    Err(error) => break take(unreadable(name, 0, &error)),
                }
            },
        }
        false
    }
}

/// Reads each to its end, but for what an earlier process has read of it.
fn read_past(sources: Vec<Source>, bookmark: &mut Bookmark, stamps: &HashSet<Stamp>, outlet: Outlet<'_>) {
    let mut read_before = bookmark.piped_past;
    for source in sources {
        match source {
            Source::File(path) => {
                if let Err(error) = bookmark.read_file(&path, stamps, outlet) {
                    outlet(Delivery::Entry(unreadable(&path.display().to_string(), 0, &error)));
                }
            }
            Source::Demo => {
                let Input { name, bytes } = Input::demo();
                cut(&name, bytes, &mut |entry| outlet(Delivery::Entry(entry)));
            }
            Source::Stream(_) if bookmark.has_read_piped_past => outlet(Delivery::Message(
                "warning: a pipe that is named before the last file is read only at the first start"
                    .to_owned(),
            )),
            Source::Stream(mut stream) => {
                stream.read_writer(&mut |mut entry| {
                    if let Entry::Lines { bytes, lines_before, .. } = &mut entry {
                        let old = read_before.min(bytes.len() as u64);
                        *lines_before += count_lines(bytes.drain(..old as usize).as_slice());
                        read_before -= old;
                        bookmark.piped_past += bytes.len() as u64;
                    }
                    outlet(Delivery::Placed(Some(entry), bookmark.clone()));
                });
            }
        }
    }
    bookmark.has_read_piped_past = true;
}

fn cut(name: &str, bytes: impl Read, take: &mut dyn FnMut(Entry)) {
    let mut lines_before = 0;
    for stretch in Stretches::new(as_utf8(bytes)) {
        match stretch {
            Ok(bytes) => {
                let lines = count_lines(&bytes);
                take(Entry::Lines { file: name.to_owned(), lines_before, bytes });
                lines_before += lines;
            }
            Err(error) => take(unreadable(name, lines_before, &error)),
        }
    }
}

fn unreadable(name: &str, lines_before: u64, error: &io::Error) -> Entry {
    Entry::Unreadable { file: name.to_owned(), lines_before, cause: error.to_string() }
}

fn end(name: &str, could_follow: bool, outlet: Outlet<'_>) {
    outlet(Delivery::Entry(Entry::End));
    let remedy = if could_follow { "; to read lines that are added later, use --follow" } else { "" };
    outlet(Delivery::Message(format!(
        "{name}: the input has ended, and its figures are still served{remedy}"
    )));
}

/// Whether it is a plain file, or may become one.
fn can_follow(path: &Path) -> bool {
    !is_stdin(path) && !is_packed(path) && (path.is_file() || !path.exists())
}

fn follow(mut follower: Follower, outlet: Outlet<'_>) -> ! {
    follower.read(outlet);
    while follower.has_missed_the_start() {
        sleep(POLL_PERIOD);
        follower.look(Instant::now());
        follower.read(outlet);
    }
    outlet(Delivery::PastRead);
    let mut last_round = Duration::MAX;
    loop {
        let started = Instant::now();
        follower.look(started);
        follower.read(outlet);
        let round = started.elapsed();
        // If the rounds get no shorter, the writer is as fast as the reading, and waiting cannot help.
        if follower.has_missed_the_start() {
            sleep(POLL_PERIOD);
        } else if round < CURRENT_ENOUGH || round >= std::mem::replace(&mut last_round, round) {
            break;
        }
    }
    outlet(Delivery::Entry(Entry::Live));
    outlet(Delivery::CaughtUp);
    loop {
        sleep(POLL_PERIOD);
        follower.look(Instant::now());
        follower.read(outlet);
    }
}
