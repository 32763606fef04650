//! Follows a path, through all the files that it comes to stand for.

mod backlog;
mod siblings;
mod tail;
#[cfg(all(test, unix))]
mod tests;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::Handle;

use self::backlog::Backlog;
pub(super) use self::backlog::rotations_since;
use self::tail::Tail;
use super::bookmark::Bookmark;
use super::content::{Mark, Trail};
use super::entry::{Delivery, Entry, Outlet};

/// How long a rotated file stays open after its last line, for a writer that has not opened the new one yet.
const GRACE: Duration = Duration::from_secs(30);

const MAX_ROTATED_FILES: usize = 16;

/// A [`look`](Self::look) finds the lines that are there, and a [`read`](Self::read) hands on just those.
pub(super) struct Follower {
    path: PathBuf,
    /// The earlier files on the command line.
    named: Vec<PathBuf>,
    current: Option<Tail>,
    /// Oldest first.
    rotated: Vec<Rotated>,
    /// The place in all files but those that are open.
    pub(super) bookmark: Bookmark,
    /// The files that may come between the rotated ones and the current one, while that is new.
    backlog: Option<Backlog>,
    /// Whether a backlog is still to be made, or made again.
    needs_backlog: bool,
    /// Whether no process has read this feed before.
    is_first_start: bool,
    last_look: Instant,
    /// Whether the path has ever been opened, or found not to exist.
    knows_the_start: bool,
    /// Whether the last look met an error, which has had its warning.
    is_failing: bool,
    /// Whether lines may have been lost since the last reading.
    has_loss: bool,
    warnings: Vec<String>,
}

struct Rotated {
    tail: Tail,
    last_active: Instant,
    is_finished: bool,
}

impl Follower {
    /// Takes the first look.
    pub(super) fn new(path: &Path, named: Vec<PathBuf>, bookmark: Option<Bookmark>, now: Instant) -> Self {
        let mut follower = Self {
            path: path.to_owned(),
            named,
            current: None,
            rotated: Vec::new(),
            is_first_start: bookmark.is_none(),
            bookmark: bookmark.unwrap_or_default(),
            backlog: None,
            needs_backlog: true,
            last_look: now,
            knows_the_start: false,
            is_failing: false,
            has_loss: false,
            warnings: Vec::new(),
        };
        follower.look(now);
        follower
    }

    /// Whether there is a file that it has not yet been able to read, so that what that holds is not new.
    pub(super) fn has_missed_the_start(&self) -> bool {
        !self.knows_the_start || self.needs_backlog
    }

    pub(super) fn look(&mut self, now: Instant) {
        // Newer files are measured first. Then all that a writer left in an older one is read before its next line.
        let outcome = self.find_file(now).and(self.measure_current()).and(self.measure_rotated(now));
        if let Err(error) = &outcome
            && !self.is_failing
        {
            self.warn(&format!("{error}; it is tried again until it can be read"));
        }
        (self.is_failing, self.last_look) = (outcome.is_err(), now);
    }

    pub(super) fn read(&mut self, outlet: Outlet<'_>) {
        self.read_rotated(outlet);
        if let Some(backlog) = self.backlog.take() {
            self.read_backlog(backlog, outlet);
        }
        self.tell_of_trouble(outlet);
        if self.needs_backlog {
            return;
        }
        if let Some(current) = &self.current {
            self.bookmark.horizon = Some(current.stamp.modified);
        }
        while let Some(tail) = &mut self.current
            && let Some(lines) = next_lines(tail, self.path.display().to_string())
        {
            self.bookmark.make_newest(&mut tail.trail);
            outlet(Delivery::Placed(Some(lines), self.place()));
        }
    }

    fn read_rotated(&mut self, outlet: Outlet<'_>) {
        for index in 0..self.rotated.len() {
            while let Some(lines) =
                next_lines(&mut self.rotated[index].tail, format!("{} (rotated)", self.path.display()))
            {
                let trail = &mut self.rotated[index].tail.trail;
                if trail.rank == 0 && self.current.as_ref().and_then(Tail::mark).is_none() {
                    self.bookmark.make_newest(trail);
                }
                outlet(Delivery::Placed(Some(lines), self.place()));
            }
        }
        let finished = self.rotated.extract_if(.., |old| old.is_finished);
        self.bookmark.finished.extend(finished.filter_map(|old| old.tail.mark()));
    }

