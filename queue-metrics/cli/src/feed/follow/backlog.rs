//! Finds what was written between the last line that was read and the start of a new file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use same_file::Handle;

use super::siblings::{self, Sibling};
use super::tail::Tail;
use super::{Follower, MAX_ROTATED_FILES, Rotated, open};
use crate::feed::bookmark::Bookmark;
use crate::feed::content::{Content, Mark, Stamp, Trail};
use crate::feed::entry::{Delivery, Outlet};

/// In so long a time without a look, whole files may have come and gone.
const LONG_ABSENCE: Duration = Duration::from_secs(60);

pub(super) struct Backlog {
    /// Those that are neither open nor known, oldest first.
    files: Vec<Sibling>,
    /// Those that have been dealt with.
    known: Vec<Sibling>,
    present: HashSet<Stamp>,
    follows_long_absence: bool,
}

impl Backlog {
    /// Whether the file of `mark` begins with all of `content`. `None` if that file is not at hand.
    fn has_text_of(&self, content: &Content<'_>, mark: &Mark) -> Option<bool> {
        let sibling =
            self.files.iter().chain(&self.known).find(|it| it.stamp.is_of_same_file(&mark.stamp))?;
        let file = sibling.open().ok()??;
        Content::new(&sibling.path, &file).ok()?.starts_with(content).ok()
    }
}

impl Follower {
    /// Lists the files beside the current one. If they are being rotated just now, that is left for the next look.
    pub(super) fn make_backlog(&mut self, now: Instant) {
        let [mut files, again] = [(); 2].map(|()| siblings::list(&self.path, &self.named));
        let is_steady = files.len() == again.len()
            && files.iter().zip(&again).all(|(first, second)| first.is_same_as(second))
            && open(&self.path)
                .ok()
                .is_none_or(|file| self.current.as_ref().is_some_and(|tail| tail.is(&file)));
        self.needs_backlog = !is_steady;
        if !is_steady {
            return self.put_off_backlog();
        }
        let present = files.iter().map(|file| file.stamp).collect();
        let tails = || self.rotated.iter().map(|old| &old.tail).chain(&self.current);
        let is_open = |file: &Sibling| tails().any(|tail| tail.stamp.is_of_same_file(&file.stamp));
        if !self.is_first_start {
            siblings::sort_oldest_first(&self.path, &mut files);
        }
        files.retain(|file| !is_open(file));
        let known = files.extract_if(.., |file| self.bookmark.knows(&file.stamp)).collect();
        if self.is_first_start {
            files.extract_if(.., |file| !file.is_named).for_each(|unasked| self.pass_over(&unasked));
            if siblings::are_in_a_shells_order(&self.path, &files) {
                siblings::sort_oldest_first(&self.path, &mut files);
            }
        }
        self.backlog = Some(Backlog {
            files,
            known,
            present,
            follows_long_absence: now - self.last_look > LONG_ABSENCE,
        });
    }

    /// A current file of which nothing has been read may itself be rotated by the next look, and is then found by name.
    fn put_off_backlog(&mut self) {
        (self.needs_backlog, self.backlog) = (true, None);
        self.current.take_if(|tail| tail.mark().is_none());
    }

    pub(super) fn read_backlog(&mut self, mut backlog: Backlog, outlet: Outlet<'_>) {
        let is_first_start = std::mem::take(&mut self.is_first_start);
        if !is_first_start && self.find_last_file(&mut backlog).is_err() {
            return self.put_off_backlog();
        }
        self.tell_of_trouble(outlet);
        for sibling in &backlog.files {
            match sibling.open() {
                Ok(_) if self.bookmark.knows(&sibling.stamp) => {}
                Ok(Some(file)) => {
                    if let Err(error) = self.read_sibling(sibling, &file, &backlog, is_first_start, outlet) {
                        self.lose_file(sibling, &error);
                    }
                }
                Ok(None) => return self.put_off_backlog(),
                Err(error) => self.lose_file(sibling, &error),
            }
            self.tell_of_trouble(outlet);
        }
        self.resume_current();
        self.bookmark.finished.extend(self.bookmark.unfinished.drain(..).map(Mark::of_no_file));
        self.bookmark.forget_all_but(&backlog.present);
        if let Some(current) = &self.current {
            self.bookmark.horizon = Some(current.stamp.modified);
        }
        outlet(Delivery::Placed(None, self.place()));
    }

