//! The one way into a tree that events drive.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use metrics2::{MetricsSystem, Snapshot};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::calls::PlainCalls;
use super::clock::{Feed, FeedClock};
use super::error::EventError;
use super::event::{Event, Op};
use super::held::HeldLines;
use super::history::{Date, History};
use super::live::LiveHandles;
use super::options::{KnownSizes, LogOptions, TimeUnit};
use super::warnings::{Warning, WarningChecks};
use crate::api::{QueueTree, QueueTreeBuilder};
use crate::figures::{Accounts, NoUsage, UsageQuery};
use crate::model::{Error, Moment, TreeClock};
use crate::report::AccountSource;

const MAX_PARTITIONS: usize = 1000;

/// A queue tree that events drive.
///
/// Its figures run on the events' own clock, which is the highest time so far. Its [accounts](QueueTree::usage) are
/// those of the events in the order of their times, whatever order they come in.
pub struct Replay {
    system: MetricsSystem,
    pub(super) tree: QueueTree,
    pub(crate) clock: FeedClock,
    /// The tree reads it too, for its accounts.
    pub(super) history: Arc<Mutex<History>>,
    pub(super) handles: LiveHandles,
    pub(super) calls: PlainCalls,
    pub(super) partitions: HashSet<String>,
    checks: WarningChecks,
    pub(crate) options: LogOptions,
    pub(crate) held: HeldLines,
    pub(crate) sizes: KnownSizes,
}

/// An event that has been applied.
#[derive(Debug)]
pub struct Step {
    pub(crate) position: Position,
    clock: Option<SystemTime>,
    lateness: Duration,
    pub(crate) has_wrong_time: bool,
    published: Option<Box<Published>>,
    warnings: Vec<String>,
}

/// A place between two lines of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// The caller's own number for the file, as it was given to [`Replay::read_part`].
    pub file: usize,
    /// The lines before it.
    pub line: u64,
    /// The bytes before it. Those of a log in UTF-16 are counted as UTF-8.
    pub offset: u64,
}

#[derive(Debug)]
struct Published {
    snapshot: Snapshot,
    label: Option<String>,
}

impl Replay {
    /// Makes the tree, and registers it with `system`. Until an event has a time, the tree runs on the system's clock.
    ///
    /// # Errors
    ///
    /// As [`QueueTreeBuilder::register`].
    pub fn new(builder: QueueTreeBuilder, system: &MetricsSystem) -> Result<Self, Error> {
        let tree = builder.register(system)?;
        let (history, clock) =
            (Arc::new(Mutex::new(History::new(UsageQuery::default()))), &tree.ledger().clock);
        tree.reporter()
            .take_accounts_from(ReplayAccounts { history: Arc::clone(&history), clock: Arc::clone(clock) });
        Ok(Self {
            system: system.clone(),
            clock: FeedClock::new(&tree, system.clock()),
            history,
            handles: LiveHandles::new(tree.clone()),
            calls: PlainCalls::new(tree.clone()),
            partitions: HashSet::default(),
            checks: WarningChecks::default(),
            options: LogOptions::new(tree.ledger().types.get(), tree.ledger().options.has_listed_types),
            held: HeldLines::default(),
            sizes: KnownSizes::default(),
            tree,
        })
    }

    /// Sets what a number in `at` counts. By default that is the unit in which the first number that is not 0 is a
    /// date from 2000 to 2100, or else milliseconds.
    #[must_use]
    pub fn with_time_unit(mut self, unit: TimeUnit) -> Self {
        self.options.set_time_unit(unit);
        self
    }

    /// Skips the fields that an op does not have, such as those that a log shipper adds. By default they
    /// are errors, since most are typos.
    #[must_use]
    pub fn ignoring_unknown_fields(mut self) -> Self {
        self.options.ignores_unknown_fields = true;
        self
    }

