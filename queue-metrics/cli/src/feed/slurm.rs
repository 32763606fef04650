//! Slurm as a feed: saved dumps, a period that is asked for, or the live cluster.

use std::collections::HashSet;
use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use queue_metrics::QueueTree;
use queue_metrics::events::Event;

use super::bookmark::Bookmark;
use super::entry::{Delivery, Entry, Outlet, STRETCH_BYTES, count_lines};
use super::input::Input;
use crate::messages::report;
use crate::settings::Slurm;
use crate::slurm::{Commands, Dumps, Follower, History};

/// What messages call the events that are made of Slurm's rows.
pub(super) const NAME: &str = "<slurm>";

/// So many jobs take long enough to be worth a progress bar.
const MANY_JOBS: usize = 100_000;

pub(crate) enum SlurmFeed {
    Past(Box<History>),
    Live { commands: Commands, period: Duration },
}

impl SlurmFeed {
    /// Reads all of the past, or makes sure that the live cluster can be seen. It reports what is wrong with either.
    pub(crate) fn open(slurm: &Slurm, progress: &ProgressBar) -> Result<Self> {
        let connect = |timeout| {
            let commands = Commands::connect(timeout)?;
            commands.warning().into_iter().for_each(report);
            anyhow::Ok(commands)
        };
        let mut dumps = Dumps::new();
        match *slurm {
            Slurm::Live { period, timeout } => return Ok(Self::Live { commands: connect(timeout)?, period }),
            Slurm::Period { from, to, timeout } => {
                let commands = connect(timeout)?;
                show(progress, "days")?;
                dumps.ask(&commands, from, to, progress)?;
            }
            Slurm::Dumps(ref paths) => {
                for path in paths {
                    let Input { name, bytes } = Input::open(path, Some(progress))?;
                    dumps.read(&name, bytes)?;
                }
            }
        }
        let history = dumps.finish()?;
        progress.finish_and_clear();
        history.messages.iter().for_each(report);
        if history.jobs() >= MANY_JOBS {
            show(progress, "jobs")?;
        }
        Ok(Self::Past(history.into()))
    }

    /// The name of a live cluster, which outlasts the command.
    pub(crate) fn cluster(&self) -> Option<&str> {
        if let Self::Live { commands, .. } = self { Some(commands.cluster()) } else { None }
    }

    /// Hands on the events as lines, which can be stored. `tree` has what was stored up to `bookmark`.
    pub(crate) fn read(self, tree: &QueueTree, bookmark: Option<Bookmark>, outlet: Outlet<'_>) {
        let mut lines = Lines::default();
        let (commands, period) = match self {
            Self::Live { commands, period } => (commands, period),
            Self::Past(history) => {
                outlet(Delivery::Entry(Entry::Recorded));
                outlet(Delivery::Entry(Entry::Refused(history.refused.clone())));
                let mut take = |event: &Event<'_>| {
                    lines.push(event)?;
                    if lines.bytes.len() >= STRETCH_BYTES {
                        outlet(Delivery::Entry(lines.take()));
                    }
                    Ok(())
                };
                // Only `take` could fail, and memory takes any text.
                _ = history.tell(&ProgressBar::hidden(), &mut take);
                [lines.take(), Entry::End].map(Delivery::Entry).into_iter().for_each(&mut *outlet);
                return [Delivery::Paused, Delivery::CaughtUp].into_iter().for_each(outlet);
            }
        };
        let mut follower = Follower::new(commands, bookmark.and_then(|it| it.slurm), tree, SystemTime::now());
        let (mut is_live, mut refused) = (false, HashSet::new());
        outlet(Delivery::Entry(Entry::CatchingUp));
        loop {
            let poll = follower.poll(SystemTime::now(), &mut |event| lines.push(event));
            let failure = poll.as_ref().err().map(|error| format!("{error:#}"));
            if let Ok(poll) = poll {
                // A row that cannot be read comes again at each poll.
                let before = std::mem::replace(&mut refused, poll.refusals.into_iter().collect());
                for cause in refused.difference(&before).cloned() {
                    outlet(Delivery::Entry(Entry::Unreadable {
                        file: NAME.into(),
                        lines_before: lines.count,
                        cause,
                    }));
                }
                let bookmark = Bookmark { slurm: Some(follower.memory()), ..Bookmark::default() };
                outlet(Delivery::Placed(Some(lines.take()), bookmark));
                if !poll.is_current {
                    continue;
                } else if !std::mem::replace(&mut is_live, true) {
                    outlet(Delivery::Entry(Entry::Live));
                    outlet(Delivery::CaughtUp);
                }
            }
            outlet(Delivery::Polled(failure));
            std::thread::sleep(period);
        }
    }
}

/// Only if standard error is a terminal.
fn show(progress: &ProgressBar, things: &str) -> Result<()> {
    progress.reset();
    progress.set_style(ProgressStyle::with_template(&format!(
        "{{wide_bar}} {{pos}} of {{len}} {things}, {{eta}} left"
    ))?);
    progress.set_draw_target(ProgressDrawTarget::stderr());
    Ok(())
}

#[derive(Default)]
struct Lines {
    bytes: Vec<u8>,
    /// Those that have been taken.
    count: u64,
}

impl Lines {
    fn push(&mut self, event: &Event<'_>) -> Result<()> {
        Ok(writeln!(self.bytes, "{event}")?)
    }

    fn take(&mut self) -> Entry {
        let (lines_before, bytes) = (self.count, std::mem::take(&mut self.bytes));
        self.count += count_lines(&bytes);
        Entry::Lines { file: NAME.into(), lines_before, bytes }
    }
}
