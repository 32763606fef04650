//! Why a line was not applied.

use std::io;

/// What is wrong with a field or a line, in words for whoever wrote it.
pub(super) type Cause = String;

/// A line that was refused, and so changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {}", fault.reason)]
pub struct LogError {
    line: u64,
    fault: Fault,
}

/// The kinds of [`LogError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LogErrorKind {
    /// The log could not be read on. No step follows such an error.
    Unreadable,
    /// The line is not an event, whatever came before it.
    Malformed,
    /// The line is an event that the tree cannot take as it stands, such as the removal of a queue that is in use.
    Refused,
}

/// A [`LogError`] before its line's number is known.
#[derive(Debug)]
pub(super) struct Fault {
    kind: LogErrorKind,
    io_kind: Option<io::ErrorKind>,
    reason: Cause,
}

impl LogError {
    /// The line's number, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> LogErrorKind {
        self.fault.kind
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.fault.reason
    }

    /// Why the log could not be read on, if that is the fault. No step follows such an error.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.fault.io_kind
    }
}

impl Fault {
    pub(super) fn malformed(reason: Cause) -> Self {
        Self { kind: LogErrorKind::Malformed, io_kind: None, reason }
    }

    pub(super) fn refused(reason: Cause) -> Self {
        Self { kind: LogErrorKind::Refused, io_kind: None, reason }
    }

    pub(super) fn at_line(self, line: u64) -> LogError {
        LogError { line, fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self {
            kind: LogErrorKind::Unreadable,
            io_kind: Some(error.kind()),
            reason: format!("cannot read on: {error}"),
        }
    }
}

/// Only the words are kept, because the tree's error is not `UnwindSafe` and a [`LogError`] must be.
impl From<crate::model::Error> for Fault {
    fn from(error: crate::model::Error) -> Self {
        Self::refused(error.to_string())
    }
}

pub(super) fn expected(kind: &str, json: &str) -> Cause {
    format!("expected {kind}, found {}", excerpt(json))
}

/// The start of some input, fit for a message.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    for (index, letter) in text.chars().enumerate() {
        match letter {
            _ if index == 60 => return shown + "...",
            '"' | '\'' | '\\' => shown.push(letter),
            _ => shown.extend(letter.escape_debug()),
        }
    }
    shown
}
