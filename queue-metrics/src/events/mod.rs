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
mod apply;
mod clock;
mod decimal;
mod error;
mod event;
mod fields;
mod lines;
mod numbers;
mod parse;
mod quantity;
mod syntax;
mod times;
mod words;

use std::io::Read;

use metrics2::{MetricsSystem, Snapshot};

use self::apply::Applier;
use self::clock::LogClock;
use self::error::Fault;
pub use self::error::{LogError, LogErrorKind};
use self::event::Event;
use self::fields::Fields;
use self::lines::Lines;
use crate::{Error, QueueTree, QueueTreeBuilder, Resource};

/// A queue tree that event logs drive.
#[derive(Debug)]
pub struct Replay {
    system: MetricsSystem,
    applier: Applier,
    clock: LogClock,
    /// The custom resource types that a log may use.
    types: Resource,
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
            applier: Applier::new(tree),
            clock,
        })
    }

    /// The tree.
    pub fn tree(&self) -> &QueueTree {
        &self.applier.tree
    }

    /// Applies one line of `log` at each step, holding only that line in memory.
    ///
    /// It goes on after a bad line, and ends after an error in reading. A run of NUL bytes between lines is skipped.
    /// Where a line breaks off and a whole event follows on it, each of the two is a step.
    #[must_use = "nothing is applied until the steps are taken"]
    pub fn read(&mut self, log: impl Read) -> impl Iterator<Item = Result<Step, LogError>> {
        let mut lines = Lines::new(log);
        std::iter::from_fn(move || {
            let outcome = match lines.advance() {
                Ok(false) => return None,
                Ok(true) => match self.apply(&lines) {
                    Err(_) if lines.split_off(is_event) => self.apply(&lines),
                    outcome => outcome,
                },
                Err(error) => Err(error.into()),
            };
            let line = lines.number();
            Some(outcome.map(|published| Step { line, published }).map_err(|fault| fault.at_line(line)))
        })
    }

    fn apply(&mut self, lines: &Lines<impl Read>) -> Result<Option<Published>, Fault> {
        let line = lines.text()?;
        let respelled;
        let fields = match Fields::parse(line) {
            Ok(fields) => fields,
            Err(cause) => {
                respelled = fields::with_bare_words_in_lower_case(line);
                Fields::parse(&respelled).map_err(|_| Fault::malformed(cause))?
            }
        };
        let (event, at) = parse::parse(fields, &self.types).map_err(Fault::malformed)?;

        let before = self.clock.setting();
        if let Some(time) = at {
            self.clock.set(time);
        }
        if let Err(fault) = self.applier.apply(&event) {
            self.clock.restore(before);
            return Err(fault);
        }
        let Event::Snapshot { label } = event else { return Ok(None) };
        Ok(Some(Published { snapshot: self.system.publish_now(), label: label.map(String::from) }))
    }
}

fn is_event(json: &str) -> bool {
    Fields::parse(json).is_ok_and(|mut fields| fields.required("op", words::text).is_ok())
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