    fn tell_of_trouble(&mut self, outlet: Outlet<'_>) {
        self.warnings.drain(..).map(Delivery::Message).for_each(&mut *outlet);
        if std::mem::take(&mut self.has_loss) {
            outlet(Delivery::Placed(Some(Entry::Loss), self.place()));
        }
    }

    fn place(&self) -> Bookmark {
        self.bookmark.with(self.open_marks())
    }

    fn open_marks(&self) -> Vec<Mark> {
        self.rotated.iter().map(|old| &old.tail).chain(&self.current).filter_map(Tail::mark).collect()
    }

    /// Looks the whole path up again, since any link in it may have changed.
    fn find_file(&mut self, now: Instant) -> io::Result<()> {
        let opened = open(&self.path);
        let is_absent = opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        self.knows_the_start |= is_absent || opened.is_ok();
        let file = match opened {
            Ok(file) => file,
            Err(error) => {
                if self.needs_backlog && (is_absent || self.is_first_start) {
                    self.make_backlog(now);
                }
                // That is how it is between a rename and the making of the next file.
                return if is_absent && self.current.is_some() { Ok(()) } else { Err(error) };
            }
        };
        if !self.current.as_ref().is_some_and(|tail| tail.is(&file)) {
            let next = match self.rotated.iter().position(|old| old.tail.is(&file)) {
                Some(returned) => self.rotated.remove(returned).tail,
                None => Tail::new(file, Trail::default())?,
            };
            if let Some(tail) = self.current.replace(next) {
                self.rotated.push(Rotated { tail, last_active: now, is_finished: false });
            }
            self.needs_backlog = true;
        }
        if self.needs_backlog {
            self.make_backlog(now);
        }
        Ok(())
    }

    fn measure_current(&mut self) -> io::Result<()> {
        let Some(tail) = &mut self.current else { return Ok(()) };
        let (truncated, measured) = (tail.rewind_if_truncated()?, tail.measure());
        if let Some(mark) = truncated {
            // Its rest may be in a copy.
            self.bookmark.unfinished.push(mark);
            self.make_backlog(self.last_look);
            self.lose(
                "the file was truncated, and is read again from its start; \
                 lines written just before that may be lost, which rotation by renaming avoids",
            );
        }
        measured
    }

    fn measure_rotated(&mut self, now: Instant) -> io::Result<()> {
        let writer_has_moved =
            self.current.as_ref().is_some_and(|tail| tail.has_unread() || tail.trail.lines > 0);
        let mut outcome = Ok(());
        for (newer_files, old) in self.rotated.iter_mut().rev().enumerate() {
            outcome = outcome.and(old.tail.measure());
            if old.tail.has_unread() || !writer_has_moved {
                old.last_active = now;
            }
            if now - old.last_active >= GRACE || newer_files >= MAX_ROTATED_FILES {
                old.finish();
            }
        }
        outcome
    }

    fn warn(&mut self, text: &str) {
        self.warnings.push(format!("{}: warning: {text}", self.path.display()));
    }

    /// One loss has one warning, in however many ways it shows.
    fn lose(&mut self, text: &str) {
        if !std::mem::replace(&mut self.has_loss, true) {
            self.warn(text);
        }
    }
}

impl Rotated {
    fn finish(&mut self) {
        self.is_finished = true;
        self.tail.include_unended_line();
    }
}

fn next_lines(tail: &mut Tail, file: String) -> Option<Entry> {
    let lines_before = tail.trail.lines;
    tail.next_stretch().map(|bytes| Entry::Lines { file, lines_before, bytes })
}

fn open(path: &Path) -> io::Result<Handle> {
    // To open a FIFO would be to wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Handle::from_path(path)
}
