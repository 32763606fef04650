//! Looks out for events that are valid, but unlikely to say what was meant.

use std::mem::{Discriminant, discriminant};
use std::time::{Duration, SystemTime};

use super::event::{Event, QueueCall};
use super::statement::{NodeLine, Statement};
use super::times::TimeUnit;
use super::warning::Warning;
use crate::api::{AppStep, QueueTree};
use crate::model::WAITED_OUT;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A longer step of the clock is more likely a mistake than a quiet spell.
const LONG_STEP: Duration = DAY.saturating_mul(30);

/// The default partition, as people and YARN's pages spell it.
const DEFAULT_LABELS: [&str; 3] = ["default", "DEFAULT_PARTITION", "<DEFAULT_PARTITION>"];

#[derive(Debug, Default)]
pub(super) struct WarningChecks {
    given: Vec<Discriminant<Warning>>,
    last_time: Option<SystemTime>,
    has_root: bool,
    has_undefined_queue: bool,
    first_outside_root: Option<String>,
}

impl WarningChecks {
    /// Adds what is suspect about setting the clock to `time`, before that is done.
    pub(super) fn check_time(
        &self,
        time: SystemTime,
        read_as: TimeUnit,
        tree: &QueueTree,
        warnings: &mut Vec<Warning>,
    ) {
        if let Some(last) = self.last_time {
            let step_back = tree.ledger().clock.lead_over(time);
            if step_back > WAITED_OUT && tree.ledger().options.timing {
                warnings.push(Warning::StepBack(step_back));
            }
            if distance(last, time) <= LONG_STEP {
                return;
            }
        }
        if let Some(likely) = read_as.likelier_for(time) {
            warnings.push(Warning::OtherTimeUnit { likely, read_as });
        }
        if tree.ledger().options.timing
            && let Some(jump) = self.last_time.and_then(|last| time.duration_since(last).ok())
        {
            warnings.push(Warning::LongJump { days: jump.as_secs() / DAY.as_secs() });
        }
        if self.last_time.is_none()
            && distance(tree.ledger().clock.date(), time) > LONG_STEP
            && tree.queues().any(|queue| queue.apps_running() > 0)
        {
            warnings.push(Warning::RanBeforeFirstTime);
        }
    }

    /// Adds what is suspect about `event`, before it is applied.
    pub(super) fn check_event(&self, event: &Event<'_>, tree: &QueueTree, warnings: &mut Vec<Warning>) {
        if let Event::Queue(queue, QueueCall::App(app, AppStep::RunAttempt)) = event
            && tree.get(queue).is_some_and(|queue| queue.is_running(&app.id))
        {
            warnings.push(Warning::RunningAlready { app: app.id.to_string() });
        }
        if let Event::State(Statement::Node(NodeLine { id, state: Some(state), resource: None, .. })) = event
            && state.offers()
            && tree.node(id).is_some_and(|node| node.capability().is_zero())
        {
            warnings.push(Warning::NodeWithoutResource { node: id.to_string() });
        }
        if let Some(partition) = event.partition()
            && DEFAULT_LABELS.iter().any(|label| label.eq_ignore_ascii_case(partition))
        {
            warnings.push(Warning::PartitionCalledDefault { label: partition.to_owned() });
        }
    }

    /// Remembers an event that has been applied. Returns the text of each of its warnings whose kind is new.
    pub(super) fn note(
        &mut self,
        event: &Event<'_>,
        at: Option<SystemTime>,
        tree: &QueueTree,
        mut warnings: Vec<Warning>,
    ) -> Vec<String> {
        self.last_time = at.or(self.last_time);
        for path in event.queues() {
            let Some(path) = path else { break };
            if let Some(warning) = self.note_queue(path).or_else(|| self.note_undefined(path, tree)) {
                warnings.push(warning);
            }
        }
        if let Event::RemoveQueue(queue) = event
            && tree.get(queue).is_some()
        {
            warnings.push(Warning::DefinedParentStays { queue: queue.to_string() });
        }
        let mut texts = Vec::new();
        for warning in warnings {
            if !self.given.contains(&discriminant(&warning)) {
                self.given.push(discriminant(&warning));
                texts.push(warning.to_string());
            }
        }
        texts
    }

    fn note_undefined(&mut self, path: &str, tree: &QueueTree) -> Option<Warning> {
        let definitions = tree.ledger().options.definitions.as_ref().filter(|_| !self.has_undefined_queue)?;
        self.has_undefined_queue = definitions.outline().position(path).is_none();
        self.has_undefined_queue.then(|| Warning::Undefined { queue: path.to_owned() })
    }

    /// The cluster's figures are those of `root` if there is one, and only else the sum of the top queues.
    fn note_queue(&mut self, path: &str) -> Option<Warning> {
        let is_in_root = path == "root" || path.starts_with("root.");
        if is_in_root && !self.has_root {
            self.has_root = true;
        } else if !is_in_root && self.first_outside_root.is_none() {
            self.first_outside_root = Some(path.to_owned());
        } else {
            return None;
        }
        self.first_outside_root.clone().filter(|_| self.has_root).map(|queue| Warning::OutsideRoot { queue })
    }
}

fn distance(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_else(|back| back.duration())
}
