//! The files that `serve` reads, and for how long it reads each.

#[cfg(unix)]
mod fifo;
mod follow;
pub(crate) mod input;

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;

#[cfg(unix)]
use self::fifo::{Fifo, is_fifo};
use self::follow::Follower;
use self::input::{Input, is_packed, is_stdin};
use crate::messages::report;
use crate::serve::Feed;

/// The pause between two looks at a file, or at a FIFO that has no writer.
const POLL_PERIOD: Duration = Duration::from_millis(25);

pub(crate) struct Sources {
    earlier: Vec<Source>,
    last: Last,
    catches_up: bool,
}

enum Last {
    Followed(Follower),
    Stream(Source),
}

enum Source {
    /// Read to its end. `could_follow` is whether `--follow` would read on.
    Once { input: Input, could_follow: bool },
    #[cfg(unix)]
    Fifo { name: String, fifo: Fifo },
}

impl Sources {
    /// Opens every file now, so that a rotation cannot change what a later name stands for. It waits for nothing.
    pub(crate) fn open(files: &[PathBuf], follow: bool) -> anyhow::Result<Self> {
        let (last, earlier) = files.split_last().context("no file to read")?;
        let earlier = earlier.iter().map(|file| Source::open(file)).collect::<Result<_, _>>()?;
        let last = if follow && can_follow(last) {
            Last::Followed(Follower::new(last, Instant::now()))
        } else {
            Last::Stream(Source::open(last)?)
        };
        Ok(Self { earlier, last, catches_up: follow })
    }

    pub(crate) fn fixed(input: Input) -> Self {
        Self {
            earlier: Vec::new(),
            last: Last::Stream(Source::Once { input, could_follow: false }),
            catches_up: false,
        }
    }

    /// Whether what the files hold now is the past, which sinks must not take for new.
    pub(crate) fn catches_up(&self) -> bool {
        self.catches_up
    }

    /// Reads for as long as there can be more. If it [catches up](Self::catches_up), it calls `caught_up` between the
    /// past and what is new.
    pub(crate) fn read_into(self, mut feed: Feed, caught_up: impl FnOnce()) {
        for source in self.earlier {
            match source {
                Source::Once { input, .. } => feed.read(&input.name, 0, input.bytes),
                #[cfg(unix)]
                Source::Fifo { name, mut fifo } => _ = read_writer(&name, &mut fifo, &mut feed),
            }
        }
        let caught_up = || {
            if self.catches_up {
                caught_up();
            }
        };
        match self.last {
            Last::Followed(mut follower) => {
                read_file(&mut follower, &mut feed);
                while follower.has_missed_the_start() {
                    poll_file(&mut follower, &mut feed);
                }
                caught_up();
                loop {
                    poll_file(&mut follower, &mut feed);
                }
            }
            Last::Stream(Source::Once { input, could_follow }) => {
                caught_up();
                feed.read(&input.name, 0, input.bytes);
                let remedy =
                    if could_follow { "; to read lines that are added later, use --follow" } else { "" };
                report(format_args!(
                    "{}: the input has ended, and its figures are still served{remedy}",
                    input.name
                ));
            }
            #[cfg(unix)]
            Last::Stream(Source::Fifo { name, mut fifo }) => {
                caught_up();
                while read_writer(&name, &mut fifo, &mut feed) {
                    feed.end();
                }
            }
        }
        feed.end();
    }
}

impl Source {
    fn open(path: &Path) -> anyhow::Result<Self> {
        #[cfg(unix)]
        if !is_stdin(path) && is_fifo(path) {
            let name = path.display().to_string();
            return Ok(Self::Fifo { fifo: Fifo::open(path).with_context(|| name.clone())?, name });
        }
        Ok(Self::Once { input: Input::open(path)?, could_follow: can_follow(path) })
    }
}

/// Whether it is a plain file, or may become one.
fn can_follow(path: &Path) -> bool {
    !is_stdin(path) && !is_packed(path) && (path.is_file() || !path.exists())
}

fn poll_file(follower: &mut Follower, feed: &mut Feed) {
    sleep(POLL_PERIOD);
    follower.look(Instant::now());
    read_file(follower, feed);
}

fn read_file(follower: &mut Follower, feed: &mut Feed) {
    for warning in follower.take_warnings() {
        report(warning);
    }
    follower.read(|name, lines_before, bytes| feed.read(name, lines_before, bytes));
}

/// Waits for a writer, and reads until it leaves. False if the FIFO cannot be read.
#[cfg(unix)]
fn read_writer(name: &str, fifo: &mut Fifo, feed: &mut Feed) -> bool {
    loop {
        match fifo.next_writer() {
            Ok(None) => sleep(POLL_PERIOD),
            Ok(Some(bytes)) => {
                feed.read(name, 0, input::unpacked(Path::new(name), bytes));
                return true;
            }
            Err(error) => {
                report(format_args!("{name}: cannot read on: {error}"));
                return false;
            }
        }
    }
}
