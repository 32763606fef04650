//! Follows a path, through all the files that it comes to stand for.

mod tail;
#[cfg(all(test, unix))]
mod tests;

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::Handle;

use self::tail::Tail;

/// How long a rotated file stays open after its last line, for a writer that has not opened the new one yet.
const GRACE: Duration = Duration::from_secs(30);

const MAX_ROTATED_FILES: usize = 16;

/// A [`look`](Self::look) finds the lines that are there, and a [`read`](Self::read) hands on just those.
pub(super) struct Follower {
    path: PathBuf,
    current: Option<Tail>,
    /// Oldest first.
    rotated: Vec<Rotated>,
    /// Whether the path has ever been opened, or found not to exist.
    knows_the_start: bool,
    /// Whether the last look met an error, which has had its warning.
    is_failing: bool,
    /// Whether lines may have been lost since this was last asked.
    has_gap: bool,
    warnings: Vec<String>,
}

struct Rotated {
    tail: Tail,
    last_active: Instant,
    is_finished: bool,
}

impl Follower {
    /// Takes the first look.
    pub(super) fn new(path: &Path, now: Instant) -> Self {
        let mut follower = Self {
            path: path.to_owned(),
            current: None,
            rotated: Vec::new(),
            knows_the_start: false,
            is_failing: false,
            has_gap: false,
            warnings: Vec::new(),
        };
        follower.look(now);
        follower
    }

    /// Whether there is a file that it has not yet been able to open, so that what that holds is not new.
    pub(super) fn has_missed_the_start(&self) -> bool {
        !self.knows_the_start
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    pub(super) fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_gap)
    }

    pub(super) fn look(&mut self, now: Instant) {
        // Newer files are measured first. Then all that a writer left in an older one is read before its next line.
        let outcome = self.find_file(now).and(self.measure_current()).and(self.measure_rotated(now));
        if let Err(error) = &outcome
            && !self.is_failing
        {
            self.warn(&format!("{error}; it is tried again until it can be read"));
        }
        self.is_failing = outcome.is_err();
    }

    /// Calls `apply` for each file with new lines: with its name, the number of lines before these, and their bytes.
    pub(super) fn read(&mut self, mut apply: impl FnMut(&str, u64, &mut dyn Read)) {
        let rotated = self.rotated.iter_mut().map(|old| (&mut old.tail, " (rotated)"));
        for (tail, remark) in rotated.chain(self.current.iter_mut().map(|tail| (tail, ""))) {
            if tail.has_unread() {
                apply(&format!("{}{remark}", self.path.display()), tail.lines_read(), tail);
            }
        }
        self.rotated.retain(|old| !old.is_finished);
    }

    /// Looks the whole path up again, since any link in it may have changed.
    fn find_file(&mut self, now: Instant) -> io::Result<()> {
        let opened = open(&self.path);
        let is_absent = opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        self.knows_the_start |= is_absent || opened.is_ok();
        // That is how it is between a rename and the making of the next file.
        if is_absent && self.current.is_some() {
            return Ok(());
        }
        let file = opened?;
        if self.current.as_ref().is_some_and(|tail| tail.is(&file)) {
            return Ok(());
        }
        let next = match self.rotated.iter().position(|old| old.tail.is(&file)) {
            Some(returned) => self.rotated.remove(returned).tail,
            None => Tail::new(file),
        };
        if let Some(tail) = self.current.replace(next) {
            self.rotated.push(Rotated { tail, last_active: now, is_finished: false });
        }
        Ok(())
    }

    fn measure_current(&mut self) -> io::Result<()> {
        let Some(tail) = &mut self.current else { return Ok(()) };
        let (was_truncated, measured) = (tail.rewind_if_truncated()?, tail.measure());
        if was_truncated {
            self.has_gap = true;
            self.warn(
                "the file was truncated, and is read again from its start; \
                 lines written just before that may be lost, which rotation by renaming avoids",
            );
        }
        measured
    }

    fn measure_rotated(&mut self, now: Instant) -> io::Result<()> {
        let writer_has_moved =
            self.current.as_ref().is_some_and(|tail| tail.has_unread() || tail.lines_read() > 0);
        let mut outcome = Ok(());
        for (newer_files, old) in self.rotated.iter_mut().rev().enumerate() {
            outcome = outcome.and(old.tail.measure());
            if old.tail.has_unread() || !writer_has_moved {
                old.last_active = now;
            }
            if now - old.last_active >= GRACE || newer_files >= MAX_ROTATED_FILES {
                old.is_finished = true;
                outcome = outcome.and(old.tail.measure_all());
            }
        }
        outcome
    }

    fn warn(&mut self, text: &str) {
        self.warnings.push(format!("{}: warning: {text}", self.path.display()));
    }
}

fn open(path: &Path) -> io::Result<Handle> {
    // To open a FIFO would be to wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    Handle::from_path(path)
}