    /// Looks for the rest of the file that was read last: in the current one, and else beside it.
    fn find_last_file(&mut self, backlog: &mut Backlog) -> Result<(), Renamed> {
        let is_newest = |mark: Mark| mark.has_rank(self.bookmark.newest);
        let held = self.rotated.iter().position(|old| old.tail.mark().is_some_and(is_newest));
        let held_tail = held.map(|index| &self.rotated[index].tail);
        let stored = || self.bookmark.newest_mark();
        let Some(mark) = held_tail.and_then(Tail::mark).or_else(stored) else { return Ok(()) };

        let new = self.current.as_ref().filter(|tail| tail.mark().is_none());
        let trail = new.and_then(|tail| self.trail_in(tail, &mark));
        let is_same = mark.is_dated || new.is_some_and(|tail| tail.stamp.is_of_same_file(&mark.stamp));
        let trail = trail
            .filter(|_| is_same || !held_tail.zip(new).is_some_and(|(old, new)| new.was_begun_after(old)));
        // An open file has its rest itself. Only after a long absence can others have come and gone.
        let is_at_hand = held_tail
            .is_some_and(|tail| !tail.is_deleted() || (trail.is_none() && !backlog.follows_long_absence));
        let needs_search = !(is_at_hand || (trail.is_some() && is_same));
        let unread = if needs_search { position_of(&backlog.files, &mark)? } else { None };
        let is_gone = needs_search
            && unread.is_none()
            && !backlog.present.contains(&mark.stamp)
            && position_of(&backlog.known, &mark)?.is_none();

        if let Some((trail, current)) = trail.zip(self.current.as_mut())
            && (is_same || is_gone)
        {
            current.trail = trail;
            match held {
                Some(index) => _ = self.rotated.remove(index),
                None => self.bookmark.give_up(&mark),
            }
        } else if let Some(index) = unread {
            // A writer that was late to leave it has made it look newer than it is.
            let older =
                backlog.files.partition_point(|file| Some(file.stamp.modified) < self.bookmark.horizon);
            backlog.files[older.min(index)..=index].rotate_right(1);
        } else if is_gone {
            // No file has this rank, so the loss is counted once.
            self.bookmark.newest += 1;
            self.lose(
                "the file that was read last is gone, so whatever was written between its last line and the oldest \
                 file that is left is missing from the figures; keep more rotated files",
            );
        }
        Ok(())
    }

    /// The path may stand for an earlier file again, as when a link has been changed back.
    fn resume_current(&mut self) {
        let Some(tail) = self.current.as_ref().filter(|tail| tail.mark().is_none()) else { return };
        let marks =
            self.bookmark.marks().filter(|mark| mark.is_dated || mark.stamp.is_of_same_file(&tail.stamp));
        let found = marks.filter_map(|mark| Some((*mark, self.trail_in(tail, mark)?)));
        if let Some(((mark, trail), tail)) =
            found.max_by_key(|(mark, _)| mark.offset()).zip(self.current.as_mut())
        {
            tail.trail = trail;
            self.bookmark.give_up(&mark);
        }
    }

    fn trail_in(&self, tail: &Tail, mark: &Mark) -> Option<Trail> {
        Some(Content::new(&self.path, tail.file()).ok()?.after(mark)?.trail)
    }

    fn read_sibling(
        &mut self,
        sibling: &Sibling,
        file: &File,
        backlog: &Backlog,
        is_first_start: bool,
        outlet: Outlet<'_>,
    ) -> io::Result<()> {
        let content = Content::new(&sibling.path, file)?;
        if self.is_copy_of_open_file(&content) {
            self.bookmark.passed_over.push(sibling.stamp);
            return Ok(());
        }
        let rest = match self.bookmark.claim(&content, &backlog.present) {
            Some(rest) => rest,
            None if !is_first_start && !self.comes_next(sibling, &content, backlog) => {
                if sibling.is_named {
                    let name = sibling.path.display();
                    self.warn(&format!("{name} is left out, because later lines have been read already"));
                }
                self.pass_over(sibling);
                return Ok(());
            }
            None if !sibling.can_be_unpacked() => return Err(io::Error::other("only gzip can be unpacked")),
            None => content.whole()?,
        };
        if is_first_start || !content.is_plain {
            let open = self.open_marks();
            self.bookmark.read_to_end(&sibling.path, sibling.stamp, rest, &open, outlet);
            return Ok(());
        }
        // Its writer may not have left it yet.
        let mut tail = Tail::new(Handle::from_file(file.try_clone()?)?, rest.trail)?;
        let measured = tail.measure();
        self.rotated.push(Rotated { tail, last_active: self.last_look, is_finished: false });
        if self.rotated.len() > MAX_ROTATED_FILES {
            self.rotated[0].finish();
        }
        self.read_rotated(outlet);
        measured
    }

