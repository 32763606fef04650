//! Gives each event its time, and moves the tree's clock to the highest so far.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use metrics2::Clock;
use serde::{Deserialize, Serialize};

use super::history::{Date, History, Origin, Stamp};
use crate::api::QueueTree;
use crate::model::{Moment, TreeClock, is_real_date};
use crate::report::{MINUTE, Report};

/// Two machines' clocks may differ by this much.
const MAX_LEAD: Duration = Duration::from_secs(5 * 60);

/// A longer step of a log's clock needs to be confirmed.
const LONG_STEP: Duration = Duration::from_secs(24 * 3600);

/// Lines that come within this of each other were written together.
const BURST: Duration = Duration::from_secs(1);

/// How the events that a [`Replay`](super::Replay) gets stand to its system's clock, which is the reader's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Feed {
    /// They were written at some other time, and the reader's clock says nothing about them.
    #[default]
    Recorded,
    /// They are the past of a feed that will be live, so none can be from the future.
    CatchingUp,
    /// They come as they happen. Ages run on while none comes, and an event without a time has that of the last one
    /// with a time, plus what has passed since.
    Live,
}

#[derive(Debug)]
pub(crate) struct FeedClock {
    tree: Arc<TreeClock>,
    reader: Arc<dyn Clock>,
    pub(super) feed: Feed,
    /// `None` until an event has a time.
    pub(super) last: Option<LastDated>,
    sampling: Sampling,
}

/// Lets the tree sample its history before the clock moves into another minute.
#[derive(Debug)]
struct Sampling {
    tree: QueueTree,
    next_minute: Moment,
    /// Since it was last offered.
    lines: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct LastDated {
    at: Date,
    /// On the reader's clock. It is not read for a recording.
    arrived: SystemTime,
    /// The latest time that was worked out for an event since.
    estimate: Date,
    highest: Date,
}

/// One event's time. It must begin after the event's checks, since a reader on another thread sees it at once and for
/// good, and before the event's writes.
pub(super) struct EventTime<'a> {
    clock: &'a mut FeedClock,
    pub(super) history: &'a mut History,
    pub(super) stamp: Stamp,
    /// The event's own, if that can be believed.
    at: Option<Date>,
    /// Whether it is the feed's first time. Until it begins, `stamp` is then on the clock as it was.
    is_first: bool,
    has_begun: bool,
    /// The tree before the event, if that is to go into its history.
    sample: Option<Box<Report>>,
    pub(super) is_ahead: bool,
}

impl FeedClock {
    pub(super) fn new(tree: &QueueTree, reader: Arc<dyn Clock>) -> Self {
        let sampling = Sampling { tree: tree.clone(), next_minute: Moment::default(), lines: 0 };
        Self { tree: Arc::clone(&tree.ledger().clock), reader, feed: Feed::Recorded, last: None, sampling }
    }

    #[cold]
    fn sample_before(&mut self, date: Moment) -> Option<Box<Report>> {
        let age = (self.feed != Feed::Recorded).then(|| Moment::of(self.reader.now()).since(date));
        self.sampling.tree.reporter().sample_log(date, std::mem::take(&mut self.sampling.lines), age)
    }

    pub(crate) fn highest(&self) -> Option<SystemTime> {
        self.last.map(|last| last.highest.time())
    }

    pub(crate) fn is_live(&self) -> bool {
        self.feed == Feed::Live
    }

    pub(super) fn set_feed(&mut self, feed: Feed, history: &mut History) {
        let was_recorded = std::mem::replace(&mut self.feed, feed) == Feed::Recorded;
        let before = self.tree.date();
        match (&mut self.last, feed) {
            (Some(last), _) if was_recorded => last.arrived = self.reader.now(),
            (Some(_), _) => {}
            (None, Feed::CatchingUp) => self.tree.jump(Some(before)),
            (None, _) => {
                self.tree.jump(None);
                history.redate(Date::of(before).max(history.now), Date::of(self.tree.date()));
            }
        }
        self.let_ages_run();
    }

    fn let_ages_run(&self) {
        let then = self.last.filter(|_| self.feed == Feed::Live).map(|last| match last.highest.time() {
            date if is_real_date(date) => date,
            count => last.arrived + count.duration_since(last.at.time()).unwrap_or_default(),
        });
        self.tree.set_live_from(then);
    }

    /// Whether `at` would move the clock so far that something else should say so too.
    pub(crate) fn is_unconfirmed(&self, at: SystemTime) -> bool {
        let is_far =
            |from: SystemTime, to: SystemTime| to.duration_since(from).is_ok_and(|step| step > LONG_STEP);
        self.last.is_some_and(|last| is_far(last.highest.time(), at) && !last.is_placeholder_for(at))
            && (self.feed == Feed::Recorded || is_far(at, self.reader.now()))
    }

