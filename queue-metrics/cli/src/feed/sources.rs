//! The files that `serve` reads, and for how long it reads each.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use queue_metrics::events::{Feed, Replay};

#[cfg(unix)]
use super::fifo::{Fifo, is_fifo};
use super::follow::Follower;
use super::input::{Input, is_stdin};
use super::{Listener, Reader};
use crate::messages::report;
use crate::settings::{Log, is_packed};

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
    /// Read to its end. `could_follow` is whether `--follow` would read on, and `is_stream` whether its lines
    /// come as they are written.
    Once { input: Input, could_follow: bool, is_stream: bool },
    #[cfg(unix)]
    Fifo { name: String, fifo: Fifo },
}

impl Sources {
    /// Opens every file now, so that a rotation cannot change what a later name stands for. It waits for nothing.
    pub(crate) fn open(log: &Log) -> Result<Self> {
        let Log::Files { paths: files, follows } = log else {
            let last =
                Last::Stream(Source::Once { input: Input::demo(), could_follow: false, is_stream: false });
            return Ok(Self { earlier: Vec::new(), last, catches_up: false });
        };
        let (last, earlier) = files.split_last().context("no file to read")?;
        let earlier = earlier.iter().map(|file| Source::open(file)).collect::<Result<_, _>>()?;
        let last = if *follows && can_follow(last) {
            Last::Followed(Follower::new(last, Instant::now()))
        } else {
            Last::Stream(Source::open(last)?)
        };
        Ok(Self { earlier, last, catches_up: *follows })
    }

    /// Whether what the files hold now is the past, which sinks must not take for new.
    pub(crate) fn catches_up(&self) -> bool {
        self.catches_up
    }

    /// Reads for as long as there can be more.
    pub(crate) fn read_into(self, replay: &mut Replay, listener: &mut dyn Listener) -> Result<()> {
        let is_live = !matches!(self.last, Last::Stream(Source::Once { is_stream: false, .. }));
        replay.set_feed(if is_live { Feed::CatchingUp } else { Feed::Recorded });
        let reader = &mut Reader::new(replay, listener);
        for source in self.earlier {
            match source {
                Source::Once { input, .. } => reader.read(&input.name, 0, input.bytes)?,
                #[cfg(unix)]
                Source::Fifo { name, mut fifo } => _ = read_writer(&name, &mut fifo, reader)?,
            }
        }
        let source = match self.last {
            Last::Followed(follower) => return follow(follower, reader),
            Last::Stream(source) => source,
        };
        if is_live {
            reader.replay.set_feed(Feed::Live);
        }
        if self.catches_up {
            reader.listener.caught_up();
        }
        match source {
            Source::Once { input: Input { name, bytes }, could_follow, .. } => {
                reader.read(&name, 0, bytes)?;
                reader.finish()?;
                let remedy =
                    if could_follow { "; to read lines that are added later, use --follow" } else { "" };
                report(format_args!("{name}: the input has ended, and its figures are still served{remedy}"));
            }
            #[cfg(unix)]
            Source::Fifo { name, mut fifo } => {
                while read_writer(&name, &mut fifo, reader)? {
                    reader.listener.paused();
                }
            }
        }
        reader.listener.paused();
        Ok(())
    }
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        #[cfg(unix)]
        if !is_stdin(path) && is_fifo(path) {
            let name = path.display().to_string();
            return Ok(Self::Fifo { fifo: Fifo::open(path).with_context(|| name.clone())?, name });
        }
        Ok(Self::Once {
            input: Input::open(path, None)?,
            could_follow: can_follow(path),
            is_stream: is_stdin(path) || !path.is_file(),
        })
    }
}

/// Whether it is a plain file, or may become one.
fn can_follow(path: &Path) -> bool {
    !is_stdin(path) && !is_packed(path) && (path.is_file() || !path.exists())
}

fn follow(mut follower: Follower, reader: &mut Reader<'_>) -> Result<()> {
    let mut has_caught_up = false;
    loop {
        follower.take_warnings().into_iter().for_each(report);
        if follower.take_gap() {
            reader.replay.note_gap();
        }
        let mut outcome = Ok(());
        follower.read(|name, lines_before, bytes| {
            if outcome.is_ok() {
                outcome = reader.read(name, lines_before, bytes);
            }
        });
        outcome?;
        if !follower.has_missed_the_start() && !std::mem::replace(&mut has_caught_up, true) {
            reader.replay.set_feed(Feed::Live);
            reader.listener.caught_up();
        }
        sleep(POLL_PERIOD);
        follower.look(Instant::now());
    }
}

/// Waits for a writer, and reads until it leaves. False if the FIFO cannot be read.
#[cfg(unix)]
fn read_writer(name: &str, fifo: &mut Fifo, reader: &mut Reader<'_>) -> Result<bool> {
    loop {
        match fifo.next_writer() {
            Ok(None) => sleep(POLL_PERIOD),
            Ok(Some(bytes)) => {
                return reader.read(name, 0, super::input::unpacked(Path::new(name), bytes)).map(|()| true);
            }
            Err(error) => {
                report(format_args!("{name}: cannot read on: {error}"));
                return Ok(false);
            }
        }
    }
}
