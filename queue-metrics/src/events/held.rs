//! The lines of a log that wait, because one of them is dated far ahead.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::error::Cause;
use super::replay::Position;

/// The lines from one whose time is a long step ahead, which wait until a later line shows whether that is right.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HeldLines {
    /// That time, while it is in doubt.
    pub(crate) step: Option<SystemTime>,
    /// What the lines so far say of the first one's time.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) lines: VecDeque<HeldLine>,
    /// How many of them have been looked at for a time.
    pub(crate) seen: usize,
    /// Of those lines, and of the postponed ones.
    pub(crate) bytes: usize,
    /// Ends that wait for the log to reach their time, while the lines after them go on.
    #[serde(default)]
    pub(crate) postponed: BTreeMap<SystemTime, Vec<HeldLine>>,
}

/// A line that is no text has only its fault.
pub(crate) type HeldLine = (Result<Box<str>, Cause>, Position);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Confirmed,
    Contradicted,
    /// It has been postponed, and its turn has come.
    Due,
}

impl HeldLines {
    /// Puts the earliest postponed ends first in line, unless they are after `limit`. Returns whether there were any.
    pub(crate) fn bring_back(&mut self, limit: Option<SystemTime>) -> bool {
        let due = self.postponed.first_entry().filter(|ends| limit.is_none_or(|limit| *ends.key() <= limit));
        let Some(ends) = due else { return false };
        ends.remove().into_iter().rev().for_each(|line| self.lines.push_front(line));
        self.verdict = Some(Verdict::Due);
        true
    }
}
