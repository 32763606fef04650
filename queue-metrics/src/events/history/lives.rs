//! The lives of apps or of containers, each with its lines in the order of their times.
//!
//! An id can be used again, so it has a chain of lives. A line joins the life that it is dated in, and a late end can
//! cut one life into two.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::{Date, Origin, Restatement, Stamp, thin};

/// A life's place among those of its kind. It is reused once the life is forgotten.
pub(crate) type Key = u32;

pub(crate) trait Line {
    type State: PartialEq;

    fn state(&self) -> Option<Self::State>;

    /// Whether it gives a state from before a run.
    fn waits(&self) -> bool;

    fn stamp(&self) -> Stamp;

    fn stamp_mut(&mut self) -> &mut Stamp;

    /// An app's user or a container's app, if the line has every field that a first line needs.
    fn introduces(&self) -> Option<&str>;

    fn ends(&self) -> Option<Ending>;

    fn since(&self) -> Option<Date>;
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// It is over, so only a later line with a live state makes a new one.
    Final,
    /// It was let go of or left out of a restatement, and may be stated again at once.
    Open,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Life<L, T> {
    pub(crate) id: Arc<str>,
    /// Never empty. Those after its end are kept, since a late line may yet begin a life that they belong to.
    pub(super) lines: Vec<L>,
    /// The position of the first line that introduces it. An end can come without one.
    start: Option<u32>,
    /// The position of the first line that ends it.
    end: Option<u32>,
    /// When the id's next life began, which ends this one if no line has.
    cut_off: Option<Date>,
    /// When the restatement began that left it out.
    swept_from: Option<Date>,
    /// The latest time at which a line has spoken of it as live.
    named_at: Date,
    /// The time of the last line to arrive that did so in a restatement.
    restated_at: Option<Date>,
    pub(super) previous: Option<Key>,
    pub(super) next: Option<Key>,
    is_among_ended: bool,
    /// The number of lines at which they are next thinned.
    thin_at: u32,
    pub(crate) own: T,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lives<L, T> {
    lives: Slab<Life<L, T>>,
    #[serde(skip)]
    newest: HashMap<Arc<str>, Key>,
    /// Each with the clock's time when its end was learned, in that order.
    ended: VecDeque<(Key, Date)>,
    /// Whether any has been overdue, so that from now on as many go as come.
    #[serde(skip)]
    is_full: bool,
}

impl<L: Line, T> Life<L, T> {
    pub(super) fn begins_at(&self) -> Date {
        self.lines[0].stamp().at
    }

    pub(super) fn last_at(&self) -> Date {
        self.lines[self.lines.len() - 1].stamp().at
    }

    pub(crate) fn is_newest(&self) -> bool {
        self.next.is_none()
    }

    /// Its lines from its introduction to its end. Empty if it has had no introduction.
    pub(super) fn story(&self) -> &[L] {
        let end = self.end.map_or(self.lines.len(), |end| end as usize + 1);
        self.start.and_then(|start| self.lines.get(start as usize..end)).unwrap_or_default()
    }

    pub(super) fn owner(&self) -> Option<&str> {
        self.story().first()?.introduces()
    }

    pub(super) fn end(&self) -> Option<(Date, Ending)> {
        let stated = self.end_line().and_then(|line| Some((line.stamp().at, line.ends()?)));
        stated.or(self.cut_off.map(|date| (date, Ending::Open)))
    }

    fn end_line(&self) -> Option<&L> {
        Some(&self.lines[self.end? as usize])
    }

    /// Whether `line`, which has the time of its end, is new: it had not been said to wait at that time.
    fn is_requeued_by(&self, line: &L) -> bool {
        let at = line.stamp().at;
        may_requeue(line)
            && self.begins_at() < at
            && !self.story().iter().any(|own| own.stamp().at == at && own.waits())
    }

    /// Whether `line`, where its time puts it, begins another life.
    fn is_succeeded_by(&self, line: &L) -> bool {
        let (Some(owner), Stamp { at, origin, .. }) = (line.introduces(), line.stamp()) else { return false };
        match self.end().filter(|&(end, _)| end <= at) {
            Some((_, Ending::Open)) => true,
            Some((end, Ending::Final)) => {
                line.ends().is_none() && (end < at || origin == Origin::Undated || self.is_requeued_by(line))
            }
            None => self.owner().is_some_and(|own| own != owner) && self.begins_at() < at,
        }
    }

    /// Whether a line that gives it another owner can be about another life, whose predecessor's end is late or lost.
    pub(super) fn may_yield_to(&self, line: &L) -> bool {
        let Stamp { at, origin, .. } = line.stamp();
        line.introduces().is_some() && origin == Origin::Dated && at != self.begins_at()
    }

    /// Returns whether the line is its last.
    pub(super) fn insert(&mut self, line: L) -> bool {
        let at = line.stamp().at;
        if self.lines.last().is_none_or(|last| last.stamp().at <= at) {
            self.lines.push(line);
            self.note(self.lines.len() - 1);
            return true;
        }
        self.lines.insert(self.lines.partition_point(|own| own.stamp().at <= at), line);
        self.renote();
        false
    }

    pub(super) fn name(&mut self, stamp: Stamp) {
        self.named_at = self.named_at.max(stamp.at);
        self.restated_at = stamp.is_restated.then_some(stamp.at).or(self.restated_at);
    }

    /// Whether a restatement that came before its `end` has left it out. A later line that only adds to it shows that it
    /// was there after all, and one that says everything may be about the id's next life.
    pub(super) fn is_left_out(&self, round: Restatement, end: Option<Date>) -> bool {
        let is_named = self.restated_at.is_some_and(|at| (round.from..=round.to).contains(&at));
        if is_named || self.begins_at() >= round.from || end.is_some_and(|end| end <= round.to) {
            return false;
        }
        match self.story().iter().find(|line| line.stamp().at >= round.from && line.ends().is_none()) {
            None => self.named_at < round.from,
            Some(line) => {
                line.stamp().at > round.to
                    && line.introduces().is_some()
                    && line.since().is_none_or(|it| it > round.to)
            }
        }
    }

    /// Whether a line `at` that time is its first, and its only one until `round` was over.
    pub(super) fn has_one_line_before(&self, at: Date, round: Restatement) -> bool {
        self.begins_at() == at && self.lines.get(1).is_none_or(|second| second.stamp().at > round.to)
    }

    /// The latest time at which it is known to have been live.
    pub(super) fn last_seen(&self) -> Date {
        let last = self.story().iter().rev().find(|line| line.ends().is_none());
        last.map_or(self.begins_at(), |line| line.stamp().at).max(self.named_at)
    }

    /// Ends it with `line`, because the restatement that began `from` has left it out.
    pub(super) fn sweep(&mut self, line: L, from: Date) {
        self.swept_from = Some(from);
        self.insert(line);
    }

    /// Whether a line with this stamp is a late part of the restatement that swept it.
    pub(super) fn may_unsweep(&self, stamp: Stamp) -> bool {
        self.sweep_over(stamp).is_some()
    }

    /// Takes that sweep back. Returns whether there was one.
    pub(super) fn unsweep(&mut self, stamp: Stamp) -> bool {
        let Some(sweep) = self.sweep_over(stamp) else { return false };
        self.lines.remove(sweep);
        self.swept_from = None;
        self.renote();
        true
    }

    fn sweep_over(&self, stamp: Stamp) -> Option<usize> {
        self.swept_from.filter(|&from| from <= stamp.at && stamp.origin == Origin::Dated)?;
        self.lines.iter().position(|line| line.stamp().origin == Origin::Sweep && stamp.at <= line.stamp().at)
    }

    /// Keeps its lines few, by dropping old ones that `is_repeat` finds to say nothing new.
    pub(super) fn thin(&mut self, is_repeat: impl FnOnce(&[L]) -> Vec<bool>) {
        let is_restated = |line: &L| line.stamp().is_restated;
        let has_two_restated =
            self.lines.last_chunk().is_some_and(|last: &[L; 2]| last.iter().all(is_restated));
        if self.lines.len() >= self.thin_at as usize
            || (has_two_restated && self.lines.len().is_multiple_of(4))
        {
            let repeats = is_repeat(&self.lines);
            self.thin_at = thin(&mut self.lines, &repeats, L::stamp);
            self.renote();
        }
    }

    /// Puts `first` in place of its lines before `position`.
    pub(super) fn replace_before(&mut self, position: usize, first: L) {
        self.lines.splice(..position, [first]);
        self.thin_at = 0;
        self.renote();
    }

    fn note(&mut self, position: usize) {
        let line = &self.lines[position];
        if self.end.is_none() {
            self.start = self.start.or(line.introduces().map(|_| position as u32));
            self.end = line.ends().map(|_| position as u32);
        }
    }

    fn renote(&mut self) {
        (self.start, self.end) = (None, None);
        (0..self.lines.len()).for_each(|position| self.note(position));
    }

    /// The position of the first line that belongs to another life. `outer_end` is that of a container's app.
    fn second_start(&self, outer_end: Option<Date>) -> Option<usize> {
        let begins_another = |position: usize| {
            let line = &self.lines[position];
            let is_after = |other: Option<u32>| other.is_some_and(|other| position > other as usize);
            if is_after(self.end) {
                return self.is_succeeded_by(line);
            }
            let has_outlived =
                outer_end.is_some_and(|end| end < line.stamp().at && self.begins_at() < line.stamp().at);
            is_after(self.start)
                && line.introduces().is_some_and(|owner| has_outlived || Some(owner) != self.owner())
        };
        (1..self.lines.len()).find(|&position| begins_another(position))
    }
}

impl<L: Line, T: Default> Lives<L, T> {
    /// The life that has begun by `date`, or else the id's first.
    pub(super) fn find(&self, id: &str, date: Date) -> Option<Key> {
        let mut key = *self.newest.get(id)?;
        while let Some(previous) = self[key].previous.filter(|_| date < self[key].begins_at()) {
            key = previous;
        }
        Some(key)
    }

    /// The life that `line` is about, if it is dated in `key`. An end that is sent again must not end a requeued job.
    pub(super) fn subject_of(&self, line: &L, key: Key) -> Key {
        let life = &self[key];
        let at_first = || life.lines.iter().take_while(|own| own.stamp().at == life.begins_at());
        let has_only_waited = || at_first().all(|own| own.waits() || own.state().is_none());
        self.also_ended_by(line, key).filter(|_| has_only_waited()).unwrap_or(key)
    }

    /// Whether `line` begins the life after `key`.
    pub(super) fn is_succeeded_by(&self, line: &L, key: Key) -> bool {
        // A job that was requeued and ran at once has been ended by the repeat of its first end. The rest is repeated too.
        let is_requeued_again = |end: &L| self.also_ended_by(end, key).is_some() && may_requeue(line);
        let life = &self[key];
        life.is_succeeded_by(line) || life.end_line().is_some_and(is_requeued_again)
    }

    /// The life before `key`, if `line` says again how that ended, at the very time at which `key` began.
    fn also_ended_by(&self, line: &L, key: Key) -> Option<Key> {
        let Stamp { at, origin, .. } = line.stamp();
        let is_same = |end: &L| {
            end.stamp().at == at && end.ends() == Some(Ending::Final) && end.state() == line.state()
        };
        let previous =
            self[key].previous.filter(|_| origin == Origin::Dated && self[key].begins_at() == at)?;
        self[previous].end_line().is_some_and(is_same).then_some(previous)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Key, &Life<L, T>)> {
        self.lives.iter().map(|(key, life)| (key as Key, life))
    }

    /// Begins an id's first life.
    pub(super) fn begin(&mut self, id: &str, line: L) -> Key {
        let id = Arc::<str>::from(id);
        // Room for the usual steps: it waits, runs and ends.
        let mut lines = Vec::with_capacity(3);
        lines.push(line);
        let key = self.add(Arc::clone(&id), lines);
        self.newest.insert(id, key);
        key
    }

    /// Begins the life after `previous` with `line`. If that life has begun already and `joins`, it begins earlier.
    pub(super) fn succeed(&mut self, previous: Key, line: L, joins: impl FnOnce(&Life<L, T>) -> bool) -> Key {
        let (at, old) = (line.stamp().at, &mut self[previous]);
        let mut lines = old.lines.split_off(old.lines.partition_point(|own| own.stamp().at <= at));
        lines.insert(0, line);
        old.renote();
        let (id, next) = (Arc::clone(&old.id), old.next);
        let key = match next.filter(|&next| joins(&self[next])) {
            Some(next) => {
                self[next].lines.splice(..0, lines);
                self[next].renote();
                next
            }
            None => {
                let key = self.add(id, lines);
                self.link(Some(key), next);
                key
            }
        };
        self.link(Some(previous), Some(key));
        key
    }

    /// If its lines have come to be those of two lives, takes the first out into one of its own, and returns that. The
    /// key stays with the later life, which is the one that may be live.
    pub(super) fn split(&mut self, key: Key, outer_end: Option<Date>) -> Option<Key> {
        let life = &mut self[key];
        let lines = life.lines.drain(..life.second_start(outer_end)?).collect();
        life.renote();
        let (id, previous) = (Arc::clone(&life.id), life.previous);
        let first = self.add(id, lines);
        self.link(previous, Some(first));
        self.link(Some(first), Some(key));
        Some(first)
    }

    /// Puts it in line to be forgotten, unless it is in line.
    pub(super) fn note_ended(&mut self, key: Key, now: Date) {
        if !std::mem::replace(&mut self[key].is_among_ended, true) {
            self.ended.push_back((key, now));
        }
    }

    /// Those that may have ended after `date`.
    pub(super) fn ended_after(&self, date: Date) -> Vec<Key> {
        self.ended.iter().rev().take_while(|&&(_, learned)| learned > date).map(|&(key, _)| key).collect()
    }

    /// Takes the oldest out of the line, if more have ended than are `remembered`. A late line may have revived it.
    pub(super) fn pop_overdue(&mut self, remembered: usize) -> Option<Key> {
        let (key, _) = (self.ended.len() > remembered).then(|| self.ended.pop_front())??;
        self[key].is_among_ended = false;
        if !std::mem::replace(&mut self.is_full, true) {
            // A table with turnover grows until it is half empty. Doing that now keeps memory flat from here on.
            self.newest.reserve(self.newest.len());
        }
        Some(key)
    }

    /// From now on its id does not lead to it.
    pub(super) fn unlink(&mut self, key: Key) {
        let (previous, next) = (self[key].previous.take(), self[key].next.take());
        if let Some(next) = next {
            self[next].previous = previous;
        }
        let id = &self.lives[key as usize].id;
        match (previous, next) {
            (None, None) => _ = self.newest.remove(id),
            (Some(previous), None) => _ = self.newest.insert(Arc::clone(id), previous),
            (_, Some(_)) => {}
        }
        if let Some(previous) = previous {
            self[previous].next = next;
        }
    }

    /// For a life that has been unlinked.
    pub(super) fn remove(&mut self, key: Key) {
        self.lives.remove(key as usize);
    }

    /// For lives that have been restored.
    pub(super) fn index(&mut self, is_unlinked: impl Fn(&T) -> bool) {
        let newest = self.iter().filter(|(_, life)| life.is_newest() && !is_unlinked(&life.own));
        let mut index = HashMap::with_capacity_and_hasher(self.lives.len(), Default::default());
        index.extend(newest.map(|(key, life)| (Arc::clone(&life.id), key)));
        self.newest = index;
    }

    pub(super) fn redate(&mut self, shift: impl Fn(&mut Date)) {
        for (_, life) in &mut self.lives {
            life.lines.iter_mut().for_each(|line| shift(&mut line.stamp_mut().at));
            life.cut_off.iter_mut().chain(&mut life.swept_from).for_each(&shift);
            (life.named_at, life.restated_at) = Default::default();
        }
        self.ended.iter_mut().for_each(|(_, learned)| shift(learned));
    }

    fn add(&mut self, id: Arc<str>, lines: Vec<L>) -> Key {
        let mut life = Life {
            id,
            lines,
            start: None,
            end: None,
            cut_off: None,
            swept_from: None,
            named_at: Date::default(),
            restated_at: None,
            previous: None,
            next: None,
            is_among_ended: false,
            thin_at: super::FIRST_THINNING,
            own: T::default(),
        };
        life.renote();
        self.lives.insert(life) as Key
    }

    fn link(&mut self, previous: Option<Key>, next: Option<Key>) {
        if let Some(next) = next {
            self[next].previous = previous;
        }
        let Some(previous) = previous else { return };
        (self[previous].next, self[previous].cut_off) = (next, next.map(|next| self[next].begins_at()));
        if next.is_none() {
            self.newest.insert(Arc::clone(&self[previous].id), previous);
        }
    }
}

/// With times in whole seconds, a job often waits again at the very time of its end. A start may only be out of order.
fn may_requeue(line: &impl Line) -> bool {
    line.waits() && line.introduces().is_some() && !line.stamp().is_restated
}

impl<L, T> Default for Lives<L, T> {
    fn default() -> Self {
        Self { lives: Slab::new(), newest: HashMap::default(), ended: VecDeque::new(), is_full: false }
    }
}

impl<L, T> Index<Key> for Lives<L, T> {
    type Output = Life<L, T>;

    fn index(&self, key: Key) -> &Life<L, T> {
        &self.lives[key as usize]
    }
}

impl<L, T> IndexMut<Key> for Lives<L, T> {
    fn index_mut(&mut self, key: Key) -> &mut Life<L, T> {
        &mut self.lives[key as usize]
    }
}
