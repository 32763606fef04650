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
mod line;
mod lines;
mod numbers;
mod parse;
mod parse_state;
mod quantity;
mod queues;
mod sizes;
mod state;
mod statement;
mod syntax;
mod times;
mod warning;
mod watch;
mod words;

use std::io::Read;
use std::time::SystemTime;

use metrics2::{MetricsSystem, Snapshot};

use self::apply::Applier;
use self::clock::LineTime;
use self::error::Fault;
pub use self::error::{LogError, LogErrorKind};
use self::event::Event;
use self::fields::Fields;
use self::line::{Line, LogOptions};
use self::lines::Lines;
use self::sizes::Sizes;
pub use self::times::TimeUnit;
use self::warning::Warning;
use self::watch::WarningChecks;
use crate::api::{QueueTree, QueueTreeBuilder};
use crate::model::Error;

/// A queue tree that event logs drive.
#[derive(Debug)]
pub struct Replay {
    system: MetricsSystem,
    applier: Applier,
    is_dated: bool,
    options: LogOptions,
    sizes: Sizes,
    watch: WarningChecks,
}

/// A line that has been applied.
#[derive(Debug)]
pub struct Step {
    line: u64,
    published: Option<Box<Published>>,
    warnings: Vec<String>,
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
        let tree = builder.register(system)?;
        Ok(Self {
            system: system.clone(),
            options: LogOptions { types: tree.ledger().types.get(), ..LogOptions::default() },
            sizes: Sizes::default(),
            watch: WarningChecks::default(),
            is_dated: false,
            applier: Applier::new(tree),
        })
    }

    /// Sets what a number in `at` counts. The default is milliseconds.
    #[must_use]
    pub fn with_time_unit(mut self, unit: TimeUnit) -> Self {
        self.options.time_unit = unit;
        self
    }

    /// Skips the fields that an op does not have, such as those that a log shipper adds. By default they
    /// are errors, since most are typos.
    #[must_use]
    pub fn ignoring_unknown_fields(mut self) -> Self {
        self.options.ignores_unknown_fields = true;
        self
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
            Some(outcome.map_err(|fault| fault.at_line(lines.number())))
        })
    }

    fn apply(&mut self, lines: &Lines<impl Read>) -> Result<Step, Fault> {
        let line = lines.text()?;
        let respelled;
        let mut fields = Fields::default();
        if let Err(cause) = fields.read(line) {
            respelled = fields::with_bare_words_in_lower_case(line);
            fields.read(&respelled).map_err(|_| Fault::malformed(cause))?;
        }
        let mut warnings = Vec::new();
        let mut line = Line {
            fields: &mut fields,
            options: &self.options,
            sizes: &mut self.sizes,
            warnings: &mut warnings,
        };
        // An event is large, so it is borrowed from where it was made.
        match &parse::parse(&mut line) {
            Ok((event, at)) => self.apply_event(event, *at, warnings, lines.number()),
            Err(cause) => Err(Fault::malformed(cause.clone())),
        }
    }

    fn apply_event(
        &mut self,
        event: &Event<'_>,
        at: Option<SystemTime>,
        mut warnings: Vec<Warning>,
        line: u64,
    ) -> Result<Step, Fault> {
        self.watch.check_event(event, self.tree(), &mut warnings);

        let now = (at.is_some() && self.is_dated).then(|| self.tree().ledger().clock.date());
        let at = at.filter(|&time| !(Some(time) < now && self.is_echo(event, time)));
        let new_time = at.filter(|_| at != now);
        if let Some(time) = new_time {
            self.watch.check_time(time, self.options.time_unit, self.tree(), &mut warnings);
        }
        let clock = std::sync::Arc::clone(&self.tree().ledger().clock);
        self.applier
            .apply(event, &mut LineTime { clock: &clock, is_dated: &mut self.is_dated, at: new_time })?;
        if let (Event::State(statement), Some(time)) = (event, at) {
            self.applier.handles.note_time(statement, time);
        }
        let warnings = self.watch.note(event, at, &self.applier.tree, warnings);
        let published = match event {
            Event::Snapshot { label } => Some(Box::new(Published {
                snapshot: self.system.publish_now(),
                label: label.as_deref().map(String::from),
            })),
            _ => None,
        };
        Ok(Step { line, published, warnings })
    }

    /// A state line that comes again brings its old time. If that set the clock back, the time since would count twice.
    fn is_echo(&mut self, event: &Event<'_>, at: SystemTime) -> bool {
        matches!(event, Event::State(statement)
            if self.applier.handles.is_repeat(statement, at))
    }
}

fn is_event(json: &str) -> bool {
    let mut fields = Fields::default();
    fields.read(json).is_ok() && fields.required("op", words::text).is_ok()
}

impl Step {
    /// The line's number, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// What is suspect about the line, each with a remedy. A replay gives each kind of warning only once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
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
