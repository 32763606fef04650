//! What the thread that reads a feed hands on.

use std::io::{self, ErrorKind, Read};

use serde::{Deserialize, Serialize};

use super::bookmark::Bookmark;

/// About this much is read at once.
pub(super) const STRETCH_BYTES: usize = 256 << 10;

/// More than a replay skips of one line before it gives up.
pub(super) const ENDLESS_LINE_BYTES: usize = 66 << 20;

/// All that is ever done to the replay of `serve`. The same entries at the same times give the same figures.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Entry {
    /// Whole lines, or the last one of a file.
    Lines {
        file: String,
        lines_before: u64,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    Unreadable {
        file: String,
        lines_before: u64,
        cause: String,
    },
    /// What follows was written at some other time.
    Recorded,
    /// What follows is the past of a live feed.
    CatchingUp,
    Live,
    /// Nobody was reading the pipe for a while.
    Break,
    /// A part of the log could not be found.
    Loss,
    /// The whole log has ended.
    End,
    /// Rows of Slurm's dumps, which have had their messages.
    Refused(crate::slurm::Refused),
}

impl Entry {
    /// How much of the log it holds.
    pub(crate) fn bytes(&self) -> usize {
        if let Self::Lines { bytes, .. } = self { bytes.len() } else { 0 }
    }
}

pub(crate) enum Delivery {
    Entry(Entry),
    /// With where the files stand after it. The two must be stored together.
    Placed(Option<Entry>, Bookmark),
    /// For standard error, after the messages about the lines before it.
    Message(String),
    /// What the files held at the start has been read, and what follows is new.
    PastRead,
    /// What was written meanwhile has been read too.
    CaughtUp,
    /// The input has ended, or a named pipe is between two writers.
    Paused,
    /// Slurm has been polled. With the cause, if that has failed.
    Polled(Option<String>),
}

/// It waits while the figures are behind.
pub(crate) type Outlet<'a> = &'a mut dyn FnMut(Delivery);

/// Cuts a stream after its lines, as they come.
pub(super) struct Stretches<R> {
    text: R,
    buffer: Box<[u8]>,
    unended: Vec<u8>,
    has_ended: bool,
}

impl<R: Read> Stretches<R> {
    pub(super) fn new(text: R) -> Self {
        Self { text, buffer: vec![0; STRETCH_BYTES].into(), unended: Vec::new(), has_ended: false }
    }
}

impl<R: Read> Iterator for Stretches<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.has_ended {
            let new = match self.text.read(&mut self.buffer) {
                Ok(length) => &self.buffer[..length],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => {
                    (self.has_ended, self.unended) = (true, Vec::new());
                    return Some(Err(error));
                }
            };
            if let Some(end) = end_of_lines(new) {
                self.unended.extend_from_slice(&new[..end]);
                return Some(Ok(std::mem::replace(&mut self.unended, new[end..].to_vec())));
            }
            self.unended.extend_from_slice(new);
            self.has_ended = new.is_empty() || self.unended.len() > ENDLESS_LINE_BYTES;
        }
        (!self.unended.is_empty()).then(|| Ok(std::mem::take(&mut self.unended)))
    }
}

/// After the last newline. A hole ends a line too, and may be of any length.
pub(super) fn end_of_lines(bytes: &[u8]) -> Option<usize> {
    let newline = bytes.iter().rposition(|&byte| byte == b'\n');
    newline.map(|at| at + 1).or(bytes.ends_with(&[0, 0]).then_some(bytes.len()))
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
