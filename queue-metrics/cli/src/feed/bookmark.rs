//! The place in a feed: which files have been read, and how far.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::content::{Content, Mark, Rank, Rest, Stamp, Trail};
use super::entry::{Delivery, Entry, Outlet, Stretches};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// That of the newest file that has been read. If that file is found again, nothing after it can be missing.
    pub(super) newest: Rank,
    /// The files that may have more.
    pub(super) unfinished: Vec<Mark>,
    pub(super) finished: Vec<Mark>,
    /// Files that are not to be read: copies, and those from before the first start.
    pub(super) passed_over: Vec<Stamp>,
    /// When the followed file was last seen to change. A file that is older and unknown does not come after it.
    pub(super) horizon: Option<Duration>,
    /// The bytes taken from pipes that are named before the last file. Those cannot be known by their content.
    pub(super) piped_past: u64,
    pub(super) has_read_piped_past: bool,
    /// In place of all that, for a live Slurm.
    #[serde(default)]
    pub(super) slurm: Option<crate::slurm::Memory>,
}

impl Bookmark {
    /// Whether this very file has been dealt with, and has not changed since.
    pub(super) fn knows(&self, stamp: &Stamp) -> bool {
        self.passed_over.contains(stamp) || self.finished.iter().any(|mark| mark.stamp == *stamp)
    }

    pub(super) fn make_newest(&mut self, trail: &mut Trail) {
        if trail.rank == 0 || trail.rank != self.newest {
            self.newest += 1;
            trail.rank = self.newest;
        }
    }

    /// How far the file that was read last has been read.
    pub(super) fn newest_mark(&self) -> Option<Mark> {
        self.marks().copied().filter(|mark| mark.has_rank(self.newest)).max_by_key(Mark::offset)
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.unfinished.iter().chain(&self.finished)
    }

    /// For a mark whose file is open again.
    pub(super) fn give_up(&mut self, mark: &Mark) {
        self.unfinished.retain(|other| other != mark);
        self.finished.retain(|other| other != mark);
    }

    /// What is left of a file, if it is a known one or a copy of one. The caller now keeps its mark.
    ///
    /// `present` are the files that exist. A second file with the same undated lines as one of them is no copy.
    pub(super) fn claim<'a>(&mut self, content: &Content<'a>, present: &HashSet<Stamp>) -> Option<Rest<'a>> {
        let finished = self.finished.iter().filter(|mark| mark.is_dated || !present.contains(&mark.stamp));
        let mut marks: Vec<Mark> = self.unfinished.iter().chain(finished).copied().collect();
        marks.sort_by_key(|mark| std::cmp::Reverse(mark.offset()));
        let (mark, rest) = marks.iter().find_map(|mark| Some((mark, content.after(mark)?)))?;
        self.unfinished.retain(|other| other != mark);
        self.finished.retain(|other| other != mark || present.contains(&mark.stamp));
        Some(rest)
    }

    /// Reads what is new in a file that is named. `named` has the stamps of all that are.
    pub(super) fn read_file(
        &mut self,
        path: &Path,
        named: &HashSet<Stamp>,
        outlet: Outlet<'_>,
    ) -> io::Result<()> {
        let file = File::open(path)?;
        let stamp = Stamp::of(&file.metadata()?);
        if !self.knows(&stamp) {
            let content = Content::new(path, &file)?;
            let rest = self.claim(&content, named).map_or_else(|| content.whole(), Ok)?;
            self.read_to_end(path, stamp, rest, &[], outlet);
        }
        Ok(())
    }

    /// Hands on the rest of a file that will get no more. `open` are the marks of older files that are still read.
    pub(super) fn read_to_end(
        &mut self,
        path: &Path,
        stamp: Stamp,
        Rest { mut trail, text }: Rest<'_>,
        open: &[Mark],
        outlet: Outlet<'_>,
    ) {
        let mut failure = None;
        for stretch in Stretches::new(text) {
            let (file, lines_before) = (path.display().to_string(), trail.lines);
            match stretch {
                Ok(bytes) => {
                    if trail.rank == 0 {
                        self.make_newest(&mut trail);
                    }
                    trail.note(&bytes);
                    let place = self.with(open.iter().copied().chain(trail.mark(stamp)));
                    outlet(Delivery::Placed(Some(Entry::Lines { file, lines_before, bytes }), place));
                }
                Err(error) => {
                    failure = Some(Entry::Unreadable { file, lines_before, cause: error.to_string() })
                }
            }
        }
        match trail.mark(stamp) {
            Some(mark) => self.finished.push(mark),
            None => self.passed_over.push(stamp),
        }
        outlet(Delivery::Placed(failure, self.with(open.iter().copied())));
    }

    /// With the marks of the files that are open.
    pub(super) fn with(&self, open: impl IntoIterator<Item = Mark>) -> Self {
        let mut whole = self.clone();
        whole.unfinished.extend(open);
        whole
    }

    /// Forgets the files that are gone, and so old that they would not be read if they came back.
    pub(super) fn forget_all_but(&mut self, present: &HashSet<Stamp>) {
        let is_kept = |stamp: &Stamp| present.contains(stamp) || Some(stamp.modified) >= self.horizon;
        self.finished.retain(|mark| is_kept(&mark.stamp) || mark.has_rank(self.newest));
        self.passed_over.retain(is_kept);
    }
}
