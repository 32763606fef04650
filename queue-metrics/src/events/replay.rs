//! The one way into a tree that events drive.

use std::sync::Arc;

use foldhash::HashSet;
use metrics2::{MetricsSystem, Snapshot};

use super::calls::PlainCalls;
use super::clock::LineTime;
use super::error::EventError;
use super::event::{Event, Op};
use super::options::{LogOptions, TimeUnit};
use super::state::LiveHandles;
use super::warnings::{Warning, WarningChecks};
use crate::api::{QueueTree, QueueTreeBuilder};
use crate::model::{Error, TreeClock};

const MAX_PARTITIONS: usize = 1000;

/// A queue tree that events drive.
#[derive(Debug)]
pub struct Replay {
    system: MetricsSystem,
    tree: QueueTree,
    clock: Arc<TreeClock>,
    is_dated: bool,
    handles: LiveHandles,
    calls: PlainCalls,
    partitions: HashSet<String>,
    checks: WarningChecks,
    pub(crate) options: LogOptions,
}

/// An event that has been applied.
#[derive(Debug)]
pub struct Step {
    pub(crate) position: Position,
    published: Option<Box<Published>>,
    warnings: Vec<String>,
}

/// The end of a line in a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The line's number, counted from 1.
    pub line: u64,
    /// The bytes up to the next line. Those of a log in UTF-16 are counted as UTF-8.
    pub offset: u64,
}

#[derive(Debug)]
struct Published {
    snapshot: Snapshot,
    label: Option<String>,
}

impl Replay {
    /// Makes the tree, and registers it with `system`.
    ///
    /// Each `at` of an event sets the tree's clock. In between it moves as the system's does, so under a
    /// [`ManualClock`](metrics2::ManualClock) it starts at 0 and stands still.
    ///
    /// # Errors
    ///
    /// As [`QueueTreeBuilder::register`].
    pub fn new(builder: QueueTreeBuilder, system: &MetricsSystem) -> Result<Self, Error> {
        let tree = builder.register(system)?;
        Ok(Self {
            system: system.clone(),
            clock: Arc::clone(&tree.ledger().clock),
            is_dated: false,
            handles: LiveHandles::new(tree.clone()),
            calls: PlainCalls::new(tree.clone()),
            partitions: HashSet::default(),
            checks: WarningChecks::default(),
            options: LogOptions { types: tree.ledger().types.get(), ..LogOptions::default() },
            tree,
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
        &self.tree
    }

    /// Applies one event. Each line that [`read`](Self::read) takes comes through here.
    ///
    /// # Errors
    ///
    /// If a field is past its bounds, or the tree cannot take the event as it stands. Nothing is changed then.
    pub fn apply(&mut self, event: &Event<'_>) -> Result<Step, EventError> {
        let Event { at, op } = event;
        op.check(|resource| self.options.check_types(resource)).map_err(EventError::malformed)?;
        let new_label = op.partition().filter(|&label| !self.partitions.contains(label));
        if new_label.is_some() && self.partitions.len() == MAX_PARTITIONS {
            return Err(EventError::refused(format!("a log may name at most {MAX_PARTITIONS} partitions")));
        }
        let mut warnings = Vec::new();
        self.checks.check_event(op, &self.tree, &mut warnings);

        let now = (at.is_some() && self.is_dated).then(|| self.clock.date());
        // A state line that comes again brings its old time. If that set the clock back, the time since would count twice.
        let at = at.filter(|&time| !(Some(time) < now && self.handles.is_repeat(op, time)));
        let new_time = at.filter(|_| at != now);
        if let Some(time) = new_time {
            self.checks.check_time(time, self.options.time_unit, &self.tree, &mut warnings);
        }
        let time = &mut LineTime { clock: &self.clock, is_dated: &mut self.is_dated, at: new_time };
        match op {
            Op::SetNode(node) => self.handles.set_node(node, time)?,
            Op::SetApp(app) => self.handles.set_app(app, time)?,
            Op::SetContainer(container) => self.handles.set_container(container, time)?,
            Op::BeginRestate => self.handles.begin_restate(),
            Op::EndRestate => self.handles.end_restate(time)?,
            _ => self.calls.apply(op, time)?,
        }
        // For a call that does not depend on the time.
        time.begin();
        if let Some(time) = at {
            self.handles.note_time(op, time);
        }
        self.partitions.extend(new_label.map(String::from));
        self.checks.note(op, at, &self.tree, &mut warnings);

        let published = match op {
            Op::Snapshot { label } => Some(Box::new(Published {
                snapshot: self.system.publish_now(),
                label: label.as_deref().map(String::from),
            })),
            _ => None,
        };
        let mut step = Step { position: Position::default(), published, warnings: Vec::new() };
        self.warn(&mut step, warnings);
        Ok(step)
    }

    /// Adds the warnings whose kind is new.
    pub(crate) fn warn(&mut self, step: &mut Step, warnings: Vec<Warning>) {
        for warning in warnings.iter().filter(|warning| self.checks.is_first(warning)) {
            step.warnings.push(warning.to_string());
        }
    }
}

impl Step {
    /// The line's number, counted from 1. It is 0 for an event that was not read from a log.
    pub fn line(&self) -> u64 {
        self.position.line
    }

    /// Where the line ends.
    pub fn position(&self) -> Position {
        self.position
    }

    /// What is suspect about the event, each with a remedy. A replay gives each kind of warning only once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// What the system published, if the event is a `snapshot`.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.published.as_ref().map(|published| &published.snapshot)
    }

    /// That snapshot's `label`.
    pub fn label(&self) -> Option<&str> {
        self.published.as_ref()?.label.as_deref()
    }
}