    /// Whether the `next` time confirms such a step. `None` if it is late or a repeat, and so says nothing.
    pub(crate) fn confirms(&self, step: SystemTime, next: SystemTime) -> Option<bool> {
        (Some(next) > self.highest()).then(|| !step.duration_since(next).is_ok_and(|back| back > LONG_STEP))
    }

    pub(super) fn time<'a>(
        &'a mut self,
        at: Option<SystemTime>,
        is_restated: bool,
        history: &'a mut History,
    ) -> EventTime<'a> {
        let now = (self.feed != Feed::Recorded).then(|| self.reader.now());
        let ahead_of =
            now.filter(|&now| at.is_some_and(|at| at.duration_since(now).is_ok_and(|lead| lead > MAX_LEAD)));
        // Among real dates, 0 is a producer's way to say nothing.
        let at = ahead_of
            .or(at)
            .filter(|&at| at != SystemTime::UNIX_EPOCH || !self.highest().is_some_and(is_real_date));
        let is_first = at.is_some_and(|at| self.last.is_none_or(|last| last.is_placeholder_for(at)));
        let at = at.map(Date::of);
        let date = match (self.last.filter(|_| !is_first), at) {
            (None, _) => Date::of(self.tree.date()).max(history.now),
            // It comes after the events whose times were worked out, whatever those were taken to be.
            (Some(last), Some(at)) if last.at <= at => at.max(last.estimate),
            (Some(_), Some(at)) => at,
            (Some(last), None) => {
                let passed = now
                    .filter(|_| self.feed == Feed::Live)
                    .and_then(|now| now.duration_since(last.arrived).ok());
                Date::of(last.at.time() + passed.filter(|&it| it >= BURST).unwrap_or_default())
                    .max(last.estimate)
            }
        };
        let stamp = Stamp {
            at: date,
            origin: if at.is_some() { Origin::Dated } else { Origin::Undated },
            is_restated,
        };
        let moves_on = self.last.is_some() && !is_first && date > history.now;
        let is_due = moves_on && date.moment() >= self.sampling.next_minute;
        EventTime {
            sample: is_due.then(|| self.sample_before(date.moment())).flatten(),
            clock: self,
            history,
            stamp,
            at,
            is_first,
            has_begun: false,
            is_ahead: ahead_of.is_some(),
        }
    }
}

impl LastDated {
    /// Whether all times so far were 0, and `at` is the first real one.
    fn is_placeholder_for(self, at: SystemTime) -> bool {
        self.highest == Date::default() && is_real_date(at)
    }
}

impl EventTime<'_> {
    /// Moves the clock, unless that has been done. Returns whether that has changed the stamp.
    pub(super) fn begin(&mut self) -> bool {
        if std::mem::replace(&mut self.has_begun, true) {
            return false;
        }
        let Self { clock, history, stamp, sample, .. } = self;
        if let Some(at) = self.at.filter(|_| self.is_first) {
            clock.tree.jump(Some(at.time()));
            clock.sampling.tree.reporter().begin_past(at.moment());
            history.redate(std::mem::replace(&mut stamp.at, at), at);
        }
        clock.sampling.lines += 1;
        if stamp.at > history.now {
            history.now = stamp.at;
            if clock.last.is_some() {
                if stamp.at.moment() >= clock.sampling.next_minute {
                    clock.sampling.next_minute = stamp.at.moment().stretch(MINUTE).end;
                    sample
                        .take()
                        .inspect(|it| clock.sampling.tree.reporter().keep_sample(it, stamp.at.moment()));
                }
                clock.tree.advance_to(stamp.at.moment());
            }
        }
        match (self.at, &mut clock.last) {
            (Some(at), last) => {
                let arrived =
                    if clock.feed == Feed::Recorded { SystemTime::UNIX_EPOCH } else { clock.reader.now() };
                *last = Some(LastDated { at, arrived, estimate: stamp.at, highest: history.now });
            }
            (None, Some(last)) => (last.estimate, last.highest) = (stamp.at, history.now),
            (None, None) => {}
        }
        if clock.feed == Feed::Live {
            clock.let_ages_run();
        }
        self.is_first
    }

    /// Its date, to be compared with those of later events. That is the earliest, until the feed has a time.
    pub(super) fn rank(&self) -> Date {
        if self.clock.last.is_some() { self.stamp.at } else { Date::default() }
    }

    pub(super) fn lateness(&self) -> Duration {
        self.history.now.moment().since(self.stamp.at.moment())
    }
}