    /// If it has more than a deleted file that is still open, it takes over from that, and is no mere copy.
    fn is_copy_of_open_file(&mut self, content: &Content<'_>) -> bool {
        if self.current.as_ref().and_then(Tail::mark).is_some_and(|mark| content.after(&mark).is_some()) {
            return true;
        }
        for (index, Rotated { tail, .. }) in self.rotated.iter().enumerate().rev() {
            let Some(mark) = tail.mark().filter(|mark| mark.is_dated || tail.is_deleted()) else { continue };
            let Some(mut rest) = content.after(&mark) else { continue };
            if !tail.is_deleted() || rest.text.read_exact(&mut [0]).is_err() {
                return true;
            }
            self.rotated.remove(index);
            self.bookmark.unfinished.push(mark);
            break;
        }
        false
    }

    /// For a file that does not go on from any mark.
    fn comes_next(&self, sibling: &Sibling, content: &Content<'_>, backlog: &Backlog) -> bool {
        let modified = sibling.stamp.modified;
        let is_earlier_copy = |mark: &Mark| {
            let is_older =
                modified < mark.stamp.modified || (mark.is_dated && modified == mark.stamp.modified);
            // Every file may have the same first line, and packing or a late writer can make an older one look newer.
            is_older && content.begins_as(mark) && backlog.has_text_of(content, mark).unwrap_or(true)
        };
        let place = self.place();
        self.current.as_ref().and_then(Tail::mark).is_none()
            && Some(modified) >= place.horizon
            && !place.marks().any(is_earlier_copy)
    }

    /// It is to be known again after it has been packed.
    fn pass_over(&mut self, sibling: &Sibling) {
        let file = sibling.open().ok().flatten();
        match file.and_then(|file| Content::new(&sibling.path, &file).ok()?.mark_at_end(sibling.stamp)) {
            // An earlier copy's mark would make the rest of the original look new.
            Some(mark) if self.is_first_start => self.bookmark.finished.push(mark),
            _ => self.bookmark.passed_over.push(sibling.stamp),
        }
    }

    fn lose_file(&mut self, sibling: &Sibling, error: &io::Error) {
        self.bookmark.passed_over.push(sibling.stamp);
        if Some(sibling.stamp.modified) >= self.bookmark.horizon {
            self.lose(&format!("{} is missing from the figures: {error}", sibling.path.display()));
        }
    }
}

/// For a `log` that is not followed: the files that rotation has made of it, from the one that was read last.
pub(in crate::feed) fn rotations_since(log: &Path, bookmark: &Bookmark) -> Vec<PathBuf> {
    let Some(mark) = &bookmark.newest_mark() else { return Vec::new() };
    if File::open(log).is_ok_and(|file| reaches(log, &file, mark)) {
        return Vec::new();
    }
    let mut files = siblings::list(log, &[]);
    siblings::sort_oldest_first(log, &mut files);
    let Ok(Some(first)) = position_of(&files, mark) else { return Vec::new() };
    // An older one that has been packed since may have the time of its packing.
    let day = siblings::day_of(log, &files[first]);
    files.drain(first..).filter(|file| siblings::day_of(log, file) >= day).map(|file| file.path).collect()
}

/// A file has been rotated since the backlog was made.
struct Renamed;

/// Whether the file has all that was read up to `mark`.
fn reaches(path: &Path, file: &File, mark: &Mark) -> bool {
    Content::new(path, file).is_ok_and(|content| content.after(mark).is_some())
}

/// That of the first file that [`reaches`] `mark`.
fn position_of(files: &[Sibling], mark: &Mark) -> Result<Option<usize>, Renamed> {
    for (index, sibling) in files.iter().enumerate() {
        let Ok(file) = sibling.open() else { continue };
        let file = file.ok_or(Renamed)?;
        if reaches(&sibling.path, &file, mark) {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl Sibling {
    /// `None` if its name no longer stands for it.
    fn open(&self) -> io::Result<Option<File>> {
        match File::open(&self.path) {
            Ok(file) => Ok(Stamp::of(&file.metadata()?).is_of_same_file(&self.stamp).then_some(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