    /// Says which rows [`QueueTree::usage`] is to have. Only those are kept, so it must come before the first event.
    ///
    /// ```
    /// use std::time::{Duration, UNIX_EPOCH};
    /// use queue_metrics::{QueueTree, UsageKey, UsageQuery, events::Replay};
    ///
    /// let second_hour = UsageQuery::default().from(UNIX_EPOCH + Duration::from_secs(3600)).by([UsageKey::User]);
    /// let mut replay = Replay::new(QueueTree::builder(), &metrics2::MetricsSystem::new("Test"))?.with_usage(second_hour);
    /// let log = r#"
    /// {"op":"set_app","app":"a1","queue":"root.etl","user":"ann","state":"running","at":0}
    /// {"op":"set_container","container":"c1","app":"a1","resource":{"vcores":4},"state":"running"}
    /// {"op":"set_app","app":"a1","state":"completed","at":7200000}"#;
    /// replay.read(log.as_bytes()).try_for_each(|step| step.map(drop))?;
    ///
    /// let [ann] = &replay.tree().usage()[..] else { panic!("there is one user") };
    /// assert_eq!((ann.user.as_deref(), ann.resource_seconds.hours("vcores")), (Some("ann"), 4.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_usage(self, query: UsageQuery) -> Self {
        self.history.lock().set_query(query);
        self
    }

    /// Keeps only the [accounts](QueueTree::usage) of apps and containers, and none of their live figures. That is
    /// quicker, for a reader that has sorted its events and wants only a bill.
    ///
    /// Such a replay refuses a late event and a restatement. It must be asked for before the first event.
    #[must_use]
    pub fn for_usage_only(mut self) -> Self {
        self.handles.is_for_accounts = true;
        self
    }

    /// Says how the events from now on stand to the system's clock. At first they are [`Feed::Recorded`].
    pub fn set_feed(&mut self, feed: Feed) {
        self.clock.set_feed(feed, &mut self.history.lock());
    }

    /// Says that events may have been lost here. A restatement that is under way then ends nothing.
    pub fn note_gap(&mut self) {
        self.handles.note_gap();
    }

    /// The tree.
    pub fn tree(&self) -> &QueueTree {
        &self.tree
    }

    /// The highest time of any event so far. `None` until one has had a time.
    pub fn time(&self) -> Option<SystemTime> {
        self.clock.highest()
    }

    /// The events that give another replay the queues with the limits that were set on them, and then a restatement
    /// of every node, live app and live container. Counters and the holdings of plain calls are not among them.
    pub fn restate(&self) -> impl Iterator<Item = Event<'static>> + use<> {
        let at = self.time();
        self.handles.restate(&self.history.lock()).into_iter().map(move |op| Event { at, op })
    }

    /// Applies one event. Each line that [`read`](Self::read) takes comes through here.
    ///
    /// # Errors
    ///
    /// If a field is past its bounds, or the tree cannot take the event as it stands. Nothing is changed then, except
    /// that a restatement which is under way will end nothing.
    pub fn apply(&mut self, event: &Event<'_>) -> Result<Step, EventError> {
        self.try_applying(event).inspect_err(|_| self.note_gap())
    }

    fn try_applying(&mut self, Event { at, op }: &Event<'_>) -> Result<Step, EventError> {
        let mut new_types = None;
        op.check(|resource| self.options.check_types(resource, &mut new_types))
            .map_err(EventError::malformed)?;
        let new_label = op.partition().filter(|&label| !self.partitions.contains(label));
        if new_label.is_some() && self.partitions.len() >= MAX_PARTITIONS {
            self.make_room_for_partition()?;
        }
        let mut warnings = Vec::new();
        self.checks.check_event(op, &self.tree, &mut warnings);

        let mut history = self.history.lock();
        let time = &mut self.clock.time(*at, self.handles.is_restating(), &mut history);
        if self.handles.is_for_accounts && (matches!(op, Op::BeginRestate) || !time.lateness().is_zero()) {
            return Err(EventError::refused(
                "a replay for usage only takes no late event and no restatement".to_owned(),
            ));
        }
        match op {
            Op::SetNode(node) => self.handles.set_node(node, time)?,
            Op::SetApp(app) => self.handles.set_app(app, time)?,
            Op::SetContainer(container) => self.handles.set_container(container, time)?,
            Op::BeginRestate => self.handles.begin_restate(time),
            Op::EndRestate => self.handles.end_restate(time)?,
            _ => self.calls.apply(op, time, &mut self.handles.held)?,
        }
        // For a call that does not depend on the time.
        time.begin();
        let (lateness, has_wrong_time) = (time.lateness(), time.is_ahead);
        drop(history);

        if let Some(types) = new_types {
            self.options.types = types;
        }
        self.partitions.extend(new_label.map(String::from));
        self.checks.note(op, &self.tree, &mut warnings);
        warnings.extend(has_wrong_time.then_some(Warning::TimeAhead));
        let published = match op {
            Op::Snapshot { label } => Some(Box::new(Published {
                snapshot: self.system.publish_now(),
                label: label.as_deref().map(String::from),
            })),
            _ => None,
        };
        let mut step = Step {
            position: Position::default(),
            clock: self.time(),
            lateness,
            has_wrong_time,
            published,
            warnings: Vec::new(),
        };
        self.warn(&mut step, warnings);
        Ok(step)
    }

    /// Stops counting the partitions that have no node and in which nothing is held or asked for.
    #[cold]
    fn make_room_for_partition(&mut self) -> Result<(), EventError> {
        let mut in_use: HashSet<Arc<str>> = self.tree.tables().lock_nodes().partitions().collect();
        in_use.extend(self.tree.ledger().holding_partitions());
        self.partitions.retain(|label| in_use.contains(&**label));
        if self.partitions.len() >= MAX_PARTITIONS {
            return Err(EventError::refused(format!(
                "at most {MAX_PARTITIONS} partitions may be in use at a time"
            )));
        }
        Ok(())
    }

    /// Adds the warnings whose kind is new.
    pub(crate) fn warn(&mut self, step: &mut Step, warnings: Vec<Warning>) {
        for warning in warnings.iter().filter(|warning| self.checks.is_first(warning)) {
            step.warnings.push(warning.to_string());
        }
    }
}

struct ReplayAccounts {
    history: Arc<Mutex<History>>,
    clock: Arc<TreeClock>,
}

impl AccountSource for ReplayAccounts {
    fn read(&self, query: Option<&UsageQuery>) -> Result<(Accounts, Moment), NoUsage> {
        let history = self.history.lock();
        let now = history.now.max(Date::of(self.clock.date()));
        let Some(query) = query else { return Ok((history.accounts(now), now.moment())) };
        history.accounts.check(query)?;
        Ok((history.accounts_for(query.clone(), now), now.moment()))
    }

    fn keep_periods(&self) {
        let history = &mut *self.history.lock();
        history.accounts.keep_periods(history.now.moment());
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Replay")
            .field("time", &self.time())
            .field("live", &self.handles)
            .finish_non_exhaustive()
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

    /// The replay's [time](Replay::time) after it.
    pub fn clock(&self) -> Option<SystemTime> {
        self.clock
    }

    /// How far the event's time is behind the highest so far. The live figures take it in now, and the accounts then.
    pub fn lateness(&self) -> Duration {
        self.lateness
    }

    /// Whether its time was too far ahead to be believed, and was replaced.
    pub fn has_wrong_time(&self) -> bool {
        self.has_wrong_time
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
