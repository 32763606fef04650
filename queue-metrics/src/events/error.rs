//! Why an event or a line was not applied.

use std::io;

use super::Position;
use crate::model::Error;

/// What is wrong with a field or a line, in words for whoever wrote it.
pub(crate) type Cause = String;

/// An event that was refused, and so changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct EventError {
    kind: LogErrorKind,
    io_kind: Option<io::ErrorKind>,
    reason: Cause,
}

/// A line that was refused, and so changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("line {}: {error}", position.line)]
pub struct LogError {
    position: Position,
    error: EventError,
}

/// The kinds of [`LogError`] and [`EventError`].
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

impl LogError {
    /// The line's number, counted from 1.
    pub fn line(&self) -> u64 {
        self.position.line
    }

    /// Where the line ends.
    pub fn position(&self) -> Position {
        self.position
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> LogErrorKind {
        self.error.kind
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.error.reason
    }

    /// Why the log could not be read on, if that is the fault. No step follows such an error.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.error.io_kind
    }
}

impl EventError {
    /// What kind of fault it is.
    pub fn kind(&self) -> LogErrorKind {
        self.kind
    }

    pub(crate) fn malformed(reason: Cause) -> Self {
        Self { kind: LogErrorKind::Malformed, io_kind: None, reason }
    }

    pub(super) fn refused(reason: Cause) -> Self {
        Self { kind: LogErrorKind::Refused, io_kind: None, reason }
    }

    pub(crate) fn unreadable(error: &io::Error) -> Self {
        let reason = format!("cannot read on: {error}");
        Self { kind: LogErrorKind::Unreadable, io_kind: Some(error.kind()), reason }
    }

    pub(crate) fn at(self, position: Position) -> LogError {
        LogError { position, error: self }
    }
}

impl From<Error> for EventError {
    fn from(error: Error) -> Self {
        Self::refused(error.to_string())
    }
}

/// The start of some input, fit for a message.
pub(crate) fn excerpt(text: &str) -> String {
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
