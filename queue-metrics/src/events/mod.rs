//! Replays an event log: a scheduler's calls on the queue API, as JSON Lines.
//!
//! ```
//! use metrics2::{ManualClock, MetricsSystem};
//! use queue_metrics::{QueueTree, events::Replay};
//!
//! let log = r#"
//! {"op":"submit_app","queue":"root.batch","user":"alice"}
//! {"op":"allocate_resources","queue":"root.batch","user":"alice","containers":2,"each":{"memory-mb":512}}
//! "#;
//! let system = MetricsSystem::with_clock("ResourceManager", ManualClock::new());
//! let mut replay = Replay::new(QueueTree::builder(), &system)?;
//! for step in replay.read(log.as_bytes()) {
//!     step?;
//! }
//! assert_eq!(replay.tree().queue("root")?.allocated_mb(), 1024);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod amounts;
mod clock;
mod fields;
mod lines;
mod ops;
mod setters;

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use metrics2::{MetricsSystem, Snapshot};

use self::clock::LogClock;
use self::fields::Fields;
use self::lines::Lines;
use crate::{Error, QueueTree, QueueTreeBuilder, Resource};

/// The longest name of a user, app, partition, policy or resource type.
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// Why a line was refused.
type Cause = String;

/// A queue tree that event logs drive.
#[derive(Debug)]
pub struct Replay {
    system: MetricsSystem,
    tree: QueueTree,
    clock: LogClock,
    /// The custom resource types that a log may use.
    types: Resource,
    partitions: HashSet<String>,
    /// By queue, then user. A log sets these, where the API adds to them.
    am_used: HashMap<String, HashMap<String, Resource>>,
}

/// A line that has been applied.
#[derive(Debug)]
pub struct Step {
    line: u64,
    published: Option<Published>,
}

#[derive(Debug)]
struct Published {
    snapshot: Snapshot,
    label: Option<String>,
}

/// A line that was refused, and so changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct LogError {
    line: u64,
    reason: Cause,
    io_kind: Option<io::ErrorKind>,
}

impl Replay {
    /// Makes the tree, and registers it with `system`.
    ///
    /// The tree gets a clock of its own, which each `at` in a log sets. In between it moves as the system's does, so
    /// under a [`ManualClock`](metrics2::ManualClock) it starts at 0 and stands still.
    ///
    /// # Errors
    ///
    /// As [`QueueTreeBuilder::register`].
    pub fn new(builder: QueueTreeBuilder, system: &MetricsSystem) -> Result<Self, Error> {
        let clock = LogClock::new(system.clock());
        let tree = builder.clock(clock.clone()).register(system)?;
        Ok(Self {
            system: system.clone(),
            types: tree.ledger().types.get(),
            tree,
            clock,
            partitions: HashSet::new(),
            am_used: HashMap::new(),
        })
    }

    /// The tree.
    pub fn tree(&self) -> &QueueTree {
        &self.tree
    }

    /// Applies one line of `log` at each step, holding only that line in memory.
    ///
    /// It goes on after a bad line, and ends after an error in reading.
    #[must_use = "nothing is applied until the steps are taken"]
    pub fn read(&mut self, log: impl Read) -> impl Iterator<Item = Result<Step, LogError>> {
        let mut lines = Lines::new(log);
        std::iter::from_fn(move || {
            let outcome = lines.next_line()?.and_then(|text| self.apply(text));
            let line = lines.number();
            Some(outcome.map(|published| Step { line, published }).map_err(|reason| LogError {
                line,
                reason,
                io_kind: lines.failure(),
            }))
        })
    }

    fn apply(&mut self, line: &str) -> Result<Option<Published>, Cause> {
        let respelled: String;
        let mut fields = match Fields::parse(line) {
            Ok(fields) => fields,
            Err(cause) => {
                respelled = fields::with_bare_words_in_lower_case(line);
                Fields::parse(&respelled).map_err(|_| cause)?
            }
        };
        let op = fields.required("op", fields::keyword)?;
        let at = fields.optional("at", fields::time)?;
        let call = self.read_call(&op, &mut fields)?;
        fields.finish(&op)?;

        let before = self.clock.setting();
        at.into_iter().for_each(|time| self.clock.set(time));
        call(self).inspect_err(|_| self.clock.restore(before))
    }
}

impl Step {
    /// The line's number, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// What the system published, if the line is a `snapshot`.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.published.as_ref().map(|published| &published.snapshot)
    }

    /// That snapshot's `label`.
    pub fn label(&self) -> Option<&str> {
        self.published.as_ref()?.label.as_deref()
    }
}

impl LogError {
    /// The line's number, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Why the log could not be read on, if that is the fault. No step follows such an error.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }
}
